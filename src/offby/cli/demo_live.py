"""`offby demo --live`: the flights, replayed through a monitor as predictions and late labels."""

import argparse
import bisect
import tempfile
import time
from contextlib import nullcontext
from datetime import UTC
from pathlib import Path

import msgspec
import pyarrow.parquet as pq

from offby.cli import watch
from offby.monitor.positions import Positions
from offby.monitor.sources.base import BATCH, Notify, OneStream

_TICK_SECONDS = 0.25
_OPTIONS = """- --name flights --id flight --time t --window 7d --by carrier --pred pred_champion
--pred pred_challenger --timeout 1d --checkpoint-every 1s --metrics-port 0"""
_OPENING = """\
February to December 2013 in {:.0f} seconds. Two models predict each flight's minutes
in the air as it leaves, and its label comes when it has landed. Open the page
below, and watch the champion, which was fitted in January, drift and recover.
"""


class _Replay(OneStream):
    replayable = False
    clock_name = "flights"

    def __init__(self, path: Path, seconds: float, positions: Positions, notify: Notify) -> None:
        super().__init__("flights", positions, notify)
        self._times, self._messages = _events(path)
        self._speed = (self._times[-1] - self._times[0]) / seconds
        self._started, self._next = time.monotonic(), 0

    def read(self, limit: int = BATCH) -> list[bytes]:
        elapsed = (time.monotonic() - self._started) // _TICK_SECONDS * _TICK_SECONDS
        due = bisect.bisect(self._times, self._times[0] + elapsed * self._speed)
        start, self._next = self._next, min(due, self._next + limit)
        self.caught_up, self.ended = self._next == due, self._next == len(self._times)
        return self._messages[start : self._next]

    def owns(self, log: str) -> bool:
        return False

    def close(self) -> None:
        """It holds nothing open."""


def replay(path: Path, seconds: float, notify: list[str], as_json: bool) -> int:
    parser = argparse.ArgumentParser()
    watch.add_arguments(parser)
    if not as_json:
        print(_OPENING.format(seconds), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        args = parser.parse_args([*_OPTIONS.split(), "--state", str(Path(folder, "flights"))])
        args.notify, args.json = notify, as_json
        return watch.follow(
            args,
            lambda _, monitor, log: nullcontext([_Replay(path, seconds, monitor.positions, log)]),
            is_demo=True,
        )


def _events(path: Path) -> tuple[list[float], list[bytes]]:
    """The times and messages, in order."""
    events = []
    for flight, row in enumerate(pq.read_table(path).to_pylist()):
        predicted, landed, y_true = (row.pop(name) for name in ("t_pred", "t_label", "y_true"))
        events.append(row | {"flight": flight, "t": predicted.replace(tzinfo=UTC).timestamp()})
        if landed is not None:
            t = landed.replace(tzinfo=UTC).timestamp()
            events.append({"flight": flight, "t": t, "y_true": y_true})
    events.sort(key=lambda event: event["t"])
    return [event["t"] for event in events], list(map(msgspec.json.encode, events))
