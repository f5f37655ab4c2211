"""Which few slices of the rows account for a rise in the error."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from offby.inference.slices import EXACT, Column, Slices, is_number, rounded_keys
from offby.inputs.batch import Floats
from offby.inputs.keys import OVERFLOW, identity
from offby.metrics.text_tables import format_value

MOST_CAUSES = 5
_RISK = 0.01
_BINS = 40
_MOST_EDGES = 100
_LEAST_SHARE = 0.1
_LEAST_LIFT = 1.2
_ENOUGH = 0.85
_MOST_UNSEEN = 0.9  # a column with more new values than this tells the time, not a cause
_MOST_EXCESS_NOISE = 3
_ROWS, _WEIGHT, _ABSOLUTE, _SQUARED = range(4)


class Cause(NamedTuple):
    """The rows whose `column` is `value`, or is from `low` up to `high`, where None is no bound.

    `share` is its part of the rise in `metric`, which is MAE or MSE. `reference` and `current` are
    its own values of that, and `reference_rows` and `current_rows` its part of each side's weight.
    """

    model: str
    column: str
    value: Any
    low: float | None
    high: float | None
    share: float
    metric: str
    reference: float
    current: float
    reference_rows: float
    current_rows: float

    @property
    def label(self) -> str:
        """Such as `region = eu` or `10 <= age < 20`."""
        name = format_value("", self.column)
        if self.low is None and self.high is None:
            return f"{name} = {format_value('', self.value)}"
        if self.high is None:
            return f"{name} >= {self.low:.15g}"
        return ("" if self.low is None else f"{self.low:.15g} <= ") + f"{name} < {self.high:.15g}"


class _Candidate(NamedTuple):
    """`excess` is its share of the rise less its share of the rows, and `z` is how sure that is."""

    excess: float
    z: float
    members: frozenset[int]
    cause: Cause


def explain(
    reference: Slices,
    current: Slices,
    models: tuple[str, str],
    tolerance: float,
    dependence: float = 1.0,
) -> list[Cause]:
    """The causes, largest first. `dependence` is the factor by which order raises variances."""
    found: list[_Candidate] = []
    tries = 0
    for name, now in current.columns.items():
        before = reference.columns.get(name)
        if before is not None and not (before.is_id or now.is_id):
            search = _Search(name, (before, now), models)
            tries += len(search.slices)
            found += search.candidates(tolerance)
    sure = -NormalDist().inv_cdf(_RISK / max(tries, 1)) * math.sqrt(dependence)
    chosen: list[_Candidate] = []
    for one in sorted((one for one in found if one.z > sure), key=lambda one: -one.excess):
        siblings = [other for other in chosen if other.cause.column == one.cause.column]
        if len(chosen) == MOST_CAUSES or any(one.members & other.members for other in siblings):
            continue
        # Two slices that each hold the whole rise say that it lies where they meet.
        meets = not siblings and one.cause.share >= _ENOUGH and one.excess >= 0.4
        is_peer = bool(siblings) and one.excess >= siblings[0].excess / 4
        # A wide slice of another column mostly echoes those that are already named.
        is_news = not chosen or one.excess >= one.cause.share / 2
        if meets or is_peer or (is_news and sum(c.cause.share for c in chosen) < _ENOUGH):
            chosen.append(one)
    causes = [one.cause for one in chosen]

    def capped(cause: Cause) -> Cause:
        """Where the other rows improved, a column's causes share the rise between them."""
        whole = sum(other.share for other in causes if other.column == cause.column)
        return cause._replace(share=cause.share / max(whole, 1))

    return sorted(map(capped, causes), key=lambda cause: -cause.share)


class _Search:
    """One column's slices: each value, and each range of its numbers."""

    def __init__(self, name: str, columns: tuple[Column, Column], models: tuple[str, str]) -> None:
        self._name, self._model = name, models[1]
        digits = min(column.digits for column in columns)
        self._keys, self._sums = _aligned(columns, models, digits)
        self._totals = self._sums.sum(axis=2)
        self.slices: list[tuple[list[int], Any, Any]] = []
        numbers = [i for i, key in enumerate(self._keys) if is_number(key)]
        numbers.sort(key=self._keys.__getitem__)
        is_binned = digits < EXACT or not all(type(self._keys[i]) is int for i in numbers)
        is_binned &= len(numbers) > _BINS
        is_seen = self._sums[0, _ROWS] > 0
        if is_binned and len(seen := np.flatnonzero(is_seen[numbers])):
            is_seen[numbers[seen[0] : seen[-1]]] = True
        if self._sums[1, _ROWS, ~is_seen].sum() > _MOST_UNSEEN * self._totals[1, _ROWS]:
            return
        self.slices = [
            ([i], None, None)
            for i, key in enumerate(self._keys)
            if key is not OVERFLOW and not (is_binned and is_number(key))
        ]
        if len(numbers) > 2:
            self.slices += self._ranges(numbers, is_binned)

    def _ranges(self, order: list[int], is_binned: bool) -> Iterator[tuple[list[int], Any, Any]]:
        """Between edges that split the current rows evenly, with finer ones near the ends."""
        rows = self._sums[1, _ROWS, order].cumsum()
        levels = np.array([0.002, 0.005, 0.01, *np.arange(1, _BINS) / _BINS, 0.99, 0.995, 0.998])
        is_many = len(order) > _MOST_EDGES
        cuts = rows.searchsorted(levels * rows[-1]) + 1 if is_many else range(len(order))
        edges = sorted({0, *map(int, cuts), len(order)})
        bounds = [None, *(self._edge(order[i - 1], order[i]) for i in edges[1:-1]), None]
        for a, start in enumerate(edges):
            for b, stop in enumerate(edges[a + 1 :], a + 1):
                if (is_binned or stop - start > 1) and stop - start < len(order):
                    yield order[start:stop], bounds[a], bounds[b]

    def _edge(self, below: int, above: int) -> float:
        """The roundest number that parts two neighbouring values."""
        low, high = self._keys[below], self._keys[above]
        roundings = (rounded_keys([high], digits)[0] for digits in range(1, EXACT))
        return float(next((edge for edge in roundings if edge > low), high))

    @np.errstate(all="ignore")
    def candidates(self, tolerance: float) -> list[_Candidate]:
        found: list[_Candidate] = []
        if not self.slices:
            return found
        totals = self._totals[:, :, None]
        sums = np.stack([self._sums[:, :, rows].sum(axis=2) for rows, _, _ in self.slices], axis=2)
        means = self._totals / self._totals[:, [_WEIGHT]]
        rises = means[1] / means[0]
        # MAE is steadier, but a few large errors can raise RMSE and leave it where it was.
        is_squared = rises[_ABSOLUTE] <= 1 + tolerance < math.sqrt(rises[_SQUARED])
        loss, limit = (_SQUARED, (1 + tolerance) ** 2) if is_squared else (_ABSOLUTE, 1 + tolerance)
        if not rises[loss] > 1:
            return found
        usual, rows = means[0, loss], sums[:, _WEIGHT] / totals[:, _WEIGHT]
        own = sums[:, loss] / sums[:, _WEIGHT]
        # Over a column's values these add up to the rise, be it of errors or of hard rows.
        above = sums[:, loss] / totals[:, _WEIGHT] - rows * usual
        shares = (above[1] - above[0]) / (means[1, loss] - usual)
        # A rise in proportion everywhere would give a slice its share of the reference's loss.
        even = np.fmax(rows[1], sums[0, loss] / totals[0, loss])
        excess = shares.clip(None, 1) - even + 0.01 * shares.clip(None, 2)
        is_worse = (own[1] > limit * np.where(rows[0] > 0, own[0], usual)) | (rises[loss] > limit)
        is_worse &= (own[1] > usual) | (own[1] > own[0])  # not easy rows that have become rarer
        is_worse &= shares >= _LEAST_LIFT * even
        z = _sureness(sums, totals)
        for i in np.flatnonzero(is_worse & (shares >= _LEAST_SHARE) & (excess >= _LEAST_SHARE / 2)):
            members, low, high = self.slices[i]
            value = self._keys[members[0]] if low is None and high is None else None
            metric = "mse" if is_squared else "mae"
            figures = *own[:, i].tolist(), *rows[:, i].tolist()
            cause = Cause(
                self._model, self._name, value, low, high, float(shares[i]), metric, *figures
            )
            found.append(_Candidate(excess[i], z[i], frozenset(members), cause))
        return found


def _sureness(sums: Floats, totals: Floats) -> Floats:
    """By how many deviations each slice's part of all absolute error has grown."""
    parts = np.nan_to_num(sums[:, _ABSOLUTE] / totals[:, _ABSOLUTE])
    parts[0] = parts[0] if totals[0, _ABSOLUTE] else sums[0, _WEIGHT] / totals[0, _WEIGHT]
    inside, outside = sums[:, _SQUARED], totals[:, _SQUARED] - sums[:, _SQUARED]
    # Sums lack the squares of the weights, so uneven ones are taken to double the variance.
    weight = totals[:, _WEIGHT] / totals[:, _ROWS]
    weight = weight * np.where(np.isclose(weight, 1), 1, 2)
    spread = (inside * (1 - parts) ** 2 + outside * parts**2) * weight / totals[:, _ABSOLUTE] ** 2
    before, now = np.nan_to_num(spread)
    # A slice that chance left with few rows in the reference is no surer for that.
    rows = sums[:, _ROWS].sum(axis=0) / totals[:, _ROWS].sum()
    shape = np.nan_to_num(totals[0, _SQUARED] * weight[0] / totals[0, _ABSOLUTE] ** 2)
    before = np.maximum(before, rows * (1 - rows) * shape)
    # Large errors may not hide in their own noise, but a few rows prove nothing: they lie in some
    # slice of every column.
    expected = before * totals[0, _ROWS] / totals[1, _ROWS]
    is_many = sums[1, _ABSOLUTE] ** 2 >= 3 * inside[1] * weight[1]
    now = np.where(is_many & (before > 0), np.minimum(now, _MOST_EXCESS_NOISE**2 * expected), now)
    z: Floats = (parts[1] - parts[0]) / np.sqrt(before + now + 1 / totals[1, _ROWS] ** 2)
    return np.where(is_many, z, 0.0)


def _aligned(
    columns: tuple[Column, Column], models: tuple[str, str], digits: int
) -> tuple[list[Any], Floats]:
    """The values of both sides, and `[side, kind of sum, value]`."""
    places: dict[Any, int] = {}
    keys: list[Any] = []
    parts = []
    for column, model in zip(columns, models, strict=True):
        assert column.scores is not None
        cells, own = column.scores.cells(model), []
        for key in rounded_keys([cell.key[0] for cell in cells], digits):
            own.append(places.setdefault(identity(key), len(places)))
            keys += [key] * (len(places) - len(keys))
        sums = [(cell.errors.count, cell.errors.sums()) for cell in cells]
        lines = [(n, s["weight"], s["absolute_error"], s["squared_error"]) for n, s in sums]
        parts.append((np.array(own, np.int64), np.array(lines).reshape(-1, 4).T))
    found = [[np.bincount(own, line, len(keys)) for line in lines] for own, lines in parts]
    return keys, np.array(found, float)
