"""Reads sources as the monitor does, but hands back their messages."""

import json
import time
from contextlib import ExitStack

from offby.monitor import Monitor
from offby.monitor.positions import Positions
from offby.monitor.sources import open_sources
from tests.monitor.servers import PATIENCE


def numbered(n, name="m"):
    return [f"{name}{i:06}" for i in range(n)]


class Follower:
    """It keeps its sources open throughout, or `restarts` from saved positions for each drain."""

    def __init__(self, *places, restarts=False, **options):
        self.places, self.restarts, self.options = list(places), restarts, options
        self.positions, self.notes = Positions(), []
        self._sources, self._stack = None, ExitStack()

    @property
    def lost(self):
        return sum(self.positions.lost.values())

    def move(self, *places):
        self.close()
        self.places = list(places)

    def restart(self):
        self.close()
        self.positions = Positions(json.loads(json.dumps(self.positions.to_list())))
        places, fields = [str(place) for place in self.places], Monitor().fields
        opening = open_sources(places, fields, self.positions, self.notes.append, **self.options)
        self._sources = self._stack.enter_context(opening)

    def streams(self):
        if self._sources is None:
            self.restart()
        for source in self._sources:
            source._scan_at = 0  # a pattern looks again at once
        return [stream for source in self._sources for stream in source.streams()]

    def drain(self, at_least=0, until=lambda: True):
        """All that there is. A broker's news takes a moment, so say what to wait for."""
        if self.restarts:
            self.restart()
        lines, deadline = [], time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            streams = self.streams()
            batch = [line for stream in streams for line in stream.read()]
            lines += [line.strip().decode() for line in batch if line.strip()]
            if not batch and all(stream.caught_up or stream.is_down for stream in streams):
                if len(lines) >= at_least and until():
                    return lines
                time.sleep(0.01)
        raise TimeoutError(f"read {len(lines)} messages; {self.notes}")

    def close(self):
        self._stack.close()
        self._sources = None
