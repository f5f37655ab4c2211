import errno
import json
import socket
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

import offby
from offby.cli.watch_display import Display
from offby.monitor import Checkpoint
from offby.monitor.health import Health
from offby.monitor.outputs import Outputs
from offby.monitor.runner import Runner
from offby.monitor.sources import open_sources
from offby.operations.drawing import Drawing
from offby.operations.live_page import LivePage
from offby.operations.server import serving
from tests.monitor.rig import START, Watch, encode, pairs
from tests.monitor.servers import wait_for
from tests.operations.rig import Clock, ask, port_of, series

pytest.importorskip("prometheus_client")


class Scene:
    """A monitor's health, turned as its loop would turn it."""

    def __init__(self, **settings):
        self.monitor, self.clock = offby.Monitor(**settings), Clock()
        self.health = Health(self.monitor, clock=self.clock)
        self.stream = SimpleNamespace(clock_name="kafka:a", is_down=False, lag=lambda: 7)
        self.source = SimpleNamespace(name="a", replayable=True, streams=lambda: [self.stream] * 2)

    def after(self, seconds, messages=()):
        """The kinds of problem, the urgent ones in capitals."""
        self.clock.now += seconds
        self.monitor.feed(messages)
        self.health.note_batch(len(messages))
        self.health.note_turn([self.source], True)
        return [p.kind.upper() if p.is_urgent else p.kind for p in self.health.problems()]


def test_an_outage_is_urgent_after_a_minute_and_explains_the_silence():
    scene = Scene()
    assert (scene.after(1), scene.health.sources[0].lag) == ([], 14)
    scene.stream.is_down = True
    assert (scene.after(1), scene.health.is_ready) == (["source"], False)
    assert scene.after(61) == ["SOURCE"]
    assert scene.after(3600) == ["SOURCE", "silence"]
    scene.stream.is_down = False
    assert (scene.after(1, pairs(1)), scene.health.is_ready) == ([], True)


def test_a_recovered_source_has_a_minute_to_break_its_silence():
    scene = Scene()
    scene.stream.is_down = True
    scene.after(1)
    scene.after(4000)
    scene.stream.is_down = False
    assert scene.after(1) == ["silence"]
    assert scene.after(61) == ["SILENCE"]


def test_silence_is_trouble_after_an_hour_or_a_longer_window():
    assert [Scene().after(seconds) for seconds in (3599, 3601)] == [[], ["SILENCE"]]
    assert [Scene(window="1d,7d").after(s) for s in (86399, 86401)] == [[], ["SILENCE"]]


def test_only_refused_messages_are_no_events():
    scene = Scene()
    assert scene.after(1, [*pairs(1), *[b"?"] * 50]) == []
    assert scene.after(1, [b"?"] * 20) == ["refused"]
    assert scene.after(61, [b"?"]) == ["REFUSED"]
    assert scene.health.age("event") == 62
    assert scene.after(1, pairs(1)) == []


def test_labels_are_missed_only_after_their_usual_delay():
    scene, hour = Scene(id="id", time="t"), 3600

    def events(k, is_labelled):
        t = START + k * hour
        label = [encode(id=k - 5, y_true=1, t=t)] * (is_labelled and k >= 5)
        return [encode(id=k, y_pred=2, t=t), *label]

    assert not any(scene.after(hour, events(k, True)) for k in range(100))
    found = [scene.after(hour, events(k, False)) for k in range(100, 120)]
    assert (found[:10], found[-1]) == ([[]] * 10, ["LABELS"])
    assert scene.health.age("label") == 20 * hour


def test_a_loss_is_trouble_for_an_hour():
    scene = Scene(id="id", max_pending=10, window="1d")
    scene.monitor.positions.lost["a"] = 3
    waiting = [encode(id=k, y_pred=1) for k in range(100)]
    assert scene.after(1, waiting) == scene.after(3599) == ["LOST", "EVICTED"]
    assert scene.after(2) == []
    state = scene.health.to_dict()
    assert (state["lost"], state["sources"][0]["lost"]) == (3, 3)
    assert state["evicted"] == scene.monitor.join.evicted > 0


def test_failed_commits_are_counted_and_a_later_one_heals(log_file, tmp_path, monkeypatch):
    monitor, log, seen = offby.Monitor(), [], []
    health, stop = Health(monitor), SimpleNamespace(requested=False)
    outputs = Outputs(monitor, log.append, None, None, replayed=True, prints_episodes=False)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def between():
        seen.append((health.commit_failures, health.is_ready))
        monkeypatch.setattr(checkpoint, "save", full if len(seen) < 3 else save)
        stop.requested = len(seen) == 4

    log_file.send(pairs(5))
    with Checkpoint(tmp_path / "s") as checkpoint:
        save = checkpoint.save
        checkpoint.resume(monitor)
        with open_sources([log_file.url], monitor.fields, monitor.positions, log.append) as sources:
            Runner(monitor, sources, checkpoint, outputs, health, log.append, 0).run(stop, between)
    assert seen == [(0, True), (1, False), (2, False), (2, True)]
    assert ["No space left" in log[0], "written again" in log[1], len(log)] == [True, True, 2]


def test_a_loop_that_is_stuck_with_the_lock_fails_healthz_and_the_page_says_so(tmp_path):
    scene = Scene()
    monitor, health = scene.monitor, scene.health
    glance = Display(monitor, health, live=False, is_replay=False)
    with closing(Drawing(tmp_path / "s", health)) as drawing:
        page = LivePage(monitor, health, glance, drawing, "eta")
        with serving("127.0.0.1", 0, health, page, None) as address, monitor.locked():
            port = int(address.rpartition(":")[2])
            assert ask(port, "/healthz")[0] == ask(port, "/readyz")[0] == 200
            scene.clock.now += 61
            assert ask(port, "/healthz")[0] == ask(port, "/readyz")[0] == 503
            assert "The monitor has been stuck since" in ask(port, "/")[1]


@pytest.mark.parametrize("broker", ["redis", "kafka"])
def test_a_broker_that_is_down_shows_in_health_and_metrics(broker, request, tmp_path):
    server = request.getfixturevalue(broker)
    server.send(pairs(20))
    with Watch(server.url, tmp_path / "s.state", "--metrics-port", 0) as watch:
        port = port_of(watch)
        wait_for(lambda: series(port).get('offby_samples_total{model="y_pred"}') == 20)
        [up] = [name for name in series(port) if name.startswith("offby_source_up")]
        assert (series(port)[up], ask(port, "/readyz")[0]) == (1, 200)
        server.fail()
        wait_for(lambda: ask(port, "/readyz")[0] == 503)
        assert (series(port)[up], ask(port, "/healthz")[0]) == (0, 200)
        assert [p["kind"] for p in json.loads(ask(port, "/readyz")[1])["problems"]] == ["source"]
        server.restore()
        wait_for(lambda: ask(port, "/readyz")[0] == 200)


def test_a_loss_while_it_was_stopped_shows_everywhere(redis, webhook, tmp_path, offby_cli):
    command = ["watch", redis.url, "--state", tmp_path / "s.state", "--until-end", "--json"]
    redis.send(pairs(5))
    offby_cli(*command)
    redis.send(pairs(9))
    redis.client.xtrim("events", maxlen=2, approximate=False)
    options = ["--metrics-port", 0, "--notify", webhook.url]
    with Watch(redis.url, tmp_path / "s.state", *options) as watch:
        port, lost = port_of(watch), f'offby_lost_messages_total{{source="{redis.url}"}}'
        wait_for(lambda: series(port).get(lost) == 7 and webhook.taken)
        assert series(port)['offby_problem{kind="lost"}'] == 1
        assert json.loads(ask(port, "/readyz")[1])["sources"][0]["lost"] == 7
        assert "Lost <b>7</b>" in ask(port, "/")[1]
        watch.process.terminate()
        watch.wait_for_log("problem: Messages were removed before they could be read (7 in")
        watch.process.wait()
    assert webhook.titles == ["[s] Alarm: messages were lost"]
    assert json.loads(offby_cli(*command)[1].splitlines()[0])["lost"] == 7


def test_the_page_waits_then_reports_and_text_stays_text(log_file, tmp_path):
    name = "<script>alert(1)</script>"
    options = ["--metrics-port", 0, "--checkpoint-every", "20ms", "--model-field", "v"]
    with Watch(log_file.url, tmp_path / "s.state", *options, "--name", name) as watch:
        port = port_of(watch)
        assert "Waiting for the first pair" in ask(port, "/")[1]
        assert [ask(port, path)[0] for path in ("/x", "/metrics/x", "/favicon.ico")] == [404] * 3
        with socket.create_connection(("127.0.0.1", port)) as slow:
            slow.sendall(b"GET /metr")
            log_file.send([encode(y_true=10, y_pred=13, v=name)])
            wait_for(lambda: "A report follows" not in ask(port, "/")[1])
            pages = []
            readers = [threading.Thread(target=lambda: pages.append(ask(port, "/"))) for _ in "ab"]
            for step in ("start", "join"):
                for reader in readers:
                    getattr(reader, step)()
    for status, page in pages:
        assert (status, page.count("<script>"), page.count("<main>")) == (200, 1, 1)
        assert "&lt;script&gt;alert(1)&lt;/script&gt; is off by 3 on average" in page
    assert len(pages) == 2


def test_the_live_demo_opens_and_clears_the_champions_episode(offby_cli, webhook):
    code, out, log = offby_cli("demo", "--live", 2, "--json", "--notify", webhook.url)
    news = [(line["event"], line["model"]) for line in map(json.loads, out.splitlines()[:-2])]
    assert (code, "the live page is at" in log) == (0, True)
    assert news == [("raised", "pred_champion"), ("cleared", "pred_champion")] * 2
    assert len(webhook.taken) % 2 == 0
    assert all("drift of pred_champion" in title for title in webhook.titles)
