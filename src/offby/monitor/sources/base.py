"""What every source of messages has in common."""

import hashlib
import importlib
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from types import ModuleType
from typing import Any

from offby.monitor.positions import Positions

Notify = Callable[[str], None]

BATCH = 10_000
# The longest that anything waits, which bounds how late a signal is acted on.
WAIT_SECONDS = 0.1
CONNECT_SECONDS = 10.0
# A broker that takes longer than this to answer is down.
ANSWER_SECONDS = 2.0
_REPEAT_SECONDS = 10.0
KINDS = ("file:", "kafka:", "redis:")


class Stream(ABC):
    """Messages in one order: a file, a partition, a Redis stream. It records its position."""

    #: Its name to the monitor's clock, which a restart must not change.
    clock_name: str
    #: Whether the last read reached the end of what there was.
    caught_up = False
    #: Whether no more can come.
    ended = False
    #: Whether it cannot be reached for now.
    is_down = False

    @abstractmethod
    def read(self, limit: int = BATCH) -> list[bytes]:
        """About `limit` more messages, or fewer.

        An outage sets `is_down`. What waiting cannot cure raises `ValueError` or `OSError`.
        """

    def stamps(self) -> Any:
        """The broker's own times of the last messages, if it keeps any and they are wanted."""
        return None

    def records(self) -> Sequence[Any] | None:
        """The Kafka client's own objects for the last messages, which have keys and headers."""
        return None

    def lag(self) -> int | None:
        """How many messages are still unread, or of a file how many bytes, if that is known.

        It is as of the last read, so any thread may ask at no cost.
        """
        return None


class Source(ABC):
    """What the user names. It is read from where `positions` left off."""

    #: Whether a restart reads again what came after the last checkpoint.
    replayable = True

    def __init__(self, name: str, positions: Positions, notify: Notify) -> None:
        #: Safe to print: it holds no password.
        self.name = name
        self._positions = positions
        self._notify = notify
        self._is_in_trouble = False
        self._last_cause, self._quiet_until, self._unreported = "", 0.0, 0

    @abstractmethod
    def streams(self) -> Sequence[Stream]:
        """Those that it has now."""

    @abstractmethod
    def owns(self, log: str) -> bool:
        """Whether a log in `positions` is of this source."""

    @abstractmethod
    def close(self) -> None: ...

    def start(self, unclaimed: Sequence[str]) -> None:  # noqa: B027
        """Before the first read. It may be one of the `unclaimed` logs, at a new address."""

    def identities(self) -> list[Hashable]:
        """What it has in common with itself under another name."""
        return [stream.clock_name for stream in self.streams()]

    def has_ended(self) -> bool:
        return all(stream.ended for stream in self.streams())

    def lose(self, count: int, cause: str, *, is_exact: bool = True) -> None:
        """Count and report a loss. Where its size cannot be known, `count` is what is sure."""
        if is_exact and count <= 0:
            return
        count = max(count, 1)
        self._positions.lose(self.name, count)
        if is_exact and cause == self._last_cause and time.monotonic() < self._quiet_until:
            self._unreported += count
            return
        self.report_losses()
        self._report_loss(count, cause, is_exact)

    def report_losses(self) -> None:
        """Those held back, so that a reader which stays outrun does not flood the log."""
        if self._unreported:
            self._report_loss(self._unreported, self._last_cause, True)
            self._unreported = 0

    def _report_loss(self, count: int, cause: str, is_exact: bool) -> None:
        self._last_cause, self._quiet_until = cause, time.monotonic() + _REPEAT_SECONDS
        counted = f"{count:,} message is" if count == 1 else f"{count:,} messages are"
        doubt = "" if is_exact else ", though the true number cannot be known"
        self._notify(f"{cause}: {counted} counted as lost{doubt}")

    def _report(self, trouble: str) -> None:
        """After a read: say when an outage begins, and with no `trouble`, when it ends."""
        if self._unreported and time.monotonic() >= self._quiet_until:
            self.report_losses()
        if trouble and not self._is_in_trouble:
            self._notify(f"{self.name} is unavailable, and will be tried again: {trouble}")
        elif self._is_in_trouble and not trouble:
            self._notify(f"{self.name} is back")
        self._is_in_trouble = bool(trouble)


class OneStream(Source, Stream):
    def streams(self) -> Sequence[Stream]:
        return [self]


def digest(*parts: bytes) -> int:
    """A short, positive number by which to know a message again."""
    return int.from_bytes(hashlib.blake2b(b"\0".join(parts), digest_size=6).digest()) + 1


def in_background[T](call: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one cannot keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(f'{extra}:// needs a client: pip install "offby[{extra}]"') from error
