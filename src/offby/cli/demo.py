"""`offby demo`: the main job, on real data that ships with the package."""

import argparse
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path

from offby import Errors, Scores, score
from offby.cli import options
from offby.cli.display import show
from offby.cli.output import format_table

_FLIGHTS = resources.files("offby") / "data" / "flights.parquet"
_CHAMPION, _CHALLENGER = "pred_champion", "pred_challenger"
_BAR_WIDTH = 21

_OPENING = """\
Two models predict the minutes in the air of flights out of New York in 2013
(a sample of the nycflights13 data). The champion was fitted once, in January.
The challenger is refitted on the last 7 days. RMSE in minutes, by month:
"""
_CLOSING = """
To run it yourself:
  offby demo --copy flights.parquet
  offby score flights.parquet --pred pred_champion --time t_pred --every 1mo"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--copy", metavar="FILE", help="only write the data to a new Parquet file")
    options.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.copy is not None:
        with Path(args.copy).open("xb") as copy:
            copy.write(_FLIGHTS.read_bytes())
        return 0
    with resources.as_file(_FLIGHTS) as path:
        months = score(path, pred=[_CHAMPION, _CHALLENGER], time="t_pred", every="1mo")
    if not args.json:
        print(_OPENING, _chart(months), "", _finding(months), "", sep="\n")
    show(months.rollup(every=None), args.json)
    if not args.json:
        print(_CLOSING)
    return 0


def _chart(months: Scores) -> str:
    periods = [_by_start(months, model) for model in months.models]
    scale = _BAR_WIDTH / max(errors.rmse for model in periods for errors in model.values())
    lines = [
        [
            _month(start),
            *(f"{m[start].rmse:4.1f} " + "#" * round(m[start].rmse * scale) for m in periods),
        ]
        for start in periods[0]
    ]
    return format_table(["month", *months.models], lines, labels=3)


def _finding(months: Scores) -> str:
    start, worst = max(_by_start(months, _CHAMPION).items(), key=lambda item: item[1].rmse)
    rival = _by_start(months, _CHALLENGER)[start]
    return (
        f"The champion goes stale. In {_month(start)} it is {worst.rmse / rival.rmse:.1f} times "
        "as far off as the\n"
        f"challenger, and its predictions run {worst.bias:.0f} minutes too long on average."
    )


def _by_start(months: Scores, model: str) -> dict[float, Errors]:
    return dict(sorted({start or 0.0: errors for _, start, errors in months.cells(model)}.items()))


def _month(start: float) -> str:
    return f"{datetime.fromtimestamp(start, UTC):%B}"
