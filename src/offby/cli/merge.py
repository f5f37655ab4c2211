"""`offby merge`: saved states as one."""

import argparse
from collections.abc import Sequence
from typing import Any

from offby.cli import options
from offby.cli.display import show
from offby.inputs.paths import expand
from offby.storage import check_state_target, load, save_state

_EXAMPLES = """examples:
  offby merge today.state
  offby merge 'shards/*.state' --save total.state
  offby merge consumer-1.state consumer-2.state --json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument(
        "states",
        nargs="+",
        metavar="STATE",
        help="a file or pattern of files from --save, offby watch or offby.dumps",
    )
    options.add_save_option(parser)
    options.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.save is not None:
        check_state_target(args.save)
    merged = merge_files(expand(args.states))
    if args.save is not None:
        save_state(merged, args.save)
    show(merged, args.json)
    return 0


def merge_files(paths: Sequence[str]) -> Any:
    """The states in these files as one. Only two are in memory at a time."""
    first, *others = paths
    merged = load(first)
    for path in others:
        shard = load(path)
        if type(shard) is not type(merged):
            raise ValueError(
                f"{first} holds {_content(merged)}, but {path} holds {_content(shard)}"
            )
        if not hasattr(merged, "merge"):
            raise ValueError(f"{first} holds {_content(merged)}, which cannot be merged")
        try:
            merged.merge(shard)
        except ValueError as error:
            raise ValueError(f"{first} and {path}: {error}") from error
    return merged


def _content(saved: object) -> str:
    name = type(saved).__name__
    return {
        "Errors": "one model's total",
        "Scores": "scores of several models, segments or periods",
    }.get(name, f"a {name}")
