"""The few operations that Python cannot spell for the compiler: pointers and raw bits.

Compiled modules use the inline twins in native.pxd. Here a pointer is a memoryview. A pointer
does not keep its buffer alive, so whoever stores one stores the buffer too.
"""

from __future__ import annotations

import math
import struct
import threading
from datetime import timedelta
from typing import Any, Protocol, cast

import numpy as np


class Floats(Protocol):
    def __getitem__(self, index: int, /) -> float: ...
    def __setitem__(self, index: int, value: float, /) -> None: ...


class Integers(Protocol):
    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...


def method_of(subclass: type, method: Any) -> Any:
    """A compiled base class's method, as one that belongs to `subclass`."""
    return method


def read_slot(slot: Any, instance: object) -> Any:
    """An attribute, by its class's descriptor, which spares looking up its name."""
    return slot.__get__(instance)


def untrack(value: object) -> None:
    """Spare the garbage collector an object that can be in no cycle."""


def is_compiled() -> bool:
    return False


def allocate(count: int) -> bytearray:
    """Zeroed room for `count` 8-byte numbers. Unlike NumPy, it never lets another thread run."""
    return bytearray(8 * count)


def octets(buffer: Any) -> Integers:
    view = memoryview(buffer)
    return view.cast("B") if view.nbytes else memoryview(b"")


def floats(buffer: Any) -> Floats:
    return cast(Floats, cast(memoryview, octets(buffer)).cast("d"))


def integers(buffer: Any) -> Integers:
    return cast(memoryview, octets(buffer)).cast("q")


def small_integers(buffer: Any) -> Integers:
    """Of 32 bits."""
    return cast(memoryview, octets(buffer)).cast("i")


def at(pointer: Floats, offset: int) -> Floats:
    return cast(Floats, cast(memoryview, pointer)[offset:])


def on_line(pointer: Floats) -> Floats:
    """The first place, at most 7 further on, that starts a cache line."""
    return pointer


def distance(first: Floats, second: Floats) -> int:
    """How many places `second` lies beyond `first`, in one buffer."""
    return len(cast(memoryview, first)) - len(cast(memoryview, second))


def prefetch(pointer: Floats | Integers, offset: int) -> None:
    """A hint that this place, which need not exist, will soon be used."""


def fetch_ahead(y: Floats, p: Floats, i: int, n: int) -> None:
    """That hint for a loop through two columns, which is at `i` and takes `n` samples a step."""


def copy(target: Floats, source: Floats, count: int) -> None:
    cast(memoryview, target)[:count] = cast(memoryview, source)[:count]


def is_float(value: object) -> bool:
    return isinstance(value, float)


def unbox(value: Any) -> float:
    """The value of a `float` or of a subclass such as NumPy's float64."""
    return float(value)


def quick_float(value: Any) -> float:
    """The value of a float or of a plain integer, and NaN for whatever needs a closer look."""
    is_plain = isinstance(value, float) or (type(value) is int and abs(value) < 2**63)
    return float(value) if is_plain else math.nan


def is_float_column(array: Any) -> bool:
    """Whether a NumPy array is flat, contiguous, aligned, native float64."""
    flags = array.flags
    return bool(array.ndim == 1 and array.dtype == np.float64 and flags.contiguous & flags.aligned)


def to_bits(value: float) -> int:
    return int.from_bytes(struct.pack("<d", value), "little", signed=True)


def from_bits(bits: int) -> float:
    return float(struct.unpack("<d", bits.to_bytes(8, "little", signed=True))[0])


def word(data: Integers, start: int, length: int) -> int:
    """Up to 8 of the `length` bytes at `start`, as an integer."""
    piece = cast(memoryview, data)[start : start + max(0, min(length, 8))]
    return int.from_bytes(piece, "little", signed=True)


def text(data: Integers, start: int, length: int) -> str:
    return str(cast(memoryview, data)[start : start + length], "utf-8", "surrogateescape")


def mix(state: int, value: int) -> int:
    """One round of a multiplicative hash."""
    product = (state ^ value) * 0x9E3779B97F4A7C15 % 2**64
    return (product ^ product >> 32) % 2**63


def floor_divide(dividend: int, divisor: int) -> int:
    return dividend // divisor


def microseconds(span: timedelta) -> int:
    return (span.days * 86_400 + span.seconds) * 1_000_000 + span.microseconds


def thread_id() -> int:
    return threading.get_ident()


def on_stack(n_bytes: int) -> Floats:
    """Room, not zeroed, that lasts until the caller returns. It needs no GIL."""
    return floats(bytearray(n_bytes))


def let_go() -> Any:
    """Release the GIL. Only `nogil` functions may run until `take_back` gets the result."""


def let_go_for(n: int) -> Any:
    """`let_go`, unless a loop over `n` rows would take less time than getting the GIL back."""


def take_back(thread: Any) -> None:
    """Take the GIL again."""


def check_signals() -> None:
    """Let Ctrl-C raise here, as it can anywhere in plain Python."""


def add_attribute(owner: type, name: str, value: object) -> None:
    """`setattr`, which a compiled class refuses."""
    setattr(owner, name, value)
