import os
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest

from benchmarks import drift_alarms
from benchmarks.drift_delay import drift_delay
from benchmarks.drift_noise import CHANGE_AT, FAMILIES, stream
from offby import COMPILED

simulation = pytest.mark.skipif(not COMPILED, reason="millions of samples need the compiled build")


@simulation
@pytest.mark.parametrize("family", FAMILIES)
def test_false_episodes_are_within_the_budget(family):
    assert max(drift_alarms.false_episodes(family, (0, 0.1), runs=60)) <= 1


@simulation
@pytest.mark.parametrize("noise", ["GARCH(0.1, 0.85)", "fast volatility", "two seasons", "1% wild"])
def test_the_budget_holds_on_other_noise_at_the_default_tolerance(noise):
    assert drift_alarms.false_episodes(noise, (0.1,), runs=30)[0] <= 1


@simulation
@pytest.mark.parametrize("family", FAMILIES)
def test_an_improvement_raises_nothing(family):
    assert drift_alarms.alarms_on_improvement(family, runs=100) <= 0.01


@pytest.mark.parametrize("family", FAMILIES)
def test_alarms_do_not_depend_on_the_unit(family):
    assert drift_alarms.is_scale_free(family, seed=1)


@simulation
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("change", "most"), [("x1.25", 600), ("x2", 130), ("bias", 500), ("outliers", 600)]
)
def test_a_change_is_found_soon(family, change, most):
    streams = [stream(family, seed, CHANGE_AT + 3000, change) for seed in range(20)]
    assert np.nanmean([drift_delay(errors) for errors in streams]) < most


@pytest.mark.parametrize("family", ["gauss", "t3", "ar1"])
@pytest.mark.parametrize(
    ("change", "kind"), [("x2", "spread"), ("bias", "bias"), ("outliers", "outliers")]
)
def test_an_episode_names_the_kind_and_the_onset(family, change, kind):
    (episode,) = drift_alarms.watch(stream(family, 3, CHANGE_AT + 4000, change), 0).episodes
    assert episode.kind == kind
    assert abs(episode.onset - CHANGE_AT) < 300


def test_the_stale_flights_model_is_raised_for_the_summer():
    drift, summer = drift_alarms.flights("champion")
    assert drift.episode_count <= 4
    assert summer >= (0.9 if os.environ.get("OFFBY_FLIGHTS") else 0.8)
    assert datetime.fromtimestamp(drift.episodes[-1].cleared_time, UTC).month in (11, 12)


def test_the_healthy_flights_model_is_quiet_for_the_summer():
    drift, summer = drift_alarms.flights("challenger")
    assert drift.episode_count <= 2
    assert summer == 0


@pytest.mark.parametrize("model", drift_alarms.MODELS)
def test_a_short_flights_reference_does_not_flap(model):
    assert drift_alarms.flights(model, 5000)[0].episode_count <= 20


def test_episodes_never_overlap():
    errors = stream("gauss", 2, 100_000)
    errors[CHANGE_AT:] *= 1.04
    errors[CHANGE_AT::20_000] = errors[CHANGE_AT + 1 :: 20_000] = 50
    drift = drift_alarms.watch(errors, 0)
    assert drift.episode_count > 2
    assert all(a.cleared_at < b.onset <= b.raised_at for a, b in pairwise(drift.episodes))
