import time
from contextlib import closing

import pytest

from offby.monitor.positions import Positions
from tests.monitor import servers
from tests.monitor.follower import Follower, numbered

FETCH, FIND_COORDINATOR = 1, 10
TOPIC_DENIED, GROUP_DENIED, UNKNOWN_ERROR = 29, 30, -1


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def reader(request, kafka):
    with closing(Follower(kafka.url, restarts=request.param)) as reader:
        yield reader


def send_stamped(server, lines, first=0):
    for stamp, line in enumerate(lines, 1_700_000_000_000 + first):
        server.producer.produce("events", line, partition=0, timestamp=stamp)
    server.producer.flush()


@pytest.mark.parametrize("size", [50, 150])
def test_a_topic_that_is_made_again_is_read_whole(kafka, reader, size):
    kafka.send(numbered(100), 0)
    assert len(reader.drain(100)) == 100
    kafka.recreate()
    kafka.send(numbered(size, "new"), 0)
    assert (reader.drain(size), reader.drain(), reader.lost) == (numbered(size, "new"), [], 1)
    assert any("was deleted and made again" in note for note in reader.notes)


@pytest.mark.parametrize("partitions", [2, 6])
def test_it_may_be_made_again_with_other_partitions(kafka, reader, partitions, monkeypatch):
    monkeypatch.setattr("offby.monitor.sources.kafka._SURVEY_SECONDS", 0.2)
    reader.drain()
    kafka.recreate(partitions)
    kafka.send(["a"], partitions - 1)
    assert reader.drain(1, lambda: len(reader.streams()) == partitions) == ["a"]


def test_a_partition_added_meanwhile_is_owed_from_its_first_message(kafka):
    with closing(Follower(kafka.url, restarts=True)) as reader:
        reader.drain()
        kafka.recreate(5)
        kafka.send(["a", "b", "c"], 4)
        kafka.expire(4, 2)
        assert (reader.drain(), reader.lost) == (["c"], 2)


def test_a_refused_login_is_named(kafka):
    settings = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    settings |= {"sasl.username": "someone", "sasl.password": "secret"}
    with pytest.raises(ValueError, match="SASL"):
        Follower(kafka.url, kafka_settings=settings).drain()


def test_what_was_known_to_be_unread_in_a_deleted_topic_is_lost(kafka):
    kafka.send(numbered(100), 0)
    with closing(Follower(kafka.url, restarts=True)) as reader:
        stream = reader.streams()[0]
        assert (len(servers.wait_for(lambda: stream.read(1))), stream.lag()) == (1, 99)
        kafka.recreate()
        kafka.send(["new"], 0)
        assert (reader.drain(), reader.lost) == (["new"], 99)


@pytest.mark.parametrize("first", [0, 5])
def test_retention_is_counted_once_even_in_a_partition_that_was_empty(kafka, first):
    with closing(Follower(kafka.url, restarts=True)) as reader:
        kafka.send(numbered(first), 1)
        assert len(reader.drain()) == first
        reader.close()
        kafka.send(numbered(10, "new"), 1)
        kafka.expire(1, first + 7)
        assert (reader.drain(), reader.drain(), reader.lost) == (numbered(10, "new")[7:], [], 7)
        assert len(reader.notes) == 1


def test_retention_of_what_was_read_or_never_asked_for_is_no_loss(kafka, reader):
    kafka.send(numbered(10), 0)
    kafka.expire(0, 4)
    producer = kafka.new_producer({"transactional.id": "t"})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce("events", "in a transaction", partition=0)
    producer.commit_transaction()
    assert len(reader.drain(7)) == 7
    kafka.expire(0, 12)
    assert reader.drain() == []
    time.sleep(0.3)
    kafka.send(["new"], 0)
    assert (reader.drain(1), reader.lost, reader.notes) == (["new"], 0, [])


def test_a_log_that_was_cut_short_has_nothing_counted_twice(kafka, reader):
    send_stamped(kafka, numbered(20))
    assert len(reader.drain(20)) == 20
    kafka.recreate()
    send_stamped(kafka, numbered(15))
    send_stamped(kafka, numbered(10, "new"), 100)
    assert (reader.drain(10), reader.drain(), reader.lost) == (numbered(10, "new"), [], 1)


@pytest.mark.parametrize("mirrored", [slice(0, 30), slice(12, 30), slice(0, 15), slice(0, 0)])
def test_another_cluster_is_read_on_if_it_mirrors_and_whole_if_not(kafka, mirrored):
    lines = numbered(30)
    with closing(servers.Kafka()) as other, closing(Follower(kafka.url, restarts=True)) as reader:
        send_stamped(kafka, lines[:20])
        assert reader.drain() == lines[:20]
        reader.move(other.url)
        send_stamped(other, lines[mirrored] or numbered(30, "other"), mirrored.start)
        expected = lines[20 : mirrored.stop] if mirrored.stop else numbered(30, "other")
        assert (reader.drain(), reader.drain(), reader.lost) == (expected, [], 0)


def test_another_address_and_a_position_of_format_1_resume(kafka):
    kafka.send(numbered(5), 0)
    with closing(Follower(kafka.url)) as reader:
        reader.positions = Positions([[reader.streams()[0].clock_name, [[0, 3]]]])
        reader.move(f"kafka://{kafka.brokers.split(',')[1]}/events")
        assert (reader.drain(), reader.lost, reader.notes) == (numbered(5)[3:], 0, [])


def test_a_denied_group_is_nothing_and_a_denied_topic_ends_the_run(kafka, tmp_path, offby_cli):
    kafka.send(["a"])
    kafka.refuse(FIND_COORDINATOR, GROUP_DENIED, 20)
    with closing(Follower(kafka.url)) as reader:
        assert (reader.drain(), reader.notes) == (["a"], [])
    kafka.refuse(FETCH, TOPIC_DENIED, 20)
    code, _, log = offby_cli("watch", kafka.url, "--state", tmp_path / "s", "--until-end")
    assert (code, "authorization failed" in log) == (2, True), log


@pytest.mark.parametrize("kind", ["down", "hung", "one broker", "errors"])
def test_an_outage_of_a_quiet_topic_shows_and_passes(kafka, kind, monkeypatch):
    monkeypatch.setattr("offby.monitor.sources.kafka.ANSWER_SECONDS", 0.5)
    monkeypatch.setattr("offby.monitor.sources.kafka._SURVEY_SECONDS", 0.5)
    for partition in range(4):
        kafka.call("partition_set_leader", "events", partition, 1 + partition % 2)
    begin, end = {
        "down": (kafka.fail, kafka.restore),
        "hung": (lambda: kafka.hang(True), lambda: kafka.hang(False)),
        "one broker": (lambda: kafka.call("broker_set_down", 2), kafka.restore),
        "errors": (lambda: kafka.refuse(FETCH, UNKNOWN_ERROR, 4), lambda: None),
    }[kind]
    kafka.send(numbered(8))
    with closing(Follower(kafka.url)) as reader:
        assert len(reader.drain(8)) == 8
        streams = reader.streams()
        begin()
        expected = [kind != "one broker", True] * 2
        assert reader.drain(until=lambda: [one.is_down for one in streams] == expected) == []
        end()
        assert reader.drain(until=lambda: all(one.caught_up for one in streams)) == []
        assert (reader.notes[-1].endswith("is back"), reader.lost) == (True, 0)
        assert [one.lag() for one in streams] == [0] * 4
