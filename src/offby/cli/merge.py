"""`offby merge`: saved states as one."""

import argparse

from offby.cli import options
from offby.cli.display import show
from offby.storage import check_state_target, save_state
from offby.summaries.scores import Scores
from offby.summaries.state_files import merge_files

_EXAMPLES = """examples:
  offby merge today.state
  offby merge 'shards/*.state' --save total.state
  offby merge consumer-1.state consumer-2.state --json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    help = "from --save, offby watch or offby.dumps; may be a quoted pattern"
    parser.add_argument("states", nargs="+", metavar="STATE", help=help)
    options.add_save_option(parser)
    options.add_baseline_option(parser)
    options.add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.save is not None:
        check_state_target(args.save)
    merged = merge_files(args.states)
    if args.save is not None:
        save_state(merged, args.save)
    show(
        merged if args.baseline is None else _against(merged, args.baseline), **options.output(args)
    )
    return 0


def _against(saved: object, baseline: str) -> Scores:
    try:
        return Scores.of(saved).against(baseline)
    except TypeError as error:
        raise ValueError(f"{error}, so it cannot be read against a baseline") from None
