"""Numbers as people write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from offby.inputs.files.database import literal, literals
from offby.inputs.numbers import MISSING_WORDS
from offby.inputs.schema import FileOptions
from offby.inputs.text import option

NAN = "'NaN'::DOUBLE"
_SPACES = " \t\xa0\u202f\u2009"
_PLAIN_GROUPING = _SPACES + "'\u2019"
_MINUS = "\u2212"
_NUMERIC_TYPE = re.compile(
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*|BOOLEAN|INTERVAL|duration.*"
)
_PER_SECOND = {"duration[ms]": "1e3", "duration[us]": "1e6", "duration[ns]": "1e9"}


@dataclass(frozen=True)
class Notation:
    """The decimal mark, and whether the other mark is known to group thousands."""

    decimal: str = "."
    grouped: bool = False

    @property
    def other(self) -> str:
        return "," if self.decimal == "." else "."

    @property
    def grouping(self) -> str:
        return _PLAIN_GROUPING + (self.other if self.grouped else "")

    @property
    def pattern(self) -> str:
        group = f"[{self.grouping}]"
        whole = f"[0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}"
        return f"[-+{_MINUS}]?({whole})([{self.decimal}][0-9]*)?([eE][-+]?[0-9]+)?"

    def fits(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text.strip(_SPACES)) is not None


def marks_that_fit(text: str) -> list[str]:
    """The decimal marks with which `text` is a number.

    >>> marks_that_fit("1,5"), marks_that_fit("1,234.5"), marks_that_fit("1,234")
    ([','], ['.'], ['.', ','])
    """
    return [mark for mark in ".," if Notation(mark, grouped=True).fits(text)]


def infer_notation(texts: Iterable[str]) -> Notation | None:
    """The notation that some of `texts` prove and none contradicts, if there is one."""
    proofs = {text: marks[0] for text in texts if len(marks := marks_that_fit(text)) == 1}
    if len(set(proofs.values())) != 1:
        return None
    notation = Notation(next(iter(proofs.values())))
    return Notation(notation.decimal, grouped=any(notation.other in text for text in proofs))


def trimmed(cell: str) -> str:
    return f"trim({cell}::VARCHAR, {literal(_SPACES)})"


def is_missing(cell: str, options: FileOptions) -> str:
    words = literals([*MISSING_WORDS, *(word.lower() for word in options.missing_words)])
    return f"({cell} IS NULL OR lower({trimmed(cell)}) IN ({words}))"


def is_numeric(sql_type: str) -> bool:
    return _NUMERIC_TYPE.fullmatch(sql_type) is not None


def number_sql(cell: str, sql_type: str, notation: Notation | None, options: FileOptions) -> str:
    """SQL for a cell as a DOUBLE. With no `notation`, a cell with either mark is unreadable.

    Missing text becomes NaN, which leaves NULL for the unreadable. A numeric type keeps its NULLs.
    """
    if sql_type == "INTERVAL":
        value = f"epoch({cell})"
    elif sql_type in _PER_SECOND:
        value = f"({cell} / {_PER_SECOND[sql_type]})"
    elif is_numeric(sql_type):
        value = f"{cell}::DOUBLE"
    else:
        value = _parsed(f"{cell}::VARCHAR", notation, options)
    if codes := [f"'{code}'::DOUBLE" for code in options.missing_codes]:
        return f"CASE WHEN {value} IN ({', '.join(codes)}) THEN {NAN} ELSE {value} END"
    return value


def _parsed(cell: str, notation: Notation | None, options: FileOptions) -> str:
    """A plain cast first. DuckDB runs the rest only on the cells that it fails on."""
    quick = f"try_cast({cell} AS DOUBLE)"
    if notation is None or notation.decimal == ",":
        pointed = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)" if notation else quick
        quick = f"CASE WHEN NOT contains({cell}, '.') THEN {pointed} END"
    careful = f"WHEN {is_missing(cell, options)} THEN {NAN}"
    careful += (
        f" WHEN lower({trimmed(cell)}) IN ('true', 'false') THEN {trimmed(cell)}::BOOLEAN::DOUBLE"
    )
    if notation:
        marks = literal(_MINUS + notation.decimal + notation.grouping)
        careful += (
            f" WHEN regexp_full_match({trimmed(cell)}, {literal(notation.pattern)})"
            f" THEN try_cast(translate({cell}, {marks}, '-.') AS DOUBLE)"
        )
    return f"coalesce({quick}, CASE {careful} END)"


def why_unreadable(text: str) -> str:
    marks = marks_that_fit(text) if re.search("[0-9]", text) else []
    if len(marks) == 2:
        return (
            "where the mark may start decimals or group thousands: "
            f"name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}"
        )
    if marks:
        return (
            f"but other cells or {option('decimal')} have another decimal mark: write them one way"
        )
    if re.search(r"\d", text) and not text.startswith("#"):
        return "which is not a plain number: write it without words, units or brackets"
    remedy = option("missing", text.strip()[:40])
    return f"which is not a number: if it stands for a missing value, name it with {remedy}"
