"""Runs the benchmarks and prints their tables: `python -m benchmarks [NAME ...] [--write]`."""

import argparse
import importlib
import re
import subprocess
import sys
from pathlib import Path

from benchmarks import harness

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
# The page is the list: each script's table stands there between two comments.
SECTION = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="scripts in benchmarks/; default: all timed ones")
    parser.add_argument("--write", action="store_true", help=f"put the tables in docs/{PAGE.name}")
    options = parser.parse_args()
    if len(options.names) == 1 and not options.write:
        harness.show(importlib.import_module(f"benchmarks.{options.names[0]}").run())
        return
    for name in options.names or SECTION.findall(PAGE.read_text("utf-8")):
        # A process each, so that one script's threads and heap cannot slow the next.
        command = [sys.executable, "-m", "benchmarks", name]
        table = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        print(f"\n{name}\n\n{table}", flush=True)
        if options.write:
            write(name, table)


def write(name: str, table: str) -> None:
    def replace(section: re.Match[str]) -> str:
        return f"<!-- {name} -->\n{table}<!-- end -->" if section[1] == name else section[0]

    PAGE.write_text(SECTION.sub(replace, PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
