"""The `offby` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import offby
from offby.inputs.text import as_command, note

COMMANDS = {
    "score": "measure the error of predictions in files",
    "merge": "combine saved states and show the result",
    "watch": "follow a stream of events and keep its error up to date",
    "history": "show a monitor's error over time",
    "check": "fail if the error is worse than a reference",
    "report": "draw the error as one HTML page",
    "demo": "score two models on bundled flight data",
}
BAD_INPUT = 2
# The shell's convention: 128 plus the signal's number.
INTERRUPTED = 130
PIPE_CLOSED = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = _parsed(arguments or ["--help"])
        with as_command():
            code: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain of the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except (OSError, ValueError) as error:
        note(f"error: {_reason(error)}")
        return BAD_INPUT
    return code


def _parsed(arguments: list[str]) -> argparse.Namespace:
    args = _parser(arguments[0]).parse_args(arguments)
    if arguments[0] == "watch":
        from offby.cli import config, dry_run, watch_options

        if args.config is not None:
            config.fill(args, args.config, args.parser, arguments[1:])
        watch_options.require_essentials(args.parser, args)
        if args.dry_run:
            args.run = dry_run.run
    return args


def _parser(chosen: str) -> argparse.ArgumentParser:
    """A parser that knows the options of the chosen command only, since imports are slow."""
    parser = _Parser(
        prog="offby",
        description="How far off a regression model is.",
        epilog="Start with 'offby demo'. 'offby COMMAND --help' has options and examples.",
    )
    build = "compiled" if offby.COMPILED else "not compiled, so much slower"
    parser.add_argument(
        "--version", action="version", version=f"offby {offby.__version__} ({build})"
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name == chosen:
            module = importlib.import_module(f"offby.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, parser=command)
    return parser


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)
