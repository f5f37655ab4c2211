"""What a table's column of times means: its unit, its zone, and whether it has none."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs import arrow, coding, numbers, times, zones
from offby.inputs.schema import FileOptions
from offby.inputs.text import option
from offby.inputs.zones import Ticks

SAMPLE_ROWS = 2048
DAY = 86_400_000_000
UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "excel": float(DAY)}
_EXCEL_EPOCH = 25_569  # days from 1899-12-30 to 1970
_SPREADSHEET_DAYS = (30_000, 60_000)
_DIGIT_DATE = re.compile(
    r"(19|20|21)\d\d((0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])(\d\d){0,2})?)?)?"
)

# What follows the clock in a time that names its zone: an offset, or a word other than AM or PM.
ZONED = r"(?i)(:\d\d|T\d+)([.,]\d+)?( ?[ap]m)?\s*([-+]\d|[b-oq-z]|[ap][^m])"
_LOCAL_TYPE = re.compile(
    r"(datetime64|timestamp)\[\w+\]$|period|Datetime\(.*zone=None|TIMESTAMP(_[MN]?S)?$|None$"
)


def from_numbers(values: Any, unit: str | None) -> Ticks:
    """Epoch times in a `unit`, or without one, each in the unit that its size tells."""
    if unit is None:
        return times.column(values, False)[0]
    with np.errstate(over="ignore"):
        if unit == "excel":  # they carry rounding noise, which could put midnight in the day before
            ticks = np.rint((values - _EXCEL_EPOCH) * 86_400_000) * 1000
        else:
            ticks = np.rint(values * UNITS[unit])
    bounded = np.fmin(np.fmax(ticks, -(2.0**62)), 2.0**62)  # fmax drops a NaN
    return np.asarray(bounded, np.int64)


def refuse_unclear(place: str, sample: Sequence[float]) -> None:
    """Stop at a column whose first numbers look more like dates than like epoch times."""
    if not sample:
        return
    first, seconds = f"{sample[0]:.15g}", option("time_format", "s")
    if all(_DIGIT_DATE.fullmatch(f"{value:.15g}") for value in sample) and not (
        len(first) > 8 and first.startswith("21")
    ):
        meaning, pattern = "years" if len(first) == 4 else "dates", "%Y%m%d%H%M%S"[: len(first) - 2]
    elif all(_SPREADSHEET_DAYS[0] < value < _SPREADSHEET_DAYS[1] for value in sample):
        meaning, pattern = "a spreadsheet's days", "excel"
    else:
        return
    raise ValueError(
        f"{place} holds values such as {first}, which may be {meaning} or epoch times: "
        f"say which with {option('time_format', pattern)} or {seconds}"
    )


def may_be_date(text: str, time_format: str | None) -> bool:
    """Whether a time that is written so shows no clock."""
    if time_format:
        return time_format == "excel" or not re.search("^[mun]?s$|%-?[HIMSTXcsz]", time_format)
    # Hours follow a day's digits after a T or a space, and digits alone are an epoch time.
    return not re.search(r":|\dT\d|-\d\d \d|^-?\d+\.?\d*(e.\d+)?$", text.strip())


def lacks_zone(cell: Any, time_format: str | None) -> bool:
    """Whether a time is what some clock showed, as against an instant."""
    if isinstance(cell, date | np.datetime64) or hasattr(cell, "freqstr"):
        return getattr(cell, "tzinfo", None) is None
    if time_format:
        return not re.search(r"^[mun]?s$|%[zZs]|Z$|UTC|GMT|\+00", time_format)
    return isinstance(cell, str) and not re.search(rf"{ZONED}|^\s*[-+]?[\d.]+(e.\d+)?\s*$", cell)


def is_local_type(name: str) -> bool:
    """Whether a type of timestamps has no zone. A list has no type, which is "None"."""
    return bool(_LOCAL_TYPE.match(name))


def is_date_type(name: str) -> bool:
    """By the name that Polars, SQL, Arrow, NumPy or pandas has for a type."""
    return bool(re.match(r"Date$|DATE$|date\d|datetime64\[[YMWD]\]|period\[\d*[YQMWDB]", name))


def are_midnights(ticks: Ticks) -> bool:
    timed = ticks[ticks // DAY * DAY != ticks]
    return not times.in_range(timed).any()


class TimeColumn:
    """Reads a frame's column, batch by batch. Its first values tell what it holds."""

    def __init__(self, name: str, options: FileOptions) -> None:
        self._name, self._options, self._is_known = name, options, False
        self.zone: str | None = None
        self._has_dates = self._lacks_zone = self._has_numbers = False

    @property
    def is_local(self) -> bool:
        """Whether the times so far are dates, or have no zone."""
        return self._has_dates or self._lacks_zone

    def read(self, values: numbers.Column) -> Ticks:
        try:
            return self._read(values)
        except (TypeError, ValueError) as error:
            if not re.match(r"t[ \[]", message := str(error)):
                raise
            if "ISO 8601" in message:
                message += f": give its pattern with {option('time_format')}"
            raise type(error)(self._name + message[1:]) from None

    def _read(self, values: numbers.Column) -> Ticks:
        given, codes = self._options.time_format, self._options.missing_codes
        is_plain = not (given or self._options.missing)
        parsed = arrow.parsed_times(values) if is_plain else values
        array = numbers.as_array(parsed, "t")
        if not self._is_known:
            self._learn(values, array)
        is_numeric = array.dtype.kind in "fiu" or (self._has_numbers and not is_plain)
        if is_numeric and (not given or given in UNITS):
            column = numbers.column(array, "t")
            ticks = from_numbers(
                np.where(np.isin(column, codes), np.nan, column) if codes else column, given
            )
        elif is_plain or array.dtype.kind in "mM":
            ticks = times.column(array, False)[0]
        else:
            ticks = self._spelled(values)
        self._has_dates = self._has_dates and are_midnights(ticks)
        if self._lacks_zone and parsed is not values:
            self._lacks_zone = parsed.type.tz is None
        elif self._lacks_zone and not given and array.dtype.kind in "OUT":
            cells = compress(array.tolist(), times.in_range(ticks))
            self._lacks_zone = all(lacks_zone(cell, None) for cell in set(cells))
        return ticks

    def _learn(self, values: numbers.Column, array: NDArray[Any]) -> None:
        kind: Any = getattr(values, "type", None) or getattr(values, "dtype", None)
        kind = kind.categories.dtype if str(kind) == "category" else kind
        kind = getattr(kind, "pyarrow_dtype", kind)
        kind = kind.value_type if str(kind).startswith("dictionary") else kind
        if array.dtype.kind in "mM" and not re.match("(large_)?str", str(kind).lower()):
            tz = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
            self.zone = zones.of_column(tz)
            name = f"period[{kind.freq}" if arrow.is_period(kind) else str(kind)
            self._has_dates = is_date_type(name)
            self._lacks_zone = array.dtype.kind == "M" and is_local_type(name)
            self._is_known = True
            return
        column = array if array.dtype.kind != "M" else arrow.behind(values)
        for start in range(0, len(array), SAMPLE_ROWS):
            cells = numbers.as_array(column[start : start + SAMPLE_ROWS], "t").tolist()
            if sample := [cell for cell in cells if not self._is_missing(cell)]:
                self._learn_from(sample, array)
                return

    def _learn_from(self, sample: list[Any], array: NDArray[Any]) -> None:
        first, given, self._is_known = sample[0], self._options.time_format, True
        self._has_numbers = all(isinstance(cell, int | float) for cell in sample)
        self._lacks_zone = lacks_zone(first, given)
        if isinstance(first, datetime):
            found = {str(t.tzinfo) for t in array if getattr(t, "tzinfo", None)}
            self.zone = None if len(found) > 1 else zones.of_column(first.tzinfo)
        elif hasattr(first, "freqstr"):
            self._has_dates = is_date_type(f"period[{first.freqstr}")
        else:
            self._has_dates = isinstance(first, date) or may_be_date(str(first), given)
        if not given and all(re.fullmatch(r"\d+\.?\d*", str(cell)) for cell in sample):
            refuse_unclear(self._name, [float(cell) for cell in sample])

    def _is_missing(self, cell: Any) -> bool:
        if isinstance(cell, str):
            words = (*numbers.MISSING_WORDS, *map(str.lower, self._options.missing_words))
            return cell.strip().lower() in words
        return numbers.is_missing(cell) or cell != cell or cell in self._options.missing_codes

    def _spelled(self, values: numbers.Column) -> Ticks:
        """By the user's options, each distinct value once."""
        codes, cells, base = coding.column(values)
        used = np.flatnonzero(np.bincount(codes - base, minlength=len(cells)))
        ticks = np.zeros(len(cells), np.int64)
        ticks[used] = [self._moment(cells[i]) for i in used.tolist()]
        return ticks[codes - base]

    def _moment(self, cell: Any) -> int:
        given = self._options.time_format
        if self._is_missing(cell):
            return times.moment(None, -1)
        if not given or not isinstance(cell, str | int | float):
            return times.moment(cell, -1)
        try:
            if given in UNITS:
                return int(from_numbers(np.array([float(cell)]), given)[0])
            return times.moment(datetime.strptime(str(cell).strip(), given), -1)
        except (ValueError, re.error):
            raise ValueError(
                f"t holds {cell!r:.60}, which does not fit {option('time_format', given)}"
            ) from None
