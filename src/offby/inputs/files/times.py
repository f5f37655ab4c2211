"""Times as people write them, as SQL for epoch seconds. NaN is missing, and NULL unreadable."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from offby.inputs import times
from offby.inputs.files.database import SAMPLE_ROWS, literal, literals
from offby.inputs.files.numbers import NAN, Notation, is_missing, number_sql, trimmed
from offby.inputs.files.sources import Source

_UNITS = {
    "s": "{}",
    "ms": "{} / 1e3",
    "us": "{} / 1e6",
    "ns": "{} / 1e9",
    # Days since 1899-12-30. They carry rounding noise, which could put midnight in the day before.
    "excel": "round(({} - 25569) * 86400, 3)",
}
# Epoch seconds from 1973 to 2286 have sizes that no time of that span has in another unit.
_SURE_FROM, _SURE_UNTIL = 1e8, 1e10
_SPREADSHEET_DAYS = (30_000, 60_000)
_DIGIT_DATE = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])?(\d\d){0,2}"
)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d{4})\b"
_DAYS = ("%Y-%m-%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
# None may have %z: DuckDB would then take February 30 for a day in March.
_PATTERNS = [*(day + clock for day in _DAYS for clock in _CLOCKS), "%Y%m%dT%H%M%SZ"]


def time_sql(source: Source, name: str, notation: Notation | None, any_spelling: bool) -> str:
    """Spellings other than ISO 8601 slow every row, so they are tried only if `any_spelling`."""
    cell, missing = source.cell(name), source.spelling.missing or ()
    seconds = _seconds(source, name, notation, any_spelling)
    return f"coalesce({seconds}, CASE WHEN {is_missing(cell, missing)} THEN {NAN} END)"


def first_out_of_range(seconds: NDArray[np.float64]) -> int | None:
    def is_out(t: float) -> bool:
        return not (math.isnan(t) or times.is_valid(times.moment(t, -1)))

    if not (is_out(np.fmin.reduce(seconds)) or is_out(np.fmax.reduce(seconds))):
        return None
    return next(row for row, t in enumerate(seconds.tolist()) if is_out(t))


def _seconds(source: Source, name: str, notation: Notation | None, any_spelling: bool) -> str:
    cell, missing = source.cell(name), source.spelling.missing or ()
    if source.type(name).startswith(("TIMESTAMP", "DATE")):
        return f"epoch({cell})"
    number = number_sql(cell, source.type(name), notation, missing)
    if given := source.spelling.time_format:
        if given in _UNITS:
            return _UNITS[given].format(number)
        return f"epoch(try_strptime({trimmed(cell)}, {literal(given)}))"
    sample = []
    if any_spelling or missing or not _ISO_DAY.match(source.first_cell(name)):
        sample = source.database.rows(
            f"SELECT {trimmed(cell)}, {number} FROM {source.table()} "
            f"WHERE NOT {is_missing(cell, missing)} LIMIT {SAMPLE_ROWS}"
        )
    if sample and sample[0][1] is not None:
        return _from_epoch(f"{source.file.name}: {name}", number, sample)
    if not any_spelling:
        return f"epoch({_iso(f'{cell}::VARCHAR')})"
    text = trimmed(cell)
    if any(re.match(_YEAR_LAST, value) for value, _ in sample):
        text = _year_first(source, text)
    iso = _iso(rf"regexp_replace(replace(upper({text}), 'GMT', 'UTC'), ' ([-+]\d)', '\1')")
    return f"epoch(coalesce({iso}, try_strptime({text}, [{literals(_PATTERNS)}])))"


def _from_epoch(place: str, number: str, sample: list[tuple[str, float | None]]) -> str:
    """One unit for the whole file, told by the size of its first values."""
    sizes = [abs(value) for _, value in sample if value is not None]
    first = sample[0][0]
    if all(_DIGIT_DATE.fullmatch(text) for text, _ in sample):
        pattern = "%Y%m%d%H%M%S"[: len(first) - 2]
        raise ValueError(
            f"{place} holds values such as {first}, which may be dates or epoch times: "
            f"say which with --time-format {pattern} or --time-format s"
        )
    if all(_SPREADSHEET_DAYS[0] < size < _SPREADSHEET_DAYS[1] for size in sizes):
        raise ValueError(
            f"{place} holds values such as {first}, which may be a spreadsheet's days or epoch "
            "seconds: say which with --time-format excel or --time-format s"
        )
    typical = sorted(sizes)[(len(sizes) - 1) // 2]
    power = next((power for power in (0, 3, 6) if typical < _SURE_UNTIL * 10**power), 9)
    if not power:
        return number
    return f"CASE WHEN abs({number}) >= {_SURE_FROM}e{power} THEN {number} / 1e{power} END"


def _iso(text: str) -> str:
    # DuckDB takes abbreviations of zones, though BST, CST and IST each stand for several.
    unclear = f"ends_with({text}, 'T') OR ends_with({text}, ' ')"
    return f"CASE WHEN NOT ({unclear}) THEN try_cast({text} AS TIMESTAMPTZ) END"


def _year_first(source: Source, text: str) -> str:
    """Dates such as 31/01/2024, in ISO order. A day above 12, anywhere, tells which is which."""
    first, second = (
        f"try_cast(regexp_extract({text}, {literal(_YEAR_LAST)}, {group}) AS INTEGER)"
        for group in (1, 2)
    )
    proof = source.database.rows(
        f"SELECT {first} > 12 FROM {source.table()} WHERE {first} > 12 OR {second} > 12 LIMIT 1"
    )
    order = r"\3-\2-\1" if proof and proof[0][0] else r"\3-\1-\2"
    ordered = f"regexp_replace({text}, {literal(_YEAR_LAST)}, {literal(order)})"
    return ordered if proof else f"CASE WHEN {first} = {second} THEN {ordered} END"


def why_unreadable(text: str, time_format: str | None) -> str:
    if time_format:
        return f"which is not a time from 1678 to 2262 in the --time-format {time_format}"
    if date := re.match(r"\s*\d\d?([./-])\d\d?\1(\d{4}|\d\d)\b", text):
        mark, year = date[1], "%Y" if len(date[2]) == 4 else "%y"
        clock = ["", " %H:%M", " %H:%M:%S"][min(text.count(":"), 2)]
        day_first, month_first = (
            mark.join([*parts, year]) + clock for parts in (("%d", "%m"), ("%m", "%d"))
        )
        return (
            "and the file does not settle which is the day and which the month: "
            f"use --time-format '{day_first}' or --time-format '{month_first}'"
        )
    if re.fullmatch(r"\s*[-+]?[0-9.]+([eE][-+]?[0-9]+)?\s*", text):
        return (
            "which is out of range for an epoch time, or in another unit than the rest: "
            "name the unit with --time-format s, ms, us or ns"
        )
    return "which is not a clear time from 1678 to 2262: give its pattern with --time-format"
