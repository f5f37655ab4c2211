"""A monitor is judged by how it is doing now, not by its all-time total."""

import json

import numpy as np
import pytest

import offby
from offby.cli import main

START = 1_704_067_200  # 1 January 2024
DAYS, PER_DAY = 10, 8640
PER_SAMPLE = {"reference": 5000}


def rows(seed, n):
    rng = np.random.default_rng(seed)
    y = rng.normal(50, 10, n)
    return {"y_true": y, "y_pred": y + rng.normal(size=n), "shop": rng.integers(4, size=n)}


def watched(factor=1.0, bad=slice(-PER_DAY // 24, None), shop=None, **settings):
    """A pair every 10 seconds. By default `factor` applies to the last hour."""
    y, p, shops = rows(1, DAYS * PER_DAY).values()
    factors = np.ones(len(y))
    factors[bad] = factor
    factors = factors if shop is None else np.where(shops == shop, factors, 1)
    monitor = offby.Monitor(time="t", by="shop", **{"drift": False} | settings)
    monitor.update_many(y, y + (p - y) * factors, key=shops, t=START + 10 * np.arange(len(y)))
    return monitor


def test_the_latest_window_is_judged_and_named(tmp_path, capsys):
    monitor, reference = watched(2), rows(0, 5000)
    assert offby.check(monitor.total(), reference).ok
    verdict, window = offby.check(monitor, reference), monitor.window()
    assert not verdict.ok and verdict.span == (window.start, window.end)
    assert verdict.to_frame().query("is_total and metric == 'mae'").current.item() == pytest.approx(
        window.mae
    )
    assert "latest settled window, 2024-01-10 2" in str(verdict)
    paths = [tmp_path / "now.state", tmp_path / "old.state"]
    for path, state in zip(paths, (monitor, offby.score(reference)), strict=True):
        path.write_bytes(offby.dumps(state))
    assert main(["check", str(paths[0]), "--reference", str(paths[1]), "--json"]) == 1
    assert json.loads(capsys.readouterr().out.splitlines()[0])["start"].startswith("2024-01-10T")


def test_a_fault_that_is_over_passes():
    assert offby.check(watched(10, slice(PER_DAY, 2 * PER_DAY)), rows(0, 5000)).ok


def test_an_open_episode_fails_whatever_the_tolerance():
    monitor, reference = watched(3, slice(-PER_DAY, None), drift=PER_SAMPLE), rows(0, 5000)
    verdict = offby.check(monitor, reference, tolerance=10)
    assert str(verdict).endswith("WORSE: the monitor has an open drift episode.")
    assert offby.check(monitor, reference, end="2024-01-05").ok


def test_a_window_of_invalid_predictions_fails():
    verdict = offby.check(watched(np.inf, slice(-PER_DAY, None)), rows(0, 5000))
    assert "WORSE: more invalid predictions" in str(verdict)


@pytest.mark.parametrize(
    ("spoiled", "settings", "status"),
    [({"y_true": None}, {}, "unsure"), ({"y_pred": 1e200}, {"id": "id"}, "worse")],
)
def test_only_invalid_predictions_are_the_models_fault(spoiled, settings, status):
    monitor, (y, p, _) = offby.Monitor(time="t", drift=False, **settings), rows(1, 2000).values()
    events = [{"id": k, "t": START + 10 * k, "y_true": y[k], "y_pred": p[k]} for k in range(2000)]
    monitor.feed([json.dumps(e if e["id"] % 3 else e | spoiled) for e in events])
    assert offby.check(monitor, rows(0, 5000)).status == status


def test_a_monitor_with_no_window_cannot_be_judged():
    emptied = watched()
    emptied.advance(START + 2 * DAYS * 86400)
    for monitor in (offby.Monitor(), emptied):
        with pytest.raises(ValueError, match="no settled window"):
            offby.check(monitor, rows(0, 100))


def test_a_retired_version_is_left_out():
    y, p, _ = rows(1, 2000).values()
    monitor = offby.Monitor(time="t", model_field="version", drift=False)
    monitor.update_many(y, p, t=START + 10 * np.arange(2000), model=["a"] * 1000 + ["b"] * 1000)
    assert offby.check(monitor, rows(0, 5000)).ok


def test_its_segments_are_searched_for_causes():
    monitor = watched(4, slice(-3 * PER_DAY, None), shop=2)
    [cause] = offby.check(monitor, rows(0, 5000), explain=True).causes
    assert cause.label == "shop = 2"
    assert "<td>shop = 2</td>" in offby.report(monitor, None, explain=True).html
