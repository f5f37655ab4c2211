"""Any split into sources, partitions, batches and restarts equals one log in time order."""

import json
import random
import time
from contextlib import closing

import pytest

import offby
from offby.monitor import Monitor, abreast
from tests.monitor import servers
from tests.monitor.rig import (
    START,
    Watch,
    assert_same,
    encode,
    fed,
    flags,
    in_order,
    log_of,
    saved,
    trips,
    write,
)
from tests.monitor.servers import wait_for

ETA = {"time": "t", "id": "id"}
HOUR, DAY = 3600, 86400
KINDS = {
    "pairs": {"time": "t", "by": "route"},
    "labels": {**ETA, "by": "route", "timeout": "10h"},
    "corrections": {**ETA, "by": "route", "timeout": "10h", "corrections": "2h"},
    "models": {**ETA, "models": ["a", "b"], "timeout": "10h"},
    "versions": {**ETA, "model_field": "version", "timeout": "10h"},
    "shadows": {**ETA, "models": ["a", "b"], "timeout": "10h"},
}


def stream(kind, rng, n=1500):
    """Days of events, with some lost, early, too late, null, repeated or changed."""
    events, t = [], START
    for id in range(n):
        t += rng.uniform(1, 400)
        y, scale = rng.uniform(50, 150), 4 if id > 0.7 * n else 1
        shared = {"id": id, "route": f"r{rng.randrange(4)}"}
        guesses = [{"y_pred": y + rng.gauss(0, scale)}]
        if kind == "pairs":
            events.append((t, {**shared, **guesses[0], "y_true": y}))
            continue
        if kind == "versions":
            chosen = rng.choice([["v1"], ["v2"], ["v1", "v2"]])
            guesses = [{"y_pred": y + rng.gauss(0, scale), "version": one} for one in chosen]
        elif kind == "models":
            guesses = [{name: y + rng.gauss(0, scale) for name in "ab"}]
        elif kind == "shadows":
            guesses = [{name: y + rng.gauss(0, scale)} for name in rng.sample("ab", 2)]
        for number, guess in enumerate(guesses * rng.choices([0, 1, 2], [2, 95, 3])[0]):
            if number < len(guesses) or kind != "shadows":
                events.append((t + number * rng.uniform(0.1, 0.9), shared | guess))
        delay = rng.choices([rng.uniform(5, 2 * HOUR), -30, 11 * HOUR], [95, 3, 2])[0]
        again = [[], [y], [y + 9], [None]]
        values = rng.choices([[], *([y, *more] for more in again)], [8, 80, 4, 4, 4])[0]
        for number, value in enumerate(values):
            events.append((t + delay + number * rng.uniform(1, HOUR), {"id": id, "y_true": value}))
    return in_order([(t, fields | {"t": t}) for t, fields in events if t <= events[-1][0]])


def split(events, rng):
    """Into sources by kind of event, by id or at random, each still in order of time."""
    n = rng.randrange(2, 6)
    choose = rng.choice(
        [
            lambda fields: int("y_true" in fields),
            lambda fields: fields["id"] % n,
            lambda fields: 2 * (fields["id"] % n) + ("y_true" in fields),
            lambda fields: rng.randrange(n),
        ]
    )
    sources = {}
    for event in events:
        sources.setdefault(f"s{choose(event[1])}", []).append(event)
    return {name: log_of(own) for name, own in sources.items()}


def assert_same_verdicts(monitor, expected):
    assert_same(monitor, expected)
    for model in expected.models:
        assert monitor.episodes(model) == expected.episodes(model)
        assert monitor.drift(model).to_dict() == expected.drift(model).to_dict()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", KINDS)
def test_in_a_loop_of_ones_own(kind, seed):
    rng = random.Random(f"{kind}{seed}")
    settings = {**KINDS[kind], "window": "1h,1d", "drift": {"reference": 300}}
    events = stream(kind, rng)
    expected, monitor = fed(log_of(events), **settings), Monitor(**settings)
    sources, most = split(events, rng), rng.choice([20, 300, 5000])
    unread = set(sources)
    while unread:
        name = rng.choice(sorted(unread))
        start = monitor.positions.next(name) or 0
        batch = sources[name][start : start + rng.randrange(1, most)]
        monitor.feed(batch, source=name, offset=start)
        if not batch:
            unread.remove(name)
        if rng.random() < 0.05:
            monitor = offby.loads(offby.dumps(monitor))
        if seed % 2 and len(list(monitor.positions)) == len(sources):
            monitor._counting.clock.expect(sources)  # as once the roll call is over
    for one in (monitor, expected):
        one.catch_up()
    assert any(expected.episodes(model) for model in expected.models)
    assert_same_verdicts(monitor, expected)
    if kind == "models":
        assert str(monitor.comparison) == str(expected.comparison)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["pairs", "labels", "corrections", "versions"])
def test_in_files_that_grow_between_restarts(kind, seed, tmp_path, offby_cli):
    rng = random.Random(f"files{kind}{seed}")
    settings, events = {**KINDS[kind], "window": "1h,1d"}, stream(kind, rng)
    sources = split(events, rng)
    paths = [tmp_path / f"{name}.jsonl" for name in sources]
    for until in [*sorted(rng.uniform(START, events[-1][0]) for _ in range(2)), 2 * START]:
        for path, messages in zip(paths, sources.values(), strict=True):
            write(path, [one for one in messages if json.loads(one)["t"] <= until])
        places = [tmp_path / "*.jsonl"] if seed else paths
        options = ["--until-end", "--reference", 300, *flags(settings)]
        assert offby_cli("watch", *places, "--state", tmp_path / "state", *options)[0] == 0
    expected = fed(log_of(events), **settings, drift={"reference": 300})
    assert_same_verdicts(saved(tmp_path / "state"), expected)


def month_of_orders():
    """30,000 in 30 days. Slow labels have the large errors, so losing them would flatter."""
    rng, predictions, labels = random.Random(0), [], []
    for id in range(30_000):
        t, delay = START + 86.4 * id, rng.uniform(0, 5 * DAY)
        predictions.append((t, {"id": id, "y_pred": 100, "t": t}))
        labels.append((t + delay, {"id": id, "y_true": 100 + delay / HOUR, "t": t + delay}))
    return predictions, in_order(labels)


def test_a_file_of_predictions_and_one_of_labels_all_pair_by_every_route(tmp_path, offby_cli):
    halves = month_of_orders()
    expected = fed(log_of(*halves), **ETA)
    assert expected.count == 30_000
    paths = [write(tmp_path / name, log_of(half)) for name, half in zip("pl", halves, strict=True)]

    def watch(state, *places):
        return offby_cli("watch", *places, "--state", tmp_path / state, "--until-end", *flags(ETA))

    watch("both", *paths)
    assert_same(saved(tmp_path / "both"), expected)

    watch("first", paths[0])
    watch("second", paths[1])
    merged = offby.merge([saved(tmp_path / "first"), saved(tmp_path / "second")])
    assert_same(merged, expected)

    for places in ([paths[1]], paths):
        assert watch("first", *places)[0] == 0
        assert_same(saved(tmp_path / "first"), expected)
    assert watch("new", paths[1])[0] == 0


@pytest.mark.parametrize("timed_labels", [True, False])
def test_a_backfill_needs_no_more_room_than_live_reading(timed_labels, tmp_path, offby_cli):
    predictions, labels = trips(20_000, every=60)
    if not timed_labels:
        labels = [(t, {"id": one["id"], "y_true": one["y_true"]}) for t, one in labels]
        strangers = [(t, {"id": f"x{t}", "y_true": 1}) for t, _ in labels[::100]]
        labels = in_order(labels, strangers)
    paths = [write(tmp_path / "l", log_of(labels)), write(tmp_path / "p", log_of(predictions))]
    options = ["--state", tmp_path / "s", "--until-end", "--max-pending", 1000, *flags(ETA)]
    offby_cli("watch", *paths, *options)
    join = saved(tmp_path / "s").join
    assert (join.matched, join.evicted) == (20_000, 0)


def regions(n):
    """Steady, though each region has an error of its own size."""
    rng = random.Random(0)
    rows = [(START + 5 * i, rng.randrange(4)) for i in range(n)]
    return [(k, encode(y_true=0, y_pred=rng.gauss(0, 1 + k), t=t, route=k)) for t, k in rows]


def test_kafka_partitions_by_region_raise_no_episode_and_none_is_late(
    kafka, tmp_path, offby_cli, monkeypatch
):
    monkeypatch.setattr("offby.monitor.sources.kafka._MOST_FETCHED", 8000)
    messages, settings = regions(60_000), KINDS["pairs"]
    for partition in range(4):
        kafka.send([one for k, one in messages if k == partition], partition)
    offby_cli("watch", kafka.url, "--state", tmp_path / "s", "--until-end", *flags(settings))
    monitor = saved(tmp_path / "s")
    assert (monitor.episodes(), monitor.window().late) == ([], 0)
    assert_same_verdicts(monitor, fed([one for _, one in messages], **settings))


def test_a_loop_may_feed_one_whole_partition_after_another():
    messages, monitor = regions(40_000), Monitor(**KINDS["pairs"])
    for partition in range(4):
        monitor.feed([one for k, one in messages if k == partition], source=f"eta/{partition}")
    assert (monitor.count, monitor.episodes(), monitor.window().late) == (40_000, [], 0)


def test_two_topics_a_redis_stream_and_a_file_share_one_state(kafka, redis, log_file, tmp_path):
    predictions, labels = trips(3000)
    with closing(servers.Kafka()) as other:
        places = [kafka.url, other.url, redis.url, log_file.url]
        kafka.send(log_of(predictions))
        for number, server in enumerate([other, redis, log_file]):
            server.send(log_of(labels[number::3]))
        with Watch(places, tmp_path / "s.state", *flags(ETA), "--until-end") as watch:
            assert_same(watch.finish(), fed(log_of(predictions, labels), **ETA))


def test_an_idle_source_does_not_hold_the_clock(tmp_path):
    quiet, busy = write(tmp_path / "quiet", log_of(trips(5)[0])), tmp_path / "busy"
    write(busy, log_of(*trips(3000, start=START + 30 * DAY)))
    with Watch([quiet, busy], tmp_path / "s.state", *flags(ETA), "--checkpoint-every", "20ms") as w:
        wait_for(lambda: saved(w.state).join.expired == 5, FileNotFoundError)
        assert abreast.IDLE_SECONDS >= 10
        assert w.stop().settled > START + 30 * DAY


def test_a_source_that_a_loop_has_long_passed_over_is_idle(monkeypatch):
    monitor, now = Monitor(time="t"), time.time()
    monitor.feed([encode(y_true=1, y_pred=2, t=START + i) for i in range(3)], source="old")
    for passed, settled in [(0, START), (61, START + DAY)]:
        monkeypatch.setattr(time, "time", lambda passed=passed: now + passed)
        monitor.feed(
            [encode(y_true=1, y_pred=2, t=START + DAY + i) for i in range(3)], source="new"
        )
        assert 0 < monitor.settled - settled <= 60


def test_feed_records_the_position_with_the_counts_or_neither():
    monitor, batch = Monitor(), [encode(y_true=1, y_pred=2)] * 3
    monitor.feed(batch, source="eta/0", offset=1000)
    monitor.feed(batch, source="eta/0", offset=[1003, 1007, 1009])
    assert (monitor.count, monitor.positions.next("eta/0")) == (6, 1010)
    before = offby.dumps(monitor)
    for wrong in [{"source": "eta/0", "offset": 1005}, {"offset": 0}, {"stamps": [START]}]:
        with pytest.raises(ValueError, match=r"do not follow 1010|needs source|but 1 stamps"):
            monitor.feed(batch, **wrong)
    assert offby.dumps(monitor) == before


def test_without_a_time_field_the_brokers_stamps_are_the_times(kafka, redis, tmp_path, offby_cli):
    message, hour = encode(y_true=1, y_pred=2), (int(time.time()) // DAY - 3) * DAY
    for number in range(4):
        kafka.producer.produce("events", message, timestamp=1000 * (hour + number))
        redis.client.xadd("events", {"data": message}, id=f"{1000 * (hour + HOUR)}-{number}")
    kafka.producer.flush()
    offby_cli("watch", kafka.url, redis.url, "--state", tmp_path / "s", "--until-end")
    rows = saved(tmp_path / "s").history("1h").to_dicts()
    assert {row["start"].timestamp(): row["count"] for row in rows} == {hour: 4, hour + HOUR: 4}
