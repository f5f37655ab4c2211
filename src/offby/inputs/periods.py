"""The stretches of time that `every` cuts rows into."""

import re
from collections.abc import Callable
from datetime import timedelta, tzinfo

import numpy as np

from offby.inputs import coding, times, zones
from offby.inputs.coding import Coded
from offby.inputs.text import option
from offby.inputs.zones import Clock, Ticks
from offby.kernels import micros, threads

# The key of the rows that have no time. It is part of the saved format.
NO_TIME = -(2**62)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HOUR = 3_600_000_000
_DAY = 24 * _HOUR
_WEEK = 7 * _DAY
_CALENDAR = re.compile(r"([1-9][0-9]{0,3}) ?(mo)|([1-9][0-9]?) ?(y)", re.ASCII)
_LEAST_SHARE = 2**19  # rows that are worth a thread


class Period:
    """A length such as `15m` or `1w`, or calendar months or years, on the clock of the zone `tz`.

    Periods are counted from 1970. Those of up to an hour keep their length when the clock changes,
    and longer ones stretch or shrink with it. All times are microseconds since the epoch.

    >>> week = Period("7d", "Europe/Berlin")
    >>> week.name, str(week.starts(np.array([1_704_300_000_000_000])).view("M8[us]")[0])
    ('1w', '2023-12-31T23:00:00.000000')
    """

    def __init__(
        self, every: str | timedelta, tz: str | tzinfo | None = None, week_start: str = "monday"
    ) -> None:
        self.tz = zones.name_of(tz)
        self.zone = zones.named(self.tz)
        self.week_start = str(week_start).lower()
        if self.week_start not in WEEKDAYS:
            raise ValueError(f"{option('week_start')} takes a weekday, not {week_start!r:.60}")
        self._months = self._origin = 0
        if isinstance(every, str) and (calendar := _CALENDAR.fullmatch(every.strip())):
            self._months = int(calendar[1]) if calendar[1] else 12 * int(calendar[3])
            self._length = self._months * 28 * _DAY  # at the least
            self.name = f"{self._months}mo"
            if self._months >= 1200:
                raise ValueError(f"{option('every', every)} is too long: the limit is 99 years")
        else:
            try:
                self._length = times.duration(every, option("every").rstrip("="))
            except ValueError as error:
                raise ValueError(f"{error}; months and years are 1mo and 1y") from None
            self.name = times.spell(self._length)
            if self._length % _WEEK == 0:
                self.name = f"{self._length // _WEEK}w"
                self._origin = (WEEKDAYS.index(self.week_start) - WEEKDAYS.index("thursday")) * _DAY
        self.is_cut = not self._months and self._length > _DAY
        self._month = Period("1mo", self.tz) if self.is_cut else None

    def __repr__(self) -> str:
        return f"Period({self.name!r}, {self.tz!r}, {self.week_start!r})"

    def starts(self, ticks: Ticks) -> Ticks:
        """When each time's period starts, or `NO_TIME`."""
        return self._where_valid(ticks, times.VALID, lambda clock, t: self._edge(clock, t, 0))

    def ends(self, starts: Ticks) -> Ticks:
        """When the next period starts. Any time in a period will do for its start."""
        valid = range(times.VALID.start - 2 * self._length - _DAY, times.VALID.stop)
        return self._where_valid(starts, valid, lambda clock, t: self._edge(clock, t, 1))

    def instants(self, ticks: Ticks) -> Ticks:
        """When the zone's clock first shows each date or time, which is given as if in UTC."""
        return self._where_valid(ticks, times.VALID, Clock.instants)

    def pieces(self, ticks: Ticks, is_local: bool = False) -> Coded:
        """Each row's start, where a period that `is_cut` starts anew with each month."""
        ticks = np.require(ticks, np.int64, ["C", "A"])
        first, last = _extremes(ticks, times.VALID)
        if first > last:
            return Coded(np.zeros(len(ticks), np.int32), [NO_TIME])
        clock = self._clock(first, last)
        if (last - first) // self._length > max(len(ticks) // 16, 1024):  # most would be empty
            ticks = self.instants(ticks) if is_local else ticks
            return coding.column(self._where_valid(ticks, times.VALID, self._piece))
        ends = np.array([first, last])
        starts = self._all_pieces(clock, *(clock.instants(ends) if is_local else ends))
        edges = np.append(clock.local(starts - 1) + 1 if is_local else starts, last + 1)
        edges[0] = first
        shift = ((last - first) // (4 * len(edges))).bit_length()
        grid = np.arange((last - first >> shift) + 1) << shift
        guesses = (edges.searchsorted(first + grid, "right") - 1).astype(np.int32)
        codes = np.empty(len(ticks), np.int32)
        threads.share(
            lambda i, j: micros.locate(ticks[i:j], edges, guesses, shift, codes[i:j]),
            len(ticks),
            _LEAST_SHARE,
        )
        return Coded(codes, [*starts.tolist(), NO_TIME])

    def _all_pieces(self, clock: Clock, first: int, last: int) -> Ticks:
        """Found from one time in each: a period is shorter than its length only at a change."""
        probes = np.arange((last - first) // self._length + 1) * self._length + first
        probes = np.concatenate([probes, [last], clock.changes, clock.changes - 1])
        starts = self._edge(clock, probes.clip(first, last), 0)
        if self._month:
            starts = np.append(starts, self._month._all_pieces(clock, first, last))
        return np.unique(self._piece(clock, starts.clip(first, last)))

    def _piece(self, clock: Clock, ticks: Ticks) -> Ticks:
        starts = self._edge(clock, ticks, 0)
        return np.maximum(starts, self._month._edge(clock, ticks, 0)) if self._month else starts

    def _edge(self, clock: Clock, ticks: Ticks, ahead: int) -> Ticks:
        """The start of each time's period, or if `ahead` is 1, of the next."""
        if self._length > _HOUR:
            return clock.instants(self._local_edge(clock.local(ticks), ahead))
        span = clock.spans(ticks)
        edges = self._local_edge(ticks + clock.offsets[span], ahead) - clock.offsets[span]
        return edges.clip(clock.changes[span], clock.changes[span + 1])

    def _local_edge(self, local: Ticks, ahead: int) -> Ticks:
        if not self._months:
            return ((local - self._origin) // self._length + ahead) * self._length + self._origin
        months = local.view("M8[us]").astype("M8[M]").view(np.int64)
        firsts = (months // self._months + ahead) * self._months
        return firsts.view("M8[M]").astype("M8[us]").view(np.int64)

    def _clock(self, first: int, last: int) -> Clock:
        margin = self._length * 9 // 8 + 35 * _DAY  # a whole period, or a month, on each side
        return Clock(self.zone, first - margin, last + margin)

    def _where_valid(
        self, ticks: Ticks, valid: range, convert: Callable[[Clock, Ticks], Ticks]
    ) -> Ticks:
        ticks = np.require(ticks, np.int64, ["C", "A"])
        first, last = _extremes(ticks, valid)
        if first > last:
            return np.full(len(ticks), NO_TIME)
        inside = ticks.clip(first, last)
        return np.where(inside == ticks, convert(self._clock(first, last), inside), NO_TIME)


def _extremes(ticks: Ticks, valid: range) -> tuple[int, int]:
    found = threads.share(
        lambda i, j: micros.extremes(ticks[i:j], valid[0], valid[-1]), len(ticks), _LEAST_SHARE
    )
    firsts, lasts = zip(*found, strict=True)
    return min(firsts), max(lasts)
