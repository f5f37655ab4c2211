"""Users' times and durations as microseconds. A missing time becomes one that is out of range."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs import arrow, numbers
from offby.kernels import locks, micros, native

Time = float | str | date | np.datetime64 | np.number[Any] | None | EllipsisType
Duration = str | timedelta | np.timedelta64

_DATETIME = datetime
_DATETIME64 = np.datetime64
_INT64 = np.dtype(np.int64)
_NAT = np.iinfo(np.int64).min
_TICKS_PER_MICROSECOND = {np.dtype("M8[us]"): 1, np.dtype("M8[ns]"): 1000}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)
EARLIEST = native.microseconds(datetime(1678, 1, 1) - _NAIVE_EPOCH)
LATEST = native.microseconds(datetime(2263, 1, 1) - _NAIVE_EPOCH) - 1
NEVER = micros.NEVER
VALID = range(EARLIEST, LATEST + 1)  # for plain Python, which cannot see compiled constants

_MICROSECONDS = {"us": 1, "ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6}
_MICROSECONDS |= {"min": _MICROSECONDS["m"], "d": 24 * _MICROSECONDS["h"]}
_MICROSECONDS |= {"w": 7 * _MICROSECONDS["d"]}
_PART = r"(\d{1,15}(?:\.\d{1,15})?) ?(us|ms|min|s|m|h|d|w) ?"
_EPOCH_TEXT = r"-?\d{9,19}(\.\d*)?"  # fewer digits could be a date
_SHORTEST = 1000
_LONGEST = 36_525 * _MICROSECONDS["d"]


def moment(t: Any, position: int) -> int:
    """Microseconds since the epoch. `position` is the time's place in its column, or -1."""
    if native.is_float(t):
        return micros.from_epoch(native.unbox(t))
    if type(t) is int:
        return micros.from_epoch(numbers.number(t, "t", position))
    if type(t) is _DATETIME:
        return native.microseconds(t - (_NAIVE_EPOCH if t.tzinfo is None else _EPOCH))
    if type(t) is _DATETIME64 and t.dtype in _TICKS_PER_MICROSECOND:
        ticks = native.integers(t)[0]
        return (
            NEVER if ticks == _NAT else native.floor_divide(ticks, _TICKS_PER_MICROSECOND[t.dtype])
        )
    if isinstance(t, str):
        return moment(_parsed(t.strip(), position), position)
    if numbers.is_missing(t):
        return NEVER
    if isinstance(t, datetime):
        epoch = _NAIVE_EPOCH if t.tzinfo is None else _EPOCH
        return native.microseconds(datetime.__sub__(t, epoch))
    if isinstance(t, date):
        return moment(datetime(t.year, t.month, t.day), position)
    if isinstance(t, np.datetime64):
        return int(_from_datetime64(np.array([t]))[0])
    if hasattr(t, "as_py"):
        return moment(t.as_py(), position)
    if hasattr(t, "start_time"):  # a pandas Period
        return moment(t.start_time, position)
    if isinstance(t, bool | np.bool_) or not (hasattr(t, "__float__") or isinstance(t, timedelta)):
        raise TypeError(
            f"{numbers.label('t', position)} must be an epoch time or a datetime, not {t!r:.60}"
        )
    return micros.from_epoch(numbers.number(t, "t", position))


def in_range(ticks: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which of a column's times are valid."""
    return (ticks >= VALID.start) & (ticks < VALID.stop)


def _parsed(text: str, position: int) -> datetime | float | None:
    if re.fullmatch(_EPOCH_TEXT, text):
        return float(text)
    try:
        return datetime.fromisoformat(text + "-01" if len(text) == 7 else text.upper())  # 2024-01
    except ValueError:
        if text.lower() in numbers.MISSING_WORDS:
            return None
        raise ValueError(
            f"{numbers.label('t', position)} is {text!r:.60}, "
            "which is not an ISO 8601 time such as 2024-01-13T12:00:00Z"
        ) from None


def rest_of(t: Any) -> float:
    """The fraction of a microsecond that `moment` rounds off epoch seconds."""
    return micros.rest(native.unbox(t)) if native.is_float(t) else 0.0


def is_valid(t: int) -> bool:
    return EARLIEST <= t <= LATEST


def are_valid(ticks: native.Integers, start: int, stop: int) -> bool:
    first, last = micros.earliest(ticks, start, stop), micros.latest(ticks, start, stop)
    return is_valid(first) and is_valid(last)


def to_datetime(t: int) -> datetime:
    return _EPOCH + timedelta(microseconds=t)


def column(values: numbers.Column, precise: bool) -> tuple[NDArray[np.int64], Any]:
    """Each time's microseconds, and if `precise` and there are any, their leftover fractions."""
    array = numbers.as_array(arrow.parsed_times(values), "t")
    if array.dtype.kind == "M":
        ticks = _from_datetime64(np.asarray(array))
        if hasattr(array, "mask"):
            ticks = np.where(np.ma.getmaskarray(array), NEVER, ticks)
        return ticks, None
    if array.dtype.kind not in "fiumOUT":
        raise TypeError(f"t must hold epoch times or timestamps, not {array.dtype.name} values")
    n = len(array)
    ticks, rests = np.empty(n, np.int64), np.empty(n if precise else 0)
    out, out_rest = native.integers(ticks), native.floats(rests)
    if array.dtype.kind in "OUT":
        for i, value in enumerate(array.tolist()):
            out[i] = moment(value, i)
            if precise:
                out_rest[i] = rest_of(value)
            if i % 2**12 == 2**12 - 1:
                locks.breathe()
    else:
        store = numbers.column(array, "t")
        micros.convert(native.floats(store), out, n)
        micros.convert_rests(native.floats(store), out_rest, len(rests))
    return ticks, rests if precise else None


def duration(span: Duration | float, name: str) -> int:
    """Microseconds in a string such as "90s" or "1h30m", a timedelta, or a number of seconds."""
    if isinstance(span, str):
        if len(span) > 100 or not re.fullmatch(f"(?:{_PART})+", span.strip(), re.ASCII):
            raise ValueError(
                f"{name} must be a duration such as '90s', '15m', '1h30m' or '7d', not {span!r:.60}"
            )
        length = sum([float(n) * _MICROSECONDS[unit] for n, unit in re.findall(_PART, span)])
    elif isinstance(span, timedelta):
        length = span / timedelta(microseconds=1)
    elif isinstance(span, np.timedelta64):
        length = span / np.timedelta64(1, "us")
    else:
        length = numbers.number(span, name, -1) * 1e6
    if not _SHORTEST <= length <= _LONGEST:
        raise ValueError(f"{name} must be from 1 millisecond to 100 years, not {span!r:.60}")
    return round(length)


def spell(length: int) -> str:
    """The string that `duration` reads as `length` microseconds."""
    unit = next(u for u in ("d", "h", "m", "s", "ms", "us") if length % _MICROSECONDS[u] == 0)
    return f"{length // _MICROSECONDS[unit]}{unit}"


def _from_datetime64(array: NDArray[Any]) -> NDArray[np.int64]:
    unit, multiple = np.datetime_data(array.dtype)
    if unit not in ("s", "ms", "us", "ns") or multiple != 1 or not array.dtype.isnative:
        unit = "s" if unit in ("Y", "M", "W", "D", "h", "m") else "us"
        array = array.astype(f"datetime64[{unit}]")
    ticks: NDArray[np.int64] = array.view(_INT64)
    if not ticks.flags.carray:
        ticks = np.require(ticks, requirements=["C", "A"])
    if unit == "ns":
        return ticks // 1000
    if unit == "us":
        return ticks
    bound = 10**17 // _MICROSECONDS[unit]  # out of range, yet safe to multiply
    scaled: NDArray[np.int64] = ticks.clip(-bound, bound) * _MICROSECONDS[unit]
    return scaled
