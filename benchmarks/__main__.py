"""Runs benchmarks and prints their tables: `python -m benchmarks [NAME ...]`."""

import argparse
import importlib
import subprocess
import sys

from benchmarks import harness

# Those that compare speed and take a few minutes at most.
TIMED = """per_sample batches deviances windows scores forecasts segments interfaces whole_objects
river_metrics drift files joins monitor payloads watch_join"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"scripts in benchmarks/; default: {TIMED}")
    names = parser.parse_args().names or TIMED.split()
    if len(names) == 1:
        harness.show(importlib.import_module(f"benchmarks.{names[0]}").run())
        return
    for name in names:
        print(f"\n{name}\n", flush=True)
        # A process each, so that one script's threads and heap cannot slow the next.
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)


if __name__ == "__main__":
    main()
