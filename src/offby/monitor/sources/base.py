"""What every source of messages has in common."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from offby.monitor.positions import Positions

Notify = Callable[[str], None]

BATCH = 10_000
# The longest that anything waits, which bounds how late a signal is acted on.
WAIT_SECONDS = 0.1
CONNECT_SECONDS = 10.0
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
        """About `limit` more messages, or fewer. An outage sets `is_down`, and is not raised."""

    def stamps(self) -> Any:
        """The broker's own times of the last messages, if it keeps any and they are wanted."""
        return None

    def records(self) -> Sequence[Any] | None:
        """The Kafka client's own objects for the last messages, which have keys and headers."""
        return None

    def lag(self) -> int | None:
        """How many messages are still unread, or of a file how many bytes, if that is known."""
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

    @abstractmethod
    def streams(self) -> Sequence[Stream]:
        """Those that it has now."""

    @abstractmethod
    def owns(self, log: str) -> bool:
        """Whether a log in `positions` is of this source."""

    @abstractmethod
    def close(self) -> None: ...

    def has_ended(self) -> bool:
        return all(stream.ended for stream in self.streams())


class OneStream(Source, Stream):
    def streams(self) -> Sequence[Stream]:
        return [self]


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(f'{extra}:// needs a client: pip install "offby[{extra}]"') from error
