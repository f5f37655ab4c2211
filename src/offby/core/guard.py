"""The one lock that makes each call atomic.

Compiled code holds the GIL anyway, so a lock per object would let nothing more run at once, and
merging two objects could then deadlock. A compiled step that calls no Python code cannot be
interrupted, so it need not take the lock: it only checks that `depth` is 0.
"""

from __future__ import annotations

import os
import threading
import warnings

from offby.core import native


class Guard:
    """A re-entrant lock that compiled code can look at without a call."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.owner = 0
        self.entries = 0
        self.depth = 0 if native.is_compiled() else 1  # plain Python is never atomic

    def acquire(self) -> None:
        if not self.is_mine():
            self.lock.acquire()
            self.owner = native.thread_id()
        self.entries += 1
        self.depth += 1

    def release(self) -> None:
        self.depth -= 1
        self.entries -= 1
        if not self.entries:
            self.owner = 0
            self.lock.release()

    def is_mine(self) -> bool:
        return self.owner == native.thread_id()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.release()


GUARD = Guard()
COMPILED = native.is_compiled()

if not COMPILED:
    warnings.warn(
        "offby is running uncompiled, many times slower: reinstall it with a C compiler at hand",
        RuntimeWarning,
        stacklevel=2,
    )

if hasattr(os, "register_at_fork"):  # a child must not inherit a lock held by another thread
    os.register_at_fork(
        before=GUARD.acquire, after_in_parent=GUARD.release, after_in_child=GUARD.release
    )
