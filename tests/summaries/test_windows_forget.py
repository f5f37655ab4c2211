"""Each window runs in lockstep with recomputation from what should be in it."""

import math
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import numpy as np
import pytest

import offby
from tests import oracle
from tests.oracle import EVERYTHING, STREAMS, WEIGHTS, Exact, assert_exact

SOME = ["rmse", "mape", "std", "r2", "max_error", "p95"]
MORE = ["bias", "wape", "nrmse", "explained_variance", "pearson", "huber:1.5", "median_ae"]


def chosen(columns, mask):
    return [None if column is None else column[: len(mask)][mask] for column in columns]


def last(columns, stop, size):
    present = np.ones(stop, bool) if columns[2] is None else columns[2][:stop] > 0
    return [None if column is None else column[-size:] for column in chosen(columns, present)]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("kind", STREAMS)
def test_a_count_window_holds_the_last_samples(kind, weights):
    rng = np.random.default_rng(2)
    columns = oracle.stream(kind, weights, 120)
    for size in (1, 3, 30):
        window = offby.Rolling(size, SOME)
        for start, stop in oracle.pieces(120, rng, size + 8):
            oracle.feed(window, columns, start, stop)
            if rng.random() < 0.5:
                assert_exact(window, *last(columns, stop, size))
            if rng.random() < 0.1:
                window = offby.loads(offby.dumps(window))
        assert_exact(window.snapshot(), *last(columns, 120, size))


@pytest.mark.parametrize("size", [2, 50, 1500])
def test_a_count_window_read_after_every_sample(size):
    n = 2 * size + 1100
    y, p, _ = oracle.stream("spikes", "unweighted", n)
    window = offby.Rolling(size, EVERYTHING)
    for i in range(n):
        window.update(y[i], p[i])
        errors = (p - y)[max(0, i + 1 - size) : i + 1]
        assert window.mae == pytest.approx(np.abs(errors).mean(), rel=1e-12)
        assert window.std == pytest.approx(errors.std(), rel=1e-11)
        assert window.get("median_ae") == pytest.approx(np.median(np.abs(errors)), rel=0.01)


def test_invalid_samples_take_no_place_in_a_window():
    window = offby.Rolling(3, on_invalid="skip")
    window.update_many([10, 1.5e308, 3, None, 4, 9, 5], [0] * 7, [1, 1, 1, 1, 1, 0, 1])
    assert (window.mae, window.count, window.skipped) == (4, 3, 2)


@pytest.mark.parametrize("weights", ["unweighted", "weighted", "wild weights"])
@pytest.mark.parametrize("kind", ["plain", "offset 1e15", "spikes", "integers and zeros"])
@pytest.mark.parametrize(("period", "step"), [("10s", "1s"), ("10s", None), ("4s", "4s")])
def test_a_time_window_holds_the_last_steps(kind, weights, period, step):
    n, rng = 150, np.random.default_rng(3)
    columns = oracle.stream(kind, weights, n)
    t = np.cumsum(rng.exponential(0.25, n) + 30 * (rng.random(n) < 0.01)) - 20
    t -= rng.exponential(5, n) * (rng.random(n) < 0.4)
    length = Fraction(int(step[:-1])) if step else Fraction(10, 60)
    steps = np.array([math.floor(Fraction(time) / length) for time in t])
    present = np.ones(n, bool) if columns[2] is None else columns[2] > 0
    newest = np.maximum.accumulate(np.where(present, steps, -(10**6)))
    oldest = newest - int(int(period[:-1]) / length) + 1
    window = offby.TimeRolling(period, step, SOME)
    shards = [window.fresh() for _ in range(3)]
    for start, stop in oracle.pieces(n, rng, 30):
        oracle.feed(window, columns, start, stop, t=t)
        oracle.feed(shards[rng.integers(3)], columns, start, stop, t=t)
        assert window.late == (present & (steps < oldest))[:stop].sum()
        if stop and rng.random() < 0.6:
            held = chosen(columns, steps[:stop] >= oldest[stop - 1])
            assert_exact(window, *held)
            assert_exact(offby.merge(shards), *held)
        if rng.random() < 0.1:
            window = offby.loads(offby.dumps(window))
    for step_number, row in enumerate(window.history(), oldest[-1]):
        assert row["start"].timestamp() == pytest.approx(float(step_number * length), abs=2e-6)
        Exact(*chosen(columns, steps == step_number)).check("rmse", row["rmse"])


@pytest.mark.parametrize("step", ["1s", "20s"])
def test_a_long_shuffled_batch_equals_its_samples(step):
    n, rng = 6000, np.random.default_rng(9)
    columns = oracle.stream("offset 1e9", "weighted", n)
    t = np.arange(n) / 50 - rng.uniform(0, 70, n)
    single, batch = (offby.TimeRolling("1m", step, SOME) for _ in range(2))
    for i in range(n):
        oracle.feed(single, columns, i, i + 1, t=t)
    for start in (0, n // 2):
        oracle.feed(batch, columns, start, start + n // 2, t=t)
    assert batch.late > 0
    assert batch.to_dict() == pytest.approx(single.to_dict(), rel=1e-12)


@pytest.mark.parametrize("origin", [-9e9, 0, 9e9])
def test_shuffled_times_at_the_edges_of_steps_fall_on_the_right_side(origin):
    edges = -(-np.arange(60) * 7_000_000 // 60) + int(origin) // 7 * 7_000_000
    ticks = np.random.default_rng(0).permutation(np.tile([*edges, *edges[1:] - 1], 10))
    window = offby.TimeRolling("7s")
    window.update_many(ticks * 0, ticks * 0, t=ticks.astype("datetime64[us]"))
    assert [step["count"] for step in window.history()] == [20] * 59 + [10]


def test_steps_reopened_at_length_keep_twelve_digits():
    n = 1_000_000 if offby.COMPILED else 12_000
    window = offby.TimeRolling("1m", "1s")
    for i in range(n):
        window.update(0.0, 0.1, 0.3, t=i % 2)
    assert window.count == n
    assert window.mae == pytest.approx(0.1, rel=1e-12, abs=0)
    assert window.weight == pytest.approx(0.3 * n, rel=1e-12, abs=0)


def test_advance_empties_an_idle_window_however_far_it_jumps():
    window = offby.TimeRolling("1s", "1ms")
    window.update(1, 3, t=datetime(1700, 1, 1))
    window.advance(datetime(1699, 1, 1))
    assert window.mae == 2
    window.advance(datetime(2262, 12, 31))
    assert (window.count, len(window.history())) == (0, 1000)
    assert math.isnan(window.mae)
    with pytest.raises(ValueError, match="1678 to 2262"):
        window.advance(1.7e10)


def test_equal_times_share_a_step():
    window = offby.TimeRolling(timedelta(seconds=10), np.timedelta64(1, "s"))
    window.update_many([1, 2, 6], [0, 0, 0], t=[datetime(2024, 1, 1, 0, 0, 5)] * 3)
    assert window.mae == 3
    assert window.history()[-1]["start"] == datetime(2024, 1, 1, 0, 0, 5, tzinfo=UTC)


def decayed(w, ages, half_life):
    """Exact to sixteen digits: the whole halvings are exact, and only the fraction is rounded."""
    halvings = [Fraction(age) / Fraction(half_life) for age in ages]
    shares = [Fraction(2 ** -float(h % 1)) / 2 ** math.floor(h) for h in halvings]
    return shares if w is None else [Fraction(a) * b for a, b in zip(w, shares, strict=True)]


@pytest.mark.parametrize("weights", ["unweighted", "weighted"])
@pytest.mark.parametrize("kind", ["plain", "offset 1e15", "spikes", "constant", "trend"])
@pytest.mark.parametrize("half_life", [0.7, 20, 1e9])
def test_decay_by_samples(kind, weights, half_life):
    n, rng = 150, np.random.default_rng(4)
    columns = oracle.stream(kind, weights, n)
    window = offby.Decayed(half_life, EVERYTHING[:-1])
    for start, stop in oracle.pieces(n, rng, 60):
        oracle.feed(window, columns, start, stop)
        window = offby.loads(offby.dumps(window))
    y, p, w = last(columns, n, n)
    shares = decayed(w, range(len(y) - 1, -1, -1), half_life)
    assert_exact(window, y, p, shares)
    assert window.snapshot().weight == pytest.approx(float(sum(shares)), rel=1e-12)


@pytest.mark.parametrize("kind", ["plain", "offset 1e15", "spikes"])
@pytest.mark.parametrize("origin", [-50.0, 1.7e9])
def test_decay_by_time_ignores_order_and_merges(kind, origin):
    n, rng = 120, np.random.default_rng(5)
    y, p, w = columns = oracle.stream(kind, "weighted", n)
    t = origin + rng.uniform(0, 100, n)
    window = offby.Decayed("1500ms", SOME)
    shards = [window.fresh() for _ in range(3)]
    for start, stop in oracle.pieces(n, rng, 40):
        oracle.feed(window, columns, start, stop, t=t)
        oracle.feed(shards[rng.integers(3)], columns, start, stop, t=t)
    shares = decayed(w, [Fraction(t[w > 0].max()) - Fraction(time) for time in t], 1.5)
    for result in (window, offby.merge(shards), window.snapshot()):
        assert_exact(result, y, p, shares)
        assert result.weight == pytest.approx(float(sum(shares)), rel=1e-6)


def test_decay_survives_a_long_run():
    window = offby.Decayed("1ms", [*oracle.DEFAULTS, "p95"])
    for year in range(1700, 2260, 7):
        window.update(1e150, -1e150, t=datetime(year, 1, 1))
        window.update_many([3, 5], [4, 8], t=[datetime(year + 1, 1, 1)] * 2)
        window.update(1e9, 0, t=datetime(1690, 1, 1))
        assert (window.mae, window.std, window.r2) == pytest.approx((2, 1, -4), rel=1e-12)
        assert window.get("p95") == 3


@pytest.mark.parametrize("weights", ["unweighted", "weighted"])
@pytest.mark.parametrize(
    "kind", ["offset 1e9", "spikes", "integers and zeros", "trend", "constant"]
)
@pytest.mark.parametrize("metric", [*SOME, *MORE])
def test_a_curve_is_the_window_after_each_sample(metric, kind, weights):
    columns = oracle.stream(kind, weights, 40)
    for size in (1, 7, 40, 41):
        curve = offby.rolling(*columns[:2], size, metric, w=columns[2])
        for i, value in enumerate(curve):
            held = last(columns, i + 1, size)
            if len(held[0]) < size:
                assert math.isnan(value)
            else:
                Exact(*held).check(metric, value)


@pytest.mark.parametrize("weights", ["unweighted", "weighted"])
@pytest.mark.parametrize("kind", [*STREAMS, "walk"])
@pytest.mark.parametrize("size", [2, 13, 16, 61, 700])
def test_a_long_curve_equals_the_window(size, kind, weights):
    n = 2500 if offby.COMPILED else 2 * size + 40
    y, p, w = oracle.stream("plain" if kind == "walk" else kind, weights, n)
    if kind == "walk":
        y, p = y.cumsum(), p.cumsum()
    names = EVERYTHING if offby.COMPILED else ["pearson", "median_ae"]
    window, read = offby.Rolling(size, names), []
    for i in range(n):
        oracle.feed(window, (y, p, w), i, i + 1)
        figures = window.to_dict()
        read.append(figures if window.count == size else dict.fromkeys(figures, math.nan))
    for name in names:
        expected = np.array([figures[name] for figures in read])
        scale = np.abs(expected)
        if name in ("bias", "pbias"):
            scale = np.array([figures["mae" if name == "bias" else "wape"] for figures in read])
        elif name in ("r2", "explained_variance", "pearson", "concordance"):
            scale = np.maximum(scale, 1)
        curve = offby.rolling(y, p, size, name, w=w)
        assert (np.isnan(curve) == np.isnan(expected)).all(), name
        differs = np.isfinite(expected) | (np.isinf(expected) & (curve != expected))
        assert (np.abs(curve[differs] - expected[differs]) <= 1e-12 * scale[differs]).all(), name


@pytest.mark.skipif(not offby.COMPILED, reason="too slow uncompiled")
def test_a_curve_of_very_long_windows_keeps_its_digits():
    size = 8_000_003
    curve = offby.rolling(np.zeros(2 * size), np.full(2 * size, 0.1), size, "mae")
    assert np.abs(curve[size - 1 :] - 0.1).max() < 1e-15


@pytest.mark.parametrize("size", [3, 1000, 5000])
def test_a_long_curve_leaves_no_residue(size):
    n = 12_345
    y, p, _ = oracle.stream("plain", "unweighted", n)
    y[[10, 12]] = 1.1e20, 3.3e10
    y[6000] = np.nan
    curve = offby.rolling(y, p, size, on_invalid="skip")
    squares = np.delete((p - y) ** 2, 6000)
    expected = [math.sqrt(squares[i - size : i].mean()) for i in range(size, n)]
    np.testing.assert_allclose(np.delete(curve, 6000)[size - 1 :], expected, rtol=1e-12)
    assert curve[6000] == curve[5999]
    with pytest.raises(ValueError, match=r"y_true\[6000\]"):
        offby.rolling(y, p, size)
