"""Made-up events, `offby watch` as a process, and the crash drill that both are for."""

import json
import math
import random
import signal
import subprocess
import sys
import time

import pytest

import offby
from offby.monitor import Monitor
from tests.monitor.servers import PATIENCE, wait_for

START = 1_700_000_000
JOINED = {"time": "t", "by": "route", "id": "id"}


def encode(**fields):
    return json.dumps(fields).encode()


def pairs(n, seed=0, start=START, scale=1.0):
    rng = random.Random(seed)
    targets = [rng.uniform(50, 150) for _ in range(n)]
    return [
        encode(y_true=y, y_pred=y + rng.gauss(0, scale), t=start + i, route=f"r{rng.randrange(5)}")
        for i, y in enumerate(targets)
    ]


def halves(n, seed=0):
    """Predictions and labels in order of time, with some lost, repeated, early or broken."""
    rng = random.Random(seed)
    timed = []
    for i in range(n):
        t, y = START + i, rng.uniform(50, 150)
        guess = encode(id=i, y_pred=y + rng.gauss(1, 3), t=t, route=f"r{rng.randrange(20)}")
        label_time = t + rng.randrange(-20, 600)
        label = encode(id=i, y_true=y, t=label_time)
        timed += [(t, guess)] * rng.choices([0, 1, 2], [1, 97, 2])[0]
        timed += [(label_time, label)] * rng.choices([0, 1, 2], [5, 93, 2])[0]
        if rng.random() < 0.01:
            timed.append((t, b"broken %d" % i))
    return [message for _, message in sorted(timed)]


def trips(n, seed=0, every=1.0, start=START, lost=0.0, scale=lambda i: 1.0):
    """A steady ETA model. Each trip is labelled as it ends, and long ones have larger errors.

    Returns the predictions and the labels, each as `(time, fields)` in order of time.
    """
    rng, predictions, labels = random.Random(seed), [], []
    for i in range(n):
        t, usual = start + i * every, rng.uniform(5, 60)
        minutes = usual * math.exp(rng.gauss(0, 0.15))
        guess = minutes + (usual - minutes) * scale(i)
        predictions.append((t, {"id": i, "y_pred": guess, "t": t, "route": f"r{i % 3}"}))
        if rng.random() >= lost:
            end = t + 60 * minutes
            labels.append((end, {"id": i, "y_true": minutes, "t": end}))
    return predictions, in_order(labels)


def in_order(*timed):
    return sorted((event for events in timed for event in events), key=lambda event: event[0])


def log_of(*timed):
    """Lists of `(time, fields)` as one log in order of time."""
    return [encode(**fields) for _, fields in in_order(*timed)]


def write(path, messages):
    path.write_bytes(b"".join(message + b"\n" for message in messages))
    return path


def flags(settings):
    return [
        part for name, value in settings.items() for part in (f"--{name.replace('_', '-')}", value)
    ]


def fed(messages, **settings):
    monitor = Monitor(**settings)
    monitor.feed(messages)
    return monitor


def saved(path):
    return offby.load(path)


def assert_close(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, value in theirs.items():
        same = math.isclose(ours[name], value, rel_tol=1e-11, abs_tol=1e-12)
        assert same or (math.isnan(ours[name]) and math.isnan(value)), (name, ours[name], value)


def assert_same_history(ours, theirs, model):
    def rows(history):
        found = {(row.pop("key", ()), row.pop("start")): row for row in history.to_dicts(model)}
        return {place: row for place, row in found.items() if row["predictions"]}

    ours, theirs = rows(ours), rows(theirs)
    assert ours.keys() == theirs.keys()
    for place, row in theirs.items():
        assert ours[place] == pytest.approx(row, rel=1e-9, abs=1e-9, nan_ok=True), place


def assert_same(monitor, expected):
    assert_close(monitor.status(), expected.status())
    for model in expected.models:
        assert_close(monitor.total(model).to_dict(), expected.total(model).to_dict())
        for period in expected.windows:
            window, wanted = monitor.window(model, period), expected.window(model, period)
            for name in ("start", "end", "predictions"):
                assert getattr(window, name) == getattr(wanted, name), name
            assert_close(window.snapshot().to_dict(), wanted.snapshot().to_dict())
        for every in ("1h", "1d"):
            assert_same_history(monitor.history(every), expected.history(every), model)
        segments = monitor.segments(model)
        for key, errors in (expected.segments(model) or {}).items():
            assert_close(segments[key].to_dict(), errors.to_dict())


class Watch:
    """`offby watch` in a process of its own, with its output in files beside the state."""

    def __init__(self, source, state, *options, program=("-m", "offby"), **popen):
        self.state = state
        self._out, self._err = state.with_suffix(".out"), state.with_suffix(".err")
        sources = source if isinstance(source, list) else [source]
        command = [sys.executable, *program, "watch", *sources, "--state", state, *options]
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=out, stderr=err, **popen
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def output(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._err.read_text()

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log, self.log

    def wait_for_count(self, count):
        wait_for(lambda: saved(self.state).count >= count, FileNotFoundError)

    def finish(self):
        assert self.process.wait(PATIENCE) == 0, self.log
        return saved(self.state)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.finish()


# The command, with so little room in memory that most steps and waiting events are on disk.
ON_DISK = (
    "-c",
    "from offby.monitor.store import archive, shelved\n"
    "archive.MOST_ROWS, shelved.MOST_IN_MEMORY = 100, 50\n"
    "from offby.__main__ import run\n"
    "run()",
)


class Together:
    """Two servers as one: labels go to the second."""

    def __init__(self, first, second):
        self._first, self._second, self.url = first, second, [first.url, second.url]

    def send(self, messages):
        self._first.send([message for message in messages if b"y_true" not in message])
        self._second.send([message for message in messages if b"y_true" in message])


def crash_drill(server, folder, rounds, seed=0, per_round=600):
    """Kill a consumer at random moments while events flow, then check what it ends up with.

    Returns how many kills fell between a message and its checkpoint, and so forced a replay.
    """
    rng = random.Random(seed)
    messages = halves(rounds * per_round, seed)
    state, dead_letter = folder / "drill.state", folder / "dead.jsonl"
    options = [*flags(JOINED), "--dead-letter", dead_letter]
    pieces = rounds * 10
    sent = replays = 0
    for round_number in range(rounds):
        interval = rng.choice(["1ms", "20ms", "150ms"])
        every = ["--checkpoint-every", interval]
        with Watch(server.url, state, *options, *every, program=ON_DISK) as watch:
            if rng.random() < 0.9:
                watch.wait_for_log("watching")
            pause = rng.uniform(0, 0.04)
            for piece in range(round_number * 10 + 1, round_number * 10 + 11):
                time.sleep(rng.uniform(0, 2 * pause))
                stop = len(messages) * piece // pieces
                server.send(messages[sent:stop])
                sent = stop
                if hasattr(server, "rotate") and rng.random() < 0.03:
                    server.rotate()
            time.sleep(rng.uniform(0, 0.02))
            assert watch.process.poll() is None, watch.log
        replays += not state.exists() or saved(state).count < fed(messages[:sent], **JOINED).count
    with Watch(server.url, state, *options, "--until-end", program=ON_DISK) as watch:
        assert_same(watch.finish(), fed(messages, **JOINED))
    written = [json.loads(line)["message"] for line in dead_letter.read_text().splitlines()]
    assert sorted(written) == sorted(m.decode() for m in messages if m.startswith(b"broken"))
    return replays


def outage_drill(server, folder, seconds):
    """Take the broker away in mid-stream; the same consumer must end up with everything."""
    messages = halves(3000)
    expected, half = fed(messages, **JOINED), len(messages) // 2
    options = [*flags(JOINED), "--checkpoint-every", "20ms"]
    with Watch(server.url, folder / "outage.state", *options) as watch:
        server.send(messages[:half])
        watch.wait_for_count(1)
        server.fail()
        time.sleep(seconds)
        server.restore()
        server.send(messages[half:])
        wait_for(lambda: saved(watch.state).status() == expected.status())
        monitor = watch.stop()
        # A partition that has just been busy holds the clock for a while.
        monitor.catch_up()
        assert_same(monitor, expected)
        return watch.log
