"""The arguments of `update` and `update_many`, checked before anything is counted."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from offby.inputs import coding, numbers, pairing, times
from offby.monitor.settings import Fields


def per_model(fields: Fields, y_pred: Any, key: Any, model: Any) -> Sequence[Any]:
    """`y_pred` as one entry for each model."""
    models = fields.schema.preds
    if key is not None and not fields.schema.by:
        raise TypeError("key= needs a monitor with segments: pass by=")
    if (model is None) != (fields.model_field is None):
        raise TypeError("pass model= if the monitor has a model_field=, and only then")
    values: Sequence[Any] = y_pred
    if type(y_pred) is float or not (len(models) > 1 or isinstance(y_pred, Mapping)):
        values = (y_pred,)
    elif isinstance(y_pred, Mapping) or hasattr(y_pred, "columns"):
        try:
            values = [y_pred[name] for name in models]
        except KeyError as error:
            raise ValueError(f"y_pred has nothing for the model {error}") from None
    elif isinstance(y_pred, np.ndarray) and y_pred.ndim > 1:
        raise ValueError("y_pred must be a mapping or a list of columns, not a matrix")
    if len(values) != len(models):
        raise ValueError(f"y_pred must have one entry for each of {list(models)}")
    return values


def fitting_key(fields: Fields, key: Any) -> Any:
    """A plain key, which must have a part for each `by` field, or be None for all of them."""
    width = len(fields.schema.by)
    if type(key) is not tuple:
        if width > 1 and key is not None:
            raise ValueError(
                f"key must be a tuple with a part for each of {list(fields.schema.by)}"
            )
        return (None,) * width if width > 1 else key
    if width > 1 and len(key) != width:
        raise ValueError(f"key must be a tuple with a part for each of {list(fields.schema.by)}")
    return key


def checked_columns(
    fields: Fields, y_true: Any, y_pred: Any, w: Any, key: Any, model: Any, t: Any
) -> tuple[Any, list[Any], Any, list[Any] | None, list[Any] | None, Any]:
    """The targets, predictions, weights, keys, models and times. NaN is the time of arrival."""
    given = per_model(fields, y_pred, key, model)
    for column in given:
        pairing.require_same_order(y_true, column, "y_pred")
    for name, column in [("w", w), ("key", key), ("model", model), ("t", t)]:
        pairing.require_same_order(y_true, column, name)
    targets = numbers.column(y_true, "y_true")
    y_preds, n = [numbers.column(column, "y_pred") for column in given], len(targets)
    weights = np.ones(n) if w is None else numbers.column(w, "w")
    ticks = np.full(n, math.nan) if t is None else times.column(t, False)[0].astype(float)
    if key is None and fields.schema.by:
        raise TypeError("a monitor with segments needs key=")
    keys = None if key is None else _listed(key)
    if keys is not None and len(fields.schema.by) > 1:
        keys = [fitting_key(fields, one) for one in keys]
    versions = None
    if model is not None:
        versions = [model] * n if isinstance(model, str | int) else _listed(model)
    named = [("w", weights), ("t", ticks), ("key", keys), ("model", versions)]
    for name, column in [*named, *[("y_pred", column) for column in y_preds]]:
        if column is not None and len(column) != n:
            raise ValueError(f"y_true has {n} values but {name} has {len(column)}")
    return targets, y_preds, weights, keys, versions, ticks


def _listed(column: Any) -> list[Any]:
    coded = coding.column(column)
    return coding.keys_at(coded, np.arange(len(coded.codes)))
