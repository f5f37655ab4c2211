"""Time zones: their names, and their clocks as tables."""

import re
from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from offby.inputs.text import option

Ticks = NDArray[np.int64]

_OFFSET = re.compile(r"(?:UTC)?([-+])([01]\d|2[0-3]):?([0-5]\d)?", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PROBE = 3 * 86_400  # seconds; no zone changes its clock twice in so short a time
_STRETCH = 128 * _PROBE
_FAR = 2**61


def name_of(tz: str | tzinfo | None) -> str:
    """One name for each zone: `UTC`, an offset such as `+01:00`, or that of the IANA database."""
    if isinstance(tz, tzinfo):
        # As zoneinfo, pytz and dateutil keep it.
        names = (getattr(tz, field, None) for field in ("key", "zone", "_filename"))
        name = next(filter(None, names), None) or datetime(2000, 1, 1, tzinfo=tz).strftime("%z")
        if name[:1] in "+-" and tz.utcoffset(None) is None:
            raise ValueError(f"the time zone {tz!r:.60} has no name: give {option('tz')} one")
        tz = name.rpartition("zoneinfo/")[2]
    if tz is not None and not isinstance(tz, str):
        raise TypeError(f"{option('tz')} takes a name, an offset or a tzinfo, not {tz!r:.60}")
    if tz and (offset := _OFFSET.fullmatch(tz)):
        tz = f"{offset[1]}{offset[2]}:{offset[3] or '00'}"
    return "UTC" if tz is None or tz.upper() in ("UTC", "ETC/UTC", "Z", "+00:00", "-00:00") else tz


def of_column(tz: str | tzinfo | None) -> str | None:
    """The name of a column's zone, if it has a zone and that has a name."""
    with suppress(ValueError):
        return name_of(tz) if tz else None
    return None


def named(name: str) -> tzinfo:
    """The zone that has a name from `name_of`."""
    if name == "UTC":
        return UTC
    if offset := _OFFSET.fullmatch(name):
        return timezone(
            int(offset[1] + "1") * timedelta(minutes=int(offset[2]) * 60 + int(offset[3]))
        )
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"there is no time zone {name!r:.60}: "
            f"write it as in {option('tz', 'Europe/Berlin')} or {option('tz', '+01:00')}"
        ) from None


class Clock:
    """A zone's clock from `first` to `last`. It is `offsets[i]` ahead from `changes[i]` on."""

    def __init__(self, zone: tzinfo, first: int, last: int) -> None:
        stretches = range(first // 10**6 // _STRETCH, last // 10**6 // _STRETCH + 1)
        table = [(-_FAR // 10**6, _offset(zone, stretches[0] * _STRETCH))]
        if not isinstance(zone, timezone):
            table += [change for stretch in stretches for change in _changes(zone, stretch)]
        seconds, offsets = zip(*table, strict=True)
        self.changes: Ticks = np.array([*seconds, _FAR // 10**6], np.int64) * 10**6
        self.offsets: Ticks = np.array(offsets, np.int64) * 10**6
        # The latest time that the clock has shown before each change.
        self._shown = np.maximum.accumulate(np.append(-_FAR, self.changes[1:] + self.offsets))

    def spans(self, ticks: Ticks) -> Ticks:
        """The last change at or before each instant."""
        return self.changes[1:].searchsorted(ticks, "right")

    def local(self, ticks: Ticks) -> Ticks:
        """What the clock shows, if it stood still whenever it is put back."""
        span = self.spans(ticks)
        return (ticks + self.offsets[span]).clip(self._shown[span] - 1)

    def instants(self, local: Ticks) -> Ticks:
        """When the clock first shows each time, or jumps past it."""
        span = self._shown[1:].searchsorted(local, "right")
        return (local - self.offsets[span]).clip(self.changes[span])


def _offset(zone: tzinfo, second: int) -> int:
    offset = (_EPOCH + timedelta(0, second)).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


@lru_cache(4096)
def _changes(zone: tzinfo, stretch: int) -> list[tuple[int, int]]:
    """Each change's second and new offset. zoneinfo does not list them, so they are searched."""
    probes = range(stretch * _STRETCH, (stretch + 1) * _STRETCH + 1, _PROBE)
    offsets, found = [_offset(zone, second) for second in probes], []
    for start, old, new in zip(probes, offsets, offsets[1:], strict=False):
        if new != old:
            wait = bisect_left(range(_PROBE), True, key=lambda s: _offset(zone, start + s) != old)
            found.append((start + wait, new))
    return found
