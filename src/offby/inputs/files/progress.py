"""A progress bar on standard error, for work that proves long, and only on a terminal."""

import sys
import time
from typing import TYPE_CHECKING

from offby.inputs.files.database import Database

if TYPE_CHECKING:
    import rich.progress

PATIENCE_SECONDS = 0.5


class Progress:
    def __init__(self, total_bytes: int, database: Database, is_wanted: bool) -> None:
        self._total, self._database = total_bytes, database
        self._behind = self._current = self._rows = 0
        is_shown = is_wanted and sys.stderr.isatty()
        self._due = time.monotonic() + PATIENCE_SECONDS if is_shown else float("inf")
        self._bar: rich.progress.Progress | None = None

    def begin(self, size: int) -> None:
        """Go on to the next `size` bytes."""
        self._behind, self._current = self._behind + self._current, size

    def advance(self, rows: int) -> None:
        self._rows += rows
        if time.monotonic() < self._due:
            return
        bar = self._bar or self._start()
        done = self._behind + self._current * self._database.share_done()
        done = max(done, bar.tasks[0].completed)  # a second query of the same bytes starts at 0
        bar.update(bar.task_ids[0], completed=done, description=f"{self._rows:,} rows")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _start(self) -> "rich.progress.Progress":
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        self._bar = rich.progress.Progress(console=console, transient=True, redirect_stdout=False)
        self._bar.add_task("", total=self._total)
        self._bar.start()
        return self._bar
