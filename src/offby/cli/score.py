"""`offby score`: the error of predictions in files."""

import argparse
from contextlib import closing

from offby.cli import options
from offby.cli.display import show
from offby.inputs.reading import read_batches
from offby.storage import check_state_target, save_state
from offby.summaries.grouped import MAX_KEYS
from offby.summaries.scores import MAX_GROUPS, Scores

_EXAMPLES = """examples:
  offby score predictions.csv
  offby score 'logs/*.parquet' --true minutes --pred old --pred new
  offby score log.jsonl.gz --by route --metric mae,p95
  offby score log.csv --time t --every 1d --json
  cat today.csv | offby score - --save today.state"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... [options]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, JSON Lines or Parquet: a file, a pattern, or - for standard input",
    )
    options.add_metric_option(parser)
    add("--every", metavar="PERIOD", help="split by --time into periods: 15m, 1h, 1d, 1mo, 1y")
    add(
        "--max-groups",
        type=int,
        default=MAX_GROUPS,
        metavar="N",
        help=f"the most groups that --by and --every may make (default: {MAX_GROUPS})",
    )
    options.add_save_option(parser)
    options.add_json_option(parser)
    options.add_column_options(parser)
    options.add_spelling_options(parser)


def run(args: argparse.Namespace) -> int:
    columns = options.schema(args)
    if (columns.time is None) != (args.every is None):
        raise ValueError("--time and --every go together, as in --time t --every 1d")
    if not 0 < args.max_groups <= MAX_KEYS:
        raise ValueError(f"--max-groups must be from 1 to {MAX_KEYS:,}")
    if args.save is not None:
        check_state_target(args.save)
    scores = Scores(columns.preds, columns.by, args.every, args.metric, args.max_groups)
    with closing(read_batches(args.files, columns, options.file_options(args))) as batches:
        for batch in batches:
            scores.update(batch)
    if args.save is not None:
        save_state(scores.simplest(), args.save)
    show(scores, args.json)
    return 0
