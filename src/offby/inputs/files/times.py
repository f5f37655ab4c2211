"""Times as people write them, as SQL for a number. NaN is missing, and NULL unreadable."""

import re
from typing import NamedTuple

from offby.inputs.files.database import literal, literals
from offby.inputs.files.numbers import NAN, Notation, is_missing, number_sql, trimmed
from offby.inputs.files.sources import Source
from offby.inputs.text import option
from offby.inputs.time_columns import (
    SAMPLE_ROWS,
    UNITS,
    ZONED,
    is_date_type,
    is_local_type,
    lacks_zone,
    may_be_date,
    refuse_unclear,
)

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d{4})\b"
_DAYS = ("%Y-%m-%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
# None may have %z: DuckDB would then take February 30 for a day in March.
_PATTERNS = [*(day + clock for day in _DAYS for clock in _CLOCKS), "%Y%m%dT%H%M%SZ", "%Y-%m"]


class TimeSql(NamedTuple):
    """`unit` is that of the number, or None if its size tells.

    If the first time `lacks_zone`, the SQL `zoned` may tell a later one that has one.
    """

    sql: str
    unit: str | None = "us"
    may_be_dates: bool = False
    lacks_zone: bool = False
    zoned: str | None = None


def time_sql(source: Source, name: str, notation: Notation | None, any_spelling: bool) -> TimeSql:
    """Spellings other than ISO 8601 slow every row, so they are tried only if `any_spelling`."""
    time = _time(source, name, notation, any_spelling)
    missing = f"CASE WHEN {is_missing(source.cell(name), source.options)} THEN {NAN} END"
    tries = [f"{time.sql}::DOUBLE", missing]
    # The test for a missing value is slow, so it goes first only if it could catch a real time.
    return time._replace(
        sql=f"coalesce({', '.join(tries[::-1] if source.options.missing else tries)})"
    )


def _time(source: Source, name: str, notation: Notation | None, any_spelling: bool) -> TimeSql:
    cell, options, given = source.cell(name), source.options, source.options.time_format
    if source.type(name).startswith("TIMESTAMPTZ_NS"):  # which epoch_us does not take
        return TimeSql(f"((epoch_ns({cell}) - (epoch_ns({cell}) % 1000 + 1000) % 1000) // 1000)")
    if source.type(name).startswith(("TIMESTAMP", "DATE")):
        stored = source.type(name)
        return TimeSql(f"epoch_us({cell})", "us", stored == "DATE", is_local_type(stored))
    if source.type(name).startswith("period"):
        return TimeSql(cell, "period", is_date_type(source.type(name)), True)
    number, text = number_sql(cell, source.type(name), notation, options), trimmed(cell)
    if source.type(name).startswith(("duration", "INTERVAL")):
        return TimeSql(number, "s")
    if given in UNITS:
        return TimeSql(number, given, may_be_date("", given), lacks_zone("", given))
    if given:
        # One gap in a column of years makes pandas write 2025 as 2025.0.
        text = (
            rf"regexp_replace({text}, '^(\d+)\.0$', '\1')"
            if given.startswith("%Y") and "." not in given and may_be_date("", given)
            else text
        )
        sql = f"epoch_us(try_strptime({text}, {literal(given)}))"
        return TimeSql(sql, "us", may_be_date("", given), lacks_zone("", given))
    sample = [(source.first_cell(name), None)]
    if any_spelling or options.missing or not _ISO_DAY.match(sample[0][0]):
        sample = source.database.rows(
            f"SELECT {text}, {number} FROM {source.table()} "
            f"WHERE NOT {is_missing(cell, options)} LIMIT {SAMPLE_ROWS}"
        )
    if sample and sample[0][1] is not None and sample[0][0].lower() not in ("true", "false"):
        refuse_unclear(
            f"{source.file.name}: {name}", [n for _, n in sample if n is not None and n == n]
        )
        return TimeSql(number, None)
    kind = _kind(f"{cell}::VARCHAR", sample[0][0]) if sample else TimeSql("")
    if not any_spelling:
        return kind._replace(sql=f"epoch_us({_iso(f'{cell}::VARCHAR')})")
    if any(re.match(_YEAR_LAST, value) for value, _ in sample):
        text = _year_first(source, text)
    iso = _iso(rf"regexp_replace(replace(upper({text}), 'GMT', 'UTC'), ' ([-+]\d)', '\1')")
    spelled = f"try_strptime({text}, [{literals(_PATTERNS)}])"
    return kind._replace(sql=f"epoch_us(coalesce({iso}, {spelled}))")


def _kind(text: str, first: str) -> TimeSql:
    """What a column's first time tells. Those of its length are spared a slow look for a zone."""
    if not lacks_zone(first, None):
        return TimeSql("")
    zoned = f"CASE WHEN strlen({text}) <> {len(first)} THEN regexp_matches({text}, '{ZONED}') END"
    return TimeSql("", "us", may_be_date(first, None), True, zoned)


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
    if re.match(r"\s*(000[01]|9999)-", text):
        remedy = option("missing", text.strip()[:40])
        return f"which is not from 1678 to 2262: if it stands for no time, name it with {remedy}"
    if time_format:
        return f"which is not a time from 1678 to 2262 in {option('time_format', time_format)}"
    if date := re.match(r"\s*\d\d?([./-])\d\d?\1(\d{4}|\d\d)\b", text):
        mark, year = date[1], "%Y" if len(date[2]) == 4 else "%y"
        clock = ["", " %H:%M", " %H:%M:%S"][min(text.count(":"), 2)]
        clock += ".%f" if re.search(r":\d\d\.\d", text) else ""
        if re.search("(?i) [ap]m", text):
            clock = clock.replace("%H", "%I") + " %p"
        day_first, month_first = (
            mark.join([*parts, year]) + clock for parts in (("%d", "%m"), ("%m", "%d"))
        )
        return (
            "and the file does not settle which is the day and which the month: "
            f"use {option('time_format', day_first)} or {option('time_format', month_first)}"
        )
    if re.fullmatch(r"\s*[-+]?[0-9.]+([eE][-+]?[0-9]+)?\s*", text):
        return (
            "which by its size is no epoch time from 1678 to 2262: "
            f"name its unit with {option('time_format', 'ms')}, or s, us or ns"
        )
    return "which is not a clear time from 1678 to 2262: give its pattern with " + option(
        "time_format"
    )
