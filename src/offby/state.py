"""Saved state: one versioned, checksummed byte format for every stateful class."""

import functools
import importlib
import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from typing import Any, Protocol

import numpy as np

#  0       6         8              12           20       20+h       end-4     end
#  | MAGIC | version | header bytes | data bytes | header | data ... | CRC-32 |
#  |  6s   |  uint16 |    uint32    |   uint64   |  JSON  |  binary  | uint32 |
MAGIC = b"OFFBY\x00"
VERSION = 2
_PREFIX = struct.Struct("<6sHIQ")
_CHECKSUM = struct.Struct("<I")

MAX_STATE_BYTES = 2**32
MAX_HEADER_BYTES = 2**28

# The only classes that a state can name, each with the module that exports it.
_HOMES = {
    **dict.fromkeys(
        ["Errors", "Rolling", "TimeRolling", "Decayed", "Grouped", "MultiOutput", "Scores"], "offby"
    ),
    **dict.fromkeys(["Drift", "Intervals", "Comparison"], "offby.inference"),
    **dict.fromkeys(["Monitor", "LabelJoin"], "offby.monitor"),
    "CountedFiles": "offby.summaries.counted_files",
    "HistoryScores": "offby.monitor.results",
    **dict.fromkeys(["MAE", "MSE", "RMSE", "RMSLE", "MAPE", "SMAPE", "R2"], "offby.river"),
}
_DTYPES = ("<f8", "<i8", "<i4", "|u1")
_NONSENSE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Stateful(Protocol):
    """What `dumps` needs of a class; `offby.summaries.stateful` says what each method does.

    Settings and content are trees of JSON values, `bytes`, flat NumPy arrays and other stateful
    objects. Dictionary keys are fixed names, never users' text.
    """

    def locked(self) -> AbstractContextManager[None]: ...
    def _settings(self) -> dict[str, Any]: ...
    def _content(self) -> Any: ...
    def _load(self, content: Any) -> None: ...


def kind(cls: type) -> str:
    """The name under which a class is saved."""
    for base in cls.__mro__:
        if base.__name__ in _HOMES and base.__module__.startswith("offby."):
            return base.__name__
    raise TypeError(f"cannot save a {cls.__name__}: it is not one of offby's stateful classes")


def dumps(stateful: Stateful) -> bytes:
    """Return the whole state of an offby object as bytes.

    >>> import offby
    >>> errors = offby.Errors()
    >>> errors.update(3.0, 5.0)
    >>> offby.loads(offby.dumps(errors)).mae
    2.0
    """
    kind(type(stateful))
    parts = encoded(stateful)
    data_size = sum(map(len, parts[1:]))
    parts.insert(0, _PREFIX.pack(MAGIC, VERSION, len(parts[0]), data_size))
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def encoded(tree: Any) -> list[bytes | memoryview]:
    """The header of a tree of content, and then its blocks of data."""
    parts: list[bytes | memoryview] = []

    def encode(value: Any) -> dict[str, Any]:
        if isinstance(value, bytes | memoryview):
            parts.append(value)
            return {"$bytes": len(value)}
        if isinstance(value, np.ndarray):
            dtype = value.dtype.newbyteorder("<")
            # Content is already a copy, and may be large: do not copy it once more.
            flat = np.ascontiguousarray(value, dtype).reshape(-1).view(np.uint8)
            return {"$array": flat.data, "dtype": dtype.str}
        if hasattr(value, "saved_form"):
            return {"$metric": value.saved_form()}
        name = kind(type(value))
        with value.locked():
            return {"$kind": name, "settings": value._settings(), "content": value._content()}

    header = json.dumps(tree, default=encode, separators=(",", ":")).encode()
    _check_size(len(header), sum(map(len, parts)))
    return [header, *parts]


def loads(data: bytes | bytearray | memoryview, *, metrics: Iterable[Any] = ()) -> Any:
    """Rebuild the object that `dumps` saved. Runs no code from `data`.

    An `offby.Metric` of your own is saved by name: list it in `metrics` to go on updating it.
    Raises a `ValueError` that says whether the state is truncated, altered or too new.
    """
    stateful = decoded(*_unwrap(memoryview(data).cast("B")), metrics)
    with _nonsense_refused():
        kind(type(stateful))
    return stateful


def decoded(version: int, header: memoryview, rest: memoryview, metrics: Iterable[Any]) -> Any:
    """The tree that `encoded` was given."""
    own = {metric.name: metric for metric in metrics if not isinstance(metric, str)}

    def decode(node: dict[str, Any]) -> Any:
        nonlocal rest
        if "$bytes" in node:
            size = node["$bytes"]
            if not 0 <= size <= len(rest):
                raise ValueError("a block of data runs past the end")
            block, rest = rest[:size], rest[size:]
            return bytes(block)
        if "$array" in node:
            if node["dtype"] not in _DTYPES:
                raise ValueError("an array has an unknown type")
            return np.frombuffer(node["$array"], node["dtype"]).copy()
        if "$metric" in node:
            saved = node["$metric"]
            return own.get(saved["name"]) or importlib.import_module("offby").Metric(**saved)
        if "$kind" in node:
            if version < VERSION:
                importlib.import_module("offby.migration").from_format_1(node)
            stateful = _class_named(node["$kind"])(**node["settings"])
            stateful._load(node["content"])
            return stateful
        return node

    with _nonsense_refused():
        return json.loads(str(header, "ascii"), object_hook=decode)


@contextmanager
def _nonsense_refused() -> Iterator[None]:
    try:
        yield
    except _NONSENSE as error:
        raise ValueError(f"saved state is corrupt: {error!r:.200}") from error


def require_known(version: int) -> None:
    if version > VERSION:
        raise ValueError(
            f"saved state has the newer format version {version}, and this offby reads up to "
            f"{VERSION}: upgrade offby"
        )


def reduce(stateful: Stateful) -> tuple[Any, ...]:
    """The `__reduce__` of every stateful class: pickling uses the saved format."""
    cls = type(stateful)
    if cls is _class_named(kind(cls)):
        return loads, (dumps(stateful),)
    return load_subclass, (cls, dumps(stateful)), _additions(stateful) or None


def copy[S: Stateful](stateful: S, memo: dict[int, Any] | None = None) -> S:
    """An independent twin, deep if there is a `memo`. The caller holds the lock."""
    twin = blank(type(stateful), stateful._settings())
    twin._load(stateful._content())
    if type(twin) is not _class_named(kind(type(twin))):
        added = _additions(stateful)
        getattr(twin, "__dict__", {}).update(added if memo is None else deepcopy(added, memo))
    return twin


def _additions(stateful: Stateful) -> dict[str, Any]:
    """The attributes that a user's subclass has added."""
    ours = getattr(blank(type(stateful), stateful._settings()), "__dict__", {})
    return {k: v for k, v in getattr(stateful, "__dict__", {}).items() if k not in ours}


def blank[S: Stateful](cls: type[S], settings: dict[str, Any]) -> S:
    """An empty instance of `cls`, which may be a user's subclass with any `__init__`."""
    stateful = cls.__new__(cls)
    _class_named(kind(cls)).__init__(stateful, **settings)
    return stateful


def load_subclass[S: Stateful](cls: type[S], data: bytes) -> S:
    saved = loads(data)
    stateful = blank(cls, saved._settings())
    stateful._load(saved._content())
    return stateful


@functools.cache
def _class_named(name: str) -> Any:
    return getattr(importlib.import_module(_HOMES[name]), name)


def _check_size(header_size: int, data_size: int) -> None:
    if header_size > MAX_HEADER_BYTES or header_size + data_size > MAX_STATE_BYTES:
        raise ValueError("saved state is too large: the limit is 4 GiB, 256 MiB of it header")


def _unwrap(data: memoryview) -> tuple[int, memoryview, memoryview]:
    """The version, the header and the data, once all of them have passed their checks."""
    if not MAGIC.startswith(bytes(data[: len(MAGIC)])):
        raise ValueError("not saved offby state: it does not start with the format's signature")
    if len(data) < _PREFIX.size:
        raise ValueError(f"saved state is truncated: it has only {len(data)} bytes")
    _, version, header_size, data_size = _PREFIX.unpack_from(data)
    require_known(version)
    _check_size(header_size, data_size)
    start = _PREFIX.size + header_size
    end = start + data_size
    if len(data) < end + _CHECKSUM.size:
        raise ValueError(
            f"saved state is truncated: it has {len(data)} of {end + _CHECKSUM.size} bytes"
        )
    if data[end:] != _CHECKSUM.pack(zlib.crc32(data[:end])):
        raise ValueError("saved state was altered: its checksum does not match")
    return version, data[_PREFIX.size : start], data[start:end]
