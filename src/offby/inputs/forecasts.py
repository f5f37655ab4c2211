"""The columns of a forecast that stand beside its prediction: a baseline, quantiles and series."""

import bisect
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offby.inputs import names
from offby.inputs.batch import Batch, Floats, is_valid
from offby.inputs.schema import EACH_MODEL, MIDDLE, Schema
from offby.inputs.text import IS_COMMAND, option, printable
from offby.kernels.runs import are_valid


def flat(schema: Schema) -> Schema:
    """What a reader is asked for: every column of numbers as a prediction, and series as keys."""
    if not schema.is_forecast:
        return schema
    quantiles = [name for model in schema.preds for name in _quantiles(schema, model).values()]
    baseline = [] if schema.baseline is None else [schema.baseline]
    points = [name for name in schema.preds if name != MIDDLE or not quantiles]
    preds = tuple(dict.fromkeys([*points, *quantiles, *baseline]))
    return replace(schema, preds=preds, by=schema.grain, baseline=None, quantiles=(), series=())


def sorted_out(batch: Batch, schema: Schema, read: Schema) -> Batch:
    """A batch that was read as `flat(schema)`, with each column in its part.

    A forecast that lacks one of its quantiles is invalid as a whole.
    """
    columns = dict(zip(read.preds, batch.y_preds, strict=True))
    keys = dict(zip(read.by, batch.keys, strict=True))
    y_preds, quantiles, unshown = [], [], schema.grain[len(schema.by) :]
    with np.errstate(all="ignore"):
        for model in schema.preds:
            own = {level: columns[name] for level, name in _quantiles(schema, model).items()}
            y_pred = columns[model] if model in columns else _median(own)
            for column in () if are_valid(list(own.values())) else own.values():
                y_pred = np.where(is_valid(column), y_pred, np.nan)
            y_preds.append(y_pred)
            quantiles.append(own)
    return replace(
        batch,
        y_preds=tuple(y_preds),
        keys=batch.keys[: len(schema.by)],
        baseline=None if schema.baseline is None else columns[schema.baseline],
        quantiles=tuple(quantiles) if schema.quantiles else (),
        series=tuple(keys[name] for name in schema.series),
        others={**batch.others, **{name: keys[name] for name in unshown if schema.others}},
    )


def with_point(schema: Schema, header: Sequence[str]) -> Schema:
    """Quantiles that come with no prediction have their median for one."""
    if names.has(header, schema.preds[0]):
        return schema
    if any(EACH_MODEL in name for _, name in schema.quantiles):
        raise ValueError(f"{EACH_MODEL} stands for each model: name them with {option('pred')}")
    return replace(schema, preds=(dict(schema.quantiles).get(0.5, MIDDLE),))


def with_intervals(schema: Schema, header: Sequence[str]) -> Schema:
    """With the quantiles that every model has under names such as `MODEL-lo-80`."""

    def ends(model: str) -> set[tuple[str, str]]:
        pattern = re.compile(rf"{re.escape(model)}-(lo|hi)-([0-9]{{1,2}}(?:\.[0-9]+)?)", re.I)
        return {(m[1].lower(), m[2]) for name in header if (m := pattern.fullmatch(name.strip()))}

    found = {
        round((100 + float(size) * (1 if end == "hi" else -1)) / 200, 12): f"{end}-{size}"
        for end, size in sorted(set.intersection(*map(ends, schema.preds)))
    }
    return replace(schema, quantiles=tuple((q, f"{EACH_MODEL}-{found[q]}") for q in sorted(found)))


def require_columns(schema: Schema, header: Sequence[str]) -> None:
    """A reader would blame `pred` for any of these."""
    if schema.preds[1:] and any(EACH_MODEL not in name for _, name in schema.quantiles):
        example = quantile_option(0.1, f"{EACH_MODEL}_q10")
        raise ValueError(f"each model has quantiles of its own, so name them as in {example}")
    wanted = [(name, "a quantile") for m in schema.preds for name in _quantiles(schema, m).values()]
    for name, part in [*wanted, (schema.baseline, "the baseline")]:
        if name is not None and header and not names.has(header, name):
            listed = ", ".join(printable(column, 40) for column in header[:50])
            raise ValueError(f"there is no column '{name}' for {part}; the columns are: {listed}")


def quantile_option(level: float, column: str) -> str:
    """As its caller would write it."""
    if IS_COMMAND.get():
        return option("quantile", f"{level}={column}")
    return f"quantiles={ {level: column} }"


def _quantiles(schema: Schema, model: str) -> dict[float, str]:
    return {level: name.replace(EACH_MODEL, model) for level, name in schema.quantiles}


def _median(quantiles: dict[float, Floats]) -> Floats:
    """On the line between the quantiles either side of it, or else the nearest one."""
    levels = list(quantiles)
    k = bisect.bisect(levels, 0.5)
    low, high = levels[max(k - 1, 0)], levels[min(k, len(levels) - 1)]
    if low == high:
        return quantiles[low]
    share = (0.5 - low) / (high - low)
    return (1 - share) * quantiles[low] + share * quantiles[high]
