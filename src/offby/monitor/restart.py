"""Fits what a monitor saved to the settings that it is started with now."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from offby import state
from offby.inference import Drift, episode
from offby.inputs import times
from offby.inputs.text import IS_COMMAND
from offby.metrics import plans
from offby.monitor.cells import Cells
from offby.monitor.detectors import Detectors
from offby.monitor.monitor import Monitor
from offby.monitor.reshaping import reshaped
from offby.monitor.settings import difference, flag
from offby.monitor.store import archive

# These say what was counted. Any other setting says how to go on.
_MEANINGS = ("true", "weight", "time", "id", "by", "model_field")
# The first prediction's column in a row of the join, and in one that waits its turn.
_JOIN_PREDICTIONS = _QUEUE_PREDICTIONS = 5
_ABSENT = math.inf


def is_blank(tree: Mapping[str, Any]) -> bool:
    """Whether no pair was counted and no event waits, as after a run with a misspelled field."""
    content, shelved = tree["content"], tree["shelved"]
    has_waiting = content["join"] and any(table["ids"] for table in content["join"]["tables"])
    has_rows = len(content["history"]["cells"]) or (shelved and len(shelved["history"]["entries"]))
    return not (has_waiting or has_rows or content["held"])


def change_of_meaning(saved: Mapping[str, Any], now: Mapping[str, Any], renamed: bool) -> str:
    """Why the history cannot go on under these settings, and what can be done; or nothing."""
    for name in _MEANINGS:
        old, new = (_fields(settings[name]) for settings in (saved, now))
        if old == new or (renamed and len(old) == len(new)):
            continue
        way = "give another path: this state stays as it is, and `offby history` still reads it"
        if len(old) == len(new):
            word = "--renamed" if IS_COMMAND.get() else "renamed=True"
            way = f"if the field was only renamed, add {word}; otherwise {way}"
        old_text, new_text = (", ".join(map(repr, names)) or "not given" for names in (old, new))
        return (
            f"{flag(name)} was {old_text} and is now {new_text}, which changes its meaning: {way}"
        )
    return ""


def given_up(saved: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """What the new settings have no place for, so that to change them back would not restore it."""
    old, new = (plans.plan(settings["metrics"]) for settings in (saved, now))
    found = [f"the history of {name}" for name in old.names if not _gives(new, name)]
    if times.duration(now["keep"], "keep") < times.duration(saved["keep"], "keep"):
        found.append(f"the steps older than {now['keep']}")
    if saved["drift"] and not _keeps_reference(saved["drift"], now["drift"]):
        found.append("drift's reference")
    return found


def fit(tree: dict[str, Any], monitor: Monitor) -> list[str]:
    """Rewrite the tree's content for `monitor`. Returns a sentence for each thing that is new."""
    saved, now, content = tree["settings"], monitor._settings(), tree["content"]
    histories = [content["history"]]
    if tree["shelved"]:
        histories.append(tree["shelved"]["history"]["summary"])
    eras = [plans.plan(settings["metrics"]) for settings in (saved, now)]
    added = [["metric", name] for name in eras[1].names if not _gives(eras[0], name)]
    if eras[0].difference(eras[1]):
        for history in histories:
            history["table"] = reshaped(history["table"], eras)
    old = new = content["versions"]
    if old is None:
        old, new = list(saved["models"]), list(now["models"])
    if old != new:
        added += [["model", name] for name in new if name not in old + content["former"]]
        places = [history["cells"].reshape(-1, len(Cells._fields)) for history in histories]
        if tree["shelved"]:
            places.append(tree["shelved"]["history"]["entries"].reshape(-1, archive.ERA + 1))
        _renumber_models(content, places, old, new)
    notes = _fit_drift(content["feed"], old, new, saved["drift"], now["drift"])
    newest = content["history"]["times"][0]
    kept = [one for one in content["added"] if one[0] == "model" or one[1] in eras[1].names]
    content["added"] = kept + [[*one, newest] for one in added if newest > -math.inf]
    notes += [f"the {kind} {name} is new, and counts from now" for kind, name in added]
    return notes + [f"the model {name} keeps its history" for name in old if name not in new]


def relearn(saved: Mapping[str, Any], monitor: Monitor) -> None:
    """Once the monitor is filled: a reference of another length is learned anew."""
    old, new = saved["drift"], monitor._settings()["drift"]
    if _is_timed(old) and _is_timed(new) and not _keeps_reference(old, new):
        monitor._reset_drift(monitor.models, None, new["reference"])
        monitor.on_note(f"drift learns a new reference of {new['reference']} from now")


def _gives(plan: plans.Plan, metric: str) -> bool:
    try:
        return bool(plan.formula(metric))
    except ValueError:
        return False


def _fields(setting: Any) -> list[str]:
    return [] if setting is None else [setting] if isinstance(setting, str) else list(setting)


def _renumber_models(content: Any, places: list[Any], old: list[str], new: list[str]) -> None:
    """Models that are gone come after the others, with their history."""
    before = old + content["former"]
    content["former"] = [name for name in before if name not in new]
    numbers = np.array([(new + content["former"]).index(name) for name in before], float)
    for rows in places:
        models = Cells.of(rows).model
        models[:] = numbers[models.astype(np.int64)]
    sources = [old.index(name) if name in old else -1 for name in new]
    feed = content["feed"]
    feed["comparison"] = None
    feed["queue"][1] = _with_models(feed["queue"][1], _QUEUE_PREDICTIONS, len(old), 0, sources)
    if content["join"] is not None:
        waiting, _, still_open, closed = content["join"]["tables"]
        for table, after in ((waiting, 0), (still_open, 3)):
            table["rows"] = _with_models(table["rows"], _JOIN_PREDICTIONS, len(old), after, sources)
        rows = np.frombuffer(closed["rows"], "<f8").reshape(-1, 4).copy()
        scored = rows[:, 2].astype(np.int64)
        rows[:, 2] = sum((scored >> k & 1) << bit for bit, k in enumerate(sources) if k >= 0)
        closed["rows"] = rows.tobytes()


def _with_models(saved: bytes, first: int, width: int, after: int, sources: list[int]) -> bytes:
    rows = np.frombuffer(saved, "<f8").reshape(-1, first + width + after)
    predictions = np.where(np.array(sources) < 0, _ABSENT, rows[:, first:][:, sources])
    return np.hstack([rows[:, :first], predictions, rows[:, first + width :]]).tobytes()


def _is_timed(drift: Any) -> bool:
    return bool(drift) and "metric" in drift


def _keeps_reference(saved: Any, now: Any) -> bool:
    if _is_timed(saved) and _is_timed(now):
        return bool(saved["reference"] == now["reference"])
    return bool(saved and now) and _is_timed(saved) == _is_timed(now) and not difference(saved, now)


def _fit_drift(feed: Any, old: list[str], new: list[str], saved: Any, now: Any) -> list[str]:
    """A detector that cannot go on leaves its episodes, which the model's next one takes up."""
    goes_on = (_is_timed(saved) and _is_timed(now)) or _keeps_reference(saved, now)
    contents = dict(zip(old, feed["drift"], strict=False))
    past = dict(feed["dormant"])
    for name in [name for name in contents if not (goes_on and name in new)]:
        detectors = Detectors(state.blank(Drift, saved))
        detectors.load(contents.pop(name))
        past[name] = [episode.saved(one) for one in detectors.episodes()]
    watched = new if now else []
    feed["drift"] = [contents.get(n) or Detectors.after(past.pop(n, [])) for n in watched]
    feed["dormant"] = [[name, found] for name, found in past.items() if found]
    feed["steps"] = feed["steps"] if goes_on else None
    return ["drift has other settings, and learns a new reference"] if now and not goes_on else []
