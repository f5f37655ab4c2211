"""Lets another thread read a large monitor without holding up its counting for long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from offby.monitor.monitor import Monitor

_TURN_SECONDS = 0.01


@contextmanager
def taking_turns(monitor: Monitor) -> Iterator[Callable[[], None]]:
    """Holds the lock, and gives a function to call between two readings.

    Once the readings have taken a turn's time, that lets go of the lock for as long as it was held.
    So all readings of a small monitor are of one moment.
    """
    lock, since = monitor.locked(), 0.0

    def make_way() -> None:
        nonlocal since
        if (held := time.monotonic() - since) > _TURN_SECONDS:
            lock.release()
            try:
                time.sleep(held)
            finally:
                lock.acquire()
            since = time.monotonic()

    with lock:
        since = time.monotonic()
        yield make_way
