"""Where each sum sits in a row.

A row is `width` float64s, `hi`, and for its first `n_sums` columns a second part, `lo`:

    count | weight | terms | moments | given | nulls | left out || zoom | largest | pivots | means
    '--------------------- sums: hi + lo -----------------------''---------- only in hi ---------'

A domain is a term that is 1 for the samples that a metric takes and 0 for the rest, which are
counted as left out. A given term was computed by NumPy, and comes beside the samples. It has two
sums, its own and the weight of the samples that it takes, and a count of those left out.
A null is a null deviance and the weight of its targets, whose mean takes two columns more.
An optional column that is not tracked has the index 0.
"""

from __future__ import annotations

from collections.abc import Callable

from offby.kernels import native

Term = Callable[[float, float, float, float], float]

MAX_TERMS = 48
MAX_GIVEN = 16
MAX_NULLS = 8


class Layout:
    """Column indices for one set of metrics. Built once by a `Plan`, then shared."""

    def __init__(self) -> None:
        self.terms: list[Term] = [_no_term] * 48
        self.parameters = [0.0] * 48
        self.domains: list[Term] = [_no_term] * 48
        self.is_strict = [False] * 48  # whether a sample outside a domain can be refused
        self.null_terms: list[Term] = [_no_term] * 8
        self.null_domains: list[Term] = [_no_term] * 8
        self.null_powers = [0.0] * 8
        self.degrees = [0] * 160  # the power of the zoom that each column carries
        self.count, self.weight, self.first_term = 0, 1, 2
        self.n_terms = self.n_domains = self.n_given = self.n_nulls = 0
        self.is_default = self.has_sketch = self.has_strict_domain = False
        # Each names a sum of deviations from a pivot; the sum of their squares comes next.
        self.error = self.target = self.prediction = 0
        self.cross = self.first_given = self.first_null = self.first_left_out = self.first_mean = 0
        self.n_sums = self.width = self.first_term
        self.zoom = self.largest = 0
        # The error's pivot takes two columns, since y_pred - y_true may not fit one float.
        self.error_pivot = self.target_pivot = self.prediction_pivot = 0
        self.blank_store = native.allocate(160)
        self.blank = native.floats(self.blank_store)  # the `lo` of a row that has none

    def add_term(self, term: Term, parameter: float, degree: int) -> int:
        if self.n_terms == MAX_TERMS:
            raise ValueError(f"too many metrics: together they may need {MAX_TERMS} sums")
        self.terms[self.n_terms] = term
        self.parameters[self.n_terms] = parameter
        self.n_terms += 1
        return self._add_column(degree)

    def add_domain(self, term: Term, is_strict: bool) -> None:
        self.domains[self.n_domains], self.is_strict[self.n_domains] = term, is_strict
        self.has_strict_domain |= is_strict
        self.n_domains += 1

    def add_null(self, term: Term, domain: Term, power: float) -> None:
        k = self.n_nulls
        if k == MAX_NULLS:
            raise ValueError(f"too many metrics: d2 may be tracked for {MAX_NULLS} powers")
        self.null_terms[k], self.null_domains[k], self.null_powers[k] = term, domain, power
        self.n_nulls += 1

    def finish(self, needs: set[str], n_given: int) -> None:
        """Lay out all that follows the terms."""
        if n_given > MAX_GIVEN:
            raise ValueError(f"too many metrics: {MAX_GIVEN} of them may be your own")
        self.has_sketch = "sketch" in needs
        self.error = self._add_moments() if "error" in needs else 0
        self.target = self._add_moments() if "target" in needs else 0
        self.prediction = self._add_moments() if "prediction" in needs else 0
        self.cross = self._add_column(2) if self.prediction else 0
        self.n_given, self.first_given = n_given, self.width
        self.first_null = self.first_given + 2 * n_given
        self.first_left_out = self.first_null + 2 * self.n_nulls
        self.n_sums = self.width = self.first_left_out + self.n_domains + n_given
        self.zoom = self._add_column(0)
        self.largest = self._add_column(0) if "largest" in needs else 0
        if self.error:
            self.error_pivot = self._add_column(0)
            self._add_column(0)
        self.target_pivot = self._add_column(0) if self.target else 0
        self.prediction_pivot = self._add_column(0) if self.prediction else 0
        self.first_mean = self.width
        self.width += 2 * self.n_nulls

    def missed_domain(self, y: float, p: float) -> int:
        """The first strict domain that a sample is outside of, or -1."""
        for k in range(self.n_domains):
            if self.is_strict[k] and self.domains[k](y, p, 0.0, 0.0) == 0.0:
                return k
        return -1

    def _add_moments(self) -> int:
        self._add_column(1)
        return self._add_column(2) - 1

    def _add_column(self, degree: int) -> int:
        self.degrees[self.width] = degree
        self.width += 1
        return self.width - 1


def _no_term(y: float, p: float, parameter: float, zoom: float) -> float:
    return 0.0
