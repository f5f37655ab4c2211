"""How long do a scrape, the live page and a webhook hold up counting?

    python -m benchmarks.monitor_stalls [SEGMENTS [SECONDS]]

`offby watch` runs in this process, on a source that always has a few events ready. A stall is the
time between two of its reads. The clients are other processes. Commits, which have a benchmark of
their own, are an hour apart.
"""

import argparse
import gc
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, nullcontext, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np

from benchmarks.harness import Result, show
from offby.cli import watch
from offby.cli.watch_setup import new_monitor
from offby.monitor import Checkpoint
from offby.monitor.sources.base import OneStream
from tests.monitor.rig import encode
from tests.monitor.servers import free_port
from tests.operations.rig import Webhook

STEPS = 60
# It asks once a second, and takes the answer at 2 MB a second.
CLIENT = """
import socket, sys, time
while True:
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as connection:
        connection.sendall(f"GET {sys.argv[2]} HTTP/1.0\\r\\n\\r\\n".encode())
        while connection.recv(20_000):
            time.sleep(0.01)
    print(flush=True)
    time.sleep(1)
"""


class Steady(OneStream):
    """Ten events at every other read, until the time is over and the client has had an answer."""

    clock_name = "steady"

    def __init__(self, monitor, seconds, begin):
        super().__init__("steady", monitor.positions, print)
        self.seconds, self.begin, self.reads = seconds, begin, []

    def read(self, limit=0):
        self.reads.append(time.monotonic())
        if len(self.reads) == 10:
            self.is_answered = self.begin()
        elif len(self.reads) > 10 and self.reads[-1] - self.reads[10] > self.seconds:
            self.ended = self.is_answered()
        self.caught_up = len(self.reads) % 2 == 0
        event = encode(y_true=0, y_pred=1, t=time.time(), key=len(self.reads) % 10)
        return [] if self.caught_up else [event] * 10

    def owns(self, log):
        return False

    def close(self):
        pass


def longest_stall(segments, seconds, path=None, options=(), webhook=None):
    parser, port = argparse.ArgumentParser(), free_port()
    watch.add_arguments(parser)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fixed = "- --time t --by key --json --checkpoint-every 1h"
        args = parser.parse_args(
            [*fixed.split(), f"--state={folder / 's'}", f"--metrics-port={port}", *options]
        )
        fill(args, segments)
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(100_000)  # as the command does
        answers, sources = folder / "answers", []

        def begin():
            if path is None:
                return lambda: webhook is None or webhook.tries > 0
            command = [sys.executable, "-c", CLIENT, str(port), path]
            client = subprocess.Popen(command, stdout=stack.enter_context(answers.open("wb")))
            stack.enter_context(client)
            stack.callback(client.kill)
            return lambda: answers.stat().st_size > 0

        def opened(_, monitor, __):
            sources.append(Steady(monitor, seconds, begin))
            return nullcontext(sources)

        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            watch.follow(args, opened)
    return 1000 * np.diff(sources[0].reads[10:]).max()


def fill(args, segments):
    """A state in which every segment has a pair in each step of the last hour."""
    rng = np.random.default_rng(0)
    with Checkpoint(args.state) as checkpoint:
        monitor = checkpoint.resume(new_monitor(args))
        for step in range(STEPS):
            t = np.full(segments, time.time() - 60 * (STEPS - step))
            errors = rng.normal(size=segments)
            monitor.update_many(np.zeros(segments), errors, key=np.arange(segments), t=t)
        checkpoint.save(monitor)


def run(segments=10_000, seconds=8):
    segments, seconds = int(segments), float(seconds)
    cases = {
        "no client": {},
        "a slow scrape": {"path": "/metrics"},
        "a slow scrape of every segment": {
            "path": "/metrics",
            "options": ["--metrics-segments=10000"],
        },
        "the live page": {"path": "/"},
    }
    with closing(Webhook()) as webhook:
        webhook.is_open.clear()
        # With no patience for silence, there is something to send at once.
        options = [f"--notify={webhook.url}", "--blind-after=1ms"]
        cases["a webhook that hangs"] = {"options": options, "webhook": webhook}
        for name, case in cases.items():
            work = f"Longest stall with {segments:,} segments and {name} (target: 100 ms)"
            yield Result(work, longest_stall(segments, seconds, **case), unit="ms")


if __name__ == "__main__":
    show(run(*sys.argv[1:]))
