"""`offby report`: the error as one HTML page."""

import argparse
import sys

from offby.cli import options
from offby.inputs.text import printable
from offby.page.writing import report

_OUTPUT_HELP = "the file to write, or - for standard output (default: report.html)"
_EXAMPLES = """examples:
  offby report predictions.csv -o report.html
  offby report 'logs/*.parquet' --pred old --pred new --time t --by route -o report.html
  offby report log.csv --time t --every 1d --tz Asia/Tokyo --metric mae -o report.html
  offby report backtest.csv --true y --pred ets --pred arima --by unique_id --metric crps
  offby report monitor.state --from 2024-05-07 --to 2024-05-08 -o report.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... [-o PAGE] [options]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="data as for 'offby score', or saved states")
    add("-o", "--output", default="report.html", metavar="PAGE", help=_OUTPUT_HELP)
    options.add_metric_option(parser, "show these too, such as mae,p99; the first one is drawn")
    options.add_period_options(parser, "the step of --time, such as 1d (default: to fit)")
    options.add_drift_options(parser)
    options.add_span_options(parser)
    add("--explain", action="store_true", help="search the other columns for where the error rose")
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    path = None if args.output == "-" else args.output
    names = ("every", "tz", "start", "end", "explain", *options.DRIFT)
    settings = {name: getattr(args, name) for name in names}
    page = report(args.files, path, metrics=args.metric, **settings, **options.columns(args))
    if path is None:
        sys.stdout.buffer.write(page.html.encode())
    else:
        print(page.headline, f"Wrote {printable(path)}", sep="\n")
    return 0
