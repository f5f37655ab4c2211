"""A random sample of a stream's errors, of bounded size whatever their scale and order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

SIZE = 100_000
_MOST_BANDS = 20
_ROWS_PER_BAND = 50


class Band(NamedTuple):
    """The rows whose predictions lie in one range."""

    low: float
    high: float
    middle: float
    bias: float
    rows: int


class Sample(NamedTuple):
    """Rows that stand for the whole stream. Their shares of its weight add up to 1."""

    y_pred: Floats
    error: Floats
    share: Floats

    def quantiles(self, values: Floats, levels: ArrayLike) -> Floats:
        return np.asarray(
            np.quantile(values, np.asarray(levels), weights=self.share, method="inverted_cdf")
        )

    def bands(self, most: int = _MOST_BANDS) -> list[Band]:
        """Ranges of the prediction that hold about equal weight, lowest first."""
        n_bands = min(max(len(self.error) // _ROWS_PER_BAND, 1), most)
        cuts = self.quantiles(self.y_pred, np.arange(1, n_bands) / n_bands)
        places = np.searchsorted(cuts, self.y_pred)
        return [self._band(places == place) for place in np.unique(places)]

    def _band(self, rows: NDArray[np.bool_]) -> Band:
        y_pred, error, share = (column[rows] for column in self)
        bias = np.average(error, weights=share)
        low, high, middle = y_pred.min(), y_pred.max(), np.median(y_pred)
        return Band(low, high, float(middle), float(bias), len(share))


class Sampler:
    """Priority sampling (Duffield, Lund and Thorup), which is unbiased under any weights.

    A row's priority is its weight over a uniform number, and the highest are kept.
    """

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._parts = [np.empty((4, 0))]
        self._held = 0
        self._threshold = 0.0

    def add(self, y_pred: Floats, error: Floats, w: Floats) -> None:
        """Rows whose error is NaN are left out."""
        with np.errstate(over="ignore"):
            priority = w / (1.0 - self._random.random(len(error)))
        rows = np.flatnonzero((priority > self._threshold) & ~np.isnan(error))
        self._parts.append(np.stack([column[rows] for column in (y_pred, error, w, priority)]))
        self._held += len(rows)
        if self._held > 2 * SIZE or len(self._parts) > 1000:
            self._thin()

    def read(self) -> Sample | None:
        self._thin()
        y_pred, error, w, _ = self._parts[0]
        if not len(w):
            return None
        w = np.maximum(w, self._threshold)
        return Sample(y_pred, error, np.maximum(w / w.sum(), np.finfo(float).tiny))

    def _thin(self) -> None:
        rows = np.concatenate(self._parts, axis=1)
        if self._held > SIZE:
            self._threshold = np.partition(rows[3], -SIZE - 1)[-SIZE - 1]
            rows = rows[:, rows[3] > self._threshold]
        self._parts, self._held = [rows], rows.shape[1]
