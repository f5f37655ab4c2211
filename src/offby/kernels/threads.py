"""Sharing a large batch between threads, which last only as long as the call."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Callable
from typing import Any

MAX_THREADS = 1024

_chosen: int | None = None


def set_threads(n: int | None) -> None:
    """Have large batches use at most `n` threads. None restores the default.

    The default is the environment's `OFFBY_THREADS`, or else the cores that the process may use.
    """
    global _chosen
    _chosen = None if n is None else _checked(n, "the number of threads")


def count() -> int:
    """The most threads that one call may use."""
    if _chosen is not None:
        return _chosen
    if text := os.environ.get("OFFBY_THREADS"):
        return _checked(int(text) if text.isdecimal() else text, "OFFBY_THREADS")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _quota())


def share[T](work: Callable[[int, int], T], n: int, least: int) -> list[T]:
    """Call `work(start, stop)` on consecutive parts of `n` rows, each of at least `least`."""
    parts = 1 if n < 2 * least else min(n // least, count())
    if parts == 1:
        return [work(0, n)]
    results: list[Any] = [None] * parts
    errors: list[BaseException] = []
    waiting = list(range(parts))

    def serve() -> None:
        while not errors:
            try:
                part = waiting.pop()
            except IndexError:
                return
            try:
                results[part] = work(n * part // parts, n * (part + 1) // parts)
            except BaseException as error:
                errors.append(error)

    helpers = []
    with contextlib.suppress(RuntimeError):  # if no more threads can start, fewer do the work
        for _ in range(parts - 1):
            helper = threading.Thread(target=serve, name="offby", daemon=True)
            helper.start()
            helpers.append(helper)
    serve()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
    return results


def _checked(n: object, name: str) -> int:
    if type(n) is not int or not 1 <= n <= MAX_THREADS:
        raise ValueError(f"{name} must be a whole number from 1 to {MAX_THREADS:,}, not {n!r:.60}")
    return n


@functools.cache
def _quota() -> int:
    """A container's limit on processor time, in cores."""
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:  # noqa: PTH123 (pathlib is slow to import)
            allowed, period = map(int, file.read().split())
    except (OSError, ValueError):  # no such file, or "max"
        return MAX_THREADS
    return math.ceil(allowed / period)
