"""A rise that comes too early to be raised, and is learned, is named in the warning and status."""

import numpy as np
import pytest

import offby

HOURS = np.arange(40 * 24 * 20) / 20
DAYS = HOURS // 24


def detector(scale, seed=0):
    rng, drift = np.random.default_rng(seed), offby.Drift("28d")
    wander = rng.lognormal(0, 0.1, 40)[DAYS.astype(int)] * (
        1 + 0.3 * np.sin(HOURS / 24 * 2 * np.pi)
    )
    errors = rng.normal(0, wander * scale)
    drift.update_many(np.full(len(HOURS), 100), 100 + errors, t=1.7e9 + 3600 * HOURS)
    return drift


@pytest.mark.parametrize("day", [2, 3, 5])
def test_a_doubling_in_the_first_week_is_named(day):
    drift = detector(np.where(day > DAYS, 1, 2))
    assert f"after the first {day} days" in drift.warning
    assert "holds a rise" in drift.status
    assert offby.loads(offby.dumps(drift)).warning == drift.warning


@pytest.mark.parametrize(
    "scale",
    [1, np.where(DAYS % 7 < 2, 0.5, 1), np.where(DAYS < 1, 0.5, 1), np.where(DAYS < 3, 2, 1)],
    ids=["steady", "starts on a quiet weekend", "starts on a holiday", "gets better"],
)
def test_what_is_normal_is_not(scale):
    assert [detector(scale, seed).warning for seed in range(5)] == [None] * 5
