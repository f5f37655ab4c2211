import itertools
import random

import numpy as np
import pytest

import offby
from offby.monitor import Monitor
from tests.monitor.rig import START, encode, fed, flags, saved, write

ETA = {"time": "t", "id": "id"}
HOUR, DAY = 3600, 86400


def rollout(canary_scale, seed=0, n=60_000):
    """Errors double half way, for all. Only then does a canary get a tenth of the traffic."""
    rng = random.Random(seed)
    for i in range(n):
        is_late = i > n // 2
        version = "v2" if is_late and rng.random() < 0.1 else "v1"
        error = rng.gauss(0, (1 + is_late) * (canary_scale if version == "v2" else 1))
        yield encode(y_true=0, y_pred=error, t=START + i, version=version)


@pytest.mark.parametrize(("scale", "winner"), [(0.8, "v2"), (1.0, None), (1.25, "v1")])
def test_a_canary_is_compared_with_the_live_model_at_the_same_time(scale, winner):
    monitor = fed(rollout(scale), time="t", model_field="version")
    assert monitor.models == ("v1", "v2")
    assert monitor.total("v2").mae > monitor.total("v1").mae
    for one in (monitor, offby.loads(offby.dumps(monitor))):
        difference = one.comparison.difference("v2", "v1")
        assert difference.low < 2 * np.sqrt(2 / np.pi) * (scale - 1) < difference.high
        assert one.comparison.winner == winner


def test_each_value_is_a_model_through_every_door(tmp_path, offby_cli):
    messages = [encode(y_true=0, y_pred=1, version=one) for one in (7, 7.0, "7", "007", None)]
    events = write(tmp_path / "e", messages)
    offby_cli("watch", events, "--state", tmp_path / "s", "--until-end", "--model-field", "version")
    monitor = saved(tmp_path / "s")
    monitor.update(0, 1, model=7)
    monitor.update_many([0, 0], [1, 1], model=["007", "new"])
    other = Monitor(model_field="version")
    other.update_many([0], [1], model="new")
    other.update(0, 1, model="7.0")
    monitor.merge(other)
    assert {name: monitor.total(name).count for name in monitor.models} == {
        "7": 5,
        "007": 2,
        "new": 2,
    }
    assert (monitor.count, monitor.total(7).count, monitor.bad["missing_field"]) == (9, 5, 1)
    with pytest.raises(TypeError, match="pass model="):
        monitor.update(0, 1)


def test_a_monitor_with_no_version_yet_can_be_shown(log_file, tmp_path, offby_cli):
    command = ["watch", log_file.url, "--state", tmp_path / "s", "--until-end"]
    assert offby_cli(*command, *flags({"model_field": "v", "by": "k", **ETA}))[0] == 0
    assert offby_cli("history", tmp_path / "s")[0] == 0
    assert offby_cli("report", tmp_path / "s", "-o", tmp_path / "page.html")[0] == 0


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize(
    ("settings", "first", "second"),
    [
        ({"models": ["a", "b"]}, {"a": 31}, {"b": 37}),
        ({"models": ["a", "b"]}, {"a": 31, "b": None}, {"a": None, "b": 37}),
        ({"model_field": "v"}, {"y_pred": 31, "v": "a"}, {"y_pred": 37, "v": "b"}),
    ],
)
def test_shadow_models_may_log_separate_events_under_one_id(settings, first, second, order):
    events = [first, second, {"y_true": 30}]
    messages = [encode(id=1, t=START + i, **events[k]) for i, k in enumerate(order)]
    monitor = fed(messages, **ETA, **settings)
    assert [(monitor.total(m).count, monitor.total(m).mae) for m in "ab"] == [(1, 1), (1, 7)]
    assert (monitor.join.duplicates, monitor.join.pending, monitor.join.early) == (0, 0, 0)
    monitor.feed(messages)
    assert (monitor.join.duplicates, monitor.total("a").count, monitor.total("b").count) == (
        3,
        1,
        1,
    )


def test_shadows_are_compared_id_by_id():
    rng, messages = random.Random(0), []
    for id in range(3000):
        error = rng.gauss(0, 10)
        messages += [
            encode(id=id, t=START + id, v=v, y_pred=error * k) for v, k in (("a", 1), ("b", 0.99))
        ]
        messages.append(encode(id=id, t=START + id + 0.5, y_true=0))
    assert fed(messages, **ETA, model_field="v").comparison.winner == "b"


def test_idle_keys_make_room_and_the_totals_stay_exact():
    monitor, total, rng = Monitor(by="session", time="t"), offby.Errors(), np.random.default_rng(0)
    for hour in range(120):
        keys, y_pred = np.repeat(np.arange(1000) + 1000 * hour, 2), rng.normal(size=2000)
        times = START + HOUR * hour + np.linspace(0, HOUR, 2000, endpoint=False)
        monitor.update_many(np.zeros(2000), y_pred, key=keys, t=times)
        total.update_many(np.zeros(2000), y_pred)
    for one in (monitor, offby.loads(offby.dumps(monitor))):
        assert offby.OVERFLOW not in one.window_segments()
        assert one.segments()[119_999].count == 2
        assert len(one.segments()) <= 100_001
        assert one.total().rmse == pytest.approx(total.rmse, rel=1e-12)
        assert one.segments().count == one.history().total().count == total.count


def test_live_keys_past_the_limit_share_the_overflow():
    messages = [encode(y_true=0, y_pred=1, t=START + i, k=i % 5) for i in range(50)]
    segments = fed(messages, time="t", by="k", max_keys=3).segments()
    assert {key: one.count for key, one in segments.items()} == {
        0: 10,
        1: 10,
        2: 10,
        offby.OVERFLOW: 20,
    }


def test_a_key_is_read_as_in_a_file(tmp_path):
    values = [7, 7.0, "7", "7.0", "007", True, "true", "True", 1]
    messages = [encode(y_true=0, y_pred=1, k=value) for value in values]
    monitor = fed(messages, by="k")
    monitor.update(0, 1, key=True)
    monitor.update_many([0, 0], [1, 1], key=[1.0, 7.0])
    counts = {key: errors.count for key, errors in monitor.segments().items()}
    assert counts == {7: 5, "007": 1, "true": 4, 1: 2}
    from_file = offby.score(write(tmp_path / "e.jsonl", messages), by="k")
    assert sorted(row["count"] for row in from_file.to_dicts()) == [1, 1, 3, 4]


def test_prometheus_exports_the_segments_that_are_busiest_now():
    from tests.monitor.test_prometheus_adds_up import registry_of

    messages = [
        encode(y_true=0, y_pred=1, t=START + 10 * i, version=1 + (i >= 20_000), region=i % 100)
        for i in range(21_000)
    ]
    monitor = fed(messages, time="t", by=["version", "region"])
    [family] = [one for one in registry_of(monitor).collect() if one.name == "offby_segment_mae"]
    assert {sample.labels["segment"][:2] for sample in family.samples} == {"[2"}
    assert [sample.value for sample in family.samples] == [1] * 100
