"""With a state, only new files are read, and the result is that of scoring all of them afresh."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import offby
from offby import rescore
from offby.inputs import files
from offby.summaries import counted_files, rescoring


@pytest.fixture(autouse=True)
def read(tmp_path, monkeypatch):
    """The names of the files that were read. Small files get parts of their own, as large do."""
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    monkeypatch.setattr(rescoring, "_LEAST_PART_BYTES", 1)
    names, opened = [], files.opened

    def watched(run, *rest):
        names.extend(Path(name).name for name in run)
        return opened(run, *rest)

    monkeypatch.setattr(files, "opened", watched)
    return names


def log(name, seed, **columns):
    rng = np.random.default_rng(seed)
    y = rng.integers(10, 90, 12).astype(float)
    rows = {
        "t": pd.to_datetime(1_704_000_000 + rng.integers(0, 10**6, 12), unit="s"),
        "store": rng.integers(seed % 3, 5, 12),
        "model": rng.choice(["old", f"new{seed % 2}"], 12),
        "y_true": y,
        "y_pred": y + rng.normal(size=12),
        "other": np.where(rng.random(12) < 0.2, np.nan, y + 1),
    }
    frame, path = pd.DataFrame(rows | columns), Path("logs", name)
    frame.to_csv(path, index=False) if name.endswith("csv") else frame.to_parquet(path)


def assert_fresh(paths="logs", **keywords):
    ours, fresh = rescore(paths, "s.state", **keywords), offby.score(paths, **keywords)
    for scores in (ours, offby.load("s.state")):
        pd.testing.assert_frame_equal(scores.to_frame(), fresh.to_frame(), rtol=1e-12)
        assert (scores.ranked(), scores.unmatched) == (fresh.ranked(), fresh.unmatched)
        assert scores.tz == fresh.tz


@pytest.mark.parametrize(
    "keywords",
    [
        {"metrics": ["rmse", "p95"]},
        {"by": "store", "pred": ["y_pred", "other"]},
        {"by": "store", "max_groups": 3},
        {"time": "t", "every": "1w", "tz": "Asia/Tokyo"},
        {"model_field": "model"},
        {"baseline": "other", "quantiles": {0.9: "y_pred"}},
    ],
    ids=lambda keywords: "-".join(keywords),
)
def test_any_changes_give_the_scores_of_a_fresh_run(keywords, monkeypatch):
    monkeypatch.setattr(counted_files, "MOST_PARTS", 3)
    steps = ["a.csv c.csv e.parquet", "b.csv f.csv", "c.csv", "-a.csv", "-f.csv g.csv", ""]
    for step, changes in enumerate(steps):
        for k, name in enumerate(changes.split()):
            Path("logs", name[1:]).unlink() if name[0] == "-" else log(name, 7 * step + k)
        assert_fresh(**keywords)


def test_only_what_is_new_is_read(read):
    for day in range(5):
        log(f"{day}.csv", day)
    rescore("logs", "s.state", by="store")
    log("5.csv", 5)
    for wanted in (["5.csv"], []):
        read.clear()
        assert rescore("logs", "s.state", by="store").total().count == 72
        assert read == wanted


def test_a_rewrite_with_the_same_size_and_time_is_seen():
    (path := Path("logs/a.csv")).write_text("y_true,y_pred\n1,2\n")
    before = path.stat()
    rescore("logs", "s.state")
    path.write_text("y_true,y_pred\n1,9\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rescore("logs", "s.state").total().mae == 8


def test_a_file_that_changes_while_it_is_read_is_read_again(monkeypatch):
    log("a.csv", 0)

    def score(*given, **keywords):
        scores = offby.score(*given, **keywords)
        log("a.csv", 1)
        return scores

    with monkeypatch.context() as patch:
        patch.setattr(rescoring, "score", score)
        rescore("logs", "s.state")
    assert_fresh()


def test_other_options_and_labels_are_not_mixed_with_the_old():
    for day in range(2):
        log(f"{day}.csv", day)
    for keywords in ({}, {"pred": "other"}, {"pred": "other", "missing": 50}):
        assert_fresh(**keywords)
    for target in (1, 2):
        Path("labels.csv").write_text(f"store,y_true\n3,{target}\n4,7\n9,9\n")
        assert_fresh(labels="labels.csv", id="store")


def test_new_files_are_scaled_by_the_training_data_as_it_is_now(read):
    for day, last in enumerate([5, None, 9]):
        log(f"{day}.csv", day)
        if last:
            Path("train.csv").write_text(f"store,y_true\n3,1\n3,{last}\n4,2\n4,4\n")
        read.clear()
        rescore("logs", "s.state", by="store", train="train.csv")
        assert ("0.csv" in read) == bool(last)
        assert_fresh(by="store", train="train.csv")


def test_keys_and_zones_are_settled_by_all_the_files():
    log("a.csv", 0)
    assert_fresh(by="store")
    log("b.csv", 1, store="north")
    assert_fresh(by="store")
    for name, zone in (("b.parquet", "Asia/Tokyo"), ("a.parquet", "America/Lima")):
        log(name, 2, t=pd.date_range("2024-01-01", periods=12, freq="5h", tz=zone))
        assert_fresh("logs/*.parquet", time="t", every="1d")


@pytest.mark.filterwarnings("ignore:found no y_true")
def test_columns_that_were_not_named_follow_the_first_file():
    Path("logs/a.csv").write_text("y,yhat\n1,2\n")
    log("b.csv", 0, y=1, yhat=5)
    assert_fresh()
    Path("logs/a.csv").unlink()
    assert_fresh()


def test_a_failed_run_leaves_the_state_and_two_at_once_agree():
    log("a.csv", 0)
    rescore("logs", "s.state")
    before = Path("s.state").read_bytes()
    log("b.csv", 1)
    log("c.csv", 2, y_pred="oops")
    with pytest.raises(ValueError, match=r"c\.csv, line 2"):
        rescore("logs", "s.state")
    assert Path("s.state").read_bytes() == before
    log("c.csv", 2)
    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(lambda _: rescore("logs", "s.state").total().count, "ab")] == [36, 36]
    assert_fresh()


def test_the_other_commands_read_the_state_as_its_scores(cli):
    for day in range(3):
        log(f"{day}.csv", day)
        scored = cli("score", "logs", "--by=store", "--state=logs/s.state", "--json").rows
    assert cli("merge", "logs/s.state", "--json").rows == scored
    assert cli("check", "logs/s.state", "--reference=logs/s.state").code == 0
    assert cli("report", "logs/s.state", "-o", "page.html").code == 0


def test_what_cannot_be_remembered_is_refused(cli):
    log("a.csv", 0)
    cli("score", "logs", "--save=plain.state")
    Path("cut.state").write_bytes(Path("plain.state").read_bytes()[:-9])
    for arguments, message in (
        (["-", "--state=s.state"], "standard input is a stream"),
        (["logs", "--state=logs/a.csv"], "not saved offby state"),
        (["logs", "--state=plain.state"], "with no list of files"),
        (["logs", "--state=cut.state"], "Remove it"),
        (["logs", "--state=s.state", "--save=s.state"], "--save would replace --state"),
    ):
        assert message in cli("score", *arguments).error
    with pytest.raises(TypeError, match="paths cannot be a dict"):
        rescore({"y_true": [1], "y_pred": [1]}, "s.state")
