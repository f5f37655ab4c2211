"""The options that several commands share."""

import argparse
from dataclasses import dataclass, fields
from typing import Self

_METRIC_HELP = "track only these, such as rmse,p95,pinball:0.9; the first one ranks"


@dataclass(frozen=True)
class Columns:
    """Which column of a file, or field of an event, plays which part."""

    true: str = "y_true"
    preds: tuple[str, ...] = ("y_pred",)
    weight: str | None = None
    by: tuple[str, ...] = ()
    time: str | None = None

    @property
    def numbers(self) -> tuple[str, ...]:
        return self.true, *self.preds, *([] if self.weight is None else [self.weight])

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Self:
        preds, by = (tuple(dict.fromkeys(names)) for names in (args.pred or cls.preds, args.by))
        return cls(args.true, preds, args.weight, by, args.time)


@dataclass(frozen=True)
class Spelling:
    """How files are written, where the user has said so. None leaves it to the reader."""

    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    missing: list[str] | None = None
    time_format: str | None = None

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Self:
        return cls(**{field.name: getattr(args, field.name) for field in fields(cls)})


def add_column_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns").add_argument
    add("--true", default=Columns.true, metavar="COL", help="the target (default: y_true)")
    add(
        "--pred",
        action="append",
        metavar="COL",
        help="the prediction (default: y_pred); repeat it to compare models",
    )
    add("--weight", metavar="COL", help="each row's weight")
    add("--by", action="append", default=[], metavar="COL", help="a segment; may be repeated")
    add("--time", metavar="COL", help="each row's time")


def add_spelling_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for files that leave doubt").add_argument
    add("--format", choices=["csv", "json", "parquet"], help="the kind of file")
    add(
        "--delimiter",
        type=_delimiter,
        metavar="CHAR",
        help=r"what separates cells, such as ';' or '\t'",
    )
    add(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="the decimal mark, '.' or ','; the other one then groups thousands",
    )
    add(
        "--encoding",
        type=_encoding,
        metavar="NAME",
        help="such as cp1252 or utf-16 (default: utf-8)",
    )
    add("--skip", type=_count, metavar="N", help="the number of rows above the header")
    add(
        "--missing",
        action="append",
        metavar="TEXT",
        help="one more spelling of a missing value; may be repeated",
    )
    add(
        "--time-format",
        metavar="FORMAT",
        help="a pattern such as '%%d/%%m/%%Y %%H:%%M', or a unit: s, ms, us, ns, excel",
    )


def add_metric_option(parser: argparse.ArgumentParser, help: str = _METRIC_HELP) -> None:
    parser.add_argument(
        "--metric",
        action="extend",
        type=lambda names: [name.strip().lower() for name in names.split(",")],
        metavar="NAME",
        help=help,
    )


def add_save_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--save", metavar="STATE", help="also write the result to a state file")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def _delimiter(text: str) -> str:
    mark = "\t" if text in ("\\t", "tab") else text
    if len(mark) != 1 or mark in '"\r\n':
        raise argparse.ArgumentTypeError("it must be one character, and no quote or line end")
    return mark


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no text encoding called '{name}'") from None
    return name


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of rows")
    return int(text)
