"""The loop of a running monitor: read, count, and checkpoint between batches."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

from offby.monitor.abreast import Abreast
from offby.monitor.checkpoint import Checkpoint
from offby.monitor.monitor import Monitor
from offby.monitor.outputs import Outputs
from offby.monitor.sources.base import Notify, Source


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
        notify: Notify,
        interval: float,
    ) -> None:
        self._monitor = monitor
        self._reader = Abreast(monitor, sources)
        self._checkpoint = checkpoint
        self._outputs = outputs
        self._notify = notify
        self._interval = interval
        self._unsaved = False
        self._failing = False

    def run(self, stop: Stop, show: Callable[[], None], publish: Callable[[], None]) -> None:
        """Consume until the end or a signal.

        `show` is called between batches, and `publish` once, when the replay is over.
        """
        self._outputs.flush(False)
        # Before any message is taken, prove that the file can be written.
        self._save()
        due, published = time.monotonic() + self._interval, False
        while not (stop.requested or self._reader.ended):
            self._step(show)
            overdue = time.monotonic() >= due
            # A crash loses at most one interval's work. Counters shown before that is redone
            # would have gone backwards, which Prometheus takes for a reset.
            if not published and (overdue or self._reader.caught_up):
                publish()
                published = True
            if overdue:
                self._try_to_save()
                due = time.monotonic() + self._interval
        self._save()

    def _step(self, show: Callable[[], None]) -> None:
        with self._saving_on_failure():
            stream, messages = self._reader.read()
        if stream is not None:
            self._monitor.feed(messages, source=stream.clock_name, stamps=stream.stamps())
        self._unsaved |= self._reader.keep_time() or stream is not None
        with self._saving_on_failure():
            self._outputs.flush(self._reader.caught_up)
            show()

    @contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """For steps between batches, where the state is whole: a closed pipe loses no counts."""
        try:
            yield
        except (OSError, ValueError, SystemExit):
            self._try_to_save()
            raise

    def _try_to_save(self) -> None:
        if not self._unsaved:
            return
        try:
            self._save()
        except OSError as error:
            if not self._failing:
                self._notify(
                    f"cannot write {self._checkpoint.path} ({error.strerror}): the last good "
                    "checkpoint is kept, and counting goes on"
                )
            self._failing = True

    def _save(self) -> None:
        self._outputs.sync()
        self._checkpoint.save(self._monitor)
        if self._failing:
            self._notify(f"{self._checkpoint.path} is being written again")
        self._unsaved = self._failing = False
