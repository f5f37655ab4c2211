"""Where `offby watch` gets its messages."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from offby.monitor.positions import Positions
from offby.monitor.settings import Fields
from offby.monitor.sources.base import KINDS, Notify, Source
from offby.monitor.sources.file import FileSource
from offby.monitor.sources.kafka import KafkaSource
from offby.monitor.sources.pattern import PatternSource, is_pattern, matches
from offby.monitor.sources.pipe import PipeSource
from offby.monitor.sources.redis import RedisSource

_FORMS = "a file, a pattern, -, kafka://HOST:PORT/TOPIC or redis://HOST:PORT/STREAM"


@contextmanager
def open_sources(
    places: Sequence[str],
    fields: Fields,
    positions: Positions,
    notify: Notify,
    *,
    until_end: bool = False,
    kafka_settings: Mapping[str, str] | None = None,
    partitions: Collection[int] | None = None,
) -> Iterator[list[Source]]:
    urls = [_parse_url(place) for place in places if "://" in place]
    patterns = [place for place in places if is_pattern(place)]
    paths = [place for place in places if "://" not in place and place not in patterns]
    if (kafka_settings or partitions is not None) and all(url.scheme != "kafka" for url in urls):
        raise ValueError("partitions and Kafka settings apply only to a kafka:// source")
    _refuse_repeats(paths, patterns)
    stamped = fields.schema.time is None
    sources: list[Source] = []
    with ExitStack() as stack:

        def add(source: Source) -> None:
            stack.callback(source.close)
            stack.callback(source.report_losses)
            sources.append(source)

        for url in urls:
            if url.scheme == "kafka":
                settings = kafka_settings or {}
                add(KafkaSource(url, positions, notify, until_end, stamped, settings, partitions))
            else:
                add(RedisSource(url, positions, notify, until_end, stamped, fields.numeric()))
        for path in paths:
            if path == "-" or Path(path).is_fifo() or Path(path).is_char_device():
                add(PipeSource(path, positions, notify))
            else:
                add(FileSource(path, positions, notify, until_end))
        if patterns:
            add(PatternSource(patterns, positions, notify, until_end))
        _start(sources, positions, notify)
        yield sources


def _refuse_repeats(paths: Sequence[str], patterns: Sequence[str]) -> None:
    resolved = [Path(path).resolve() for path in paths]
    for path, target in zip(paths, resolved, strict=True):
        if resolved.count(target) > 1 or (path != "-" and matches(patterns, Path(path))):
            raise ValueError(f"{path} is named twice, and would be counted twice")
        if path != "-" and any(matches(patterns, Path(path + end)) for end in (".1", ".1.gz")):
            raise ValueError(
                f"a pattern matches the rotations of {path}, which would be counted twice: "
                "give one pattern that matches the file too"
            )


def _start(sources: list[Source], positions: Positions, notify: Notify) -> None:
    """A log that no source claims keeps its position, for it may have moved or may come back."""

    def unclaimed() -> list[str]:
        logs = [log for log in positions if log.startswith(KINDS)]
        return [log for log in logs if not any(source.owns(log) for source in sources)]

    seen: set[Hashable] = set()
    for source in sources:
        source.start(unclaimed())
        if not seen.isdisjoint(identities := source.identities()):
            raise ValueError(f"{source.name} is named twice, and would be counted twice")
        seen.update(identities)
    if left := sorted({log.rpartition("#")[0] for log in unclaimed()}):
        others = f" and {len(left) - 1:,} more" if len(left) > 1 else ""
        notify(f"no longer reading {left[0]}{others}: the state keeps its place there")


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
