# cython: nonecheck=True
"""The hot loop: raw messages in, whole pairs to the ledger."""

import math
from time import time as wall_clock
from typing import Any

import msgspec

from offby.monitor.decoder import Decoder
from offby.monitor.event import Event
from offby.monitor.horizon import Horizon
from offby.monitor.ledger import Ledger
from offby.monitor.matcher import Matcher
from offby.monitor.messages import BadMessage, Fields, Refusal
from offby.monitor.pairs import Pairs

# Fewer messages are quicker one by one than through columns.
_LEAST_BATCH = 256
_ONE_MESSAGE = (bytes, str, bytearray, memoryview, dict, type(None))


class Intake:
    """Decodes messages, checks their times and passes them through the join, if there is one."""

    def __init__(self, fields: Fields, ledger: Ledger, matcher: Matcher | None) -> None:
        self.decoder = Decoder(fields)
        self.ledger = ledger
        self.horizon: Horizon = ledger.horizon
        self.matcher = matcher
        self.timed = fields.time is not None
        self.event = Event(len(fields.models))
        #: A message whose time leapt ahead. The next one shows whether the stream went with it.
        self.held: bytes | None = None

    def run(self, messages: Any, expire: bool) -> list[BadMessage]:
        """Count one message or many, and return those refused."""
        items = [messages] if isinstance(messages, _ONE_MESSAGE) else messages
        batch = [item if type(item) is bytes else _as_bytes(item) for item in items]
        self.ledger.lock.acquire()
        try:
            self.refused: list[BadMessage] = []
            self.now, self.expire = wall_clock(), expire
            self.pairs: Pairs | None = None
            if len(batch) >= _LEAST_BATCH:
                self.pairs = Pairs(self.event.y_preds.shape[0], len(batch) + 1)
            for message in batch:
                self._take(message)
            if self.pairs is not None and self.pairs.size:
                y_true, y_preds, w, coded, t = self.pairs.columns()
                self.ledger.add_many(y_true, y_preds, w, coded, t)
            return self.refused
        finally:
            self.ledger.lock.release()

    def absorb(self, other: "Intake") -> None:
        """Take in another monitor's waiting events, and count the pairs that this completes."""
        if self.matcher is not None and other.matcher is not None:
            for event in self.matcher.absorb(other.matcher):
                self.ledger.add(event)
        # No next message will vouch for it.
        self.ledger.bad["future"] += other.held is not None

    def _take(self, message: bytes) -> None:
        event = self.event
        try:
            self.decoder.decode(message, event, self.now)
            if self.timed and not math.isnan(event.t):
                event.t = self.horizon.admit(event.t, self.now)
                if self.horizon.is_leap(event.t):
                    self._leap(message, event.t)
                    return
                if self.held is not None:
                    self._refuse_held()
                self.horizon.see(event.t)
        except Refusal as refusal:
            # A blank line in a file is no message at all.
            if not (message.isspace() and message.endswith(b"\n")):
                self._refuse(refusal.reason, str(refusal), message)
            return
        if self.matcher is not None and not self.matcher.offer(event, self.expire):
            return
        if self.pairs is None:
            self.ledger.add(event)
        else:
            self.pairs.add(event)

    def _leap(self, message: bytes, t: float) -> None:
        first, self.held = self.held, None
        if first is None:
            self.held = message
            return
        self.horizon.see(t)
        self._take(first)
        self._take(message)

    def _refuse_held(self) -> None:
        detail = "its time leaps far ahead of the messages before and after it"
        self._refuse("future", detail, self.held or b"")
        self.held = None

    def _refuse(self, reason: str, detail: str, message: bytes) -> None:
        self.ledger.bad[reason] += 1
        self.refused.append(BadMessage(reason, detail, message))


def _as_bytes(item: Any) -> bytes:
    if isinstance(item, str):
        return item.encode(errors="surrogatepass")
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    if item is None or isinstance(item, dict):
        return msgspec.json.encode(item)
    raise TypeError(f"a message must be JSON, as bytes, text or a dict, not {type(item).__name__}")
