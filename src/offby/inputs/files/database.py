"""The connection to DuckDB, and the one way that text gets into its SQL."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import duckdb

from offby.kernels import threads

if TYPE_CHECKING:
    import pyarrow as pa

BATCH_ROWS = 1 << 16
_MOST_JOINED_BYTES = 2**25

_SETTINGS: dict[str, Any] = {
    # Extensions are what would let DuckDB reach the network.
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # The cache grows with the file, and each part is read only once.
    "enable_external_file_cache": False,
}


class Refused(ValueError):
    """DuckDB could not read on. The message is its own."""


def literal(text: str) -> str:
    """`text` as an SQL string. Bound parameters would do, but they make DuckDB import pandas."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


class Database:
    def __init__(self, spill_folder: str = "") -> None:
        """Without a `spill_folder`, all its work must fit in memory."""
        self._tables: set[str] = set()
        settings: Any = _SETTINGS | {"threads": threads.count(), "temp_directory": spill_folder}
        self._helper = ThreadPoolExecutor(1)
        connection = self._helper.submit(duckdb.connect, config=settings)
        importlib.import_module("pyarrow")  # the two take equally long, and can share the time
        self._connection = connection.result()
        self._connection.execute(
            "SET TimeZone = 'UTC'; SET Calendar = 'gregorian';"
            "SET arrow_large_buffer_size = true;"
            "SET enable_progress_bar = true; SET enable_progress_bar_print = false"
        )

    def close(self) -> None:
        self._helper.shutdown()
        self._connection.close()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """On another thread, since DuckDB is deaf to Ctrl-C while a scan finds no row."""
        with _refusals():
            try:
                return self._helper.submit(self._fetch, query).result()
            except KeyboardInterrupt:
                self._connection.interrupt()
                raise

    def _fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(query).fetchall()

    def batches(self, query: str, enough: Callable[[], int]) -> Iterator["pa.RecordBatch"]:
        """DuckDB ends a batch with each file or row group, so they are joined to `enough` rows."""
        pieces, rows, size = [], 0, 0
        with _refusals():
            for piece in self._connection.sql(query).to_arrow_reader(BATCH_ROWS):
                pieces.append(piece)
                rows, size = rows + len(piece), size + piece.get_total_buffer_size()
                if rows >= enough() or size >= _MOST_JOINED_BYTES:
                    yield _joined(pieces)
                    rows = size = 0
            if rows:
                yield _joined(pieces)

    def append(self, table: str, rows: "pa.Table") -> None:
        """Add to a table, which its first rows make."""
        with _refusals():
            relation = self._connection.from_arrow(rows)
            (relation.insert_into if table in self._tables else relation.create)(table)
        self._tables.add(table)

    def share_done(self) -> float:
        """How much of the running query is behind it, from 0 to 1."""
        return max(self._connection.query_progress(), 0) / 100


def _joined(pieces: list["pa.RecordBatch"]) -> "pa.RecordBatch":
    """Empties `pieces`."""
    import pyarrow as pa

    whole = pa.concat_batches(pieces) if pieces[1:] else pieces[0]
    pieces.clear()
    return whole


@contextmanager
def _refusals() -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except UnicodeDecodeError as error:
        # A message that quotes bytes which are not UTF-8 fails to decode on its way here.
        raise Refused(error.object.decode(errors="replace")) from error
    except (duckdb.Error, pa.ArrowException, OSError, RuntimeError) as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise Refused(str(error)) from error
