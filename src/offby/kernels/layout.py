"""Where each sum sits in a row.

A row is `width` float64s, `hi`, and for its first `n_sums` columns a second part, `lo`:

    count | weight | terms ... | moments ... | zero targets || zoom | largest | pivots ...
    '------------------ sums: hi + lo ----------------------''------- only in hi -------'

An optional column that is not tracked has the index 0.
"""

from __future__ import annotations

from collections.abc import Callable

from offby.kernels import native

Term = Callable[[float, float, float, float], float]

MAX_TERMS = 40
MAX_WIDTH = 64


class Layout:
    """Column indices for one set of metrics. Built once by `metrics.plan`, then shared."""

    def __init__(self) -> None:
        self.terms: list[Term] = [_no_term] * 40
        self.parameters = [0.0] * 40
        self.degrees = [0] * 64  # the power of the zoom that each column carries
        self.count, self.weight, self.first_term = 0, 1, 2
        self.n_terms = 0
        self.is_default = False
        # Each names a sum of deviations from a pivot; the sum of their squares comes next.
        self.error = self.target = self.prediction = 0
        self.cross = 0
        self.zeros = 0
        self.n_sums = self.width = self.first_term
        self.zoom = self.largest = 0
        # The error's pivot takes two columns, since y_pred - y_true may not fit one float.
        self.error_pivot = self.target_pivot = self.prediction_pivot = 0
        self.blank_store = native.allocate(MAX_WIDTH)
        self.blank = native.floats(self.blank_store)  # the `lo` of a row that has none

    def add_term(self, term: Term, parameter: float, degree: int) -> int:
        if self.n_terms == MAX_TERMS:
            raise ValueError(f"too many metrics: together they may need {MAX_TERMS} sums")
        self.terms[self.n_terms] = term
        self.parameters[self.n_terms] = parameter
        self.n_terms += 1
        return self._add_column(degree)

    def finish(self, needs: set[str]) -> None:
        """Lay out all that follows the terms."""
        self.error = self._add_moments() if "error" in needs else 0
        self.target = self._add_moments() if "target" in needs else 0
        self.prediction = self._add_moments() if "prediction" in needs else 0
        self.cross = self._add_column(2) if self.prediction else 0
        self.zeros = self._add_column(0) if "zeros" in needs else 0
        self.n_sums = self.width
        self.zoom = self._add_column(0)
        self.largest = self._add_column(0) if "largest" in needs else 0
        if self.error:
            self.error_pivot = self._add_column(0)
            self._add_column(0)
        self.target_pivot = self._add_column(0) if self.target else 0
        self.prediction_pivot = self._add_column(0) if self.prediction else 0

    def _add_moments(self) -> int:
        self._add_column(1)
        return self._add_column(2) - 1

    def _add_column(self, degree: int) -> int:
        self.degrees[self.width] = degree
        self.width += 1
        return self.width - 1


def _no_term(y: float, p: float, parameter: float, zoom: float) -> float:
    return 0.0
