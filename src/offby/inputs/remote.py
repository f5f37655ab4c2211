"""Files in object stores, through Arrow's file systems, which also find the credentials."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, Self
from urllib.parse import unquote, urlsplit

_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss")
_WILDCARD = re.compile(r"[*\[]")
_CHUNK = 2**23


class Remote(str):
    """An object's URL, without the credentials and settings that came with it."""

    store: Any
    key: str
    size: int
    modified: int  # nanoseconds since the epoch

    @classmethod
    def of(cls, name: str, store: Any, found: Any) -> Self:
        remote = cls(name)
        remote.store, remote.key, remote.size = store, found.path, found.size
        remote.modified = found.mtime_ns or time.time_ns()  # so that it is never taken as unchanged
        return remote

    def download(self, target: Path) -> None:
        with (
            _named(self),
            self.store.open_input_stream(self.key, compression=None) as source,
            target.open("xb") as copy,
        ):
            shutil.copyfileobj(source, copy, _CHUNK)


def is_url(name: str) -> bool:
    return re.match(r"\w{2,}://", name) is not None


def shown(url: str) -> str:
    """
    >>> shown("s3://key:secret@logs/a.csv?region=eu-west-1")
    's3://logs/a.csv'
    """
    return re.sub(r"//[^/]*:[^?]*?@", "//", url).partition("?")[0]


def listed(url: str) -> tuple[str, list[Remote]]:
    """The folder that the URL spells out, and the objects that it names, in order."""
    if url.partition(":")[0] not in _SCHEMES:
        raise ValueError(
            f"only local files and {', '.join(f'{s}://' for s in _SCHEMES)} are read: "
            "download it first, or pipe it in as -"
        )
    from pyarrow import fs

    with _named(url):
        parts = urlsplit(url)
        steps = parts.path.rstrip("/").split("/")
        plain = next((i for i, step in enumerate(steps) if _WILDCARD.search(step)), len(steps))
        root = parts._replace(path="/".join(steps[:plain])).geturl().replace(" ", "%20")
        store, path = fs.FileSystem.from_uri(root)
        name, pattern = unquote(shown(root)), unquote("/".join(steps[plain:]))
        if not pattern and (found := store.get_file_info(path)).is_file:
            return name, [Remote.of(name, store, found)]
        is_deep = not pattern or "/" in pattern or "**" in pattern
        within = store.get_file_info(fs.FileSelector(path, True, is_deep))
    files = {PurePosixPath(f.path).relative_to(path): f for f in within if f.is_file and f.size}
    return name, [
        Remote.of(f"{name}/{key}", store, files[key])
        for key in sorted(files)
        if not pattern or key.full_match(pattern)
    ]


@contextmanager
def _named(url: str) -> Iterator[None]:
    """Arrow's message for a URL that it cannot parse quotes it, secret and all."""
    try:
        yield
    except (OSError, NotImplementedError) as error:
        raise ValueError(f"{shown(url)}: {error}") from None
    except ValueError:
        raise ValueError(
            f"{shown(url)} is no sound URL: percent-encode its credentials, and check its settings"
        ) from None
