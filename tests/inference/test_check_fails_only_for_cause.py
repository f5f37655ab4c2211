"""Chance does not fail a check, and neither noise nor invalid rows hide a failure."""

import numpy as np
import pandas as pd
import pytest

import offby
from benchmarks import check_verdicts as trials
from offby.cli import main

FORMS = {
    "data": lambda frame, **how: frame,
    "saved": lambda frame, **how: offby.loads(offby.dumps(offby.score(frame, **how))),
}
forms = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def rows(seed, n=1000, scale=1.0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(trials.around_100(rng, scale * rng.normal(size=n), key=np.arange(n) % 20))


def verdicts(verdict, metric):
    found = [row for row in verdict.to_dicts() if row["metric"] == metric]
    return {row.get("key", "total"): row["verdict"] for row in found}


@pytest.mark.parametrize(
    ("draw", "n", "how"),
    [
        (trials.normal, 30, {}),
        (trials.t3, 200, {"saved": 2}),
        (trials.weighted, 200, {}),
        (trials.dependent, 500, {"saved": 1}),
        (trials.segmented, 500, {}),
        (trials.t3, 50, {"metrics": ["p95", "max_error", "bias", "within:3", "mape"]}),
    ],
)
def test_the_same_errors_seldom_fail(draw, n, how):
    assert trials.failing(draw, n, 60, **how) <= 0.05


def test_doubled_errors_fail_at_200_rows():
    assert trials.failing(trials.t3, 200, 60, factor=2) >= 0.95


def test_steps_of_time_show_what_rows_share():
    def days(seed):
        rng = np.random.default_rng(seed)
        day = rng.integers(20, size=4000)
        errors = rng.normal(size=4000) * rng.lognormal(0, 0.5, 20)[day]
        return trials.around_100(rng, errors, t=1.7e9 + 86400 * day)

    pairs = [(days(seed), days(seed + 100)) for seed in range(20)]
    saved = [[offby.score(side, time="t", every="1d") for side in pair] for pair in pairs]
    assert sum(not offby.check(*pair) for pair in pairs) > 3
    assert sum(not offby.check(*pair, time="t") for pair in pairs) <= 1
    assert sum(not offby.check(*pair) for pair in saved) <= 1


@forms
@pytest.mark.parametrize("metric", ["rmse", "mae", "bias", "r2", "mape", "max_error"])
@pytest.mark.parametrize(("n", "spoiled"), [(3, 3), (30, 1), (1000, 1), (1000, 100)])
def test_a_gross_failure_is_never_unsure(form, metric, n, spoiled):
    now = rows(1, n)
    now.loc[n - spoiled :, "y_pred"] = 1e6
    assert offby.check(form(now), form(rows(0, n)), metrics=metric).status == "worse"


def test_a_bounded_metric_fails_on_a_few_gross_rows():
    assert not offby.check(rows(1, 3, 1000), rows(0, 3), metrics="within:2").ok


def test_a_perfect_reference_of_few_rows_proves_nothing():
    perfect, now = rows(0, 20, scale=0), rows(1, 20, scale=0)
    now.loc[3, "y_pred"] += 1
    assert offby.check(now, perfect).status == "unsure"
    assert offby.check(rows(1, 20), perfect).status == "worse"


def test_only_a_strict_check_fails_on_unsure(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("old.csv", "new.csv")]
    for path, scale in zip(paths, (1, 1.3), strict=True):
        rows(0, 20, scale).to_csv(path)
    command = ["check", paths[1], "--reference", paths[0]]
    assert main(command) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith("UNSURE: may be beyond")
    assert main([*command, "--strict"]) == 1
    assert offby.check(paths[0], paths[0], strict=True).ok


@forms
@pytest.mark.parametrize("bad", [np.inf, np.nan])
@pytest.mark.parametrize("spoiled", [300, 9999, 10_000])
def test_invalid_predictions_fail_and_missing_labels_do_not(form, bad, spoiled):
    before, is_spoiled = form(rows(0)), np.arange(10_000) < spoiled
    broken, unlabelled = (rows(1, 10_000) for _ in range(2))
    broken.loc[is_spoiled, "y_pred"] = unlabelled.loc[is_spoiled, "y_true"] = bad
    verdict = offby.check(form(broken), before)
    assert str(verdict).endswith("WORSE: more invalid predictions in the total.")
    if spoiled < 10_000:
        assert offby.check(form(unlabelled), before).ok
    else:
        with pytest.raises(ValueError, match="no valid rows"):
            offby.check(form(unlabelled), before)


@forms
def test_a_steady_share_of_invalid_predictions_passes_but_a_dead_segment_fails(form):
    before, now = rows(0, 5000), rows(1, 5000)
    for seed, frame in enumerate((before, now)):
        frame.loc[np.random.default_rng(seed).random(5000) < 0.4, "y_pred"] = np.nan
    assert offby.check(form(now, by="key"), form(before, by="key"), by="key").ok
    now.loc[now.key == 7, "y_pred"] = np.nan
    found = verdicts(offby.check(form(now, by="key"), before, by="key"), "invalid predictions")
    assert [key for key in found if found[key] == "worse"] == [7]


@pytest.mark.parametrize(("spoiled", "status"), [(0, "ok"), (3000, "unsure"), (9999, "worse")])
def test_rows_skipped_for_an_unknown_cause_fail_only_if_nearly_all_are(spoiled, status):
    now, errors = rows(1, 10_000), offby.Errors(on_invalid="skip")
    errors.update_many(now.y_true, now.y_pred.where(now.index >= spoiled, np.inf))
    assert offby.check(errors, rows(0)).status == status


def test_predictions_outside_the_gates_domain_are_invalid():
    now = rows(1)
    now.loc[:200, "y_pred"] = -50
    assert not offby.check(now, rows(0), metrics="rmsle").ok


def test_the_verdict_does_not_depend_on_batches(tmp_path):
    now = rows(1, 3000, 1.2).assign(t=1.7e9 + 600 * np.arange(3000))
    for k, part in enumerate((now[:7], now[7:1900], now[1900:])):
        part.to_parquet(tmp_path / f"{k}.parquet") if k % 2 else part.to_csv(tmp_path / f"{k}.csv")
    found = [
        offby.check(side, now[:900], by="key", time="t").to_frame()
        for side in (now, sorted(tmp_path.iterdir()))
    ]
    pd.testing.assert_frame_equal(*found)
