"""`offby check` says of a state from `offby score --save` what it says of the same rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import offby


def rows(seed, n=512, missing=0.0, scale=1.0):
    """Errors that hang together, and some rows that have no label."""
    rng = np.random.default_rng(seed)
    y = rng.normal(100, 20, n)
    p = y + scale * lfilter([1], [1, -0.9], rng.normal(size=n))
    columns = {"y_true": y, "y_pred": np.where(rng.random(n) < missing, np.nan, p), "other": p}
    columns["y_true"] = np.where(rng.random(n) < missing / 8, np.nan, y)
    keys = {"shop": rng.integers(3, size=n), "zone": rng.choice(["a", "b"], n)}
    return pd.DataFrame(columns | keys | {"t": 1.7e9 + 3600 * np.arange(n)})


def figures(verdict):
    judged = [row for row in verdict.to_dicts() if row["verdict"]]
    names = ("worsening", "low", "high", "count")
    labels = ("model", "key", "metric", "verdict")
    return {(*map(row.get, labels), name): row[name] for row in judged for name in names}


def same(verdict):
    return pytest.approx(figures(verdict), rel=1e-9, nan_ok=True)


@pytest.fixture
def saved(cli, tmp_path):
    def saved(name, frame, *options):
        frame.to_csv(data := tmp_path / f"{name}.csv", index=False)
        assert not cli("score", data, *options, "--save", tmp_path / name).code
        return tmp_path / name

    return saved


@pytest.mark.parametrize("missing", [0, 0.8])
@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ([], {}),
        (["--metric=r2,p95"], {"metrics": ["r2", "p95"]}),
        (["--by=shop"], {"by": "shop"}),
        (["--pred=y_pred", "--pred=other"], {"pred": ["y_pred", "other"]}),
        (["--time=t", "--every=1w"], {"time": "t"}),
    ],
)
def test_the_verdict_and_its_bounds_are_those_of_the_rows(saved, options, columns, missing):
    old, new = rows(0), rows(1, missing=missing, scale=1.2)
    expected = offby.check(new, old, **columns)
    assert not (missing and expected.ok)
    states = saved("new", new, *options), saved("old", old, *options)
    assert figures(offby.check(*states, **columns)) == same(expected)
    assert figures(offby.check(*map(offby.load, states), **columns)) == same(expected)


@pytest.mark.parametrize("options", [[], ["--by=shop"]])
def test_merged_shards_keep_the_order_of_their_rows(cli, saved, tmp_path, options):
    old, new = rows(0).assign(shop=[0, 1] * 256), rows(1).assign(shop=[0, 1] * 256)
    parts = [saved(f"part{k}", new[k : k + 256], *options) for k in (0, 256)]
    assert not cli("merge", *parts, "--save", tmp_path / "all").code
    by = "shop" if options else None
    assert figures(offby.check(tmp_path / "all", old, by=by)) == same(offby.check(new, old, by=by))


def test_files_that_were_scored_apart_in_long_format_keep_their_blocks(cli, tmp_path):
    old, new = (rows(seed).assign(model=["a", "b"] * 256) for seed in (0, 1))
    (logs := tmp_path / "logs").mkdir()
    how = ["--model-field=model", "--state", tmp_path / "files", "--save", tmp_path / "all"]
    for k in (0, 256):
        new[k : k + 256].to_csv(logs / f"{k}.csv")
        assert not cli("score", logs, *how).code
    found, expected = (offby.check(s, old, model_field="model") for s in (tmp_path / "all", new))
    assert figures(found) == same(expected)


def test_missing_predictions_are_known_in_a_coarser_segment(saved):
    old, new = rows(0, 2000), rows(1, 2000)
    new.loc[(new.zone == "b") & (new.index % 2 == 0), "y_pred"] = np.nan
    verdict = offby.check(saved("new", new, "--by=shop", "--by=zone"), old, by="zone")
    worse = {row.get("key") for row in verdict.to_dicts() if row["verdict"] == "worse"}
    assert worse == {None, "b"}


def test_a_loaded_total_is_a_plain_errors_that_drops_what_new_samples_outdate(saved):
    errors = offby.load(saved("new", rows(1, missing=0.8)))
    assert type(errors) is offby.Errors
    for twin in (errors.snapshot(), pickle.loads(pickle.dumps(errors)), offby.merge([errors] * 2)):
        assert not offby.check(twin, rows(0)).ok
    errors.update_many(np.zeros(20_000), np.full(20_000, 9.0))
    plain = offby.Errors(on_invalid="skip")
    assert len(offby.dumps(errors)) < len(offby.dumps(plain)) + 10
    mae = next(row for row in offby.check(errors, rows(0)).to_dicts() if row["metric"] == "mae")
    assert (mae["count"], mae["verdict"]) == (errors.count, "worse")


def test_scores_keep_blocks_through_updates_until_rows_come_without_them():
    old, new = rows(0), rows(1)
    scores = offby.score(new[:256], blocks=True)
    scores.update(new[256:])
    assert figures(offby.check(scores, old)) == same(offby.check(new, old))
    scores.merge(offby.score(old))
    assert scores.facts is None


@pytest.mark.parametrize(("part", "value"), [(1, 99), (2, -1), (2, 1), (3, 512), (4, -1)])
def test_impossible_blocks_do_not_load(part, value, monkeypatch):
    scores = offby.score(rows(0), blocks=True)
    forged = scores._content()
    blocks = forged["facts"]["rows"][0][3]
    blocks[part] = value if part == 1 else np.full_like(blocks[part], value)
    monkeypatch.setattr(scores, "_content", lambda: forged)
    with pytest.raises(ValueError, match="corrupt"):
        offby.loads(offby.dumps(scores))


def test_the_stale_model_of_the_demo_fails_against_a_saved_good_one(cli, tmp_path):
    data, good = tmp_path / "flights.parquet", tmp_path / "good.state"
    cli("demo", "--copy", data)
    cli("score", data, "--pred=pred_challenger", "--save", good)
    found = offby.check(data, good, pred="pred_champion").to_dicts()
    assert [row["verdict"] for row in found if row["metric"] == "mae"] == ["worse"]


def test_a_forecast_is_saved_whole_so_that_unlike_quantiles_do_not_merge(cli, saved):
    states = [saved(q, rows(0), f"--quantile={q}=other", "--metric=crps") for q in ("0.1", "0.9")]
    assert "quantiles differ" in cli("merge", *states).error
