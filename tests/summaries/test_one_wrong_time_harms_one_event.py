"""On a live stream a time in the future is invalid, and simulations go on working."""

import itertools
import time

import numpy as np
import pytest

import offby

DAY = 86400
WINDOWS = {
    "time": lambda **options: offby.TimeRolling("1h", **options),
    "decay": lambda **options: offby.Decayed("10m", **options),
    "grouped": lambda **options: offby.Grouped(offby.TimeRolling("1h", **options)),
}


def feed(window, errors, t, batch):
    grouped = isinstance(window, offby.Grouped)
    for i in range(0, len(t), batch):
        if batch == 1:
            window.update(0, errors[i], t=t[i], **{"key": "a"} if grouped else {})
        else:
            part = errors[i : i + batch]
            window.update_many(
                0 * part, part, t=t[i : i + batch], **{"key": ["a"] * len(part)} if grouped else {}
            )
    return window.total() if grouped else window


@pytest.mark.parametrize("batch", [1, 7, 1000])
@pytest.mark.parametrize(("at", "ahead"), [(1, DAY), (500, DAY), (500, 2 * 3600), (999, 400 * DAY)])
@pytest.mark.parametrize("kind", WINDOWS)
def test_the_other_events_still_count(kind, at, ahead, batch):
    t, errors = time.time() - np.arange(1000.0)[::-1], np.full(1000, 2.0)
    t[at] += ahead
    errors[at] = 99
    window = feed(WINDOWS[kind](on_invalid="skip"), errors, t, batch)
    assert (window.count, window.skipped, window.mae) == (999, 1, pytest.approx(2))


@pytest.mark.parametrize("kind", WINDOWS)
def test_it_is_refused_by_default_and_the_advice_works(kind):
    window, now, one = WINDOWS[kind](), time.time(), np.ones(1)
    feed(window, one, [now], 1)
    before = offby.dumps(window)
    for batch in (1, 2):
        with pytest.raises(ValueError, match=r"ahead of this machine's clock.*advance\(t\)"):
            feed(window, one, [now + DAY], batch)
    assert offby.dumps(window) == before
    window.advance(now + DAY)
    assert feed(window, 5 * one, [now + DAY], 1).mae == pytest.approx(5)


@pytest.mark.parametrize("batch", [1, 50, 1000])
@pytest.mark.parametrize(
    ("start", "gap"),
    [
        *itertools.product(["long ago", "now", "next year"], [1, 600, 3600]),
        ("long ago", DAY),
        ("next year", DAY),
    ],
)
def test_a_simulation_may_run_into_the_future(start, gap, batch):
    gaps = np.random.default_rng(gap).exponential(gap, 1000)
    offset = {"long ago": -500 * gap, "now": 0, "next year": 365 * DAY}[start]
    window = feed(offby.Decayed("10m"), np.ones(1000), time.time() + offset + gaps.cumsum(), batch)
    assert window.count == 1000
