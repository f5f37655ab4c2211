"""The stretches of time that `--every` cuts rows into."""

import re

import numpy as np
from numpy.typing import NDArray

from offby.inputs import times

# The key of the rows that have no time. It is part of the saved format.
NO_TIME = -(2**62)
_DAY = 86_400_000_000
_CALENDAR = re.compile(r"([1-9][0-9]?) ?(mo|y)", re.ASCII)


class Period:
    """A fixed length such as `15m`, or calendar months or years such as `3mo`, counted from 1970.

    >>> Period("60m").name, Period("1mo").starts(np.array([40 * 86400.0])) // 86400_000_000
    ('1h', array([31]))
    """

    def __init__(self, text: str) -> None:
        if calendar := _CALENDAR.fullmatch(text):
            self._months = int(calendar[1]) * (12 if calendar[2] == "y" else 1)
            self.name = f"{self._months}mo"
        else:
            self._months, self._length = 0, times.duration(text, "--every")
            self.name = times.spell(self._length)

    def starts(self, seconds: NDArray[np.float64]) -> NDArray[np.int64]:
        """When each time's period starts, in microseconds, or `NO_TIME`."""
        missing = np.isnan(seconds)
        # Rounded, since 0.003 s is a hair under 3,000 microseconds as a float.
        ticks = np.rint(np.where(missing, 0, seconds) * 1e6).astype(np.int64)
        if self._months:
            # The calendar is slow, so it is asked once a day rather than once a row.
            days = ticks // _DAY
            first = days.min(where=~missing, initial=days.max())
            ticks = self._month_starts(np.arange(first, days.max() + 1))[
                np.maximum(days - first, 0)
            ]
        else:
            ticks = ticks // self._length * self._length
        ticks[missing] = NO_TIME
        return ticks

    def _month_starts(self, days: NDArray[np.int64]) -> NDArray[np.int64]:
        months = days.view("datetime64[D]").astype("datetime64[M]").view(np.int64)
        firsts = (months // self._months * self._months).view("datetime64[M]")
        return firsts.astype("datetime64[us]").view(np.int64)
