"""What tests/fixtures/v2 holds. `python -m tests.format_2` writes the files that it lacks."""

import contextlib
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import offby
import offby.river
from offby.monitor import Checkpoint
from offby.monitor.store import archive, shelved
from tests.examples import EXAMPLES
from tests.monitor.rig import JOINED, START, fed, halves

FOLDER = Path(__file__).parent / "fixtures" / "v2"
MESSAGES, CUT = halves(1200), 1500
MONITOR = JOINED | {"metrics": ["rmse", "mae", "p95"]}

N = 3000
Y = 20 + np.arange(N) % 7.0
WAVE = np.sin(np.arange(N) ** 2.0)
P, T = Y + WAVE * np.where(np.arange(N) < 2500, 1, 9), START + 600 * np.arange(N)
ROWS = {"y_true": Y, "a": P, "b": np.where(WAVE > 0.9, np.nan, Y + 1), "t": T, "k": T // 600 % 3}
QUANTILES = {0.1: "low", 0.5: "a", 0.9: "high"}


def _filled(stateful, *columns, **named):
    stateful.update_many(*columns, **named)
    return stateful


def _join():
    join = offby.LabelJoin("1h")
    join.add_prediction("waits", 3, t=START, key=("eu", 7))
    join.add_label("early", 4, t=START)
    return join


KINDS = EXAMPLES | {
    "deviances": lambda: _filled(offby.Errors(["poisson", "d2:1.5", "concordance"]), Y, P),
    "scores": lambda: offby.score(ROWS, pred=["a", "b"], by="k", time="t", every="1w"),
    "scores-with-blocks": lambda: offby.score(ROWS, pred="b", by="k", blocks=True),
    "errors-with-blocks": lambda: offby.score(ROWS, pred="b", blocks=True).total(),
    "scaled-scores": lambda: offby.score(
        ROWS, pred="a", baseline="b", by="k", time="t", train=ROWS, metrics=["mase", "skill"]
    ),
    "quantile-scores": lambda: offby.score(
        ROWS | {"low": P - 1, "high": P + 1}, quantiles=QUANTILES, metrics=["crps", "coverage:0.8"]
    ),
    "drift-by-sample": lambda: _filled(offby.Drift(1000), Y, P),
    "drift-on-time": lambda: _filled(offby.Drift("14d"), Y, P, t=T, key=ROWS["k"]),
    "intervals": lambda: _filled(offby.Intervals(), Y, P),
    "comparison": lambda: _filled(offby.Comparison(["a", "b"]), Y, [P, Y + 1], key=ROWS["k"]),
    "label-join": _join,
    "monitor": lambda: fed(MESSAGES[:CUT], **MONITOR),
    "history": lambda: fed(MESSAGES[:CUT], **MONITOR).history("1h"),
    "river-R2": lambda: _filled(offby.river.R2(), Y, P),
}


def write_monitor_folder(target):
    """With steps and waiting events on disk."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.object(archive, "MOST_ROWS", 400),
        mock.patch.object(shelved, "MOST_IN_MEMORY", 50),
    ):
        with Checkpoint(Path(scratch) / "state") as checkpoint:
            monitor = checkpoint.resume(offby.Monitor(**MONITOR))
            for start in range(0, CUT, 500):
                monitor.feed(MESSAGES[start : start + 500])
                checkpoint.save(monitor)
        unneeded = shutil.ignore_patterns("LOG*", "OPTIONS*", "LOCK", "earlier")
        shutil.copytree(checkpoint.folder, target, ignore=unneeded)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, build in KINDS.items():
        if not (path := FOLDER / f"{name}.offby").exists():
            path.write_bytes(offby.dumps(build()))
    if not (FOLDER / "monitor-folder").exists():
        write_monitor_folder(FOLDER / "monitor-folder")
    if not (FOLDER / "counted-files.offby").exists():
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            Path("day.csv").write_text("y_true,y_pred\n1,3\n2,6\n")
            offby.rescore("day.csv", FOLDER / "counted-files.offby")
