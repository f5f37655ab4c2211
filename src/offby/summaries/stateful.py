"""What everything that learns from a stream shares: its lock, merging, copying and saving."""

from __future__ import annotations

from typing import Any, Self

from offby import state
from offby.kernels import native
from offby.kernels.interrupts import Uninterrupted
from offby.kernels.locks import Lock
from offby.summaries import export


class Stateful:
    """A subclass calls `Stateful.__init__` once its own attributes are set.

    It then provides the methods that start with an underscore, which all run under the lock.
    """

    ready: bool

    def __init__(self) -> None:
        self.lock, self.ready = Lock(), True

    def locked(self) -> Lock:
        """Return the lock, for a `with` block in which no other thread uses this object."""
        self._require_ready()
        return self.lock

    def fresh(self) -> Self:
        """Return an empty object with the same settings."""
        self._require_ready()
        return state.blank(type(self), self._settings())

    def reset(self) -> None:
        """Forget every sample, and keep the settings."""
        with self.locked():
            self._clear()

    def merge(self, other: Self) -> None:
        """Add all that `other` has seen, as if by one pass over both. `other` is unchanged."""
        if native.is_compiled():
            self._merge_locked(other)
        else:
            with Uninterrupted():  # even a lock is taken in several steps
                self._merge_locked(other)

    def _merge_locked(self, other: Any) -> None:
        first, second = self.locked(), Stateful.locked(self._peer(other))
        if id(first) > id(second):  # one order for all, so that two merges cannot deadlock
            first, second = second, first
        first.acquire()
        try:
            second.acquire()
            try:
                reason = self._refusal(other)
                if reason:
                    raise ValueError(f"cannot merge: {reason}")
                other = self.__copy__() if other is self else other
                if self._absorbs_at_once():
                    self._absorb(other)
                else:
                    with Uninterrupted():
                        self._absorb(other)
            finally:
                second.release()
        finally:
            first.release()

    def to_frame(self, library: export.Library = "pandas") -> Any:
        """Return the figures as a data frame: "pandas", "polars" or "arrow"."""
        with self.locked():
            columns = self._columns()
        return export.frame(columns, library)

    def __copy__(self) -> Self:
        with self.locked():
            return state.copy(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        with self.locked():
            return state.copy(self, memo)

    def __reduce__(self) -> tuple[Any, ...]:
        self._require_ready()
        return state.reduce(self)

    def _is_ready(self) -> bool:
        return self.ready if native.is_compiled() else getattr(self, "ready", False)

    def _require_ready(self) -> None:
        if not self._is_ready():
            raise RuntimeError(f"{type(self).__name__}.__init__ was not called")

    def _peer(self, other: Any) -> Any:
        """`other`, once both are known to be sound objects of one kind."""
        if type(other) is not type(self) and not (
            isinstance(other, Stateful) and state.kind(type(other)) == state.kind(type(self))
        ):
            raise ValueError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
        self._require_ready()
        Stateful._require_ready(other)
        return other

    def _columns(self) -> dict[str, Any]:
        """The frame's columns. By default they hold one row: the object's `to_dict()`."""
        figures = getattr(self, "to_dict")()  # noqa: B009 (only subclasses have it)
        return {name: [value] for name, value in figures.items()}

    def _refusal(self, other: Any) -> str:
        """Why `other`, which is of this kind, cannot be merged in, or nothing."""
        theirs = other._settings()
        for name, value in self._settings().items():
            if name not in ("on_invalid", "metrics") and value != theirs[name]:
                return f"the {name} differs: {value} and {theirs[name]}"
        return ""

    def _absorb(self, other: Any) -> None:
        raise ValueError(f"cannot merge: a {type(self).__name__} follows one stream's order")

    def _absorbs_at_once(self) -> bool:
        """Whether `_absorb`, compiled, runs no Python code once it has begun to change things."""
        return False

    def _clear(self) -> None:
        raise TypeError(f"a {type(self).__name__} cannot be reset: use fresh()")

    def _settings(self) -> dict[str, Any]:
        """The keyword arguments that build an empty object like this one."""
        raise NotImplementedError

    def _content(self) -> Any:
        """A copy of all that the object has learned, in the forms that `offby.state` lists."""
        raise NotImplementedError

    def _load(self, content: Any) -> None:
        """Fill an empty object. `content` may be forged: check it, and raise if it is unsound."""
        raise NotImplementedError
