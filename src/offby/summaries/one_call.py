"""`offby.rmse(y_true, y_pred)` and its like: one for each metric that has no parameter."""

from typing import Protocol

from offby.inputs.numbers import Column
from offby.metrics.catalogue import RECORDS
from offby.summaries.accumulator import OnInvalid
from offby.summaries.errors import Errors


class OneCall(Protocol):
    def __call__(
        self,
        y_true: Column,
        y_pred: Column,
        w: Column | None = None,
        *,
        on_invalid: OnInvalid = "raise",
    ) -> float: ...


def function(name: str) -> OneCall:
    def measure(
        y_true: Column, y_pred: Column, w: Column | None = None, *, on_invalid: OnInvalid = "raise"
    ) -> float:
        errors = Errors(name, on_invalid=on_invalid)
        errors.update_many(y_true, y_pred, w)
        return errors.get(name)

    measure.__name__ = measure.__qualname__ = name
    measure.__module__ = "offby"  # where pickle will look for it
    measure.__doc__ = f"Return the {RECORDS[name].title} of two columns."
    return measure
