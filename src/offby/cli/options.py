"""The options that several commands share."""

import argparse
from dataclasses import fields
from typing import Any

from offby.inputs.schema import FileOptions, Schema

_METRIC_HELP = "track only these, such as rmse,p95,pinball:0.9; the first one ranks"


def schema(args: argparse.Namespace) -> Schema:
    return Schema.of(args.true, args.pred or Schema.preds, args.weight, args.by, args.time)


def file_options(args: argparse.Namespace) -> FileOptions:
    return FileOptions(**{field.name: getattr(args, field.name) for field in fields(FileOptions)})


def columns(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords that name the columns and say how the files are written."""
    names = ["true", "weight", "by", "time", *(field.name for field in fields(FileOptions))]
    return {"pred": args.pred or Schema.preds} | {name: getattr(args, name) for name in names}


def add_zone_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tz", metavar="ZONE", help="periods follow this zone (default: the column's, or UTC)")
    add("--week-start", default="monday", metavar="DAY", help="(default: monday)")


def add_column_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns").add_argument
    add("--true", default=Schema.true, metavar="COL", help="the target (default: y_true)")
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
        metavar="NAME",
        help="such as cp1252 or utf-16 (default: utf-8)",
    )
    add("--skip", type=int, metavar="N", help="the number of rows above the header")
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
