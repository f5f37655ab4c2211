"""`offby.report`: from data or saved state to a page."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from html import escape
from pathlib import Path
from typing import Any

from offby.inputs.preparing import Layout
from offby.inputs.schema import FileOptions, Quantiles
from offby.inputs.times import Time
from offby.metrics.plans import Choice
from offby.storage import is_state, replace_file


@dataclass(frozen=True)
class Page:
    """A report's main finding and its whole HTML. A notebook shows the page."""

    headline: str
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        # In a frame, where its styles cannot reach the notebook's.
        return f'<iframe sandbox srcdoc="{escape(self.html)}" width="100%" height="800"></iframe>'


def report(
    data: Any,
    path: str | os.PathLike[str] | None = "report.html",
    *,
    true: str | None = None,
    pred: str | Iterable[str] | None = None,
    weight: str | None = None,
    by: str | Iterable[str] | None = None,
    time: str | None = None,
    labels: Any = None,
    id: str | Iterable[str] | None = None,
    model_field: str | None = None,
    every: str | timedelta | None = None,
    tz: str | tzinfo | None = None,
    baseline: str | None = None,
    quantiles: Quantiles = None,
    train: Any = None,
    season: int | None = None,
    series: str | Iterable[str] | None = None,
    metrics: Choice = None,
    reference: Any = None,
    tolerance: float | None = None,
    false_alarm_every: float | str | None = None,
    drift_metric: str | None = None,
    start: Time = None,
    end: Time = None,
    explain: bool = False,
    **file_options: Any,
) -> Page:
    """Draw the errors as one HTML page, write it to `path` unless that is None, and return it.

    `data` and its columns are as for `offby.score`. It may also be a summary, a `Scores`, a monitor
    or files of saved state. `metrics` are shown beside the usual ones, and the first is drawn.
    Drift is a rise of over `tolerance` (0.1) above the `reference`: a duration ("28d"), a number of
    rows (without times, a tenth), data or saved state.
    Of a monitor, `start` and `end` take a span of the settled history.
    `explain` searches the other columns for the slices that account for a rise over the reference.

    >>> report({"y_true": [10, 20], "y_pred": [11, 17]}, "report.html")
    Page(headline='y_pred is off by 2 on average.')
    """
    if path is not None:
        _check_target(Path(path))
    named = {"true": true, "pred": pred, "weight": weight, "by": by or None, "time": time}
    settings: dict[str, Any] = {
        **named,
        "every": every,
        "tz": tz,
        "reference": reference,
        "tolerance": tolerance,
    }
    settings |= {"start": start, "end": end, "baseline": baseline, "quantiles": quantiles}
    settings |= {"train": train, "season": season, "series": series}
    settings |= {"false_alarm_every": false_alarm_every, "drift_metric": drift_metric}
    given = {name: value for name, value in settings.items() if value is not None}

    # Matplotlib is slow to import, and --help and mistakes should not wait for it.
    from offby.page import content, findings, sections

    options, layout = FileOptions(**file_options), Layout(labels, id, model_field)
    gathered = content.gather(data, options, metrics, given | {"explain": explain}, layout)
    page = Page(findings.headline(gathered), sections.render(gathered))
    if path is not None:
        replace_file(Path(path), page.html.encode())
    return page


def _check_target(target: Path) -> None:
    """Refuse, before any long work, a place where writing would fail or destroy other data."""
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {target}: there is no folder {target.parent}")
    if not target.exists():
        return
    if target.is_file():
        with target.open("rb") as file:
            start = file.read(15).lower()
        if start in (b"", b"<!doctype html>") or (
            target.suffix == ".html" and not is_state(target)
        ):
            return
    raise ValueError(f"will not write over {target}: it exists and is not an HTML page")
