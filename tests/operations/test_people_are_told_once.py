import json
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

import offby
from tests.monitor.rig import START, Watch, encode, pairs
from tests.monitor.servers import wait_for
from tests.operations.rig import SECRET, Clock

pytest.importorskip("apprise")

from offby.monitor.health import Health
from offby.operations import notifier
from offby.operations.destinations import destinations
from offby.operations.outbox import MOST_UNSENT, Notice, Outbox

BY_SAMPLE = ["--time", "t", "--reference", 1000, "--name", "eta"]
ALARM, CLEARED = "[eta] Alarm: drift of y_pred", "[eta] Cleared: drift of y_pred"


def story(*scales, start=START):
    """A reference, and then 2,000 seconds at each scale of error."""
    parts = (pairs(2000, k, start + 2000 * k, scale) for k, scale in enumerate([1, *scales]))
    return [message for part in parts for message in part]


@pytest.fixture
def run(log_file, webhook, tmp_path, offby_cli):
    def run(*options, expect=0):
        command = ["watch", log_file.url, "--state", tmp_path / "s", "--until-end"]
        code, out, log = offby_cli(*command, "--notify", webhook.url, *(options or BY_SAMPLE))
        assert code == expect, log
        return out + log

    return run


def test_an_episode_is_told_when_raised_and_when_cleared_and_never_again(run, log_file, webhook):
    messages = story(4, 1, 1)
    for part in (messages[:4000], [], messages[4000:], []):
        log_file.send(part)
        run()
    assert webhook.titles == [ALARM, CLEARED]
    assert [message["type"] for message in webhook.taken] == ["failure", "success"]
    [episode] = offby.load(log_file.path.with_name("s")).episodes()
    assert webhook.taken[1]["message"] == str(episode)


def test_of_a_backlog_only_what_is_open_or_just_over_is_sent(run, log_file, webhook):
    log_file.send(story(4, 1, 1, 1, 4, 1, 1, 1, 4))
    assert run().count('"event": ') == 5
    assert webhook.titles == [ALARM]


def test_an_episode_that_came_and_went_just_now_is_one_message(run, log_file, webhook):
    log_file.send(story(4, 1, start=int(time.time()) - 6000))
    run()
    assert webhook.titles == [CLEARED]


def test_a_backlog_without_times_does_not_pass_for_the_present(run, log_file, webhook):
    log_file.send(story(4, 1, 1))
    assert '"event": "cleared"' in run("--reference", 1000)
    assert webhook.titles == []


def test_the_causes_are_named(run, log_file, webhook):
    def pair(i):
        size = [13, 5, 1, 1][i % 4] if i > 2400 else 1
        error = size * (1 + i * 7 % 11 / 10) * (-1) ** i
        return encode(y_true=50, y_pred=50 + error, t=START + 120 * i, route=f"r{i % 4}")

    log_file.send(map(pair, range(3000)))
    run("--time", "t", "--by", "route", "--reference", "2d")
    [message] = webhook.taken
    causes = [line.split("% of the rise: ") for line in message["message"].splitlines()[1:]]
    assert {name: int(share) for share, name in causes} == pytest.approx(
        {"r0": 75, "r1": 25}, abs=5
    )


def test_a_pipe_that_is_empty_for_a_moment_has_not_reached_the_present(webhook, tmp_path):
    messages = [message + b"\n" for message in story(4, 1, 1)]
    options = [*BY_SAMPLE, "--notify", webhook.url]
    with Watch("-", tmp_path / "s.state", *options, stdin=subprocess.PIPE) as watch:
        watch.wait_for_log("watching")
        with watch.process.stdin as pipe:
            pipe.writelines(messages[:4000])
            pipe.flush()
            watch.wait_for_log("drift raised")
            time.sleep(0.2)
            pipe.writelines(messages[4000:])
        assert watch.process.wait() == 0
    assert ("drift cleared" in watch.log, webhook.titles) == (True, [])


def test_a_send_survives_a_kill_and_a_refusal_and_holds_nothing_up(log_file, webhook, tmp_path):
    def watch():
        options = [*BY_SAMPLE, "--notify", webhook.url, "--checkpoint-every", "50ms"]
        return Watch(log_file.url, tmp_path / "s.state", *options)

    webhook.status = 503
    webhook.is_open.clear()
    log_file.send(story(4))
    with watch() as first:
        wait_for(lambda: webhook.tries)
        log_file.send(pairs(10, start=START + 4000, scale=4))
        wait_for(lambda: offby.load(first.state).count == 4010)
        webhook.is_open.set()
    with watch() as second:
        second.wait_for_log("cannot notify JSON (HTTP status 503)")
        webhook.status = 200
        second.wait_for_log("told JSON: Alarm")
    with Watch(
        log_file.url, first.state, *BY_SAMPLE, "--notify", webhook.url, "--until-end"
    ) as last:
        assert last.process.wait() == 0
    assert webhook.titles == [ALARM]


def test_a_url_is_never_logged_or_saved(run, log_file, webhook, tmp_path):
    log_file.send(story(4))
    webhook.status = 404
    said = run()
    assert "notifications that wait for the next start: 1" in said
    said += run("--notify", f"nonsense://{SECRET}", *BY_SAMPLE, expect=2)
    assert "--notify number 2 is not a URL" in said
    saved = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in content for content in [said.encode(), *saved])


def test_the_environment_may_hold_the_urls(log_file, webhook, tmp_path, offby_cli, monkeypatch):
    log_file.send(story(4))
    monkeypatch.setenv("OFFBY_NOTIFY", f"{webhook.url}/a\n{webhook.url}/b")
    offby_cli("watch", log_file.url, "--state", tmp_path / "s", "--until-end", *BY_SAMPLE)
    assert webhook.titles == [ALARM, ALARM]


def test_a_missing_apprise_names_its_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    monkeypatch.delitem(sys.modules, "offby.operations.destinations")
    assert 'pip install "offby[notify]"' in run(expect=2)


def test_a_loop_of_failed_starts_is_told_once_and_a_first_typo_never(run, log_file, webhook):
    log_file.send(pairs(5))
    for is_right in (False, False, True, False, False, True):
        folder = log_file.path.parent / ("." if is_right else "absent")
        run(*BY_SAMPLE, "--episodes", folder / "episodes", expect=0 if is_right else 2)
    assert webhook.titles == [
        f"[eta] {word}: the monitor has stopped" for word in ("Alarm", "Cleared")
    ]


def test_blindness_is_told_and_a_restart_does_not_cure_it(webhook, tmp_path):
    monitor, clock = offby.Monitor(), Clock()

    def live(seconds, messages=()):
        health = Health(monitor, clock=clock)
        with notifier.Notifier(
            monitor, health, destinations([webhook.url]), tmp_path / "box", "eta", print
        ):
            health.note_commit()
            for _ in range(seconds // 10):
                clock.now += 10
                health.note_turn([], True)
            monitor.feed(messages)
            health.note_batch(len(messages))
        return [title.removeprefix("[eta] ") for title in webhook.titles]

    assert live(50) == []
    assert live(3700) == live(10) == live(3700) == ["Alarm: no events come"]
    assert live(10, pairs(1)) == ["Alarm: no events come", "Cleared: no events come"]


@pytest.mark.parametrize("settings", [{}, {"models": "another"}, {"drift": False}])
def test_an_alarm_that_a_restart_takes_back_is_cleared(settings, webhook, tmp_path):
    places = destinations([webhook.url])
    for messages, changes in [(story(4), {}), (story(), settings)]:
        monitor = offby.Monitor(**{"time": "t", "drift": {"reference": 1000}} | changes)
        monitor.feed(messages)
        health = Health(monitor)
        with notifier.Notifier(monitor, health, places, tmp_path / "box", "eta", print) as one:
            health.note_turn([], True)
            one.review(health.note_commit)
    assert webhook.titles == [ALARM, CLEARED]


def test_a_monitor_that_never_catches_up_still_tells_of_the_present(webhook, tmp_path):
    for start, told in [(START, []), (int(time.time()) - 4000, [ALARM])]:
        monitor = offby.Monitor(time="t", drift={"reference": 1000})
        monitor.feed(story(4, start=start))
        health, places = Health(monitor), destinations([webhook.url])
        with notifier.Notifier(monitor, health, places, tmp_path / "box", "eta", print) as one:
            one.review(health.note_commit)
        assert webhook.titles == told


def test_each_destination_gets_each_notice_in_order_and_the_queue_is_bounded(tmp_path):
    log = []
    box = Outbox(tmp_path / "box", ["a", "b"], log.append)
    box.add(*(Notice("drift", str(k), str(k)) for k in range(MOST_UNSENT + 1)))
    box.mark_sent(box.next_for("a"), "a")
    box.save()
    box = Outbox(tmp_path / "box", ["a", "b"], log.append)
    assert (box.next_for("a").text, box.next_for("b").text, len(box)) == ("2", "1", MOST_UNSENT)
    assert [line[-10:] for line in log] == ["dropped: 0"]


@pytest.fixture
def posts(monkeypatch):
    """What Apprise would post to a service that is not on this machine. Nothing is sent."""
    found = []

    def request(*_, data, **__):
        found.append(json.loads(data))
        return SimpleNamespace(status_code=200, content=b"ok", text="ok", headers={})

    monkeypatch.setattr("requests.post", request)
    monkeypatch.setattr("requests.request", request)
    monkeypatch.setattr("socket.socket", None)
    return found


def test_pagerduty_resolves_the_incident_that_it_opened(posts):
    [place] = destinations(["pagerduty://integration@key"])
    for subject, is_over, state in [
        ("x", False, "1"),
        ("x", True, "1"),
        ("y", 0, "1"),
        ("x", 0, "2"),
    ]:
        assert place.send(Notice("drift", subject, "text", is_over), "eta", state) == ""
    assert [post["event_action"] for post in posts] == ["trigger", "resolve", "trigger", "trigger"]
    first, second, *others = (post["dedup_key"] for post in posts)
    assert first == second
    assert len({first, *others}) == 3


def test_a_segments_name_stays_text_in_slack(posts):
    name = "<!channel> <https://example.org|click> @everyone"
    [place] = destinations(["slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"])
    assert place.send(Notice("drift", name, name), "eta", "1") == ""
    [post] = posts
    assert post["mrkdwn"] is False
    assert "&lt;!channel&gt;" in json.dumps(post)
    assert not any(live in json.dumps(post) for live in ("<", "@everyone"))
