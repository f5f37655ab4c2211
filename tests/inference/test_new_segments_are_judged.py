"""A segment that the reference lacks fails if it is broken, and not if it is merely harder."""

import numpy as np
import pytest

import offby


def rows(rng, scales, sizes):
    shop = np.repeat(np.arange(len(scales)), sizes)
    y = rng.normal(100, 20, len(shop))
    return {"y_true": y, "y_pred": y + rng.normal(0, np.repeat(scales, sizes)), "shop": shop}


def of_newest(verdict, metric="mae"):
    return [row for row in verdict.to_dicts() if row["metric"] == metric][-1]


@pytest.mark.parametrize(
    ("others", "scale", "expected"),
    [
        ([1, 1, 1], 0.7, "new"),
        ([1, 1, 1], 3, "unsure"),
        ([1, 1, 1], 15, "worse"),
        ([1], 15, "worse"),
        ([0.1, 1, 10], 40, "unsure"),
    ],
)
def test_it_is_set_against_the_total_and_how_segments_differ(others, scale, expected):
    rng = np.random.default_rng(0)
    old, new = rows(rng, others, 5000), rows(rng, [*others, scale], [5000] * len(others) + [30])
    verdict = offby.check(new, old, metrics="mae", by="shop")
    row = of_newest(verdict)
    assert (row["key"], row["verdict"], row["reference_count"]) == (len(others), expected, 0)
    assert row["reference"] == pytest.approx(abs(old["y_pred"] - old["y_true"]).mean())
    assert verdict.ok == (expected != "worse")
    assert "1 segment is new" in repr(verdict)


def test_one_that_gets_no_predictions_fails():
    rng = np.random.default_rng(0)
    old, new = rows(rng, [1], 5000), rows(rng, [1, np.nan], [5000, 5])
    assert of_newest(offby.check(new, old, by="shop"), "invalid predictions")["verdict"] == "worse"


@pytest.mark.parametrize(("n_known", "spread"), [(3, 0.5), (20, 1.5)])
def test_more_segments_like_the_known_ones_rarely_fail(n_known, spread):
    rng, failures = np.random.default_rng(0), 0
    for _ in range(40):
        scales = rng.lognormal(0, spread, n_known + 10)
        verdict = offby.check(rows(rng, scales, 50), rows(rng, scales[:n_known], 50), by="shop")
        news = [row for row in verdict.to_dicts() if not row["reference_count"]]
        failures += any(row["verdict"] == "worse" for row in news)
    assert failures <= 2
