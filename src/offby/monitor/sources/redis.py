"""A Redis stream, read by entry ID and not through a consumer group."""

import json
import os
import re
import ssl
import time
from collections.abc import Callable, Collection, Hashable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any
from urllib.parse import SplitResult, unquote

import numpy as np

from offby.monitor.positions import Positions
from offby.monitor.sources.base import (
    ANSWER_SECONDS,
    BATCH,
    CONNECT_SECONDS,
    WAIT_SECONDS,
    Notify,
    OneStream,
    import_extra,
    in_background,
)
from offby.monitor.sources.redis_place import SEQUENCE_BITS, Key, Place, Step, advance, offset_of

PASSWORD_VARIABLE = "OFFBY_REDIS_PASSWORD"
_BATCH = 2000
_REDIRECTS = 3
# These options only shape the client's replies, so those in a URL shared with other programs yield.
_REPLIES = {"protocol": 2, "decode_responses": False, "legacy_responses": True}
_PASSING_REPLIES = ("ASK", "BUSY", "CLUSTERDOWN", "MASTERDOWN", "TRYAGAIN")
_NUMBER = re.compile(rb"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
_WORDS = {b"true": b"true", b"false": b"false"}


class RedisSource(OneStream):
    """An entry is one field that holds a JSON message, or the event's own fields.

    The server is asked on another thread, so one that hangs holds nothing up.
    """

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
        self._options = {
            "password": os.environ.get(PASSWORD_VARIABLE),
            "socket_timeout": CONNECT_SECONDS,
            "socket_connect_timeout": CONNECT_SECONDS,
            **self._redis.connection.parse_url(url._replace(path="").geturl()),
            **_REPLIES,
        }
        database = self._options.get("db", 0)
        self._log = self.clock_name = self.name + (f"?db={database}#" if database else "#")
        self._place = Place()
        self._step: Future[Step] | None = None
        self._asked_at = 0.0
        self._key = self._named_key = self._connect()

    def start(self, unclaimed: Sequence[str]) -> None:
        try:
            self._ask(partial(self._find_place, unclaimed))
        except (self._redis.RedisError, TypeError) as error:
            raise self._refusal(error) from None

    def identities(self) -> list[Hashable]:
        return [self._log, *self._first_entry]

    def read(self, limit: int = BATCH) -> list[bytes]:
        self._ids = []
        if self._step is None:
            task = partial(advance, place=self._place, limit=min(limit, _BATCH))
            self._step, self._asked_at = in_background(partial(self._ask, task)), time.monotonic()
        if not wait([self._step], 0 if self.is_down else WAIT_SECONDS).done:
            if time.monotonic() - self._asked_at > ANSWER_SECONDS:
                self._set_trouble("it does not answer")
            return []
        answer, self._step = self._step, None
        try:
            step = answer.result()
        except self._redis.RedisError as error:
            if not self._may_pass(error):
                raise self._refusal(error) from None
            self._set_trouble(str(error))
            return []
        self._set_trouble("")
        return self._take(step)

    def stamps(self) -> Any:
        """Redis makes an ID from its clock. One that a producer chose, such as 7-0, is no time."""
        if not self._stamped:
            return None
        milliseconds = [offset_of(entry_id) >> SEQUENCE_BITS for entry_id in self._ids]
        return np.array([ms if 1e11 < ms < 1e14 else np.nan for ms in milliseconds], float)

    def lag(self) -> int | None:
        return 0 if self.caught_up else self._place.unread()

    def owns(self, log: str) -> bool:
        return log == self._log

    def close(self) -> None:
        if self._step is None or self._step.done():  # or its socket is the other thread's
            self._key.client.close()
            self._named_key.client.close()

    def _connect(self, **node: Any) -> Key:
        pool = self._redis.ConnectionPool(**self._options | node)
        return Key(self._redis.Redis.from_pool(pool), self._stream, self._redis.ResponseError)

    def _ask[T](self, task: Callable[[Key], T], redirects: int = _REDIRECTS) -> T:
        """In a cluster, follow the key to its node, and start over if that one fails."""
        try:
            return task(self._key)
        except self._redis.RedisError as error:
            if self._key is not self._named_key:
                self._key.client.close()
            self._key = self._named_key
            if not (redirects and isinstance(error, self._redis.exceptions.MovedError)):
                raise
            self._key = self._connect(host=error.host or self._options["host"], port=error.port)
        return self._ask(task, redirects - 1)

    def _find_place(self, unclaimed: Sequence[str], key: Key) -> None:
        """A stream is known by its entries, so a replica or a renamed key is not read again."""
        info = key.info()
        if info is None and self._until_end:
            raise ValueError(f"there is no stream at {self.name}")
        if info is None:
            self._notify(f"waiting for {self.name} to appear")
        self._first_entry = [(self._stream, info.first)] if info and info.first else []
        logs = [log for log in self._positions if log == self._log]
        logs += [log for log in unclaimed if log.startswith("redis:")]
        places = {log: Place.saved(self._positions, log) for log in logs}
        logs.sort(key=lambda log: places[log].next, reverse=True)
        namesakes = [log for log in logs if _key_of(log) == self._stream]
        found = [
            log
            for log in logs
            if (places[log].anchors or log in namesakes) and key.holds(places[log])
        ]
        # With none of the old entries left, only the count of lost ones is at stake.
        likely = [log for log in namesakes if info and info.may_have_outrun(places[log])]
        chosen = next(iter(found or likely), self._log)
        self._place = places.get(chosen, self._place)
        for log in found:
            self._positions.forget(log)
        if found and chosen != self._log:
            self._notify(f"{self.name} is the stream that was at {chosen[:-1]}: reading on")
        if chosen in places:
            self._place.save(self._positions, self._log)

    def _take(self, step: Step) -> list[bytes]:
        if step.note:
            self._notify(f"{self.name} {step.note}")
        for count, cause, is_exact in step.losses:
            self.lose(count, f"{self.name} {cause}", is_exact=is_exact)
        self._place, self.caught_up = step.place, step.is_at_end
        self._place.save(self._positions, self._log)
        self.ended = self.caught_up and self._until_end
        self._ids = [entry[0] for entry in step.entries]
        return [self._message(fields) for _, fields in step.entries]

    def _set_trouble(self, trouble: str) -> None:
        self.is_down = bool(trouble)
        self.caught_up &= not trouble
        self._report(trouble)

    def _may_pass(self, error: Any) -> bool:
        """Whether waiting can cure it. The client files a wrong password under connections."""
        redis = self._redis.exceptions
        if isinstance(error, redis.AuthenticationError | redis.AuthorizationError):
            return False
        if isinstance(error, redis.ConnectionError | redis.TimeoutError):
            return not isinstance(error.__cause__, ssl.SSLCertVerificationError)
        return (error.status_code or str(error).partition(" ")[0]) in _PASSING_REPLIES

    def _refusal(self, error: Exception) -> ValueError:
        reason = str(error)
        if isinstance(error, self._redis.exceptions.NoPermissionError):
            reason += f"; the user needs ~{self._stream} +xinfo|stream +xrange"
            reason += " +select" if self._options.get("db") else ""
        elif isinstance(error, self._redis.exceptions.AskError):
            reason = f"the cluster is moving the key to {error.host}:{error.port}"
        elif isinstance(error, TypeError):
            reason = f"the client does not know an option in the URL: {error}"
        elif reason.startswith("WRONGTYPE"):
            reason = "the key holds something other than a stream"
        return ValueError(f"cannot read {self.name}: {reason}")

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


def _key_of(log: str) -> str:
    return re.sub(r"^redis://[^/]*/|(\?db=\d+)?#$", "", log)
