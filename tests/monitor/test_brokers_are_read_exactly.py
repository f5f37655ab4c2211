import json
import sys
from contextlib import closing

import pytest

import offby
from offby.monitor import Checkpoint
from tests.monitor import servers
from tests.monitor.rig import (
    JOINED,
    START,
    Watch,
    assert_same,
    encode,
    fed,
    flags,
    halves,
    pairs,
    saved,
)

TIMED = {"time": "t", "by": "route"}
SECRET = "hunter2-secret"


@pytest.fixture
def consume(tmp_path, offby_cli):
    def run(server, name, *options, settings=TIMED, expect=0):
        state = tmp_path / name
        code, out, log = offby_cli(
            "watch", server.url, "--state", state, "--until-end", *flags(settings), *options
        )
        assert code == expect, log
        return out + log

    return run


def test_consumers_that_share_a_topic_merge_into_one_result(kafka, consume, tmp_path, offby_cli):
    messages = halves(2000)
    kafka.send(messages)
    consume(kafka, "a", "--partitions", "0,3", settings=JOINED)
    consume(kafka, "b", "--partitions", "1-2", settings=JOINED)
    _, out, _ = offby_cli(
        "merge", tmp_path / "a", tmp_path / "b", "--json", "--save", tmp_path / "ab"
    )
    expected, first = fed(messages, **JOINED), json.loads(out.splitlines()[0])
    assert (first["count"], first["rmse"]) == (expected.count, pytest.approx(expected.total().rmse))
    assert_same(saved(tmp_path / "ab"), expected)

    late = [encode(id=id, y_true=1, t=START + 3000) for id in range(2000)]
    kafka.send(late)
    assert "other half" in consume(
        kafka, "c", "--take-over", tmp_path / "a", settings=JOINED, expect=2
    )
    consume(kafka, "ab", settings=JOINED)
    assert_same(saved(tmp_path / "ab"), fed(messages + late, **JOINED))


def test_a_partition_changes_hands_and_back(kafka, consume, tmp_path, offby_cli):
    messages, a, b = pairs(1200), tmp_path / "a", tmp_path / "b"
    kafka.send(messages[:400])
    consume(kafka, "a")
    kafka.send(messages[400:800])
    with Checkpoint(a):
        assert "stop that consumer" in consume(kafka, "b", "--take-over", a, expect=2)
    consume(kafka, "b", "--partitions", "2,3", "--take-over", a)
    consume(kafka, "a", "--partitions", "0,1")
    with Checkpoint(a):
        consume(kafka, "b", "--partitions", "2,3", "--take-over", a)
    kafka.send(messages[800:])
    consume(kafka, "a", "--take-over", b)
    assert offby_cli("merge", a, b, "--save", tmp_path / "ab")[0] == 0
    assert_same(saved(tmp_path / "ab"), fed(messages, **TIMED))

    consume(kafka, "careless", "--partitions", "3")
    code, _, log = offby_cli("merge", a, tmp_path / "careless")
    assert (code, "both monitors counted offsets" in log) == (2, True)


def test_a_partition_far_ahead_does_not_expire_anothers_predictions(kafka, consume, tmp_path):
    for partition in range(4):
        for day in range(30):
            id, t = 100 * partition + day, START + day * 86400
            kafka.send([encode(id=id, y_pred=1, t=t), encode(id=id - 1, y_true=2, t=t)], partition)
    consume(kafka, "s", "--timeout", "2d", "-X", "max.partition.fetch.bytes=1000", settings=JOINED)
    assert saved(tmp_path / "s").count == 4 * 29


def test_a_tombstone_is_a_bad_message_and_retention_is_reported(kafka, consume, tmp_path):
    kafka.send([None, *pairs(3)], partition=0)
    consume(kafka, "s")
    assert (saved(tmp_path / "s").count, saved(tmp_path / "s").status()["bad"]) == (3, 1)
    for _ in range(8):
        kafka.send([encode(y_true=1, y_pred=2, t=START, pad="x" * 900_000)], partition=0)
    assert "no longer has offsets 4 to" in consume(kafka, "s")
    monitor = saved(tmp_path / "s")
    assert 0 < monitor.status()["lost"] == 11 - monitor.count


def test_a_missing_partition_is_refused(kafka, consume):
    assert "has no partition 9" in consume(kafka, "s", "--partitions", "9", expect=2)


def test_kafka_settings_pass_through_and_are_never_shown_or_saved(kafka, consume, tmp_path):
    kafka.send(pairs(4))
    config = tmp_path / "client.properties"
    config.write_text(f"# credentials\nsasl.username = me\nsasl.password = {SECRET}\n")
    shown = consume(kafka, "s", "--kafka-config", config)
    assert saved(tmp_path / "s").count == 4
    for wrong in [f"security.protocol={SECRET}", f"sasl.password {SECRET}", f"no.such={SECRET}"]:
        shown += consume(kafka, "s", "-X", wrong, expect=2)
    assert "security.protocol" in shown
    assert SECRET not in shown
    assert SECRET.encode() not in offby.dumps(saved(tmp_path / "s"))


def test_a_redis_password_is_used_and_never_shown_or_saved(program, consume, tmp_path, monkeypatch):
    pytest.importorskip("redis")
    program("redis-server")
    with closing(servers.Redis(tmp_path, SECRET)) as server:
        server.send(pairs(4))
        plain = server.url
        shown = consume(server, "s", expect=2)
        for password, expect in [(SECRET + "x", 2), (SECRET + "/x", 2), (SECRET, 0)]:
            server.url = plain.replace("//", f"//:{password}@")
            shown += consume(server, "s", expect=expect)
        server.url = plain
        monkeypatch.setenv("OFFBY_REDIS_PASSWORD", SECRET)
        shown += consume(server, "s")
    assert saved(tmp_path / "s").count == 4
    assert SECRET not in shown
    assert SECRET.encode() not in offby.dumps(saved(tmp_path / "s"))


def test_redis_entries_may_hold_the_fields_themselves(redis, consume, tmp_path):
    for y_true, route in [(1, "007"), (2.5, '1e5"'), ("", "007"), ("many", "007")]:
        redis.client.xadd("events", {"y_true": y_true, "y_pred": 4, "t": START, "route": route})
    redis.client.xadd("events", {"source": "web", "body": encode(y_true=4, y_pred=4, t=START)})
    consume(redis, "s")
    monitor = saved(tmp_path / "s")
    assert {key: errors.mae for key, errors in monitor.segments().items()} == {
        "007": 3,
        '1e5"': 1.5,
        None: 0,
    }
    assert (monitor.skipped, monitor.bad["wrong_type"]) == (1, 1)


def test_a_missing_or_trimmed_stream_is_reported(redis, consume, tmp_path):
    assert "there is no stream" in consume(redis, "s", expect=2)
    redis.send(pairs(5))
    assert "trimmed" not in consume(redis, "s") + consume(redis, "s")
    redis.send(pairs(5))
    redis.client.xtrim("events", maxlen=2, approximate=False)
    assert "3 messages are counted as lost" in consume(redis, "s")
    assert "counted as lost" not in consume(redis, "s")
    assert saved(tmp_path / "s").status()["lost"] == 3


def test_a_loss_seen_just_before_a_crash_is_counted_once(redis, consume, tmp_path):
    redis.send(pairs(5))
    consume(redis, "s")
    redis.send(pairs(5), maxlen=2, approximate=False)
    with Watch(redis.url, tmp_path / "s", *flags(TIMED), "--checkpoint-every", "1h") as watch:
        watch.wait_for_log("3 messages are counted as lost")
    consume(redis, "s")
    assert (saved(tmp_path / "s").count, saved(tmp_path / "s").status()["lost"]) == (7, 3)


def test_a_missing_client_names_its_install_command(kafka, redis, log_file, consume, monkeypatch):
    for module in ["confluent_kafka", "redis", "prometheus_client"]:
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "offby.prometheus", raising=False)
    assert 'pip install "offby[kafka]"' in consume(kafka, "s", expect=2)
    assert 'pip install "offby[redis]"' in consume(redis, "s", expect=2)
    assert 'pip install "offby[prometheus]"' in consume(
        log_file, "s", "--metrics-port", 0, expect=2
    )
