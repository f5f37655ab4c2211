"""All that a monitor has in memory, as chunks of which a commit writes only the new ones.

The list of chunks is cut into chunks in turn, until it is short enough for the root.
"""

import json
import struct
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_128_intdigest as digest_of

from offby import state
from offby.monitor.store.chunks import cut
from offby.monitor.store.database import Damaged, Database

ROOT = b"root"
_MOST_IN_ROOT = 32
_key = struct.Struct(">cq").pack


class Image:
    """Knows which chunks a database has. One that knows nothing replaces them all."""

    def __init__(self, commit: int = 0) -> None:
        self.commit = commit
        self._numbers: dict[int, int] = {}  # by digest
        self._next = 0

    @property
    def is_blank(self) -> bool:
        return not self._numbers

    def changes(self, tree: Any) -> dict[bytes, bytes | None]:
        """What the next commit must write. If that fails, this image is of no more use."""
        header, *data = state.encoded(tree)
        before, self._numbers = self._numbers, {}
        changes: dict[bytes, bytes | None] = {}
        numbers, depth = self._place(header, 1, before, changes), 0
        while data:
            numbers += self._place(data.pop(0), 8, before, changes)
        while len(numbers) > _MOST_IN_ROOT:
            numbers, depth = self._place(numbers.tobytes(), 8, before, changes), depth + 1
        changes |= {_key(b"c", number): None for number in before.values()}
        self.commit += 1
        root = {"format": state.VERSION, "commit": self.commit, "header": len(header)}
        root |= {"depth": depth, "next": self._next}
        changes[ROOT] = json.dumps(root | {"chunks": numbers.tolist()}).encode()
        return changes

    def read(self, database: Database, metrics: Iterable[Any], to_write: bool) -> Any:
        """The tree of the newest commit."""
        root = json.loads(database.chunks([ROOT])[0])
        state.require_known(root["format"])
        self.commit, self._next, numbers = root["commit"], root["next"], root["chunks"]
        for _ in range(root["depth"]):
            numbers = np.frombuffer(self._joined(database, numbers, to_write), "<i8").tolist()
        whole = memoryview(self._joined(database, numbers, to_write))
        try:
            size = root["header"]
            return state.decoded(root["format"], whole[:size], whole[size:], metrics)
        except ValueError as error:
            raise Damaged(str(error)) from error

    def _place(
        self, part: Any, stride: int, before: dict[int, int], changes: dict[bytes, bytes | None]
    ) -> array[int]:
        """The numbers of a part's chunks. Those that are still in use leave `before`."""
        view, known, numbers, start = memoryview(part), self._numbers, array("q"), 0
        for end in cut(view, stride):
            digest = digest_of(view[start:end])
            number = before.pop(digest, None) or known.get(digest)
            if number is None:
                number = self._next = self._next + 1
                changes[_key(b"c", number)] = bytes(view[start:end])
            known[digest], start = number, end
            numbers.append(number)
        return numbers

    def _joined(self, database: Database, numbers: Sequence[int], to_write: bool) -> bytearray:
        whole = bytearray()
        for start in range(0, len(numbers), 4096):
            some = numbers[start : start + 4096]
            chunks = database.chunks([_key(b"c", number) for number in some])
            if to_write:
                self._numbers.update(zip(map(digest_of, chunks), some, strict=True))
            whole += b"".join(chunks)
        return whole
