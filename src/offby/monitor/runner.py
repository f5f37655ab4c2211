"""The loop of a running monitor: read, count, and checkpoint between batches."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

from offby.monitor.abreast import Abreast
from offby.monitor.checkpoint import Checkpoint
from offby.monitor.health import Health
from offby.monitor.monitor import Monitor
from offby.monitor.outputs import Outputs
from offby.monitor.sources.base import WAIT_SECONDS, Notify, Source

_MOST_PRESSURE = 10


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


class Runner:
    def __init__(
        self,
        monitor: Monitor,
        sources: Sequence[Source],
        checkpoint: Checkpoint,
        outputs: Outputs,
        health: Health,
        notify: Notify,
        interval: float,
    ) -> None:
        self._monitor, self._sources = monitor, sources
        self._reader = Abreast(monitor, sources)
        self._checkpoint = checkpoint
        self._outputs = outputs
        self._health = health
        self._notify = notify
        self._interval = interval
        self._unsaved, self._saved_positions = False, list[Any]()

    def run(self, stop: Stop, between: Callable[[], None]) -> None:
        """Consume until the end or a signal, and call `between` after each batch."""
        self._outputs.flush(False)
        # Before any message is taken, prove that the state can be written.
        self._save()
        due = time.monotonic() + self._interval
        while not (stop.requested or self._reader.ended):
            self._step(between)
            overdue = time.monotonic() >= due
            # A crash loses at most one interval's work, so by then it has been done again.
            if overdue or self._reader.caught_up:
                self._health.is_replaying = False
            is_full = not self._health.is_failing and self._checkpoint.pressure(self._monitor) > 1
            if overdue or is_full:
                # A position can move with no batch, as when its messages are lost.
                if self._unsaved or self._monitor.positions.to_list() != self._saved_positions:
                    self.commit()
                due = time.monotonic() + self._interval
        self._health.note_turn(self._sources, self._reader.caught_up, is_last=True)
        self._save()

    def commit(self) -> None:
        """Save now, between two batches. A failure is reported, and counting goes on."""
        try:
            self._save()
        except OSError as error:
            if not self._health.is_failing:
                path = self._checkpoint.path
                kept = "the last good checkpoint is kept" if path.exists() else "it is gone"
                self._notify(
                    f"cannot write {path} ({error.strerror or error}): {kept}, and counting goes on"
                )
            self._health.note_commit(error)
            self._unsaved = True

    def _step(self, between: Callable[[], None]) -> None:
        if self._health.is_failing and self._checkpoint.pressure(self._monitor) > _MOST_PRESSURE:
            stream, messages = None, list[bytes]()  # the sources keep what memory cannot
            time.sleep(WAIT_SECONDS)
        else:
            with self._saving_on_failure():
                stream, messages = self._reader.read()
        if stream is not None:
            self._monitor.feed(messages, source=stream.clock_name, stamps=stream.stamps())
            self._health.note_batch(len(messages))
        self._unsaved |= self._reader.keep_time() or stream is not None
        with self._saving_on_failure():
            self._health.note_turn(self._sources, self._reader.caught_up)
            self._outputs.flush(self._reader.caught_up)
            between()

    @contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """For steps between batches, where the state is whole: a closed pipe loses no counts."""
        try:
            yield
        except (OSError, ValueError, SystemExit):
            if self._unsaved:
                self.commit()
            raise

    def _save(self) -> None:
        self._outputs.sync()
        self._checkpoint.save(self._monitor)
        if self._health.is_failing:
            self._notify(f"{self._checkpoint.path} is being written again")
        self._health.note_commit()
        self._unsaved, self._saved_positions = False, self._monitor.positions.to_list()
