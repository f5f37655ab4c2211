"""One stretch of drift, and the sentence that describes it."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from offby.inputs import keys, times
from offby.inputs.keys import Key
from offby.summaries.accumulator import counter

Kind = Literal["spread", "bias", "outliers", "invalid"]

MAX_EPISODES = 100  # that a detector keeps
BIAS_SHARE = 0.6
# RMSE over MAE grows this much faster than in the reference only when a few errors dominate.
OUTLIER_SHAPE = 1.2
# The target's scale explains a rise if it leaves less than this power of it in the relative error.
SCALE_REST = 0.3
NAMED_CAUSES = 3


@dataclass(frozen=True, slots=True)
class Episode:
    """A stretch in which the error was worse than in the reference.

    `onset` (an estimate), `raised_at` and `cleared_at` are positions among all the samples given,
    from 0. Times are epoch seconds. `mae`, `rmse` and `bias` cover the samples from the onset to
    the latest that were at the alarm level, so they settle as an open episode goes on.

    On time, `causes` has the segments that account for the rise, each with its share. If `scope` is
    "segments", they alone got worse, and the figures are theirs. `is_traffic` says that the mix of
    segments changed, rather than their errors.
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
    wape: float | None = None
    reference_wape: float | None = None
    invalid_share: float | None = None
    reference_invalid_share: float | None = None
    metric: str = "mae"
    scope: str = "all"
    is_traffic: bool = False
    causes: list[tuple[Key, float]] = field(default_factory=list, hash=False)

    @property
    def kind(self) -> Kind:
        """What accounts for most of the change."""
        if self.invalid_share is not None:
            return "invalid"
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
        """The rise in the measure that the sentence gives: 0.25 is 25% above the reference."""
        _, now, before = self._measure()
        return now / before - 1 if before else math.inf

    def to_dict(self) -> dict[str, Any]:
        """Every field, with `kind`, `size` and the sentence as `message`. Safe as JSON."""
        fields = {**asdict(self), "kind": self.kind, "size": self.size, "message": str(self)}
        fields["causes"] = [[_as_json(key), share] for key, share in self.causes]
        return {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in fields.items()
        }

    def __str__(self) -> str:
        name, now, before = self._measure()
        change = f"{name} {now:.3g} against {before:.3g} in the reference"
        if before:
            change += f" ({self.size:+.0%})"
        if self.kind == "invalid":
            change = f"{now:.1%} of them against {before:.1%} in the reference"
            finding, advice = "Predictions are invalid", "check the model's inputs and its output"
        elif self.kind == "bias":
            side = "high" if self.bias > 0 else "low"
            finding = f"Predictions run {abs(self.bias):.3g} too {side} on average"
            advice = "look for a shift in the target or the inputs, or retrain"
        elif self.kind == "outliers":
            finding, advice = "A few errors are very large", "inspect the worst samples"
        else:
            finding, advice = "Errors are larger", "find the worst segments, or retrain"
        if self.scope == "segments":
            finding += f" in {self.named_causes}"
        if self.is_traffic or self._is_of_scale():
            advice = "if that is to last, take a new reference"
        elif self.causes and self.kind == "spread":
            advice = "look at what changed there, or retrain"
        if self.cleared_at is None:
            ending = f" and still open: {advice}"
        else:
            ending = f", cleared at {_moment(self.cleared_at, self.cleared_time)}"
        return (
            f"{finding} from about {_moment(self.onset, self.onset_time)}, with {change}; "
            f"raised at {_moment(self.raised_at, self.raised_time)}{ending}. {self.cause}"
        ).rstrip()

    @property
    def cause(self) -> str:
        """A sentence on where the rise comes from, or nothing if that is not known."""
        if self.is_traffic:
            return f"The traffic changed, not the segments' errors: more is in {self.named_causes}."
        if self._is_of_scale():
            return (
                "The targets grew too, and the relative error is about unchanged: WAPE "
                f"{self.wape:.1%} against {self.reference_wape:.1%}."
            )
        if not self.causes or self.scope == "segments":
            return ""
        named = self.causes[:NAMED_CAUSES]
        share, names = sum(share for _, share in named), _listed([_shown(key) for key, _ in named])
        if share < 0.5:
            return f"The rise is spread over many segments; {share:.0%} of it is in {names}."
        return f"{share:.0%} of the rise is in {names}."

    @property
    def named_causes(self) -> str:
        """The first few of `causes`, in words."""
        names = [_shown(key) for key, _ in self.causes[:NAMED_CAUSES]] or ["some segments"]
        return _listed(names + ["others"] * (len(self.causes) > NAMED_CAUSES))

    def _is_of_scale(self) -> bool:
        if not (self.wape and self.reference_wape and self.mae > self.reference_mae > 0):
            return False
        rest = (self.mae / self.reference_mae) ** SCALE_REST
        is_judged = self.metric == "mae" and self.kind != "invalid"
        return is_judged and 1 / rest < self.wape / self.reference_wape < rest

    def _measure(self) -> tuple[str, float, float]:
        if self.invalid_share is not None:
            return "invalid", self.invalid_share, self.reference_invalid_share or 0.0
        if self.metric == "wape" and self.wape is not None and self.reference_wape is not None:
            return "WAPE", self.wape, self.reference_wape
        if self.kind == "spread":
            return "MAE", self.mae, self.reference_mae
        return "RMSE", self.rmse, self.reference_rmse


def saved(episode: Episode) -> list[Any]:
    *fields, causes = asdict(episode).values()
    return [*fields, [[keys.encode(key), share] for key, share in causes]]


def restore(fields: list[Any]) -> Episode:
    """Check and rebuild an episode from its saved fields."""
    number, onset, raised_at, cleared_at, *moments = fields[:7]
    onset_time, raised_time, cleared_time = (None if t is None else float(t) for t in moments)
    figures: list[Any] = [float(value) for value in fields[7:13]]
    if len(fields) > 13:  # format 1 ends before these
        metric, scope, is_traffic, causes = fields[17:]
        figures += [None if value is None else float(value) for value in fields[13:17]]
        figures += [str(metric), str(scope), bool(is_traffic)]
        figures.append([(keys.decode(key), float(share)) for key, share in causes])
    cleared_at = None if cleared_at is None else counter(cleared_at)
    positions = (counter(number), counter(onset), counter(raised_at), cleared_at)
    episode = Episode(*positions, onset_time, raised_time, cleared_time, *figures)
    episode.to_dict()  # raises now for a time that has no date
    return episode


def _as_json(key: Any) -> Any:
    if isinstance(key, tuple):
        return [_as_json(part) for part in key]
    return key if key is None or isinstance(key, str | int | float) else str(key)


def _listed(names: list[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def _shown(key: Key) -> str:
    """Quoted and cut short, so that no name can pass for part of the sentence or break a line."""
    parts = key if isinstance(key, tuple) else (key,)
    return repr(", ".join(map(str, parts))[:80])


def _moment(position: int, time: float | None) -> str:
    if time is None:
        return f"sample {position:,}"
    return f"{times.to_datetime(round(time * 1e6)):%Y-%m-%d %H:%M} UTC"
