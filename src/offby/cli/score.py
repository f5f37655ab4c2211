"""`offby score`: the error of predictions in files."""

import argparse
from pathlib import Path
from typing import Any

from offby.cli import options
from offby.cli.display import show
from offby.storage import FOLDER_MARK, check_state_target, save_state
from offby.summaries.score_table import DEFAULT_GROUPS
from offby.summaries.scoring import score

_FILES_HELP = "CSV, JSON, Parquet or a workbook: a file, folder, pattern, s3:// URL, or - (stdin)"
_GROUPS_HELP = "the most groups that --by and --every may make (default: %(default)s)"
_STATE_HELP = "remember the files here, so that the next run reads only what is new"
_EXAMPLES = """examples:
  offby score predictions.csv
  offby score 'logs/*.parquet' --true minutes --pred old --pred new
  offby score log.jsonl.gz --by route --metric mae,p95
  offby score log.csv --time t --every 1d --tz Europe/Berlin --json
  offby score forecasts.parquet --labels actuals.csv --id series --id ds
  offby score long.csv --model-field model --by horizon --sort key --csv
  offby score logs/ --by route --state logs.state
  cat today.csv | offby score - --save today.state"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... [options]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help=_FILES_HELP)
    options.add_metric_option(parser)
    options.add_period_options(parser, "split by --time into periods: 15m, 1h, 1d, 1w, 1mo, 1y")
    add("--week-start", default="monday", metavar="DAY", help="a week's first (default: monday)")
    add("--max-groups", type=int, default=DEFAULT_GROUPS, metavar="N", help=_GROUPS_HELP)
    add("--state", metavar="STATE", help=_STATE_HELP)
    options.add_save_option(parser)
    options.add_output_options(parser)
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    for path in args.files:
        if Path(path, FOLDER_MARK).is_file():
            raise ValueError(f"{path} is a monitor's state, not data: offby merge shows its scores")
    if args.save is not None:
        check_state_target(args.save)
    keywords: dict[str, Any] = options.columns(args) | {
        "every": args.every,
        "tz": args.tz,
        "week_start": args.week_start,
        "metrics": args.metric,
        "max_groups": args.max_groups,
        "blocks": args.save is not None or None,
    }
    if args.state is None:
        scores = score(args.files, **keywords)
    elif args.save is not None and Path(args.save).resolve() == Path(args.state).resolve():
        raise ValueError("--save would replace --state, which already holds the result")
    else:
        from offby.summaries.rescoring import rescore

        scores = rescore(args.files, args.state, **keywords)
    if args.save is not None:
        # Where it holds everything, a plain `Errors`, which merges with the library's own.
        is_split = scores.by or scores.every or scores.models[1:] or args.model_field
        save_state(scores if is_split or scores.plan.forecasts else scores.total(), args.save)
    show(scores, **options.output(args))
    return 0
