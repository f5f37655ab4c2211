"""Field paths, numbers as they are sent, Kafka's own fields, and a user's decoder."""

import json
import random
import sys
import time

import numpy as np
import pytest

import offby
from offby.monitor import Monitor
from offby.monitor.payloads import Payloads
from tests.monitor.rig import START, assert_same, encode, fed, pairs, saved, write

WHEN = "2023-11-14T22:13:20Z"


def cloud_event(order, data):
    """CloudEvents 1.0, in its JSON format."""
    kinds = {"type": "com.example.eta.predicted", "datacontenttype": "application/json"}
    return encode(specversion="1.0", id=order, source="/eta", time=WHEN, **kinds, data=data)


def kserve_response(order, minutes):
    """The Open Inference Protocol, which KServe calls V2."""
    output = {"name": "minutes", "shape": [1, 1], "datatype": "FP32", "data": [minutes]}
    return {"model_name": "eta", "model_version": "3", "id": order, "outputs": [output]}


def debezium_change(op, before, after):
    source = {"connector": "postgresql", "db": "shop", "table": "trips", "ts_ms": START * 1000}
    return encode(before=before, after=after, source=source, op=op, ts_ms=START * 1000 + 500)


def test_predictions_in_cloud_events_meet_labels_from_debezium():
    waiting, done = {"order": "a", "minutes": None}, {"order": "a", "minutes": "34.10"}
    monitor = fed(
        [
            cloud_event("a", {"predictions": [30.1]}),  # KServe's V1 response
            cloud_event("b", {"predictions": [[50]]}),
            debezium_change("c", None, waiting),
            debezium_change("u", waiting, done),
            debezium_change("r", None, {"order": "b", "minutes": 48}),
            debezium_change("d", done, None),
        ],
        models="data.predictions[0]",
        true="after.minutes",
        id="id",
        label_id="after.order",
        time="time",
        label_time="source.ts_ms",
    )
    assert (monitor.count, monitor.total().mae) == (2, pytest.approx(3))
    assert (monitor.status()["null_labels"], monitor.bad["missing_field"]) == (1, 1)


@pytest.mark.parametrize("path", ["data.outputs[0].data", "data.outputs[0].data[0]"])
def test_a_kserve_tensor_of_one_value_is_a_number(path):
    messages = [cloud_event("a", kserve_response("a", 30.5)), encode(id="a", y_true=34)]
    monitor = fed(messages, models=path, id="id", model_field="data.model_version")
    assert (monitor.models, monitor.total().mae) == (("3",), 3.5)


def test_nested_events_give_what_flat_ones_do():
    flat = [json.loads(message) for message in pairs(300)]
    nested = [
        {
            "y": {"true": e["y_true"], "pred": [0, e["y_pred"]]},
            "at": [e],
            "tags": {"a.b": e["route"]},
        }
        for e in flat
    ]
    names = {"models": "y.pred[1]", "true": "y.true", "time": "at[0].t", "by": 'tags["a.b"]'}
    monitor, expected = fed(nested, **names), fed(flat, time="t", by="route")
    assert monitor.total().to_dict() == expected.total().to_dict()
    assert monitor.window().to_dict() == expected.window().to_dict()
    for route, errors in expected.segments().items():
        assert monitor.segments()[route].to_dict() == errors.to_dict()


# Each name, and its steps.
PATHS = {
    "a": ["a"],
    "a.b": ["a", "b"],
    'a["b"]': ["a", "b"],
    "a[0]": ["a", 0],
    "a[1].b": ["a", 1, "b"],
    "a[300]": ["a", 300],
    "b.a[0]": ["b", "a", 0],
    'b["a.b"]': ["b", "a.b"],
    "b.a\\": ["b", "a\\"],
}


def any_value(rng, depth):
    kind = rng.randrange(4 if depth < 3 else 2)
    if kind < 2:
        return rng.choice([None, float("nan"), *range(20)])
    if kind == 2:
        return [any_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return {name: any_value(rng, depth + 1) for name in ("a", "b", "a.b", "a\\")}


def number_at(document, name):
    """None if it is absent or missing, and "bad" if it is no number."""
    value = document
    for step in [name] if name in document else PATHS[name]:
        places = range(len(value)) if type(value) is list else value if type(value) is dict else ()
        if step not in places:
            return None
        value = value[step]
    value = value[0] if type(value) is list and len(value) == 1 else value
    return "bad" if type(value) in (list, dict) else None if value != value else value


@pytest.mark.parametrize("seed", range(40))
def test_any_paths_find_what_walking_the_document_finds(seed):
    rng = random.Random(seed)
    names = rng.sample(list(PATHS), rng.randint(1, 2))
    documents = [
        {name: any_value(rng, 0) for name in ["a", "b", *rng.sample(list(PATHS), 1)]}
        for _ in range(200)
    ]
    monitor = fed([encode(**d, y_true=0) for d in documents], models=names, drift=False)
    found = [[number_at(document, name) for name in names] for document in documents]
    assert monitor.bad["wrong_type"] == sum("bad" in values for values in found)
    for at, name in enumerate(names):
        values = [row[at] for row in found if "bad" not in row and row[at] is not None]
        total = monitor.total(name)
        assert total.count == len(values)
        assert not values or total.mae == pytest.approx(np.mean(values))


def test_a_field_with_exactly_the_name_wins_over_the_path():
    both = {"y_true": 0, "a": {"b": 100}, "a.b": 1}
    monitor = fed([both, {**both, "a.b": None}, {"y_true": 0, "a": {"b": 3}}], models="a.b")
    assert (monitor.count, monitor.skipped, monitor.total().mae) == (2, 1, 2)


def test_a_path_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="over 16 steps deep"):
        Monitor("a" + ".a" * 16)


@pytest.mark.parametrize(
    "text",
    [
        *["4.10", " 4.10 ", "+4", "-.5", "5.", "1e3", "1_000", "1.234", "True", "false", "\u22124"],
        *["4,10", "1,234.5", "1.234,5", "1 234,5", "1'234", "1,234"],
        *["", "n/a", "NaN", "inf", "1e999", "-999", "-999.0", "4 min", "\u0664", "-", "e5"],
    ],
)
def test_a_number_in_quotes_is_what_it_is_in_a_file(text, tmp_path):
    messages = [encode(y_true=0, y_pred=text), encode(y_true=0, y_pred="7")]
    monitor = fed(messages, missing=-999)
    try:
        expected = offby.score(write(tmp_path / "e.jsonl", messages), missing=-999).total()
    except ValueError:
        assert monitor.bad["wrong_type"] == 1
    else:
        assert (monitor.count, monitor.skipped) == (expected.count, expected.skipped)
        assert monitor.total().bias == expected.bias


def test_a_time_in_quotes_is_in_the_named_unit():
    assert fed([encode(y_true=1, y_pred=2, t="90000")], time="t", time_unit="ms").settled == 120


def test_confluents_header_before_what_is_not_json_gets_advice():
    refused = []
    fed([b"\0\0\0\1\2\x02\x04"], on_bad=refused.append)
    assert refused[0].detail == "it has Confluent's header, for schema 258: give schema_registry="


def batch_of_rows(message):
    batch = json.loads(message)
    for y_true, y_pred in np.array(batch["rows"], np.float32).reshape(-1, 2):
        yield {"y_true": y_true, "y_pred": y_pred, "t": batch["t"]}
    if batch.get("then") == "fail":
        raise KeyError("minutes")


def test_a_decoder_gives_any_number_of_events_and_each_offset_is_recorded():
    refused = []
    monitor = Monitor(on_bad=refused.append)
    batches = [[], [[1, 2], [1, 4]], [[1, 100]], [[1, 6]], []]
    messages = [encode(rows=rows, t=0, then="fail" * (rows == [[1, 100]])) for rows in batches]
    stamps = [START + 3600 * hour for hour in range(5)]
    Payloads(monitor, decoder=batch_of_rows).feed(messages, source="s", offset=7, stamps=stamps)
    hours = [(row["count"], row["mae"]) for row in monitor.history("1h").to_dicts() if row["count"]]
    assert hours == [(2, 2), (1, 5)]
    assert monitor.positions.to_list() == [["s", [(7, 12)]]]
    assert refused == [("not_json", "decoding raised KeyError('minutes')", messages[2])]


@pytest.fixture
def decoder(tmp_path, monkeypatch):
    """A module in the current folder."""
    (tmp_path / "shapes.py").write_text(
        "import json\n\ndef twice(message):\n    return [json.loads(message)] * 2\n\nLIMIT = 3\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield "shapes:twice"
    sys.modules.pop("shapes", None)


def test_watch_takes_a_decoder_and_resumes_where_it_stopped(decoder, log_file, tmp_path, offby_cli):
    state, messages = tmp_path / "s.state", pairs(200)
    command = ["watch", log_file.url, "--state", state, "--time", "t", "--decoder", decoder]
    for part in (messages[:120], [b"", *messages[120:]]):
        log_file.send(part)
        assert offby_cli(*command, "--until-end")[0] == 0
    assert_same(saved(state), fed([m for m in messages for _ in range(2)], time="t"))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("shapes", "takes MODULE:FUNCTION"),
        ("shapes.py:twice", "takes MODULE:FUNCTION"),
        ("shape:twice", "No module named 'shape'"),
        ("shapes:thrice", "no attribute 'thrice'"),
        ("shapes:LIMIT", "is not a function"),
    ],
)
def test_a_decoder_that_cannot_be_loaded_is_refused(name, reason, decoder, log_file, offby_cli):
    code, _, log = offby_cli("watch", log_file.url, "--dry-run", "--decoder", name)
    assert (code, reason in log) == (2, True), log


def test_kafkas_key_headers_and_timestamp_are_fields(kafka, tmp_path, offby_cli):
    """CloudEvents in Kafka's binary mode, whose labels are keyed as Debezium keys them."""
    for order in range(8):
        headers = {"ce_specversion": "1.0", "ce_id": str(order), "model.version": f"v{order % 2}"}
        sent = {"partition": order % 4, "timestamp": (START + 3600 * order) * 1000}
        kafka.producer.produce("events", b' {"predictions": [30]}', headers=headers, **sent)
        label = encode(y_true=30 + order % 2)
        kafka.producer.produce("events", label, key=encode(order=order), **sent)
    kafka.send([b"{}", b"[]"], partition=0)
    code, _, log = offby_cli(
        *["watch", kafka.url, "--state", tmp_path / "s.state", "--until-end"],
        *["--pred", "predictions", "--id", "kafka.headers.ce_id", "--label-id", "kafka.key.order"],
        *["--time", "kafka.timestamp", "--by", 'kafka.headers["model.version"]'],
    )
    assert code == 0, log
    monitor = saved(tmp_path / "s.state")
    assert {key: (e.count, e.mae) for key, e in monitor.segments().items()} == {
        "v0": (4, 0),
        "v1": (4, 1),
    }
    assert sum(row["count"] == 1 for row in monitor.history("1h").to_dicts()) == 8
    assert (monitor.bad["missing_field"], monitor.bad["wrong_type"]) == (1, 1)


def test_the_library_reads_a_consumers_messages_and_an_events_own_field_wins():
    message = pytest.importorskip("confluent_kafka").Message
    pair = {"y_true": 1, "y_pred": 2}
    monitor = Monitor(by="kafka.key")
    Payloads(monitor).feed(
        [
            message(value=encode(**pair), key=b"eu"),
            message(value=b"\0\0\0\0\1" + encode(**pair), key=b"\xff"),
            message(value=encode(**pair), timestamp=(1, int(time.time() - 5 * 86400) * 1000)),
            message(value=encode(**pair, kafka={"key": "own"}), key=b"eu"),
        ]
    )
    assert set(monitor.segments().keys()) == {"eu", "\\xff", None, "own"}
    assert monitor.history("1d", end=time.time() - 2 * 86400).total().count == 1


def test_a_bad_event_shows_no_header_that_was_not_asked_for():
    message, refused = pytest.importorskip("confluent_kafka").Message, []
    monitor = Monitor(by="kafka.headers.region", on_bad=refused.append)
    Payloads(monitor).feed([message(value=b"{}", headers=[("region", b"eu"), ("token", b"x")])])
    assert refused[0].message == b'{"kafka":{"headers":{"region":"eu"}}}'
