"""A Confluent Schema Registry, and the messages whose schemas it holds."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from offby.monitor.messages import Refusal, schema_id, schema_name
from offby.monitor.sources.base import in_background

if TYPE_CHECKING:
    from offby.monitor.payloads.formats import Reader

# The client would wait for ever, and retry while its caller could be doing something else.
_DEFAULTS = {"timeout": 10, "max.retries": 0}
_NUMERIC_SETTINGS = ("timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms")
# The registry's own codes for a subject, version or schema that it does not have. A bare 404 is
# from something else at that address.
_NOT_FOUND = (40401, 40402, 40403)
_DENIED = (401, 403)
_UNREADABLE_SECONDS = 5.0  # after which the registry is asked again
_URL_FORM = "http[s]://[USER:PASSWORD@]HOST:PORT; percent-encode any / ? # or , in a password"


class RegistryDown(ConnectionError):
    """The schema registry gave no answer. The same messages can be tried again later."""


class Registry:
    """No message here quotes a setting or the server's words, which may hold a password."""

    def __init__(self, url: str, settings: Mapping[str, Any]) -> None:
        try:
            from offby.monitor.payloads.formats import Formats
        except ImportError as error:
            advice = 'pip install "offby[registry]"'
            raise ValueError(f"a schema registry needs a client: {advice}") from error
        address = _address(url)
        #: Safe to print: it holds no password.
        self.name = f"the schema registry at {address['url']}"
        try:
            numeric = {key: float(settings[key]) for key in _NUMERIC_SETTINGS if key in settings}
            self._formats = Formats({**_DEFAULTS, **settings, **numeric, **address})
        except (OSError, TypeError, ValueError) as error:
            reason = str(error)
            for value in sorted(map(str, settings.values()), key=len, reverse=True):
                reason = reason.replace(value, "***") if value else reason
            raise ValueError(f"bad settings for {self.name}: {reason}") from None
        self._readers: dict[bytes, Reader] = {}
        self._unreadable: dict[bytes, str] = {}
        self._forgotten_at = time.monotonic()
        self._asking: Future[None] | None = None
        self._is_waited_for = False

    def fetch(self, messages: Iterable[bytes], wait: float | None) -> None:
        """Get the schemas of these messages, after which `read` needs no network.

        After `wait` seconds this raises `TimeoutError`, and the asking goes on for a later call.
        """
        if not self._is_waited_for and time.monotonic() > self._forgotten_at + _UNREADABLE_SECONDS:
            self._unreadable, self._forgotten_at = {}, time.monotonic()
        names = {name for name in map(schema_name, messages) if name}
        while new := [n for n in names if n not in self._readers and n not in self._unreadable]:
            if self._asking is None:
                self._asking = in_background(partial(self._learn_all, new))
            self._is_waited_for = True
            error, self._asking = self._asking.exception(wait), None
            self._is_waited_for = False
            if error is not None:
                raise error

    def read(self, message: bytes) -> Any:
        """The record in a message that was given to `fetch`. One with no header stays as it is."""
        if not (name := schema_name(message)):
            return message
        if name not in self._readers:
            raise Refusal("not_json", self._unreadable[name])
        try:
            return self._readers[name](message)
        except Exception as error:
            detail = f"it does not fit schema {schema_id(name)}: {error!r:.200}"
            raise Refusal("not_json", detail) from None

    def close(self) -> None:
        self._formats.close()

    def _learn_all(self, names: list[bytes]) -> None:
        for name in names:
            self._learn(name)

    def _learn(self, name: bytes) -> None:
        from offby.monitor.payloads.formats import NoAnswer

        schema = schema_id(name)
        try:
            self._readers[name] = self._formats.reader(schema)
        except NoAnswer as failure:
            if failure.status in _DENIED:
                advice = "check its credentials"
                raise ValueError(f"{self.name} refuses access ({failure}): {advice}") from None
            if failure.code not in _NOT_FOUND:
                raise RegistryDown(f"{self.name} is unavailable: {failure}") from None
            self._unreadable[name] = f"{self.name} has no schema {schema}, or none that it imports"
        except Exception as error:
            self._unreadable[name] = f"schema {schema} cannot be used: {error!r:.200}"


def framed(content: bytes, record: Any, part: str) -> bytes:
    """A record's "key" or "value" with its schema's name before it, if a Kafka header has that."""
    header = f"__{part}_schema_id"
    for name, value in record.headers() or ():
        if name == header and value:
            return bytes(value) + content
    return content


def _address(urls: str) -> dict[str, str]:
    """The client's settings for one URL or several, with the credentials apart: it logs URLs."""
    found, plain = {}, []
    for text in urls.split(","):
        try:
            url = urlsplit(text.strip())
            is_sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            is_sound = False
        if not is_sound or url.query or url.fragment or "@" in url.path:
            raise ValueError(f"a schema registry's URL must be {_URL_FORM}")
        if url.username is not None:
            found["basic.auth.user.info"] = f"{unquote(url.username)}:{unquote(url.password or '')}"
        plain.append(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl())
    return {**found, "url": ",".join(plain)}
