import json
import random
import time

import pytest

import offby
from offby.monitor import Monitor
from tests.monitor.rig import JOINED, START, assert_close, encode, fed, halves, pairs

TIMED = {"time": "t", "by": "route"}
GOOD = {"y_true": 1, "y_pred": 2, "t": START, "route": "r0"}


def good_but(**changes):
    return encode(**{k: v for k, v in {**GOOD, **changes}.items() if v is not ...})


BAD = {
    "not_json": [
        b"",
        b"y_true=1",
        b"\0\0\0\0\7\2\4",
        b"\0\0\0\0\7{\4",
        good_but()[:-1],
        good_but() + good_but(),
        b"\xff\xfe\x00",
        good_but().replace(b"r0", b"\xff"),
        good_but(route="\ud800"),
        good_but(route="\ud800", y_true=float("nan")),
    ],
    "wrong_type": [
        None,
        b"[1, 2]",
        b"3",
        good_but(y_true="1 minute"),
        good_but(y_true="1,234"),
        good_but(y_pred=[2, 3]),
        good_but(y_pred=[]),
        good_but(y_pred=[[2]]),
        good_but(y_pred=["two"]),
        good_but(y_pred=10**400),
        good_but(t={}),
        good_but(route=["a"]),
    ],
    "missing_field": [b"{}", good_but(y_true=...), good_but(y_pred=...), good_but(t=...)],
    "too_large": [
        good_but(note="x" * 2**20),
        good_but(route="x" * 1001),
        b'{"note": ' + b"[" * 500_000,
    ],
    "invalid_time": [
        good_but(t=START * 10),
        good_but(t=-1e300),
        good_but(t="yesterday"),
        good_but(t="1701011"),
        good_but(t="0001-01-01T00:00:00+14:00"),
    ],
    "future": [
        good_but(t=time.time() + 3 * 3600),
        good_but(t="2200-01-01"),
        good_but(t=START + 365 * 86400),
    ],
}


@pytest.mark.parametrize(
    ("reason", "message"),
    [pytest.param(r, m, id=f"{r}-{i}") for r in BAD for i, m in enumerate(BAD[r])],
)
def test_it_is_counted_by_reason_and_changes_nothing_else(reason, message):
    good, refused = pairs(100), []
    monitor = fed([*good[:50], message, *good[50:]], **TIMED, on_bad=refused.append)
    clean = fed(good, **TIMED)
    assert {name: count for name, count in monitor.bad.items() if count} == {reason: 1}
    assert [(bad.reason, bad.message) for bad in refused] == [
        (reason, b"null" if message is None else message)
    ]
    assert monitor.total().to_dict() == clean.total().to_dict()
    assert monitor.window().to_dict() == clean.window().to_dict()


@pytest.mark.parametrize(
    "message",
    [
        b"\xef\xbb\xbf" + good_but(),
        good_but() + b"\r\n",
        good_but().decode(),
        bytearray(good_but()),
        GOOD,
        json.dumps(GOOD, indent=2),
        good_but(extra={"deep": [float("nan")]}),
        good_but(t=START * 1000),
        good_but(t=START * 10**6),
        good_but(t=START * 10**9),
        good_but(y_true=True),
        good_but(y_true="1.0", y_pred=[2]),
        good_but(y_true=[" TRUE"], y_pred=["2e0"]),
        good_but(t=str(START)),
        b"\0\0\0\0\7" + good_but(),
        good_but(t="2023-11-14T22:13:20Z"),
        good_but(t="2023-11-14 22:13:20"),
        good_but(t="2023-11-14T23:13:20.000+01:00"),
    ],
)
def test_everyday_spellings_are_the_same_event(message):
    assert offby.dumps(fed(message, **TIMED)) == offby.dumps(fed([good_but()], **TIMED))


@pytest.mark.parametrize("escaped", [True, False])
def test_field_names_need_not_be_ascii_or_identifiers(escaped):
    message = json.dumps({"durée (min)": 1, "class": 3}, ensure_ascii=escaped)
    assert fed(message, models="class", true="durée (min)").total().mae == 2


def test_blank_lines_are_not_messages():
    monitor = fed([b"\n", b" \r\n", good_but()], **TIMED)
    assert (monitor.count, monitor.status()["bad"]) == (1, 0)


def test_other_time_units_are_read_when_named():
    assert fed([good_but(t=90_000)], **TIMED, time_unit="ms").settled == 120
    assert fed([good_but(t=START * 1000)], **TIMED, time_unit="s").bad["invalid_time"] == 1


@pytest.mark.parametrize("missing", [None, float("nan"), float("inf"), 1e200])
def test_one_models_invalid_value_is_skipped_for_that_model_alone(missing):
    monitor = fed([encode(y_true=1, a=missing, b=3), encode(y_true=1, b=3)], models=["a", "b"])
    assert (monitor.total("a").count, monitor.total("a").skipped) == (0, 2)
    assert (monitor.total("b").count, monitor.total("b").mae) == (2, 2)


def test_segment_values_of_every_json_kind():
    routes = ["a", 7, 7.0, 2.5, True, None, ..., 2**70]
    segments = fed([good_but(route=route) for route in routes], **TIMED).segments()
    counts = {key: errors.count for key, errors in segments.items()}
    assert counts == {"a": 1, 7: 2, "2.5": 1, "true": 1, None: 2, str(2**70): 1}


def test_a_time_a_little_ahead_counts_as_now_and_flushes_nothing():
    now = time.time()
    monitor = fed([good_but(t=now - 3000), good_but(t=now + 3000)], **TIMED)
    monitor.update(1, 2, key="r0", t=now + 3000)
    monitor.update_many([1], [2], key=["r0"], t=[now + 3000])
    assert (monitor.window().count, monitor.status()["bad"]) == (4, 0)


def test_invalid_times_in_pairs_and_batches_are_counted_too():
    monitor = Monitor(by="route")
    monitor.update_many([1, None, 1, 1], [2, 9, 9, 9], key=list("abcd"), t=[START, 8e9, 1e10, None])
    monitor.update(1, 9, key="e", t=8e9)
    assert (monitor.bad["future"], monitor.bad["invalid_time"], monitor.skipped) == (2, 2, 0)
    assert (monitor.window().mae, list(monitor.segments().keys())) == (1, ["a"])


def test_a_real_gap_in_the_stream_loses_nothing_even_across_a_restart():
    later = pairs(2, start=START + 400 * 86400)
    monitor = fed([*pairs(50), later[0]], **TIMED)
    assert (monitor.count, monitor.status()["held"]) == (50, 1)
    monitor = offby.loads(offby.dumps(monitor))
    monitor.feed(later[1])
    assert (monitor.count, monitor.window().count, monitor.status()["bad"]) == (52, 2, 0)


@pytest.mark.parametrize("order", [sorted, lambda times: random.Random(1).sample(times, 60)])
def test_sparse_and_shuffled_streams_lose_nothing(order):
    times = order([START - i * 90 * 86400 for i in range(60)])
    assert fed([good_but(t=t) for t in times], **TIMED).count == 60


def test_a_wrong_time_does_not_expire_pending_predictions():
    messages = halves(300)
    wrong = [encode(id=-1, y_true=1, t=START + 10**7), encode(id=-2, y_pred=1, t=8e9)]
    monitor = fed([*messages[:200], *wrong, *messages[200:]], **JOINED)
    assert_close(monitor.join.to_dict(), fed(messages, **JOINED).join.to_dict())


def test_a_failing_callback_is_logged_and_the_batch_still_counts(caplog):
    monitor = fed([b"oops", good_but()], on_bad=lambda bad: 1 / 0)
    assert monitor.count == 1
    assert "ZeroDivisionError" in caplog.text


def test_what_is_no_message_at_all_fails_the_whole_call():
    monitor = Monitor()
    with pytest.raises(TypeError, match="must be JSON"):
        monitor.feed([good_but(), object()])
    assert monitor.count == 0


def mutate(rng, message):
    tokens = [
        b"null",
        b"NaN",
        b"1e999",
        b"-",
        b'"',
        b"\\u",
        b"{",
        b"[",
        b"\xff",
        b"9" * 30,
        b",",
        b"\0",
    ]
    data = bytearray(message)
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.randrange(6)] = rng.choice([*tokens, rng.randbytes(1), b""])
    return bytes(data)


@pytest.mark.parametrize("joined", [False, True])
def test_fuzzed_messages_are_all_accounted_for_whatever_the_batches(joined):
    rng, settings = random.Random(joined), JOINED if joined else TIMED
    messages = [mutate(rng, m) for m in (halves(8000) if joined else pairs(15_000))]
    whole, pieces = fed(messages, **settings), Monitor(**settings)
    for start in range(0, len(messages), 613):
        pieces.feed(messages[start : start + 613])
        pieces = offby.loads(offby.dumps(pieces))
    status = whole.status()
    assert_close(pieces.status(), status)
    assert pieces.count == whole.count > 100
    taken = whole.count + whole.skipped
    if joined:
        assert taken == status["matched"]
        waiting = ("pending", "expired", "evicted", "early", "unmatched")
        ignored = ("duplicates", "conflicts", "null_labels")
        taken = 2 * taken + sum(status[name] for name in waiting + ignored)
    assert taken + status["bad"] + status["held"] == len(messages)


@pytest.mark.parametrize("seed", range(20))
def test_no_run_of_extreme_numbers_makes_a_checkpoint_unreadable(seed):
    rng = random.Random(seed)
    numbers = rng.sample([0, 1, -1, 5e-324, 1e-300, 1e-150, 1e15, 1e150, -1e150, 1e151], 4)
    monitor = Monitor(["a", "b"], weight="w", by="k", drift={"reference": 100})
    for _ in range(5):
        monitor.feed(
            {name: rng.choice(numbers) for name in ("y_true", "a", "b", "w", "k")}
            for _ in range(300)
        )
        monitor = offby.loads(offby.dumps(monitor))
    assert monitor.status()["bad"] == 0
