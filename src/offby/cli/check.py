"""`offby check`: is the error worse than in a reference, by more than the tolerance?"""

import argparse

from offby.cli import options
from offby.cli.output import print_csv, print_json, spread_keys
from offby.inference.check import check

WORSE = 1
_SPANS = ("start", "end", "reference_start", "reference_end")
_EXAMPLES = """exit status: 0 if ok or unsure, 1 if worse, 2 on bad input or with nothing to judge

examples:
  offby check today.csv --reference last_month.parquet --by route
  offby check today.csv --reference last_month.parquet --explain
  offby check validation.csv --reference training.csv --tolerance 25%
  offby check 'shards/*.state' --reference baseline.state --json
  offby check eta.state --from 2024-05-07 --reference eta.state --reference-to 2024-05-01"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CURRENT... --reference REFERENCE... [options]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("current", nargs="+", metavar="CURRENT", help="data files, or saved states to merge")
    add("--reference", nargs="+", required=True, help="likewise, from when the model was good")
    add(
        "--tolerance", type=options.share, default=0.1, metavar="SHARE", help=options.TOLERANCE_HELP
    )
    add("--strict", action="store_true", help="also fail on a rise that chance can explain")
    add("--explain", action="store_true", help="search the other columns for where the error rose")
    options.add_metric_option(parser, "judge by these, such as p95,mape (default: rmse,mae)")
    options.add_output_options(parser)
    options.add_span_options(parser)
    add("--reference-from", dest="reference_start", metavar="TIME", help="the reference's span")
    add("--reference-to", dest="reference_end", metavar="TIME", help="where that ends")
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    columns = options.columns(args)
    columns |= {name: getattr(args, name) for name in (*_SPANS, "strict", "explain")}
    verdict = check(args.current, args.reference, args.tolerance, args.metric, **columns)
    if args.sort == "key":
        verdict = verdict.by_key()
    if args.json:
        print_json(verdict.to_dicts())
    elif args.csv:
        rows = [
            {"is_total": "key" not in row and "slice" not in row} | row
            for row in verdict.to_dicts()
        ]
        print_csv(spread_keys(rows, verdict.by))
    else:
        print(verdict)
    return 0 if verdict.ok else WORSE
