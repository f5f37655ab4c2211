"""How a monitor judges drift: its settings, each model's first reference, and its remarks."""

from collections.abc import Mapping, Sequence
from typing import Any

from offby.inference import Drift, drift_settings
from offby.inference.timed import given
from offby.inference.timed.detector import KEPT
from offby.inference.timed.steps import STEP_TICKS
from offby.inputs.text import option
from offby.monitor.settings import Fields

_BACKLOG = 1000
_LEFT_OUT_SHARE = 0.2


class DriftSetup:
    """A reference given as data is no setting: each detector saves its own part of it."""

    def __init__(self, settings: Mapping[str, Any], fields: Fields, keep: float) -> None:
        self._kept = min(int(keep // STEP_TICKS), KEPT)
        chosen: dict[str, Any] = drift_settings.with_defaults(settings) | {"on_invalid": "skip"}
        reference = drift_settings.opened(chosen.get("reference"), fields.schema, fields.spelling)
        self.given = None
        if not given.is_duration(reference) and given.is_timed(
            reference, chosen.get("false_alarm_every")
        ):
            self.given, chosen["reference"] = reference, drift_settings.DEFAULT_REFERENCE
        self.template = Drift(**chosen)
        self._has_versions, self._said = fields.model_field is not None, set[str]()
        if self.given is not None and self._has_versions:
            Drift(self.reference_of(""))  # so that it is refused now, not when a version comes

    def reference_of(self, model: str) -> Any:
        """The model's part of the given reference, or None."""
        models = getattr(self.given, "models", ())
        if self._has_versions and models and model not in models:
            model = models[-1]
        return drift_settings.of_model(self.given, model)

    def detector(self, model: str, earlier: Sequence[Drift]) -> Drift:
        """A new model's. A version goes by the one that was serving, until it has a reference."""
        drift = self.template.fresh()
        if drift.is_timed:
            drift.detector.kept = self._kept
        if self.given is not None:
            drift.reset(self.reference_of(model))
        elif drift.is_timed and self._has_versions and (armed := [d for d in earlier if d.armed]):
            serving = max(armed, key=lambda other: other.detector.recent_count())
            drift.detector.follow(serving.detector.basis())
        return drift

    def remarks(self, n_untimed: int, n_taken: int, n_left_out: int) -> list[str]:
        """Why drift cannot see, each reason once. `n_untimed` pairs came in one go with no time."""
        found = {}
        if n_untimed >= _BACKLOG:
            found["backlog"] = (
                "a backlog has no times of its own, so drift within it cannot be judged: name its "
                f"time field with {option('time').rstrip('=')}, or judge by sample with "
                "--reference N, such as 5000"
            )
        if n_left_out > max(_BACKLOG, _LEFT_OUT_SHARE * n_taken):
            found["late"] = (
                f"drift has left out {n_left_out:,} pairs that came after their step was judged: "
                "send events nearer to the order of their times"
            )
        new = [text for name, text in found.items() if name not in self._said]
        self._said.update(found)
        return new
