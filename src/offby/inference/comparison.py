"""Several models on one stream: a ranking, paired differences, and a winner once there is one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inference import batches
from offby.inference.intervals import HEAVY_TAILS, Interval, Intervals
from offby.inference.losses import Loss
from offby.inputs import coding, keys, numbers, pairing, times
from offby.inputs.keys import OVERFLOW
from offby.kernels import native, samples
from offby.kernels.interrupts import Uninterrupted
from offby.summaries.accumulator import counter
from offby.summaries.stateful import Stateful

if TYPE_CHECKING:
    from offby.inputs.keys import Key
    from offby.inputs.numbers import Column, Number
    from offby.kernels.samples import Samples
    from offby.metrics.record import Metric
    from offby.summaries.accumulator import OnInvalid

MAX_MODELS = 32
MAX_SEGMENTS = 100_000

_NAN = float("nan")
_HEAVY_LOSS = "a few large losses dominate, so the uncertainty of their mean cannot be estimated"


class Comparison(Stateful):
    """Compares models sample by sample. A sample that is invalid for one is skipped for all.

    Comparison(models, *, loss='absolute', level=0.95, on_invalid='raise')

    All the intervals hold together, at every reading, in `level` of streams. `loss` may also be
    any metric that is a mean loss, such as "pinball:0.9". A `key` names a sample's segment.

    >>> import numpy as np
    >>> noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> comparison = Comparison(["old", "new"])
    >>> comparison.update_many(np.zeros(5000), {"old": noise[0], "new": 0.8 * noise[1]})
    >>> comparison.winner
    'new'
    """

    models: tuple[str, ...]

    def __init__(
        self,
        models: Iterable[str],
        *,
        loss: str | Metric = "absolute",
        level: float = 0.95,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        names = (models,) if isinstance(models, str) else tuple(models)
        if not all(isinstance(name, str) for name in names):
            raise TypeError("models must be the models' names, as strings")
        if not 2 <= len(names) <= MAX_MODELS or len(set(names)) < len(names):
            raise ValueError(f"models must be 2 to {MAX_MODELS} different names")
        measure = Loss(loss, on_invalid)
        members = _members(len(names), level, on_invalid, measure)
        if self._is_ready():
            raise RuntimeError("__init__ was called twice; use fresh() for an empty comparison")
        self.members, self.measure = members, measure  # the members have the samples with no key
        self.column = batches.SQUARED if measure.name == "mse" else batches.ABSOLUTE
        self.loss, self.n_skipped = loss, 0
        self.models = names
        self.parts: dict[Key, Comparison] = {}
        self.pooled: tuple[Intervals, ...] | None = None  # of all samples, until the next change
        Stateful.__init__(self)

    def update(
        self,
        y_true: Number,
        y_preds: Mapping[str, Number] | Iterable[Number],
        w: Number = 1.0,
        key: Any = ...,
    ) -> None:
        """Add one sample, with a prediction for each model: by name, or in the models' order."""
        given = self._in_order(y_preds)
        y, weight = numbers.number(y_true, "y_true", -1), numbers.number(w, "w", -1)
        if key is ...:
            self._add(y, given, weight)
            return
        key = keys.plain(key)
        with self.lock:
            part: Comparison = self._part(key)
            part._add(y, given, weight)
            self._keep(key, part)

    def update_many(self, y_true: Column, y_preds: Any, w: Column = None, key: Any = None) -> None:
        """Add a batch. `y_preds` has a column for each model: by name, or in the models' order.

        `key` is a column, or a tuple of columns. Only the order within a segment then matters.
        """
        given = self._in_order(y_preds)
        for name, other in [*zip(self.models, given, strict=True), ("w", w)]:
            pairing.require_same_order(y_true, other, name)
        y = numbers.column(y_true, "y_true")
        columns = self._read(y, given, None if w is None else numbers.column(w, "w"))
        if key is not None:
            for other in key if type(key) is tuple else [key]:
                pairing.require_same_order(y_true, other, "key")
            self._add_by_key(columns, coding.column(key))
        elif native.is_compiled():
            self._add_range(columns, 0, len(y))
        else:
            with Uninterrupted():
                self._add_range(columns, 0, len(y))

    @property
    def metric(self) -> str:
        """The name of the mean loss, such as "mae" for the absolute error."""
        self._require_ready()
        return self.measure.name

    @property
    def segments(self) -> dict[Key, Comparison]:
        """A copy of each key's own comparison. `level` holds for each one, not for all at once."""
        with self.locked():
            return {key: part.__copy__() for key, part in self.parts.items()}

    @property
    def skipped(self) -> int:
        """The number of samples that were invalid for some model, or outside the loss's domain."""
        with self.locked():
            return self.n_skipped + sum([one.skipped for one in self.parts.values()])

    @property
    def count(self) -> int:
        """The number of samples that were valid for every model."""
        with self.locked():
            return self._first().count + sum([one.count for one in self.parts.values()])

    @property
    def ranking(self) -> list[tuple[str, float]]:
        """Each model and its mean loss, best first."""
        self._first()
        with self.locked():
            means = [self._mean(k) for k in range(len(self.members))]
        order = sorted(range(len(means)), key=means.__getitem__)
        return [(self.models[k], means[k]) for k in order]

    @property
    def winner(self) -> str | None:
        """The model whose loss is surely below every other's, if there is one."""
        with self.locked():
            names = [name for name, _ in self.ranking]
            for other in names[1:]:
                if not self.difference(names[0], other).high < 0:
                    return None
            return names[0]

    def difference(self, model: str, other: str) -> Interval:
        """The mean loss of `model` less that of `other`: below zero, `model` is better."""
        return self._difference(self._index(model), self._index(other))

    def to_dict(self) -> dict[str, Any]:
        """The counts, the winner, and each model's mean loss, best first."""
        with self.locked():
            counts = {"count": self.count, "skipped": self.skipped}
            return {**counts, "winner": self.winner, "ranking": dict(self.ranking)}

    def __str__(self) -> str:
        with self.locked():
            (best, _), (second, _), *_ = self.ranking
            if not self.count:
                return "No samples yet."
            name = (
                f"mean {self.loss} error" if self.loss in ("absolute", "squared") else self.metric
            )
            lead = f"{name} by {self.difference(second, best)}"
            if self.winner is None:
                return f"No winner after {self.count:,} samples: {best} leads {second} in {lead}."
            return f"{best} wins after {self.count:,} samples, ahead of {second} in {lead}."

    def __repr__(self) -> str:
        return f"<{type(self).__name__} count={self.count}, winner={self.winner!r}>"

    def _add(self, y: float, given: tuple[Any, ...], weight: float) -> None:
        measure, predictions = self.measure, [0.0] * 32
        judge = measure.judge
        valid = True
        for k in range(len(self.members)):
            predictions[k] = numbers.number(given[k], "y_pred", -1)
            if not judge._is_valid(y, predictions[k], weight):
                if not judge.skips:
                    raise self._blame(k, judge._invalid(y, predictions[k], weight, -1))
                valid = False
        if measure.is_given:
            self._add_range(self._read([y], tuple([[p] for p in given]), [weight]), 0, 1)
            return
        if valid and not measure.is_of_error:
            for k in range(len(self.members)):
                predictions[k] = measure.of_sample(y, predictions[k])
                valid = valid and predictions[k] == predictions[k]
            y = 0.0
        locks = self.lock.depth != 0  # compiled, the rest is atomic as it is
        if locks:
            self.lock.acquire()
        try:
            self.pooled = None
            if not valid:
                self.n_skipped += 1
            elif weight > 0.0:
                for k in range(len(self.members)):
                    member: Intervals = self.members[k]
                    member._add(y, predictions[k], weight, times.NEVER, 0.0)
        finally:
            if locks:
                self.lock.release()

    def _read(self, y: Any, given: tuple[Any, ...], weights: Any) -> list[Samples]:
        """Each model's samples, once none of them is to be refused."""
        columns, judge = [], self.measure.judge
        for k in range(len(self.members)):
            try:
                batch = judge._read_batch(y, given[k], weights, None)
                judge._screen(batch, 0, 0 if judge.skips else batch.n)
            except ValueError as error:
                raise self._blame(k, error) from None
            columns.append(batch if self.measure.is_of_error else self.measure.of_batch(batch))
        return columns

    def _add_range(self, columns: list[Samples], start: int, stop: int) -> None:
        plain = True
        for batch in columns:
            plain = plain and self._first()._is_plain(batch, start, stop)
        with self.lock:
            self.pooled = None
            for i in range(stop if plain else start, stop):
                valid = self._is_valid_at(columns, i)
                if not valid or (batch.weighted and batch.w[i] == 0.0):
                    self._add_run(columns, start, i)
                    self.n_skipped += not valid
                    start = i + 1
            self._add_run(columns, start, stop)

    def _add_by_key(self, columns: list[Samples], coded: coding.Coded) -> None:
        batch = columns[0]
        if len(coded.codes) != batch.n:
            raise ValueError(f"y_true has {batch.n} values but key has {len(coded.codes)}")
        order = np.argsort(coded.codes, kind="stable")
        _, firsts, counts = np.unique(coded.codes, return_index=True, return_counts=True)
        stops, arrival = np.cumsum(counts), np.argsort(firsts)
        runs = np.column_stack([stops - counts, stops])[arrival].tolist()
        names = coding.keys_at(coded, firsts[arrival])
        ordered = []
        for batch in columns:
            y, p, w = [None if store is None else store[order] for store in batch.stores[:3]]
            ordered.append(samples.over(batch.n, y, p, w))
        with self.lock, Uninterrupted():
            for name, (start, stop) in zip(names, runs, strict=True):
                part: Comparison = self._part(name)
                part._add_range(ordered, start, stop)
                self._keep(name, part)

    def _admitted(self, key: Key) -> Key:
        return key if len(self.parts) < MAX_SEGMENTS or key in self.parts else OVERFLOW

    def _part(self, key: Key) -> Comparison:
        """A key's comparison, or a new one that counts only once it is kept."""
        part: Comparison | None = self.parts.get(self._admitted(key))
        return self.fresh() if part is None else part

    def _keep(self, key: Key, part: Comparison) -> None:
        self.pooled = None
        if part.n_skipped or part._first().losses.count:
            self.parts[self._admitted(key)] = part

    def _whole(self) -> tuple[Intervals, ...]:
        """Each model's losses over all the segments, whose order of arrival does not count."""
        if not self.parts:
            return self.members
        if self.pooled is None:
            parts = [self, *[self.parts[key] for key in sorted(self.parts, key=repr)]]
            pooled = self._new_members()
            for k in range(len(pooled)):
                columns = []
                for part in parts:
                    member: Intervals = part.members[k]
                    if member.losses.count:
                        columns.append(member.losses)
                member = pooled[k]
                if columns:
                    batches.pool(columns, member.losses)
            self.pooled = pooled
        return self.pooled

    def _difference(self, a: int, b: int) -> Interval:
        pairs = len(self.members) * (len(self.members) - 1) // 2
        steep = not self.measure.is_linear
        with self.locked():
            first: Intervals = self._whole()[a]
            second: Intervals = self._whole()[b]
            estimate = self._mean(a) - self._mean(b)
            radius = first._radius(self.column, second.losses, (1 - first.level) / pairs, steep)
            reason = first._obstacle(radius, steep) or second._obstacle(radius, steep)
            radius += 1e-12 * (abs(self._mean(a)) + abs(self._mean(b)))  # rounding names no winner
        if reason == HEAVY_TAILS and not self.measure.is_of_error:
            reason = _HEAVY_LOSS
        if reason:
            return Interval(estimate, _NAN, _NAN, reason)
        return Interval(estimate, estimate - radius, estimate + radius, None)

    def _refusal(self, other: Any) -> str:
        mine, theirs = self._settings() | {"loss": self.metric}, other._settings()
        for name, value in (theirs | {"loss": other.metric}).items():
            if name != "on_invalid" and value != mine[name]:
                return f"the {name} differs: {mine[name]} and {value}"
        return ""

    def _absorb(self, other: Any) -> None:
        peer: Comparison = self._peer(other)
        for member, counterpart in zip(self.members, peer.members, strict=True):
            member.merge(counterpart)
        self.n_skipped, self.pooled = self.n_skipped + peer.n_skipped, None
        for key, theirs in peer.parts.items():
            part: Comparison = self._part(key)
            part._absorb(theirs)
            self._keep(key, part)

    def _clear(self) -> None:
        self.members, self.n_skipped, self.parts, self.pooled = self._new_members(), 0, {}, None

    def _new_members(self) -> tuple[Intervals, ...]:
        first = self._first()
        return _members(len(self.members), first.level, first.on_invalid, self.measure)

    def _first(self) -> Intervals:
        self._require_ready()
        return self.members[0]

    def _index(self, model: str) -> int:
        self._first()
        if model not in self.models:
            raise ValueError(f"unknown model {model!r:.60}; the models are {list(self.models)}")
        return self.models.index(model)

    def _mean(self, k: int) -> float:
        member: Intervals = self._whole()[k]
        return member.losses.mean(self.column)

    def _in_order(self, y_preds: Any) -> tuple[Any, ...]:
        self._first()
        if type(y_preds) is tuple or type(y_preds) is list:
            given = tuple(y_preds)
        elif type(y_preds) is dict or isinstance(y_preds, Mapping) or hasattr(y_preds, "columns"):
            try:
                given = tuple([y_preds[name] for name in self.models])
            except KeyError as error:
                raise ValueError(f"y_preds has no prediction for the model {error}") from None
        else:
            given = tuple(y_preds)
        if len(given) != len(self.members):
            raise ValueError(f"y_preds has {len(given)} entries for {len(self.members)} models")
        return given

    def _blame(self, k: int, error: ValueError) -> ValueError:
        return ValueError(f"for the model {self.models[k]!r:.60}, {error}")

    def _is_valid_at(self, columns: list[Samples], i: int) -> bool:
        for k in range(len(columns)):
            member: Intervals = self.members[k]
            if not member._is_valid_at(columns[k], i):
                return False
        return True

    def _add_run(self, columns: list[Samples], start: int, stop: int) -> None:
        for k in range(len(columns)):
            member: Intervals = self.members[k]
            member._add_samples(columns[k], start, stop)

    def _columns(self) -> dict[str, Any]:
        names, means = zip(*self.ranking, strict=True)
        return {
            "model": list(names),
            "count": [self.count] * len(names),
            "skipped": [self.skipped] * len(names),
            self.metric: list(means),
            "winner": list(map(self.winner.__eq__, names)) if self.winner else [False] * len(names),
        }

    def _settings(self) -> dict[str, Any]:
        return {**self._first()._settings(), "models": list(self.models), "loss": self.loss}

    def _content(self) -> dict[str, Any]:
        self._first()
        with self.locked():
            content = {"skipped": self.n_skipped, "losses": [m._content() for m in self.members]}
            if self.parts:
                content["segments"] = [
                    [keys.encode(k), v._content()] for k, v in self.parts.items()
                ]
            return content

    def _load(self, content: dict[str, Any]) -> None:
        self._first()
        for member, losses in zip(self.members, content["losses"], strict=True):
            member._load(losses)
        if len({tuple(losses["counts"]) for losses in content["losses"]}) != 1:
            raise ValueError("the models of a comparison saw different samples")
        self.n_skipped, self.pooled = counter(content["skipped"]), None
        for saved_key, saved in content.get("segments", ()):
            key = keys.decode(saved_key)
            if key in self.parts or "segments" in saved or len(self.parts) > MAX_SEGMENTS:
                raise ValueError("the segments of a comparison are impossible")
            self.parts[key] = self.fresh()
            self.parts[key]._load(saved)


def _members(n: int, level: float, on_invalid: OnInvalid, loss: Loss) -> tuple[Intervals, ...]:
    members = tuple([Intervals(level, on_invalid=on_invalid) for _ in range(n)])
    for member in members:
        member.losses.takes_losses = not loss.is_of_error
    return members
