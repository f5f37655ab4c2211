"""What every source of messages has in common."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import ModuleType

from offby.monitor.positions import Positions

Notify = Callable[[str], None]

# The longest that a read waits, which bounds how late a signal is acted on.
WAIT_SECONDS = 0.1
CONNECT_SECONDS = 10.0
KINDS = ("file:", "kafka:", "redis:")


class Source(ABC):
    """Reads messages from where `positions` left off, and records there how far it has read."""

    #: Whether a restart reads again what came after the last checkpoint.
    replayable = True
    #: False when several logs are interleaved, so that one may run far ahead of another.
    ordered = True

    def __init__(self, name: str, positions: Positions, notify: Notify) -> None:
        #: Safe to print: it holds no password.
        self.name = name
        #: Whether the last read reached the end of what there was.
        self.caught_up = False
        #: Whether no more can come.
        self.ended = False
        self._positions = positions
        self._notify = notify

    @abstractmethod
    def read(self) -> list[bytes]:
        """The next messages, or none after a short wait. An outage is waited out, not raised."""

    @abstractmethod
    def close(self) -> None: ...

    def _refuse_other_source(self, prefix: str) -> None:
        logs = [log for log in self._positions if log.startswith(KINDS)]
        if logs and not any(log.startswith(prefix) for log in logs):
            raise ValueError(
                f"the state was read from {logs[0].partition('#')[0]}, not {prefix.rstrip('#')}: "
                "give each source a state file of its own, and merge them"
            )


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(f'{extra}:// needs a client: pip install "offby[{extra}]"') from error
