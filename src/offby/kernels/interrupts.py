"""Keeps Ctrl-C, and any other signal's handler, out of the middle of a change.

A handler runs only between two steps of Python code, so a compiled change that calls none is safe
as it is. Blocking the signals would not do: another thread would take them for the main one.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` wraps each call, at 20 times the cost
import ctypes
import os
import threading
from types import FrameType
from typing import Any

_NUMBERS = tuple(sorted(_signal.valid_signals()))
_sigaction = ctypes.PyDLL(None).sigaction if os.name == "posix" else None
_Action = ctypes.c_int64 * 32  # room for a `struct sigaction`, which is only handed back
_holders: list[Uninterrupted] = []


class Uninterrupted:
    """In a `with` block, a signal that has a handler in Python waits for the block's end.

    Handlers run only in the main thread, so in any other this does nothing. It costs some
    microseconds: put it around the step that changes an object, not the work that leads up to it.
    """

    def __init__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self._actions: dict[int, Any] = {}
        self._caught: dict[int, FrameType | None] = {}
        self._raised: BaseException | None = None
        self._is_holding = False

    def __enter__(self) -> None:
        if _holders or threading.get_ident() != threading.main_thread().ident:
            return
        try:
            getsignal = _signal.getsignal
            for number in _NUMBERS:
                handler = getsignal(number)
                if callable(handler):
                    self._take_over(number, handler)
        except BaseException:
            self._restore()
            raise
        self._is_holding = True
        _holders.append(self)

    def enter_late(self) -> None:
        """`__enter__` for compiled code in mid-change: what a handler raises here waits too."""
        while True:
            try:
                self.__enter__()
            except BaseException as error:
                self._raised = self._raised or error
            else:
                return

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._is_holding:
            _holders.clear()
            try:
                self._restore()
            finally:
                self._is_holding = False
                self._deliver()
        if self._raised is not None:
            raise self._raised

    def _take_over(self, number: int, handler: Any) -> None:
        if _sigaction is not None:
            action = _Action()
            _sigaction(number, None, action)
            self._actions[number] = action
        self._handlers[number] = handler
        self._install(number, self._catch)

    def _install(self, number: int, handler: Any) -> None:
        """Python also resets the system's handler, where a library such as Polars has its own."""
        try:
            _signal.signal(number, handler)
        finally:
            if _sigaction is not None:
                _sigaction(number, self._actions[number], None)

    def _catch(self, number: int, frame: FrameType | None) -> None:
        if self._is_holding:
            self._caught[number] = frame
        else:
            self._handlers[number](number, frame)

    def _restore(self) -> None:
        try:
            for number, handler in self._handlers.items():
                if _signal.getsignal(number) == self._catch:
                    self._install(number, handler)
        except BaseException:  # from a handler that is back already
            self._restore()
            raise

    def _deliver(self) -> None:
        """Run each signal's handler, even if an earlier one raises."""
        if self._caught:
            number = next(iter(self._caught))
            try:
                self._handlers[number](number, self._caught.pop(number))
            finally:
                self._deliver()
