"""From a user's data and keywords to a table that can be read, and the names of its columns."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from offby.inputs import forecasts, names
from offby.inputs.reading import Data, Table, table_of
from offby.inputs.schema import FileOptions, Schema, column_names
from offby.inputs.text import IS_COMMAND, note, option

COLUMNS = ("true", "pred", "weight", "by", "time")
FORECAST_COLUMNS = ("baseline", "quantiles", "series")
_USUAL_PAIRS = (("actual", "predicted"), ("y", "yhat"), ("target", "prediction"))


@dataclass(frozen=True)
class Layout:
    """Where the targets are, if in a table of their own, and the column that names the models."""

    labels: Data = None
    id: str | Iterable[str] | None = None
    model_field: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", () if self.id is None else column_names("id", self.id))
        if self.model_field is not None:
            column_names("model_field", [self.model_field])
        if self.labels is not None and not self.id:
            raise ValueError(f"{_flag('labels')} needs {_flag('id')}, the columns to match rows by")
        if self.id and not self:
            raise ValueError(f"{_flag('id')} needs {_flag('labels')} or {_flag('model_field')}")

    def __bool__(self) -> bool:
        return self.labels is not None or self.model_field is not None


@contextmanager
def prepared(
    data: Data,
    columns: Mapping[str, Any],
    options: FileOptions,
    layout: Layout,
    *,
    others: bool = False,
    may_have_targets: bool = False,
    needs_quantiles: bool = False,
) -> Iterator[tuple[Data, dict[str, Any]]]:
    """What to read, and `columns` with `true` and `pred` settled. In long format, `pred` is models.

    `others` is as in a `Schema`. With `may_have_targets`, data that has them is given no labels.
    With `needs_quantiles`, they are looked for by name unless they are given.
    """
    given = {n: columns[n] for n in (*COLUMNS, *FORECAST_COLUMNS) if columns.get(n) is not None}
    schema, ids = Schema.of(**given), tuple(layout.id or ())
    is_open = not ("true" in given or "pred" in given or schema.quantiles)

    def with_forecasts(schema: Schema, header: Sequence[str]) -> Schema:
        if schema.quantiles and "pred" not in given:
            schema = forecasts.with_point(schema, header)
        elif needs_quantiles and not schema.quantiles:
            schema = forecasts.with_intervals(schema, header)
        forecasts.require_columns(schema, header)
        return schema

    if distributed_by(data):
        if layout:
            raise ValueError(
                f"{_flag('labels')} and {_flag('model_field')} are not for Dask or Spark frames: "
                "join or pivot the frame with its own library"
            )
        header = list(map(str, data.columns))
        schema = _usual(schema, header, header) if is_open else schema
        yield data, _settled(with_forecasts(schema, header))
        return
    with ExitStack() as stack:
        table: Table = stack.enter_context(closing(table_of(data, options)))
        targets = table
        if layout.labels is not None and not (may_have_targets and _has_targets(table, schema)):
            targets = stack.enter_context(closing(table_of(layout.labels, options)))
        if is_open:
            sought = forecasts.flat(replace(schema, by=(*schema.by, *ids)))
            schema = _usual(schema, targets.header(sought), table.header(sought))
        if schema.is_forecast or needs_quantiles:
            sought = replace(schema, by=(*schema.by, *ids))
            schema = with_forecasts(schema, table.header(forecasts.flat(sought)))
        if targets is not table:
            from offby.inputs.joins.labels import Labelled

            table = Labelled(table, targets, ids)
        if layout.model_field is not None:
            from offby.inputs.joins.long_format import LongFormat

            wide = replace(schema, others=others)
            table = long = LongFormat(table, wide, layout.model_field, ids, stack)
            schema = replace(schema, preds=long.models)
        yield table, _settled(schema)


def distributed_by(data: Any) -> str | None:
    """The adapter that scores `data` where it lies, told without importing its library."""
    for cls in type(data).__mro__:
        module = cls.__module__
        if cls.__name__ == "DataFrame" and module.startswith(("dask", "pyspark.sql")):
            return "dask" if module.startswith("dask") else "spark"
    return None


def _settled(schema: Schema) -> dict[str, Any]:
    values = schema.true, schema.preds, schema.weight, schema.by, schema.time
    return dict(zip(COLUMNS, values, strict=True)) | schema.forecast_columns()


def _has_targets(table: Table, schema: Schema) -> bool:
    return names.has(table.header(forecasts.flat(schema)), schema.true)


def _usual(schema: Schema, targets: Iterable[str], predictions: Iterable[str]) -> Schema:
    """With the one usual pair of names that the headers have, if they have neither default."""
    trues, preds = ({names.loose(c): c.strip() for c in side} for side in (targets, predictions))
    pairs = [(trues[y], preds[p]) for y, p in _USUAL_PAIRS if y in trues and p in preds]
    if schema.true in trues or schema.preds[0] in preds or len(pairs) != 1:
        return schema
    [(true, pred)] = pairs
    message = f"found no y_true or y_pred, so using {option('true', true)} {option('pred', pred)}"
    if IS_COMMAND.get():
        note(message)
    else:
        inside = str(Path(__file__).parents[1]), contextlib.__file__.removesuffix(".py")
        warnings.warn(message, skip_file_prefixes=inside, stacklevel=2)
    return replace(schema, true=true, preds=(pred,))


def _flag(name: str) -> str:
    return option(name).rstrip("=")
