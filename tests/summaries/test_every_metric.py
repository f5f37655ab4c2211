"""What holds for each metric's record, built in or a user's own, wherever it is tracked."""

import copy
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import offby
from tests import oracle

LATE = offby.Metric("late_share", lambda y_true, y_pred: y_true > y_pred + 5, unit="fraction")
ROOTS = offby.Metric("root_gap", lambda y_true, y_pred: abs(np.sqrt(y_true) - np.sqrt(y_pred)))
CHOICES = {name: name for name in oracle.NAMES} | {own.name: own for own in (LATE, ROOTS)}
RECORDS = oracle.NAMES | {own.name: own for own in (LATE, ROOTS)}
SKIP = {"on_invalid": "skip"}
N = 300


def mixed(seed=0):
    """With zeros and negative values, so that some samples are outside every domain."""
    rng = np.random.default_rng(seed)
    y = rng.integers(-3, 30, N).astype(float)
    return y, y + rng.normal(0, 6, N), rng.random(N) + 0.1


def check(name, summary, y, p, w):
    oracle.Exact(y, p, w).check(name, summary.get(name))


@pytest.mark.parametrize("name", CHOICES)
def test_it_is_exact_in_every_kind_of_summary(name):
    y, p, w = columns = mixed()
    rng, metrics = np.random.default_rng(1), [CHOICES[name], "mae"][: 1 + (name != "mae")]
    t, keys = rng.permutation(N).astype(float), rng.integers(3, size=N)
    errors, window = offby.Errors(metrics, **SKIP), offby.Rolling(70, metrics, **SKIP)
    timed = offby.TimeRolling("1h", "10s", metrics, **SKIP)
    decayed = offby.Decayed("100s", metrics, **SKIP)
    groups = [offby.Grouped(template) for template in (errors, timed)]
    for start, stop in oracle.pieces(N, rng, 200):
        for summary in (errors, window):
            oracle.feed(summary, columns, start, stop)
            summary.get(name)
        for summary in (timed, decayed):
            oracle.feed(summary, columns, start, stop, t=t)
        for summary in groups:
            oracle.feed(summary, columns, start, stop, key=keys, t=t)
    frame = {"y_true": y, "y_pred": p, "w": w, "key": keys}
    scores = offby.score(frame, weight="w", by="key", metrics=metrics)
    for summary in (errors, timed, *(group.total() for group in groups), scores.total()):
        check(name, summary, y, p, w)
        check(name, offby.loads(offby.dumps(summary)), y, p, w)
    for summary in (window, offby.loads(offby.dumps(window))):
        check(name, summary, y[-70:], p[-70:], w[-70:])
    check(name, decayed, y, p, w * 2 ** ((t - N + 1) / 100))
    for group in groups:
        check(name, group[1], y[keys == 1], p[keys == 1], w[keys == 1])
    curve = offby.rolling(y, p, 70, CHOICES[name], w=w, **SKIP)
    oracle.Exact(y[-70:], p[-70:], w[-70:]).check(name, curve[-1])


@pytest.mark.parametrize("name", CHOICES)
def test_a_perfect_prediction_is_the_best(name):
    y = np.arange(1.0, 50)
    perfect, poor = offby.Errors([CHOICES[name]]), offby.Errors([CHOICES[name]])
    perfect.update_many(y, y)
    poor.update_many(y, y[::-1] * 2)
    record = RECORDS[name]
    assert perfect.get(name) == pytest.approx(1 if record.better == "higher" else 0)
    assert record.badness(perfect.get(name)) < record.badness(poor.get(name))


@pytest.mark.parametrize("name", CHOICES)
def test_its_unit_says_how_it_scales(name):
    record = RECORDS[name]
    if record.parameter or record.domain or name in ("log_cosh", "late_share", "root_gap"):
        return  # these are tied to a scale
    y, p, _ = mixed()
    power = {"target": 1, "squared": 2}.get(RECORDS[name].unit, 0)
    measure = getattr(offby, name)
    assert measure(4 * y, 4 * p) == pytest.approx(4**power * measure(y, p))


@pytest.mark.parametrize("name", CHOICES)
@pytest.mark.parametrize("n", [3, N])
def test_its_domain_costs_no_other_metric_a_sample_and_a_refusal_changes_nothing(name, n):
    y, p, w = (column[:n] for column in mixed())
    y[-1], p[-1] = 10, -50
    skipping, strict = (offby.Errors(["rmse", CHOICES[name]], **k) for k in (SKIP, {}))
    skipping.update_many(y, p, w)
    check("rmse", skipping, y, p, w)
    assert (skipping.count, skipping.skipped) == (n, 0)
    before = offby.dumps(strict)
    if skipping.to_dict().get(f"{name}_skipped"):
        with pytest.raises(ValueError, match=f"outside the domain of {name}"):
            strict.update_many(y, p, w)
        with pytest.raises(ValueError, match=f"outside the domain of {name}"):
            strict.update(10, -50)
        assert offby.dumps(strict) == before


@pytest.mark.parametrize("name", oracle.NAMES)
def test_the_manual_lists_it_and_it_has_a_call_and_an_attribute(name):
    manual = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text("utf-8")
    assert f"`{oracle.NAMES[name].name}" in manual
    if name.isidentifier():
        y, p, w = (abs(column) + 1 for column in mixed())
        errors = offby.Errors(name)
        errors.update_many(y, p, w)
        assert getattr(offby, name)(y, p, w) == getattr(errors, name) == errors.get(name)
        assert getattr(offby, name)([*y, None], [*p, 1], [*w, 1], **SKIP) == pytest.approx(
            errors.get(name)
        )
        assert name in offby.__all__
        assert pickle.loads(pickle.dumps(getattr(offby, name))) is getattr(offby, name)


def test_a_negative_prediction_cannot_hide_behind_rmsle():
    scores = offby.score({"y_true": [10] * 3, "y_pred": [11, 11, -50]}, metrics=["rmse", "rmsle"])
    assert scores.total().to_dict() == pytest.approx(
        {
            "count": 3,
            "skipped": 0,
            "rmse": math.sqrt(3602 / 3),
            "rmsle": math.log(12 / 11),
            "rmsle_skipped": 1,
        }
    )


def test_tracked_metrics_are_attributes():
    errors = offby.Errors(["p97", LATE])
    errors.update(20, 12)
    assert (errors.p97, errors.p95, errors.late_share) == (8, 8, 1)
    for name in ("p97", "late_share", "rmsle", "nonsense"):
        assert not hasattr(offby.Errors(), name)


def test_ones_own_is_saved_by_name():
    errors = offby.Errors(["rmse", LATE])
    errors.update_many([20, 20], [12, 20])
    for loaded in (offby.loads(offby.dumps(errors)), pickle.loads(pickle.dumps(errors))):
        assert repr(loaded) == repr(errors) == "<Errors count=2 rmse=5.657 late_share=50%>"
        with pytest.raises(ValueError, match=r"without its function.*metrics="):
            loaded.update(1, 2)
        assert offby.merge([errors, loaded]).count == 4
    for twin in (offby.loads(offby.dumps(errors), metrics=[LATE]), copy.deepcopy(errors)):
        twin.update_many([20, 20], [0, 0])
        assert twin.late_share == 0.75


@pytest.mark.parametrize(
    ("term", "error"),
    [
        (lambda y, p: 1 / 0, ZeroDivisionError),
        (lambda y, p: np.mean(y - p), ValueError),
        (lambda y, p: y.astype(str), ValueError),
        (lambda y, p: np.subtract(y, p, out=y), ValueError),
    ],
)
def test_a_faulty_function_changes_nothing(term, error):
    y, groups = np.arange(200.0), offby.Grouped(offby.Errors(["mae", offby.Metric("own", term)]))
    with pytest.raises(error):
        groups.update_many(y, y + 1, key=y % 2)
    assert (len(groups), y[-1]) == (0, 199)


def test_a_domain_can_be_a_function():
    ratio = offby.Metric("ratio", lambda y, p: p / y, domain=lambda y, p: y > 1)
    errors = offby.Errors([ratio], **SKIP)
    errors.update_many([0, 1, 2, None], [5, 5, 5, 5])
    assert errors.to_dict() == {"count": 3, "skipped": 1, "ratio": 2.5, "ratio_skipped": 2}


@pytest.mark.parametrize("name", ["rmse", "p95", "count", "a b", "_x", "squared_error"])
def test_a_name_that_would_mislead_is_refused(name):
    with pytest.raises(ValueError, match="name"):
        offby.Errors([offby.Metric(name, np.subtract)])
