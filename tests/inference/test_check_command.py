import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import offby
from offby.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write(name, seed, scale=1.0, n=4000, shops=4, bad_shop=1.0):
    rng = np.random.default_rng(seed)
    y, shop = rng.normal(50, 10, n), rng.integers(shops, size=n)
    errors = scale * rng.normal(size=n) * np.where(shop == 0, bad_shop, 1)
    columns = {"y_true": y, "y_pred": y + errors, "other": y + 3 * errors, "shop": shop}
    pyarrow.csv.write_csv(pa.table(columns), name)
    return errors


def check(capsys, *arguments):
    capsys.readouterr()
    code = main(["check", *arguments, "--json"])
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    return code, {(row.get("key", row.get("model")), row["metric"]): row for row in rows}


@pytest.mark.parametrize(
    ("scale", "options", "code"),
    [(1, [], 0), (0.5, [], 0), (1.3, [], 1), (1.3, ["--tolerance", "50%"], 0)],
)
def test_the_exit_status_follows_the_tolerance(capsys, scale, options, code):
    write("old.csv", 0)
    write("new.csv", 1, scale)
    assert main(["check", "new.csv", "--reference", "old.csv", *options]) == code
    assert capsys.readouterr().out.splitlines()[-1].startswith("WORSE" if code else "OK")


def test_the_change_is_exact_and_its_interval_covers_the_truth(capsys):
    old, new = write("old.csv", 0), write("new.csv", 1, 1.3)
    _, rows = check(capsys, "new.csv", "--reference", "old.csv")
    assert rows[None, "mae"]["worsening"] == pytest.approx(abs(new).mean() / abs(old).mean() - 1)
    for name in ("mae", "rmse"):
        assert 0.2 < rows[None, name]["low"] < 0.3 < rows[None, name]["high"] < 0.4
    assert rows[None, "r2"]["worsening"] > 0
    assert rows[None, "r2"]["low"] is rows[None, "r2"]["verdict"] is None


def test_the_same_data_passes_at_no_tolerance(capsys):
    write("old.csv", 0)
    assert check(capsys, "old.csv", "--reference", "old.csv", "--tolerance=0", "--by=shop")[0] == 0


def test_one_bad_segment_fails_though_the_total_passes(capsys):
    write("old.csv", 0, n=20_000, shops=40)
    write("new.csv", 1, n=20_000, shops=41, bad_shop=2)
    code, rows = check(capsys, "new.csv", "--reference", "old.csv", "--by", "shop")
    assert code == 1
    assert {key for (key, _), row in rows.items() if row["verdict"] == "worse"} == {0}
    assert rows[40, "mae"]["verdict"] == "new"
    assert rows[40, "mae"]["reference"] == rows[None, "mae"]["reference"]
    main(["check", "new.csv", "--reference", "old.csv", "--by", "shop"])
    assert capsys.readouterr().out.endswith("in 1 segment.\n")


def test_many_small_segments_do_not_fail_by_chance(capsys):
    write("old.csv", 0, n=12_000, shops=300)
    write("new.csv", 1, n=12_000, shops=300)
    code, rows = check(capsys, "new.csv", "--reference", "old.csv", "--by", "shop")
    assert code == 0
    assert any(row["verdict"] == "unsure" for row in rows.values())


def test_states_merge_from_shards_and_lend_their_settings_to_data(capsys):
    for seed, (name, scale) in enumerate([("old", 1), ("a", 1.5), ("b", 1.5)]):
        write(f"{name}.csv", seed, scale)
        main(["score", f"{name}.csv", "--pred=other", "--by=shop", "--save", f"{name}.state"])
    code, states = check(capsys, "a.state", "b.state", "--reference", "old.state")
    _, data = check(capsys, "a.csv", "b.csv", "--reference", "old.state")
    assert code == 1
    assert states.keys() == data.keys()
    for place, row in states.items():
        assert row["worsening"] == pytest.approx(data[place]["worsening"])
    assert states[None, "mae"]["low"] < 0.5 < states[None, "mae"]["high"]
    assert states[None, "rmse"]["low"] < 0.5 < states[None, "rmse"]["high"]


@pytest.mark.parametrize("metric", ["r2", "p95", "within:1"])
def test_any_metric_can_be_the_gate(capsys, metric):
    write("good.csv", 0)
    write("bad.csv", 1, 1.5)
    assert check(capsys, "bad.csv", "--reference", "good.csv", "--metric", metric)[0] == 1
    assert check(capsys, "good.csv", "--reference", "bad.csv", "--metric", metric)[0] == 0


def test_each_model_is_set_against_itself(capsys):
    write("old.csv", 0)
    code, rows = check(capsys, "old.csv", "--reference=old.csv", "--pred=y_pred", "--pred=other")
    assert code == 0
    assert rows["other", "mae"]["current"] == pytest.approx(3 * rows["y_pred", "mae"]["current"])


def test_any_error_is_worse_than_none(capsys):
    write("old.csv", 0, scale=0)
    write("new.csv", 1)
    assert main(["check", "new.csv", "--reference", "old.csv", "--by", "shop"]) == 1
    assert main(["check", "old.csv", "--reference", "old.csv", "--by", "shop"]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv"),
        (["empty.csv"], "no valid rows"),
        (["drift.state"], "holds a Drift"),
        (["mae.state", "old.csv"], "not a mix"),
        (["mae.state", "--metric", "p95"], "does not track p95"),
        (["mae.state", "--by", "shop"], "no segments"),
        (["old.csv", "--tolerance", "nan"], "not a share"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(capsys, folder, arguments, message):
    write("old.csv", 0)
    (folder / "empty.csv").write_text("y_true,y_pred\n,1\n")
    (folder / "drift.state").write_bytes(offby.dumps(offby.Drift()))
    (folder / "mae.state").write_bytes(offby.dumps(offby.Errors("mae")))
    assert main(["check", *arguments, "--reference", "old.csv"]) == 2
    assert message in capsys.readouterr().err
