"""The lock that makes each call on one object atomic. An object's parts share its lock.

A compiled step that calls no Python code cannot lose the GIL, so it need not take the lock: it
only checks that `depth` is 0.
"""

from __future__ import annotations

import os
import threading
import time
import warnings

from offby.kernels import native

COMPILED = native.is_compiled()
if not COMPILED:
    warnings.warn(
        "offby is running uncompiled, many times slower: reinstall it with a C compiler at hand",
        RuntimeWarning,
        stacklevel=2,
    )

_CALLERS: list[int] = []  # a thread stands here once for each lock that it holds or waits for
_FORKERS: list[int] = []
_last_breath = 0.0


class Lock:
    """A re-entrant lock that compiled code can look at without a call."""

    def __init__(self) -> None:
        self.mutex = threading.Lock()
        self.owner = self.entries = 0
        self.depth = 0 if native.is_compiled() else 1  # plain Python is never atomic

    def acquire(self) -> None:
        me = native.thread_id()
        if self.owner != me:
            try:
                _CALLERS.append(me)
                while _FORKERS and me not in _FORKERS and _CALLERS.count(me) == 1:
                    _stand_back(me)
                self.mutex.acquire()
            except BaseException:
                _CALLERS.remove(me)
                raise
            self.owner = me
        self.entries += 1
        self.depth += 1

    def release(self) -> None:
        self.depth -= 1
        self.entries -= 1
        if not self.entries:
            me, self.owner = self.owner, 0
            self.mutex.release()
            _CALLERS.remove(me)

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.release()


def breathe() -> None:
    """Let other threads run, every few milliseconds, in a long compiled loop that needs the GIL."""
    global _last_breath
    # A waiting thread asks for the GIL only after 5 ms in which no one has released it.
    if time.monotonic() > _last_breath + 0.007:
        native.take_back(native.let_go())
        _last_breath = time.monotonic()


def _stand_back(me: int) -> None:
    _CALLERS.remove(me)
    try:
        time.sleep(0.001)
    finally:
        _CALLERS.append(me)


def _before_fork() -> None:
    """Let other threads' calls end, so that a child inherits no held lock and no half change."""
    me = native.thread_id()
    _FORKERS.append(me)
    while _CALLERS and me not in _CALLERS:
        time.sleep(0.001)


def _after_fork() -> None:
    _FORKERS.remove(native.thread_id())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_FORKERS.clear
    )
