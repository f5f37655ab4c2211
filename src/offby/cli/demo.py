"""`offby demo`: the main job, on real data that ships with the package."""

import argparse
from datetime import datetime
from importlib import resources
from pathlib import Path

from offby import score
from offby.cli import options
from offby.cli.display import show
from offby.cli.output import Row
from offby.cli.watch_output_options import seconds
from offby.metrics.text_tables import format_table

_Months = dict[datetime, Row]
_FLIGHTS = resources.files("offby") / "data" / "flights.parquet"
_MODELS = "pred_champion", "pred_challenger"
_BAR_WIDTH = 21

_OPENING = """\
Two models predict the minutes in the air of flights out of New York in 2013
(a sample of the nycflights13 data). The champion was fitted once, in January.
The challenger is refitted on the last 7 days. RMSE in minutes, by month:
"""
_CLOSING = """
To see a monitor find it as it happens:
  offby demo --live
To score it yourself:
  offby demo --copy flights.parquet
  offby score flights.parquet --pred pred_champion --time t_pred --every 1mo"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--copy", metavar="FILE", help="only write the data to a new Parquet file")
    parser.add_argument(
        "--live",
        nargs="?",
        const=60.0,
        type=seconds,
        metavar="TIME",
        help="replay the flights through a monitor, with its table and page (default: in 60s)",
    )
    parser.add_argument(
        "--notify", action="append", default=[], metavar="URL", help="with --live, send its alarms"
    )
    options.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.notify and args.live is None:
        raise ValueError("--notify needs --live")
    if args.copy is not None:
        with Path(args.copy).open("xb") as copy:
            copy.write(_FLIGHTS.read_bytes())
        return 0
    with resources.as_file(_FLIGHTS) as path:
        if args.live is not None:
            from offby.cli.demo_live import replay

            return replay(path, args.live, args.notify, args.json)
        months = score(path, pred=_MODELS, time="t_pred", every="1mo")
    if not args.json:
        rows: list[_Months] = [{row["start"]: row for row in months.to_dicts(m)} for m in _MODELS]
        print(_OPENING, _chart(*rows), "", _finding(*rows), "", sep="\n")
    show(months.rollup(every=None), args.json)
    if not args.json:
        print(_CLOSING)
    return 0


def _chart(champion: _Months, challenger: _Months) -> str:
    scale = _BAR_WIDTH / max(row["rmse"] for row in (*champion.values(), *challenger.values()))

    def bar(row: Row) -> str:
        return f"{row['rmse']:4.1f} " + "#" * round(float(row["rmse"] * scale))

    lines = ([f"{t:%B}", bar(champion[t]), bar(challenger[t])] for t in sorted(champion))
    return format_table(["month", *_MODELS], lines, labels=3)


def _finding(champion: _Months, challenger: _Months) -> str:
    worst = max(champion.values(), key=lambda row: row["rmse"])
    ratio = worst["rmse"] / challenger[worst["start"]]["rmse"]
    return (
        f"The champion goes stale. In {worst['start']:%B} it is {ratio:.1f} times as far off as "
        f"the\nchallenger, and its predictions run {worst['bias']:.0f} minutes too long on average."
    )
