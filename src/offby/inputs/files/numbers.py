"""Numbers as people write them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from offby.inputs.files.database import literal, literals

NAN = "'NaN'::DOUBLE"
MISSING = ("", "na", "n/a", "#n/a", "<na>", "null", "none", "nan", "nat", "\\n")
_SPACES = " \t\xa0\u202f\u2009"
_PLAIN_GROUPING = _SPACES + "'\u2019"
_MINUS = "\u2212"
_NUMERIC_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*|BOOLEAN")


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


def is_missing(cell: str, missing: Sequence[str]) -> str:
    words = literals([*MISSING, *(word.strip().lower() for word in missing)])
    return f"({cell} IS NULL OR lower({trimmed(cell)}) IN ({words}))"


def is_numeric(sql_type: str) -> bool:
    return _NUMERIC_TYPE.fullmatch(sql_type) is not None


def is_integer(sql_type: str) -> bool:
    """Of up to 64 bits."""
    return sql_type.removeprefix("U") in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")


def number_sql(cell: str, sql_type: str, notation: Notation | None, missing: Sequence[str]) -> str:
    """SQL for a cell as a DOUBLE. With no `notation`, a cell with either mark is unreadable.

    Missing text becomes NaN, which leaves NULL for the unreadable. A numeric type keeps its NULLs.
    """
    typed = is_numeric(sql_type)
    value = f"{cell}::DOUBLE" if typed else _parsed(f"{cell}::VARCHAR", notation, missing)
    if codes := [f"{literal(word)}::DOUBLE" for word in missing if _is_code(word)]:
        return f"CASE WHEN {value} IN ({', '.join(codes)}) THEN {NAN} ELSE {value} END"
    return value


def _is_code(word: str) -> bool:
    """Whether a spelling of missing is itself a number, such as -999."""
    return re.fullmatch(r"[-+]?[0-9]+\.?[0-9]*([eE][-+]?[0-9]+)?", word) is not None


def _parsed(cell: str, notation: Notation | None, missing: Sequence[str]) -> str:
    """A plain cast first. DuckDB runs the rest only on the cells that it fails on."""
    quick = f"try_cast({cell} AS DOUBLE)"
    if notation is None or notation.decimal == ",":
        pointed = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)" if notation else quick
        quick = f"CASE WHEN NOT contains({cell}, '.') THEN {pointed} END"
    careful = f"WHEN {is_missing(cell, missing)} THEN {NAN}"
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
            "name the decimal mark with --decimal . or --decimal ,"
        )
    if marks:
        return "but other cells or --decimal have another decimal mark: write them all one way"
    if re.search(r"\d", text) and not text.startswith("#"):
        return "which is not a plain number: write it without words, units or brackets"
    return "which is not a number: if it stands for a missing value, name it with --missing"
