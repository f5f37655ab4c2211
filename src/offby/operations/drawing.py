"""The report on a running monitor, drawn from its last commit by a process of its own."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from offby.monitor.health import Health

_MOST_SECONDS = 600
_REST = 2  # after a drawing, the next one waits this many times as long as it took


class Drawn(NamedTuple):
    """The `main` element of the last report that could be drawn, and why a later one could not."""

    html: str = ""
    at: float = 0.0
    failure: str = ""


class Drawing:
    """One at a time, and only while someone looks."""

    def __init__(self, state: Path, health: Health) -> None:
        self._command = [sys.executable, "-P", "-m", "offby", "report", str(state.absolute())]
        self._health = health
        self._lock, self._is_idle = threading.Lock(), threading.Event()
        self._is_idle.set()
        self._child: subprocess.Popen[bytes] | None = None
        self._drawn, self._commits, self._due, self._is_closed = Drawn(), 0, 0.0, False

    def latest(self, patience: float) -> Drawn:
        """Begin a new one if the state has changed, and wait so many seconds for it."""
        with self._lock:
            has_changed = self._health.commits > self._commits or self._drawn.failure
            if has_changed and self._is_idle.is_set() and time.monotonic() >= self._due:
                self._is_idle.clear()
                threading.Thread(target=self._draw, daemon=True).start()
        self._is_idle.wait(patience)
        return self._drawn

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._child is not None:
                self._child.kill()
                self._child.wait()

    def _draw(self) -> None:
        started, at, self._commits = time.monotonic(), time.time(), self._health.commits
        try:
            # Text in a report is escaped, so these can only be its own tags.
            html = self._report().partition("<main>")[2].rpartition("</main>")[0]
            self._drawn = Drawn(html, at)
        except (OSError, subprocess.TimeoutExpired) as error:
            self._drawn = self._drawn._replace(failure=str(error))
        finally:
            self._due = time.monotonic() + _REST * (time.monotonic() - started)
            self._is_idle.set()

    def _report(self) -> str:
        with self._lock:
            if self._is_closed:
                raise OSError("the monitor is stopping")
            self._child = child = subprocess.Popen(
                [*self._command, "-o", "-"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        if sys.platform != "win32":
            with suppress(OSError):  # where cores are few, counting comes first
                os.setpriority(os.PRIO_PROCESS, child.pid, os.getpriority(os.PRIO_PROCESS, 0) + 5)
        with child:
            try:
                page, log = child.communicate(timeout=_MOST_SECONDS)
            finally:
                child.kill()
        if child.returncode:
            last_line = log.decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(last_line or f"it ended with code {child.returncode}")
        return page.decode()
