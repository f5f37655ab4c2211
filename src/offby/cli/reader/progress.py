"""A progress bar on standard error, for work that proves long, and only on a terminal."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from offby.cli.reader.database import Database

if TYPE_CHECKING:
    import rich.progress

PATIENCE_SECONDS = 0.5


class Progress:
    def __init__(self, names: Sequence[str], database: Database) -> None:
        self._sizes = [Path(name).stat().st_size if Path(name).is_file() else 1 for name in names]
        self._database = database
        self._files = self._bytes = self._rows = 0
        self._due = time.monotonic() + PATIENCE_SECONDS if sys.stderr.isatty() else float("inf")
        self._bar: rich.progress.Progress | None = None

    def advance(self, rows: int) -> None:
        self._rows += rows
        if time.monotonic() < self._due:
            return
        bar = self._bar or self._start()
        done = self._bytes + self._sizes[self._files] * self._database.share_done()
        bar.update(bar.task_ids[0], completed=done, description=f"{self._rows:,} rows")

    def finish_file(self) -> None:
        self._bytes += self._sizes[self._files]
        self._files += 1

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _start(self) -> "rich.progress.Progress":
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        self._bar = rich.progress.Progress(console=console, transient=True, redirect_stdout=False)
        self._bar.add_task("", total=sum(self._sizes))
        self._bar.start()
        return self._bar
