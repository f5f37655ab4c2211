"""A table with every awkward thing in it, and the check that scoring it equals one pass."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import offby

SKIP = {"on_invalid": "skip"}
START = pd.Timestamp("2024-03-10 05:00", tz="UTC")


def table(n=600):
    """Times run on for three hours, and a fifth of the rows are up to two hours behind."""
    rng = np.random.default_rng(0)
    y_true = 1e9 + rng.normal(size=n)
    seconds = np.linspace(0, 10_800, n) - (rng.random(n) < 0.2) * rng.uniform(0, 7200, n)
    frame = pd.DataFrame(
        {
            "y_true": y_true,
            "y_pred": y_true + rng.normal(0.3, 1, n),
            "rival": y_true + rng.normal(0, 2, n),
            "w": rng.integers(0, 4, n).astype(float),
            "route": rng.choice(np.array(["a", "b", "", "c", "d", None]), n),
            "gate": pd.array(rng.choice(np.array([1, 2, 2**60 + 1, None]), n), "Int64"),
            "t": START + pd.to_timedelta(seconds.round(), "s"),
        }
    )
    frame.loc[::37, "y_pred"] = np.nan
    frame.loc[5::101, "t"] = pd.NaT
    frame.loc[[74, 75], "t"] = START + pd.Timedelta("9D")  # neither may move the clock
    frame.loc[75, "w"] = 0.0
    return frame


def _window():
    return offby.TimeRolling("1h", "10m", ["mae", "r2", "p95"], **SKIP)


BOTH = {"y_true": ["y_true", "y_true"], "y_pred": ["y_pred", "rival"]}
TIMED = {"w": "w", "t": "t"}
CASES = {
    "errors": (offby.Errors(**SKIP), {}),
    "weighted": (offby.Errors(["std", "p95"], **SKIP), {"w": "w"}),
    "late rows": (_window(), TIMED),
    "decayed": (offby.Decayed("30m", **SKIP), TIMED),
    "null keys": (offby.Grouped(offby.Errors(**SKIP)), {"key": ["route", "gate"]}),
    "overflow": (offby.Grouped(offby.Errors(**SKIP), max_keys=3), {"key": "route"}),
    "all at once": (offby.Grouped(_window(), max_keys=5), {"key": ["route", "gate"], **TIMED}),
    "outputs": (offby.MultiOutput(offby.Grouped(_window(), 3)), BOTH | TIMED | {"key": "gate"}),
}


def assert_single_pass(result, template, frame, columns):
    def take(name, names):
        if isinstance(names, str):
            return frame[names]
        return tuple(frame[one] for one in names) if name == "key" else frame[names]

    expected = template.fresh()
    columns = {"y_true": "y_true", "y_pred": "y_pred"} | columns
    expected.update_many(**{name: take(name, names) for name, names in columns.items()})
    _assert_same(result, expected)


def _assert_same(result, expected):
    assert type(result) is type(expected)
    if isinstance(expected, offby.MultiOutput):
        parts = zip(result, expected, strict=True)
    elif isinstance(expected, offby.Grouped):
        assert (result.keys(), result.max_keys) == (expected.keys(), expected.max_keys)
        parts = zip(result.values(), expected.values(), strict=True)
    else:
        assert result.to_dict() == pytest.approx(expected.to_dict(), rel=1e-11, nan_ok=True)
        if isinstance(expected, offby.TimeRolling):
            steps = [[(s["start"], s["count"]) for s in w.history()] for w in (result, expected)]
            assert steps[0] == steps[1]
        return
    for mine, theirs in parts:
        _assert_same(mine, theirs)


OVER = offby.Metric("over", lambda y_true, y_pred: y_pred > y_true)
SCORINGS = {
    "total": {},
    "overflow": {"pred": ["y_pred", "rival"], "by": ["route", "gate"], "max_groups": 4},
    "one column overflows": {"by": "gate", "weight": "w", "max_groups": 2},
    "steps": {"by": "route", "time": "t", "every": "1h", "metrics": ["p95", OVER]},
}


def assert_same_scores(result, frame, settings):
    """Both are then fed again, which needs the function of a user's metric."""
    expected = offby.score(frame, **settings)
    for scores in (result, expected):
        scores.update(frame[:9])
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame(), rtol=1e-11)


def assert_drift_is_that_of_one_pass(partitioned, score):
    """`partitioned` cuts a pandas frame up, and `score` is the adapter's function."""
    flights = pd.read_parquet(files("offby") / "data/flights.parquet").sample(
        frac=1, random_state=0
    )
    one = offby.Drift("28d", on_invalid="skip")
    one.update_many(flights.y_true, flights.pred_champion, t=flights.t_pred, key=flights.carrier)
    many = score(
        partitioned(flights), y_pred="pred_champion", template=one, key="carrier", t="t_pred"
    )
    assert list(map(str, many.episodes)) == list(map(str, one.episodes)) != []
