"""A Redis stream, read by entry ID and not through a consumer group."""

import json
import os
import re
from collections.abc import Collection
from typing import Any
from urllib.parse import SplitResult, unquote

import numpy as np

from offby.monitor.positions import Positions
from offby.monitor.sources.base import BATCH, CONNECT_SECONDS, Notify, OneStream, import_extra

PASSWORD_VARIABLE = "OFFBY_REDIS_PASSWORD"
_BATCH = 2000
_SEQUENCE_BITS = 64
_NUMBER = re.compile(rb"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_WORDS = {b"true": b"true", b"false": b"false"}


class RedisSource(OneStream):
    """An entry is one field that holds a JSON message, or the event's own fields."""

    def __init__(
        self,
        url: SplitResult,
        positions: Positions,
        notify: Notify,
        until_end: bool,
        stamped: bool,
        numeric_fields: Collection[str],
    ) -> None:
        self._stream = unquote(url.path[1:])
        address = f"{url.hostname}:{url.port or 6379}"
        super().__init__(f"redis://{address}/{self._stream}", positions, notify)
        self._redis = import_extra("redis", "redis")
        self._until_end = until_end
        self._numeric = {name.encode() for name in numeric_fields}
        self._stamped, self._ids = stamped, list[bytes]()
        self._may_be_trimmed = True
        self._client = self._redis.Redis.from_url(
            url._replace(path="").geturl(),
            password=os.environ.get(PASSWORD_VARIABLE),
            protocol=2,
            socket_timeout=CONNECT_SECONDS,
            socket_connect_timeout=CONNECT_SECONDS,
        )
        database = self._client.get_connection_kwargs().get("db", 0)
        self._log = self.name + (f"?db={database}#" if database else "#")
        self.clock_name = self._log
        try:
            kind = self._client.type(self._stream).decode()
        except (self._redis.RedisError, TypeError) as error:
            raise ValueError(f"cannot read {self.name}: {error}") from None
        if kind not in ("stream", "none") or (kind == "none" and until_end):
            raise ValueError(f"there is no stream at {self.name}: the key's type is {kind}")
        if kind == "none":
            notify(f"waiting for {self.name} to appear")

    def read(self, limit: int = BATCH) -> list[bytes]:
        limit = min(limit, _BATCH)
        start = self._positions.next(self._log) or 0
        try:
            entries = self._fetch(start, limit)
        except self._redis.RedisError as error:
            if not self.is_down:
                self._notify(f"{self.name} is unavailable, and will be tried again: {error}")
            self.is_down, self._may_be_trimmed, self.caught_up = True, True, False
            return []
        if self.is_down:
            self._notify(f"{self.name} is back")
        self.is_down, self.caught_up = False, len(entries) < limit
        self.ended = self.caught_up and self._until_end
        self._may_be_trimmed = not self.caught_up
        if entries:
            self._positions.record(self._log, start, _offset(entries[-1][0]) + 1)
        self._ids = [entry[0] for entry in entries]
        return [self._message(fields) for _, fields in entries]

    def stamps(self) -> Any:
        """Redis makes an ID from its clock. One that a producer chose, such as 7-0, is no time."""
        if not self._stamped:
            return None
        milliseconds = [_offset(entry_id) >> _SEQUENCE_BITS for entry_id in self._ids]
        return np.array([ms if 1e11 < ms < 1e14 else np.nan for ms in milliseconds], float)

    def owns(self, log: str) -> bool:
        return log == self._log

    def close(self) -> None:
        self._client.close()

    def _fetch(self, start: int, limit: int) -> Any:
        last = "{}-{}".format(*divmod(max(start - 1, 0), 1 << _SEQUENCE_BITS))
        if start and self._may_be_trimmed and not self._client.xrange(self._stream, "-", last, 1):
            self._notify(f"{self.name} was trimmed past {last}: unread entries may be gone")
        reply = self._client.xread({self._stream: last}, count=limit)
        return reply[0][1] if reply else []

    def _message(self, fields: dict[bytes, bytes]) -> bytes:
        if self._numeric.isdisjoint(fields):
            for value in fields.values():
                if len(fields) == 1 or value.startswith(b"{"):
                    return value
        pairs = (_quote(name) + b":" + self._value(name, value) for name, value in fields.items())
        return b"{" + b",".join(pairs) + b"}"

    def _value(self, name: bytes, value: bytes) -> bytes:
        """Redis has only text, so the field's part says whether it is meant as a number."""
        if name in self._numeric and _NUMBER.fullmatch(value):
            return value
        return (name in self._numeric and _WORDS.get(value.lower())) or _quote(value)


def _quote(text: bytes) -> bytes:
    return json.dumps(text.decode(errors="backslashreplace")).encode()


def _offset(entry_id: bytes) -> int:
    milliseconds, sequence = entry_id.split(b"-")
    return int(milliseconds) << _SEQUENCE_BITS | int(sequence)
