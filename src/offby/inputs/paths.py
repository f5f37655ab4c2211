"""The files that a command line names."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

STDIN = "-"


def expand(patterns: Sequence[str]) -> list[str]:
    """The files that `patterns` name. Not every shell expands them, and none does in quotes."""
    names = []
    for pattern in patterns:
        if pattern == STDIN or Path(pattern).exists():
            names.append(pattern)
        elif re.match(r"\w{2,}://", pattern):
            raise ValueError("only local files are read: download it, or pipe it in as -")
        elif matches := sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207
            names += [match for match in matches if not Path(match).is_dir()] or matches
        else:
            raise ValueError(f"{pattern}: no such file")
    for name in names:
        if name != STDIN and Path(name).is_dir():
            raise ValueError(f"{name} is a folder: name its files, as in '{Path(name, '*')}'")
    if names.count(STDIN) > 1:
        raise ValueError("standard input can be read only once")
    return names
