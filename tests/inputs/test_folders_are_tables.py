"""A folder as Spark or Hive writes it is one table, with columns in its folders' names."""

import pandas as pd
import pytest

from offby.inputs import times
from offby.inputs.reading import read_batches
from offby.inputs.schema import Schema

WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "json": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}
FOLDERS = ["day=2024-01-01/site=a%2Fb", "day=2024-01-02/site=__HIVE_DEFAULT_PARTITION__"]


@pytest.fixture(params=WRITERS)
def out(request, tmp_path):
    out = tmp_path / "_work" / "out"
    for i, folder in enumerate([*FOLDERS, "_temporary/0"]):
        (out / folder).mkdir(parents=True)
        for part in (0, 1):
            frame = pd.DataFrame({"y_true": [2 * i + part], "y_pred": [0]})
            WRITERS[request.param](frame, out / folder / f"part-{part}.{request.param}")
        (out / folder / ".part-0.crc").write_text("crc")
    (out / "_SUCCESS").touch()
    return out


def rows(data):
    return [
        (y, batch.keys[0].keys[code], times.to_datetime(t).day, batch.is_local)
        for batch in read_batches(data, Schema(by=("site",), time="Day"))
        for y, code, t in zip(batch.y_true, batch.keys[0].codes, batch.t.tolist(), strict=True)
    ]


EXPECTED = [(0, "a/b", 1, True), (1, "a/b", 1, True), (2, None, 2, True), (3, None, 2, True)]


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/part-*", "day=*/*/*"])
def test_a_folder_or_a_pattern_in_it_is_read(out, pattern):
    assert rows(out / pattern) == EXPECTED


def test_a_shells_star_is_read(out):
    assert rows([out / "_SUCCESS", *sorted(out.glob("day=*"))]) == EXPECTED


def test_a_missing_column_lists_those_of_the_folders(out):
    with pytest.raises(ValueError, match="y_true.*day, site"):  # noqa: RUF043
        list(read_batches(out, Schema(by=("shop",))))


def test_a_whole_number_in_a_folders_name_is_one_beside_parquet(tmp_path):
    frame = pd.DataFrame({"y_true": [1, 2], "y_pred": [0, 0], "shop": ["07", "7"]})
    frame.to_parquet(tmp_path, partition_cols=["shop"])
    found = [batch.keys[0] for batch in read_batches(tmp_path, Schema(by=("shop",)))]
    assert [keys[codes[0] - base] for codes, keys, base in found] == ["07", 7]


def test_a_table_that_keeps_deleted_rows_is_refused(out):
    (out / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta"):
        rows(out)
