"""Batches kept on disk, and DuckDB's queries over their ids, which may outgrow memory."""

import pickle
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import IO, TYPE_CHECKING, Any

from offby.inputs import arrow
from offby.inputs.batch import Batch
from offby.inputs.joins.ids import Ids, as_text

if TYPE_CHECKING:
    from offby.inputs.files.database import Database


class Spool:
    """Its file has no name, so nothing but what was added here is ever unpickled."""

    def __init__(self) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile(prefix="offby-")  # noqa: SIM115
        self._batches = self.rows = 0

    def add(self, batch: Batch) -> None:
        pickle.dump(batch, self._file, pickle.HIGHEST_PROTOCOL)
        self._batches, self.rows = self._batches + 1, self.rows + len(batch.y_true)

    def __iter__(self) -> Iterator[Batch]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._batches))

    def beside(self, database: "Database", query: str) -> Iterator[tuple[Batch, dict[str, Any]]]:
        """Each batch with its part of a result that has a row for each of the spool's, in order."""
        import pyarrow as pa

        results = database.batches(query, lambda: 1)
        held: list[Any] = []
        for batch in self:
            n = len(batch.y_true)
            while sum(len(part) for part in held) < n:
                held.append(next(results))
            rows = pa.Table.from_batches(held)
            held = rows.slice(n).to_batches()
            yield batch, {name: arrow.to_numpy(rows[name][:n]) for name in rows.column_names}

    def close(self) -> None:
        self._file.close()


@contextmanager
def workspace() -> Iterator["Database"]:
    """A database that moves what does not fit in memory to the temporary folder."""
    from offby.inputs.files.database import Database, Refused

    with tempfile.TemporaryDirectory(prefix="offby-") as folder, closing(Database(folder)) as made:
        try:
            yield made
        except Refused as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"the ids cannot be matched: {cause:.300}") from error


def store(database: "Database", table: str, ids: Ids, columns: Mapping[str, Any]) -> None:
    """Add rows to a table. Its ids are called `i0`, `i1` and so on."""
    import pyarrow as pa

    texts = {f"i{k}": as_text(column) for k, column in enumerate(ids)}
    database.append(table, pa.table({**texts, **columns}))


def id_list(n: int) -> str:
    return ", ".join(f"i{k}" for k in range(n))
