"""Where `offby watch` gets its messages."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from offby.monitor.positions import Positions
from offby.monitor.settings import Fields
from offby.monitor.sources.base import KINDS, Notify, Source
from offby.monitor.sources.file import FileSource, path_of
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
    saved, stamped = [log for log in positions if log.startswith(KINDS)], fields.schema.time is None
    named = {Path(path).absolute() for path in paths}
    # A file that the state read under a name that is no longer given may have been moved.
    unclaimed = [
        log
        for log in saved
        if log.startswith("file:")
        and path_of(log) not in named
        and not matches(patterns, path_of(log))
    ]
    sources: list[Source] = []
    with ExitStack() as stack:

        def add(source: Source) -> None:
            stack.callback(source.close)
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
                add(FileSource(path, positions, notify, until_end, unclaimed))
        if patterns:
            add(PatternSource(patterns, positions, notify, until_end))
        _refuse_other_sources(sources, saved, positions)
        yield sources


def _refuse_repeats(paths: Sequence[str], patterns: Sequence[str]) -> None:
    resolved = [Path(path).resolve() for path in paths]
    for path, target in zip(paths, resolved, strict=True):
        if resolved.count(target) > 1 or (path != "-" and matches(patterns, Path(path))):
            raise ValueError(f"{path} is named twice, and would be counted twice")


def _refuse_other_sources(sources: list[Source], saved: list[str], positions: Positions) -> None:
    """One source in place of another may be the same messages at a new address."""
    names = [stream.clock_name for source in sources for stream in source.streams()]
    for source in sources:
        if any(names.count(stream.clock_name) > 1 for stream in source.streams()):
            raise ValueError(f"{source.name} is named twice, and would be counted twice")
    kept = set(positions)
    left = [log for log in saved if log in kept and not any(one.owns(log) for one in sources)]
    new = [one for one in sources if one.replayable and not any(map(one.owns, saved))]
    if left and new:
        raise ValueError(
            f"the state was read from {left[0].rpartition('#')[0]}, not {new[0].name}: to read "
            "both into it, name both; to read only the new one, use a new state file"
        )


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
