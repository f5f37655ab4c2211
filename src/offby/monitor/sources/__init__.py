"""Where `offby watch` gets its messages."""

from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from offby.monitor.positions import Positions
from offby.monitor.sources.base import Notify, Source
from offby.monitor.sources.file import FileSource
from offby.monitor.sources.kafka import KafkaSource
from offby.monitor.sources.pipe import PipeSource
from offby.monitor.sources.redis import RedisSource

_FORMS = "a file, -, kafka://HOST:PORT/TOPIC or redis://HOST:PORT/STREAM"


def open_source(
    where: str,
    positions: Positions,
    notify: Notify,
    *,
    until_end: bool = False,
    numeric_fields: Collection[str] = (),
    kafka_settings: Mapping[str, str] | None = None,
    partitions: Collection[int] | None = None,
) -> Source:
    url = _parse_url(where) if "://" in where else None
    if url and url.scheme == "kafka":
        return KafkaSource(url, positions, notify, until_end, kafka_settings or {}, partitions)
    if kafka_settings or partitions is not None:
        raise ValueError("partitions and Kafka settings apply only to a kafka:// source")
    if url:
        return RedisSource(url, positions, notify, until_end, numeric_fields)
    if where == "-" or Path(where).is_fifo() or Path(where).is_char_device():
        return PipeSource(where, positions, notify)
    return FileSource(where, positions, notify, until_end)


def _parse_url(where: str) -> SplitResult:
    """No message here quotes the URL, which may hold a password."""
    try:
        url = urlsplit(where, allow_fragments=False)
        sound = url.scheme == "kafka" or (url.scheme in ("redis", "rediss") and url.port != 0)
    except ValueError:
        sound = False
    if not sound or not url.hostname or not url.path[1:]:
        raise ValueError(f"the source must be {_FORMS}; percent-encode any / ? or # in a password")
    return url
