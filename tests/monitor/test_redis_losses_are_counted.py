import random
import re
import subprocess
import threading
from contextlib import ExitStack, closing

import pytest

from offby.monitor.positions import Positions
from offby.monitor.sources.redis_place import offset_of
from tests.monitor import servers
from tests.monitor.follower import Follower, numbered

PERMISSIONS = ["+xinfo|stream", "+xrange"]


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def reader(request, redis):
    with closing(Follower(redis.url, restarts=request.param)) as reader:
        yield reader


@pytest.fixture
def start(tmp_path, redis):
    with ExitStack() as stack:
        yield lambda name, *options: stack.enter_context(
            closing(servers.Redis(tmp_path / name, None, *options))
        )


def refusal(url):
    with pytest.raises(ValueError, match="cannot read") as caught, closing(Follower(url)) as reader:
        reader.drain()
    return str(caught.value)


def send_numbered(server, lines, first=1):
    for number, line in enumerate(lines, first):
        server.client.xadd("events", {"data": line}, id=f"{number}-0")


def test_a_burst_past_maxlen_is_read_or_counted(redis, reader):
    redis.send(numbered(10))
    lines = reader.drain()
    burst = threading.Thread(target=lambda: redis.send(numbered(20_000, "b"), maxlen=1000))
    burst.start()
    lines += reader.drain(until=lambda: not burst.is_alive()) + reader.drain()
    assert len(set(lines)) == len(lines) == 20_010 - reader.lost
    reader.close()
    told = [re.search(r"([\d,]+) messages? (is|are) counted", note)[1] for note in reader.notes]
    assert sum(int(count.replace(",", "")) for count in told) == reader.lost
    assert len(str(reader.positions.to_list())) < 700


def test_any_trimming_and_deleting_is_counted_exactly(redis, reader):
    rng, sent, lines = random.Random(0), 0, reader.drain()
    for turn in range(150):
        redis.send(numbered(count := rng.randrange(8), f"t{turn}-"))
        sent += count
        ids = [entry[0] for entry in redis.client.xrange("events")]
        if ids and rng.random() < 0.3:
            redis.client.xdel("events", *rng.choices(ids, k=3))
        if rng.random() < 0.3:
            redis.client.xtrim("events", maxlen=rng.randrange(6), approximate=False)
        if reader.restarts:
            reader.restart()
        lines += [line.decode() for line in reader.streams()[0].read(rng.randrange(1, 6))]
    lines += reader.drain()
    assert len(set(lines)) == len(lines) == sent - reader.lost < sent
    assert not any("cannot be known" in note for note in reader.notes)


def test_removing_only_what_was_read_is_no_loss(redis, reader):
    redis.send(numbered(9), maxlen=5, approximate=False)
    assert len(reader.drain()) == 5
    redis.client.xtrim("events", maxlen=0, approximate=False)
    assert reader.drain() == []
    redis.send(["new"])
    assert (reader.drain(), reader.lost, reader.notes) == (["new"], 0, [])


@pytest.mark.parametrize("size", [50, 150])
@pytest.mark.parametrize("send", [servers.Redis.send, send_numbered], ids=["auto", "chosen"])
@pytest.mark.parametrize("is_seen_absent", [False, True])
def test_a_key_that_is_made_again_is_read_whole(redis, reader, send, size, is_seen_absent):
    send(redis, numbered(100))
    assert len(reader.drain()) == 100
    redis.client.delete("events")
    if is_seen_absent:
        assert reader.drain() == reader.drain() == []
    send(redis, numbered(size, "new"))
    assert (reader.drain(), reader.drain(), reader.lost) == (numbered(size, "new"), [], 1)
    assert sum("was deleted" in note for note in reader.notes) == 1


def test_a_failover_to_another_address_and_back_resumes(redis, reader, start):
    replica, lines = start("replica"), numbered(120)
    redis.send(lines[:100])
    assert reader.drain() == lines[:100]
    replica.follow(redis)
    replica.promote()
    replica.send(lines[100:110])
    reader.move(replica.url)
    assert reader.drain() == lines[100:110]
    redis.follow(replica)
    redis.promote()
    redis.send(lines[110:])
    reader.move(redis.url)
    assert (reader.drain(), reader.lost, len(list(reader.positions))) == (lines[110:], 0, 1)


@pytest.mark.parametrize("catches_up", [False, True])
def test_a_replica_that_was_behind_has_nothing_counted_twice(redis, reader, start, catches_up):
    replica, lines = start("replica"), numbered(40)
    send_numbered(redis, lines[:20])
    assert reader.drain() == lines[:20]
    replica.follow(redis)
    replica.promote()
    send_numbered(redis, lines[20:30], 21)
    assert reader.drain() == lines[20:30]
    reader.move(replica.url)
    assert reader.drain() == []
    new = lines[30:] if catches_up else numbered(15, "new")
    send_numbered(replica, lines[20:] if catches_up else new, 21)
    assert (reader.drain(), reader.drain(), reader.lost) == (new, [], 0 if catches_up else 1)


def test_a_long_way_back_to_an_entry_in_common_is_no_hindrance(redis, reader, start):
    replica = start("replica")
    redis.send(numbered(3000))
    replica.follow(redis)
    replica.promote()
    redis.send(["never copied"])
    assert len(reader.drain()) == 3001
    reader.move(replica.url)
    assert reader.drain() == []
    replica.send(["new"])
    assert (reader.drain(), reader.drain(), reader.lost) == (["new"], [], 1)


def test_a_failover_after_all_that_was_read_is_trimmed_counts_the_loss(redis, reader, start):
    redis.send(numbered(10))
    reader.drain()
    redis.send(numbered(10, "new"), maxlen=3, approximate=False)
    (replica := start("replica")).follow(redis)
    reader.move(replica.url)
    assert (len(reader.drain()), reader.lost) == (3, 7)


def test_another_stream_is_read_from_its_start_and_one_stream_not_twice(redis, reader, start):
    other = start("other")
    send_numbered(redis, ["a", "b"])
    send_numbered(other, ["c", "d", "e"])
    assert reader.drain() == ["a", "b"]
    reader.move(other.url)
    assert reader.drain() == ["c", "d", "e"]
    reader.move(redis.url, other.url)
    assert (reader.drain(), reader.lost) == ([], 0)
    other.follow(redis)
    reader.move(redis.url, other.url)
    with pytest.raises(ValueError, match="named twice"):
        reader.drain()


def test_a_position_of_format_1_resumes_at_a_new_address(redis, reader):
    redis.send(["a", "b"])
    stop = offset_of(redis.client.xrange("events")[0][0]) + 1
    reader.positions = Positions([["redis://old:6379/events#", [[0, stop]]]])
    assert (reader.drain(), reader.lost) == (["b"], 0)


@pytest.mark.parametrize("option", ["protocol=3", "decode_responses=true", "legacy_responses=no"])
def test_options_meant_for_other_programs_do_no_harm(redis, option):
    redis.send(["a"])
    with closing(Follower(f"{redis.url}?{option}")) as reader:
        assert reader.drain() == ["a"]


def test_a_stream_that_begins_empty_loses_nothing(redis, reader):
    redis.client.xgroup_create("events", "others", mkstream=True)
    assert reader.drain() == reader.drain() == []
    redis.send(["a"])
    assert (reader.drain(), reader.lost, reader.notes) == (["a"], 0, [])


def test_a_wrong_option_or_kind_of_key_is_named(redis):
    assert "colour" in refusal(f"{redis.url}?colour=red")
    redis.client.set("events", 1)
    assert "other than a stream" in refusal(redis.url)


def test_the_listed_permissions_are_enough_and_each_is_needed(redis):
    def grant(commands):
        redis.client.execute_command("ACL", "SETUSER", "me", "reset", "on", ">pw", "~events")
        redis.client.execute_command("ACL", "SETUSER", "me", *commands)

    url = redis.url.replace("//", "//me:pw@")
    redis.send(["a"])
    for kept in PERMISSIONS:
        grant([kept])
        assert "+xinfo|stream +xrange" in refusal(url)
    grant(PERMISSIONS)
    assert "+select" in refusal(f"{url}?db=2")
    with closing(Follower(url)) as reader:
        assert reader.drain() == ["a"]
        redis.send(["b", "c"], maxlen=1, approximate=False)
        assert (reader.drain(), reader.lost) == (["c"], 1)
        grant(PERMISSIONS[:1])
        with pytest.raises(ValueError, match="no permissions"):
            reader.drain()
    grant([*PERMISSIONS, "+select"])
    redis.client.move("events", 2)
    with closing(Follower(f"{url}?db=2")) as reader:
        assert reader.drain() == ["c"]


def test_tls_is_spoken_and_a_strange_certificate_is_refused(start, program, tmp_path):
    program("openssl")
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", servers.free_port()
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    files = ["--tls-cert-file", certificate, "--tls-key-file", key]
    start("tls", "--tls-port", port, "--tls-auth-clients", "no", *files).send(["a"])
    url = f"rediss://127.0.0.1:{port}/events"
    assert "certificate verify failed" in refusal(url)
    with closing(Follower(f"{url}?ssl_ca_certs={certificate}")) as reader:
        assert reader.drain() == ["a"]


def test_any_node_of_a_cluster_leads_to_the_stream(start):
    buses = [servers.free_port(), servers.free_port()]
    owner, other = (start(str(n), "--cluster-enabled", "yes", "--cluster-port", n) for n in buses)
    owner.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    other.client.execute_command("CLUSTER", "MEET", "127.0.0.1", owner.port, buses[0])
    for node in (owner, other):
        servers.wait_for(lambda node=node: node.client.cluster("info")["cluster_state"] == "ok")
    owner.send(["a"])
    with closing(Follower(other.url)) as reader:
        assert reader.drain() == ["a"]


def test_lag_counts_entries_and_a_hung_server_is_down(redis, monkeypatch):
    monkeypatch.setattr("offby.monitor.sources.redis.ANSWER_SECONDS", 0.3)
    redis.send(numbered(5000))
    with closing(Follower(redis.url)) as reader:
        [stream] = reader.streams()
        assert len(servers.wait_for(stream.read)) + stream.lag() == 5000
        reader.drain()
        redis.hang(True)
        # The read returns long before the server is given up on.
        assert (stream.read(), stream.is_down) == ([], False)
        reader.drain(until=lambda: stream.is_down)
        redis.hang(False)
        reader.drain(until=lambda: not stream.is_down)
        assert (stream.lag(), reader.notes[-1].endswith("is back")) == (0, True)
