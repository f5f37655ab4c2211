"""One stretch of drift, and the sentence that describes it."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from offby.inputs import times
from offby.summaries.accumulator import counter

Kind = Literal["spread", "bias", "outliers"]

BIAS_SHARE = 0.6
# RMSE over MAE grows this much faster than in the reference only when a few errors dominate.
OUTLIER_SHAPE = 1.2


@dataclass(frozen=True, slots=True)
class Episode:
    """A stretch in which the error was worse than in the reference.

    `onset` (an estimate), `raised_at` and `cleared_at` are positions among all the samples given,
    from 0. Times are epoch seconds. `mae`, `rmse` and `bias` cover the samples from the onset to
    the latest that were at the alarm level, so they settle as an open episode goes on.
    """

    number: int
    onset: int
    raised_at: int
    cleared_at: int | None
    onset_time: float | None
    raised_time: float | None
    cleared_time: float | None
    mae: float
    rmse: float
    bias: float
    reference_mae: float
    reference_rmse: float
    reference_bias: float

    @property
    def kind(self) -> Kind:
        """What accounts for most of the change."""
        # A bias b raises the square of the MAE by about b squared, whatever the tails.
        unit = max(self.mae, self.reference_mae, abs(self.bias), abs(self.reference_bias)) or 1.0
        from_bias = (self.bias / unit) ** 2 - (self.reference_bias / unit) ** 2
        growth = (self.mae / unit) ** 2 - (self.reference_mae / unit) ** 2
        if from_bias > BIAS_SHARE * max(growth, 0):
            return "bias"
        shape = self.reference_rmse / self.reference_mae if self.reference_mae else 1.25
        return "outliers" if self.rmse > OUTLIER_SHAPE * shape * self.mae else "spread"

    @property
    def size(self) -> float:
        """The rise in MAE for spread, otherwise in RMSE: 0.25 is 25% above the reference."""
        _, now, before = self._measure()
        return now / before - 1 if before else math.inf

    def to_dict(self) -> dict[str, Any]:
        """Every field, with `kind`, `size` and the sentence as `message`. Safe as JSON."""
        fields = {**asdict(self), "kind": self.kind, "size": self.size, "message": str(self)}
        return {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in fields.items()
        }

    def __str__(self) -> str:
        name, now, before = self._measure()
        change = f"{name} {now:.3g} against {before:.3g} in the reference"
        if before:
            change += f" ({self.size:+.0%})"
        if self.kind == "bias":
            side = "high" if self.bias > 0 else "low"
            finding = f"Predictions run {abs(self.bias):.3g} too {side} on average"
            advice = "look for a shift in the target or the inputs, or retrain"
        elif self.kind == "outliers":
            finding, advice = "A few errors are very large", "inspect the worst samples"
        else:
            finding, advice = "Errors are larger", "find the worst segments, or retrain"
        if self.cleared_at is None:
            ending = f" and still open: {advice}"
        else:
            ending = f", cleared at {_moment(self.cleared_at, self.cleared_time)}"
        return (
            f"{finding} from about {_moment(self.onset, self.onset_time)}, with {change}; "
            f"raised at {_moment(self.raised_at, self.raised_time)}{ending}."
        )

    def _measure(self) -> tuple[str, float, float]:
        if self.kind == "spread":
            return "MAE", self.mae, self.reference_mae
        return "RMSE", self.rmse, self.reference_rmse


def restore(fields: list[Any]) -> Episode:
    """Check and rebuild an episode from its saved fields."""
    number, onset, raised_at, cleared_at, *moments = fields[:7]
    onset_time, raised_time, cleared_time = (None if t is None else float(t) for t in moments)
    episode = Episode(
        counter(number),
        counter(onset),
        counter(raised_at),
        None if cleared_at is None else counter(cleared_at),
        onset_time,
        raised_time,
        cleared_time,
        *map(float, fields[7:]),
    )
    episode.to_dict()  # raises now for a time that has no date
    return episode


def _moment(position: int, time: float | None) -> str:
    if time is None:
        return f"sample {position:,}"
    return f"{times.to_datetime(round(time * 1e6)):%Y-%m-%d %H:%M} UTC"
