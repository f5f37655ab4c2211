import copy
import json
import os
import pickle
import random
import threading
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import offby
from offby.inference import Drift
from offby.monitor import Monitor
from tests.monitor.rig import JOINED, START, assert_close, assert_same, encode, fed, halves, pairs

TIMED = {"time": "t", "by": "route"}
FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"


def test_messages_pairs_and_batches_all_equal_the_plain_accumulators():
    rng = np.random.default_rng(0)
    n = 3000
    y, w, t = rng.normal(100, 9, n), rng.integers(0, 3, n), START + np.arange(n) * 3.0
    t -= rng.choice([0, 100, 5000], n)
    preds = {"a": y + rng.normal(0, 1, n), "b": y + rng.normal(0, 3, n)}
    preds["a"][::17] = np.nan
    region, tier = rng.choice(["eu", "us"], n).tolist(), rng.integers(0, 3, n).tolist()
    settings = {"models": ["a", "b"], "weight": "w", "time": "t", "by": ["region", "tier"]}
    by_message, by_pair, by_batch = (Monitor(**settings) for _ in range(3))
    for i in range(n):
        row = {name: column[i] for name, column in preds.items()}
        by_pair.update(y[i], row, w[i], key=(region[i], tier[i]), t=t[i])
        by_message.feed(
            encode(y_true=y[i], **row, w=int(w[i]), t=t[i], region=region[i], tier=tier[i])
        )
    by_batch.update_many(y, preds, w, key=(region, tier), t=t)
    assert_same(by_pair, by_batch)
    assert_same(by_message, by_batch)
    for model, y_pred in preds.items():
        total, window = offby.Errors(on_invalid="skip"), offby.TimeRolling("1h", on_invalid="skip")
        total.update_many(y, y_pred, w)
        window.update_many(y, y_pred, w, t=t)
        assert_close(by_batch.total(model).to_dict(), total.to_dict())
        # A monitor's window counts the invalid pairs in its span, and any pair can be late.
        ours = by_batch.window(model)
        in_span = t >= ours.start
        counts = {"skipped": np.isnan(y_pred[in_span]).sum(), "late": ours.late}
        assert_close(ours.to_dict(), window.to_dict() | counts)
        assert ours.late >= window.late > 0
        assert by_batch.window_segments(model).total().count == window.count
    assert [m.comparison.winner for m in (by_message, by_pair, by_batch)] == ["a"] * 3


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.update(1, [2, "x"], key="k"),
        lambda m: m.update("1", [2, 3], key="k"),
        lambda m: m.update(1, 2.0, key="k"),
        lambda m: m.update(1, {"a": 2}, key="k"),
        lambda m: m.update(1, [2, 3], key=object()),
        lambda m: m.update_many([1], [[2], [3, 4]], key=["k"]),
        lambda m: m.update_many([1], [[2], [3]], key=["k", "l"]),
        lambda m: m.update_many([1], [[2], [3]], key=["k"], t=[START, START]),
        lambda m: m.update_many([1], [[2], [3]]),
        lambda m: m.total(),
    ],
)
def test_a_failed_call_changes_nothing(call):
    monitor = Monitor(["a", "b"], by="route")
    before = offby.dumps(monitor)
    with pytest.raises((TypeError, ValueError)):
        call(monitor)
    assert offby.dumps(monitor) == before


def test_without_a_time_field_the_window_follows_the_clock():
    monitor = fed(pairs(5), window="120ms")
    assert monitor.window().count == 5
    time.sleep(0.15)
    monitor.advance()
    assert (monitor.window().count, monitor.count) == (0, 5)


def test_a_pair_is_in_the_window_of_its_prediction():
    monitor = fed([encode(id=i, y_pred=1, t=START + i * 7200) for i in range(3)], **JOINED)
    monitor.feed([encode(id=i, y_true=2 + i, t=START + 86400) for i in (0, 2, 1)])
    assert (monitor.count, monitor.window().mae, monitor.window().late) == (3, 3, 0)
    assert [row["mae"] for row in monitor.history("1h").to_dicts()] == [1, 2, 3]


def test_one_schema_with_nulls_serves_both_kinds_of_event():
    def row(id, y_true, y_pred):
        return encode(id=id, y_true=y_true, y_pred=y_pred)

    monitor = fed([row(1, None, 5), row(2, 1, 2), row(1, 2, None), row(2, 1, 2)], id="id")
    assert (monitor.count, monitor.total().mae, monitor.join.duplicates) == (2, 2, 1)


def test_timeouts_wait_while_partitions_catch_up():
    events = [encode(id=1, y_pred=1, t=START), encode(id=2, y_pred=1, t=START + 1)]
    events += [encode(id=3, y_pred=1, t=START + 9000), encode(id=1, y_true=3, t=START + 5)]
    monitor = Monitor(**JOINED, timeout="1h")
    monitor.feed(events[:3], source="predictions")
    monitor.feed(events[3:], source="labels")
    monitor.catch_up()
    assert (monitor.count, monitor.join.expired, monitor.join.pending) == (1, 1, 1)


def drifting_stream():
    calm, rough = pairs(3000), pairs(1500, 1, START + 3000, scale=3)
    return [*calm, *rough, *pairs(6000, 2, START + 4500)]


def test_each_episode_reaches_the_callback_once_also_across_a_restart():
    messages, heard = drifting_stream(), []

    def hear(model, episode):
        heard.append((model, episode.raised_at, episode.cleared_at))

    monitor = fed(messages[:4000], **TIMED, drift={"reference": 2000}, on_episode=hear)
    assert monitor.drifting()
    monitor = offby.loads(offby.dumps(monitor))
    monitor.on_episode = hear
    monitor.feed(messages[4000:])
    alone, rows = Drift(reference=2000), [json.loads(message) for message in messages]
    alone.update_many([row["y_true"] for row in rows], [row["y_pred"] for row in rows])
    (episode,) = alone.episodes
    assert heard == [("y_pred", episode.raised_at, at) for at in (None, episode.cleared_at)]
    assert monitor.episodes()[0].raised_time == START + episode.raised_at


def test_a_merge_keeps_every_shards_episodes():
    settings = {**TIMED, "drift": {"reference": 2000}}
    shards = [fed(drifting_stream()[:stop], **settings) for stop in (100, 4000, None)]
    merged = offby.loads(offby.dumps(offby.merge(shards)))
    assert (len(merged.episodes()), merged.drifting()) == (2, True)
    merged.feed(pairs(1))
    assert (len(merged.episodes()), merged.drifting()) == (2, False)


@pytest.mark.parametrize("keyed", [True, False])
def test_merged_shards_equal_one_consumer_even_if_halves_were_apart(keyed):
    rng, messages = random.Random(0), halves(2000)
    if not keyed:
        messages = list(dict.fromkeys(messages))
    shards = [[], [], []]
    for message in messages:
        by_id = keyed and message.startswith(b"{")
        shards[json.loads(message)["id"] % 3 if by_id else rng.randrange(3)].append(message)
    monitors = [fed(shard, **JOINED) for shard in shards]
    before = [offby.dumps(monitor) for monitor in monitors]
    assert_same(offby.merge(monitors), fed(messages, **JOINED))
    assert [offby.dumps(monitor) for monitor in monitors] == before


def test_a_merge_is_refused_for_other_settings_or_the_same_offsets():
    first, second, third = (fed(pairs(3)) for _ in range(3))
    with pytest.raises(ValueError, match="window is '1h' against '2h'"):
        first.merge(Monitor(window="2h"))
    first.positions.record("p0", 0, 10)
    second.positions.record("p0", 20, 30)
    third.positions.record("p0", 10, 20)
    merged = offby.merge([first, second, third])
    assert (merged.count, merged.positions.next("p0")) == (9, 30)
    with pytest.raises(ValueError, match="both monitors counted offsets 10 to 19 of p0"):
        merged.merge(third)
    assert merged.count == 9


def test_it_merges_with_itself_and_copies_without_its_callbacks():
    monitor = fed(halves(100), **JOINED, on_bad=lambda bad: None)
    count = monitor.count
    assert_same(pickle.loads(pickle.dumps(monitor)), monitor)
    assert_same(copy.deepcopy(monitor), monitor)
    monitor.merge(monitor)
    assert monitor.count == 2 * count


def test_a_save_sees_whole_batches_while_threads_feed():
    monitor, batch = Monitor(["y_pred", "t"], by="route", drift=False), pairs(50)
    threads = [
        threading.Thread(target=lambda: [monitor.feed(batch) for _ in range(100)]) for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        seen = offby.loads(offby.dumps(monitor))
        assert seen.total("y_pred").count == seen.window("t").count == seen.comparison.count
        assert seen.count % 50 == 0
    assert monitor.count == 15_000


def test_the_flights_replayed_as_predictions_and_labels():
    full = os.environ.get("OFFBY_FLIGHTS")
    flights = pq.read_table(full or files("offby") / "data/flights.parquet")
    models, events = ["pred_champion", "pred_challenger"], []
    for id, row in enumerate(flights.to_pylist()):
        guess = {name: row[name] for name in (*models, "carrier")}
        events.append((row["t_pred"], {"id": id, **guess}))
        if row["t_label"] is not None:
            events.append((row["t_label"], {"id": id, "y_true": row["y_true"]}))
    events.sort(key=lambda event: event[0])
    messages = [encode(**fields, t=t.isoformat()) for t, fields in events]
    monitor = fed(messages, models=models, time="t", id="id", by="carrier")
    unlabelled = monitor.join.expired + monitor.join.pending
    assert unlabelled == flights["t_label"].null_count
    for model in models:
        whole = offby.Errors(on_invalid="skip")
        whole.update_many(flights["y_true"], flights[model])
        figures = monitor.total(model).to_dict()
        assert_close({**figures, "skipped": figures["skipped"] + unlabelled}, whole.to_dict())
    assert monitor.comparison.ranking[0][0] == "pred_challenger"
    if full:
        assert [monitor.total(model).count for model in models] == [295_672, 300_789]
        rmses = [monitor.total(model).rmse for model in models]
        assert rmses == pytest.approx([15.885611492796, 10.073847865944], abs=1e-11)


def test_the_first_formats_files_still_open():
    join = offby.loads((FIXTURES / "label-join.offby").read_bytes())
    assert (join.matched, join.pending, join.early) == (1, 1, 1)
    assert join.add_label("pending", 4.0) == (4.0, 3.0, START + 1, 2.0, ("eu", 7))
    monitor = offby.loads((FIXTURES / "monitor.offby").read_bytes())
    monitor.feed(encode(id="pending", y_true=10))
    assert (monitor.total("a").mae, monitor.segments("b")["eu"].mae) == (1.5, 3)
    assert (monitor.bad["not_json"], monitor.positions.next("orders/0")) == (1, 4)
