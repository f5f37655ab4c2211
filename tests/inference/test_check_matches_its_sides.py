"""`offby.check` gives one verdict, whatever each side is and however it spells its segments."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import offby
from offby.cli import main

FORMAT_1 = Path(__file__).parents[1] / "fixtures/v1/scores.offby"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sales(seed, bad=1.0, n=6000):
    """Store 2 has a hundredth of the rows, so that it alone cannot fail the total's MAE."""
    rng = np.random.default_rng(seed)
    store = np.where(np.arange(n) % 100, rng.integers(3, 6, n), 2)
    y = rng.normal(50, 10, n)
    error = rng.normal(size=n) * np.where(store == 2, bad, 1)
    return pd.DataFrame({"y_true": y, "y_pred": y + error, "store": store, "rare": store == 2})


def failed(verdict):
    return {row.get("key", "total") for row in verdict.to_dicts() if row["verdict"] == "worse"}


def filled(accumulator, frame, **where):
    accumulator.update_many(frame.y_true, frame.y_pred, **where)
    return accumulator


def written(frame, name):
    frame.to_csv(name, index=False) if name.endswith("csv") else frame.to_parquet(name)
    return name


def saved(frame, name):
    Path(name).write_bytes(offby.dumps(offby.score(frame, by="store")))
    return Path(name)


SIDES = {
    "pandas": lambda frame, name: frame,
    "polars": lambda frame, name: pl.from_pandas(frame),
    "columns": lambda frame, name: {column: frame[column].to_numpy() for column in frame},
    "csv": lambda frame, name: written(frame, f"{name}.csv"),
    "parquet": lambda frame, name: [written(frame, f"{name}.parquet")],
    "text keys": lambda frame, name: frame.assign(store=frame.store.astype(float).astype(str)),
    "scores": lambda frame, name: offby.score(frame, by="store"),
    "finer scores": lambda frame, name: offby.score(
        frame.assign(t=1.7e9 + 60 * frame.index), by=["rare", "store"], time="t", every="1d"
    ),
    "grouped": lambda frame, name: filled(offby.Grouped(offby.Errors()), frame, key=frame.store),
    "monitor": lambda frame, name: filled(offby.Monitor(by="store"), frame, key=frame.store),
    "state": saved,
}


@pytest.mark.parametrize("kind", SIDES)
def test_any_kind_of_side_finds_the_bad_store(kind):
    old, new = sales(0), sales(1, bad=5)
    exact = [(f.y_pred - f.y_true)[f.store == 2].abs().mean() for f in (old, new)]
    pairs = (SIDES[kind](new, "new"), written(old, "a.csv")), (new, SIDES[kind](old, "old"))
    for current, reference in pairs:
        verdict = offby.check(current, reference, metrics="mae", by="store")
        [row] = [row for row in verdict.to_dicts() if row["verdict"] == "worse"]
        assert not verdict.ok and not verdict and float(row["key"]) == 2
        assert [row["reference"], row["current"]] == pytest.approx(exact, rel=1e-12)
    assert offby.check(SIDES[kind](sales(2), "fine"), old, by="store").ok


def test_a_blank_id_that_made_pandas_write_floats_hides_nothing(capsys):
    new = sales(1, bad=5).astype({"store": float})
    new.loc[1, "store"] = np.nan
    assert ",2.0," in Path(written(new, "new.csv")).read_text()
    reference = ["--reference", written(sales(0), "old.csv")]
    assert main(["check", "new.csv", *reference, "--by", "store", "--metric", "mae"]) == 1
    assert capsys.readouterr().out.endswith("WORSE: beyond the tolerance of 10% in 1 segment.\n")


def test_two_spellings_on_one_side_share_their_interval():
    old, new = sales(0), sales(1, bad=5)
    halves = [written(new[:3000], "a.parquet"), written(new[3000:].astype(float), "b.csv")]
    split, whole = (offby.check(side, old, by="store").to_frame() for side in (halves, new))
    pd.testing.assert_frame_equal(split, whole)


def test_flags_match_however_they_are_spelled():
    old = sales(0).assign(rare=lambda frame: frame.rare.map({True: "true", False: "false"}))
    for new in (sales(1, bad=5), written(sales(1, bad=5), "new.csv")):
        assert failed(offby.check(new, written(old, "old.csv"), 0.1, "mae", by="rare")) == {True}


def test_tuple_keys_match_two_columns():
    old = sales(0)
    reference = filled(offby.Grouped(offby.Errors()), old, key=(old.store, old.rare))
    verdict = offby.check(sales(1, bad=5), reference, metrics="mae", by=["store", "rare"])
    assert failed(verdict) == {(2, True)}
    assert verdict.to_frame().query("verdict == 'worse'").store.tolist() == [2]


def test_a_state_of_format_1_matches_by_its_text_keys():
    rows = {"y_true": [0], "y_pred": [6], "new": [0], "site": ["a"]}
    frame = offby.check(rows, FORMAT_1).to_frame()
    [row] = frame.query("site == 'a' and model == 'y_pred' and metric == 'mae'").itertuples()
    assert (row.reference, row.current, row.worsening) == (3, 6, 1)


def test_scores_lend_their_columns_to_data():
    old, new = (frame.rename(columns={"y_true": "y"}).assign(w=2) for frame in map(sales, (0, 1)))
    new.loc[new.store == 3, ["w", "y_pred"]] = 0
    verdict = offby.check(new, offby.score(old, true="y", weight="w", by="store"))
    assert verdict.ok and set(verdict.to_frame().store.dropna()) == {2, 4, 5}


def test_pred_picks_among_the_models_of_scores():
    frames = sales(1).assign(worse=0), sales(0).assign(worse=50)
    current, reference = (offby.score(frame, pred=["y_pred", "worse"]) for frame in frames)
    assert not offby.check(current, reference).ok
    assert offby.check(current, reference, pred="y_pred").ok


@pytest.mark.parametrize(
    ("term", "settings", "worsening"),
    [
        (lambda y, p: 50 - abs(p - y), {"better": "higher"}, 10 / 40),
        (lambda y, p: abs(p - y) - 50, {}, 10 / 40),
        (lambda y, p: 1 - abs(p - y) / 100, {"better": "higher", "unit": "fraction"}, 1),
        (lambda y, p: y - p, {"better": "zero"}, 1),
    ],
)
def test_a_users_metric_is_judged_in_its_own_direction(term, settings, worsening):
    own = offby.Metric("own", term, **settings)
    near, far = ({"y_true": [0] * 2000, "y_pred": [error] * 2000} for error in (10, 20))
    [row] = offby.check(far, near, metrics=own).to_dicts()
    assert (row["verdict"], row["worsening"]) == ("worse", pytest.approx(worsening))
    assert offby.check(near, far, metrics=own).ok
    Path("near.state").write_bytes(offby.dumps(offby.score(near, metrics=["mae", own])))
    assert offby.check(far, "near.state", metrics=own).to_dicts()[0]["verdict"] == "worse"
    assert offby.check(far, "near.state").to_frame().metric.tolist() == ["mae"]


def test_a_verdict_prints_as_the_command_does_and_keeps_text_as_text(capsys):
    old, new = (sales(seed).assign(store=name) for seed, name in enumerate(["a", "<b>\x1b"]))
    verdict = offby.check(new, old, by="store")
    main(["check", written(new, "new.csv"), "--reference", written(old, "old.csv"), "--by=store"])
    assert capsys.readouterr().out == f"{verdict}\n" == f"{verdict!r}\n"
    assert "OK: within the tolerance of 10%; 1 segment is new" in str(verdict)
    assert r"&lt;b&gt;\x1b" in verdict._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"tolerance": -1}, ValueError, "tolerance must be a share"),
        ({"current": offby.Drift()}, ValueError, "holds a Drift"),
        ({"current": offby.Errors()}, ValueError, "current data has no valid rows"),
        ({"current": offby.Errors(), "by": "store"}, ValueError, "score it with by= too"),
        ({"current": 3}, TypeError, "data must be"),
        ({"current": "-", "reference": "-"}, ValueError, "standard input"),
        ({"pred": "wrong"}, ValueError, "wrong"),
        ({"colour": "red"}, TypeError, "colour"),
    ],
)
def test_bad_input_is_explained(arguments, kind, message):
    with pytest.raises(kind, match=message):
        offby.check(**{"current": sales(1), "reference": sales(0)} | arguments)
