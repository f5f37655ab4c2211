"""`offby history`: a monitor's errors, period by period."""

import argparse

from offby.cli import options
from offby.cli.display import show
from offby.inputs.text import note
from offby.monitor import Monitor
from offby.summaries.state_files import merge_files

_EXAMPLES = """examples:
  offby history eta.state
  offby history eta.state --every 1h --from 2024-05-07 --to 2024-05-08 --segments
  offby history 'consumers/*.state' --every 1mo --json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("states", nargs="+", metavar="STATE", help="from offby watch; several are merged")
    options.add_period_options(parser, "the length of a period (default: 1d)")
    options.add_span_options(parser)
    add("--segments", action="store_true", help="a line for each segment in each period")
    options.add_baseline_option(parser)
    options.add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    monitor = merge_files(args.states)
    if not isinstance(monitor, Monitor):
        raise ValueError(
            f"{args.states[0]} holds {type(monitor).__name__}, and only a monitor keeps a history: "
            "offby merge shows what it has"
        )
    if args.segments and not monitor.by:
        raise ValueError("this monitor has no segments: it ran without --by")
    history = monitor.history(args.every or "1d", start=args.start, end=args.end, tz=args.tz)
    shown = history if args.baseline is None else history.against(args.baseline)
    show(shown if args.segments else shown.rollup(by=[]), **options.output(args))
    if history.left_out:
        note(history.left_out)
    return 0
