"""The loop of `offby watch`: read, count, and checkpoint between batches."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

from offby.cli.watch_display import Display
from offby.cli.watch_outputs import Outputs
from offby.monitor import Checkpoint, Monitor
from offby.monitor.sources.base import Source

# Longer than one partition can stay behind the others once all have caught up.
_SETTLING_SECONDS = 5.0


class Stop:
    """Turns SIGINT and SIGTERM into a flag, so that no batch is cut in half."""

    def __init__(self) -> None:
        self.requested = False
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            self._handlers[number] = signal.signal(number, self._request)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _request(self, number: int, frame: FrameType | None) -> None:
        self.requested = True


class Loop:
    def __init__(
        self,
        monitor: Monitor,
        source: Source,
        checkpoint: Checkpoint,
        outputs: Outputs,
        display: Display,
        interval: float,
    ) -> None:
        self._monitor = monitor
        self._source = source
        self._checkpoint = checkpoint
        self._outputs = outputs
        self._display = display
        self._interval = interval
        self._unsaved = False
        self._failing = False
        self._settled_at = 0.0
        self._settled_clock: float | None = None

    def run(self, stop: Stop, publish: Callable[[], None]) -> None:
        """Consume until the end or a signal. `publish` is called once the replay is over."""
        self._outputs.flush()
        # Before any message is taken, prove that the file can be written.
        self._save()
        due, published = time.monotonic() + self._interval, False
        while not (stop.requested or self._source.ended):
            self._step()
            overdue = time.monotonic() >= due
            # A crash loses at most one interval's work. Counters shown before that is redone
            # would have gone backwards, which Prometheus takes for a reset.
            if not published and (overdue or self._source.caught_up):
                publish()
                published = True
            if overdue:
                self._try_to_save()
                due = time.monotonic() + self._interval
        if self._source.ended:
            self._monitor.expire()
        self._save()

    def _step(self) -> None:
        monitor, source = self._monitor, self._source
        with self._saving_on_failure():
            messages = source.read()
        if messages:
            monitor.feed(messages, expire=source.ordered)
            self._unsaved = True
        if monitor.fields.time is None and source.caught_up:
            monitor.advance()
        with self._saving_on_failure():
            self._outputs.flush()
            self._display.refresh()
        if source.caught_up and not source.ordered:
            self._expire_settled()

    @contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """For steps between batches, where the state is whole: a closed pipe loses no counts."""
        try:
            yield
        except (OSError, ValueError, SystemExit):
            self._try_to_save()
            raise

    def _expire_settled(self) -> None:
        """Apply timeouts as of a moment that every partition has passed."""
        join = self._monitor.join
        if join and time.monotonic() >= self._settled_at:
            if self._settled_clock is not None:
                self._monitor.expire(self._settled_clock)
            self._settled_at, self._settled_clock = time.monotonic() + _SETTLING_SECONDS, join.clock

    def _try_to_save(self) -> None:
        if not self._unsaved:
            return
        try:
            self._save()
        except OSError as error:
            if not self._failing:
                self._display.notify(
                    f"cannot write {self._checkpoint.path} ({error.strerror}): the last good "
                    "checkpoint is kept, and counting goes on"
                )
            self._failing = True

    def _save(self) -> None:
        self._outputs.sync()
        self._checkpoint.save(self._monitor)
        if self._failing:
            self._display.notify(f"{self._checkpoint.path} is being written again")
        self._unsaved = self._failing = False
