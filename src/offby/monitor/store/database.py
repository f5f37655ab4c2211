"""RocksDB, with its errors as `OSError` and the changes that wait for the next commit."""

import errno
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Changes = Mapping[bytes, bytes | None]  # None deletes

# Each key space has its own files, since their keys come and go in such different ways.
_CHUNKS, _BLOCKS, _EVENTS = _SPACES = "default", "blocks", "events"
_MEBIBYTE = 2**20
_READ_ATTEMPTS = 20


class Damaged(OSError):
    """What was written is not what is there."""

    def __init__(self, reason: str) -> None:
        super().__init__(errno.EIO, reason)


class Database:
    """Holds the chunks of an `Image`, blocks that are written once, and events by id."""

    def __init__(self, path: Path, *, writable: bool, is_new: bool = False) -> None:
        self._rocks = rocks = require_rocksdict()
        self.writable = writable
        access = rocks.AccessType.read_write() if writable else rocks.AccessType.read_only(False)
        options = {space: _options(rocks, space, is_new) for space in _SPACES}
        with _translated():
            self._whole = rocks.Rdict(str(path), options[_CHUNKS], options, access)
            self._spaces = {space: self._whole.get_column_family(space) for space in _SPACES}
        once = rocks.ReadOptions()
        once.fill_cache(False)  # an event is read once, and its neighbours are strangers
        self._spaces[_EVENTS].set_read_options(once)
        #: The stored events of an id, or None. It is called for each event, so it is left bare.
        self.events: Callable[[bytes], bytes | None] = self._spaces[_EVENTS].get

    @classmethod
    def reader(cls, path: Path) -> "Database":
        """The newest commit, which stays readable whatever a writer goes on to do."""
        for _ in range(_READ_ATTEMPTS):
            names = _names(path)
            # rocksdict writes a file of its own even to read, so it is given links to the rest.
            with tempfile.TemporaryDirectory() as links:
                for name in names:
                    Path(links, name).symlink_to(path.absolute() / name)
                try:
                    return cls(Path(links), writable=False)
                except OSError as error:
                    failure = type(error), str(error.strerror).replace(links, str(path))
            if names == _names(path):  # or else a writer has just replaced some
                break
        raise Damaged(failure[1]) if failure[0] is Damaged else OSError(errno.EIO, failure[1])

    def block(self, key: bytes) -> bytes:
        return _read(self._spaces[_BLOCKS], key)

    def chunks(self, keys: list[bytes]) -> list[bytes]:
        with _translated():
            found: list[bytes] = self._whole.get(keys)
        if None in found:
            raise Damaged("a block is missing")
        return found

    def snapshot(self) -> Callable[[bytes], bytes]:
        """`block`, as of now."""
        frozen = self._spaces[_BLOCKS].snapshot()
        return lambda key: _read(frozen, key)

    def write(self, chunks: Changes, blocks: Changes, events: Changes, is_whole: bool) -> None:
        """All or nothing, and on the disk when it returns. `is_whole` drops all other chunks."""
        self._write({_CHUNKS: chunks, _BLOCKS: blocks, _EVENTS: events}, is_whole)

    def copy_from(self, other: "Database") -> None:
        """Its blocks and events."""
        for space in (_BLOCKS, _EVENTS):
            changes, size = dict[bytes, bytes](), 0
            for key, value in other._spaces[space].items():
                changes[key], size = value, size + len(value) + 100
                if size > 16 * _MEBIBYTE:
                    self._write({space: changes}, False)
                    changes, size = {}, 0
            self._write({space: changes}, False)

    def _write(self, spaces: Mapping[str, Changes], drops_chunks: bool) -> None:
        batch, durable = self._rocks.WriteBatch(raw_mode=True), self._rocks.WriteOptions()
        durable.sync = True
        if drops_chunks:
            batch.delete_range(b"\0", b"\xff")
        put, delete = batch.put, batch.delete
        for space, changes in spaces.items():
            batch.set_default_column_family(self._whole.get_column_family_handle(space))
            for key in sorted(changes):  # in order, they go in several times as fast
                value = changes[key]
                delete(key) if value is None else put(key, value)
        try:
            with _translated():
                self._whole.write(batch, durable)
        finally:
            del batch, put, delete  # in a traceback, they would hold the database open

    def link_to(self, path: Path) -> None:
        """Make a database of the newest commit, which shares this one's files while it can."""
        with _translated():
            self._rocks.Checkpoint(self._whole).create_checkpoint(str(path))

    def close(self) -> None:
        """RocksDB closes as its last handle goes."""
        del self.events, self._spaces, self._whole


class Shelf:
    """What a monitor has put out of memory, which is on disk once it has been committed."""

    def __init__(self, database: Database | None = None) -> None:
        self.database = database
        self.blocks: dict[bytes, bytes | None] = {}
        self.events: dict[bytes, bytes | None] = {}
        #: Set when a read has failed, since a restart must then not use this database.
        self.damage: Damaged | None = None

    def block(self, key: bytes) -> bytes:
        with self.reading():
            return self.blocks.get(key) or self._stored().block(key)

    def frozen(self) -> Callable[[bytes], bytes]:
        """`block`, as of now, for use outside the monitor's lock."""
        waiting = dict(self.blocks)
        stored = waiting.__getitem__ if self.database is None else self.database.snapshot()
        return lambda key: waiting.get(key) or stored(key) or b""

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            with _translated():
                yield
        except Damaged as error:
            self.damage = Damaged(str(error.strerror))
            raise

    def _stored(self) -> Database:
        if self.database is None:
            raise Damaged("a block is missing")
        return self.database


def _read(source: Any, key: bytes) -> bytes:
    try:
        with _translated():
            return source[key]  # type: ignore[no-any-return]
    except KeyError:
        raise Damaged("a block is missing") from None


@contextmanager
def _translated() -> Iterator[None]:
    """rocksdict raises a bare `Exception` with RocksDB's words."""
    try:
        yield
    except Exception as error:
        if type(error) is not Exception:
            raise
        text = str(error)
        if text.endswith("not found"):
            raise Damaged("a block is missing") from None
        for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            if os.strerror(number) in text:
                raise OSError(number, os.strerror(number)) from None
        if text.startswith("IO error") and os.strerror(errno.ENOENT) not in text:
            raise OSError(errno.EIO, text) from None
        raise Damaged(text) from None


def _names(path: Path) -> set[str]:
    try:
        names = {entry.name for entry in path.iterdir()}
    except (FileNotFoundError, NotADirectoryError):
        raise Damaged(f"the folder {path.name} is missing") from None
    return {name for name in names if not name.startswith(("rocksdict", "LOG", "OPTIONS"))}


def _options(rocks: Any, space: str, is_new: bool) -> Any:
    options, table = rocks.Options(raw_mode=True), rocks.BlockBasedOptions()
    options.create_if_missing(is_new)
    options.create_missing_column_families(is_new)
    options.set_write_buffer_size(16 * _MEBIBYTE)
    options.set_max_write_buffer_number(3)
    options.set_max_total_wal_size(64 * _MEBIBYTE)  # which a restart and each reader replay
    options.set_max_background_jobs(4)  # so that a flush never waits for a compaction
    options.set_max_manifest_file_size(_MEBIBYTE)
    options.set_manifest_preallocation_size(0)
    options.set_max_log_file_size(_MEBIBYTE)
    options.set_keep_log_file_num(2)
    options.set_stats_dump_period_sec(0)
    options.set_stats_persist_period_sec(0)
    options.set_max_open_files(-1)  # so that a reader keeps the files that a writer deletes
    options.set_max_bytes_for_level_base(32 * _MEBIBYTE)
    compression = rocks.DBCompressionType
    options.set_compression_type(compression.lz4() if space == _BLOCKS else compression.none())
    table.set_block_cache(rocks.Cache(4 * _MEBIBYTE))
    if space == _EVENTS:  # most look-ups are of new ids, which the filters answer
        table.set_bloom_filter(10, False)
        options.set_memtable_prefix_bloom_ratio(0.02)
        options.set_memtable_whole_key_filtering(True)
    if space != _BLOCKS:  # each flush touches all of their range
        options.set_compaction_style(rocks.DBCompactionStyle.universal())
    options.set_block_based_table_factory(table)
    return options


def require_rocksdict() -> Any:
    try:
        import rocksdict
    except ModuleNotFoundError as error:
        raise ValueError(
            "a monitor's state needs the package rocksdict: pip install rocksdict, or use "
            "Python 3.14 if it has no build for this one"
        ) from error
    return rocksdict
