"""The options that several commands share."""

import argparse
import math
import re
from contextlib import suppress
from dataclasses import fields
from typing import Any

from offby.inputs.preparing import COLUMNS, Layout
from offby.inputs.schema import FileOptions, Schema

_METRIC_HELP = "track only these, such as rmse,p95,pinball:0.9; the first one ranks"
_REFERENCE_HELP = "what is normal: the first days or N rows, or data or a state (default: 28d)"
TOLERANCE_HELP = "how much worse is still fine, such as 0.1 or 10%% (the default)"
_BUDGET_HELP = "at most one false episode in so long, or with --reference N in so many rows"
_ZONE_HELP = "the zone of the periods, such as Europe/Berlin (default: that of --time, or UTC)"
_QUANTILE_HELP = "a predicted quantile, such as 0.9=q90 or 0.9={model}_q90; may be repeated"
_SERIES_HELP = "what tells the series of --train apart (default: those of --by that it has)"
_FORECASTS = ("baseline", "quantiles", "train", "season", "series")
DRIFT = ("reference", "tolerance", "false_alarm_every", "drift_metric")
_TIME_FORMAT_HELP = "a pattern such as '%%d/%%m/%%Y %%H:%%M', or a unit: s, ms, us, ns, excel"


def schema(args: argparse.Namespace) -> Schema:
    return Schema.of(args.true, args.pred or Schema.preds, args.weight, args.by, args.time)


def columns(args: argparse.Namespace) -> dict[str, Any]:
    """The library's keywords for the columns and the files' spelling, of those that were given."""
    names = [
        *COLUMNS,
        *_FORECASTS,
        *(field.name for field in (*fields(Layout), *fields(FileOptions))),
    ]
    return {name: value for name in names if (value := getattr(args, name)) not in (None, [])}


def add_column_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns").add_argument
    add("--true", default=Schema.true, metavar="COL", help="the target (default: y_true)")
    add("--pred", action="append", metavar="COL", help="a model (default: y_pred); may be repeated")
    add("--weight", metavar="COL", help="each row's weight")
    add("--by", action="append", default=[], metavar="COL", help="split by this; may be repeated")
    add("--time", metavar="COL", help="each row's time")


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """The columns of files, and how the files are written."""
    add_column_options(parser)
    parser.set_defaults(true=None)  # so that a saved state or a usual pair can name it
    add = parser.add_argument_group("other layouts").add_argument
    add("--labels", action="append", metavar="FILE", help="the targets, if they are kept apart")
    add("--id", action="append", metavar="COL", help="what matches rows; may be repeated")
    add("--model-field", metavar="COL", help="names each row's model, in long format")
    add = parser.add_argument_group("forecasts").add_argument
    add("--baseline", metavar="COL", help="what relative_mae and skill are measured against")
    add("--train", action="append", metavar="FILE", help="the history that scales mase and rmsse")
    add("--season", type=int, metavar="N", help="its rows in one cycle, such as 7 (default: 1)")
    add("--series", action="append", metavar="COL", help=_SERIES_HELP)
    several: dict[str, Any] = {"action": "append", "dest": "quantiles", "type": _quantile}
    add("--quantile", metavar="LEVEL=COL", help=_QUANTILE_HELP, **several)
    add = parser.add_argument_group("for files that leave doubt").add_argument
    add("--format", choices=["csv", "json", "parquet"], help="the kind of file")
    add("--sheet", metavar="NAME", help="the sheet to read, if a workbook has several")
    add("--delimiter", metavar="CHAR", help=r"what separates cells, such as ';' or '\t'")
    add("--decimal", metavar="MARK", help="'.' or ','; the other one then groups thousands")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--skip", type=int, metavar="N", help="the number of rows above the header")
    add("--missing", action="append", metavar="TEXT", help="means missing too; may be repeated")
    add("--time-format", metavar="FORMAT", help=_TIME_FORMAT_HELP)


def _quantile(text: str) -> tuple[float, str]:
    level, _, column = text.partition("=")
    with suppress(ValueError):
        if column:
            return float(level), column
    raise argparse.ArgumentTypeError(f"'{text}' is not a level and a column, such as 0.9=q90")


def add_baseline_option(parser: argparse.ArgumentParser) -> None:
    """For the commands that read saved state."""
    help = "add relative_mae and skill, against this model"
    parser.add_argument("--baseline", metavar="MODEL", help=help)


def add_period_options(parser: argparse.ArgumentParser, help: str) -> None:
    add = parser.add_argument
    add("--every", metavar="PERIOD", help=help)
    add("--tz", metavar="ZONE", help=_ZONE_HELP)


def add_span_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a span of a monitor's history").add_argument
    add("--from", dest="start", metavar="TIME", help="its start, such as 2024-05-07T14:00")
    add("--to", dest="end", metavar="TIME", help="where it ends; that moment is left out")


def add_metric_option(parser: argparse.ArgumentParser, help: str = _METRIC_HELP) -> None:
    def listed(names: str) -> list[str]:
        return [name.strip().lower() for name in names.split(",")]

    parser.add_argument("--metric", action="extend", type=listed, metavar="NAME", help=help)


def add_drift_options(parser: argparse.ArgumentParser) -> Any:
    """Returns their group."""

    def number_or_text(text: str) -> float | str:
        is_number = re.fullmatch(r"[-+]?[0-9][0-9_]*(\.[0-9]*)?([eE][-+]?[0-9]+)?", text)
        return text if not is_number else int(text) if text.isdecimal() else float(text)

    add = (group := parser.add_argument_group("drift")).add_argument
    add("--reference", type=number_or_text, metavar="28d|N|FILE", help=_REFERENCE_HELP)
    add("--tolerance", type=share, metavar="SHARE", help=TOLERANCE_HELP)
    add("--false-alarm-every", type=number_or_text, metavar="1y|N", help=_BUDGET_HELP)
    add("--drift-metric", choices=["mae", "wape"], help="wape judges relative error (default: mae)")
    return group


def share(text: str) -> float:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a share of 0 or more, such as 0.1")
    return value


def add_save_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--save", metavar="STATE", help="also write the result to a state file")


def add_json_option(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    """For the commands that print scores."""
    add_json_option(group := parser.add_mutually_exclusive_group())
    group.add_argument("--csv", action="store_true", help="print CSV, for a spreadsheet")
    parser.add_argument("--sort", choices=["key"], help="put segments in order, not worst first")


def output(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `display.show`."""
    return {"as_json": args.json, "as_csv": args.csv, "by_key": args.sort == "key"}
