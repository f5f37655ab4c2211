"""`offby report`: the error as one HTML page."""

import argparse
import sys
from pathlib import Path

from offby.cli import options
from offby.inputs.paths import expand
from offby.inputs.text import printable
from offby.storage import is_state, replace_file

_EXAMPLES = """examples:
  offby report predictions.csv -o report.html
  offby report 'logs/*.parquet' --pred old --pred new --time t --by route -o report.html
  offby report log.csv --time t --every 1d --metric mae -o report.html
  offby report monitor.state -o report.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... [-o PAGE] [options]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="data as for 'offby score', or saved states")
    add(
        "-o",
        "--output",
        default="report.html",
        metavar="PAGE",
        help="the file to write, or - for standard output (default: report.html)",
    )
    options.add_metric_option(parser, "show these too, such as mae,p99; the first one is drawn")
    add("--every", metavar="PERIOD", help="the step of --time, such as 1d (default: to fit)")
    add(
        "--reference",
        type=int,
        metavar="N",
        help="the first rows that drift is judged against (default: a tenth)",
    )
    add(
        "--tolerance",
        type=float,
        metavar="RISE",
        help="the rise that is not yet drift (default: 0.1)",
    )
    options.add_column_options(parser)
    options.add_spelling_options(parser)


def run(args: argparse.Namespace) -> int:
    paths = expand(args.files)
    states = [path for path in paths if is_state(path)]
    if 0 < len(states) < len(paths):
        raise ValueError(f"{states[0]} is saved state, which cannot be mixed with data files")
    if args.output != "-":
        _check_target(Path(args.output))

    # Matplotlib is slow to import, and --help and mistakes should not wait for it.
    from offby.page import content, findings, sections

    report = content.from_states(paths, args) if states else content.from_data(paths, args)
    html = sections.render(report).encode()
    if args.output == "-":
        sys.stdout.buffer.write(html)
    else:
        replace_file(args.output, html)
        print(findings.headline(report), f"Wrote {printable(args.output)}", sep="\n")
    return 0


def _check_target(target: Path) -> None:
    """Refuse, before any long work, a place where writing would fail or destroy other data."""
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {target}: there is no folder {target.parent}")
    if not target.exists():
        return
    if target.is_file():
        with target.open("rb") as file:
            start = file.read(15).lower()
        if start in (b"", b"<!doctype html>") or (
            target.suffix == ".html" and not is_state(target)
        ):
            return
    raise ValueError(f"will not write over {target}: it exists and is not an HTML page")
