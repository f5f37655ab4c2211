"""Keeps Ctrl-C, and any other signal's handler, out of the middle of a change."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps each call, at 20 times the cost
import threading
from types import FrameType
from typing import Any

_NUMBERS = tuple(sorted(_signal.valid_signals()))
_holders: list["Uninterrupted"] = []


class Uninterrupted:
    """In a `with` block, a signal that has a handler in Python waits for the block's end.

    Handlers run only in the main thread, so in any other this does nothing. It costs some
    microseconds: put it around the step that changes an object, not the work that leads up to it.
    """

    def __init__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self._caught: list[tuple[int, FrameType | None]] = []
        self._is_holding = False

    def __enter__(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        if _holders and _holders[0]._is_holding:
            return
        _holders[:] = [self]
        try:
            for number, handler in zip(_NUMBERS, map(_signal.getsignal, _NUMBERS), strict=True):
                if callable(handler):
                    self._handlers[number] = handler
                    _signal.signal(number, self._catch)
        except BaseException:
            self._restore()
            raise
        self._is_holding = True

    def __exit__(self, *_: object) -> None:
        try:
            self._restore()
        finally:
            self._is_holding = False
        for number, frame in self._caught:
            self._handlers[number](number, frame)

    def _catch(self, number: int, frame: FrameType | None) -> None:
        if self._is_holding:
            self._caught.append((number, frame))
        else:
            self._handlers[number](number, frame)

    def _restore(self) -> None:
        for number, handler in self._handlers.items():
            if _signal.getsignal(number) == self._catch:
                _signal.signal(number, handler)
