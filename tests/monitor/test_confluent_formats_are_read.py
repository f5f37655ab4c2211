"""Messages from confluent-kafka's own serialisers, and a registry that fails in every way."""

import json
import logging
import random
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from itertools import cycle

import pytest

pytest.importorskip("confluent_kafka.schema_registry.avro")

from confluent_kafka import Message
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
)

from offby.monitor import Monitor
from offby.monitor.payloads import Payloads, RegistryDown, sources
from offby.monitor.sources import open_sources
from tests.monitor.mock_registry import Registry
from tests.monitor.rig import START, Watch, assert_same, fed, flags, saved
from tests.monitor.servers import wait_for
from tests.monitor.test_mangled_messages_are_counted import ROUNDS, assert_sound, mangled_bytes

NAMES = {"true": "trip.y_true", "time": "t"}
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
TRIP = {
    "type": "record",
    "name": "Trip",
    "fields": [
        {
            "name": "y_true",
            "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        }
    ],
}
PAIR = {
    "type": "record",
    "name": "Pair",
    "fields": [
        {"name": "trip", "type": "Trip"},
        {"name": "y_pred", "type": ["null", "double"]},
        {"name": "t", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
PROTO_FILES = [
    """name: "trip.proto" package: "eta" syntax: "proto3"
    message_type { name: "Trip" field { name: "y_true" number: 1 type: TYPE_DOUBLE } }""",
    """name: "pair.proto" package: "eta" syntax: "proto3"
    dependency: ["trip.proto", "google/protobuf/timestamp.proto"]
    message_type { name: "Other" }
    message_type { name: "Pair"
      field { name: "trip" number: 1 type: TYPE_MESSAGE type_name: ".eta.Trip" }
      field { name: "y_pred" number: 2 type: TYPE_INT64 }
      field { name: "t" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" } }""",
]


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with closing(Registry()) as server:
        yield server


@pytest.fixture
def client(registry):
    with SchemaRegistryClient({"url": registry.url}) as client:
        yield client


def events(n):
    """They include zeros, which Protobuf does not send."""
    return [
        {
            "trip": {"y_true": i % 7 / 4},
            "y_pred": i % 5,
            "t": datetime.fromtimestamp(START + i, UTC),
        }
        for i in range(n)
    ]


def value_context(headers=None):
    return SerializationContext("events", "value", headers)


def avro_writer(client, **settings):
    client.register_schema("trip", Schema(json.dumps(TRIP), "AVRO"))
    schema = Schema(json.dumps(PAIR), "AVRO", [SchemaReference("Trip", "trip", 1)])
    serialise = AvroSerializer(client, schema, conf=BY_TOPIC | settings)
    return lambda event, headers=None: serialise(
        {**event, "trip": {"y_true": Decimal(event["trip"]["y_true"])}}, value_context(headers)
    )


def json_writer(client):
    serialise = JSONSerializer('{"title": "Pair", "type": "object"}', client, conf=BY_TOPIC)
    return lambda event: serialise({**event, "t": event["t"].isoformat()}, value_context())


def protobuf_writer(client):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in PROTO_FILES:
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    pair = message_factory.GetMessageClass(pool.FindMessageTypeByName("eta.Pair"))
    serialise = ProtobufSerializer(pair, client, conf=BY_TOPIC)
    return lambda e: serialise(
        pair(**e | {"t": {"seconds": int(e["t"].timestamp())}}), value_context()
    )


def assert_counted(monitor, n):
    monitor.catch_up()
    assert_same(monitor, fed(events(n), **NAMES))
    assert monitor.count == n


@pytest.mark.parametrize("writer", [avro_writer, json_writer, protobuf_writer])
def test_each_format_gives_what_plain_json_does(writer, registry, client):
    messages, monitor = list(map(writer(client), events(60))), Monitor(**NAMES)
    with Payloads(monitor, schema_registry=registry.url) as payloads:
        payloads.feed(messages[:10])
        registry.failure = 503  # a schema is fetched once
        payloads.feed(messages[10:])
    assert_counted(monitor, 60)


def test_a_schemas_guid_may_come_in_a_header_and_a_key_may_have_a_schema(registry, client):
    write = avro_writer(client, **{"schema.id.serializer": header_schema_id_serializer})
    write_key = AvroSerializer(client, '"string"', conf=BY_TOPIC)
    keys = [write_key("eu", SerializationContext("events", "key")), b"us", b"\0\0\0\1\0ab"]
    messages = []
    for event, key in zip(events(3), keys, strict=True):
        headers = []
        messages.append(Message(value=write(event, headers), key=key, headers=headers))
        assert headers
    monitor = Monitor(**NAMES, by="kafka.key")
    with Payloads(monitor, schema_registry=registry.url) as payloads:
        payloads.feed(messages)
    assert set(monitor.segments().keys()) == {"eu", "us", "\0\0\0\1\0ab"}


def test_a_decoder_gets_the_record_and_sees_nothing_twice_in_an_outage(registry, client):
    messages, seen = list(map(avro_writer(client), events(2))), []
    with Payloads(Monitor(), schema_registry=registry.url, decoder=seen.append) as payloads:
        registry.failure = 503
        with pytest.raises(RegistryDown):
            payloads.feed([b"plain", *messages])
        registry.failure = None
        payloads.feed([b"plain", *messages])
    assert seen == [b"plain", *events(2)]


def test_unknown_schemas_and_broken_messages_are_bad_and_the_rest_count(registry, client):
    good, refused = list(map(avro_writer(client), events(4))), []
    unusable = client.register_schema("unusable", Schema('{"type": "wrong"}', "AVRO"))
    bad = {
        b"\0\0\0\0\x63ab": "has no schema 99",
        b"\0" + unusable.to_bytes(4) + b"ab": f"schema {unusable} cannot be used",
        good[0][:-3]: "does not fit schema 2",
        good[0][:5] + b"\x80\x80\x40" + b"1" * 2**19: "524,288 bytes is beyond its precision",
        b"\0\xff\xff\xff\xffab": "not a JSON object",
        b"": "truncated",
    }
    monitor, plain = Monitor(**NAMES, on_bad=refused.append), json.dumps(events(5)[4], default=str)
    with Payloads(monitor, schema_registry=registry.url) as payloads:
        payloads.feed([*bad, *good, *bad, plain.encode()])
    assert (monitor.count, monitor.status()["bad"]) == (5, 2 * len(bad))
    assert [one.detail for one in refused if bad[one.message] not in one.detail] == []
    assert registry.requests.count("/schemas/ids/99") == 1


@pytest.mark.parametrize("failure", ["drop", 404, 429, 500, 503])
def test_an_outage_counts_nothing_and_the_batch_can_be_fed_again(failure, registry, client):
    messages, monitor = list(map(protobuf_writer(client), events(5))), Monitor(**NAMES)
    with Payloads(monitor, schema_registry=registry.url) as payloads:
        registry.failure = failure
        with pytest.raises(RegistryDown, match="is unavailable"):
            payloads.feed(messages, source="s", offset=0)
        assert (monitor.status()["bad"], monitor.positions.next("s")) == (0, None)
        registry.failure = None
        payloads.feed(messages, source="s", offset=0)
    assert_counted(monitor, 5)


def test_a_checkpoint_in_an_outage_is_from_before_the_waiting_messages(
    registry, client, kafka, tmp_path
):
    known = list(map(avro_writer(client), events(40)[:20]))
    new = list(map(protobuf_writer(client), events(40)[20:]))
    options = [*flags(NAMES), "--schema-registry", registry.url, "--checkpoint-every", "20ms"]
    state = tmp_path / "s.state"
    with Watch(kafka.url, state, *options) as watch:
        kafka.send(known, partition=0)
        watch.wait_for_count(20)
        registry.failure = 503
        kafka.send(new, partition=0)
        watch.wait_for_log("nothing is skipped")
        stopped = watch.stop()
    assert (stopped.count, stopped.status()["bad"]) == (20, 0)
    with Watch(kafka.url, state, *options) as watch:
        watch.wait_for_log("nothing is skipped")
        registry.failure = None
        watch.wait_for_log("is back")
        watch.wait_for_count(40)
        assert_counted(watch.stop(), 40)


def test_a_slow_registry_holds_up_no_read_and_one_that_fails_is_shown_as_down(
    registry, client, redis
):
    redis.send(map(avro_writer(client), events(3)))
    monitor, notes = Monitor(**NAMES), []
    with (
        Payloads(monitor, schema_registry=registry.url) as payloads,
        open_sources([redis.url], monitor.fields, monitor.positions, notes.append) as [inner],
    ):
        first = sources.FirstMessages(monitor, notes.append)
        [stream] = sources.decoded(inner, payloads, first, notes.append, False).streams()
        registry.failure, before = "hang", monitor.positions.to_list()
        assert (stream.read(), stream.caught_up, stream.is_down) == ([], False, False)
        registry.failure = 503
        registry.released.set()
        wait_for(lambda: stream.read() == [] and stream.is_down)
        assert monitor.positions.to_list() == before
        registry.failure = None
        monitor.feed(wait_for(stream.read))
        assert (stream.read(), stream.caught_up, stream.is_down) == ([], True, False)
    assert_counted(monitor, 3)


def test_a_run_to_the_end_gives_up_on_a_dead_registry_and_loses_nothing(
    registry, client, redis, tmp_path, offby_cli, monkeypatch
):
    monkeypatch.setattr(sources, "CONNECT_SECONDS", 0.05)
    monkeypatch.setattr(sources, "_RETRY_SECONDS", 0.01)
    redis.send(map(avro_writer(client), events(30)))
    command = ["watch", redis.url, "--state", tmp_path / "s.state", "--until-end", *flags(NAMES)]
    registry.failure = "drop"
    code, _, log = offby_cli(*command, "--schema-registry", registry.url)
    assert (code, "to its end: the schema registry" in log) == (2, True), log
    registry.failure = None
    assert offby_cli(*command, "--schema-registry", registry.url)[0] == 0
    assert_counted(saved(tmp_path / "s.state"), 30)


def test_credentials_are_used_and_never_shown_or_saved(
    registry, client, redis, tmp_path, offby_cli, caplog
):
    caplog.set_level(logging.DEBUG)
    redis.send([*map(avro_writer(client), events(30)), b"\0\0\0\0\x63ab"])
    registry.credentials = "eta:s3cret/1"
    outputs = [tmp_path / "s.state", tmp_path / "dead.jsonl"]
    command = [
        "watch",
        redis.url,
        "--state",
        outputs[0],
        "--dead-letter",
        outputs[1],
        "--until-end",
    ]
    said = ""
    for url, more, expected in [
        ("http://eta:s3cret%2F2@{}", [], "refuses access (HTTP 401)"),
        ("http://eta:s3cret/1@{}", [], "percent-encode"),
        ("http://{}", ["--registry-setting", "timeout=s3cret"], "bad settings"),
        ("http://{}", ["--registry-setting", "s3cret:1"], "KEY=VALUE"),
        ("http://eta:s3cret%2F1@{}", [], "no schema 99"),
    ]:
        address = url.format(registry.url.removeprefix("http://"))
        code, out, log = offby_cli(*command, *flags(NAMES), "--schema-registry", address, *more)
        assert (code, expected in log) == (0 if "99" in expected else 2, True), log
        said += out + log
    assert saved(outputs[0]).count == 30
    files = [path for output in outputs for path in (output, *output.rglob("*")) if path.is_file()]
    assert "s3cret" not in said + caplog.text
    assert not any(b"s3cret" in path.read_bytes() for path in files)


@pytest.mark.parametrize("writer", [avro_writer, json_writer, protobuf_writer])
def test_a_mangled_message_is_read_or_counted_as_bad(writer, registry, client):
    rng, sound, monitor = random.Random(0), list(map(writer(client), events(20))), Monitor(**NAMES)
    messages = [mangled_bytes(rng.choice(sound), rng) for _ in range(ROUNDS)]
    with Payloads(monitor, schema_registry=registry.url) as payloads:
        payloads.feed([*sound, *(one[:5] + two[5:] for one, two in zip(cycle(sound), messages))])
        payloads.feed(messages[:200])  # each new header costs a request
    assert_sound(monitor)
