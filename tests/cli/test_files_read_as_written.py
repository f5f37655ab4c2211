"""However a file is spelled, the reader gives the values of the clean one."""

import gzip
import io
import itertools
import json
import math
import random
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from offby.inputs.files import opening
from offby.inputs.files.database import BATCH_ROWS, Database
from offby.inputs.files.runs import MOST_FILES
from offby.inputs.reading import read_batches
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.times import VALID

NAN = math.nan
CLEAN = "y_true,y_pred,route\n1234.5,2,a\n-3,4.25,b\n"
VALUES = [(1234.5, 2, "a"), (-3, 4.25, "b")]
BY_ROUTE = Schema(by=("route",))
NOON = datetime(2024, 1, 13, 12, tzinfo=UTC).timestamp()


def rows(path, columns=BY_ROUTE, **spelling):
    found = []
    paths = path if isinstance(path, list) else [path]
    for batch in read_batches(list(map(str, paths)), columns, FileOptions(**spelling)):
        arrays = [batch.y_true, *batch.y_preds, batch.w]
        if batch.t is not None:
            arrays.append(np.where(batch.t < VALID.start, NAN, batch.t / 1e6))
        lists = [array.tolist() for array in arrays if array is not None]
        found += zip(
            *lists,
            *([key.keys[code - key.base] for code in key.codes] for key in batch.keys),
            strict=True,
        )
    return found


SPELLINGS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("a\n", "a\r\n"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": 'Scores\n y_true  y_pred route  note\n 1234.5       2 a  "x  y"\n  -3 4.25 b z \n',
    "spaces around an empty cell": " y_true x y_pred route\n0 1234.5  2 a\n1 -3 7 4.25 b\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'y_true,y_pred,route\n"1234,5",2,a\n-3,"4,25",b\n',
    "quoted": '"y_true","y_pred","route"\n"1234.5","2","a"\n"-3","4.25","b"\n',
    "grouped by commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "grouped by points": "y_true;y_pred;route\n1.234,5;2;a\n-3;4,25;b\n",
    "grouped by spaces": CLEAN.replace("1234.5", "1\u202f234.5"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "exponents": CLEAN.replace("1234.5", "+1.2345E3"),
    "header case": CLEAN.replace("y_true,y_pred,route", "Y True,Y-PRED,Route"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "title": "Report\nmade today, by us\n\n" + CLEAN,
    "padded title": "Report,,\n,,\n" + CLEAN,
    "title that names a column": "y_true,against,predictions\n" + CLEAN,
    "title with a stray quote": '"Big" report\n' + CLEAN,
    "title over two lines": '"Big\nreport"\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n" + CLEAN.replace("a\n", "a\n\n,,\n  \n") + "\n\n",
    "trailing delimiters": CLEAN.replace("a\n", "a,\n").replace("b\n", "b,,\n \n"),
    "joined files": CLEAN.replace("a\n", "a\n\ufeffy_true,y_pred,route\n"),
    "other columns": ',note,route,y_pred,y_true\n0,"x,\ny",a,2,1234.5\n,,,,\n1,5" z,b,4.25,-3\n',
    "json lines": '{"y_true":1234.5,"y_pred":2,"route":"a"}\n\n'
    '{"route":"b","y_true":-3,"y_pred":4.25}',
    "json with stray spaces": '{"y_true":1234.5,"y_pred":2,"route":" a "}\n'
    '{"y_true":-3,"y_pred":" 4.25","route":"b"}',
    "json columns": '{"id":[0],"y_true":[1234.5,-3],"y_pred":[2,4.25],\n"route":["a","b"]}',
    "json from pandas": '{"y_true":{"0":1234.5,"1":-3},"y_pred":{"1":4.25,"0":2},'
    '"route":{"0":"a","1":"b"}}',
    "json in a wrapper": json.dumps(
        {"n": 2, "data": [{"y_true": y, "y_pred": p, "route": route} for y, p, route in VALUES]}
    ),
    "json array of text": json.dumps(
        [{"Y_TRUE": str(y), "y_pred": p, "route": route} for y, p, route in VALUES], indent=2
    ),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_clean_values(write, spelling, pack):
    assert rows(write("data", pack(SPELLINGS[spelling].encode()))) == VALUES


@pytest.mark.parametrize("cell", ["", " ", "NA", " n/a", "null", "NULL", "NaN", "None", "#N/A"])
def test_a_missing_number_keeps_its_row(write, cell):
    found = rows(write("a.csv", f"y_true,y_pred,route\n{cell},2,NA\n1,{cell},\n{cell},{cell},b\n"))
    np.testing.assert_equal(found, [(NAN, 2, "NA"), (1, NAN, None), (NAN, NAN, "b")])


@pytest.mark.parametrize(
    "text",
    [
        "y_true,y_pred\nTrue,0.75\n FALSE,0.25\n",
        '{"y_true":true,"y_pred":0.75}\n{"y_true":false,"y_pred":0.25}',
        '{"y_true":"True","y_pred":0.75}\n{"y_true":false,"y_pred":0.25}',
    ],
)
def test_true_and_false_are_one_and_zero(write, text):
    assert rows(write("a", text), Schema()) == [(1, 0.75), (0, 0.25)]


def test_a_row_is_blank_only_if_all_of_its_cells_are(write):
    found = rows(write("a.csv", "id,y_true,y_pred,note\n,,,\n,,,kept\n3,1\n"), Schema())
    np.testing.assert_equal(found, [(NAN, NAN), (1, NAN)])


@pytest.mark.parametrize(
    ("text", "spelling", "expected"),
    [
        ('y_true,y_pred\n"1,234",2\n', {"decimal": "."}, [(1234, 2)]),
        ('y_true,y_pred\n"1,234",2\n', {"decimal": ","}, [(1.234, 2)]),
        ("y_true;y_pred\n1.234;2\n", {"decimal": ","}, [(1234, 2)]),
        ("y_true\ty_pred\n1.234\t2\n", {}, [(1.234, 2)]),
        ("y_true;y_pred\n1,234;2,5\n", {}, [(1.234, 2.5)]),
        ('y_true,y_pred\n"1,234","2,000.5"\n', {}, [(1234, 2000.5)]),
        ("y_true,y_pred\n-999.0,?\n", {"missing": ["-999", "?"]}, [(NAN, NAN)]),
        ("y_true:y_pred\n1:2\n", {"delimiter": ":"}, [(1, 2)]),
        ("title\n" * 500 + "y_true,y_pred\n1,2\n", {"skip": 500}, [(1, 2)]),
    ],
)
def test_an_option_or_another_cell_settles_doubt(write, text, spelling, expected):
    np.testing.assert_equal(rows(write("a.csv", text), Schema(), **spelling), expected)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_a_named_encoding_is_read(write, encoding):
    path = write("a.csv", CLEAN.replace(",a", ",São €").encode(encoding))
    assert rows(path, encoding=encoding)[0] == (1234.5, 2, "São €")


@pytest.mark.parametrize(
    ("delimiter", "last"), [(",", "0.5,1"), (";", "0,5;1"), ("\t", "0,5\t1"), (",", " \n0.5,1")]
)
def test_a_surprise_far_down_loses_and_repeats_nothing(write, delimiter, last):
    n = 2 * BATCH_ROWS + 7
    body = "".join(f"{i}{delimiter}1\n" for i in range(n))
    found = rows(write("a.csv", f"y_true{delimiter}y_pred\n{body}{last}\n"), Schema())
    assert [y for y, _ in found] == [*range(n), 0.5]


@pytest.mark.parametrize(
    ("cell", "value"),
    [("0", 0), ("1.0", 1), ("true", 1), ('"NA"', NAN), ("null", NAN), ('"2,5"', 2.5)],
)
def test_a_json_surprise_far_down_loses_and_repeats_nothing(write, cell, value):
    cells = [*range(2, BATCH_ROWS + 9), cell]
    path = write("a.jsonl", "".join(f'{{"y_true":{y},"y_pred":5}}\n' for y in cells))
    assert np.array_equal([y for y, _ in rows(path, Schema())], [*cells[:-1], value], True)


def test_a_json_field_may_first_appear_far_down(write):
    path = write("a.jsonl", '{"y_pred":1}\n' * 5000 + '{"y_pred":1,"y_true":2}\n')
    found = rows(path, Schema())
    assert (len(found), found[-1]) == (5001, (2, 1))


@pytest.mark.parametrize("line", ["{!r},{!r}", '{{"y_true":{!r},"y_pred":{!r}}}'])
def test_every_digit_survives(write, line):
    draw = random.Random(1)
    values = [(draw.gauss(0, 1) * 10 ** draw.randint(-99, 99), draw.random()) for _ in range(2000)]
    header = "" if '"' in line else "y_true,y_pred\n"
    path = write("data", header + "\n".join(line.format(*pair) for pair in values))
    assert rows(path, Schema()) == values


@pytest.mark.parametrize(
    ("cell", "time_format"),
    [
        ("2024-01-13T12:00:00Z", None),
        ("2024-01-13 12:00", None),
        ("2024-01-13T17:30:00+05:30", None),
        ("2024-01-13 07:00:00 -0500", None),
        ("2024-01-13 13:00:00 Europe/Paris", None),
        ("2024/01/13 12:00:00 GMT", None),
        ("13.01.2024 12:00", None),
        ("1/13/2024 12:00 PM", None),
        ("13 Jan 2024 12:00", None),
        ("13 Jan 2024 12:00:00.000", None),
        ("1705147200", None),
        ("1705147200000", None),
        ("1705147200000000", None),
        ("1705147200000000000", None),
        ("1705147200000", "ms"),
        ("45304.5", "excel"),
        ("24/13/01 12h", "%y/%d/%m %Hh"),
    ],
)
def test_each_spelling_of_a_time_is_the_same_moment(write, cell, time_format):
    for cells, times in ((["NA", cell], [NAN, NOON]), ([cell, "NA"], [NOON, NAN])):
        path = write("a.csv", "y_true,y_pred,t\n" + "".join(f"1,2,{text}\n" for text in cells))
        found = rows(path, Schema(time="t"), time_format=time_format)
        np.testing.assert_equal(found, [(1, 2, t) for t in times])


def test_a_later_day_above_twelve_settles_the_earlier_dates(write):
    path = write("a.csv", "y_true,y_pred,t\n" + "1,2,02/01/2024\n" * 5000 + "1,2,13/01/2024\n")
    assert rows(path, Schema(time="t"))[0][2] == datetime(2024, 1, 2, tzinfo=UTC).timestamp()


def test_parquet_types_are_widened_and_segments_keep_theirs(tmp_path):
    table = {
        "nested": [{"y_true": 0, "list": [1]}] * 2,
        "y_true": pa.array([0.1, None], pa.float32()),
        "y_pred": pa.array([2, 3], pa.int8()),
        "w": ["1.5", "n/a"],
        "route": [7, None],
        "t": pa.array([int(NOON) * 10**9, None], pa.timestamp("ns", "Asia/Tokyo")),
    }
    pq.write_table(pa.table(table), tmp_path / "data")
    found = rows(tmp_path / "data", Schema(weight="w", by=("route",), time="t"))
    np.testing.assert_equal(
        found, [(float(np.float32(0.1)), 2, 1.5, NOON, 7), (NAN, 3, NAN, NAN, None)]
    )


def test_names_that_differ_only_in_case_stay_apart(tmp_path, write):
    pq.write_table(pa.table({"y": [1], "Y": [2]}), tmp_path / "a.parquet")
    for path in (tmp_path / "a.parquet", write("a.csv", "y,Y\n1,2\n")):
        assert rows(path, Schema("Y", ("y",))) == [(2, 1)]


@pytest.mark.parametrize("name", ["it's; --.csv", "a[1].csv", "a*.csv", "~", "route=z/a.csv"])
def test_a_file_name_is_never_sql_or_a_pattern(write, name):
    write("a1.csv", "y_true,y_pred,route\n9,9,decoy\n")
    assert rows(write(name, CLEAN)) == VALUES


@pytest.mark.parametrize("name", ['a"b', "it's", "x); DROP TABLE t; --", "$.a[0]", "c1", "a\\b"])
def test_a_column_name_is_never_sql(tmp_path, write, name):
    pq.write_table(pa.table({name: [1], "y_pred": [2]}), tmp_path / "a.parquet")
    quoted = name.replace('"', '""')
    files = [
        tmp_path / "a.parquet",
        write("a.csv", f'"{quoted}",y_pred\n1,2\n,\n'),
        write("a.json", json.dumps({name: 1, "y_pred": 2})),
    ]
    assert [rows(path, Schema(name)) for path in files] == [[(1, 2)]] * 3


def test_a_pattern_reads_each_file_in_order_and_in_its_own_spelling(tmp_path, write):
    write("b/2.csv", "y_pred;y_true\n4;3,5\n")
    write("a/1.csv", "y_true,y_pred\n1,2\n")
    assert rows(tmp_path / "**" / "*.csv", Schema()) == [(1, 2), (3.5, 4)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_neighbour_does_not_change_how_a_file_is_read(write, pack):
    files = [write(name, pack(text.encode())) for name, text in SPELLINGS.items()]
    clean, apart = files[0], write("apart", "route,y_true,y_pred\na,1234.5,2\nb,-3,4.25\n")
    pairs = [pair for file in files for pair in ((file, clean), (clean, file), (file, file))]
    order = (file for pair in pairs for file in (*pair, apart))
    copies = [write(f"{k}-{file.name}", file.read_bytes()) for k, file in enumerate(order)]
    assert rows(copies) == VALUES * 3 * len(pairs)


@pytest.mark.parametrize("surprise", ["", "\n,\n", "NA,1\n", '"0,5",1\n', "y_true,y_pred\n"])
def test_many_files_give_the_rows_of_each_alone(write, surprise):
    sizes = [BATCH_ROWS // 3, 0, 1, BATCH_ROWS // 3, BATCH_ROWS, 5, 7]
    bodies = ["".join(f"{i},{k}\n" for i in range(n)) for k, n in enumerate(sizes)]
    bodies[4] += surprise
    files = [write(f"{k}.csv", f"y_true,y_pred\n{body}") for k, body in enumerate(bodies)]
    alone = [row for file in files for row in rows(file, Schema())]
    assert np.array_equal(rows(files, Schema()), alone, equal_nan=True)


@pytest.mark.parametrize(
    "texts",
    [
        ["y_true,y_pred", "y_true,y_pred\n2,3", "y_true,y_pred\r\n\r\n", "y_true,y_pred\r4,5\r"],
        ['{"y_true":2,"y_pred":3}', '[{"y_pred":5,\n"y_true":4}]', '{\n"y_true":6,\n"y_pred":7}'],
    ],
)
def test_files_that_share_a_query_keep_their_own_line_ends_and_brackets(write, texts):
    for order in itertools.permutations(write(str(i), text) for i, text in enumerate(texts)):
        alone = [row for file in order for row in rows(file, Schema())]
        assert rows(list(order), Schema()) == alone


def test_like_files_share_a_query(write, tmp_path, monkeypatch):
    queries, batches = [], Database.batches
    monkeypatch.setattr(Database, "batches", lambda *call: queries.append(1) or batches(*call))
    for i in range(MOST_FILES + 2):
        pq.write_table(pa.table({"y_true": [i], "y_pred": [0]}), tmp_path / f"{i:03}.parquet")
        write(f"{i:03}.csv", f"y_true,y_pred\n{i},0\n")
    for pattern in ("*.parquet", "*.csv"):
        assert rows(tmp_path / pattern, Schema()) == [(i, 0) for i in range(MOST_FILES + 2)]
    assert len(queries) == 4


def test_each_epoch_time_has_its_own_unit(write):
    body = "".join(f"1,2,{int(NOON) * scale}\n" for scale in (1000, 1, 10**9, 10**6))
    assert rows(write("a.csv", f"y_true,y_pred,t\n{body}"), Schema(time="t")) == [(1, 2, NOON)] * 4


def test_each_file_keeps_its_own_unit_of_time(write):
    times = [int(NOON * scale) for scale in (1, 1, 1000, 1000, 1)]
    files = [write(f"{i}.csv", f"y_true,y_pred,t\n1,2,{t}\n") for i, t in enumerate(times)]
    assert rows(files, Schema(time="t")) == [(1, 2, NOON)] * 5


def test_each_parquet_file_keeps_its_own_columns_and_types(tmp_path):
    tables = [
        {"y": [1], "Y": [2], "route": [7]},
        {"y": [3], "Y": [4], "route": [None]},
        {"Y": [6], "y": [5], "route": [8]},
        {"Y": [8], "y": [7], "route": [-9]},
        {"Y": [0.5], "y": pa.array([0.25], pa.float32()), "route": ["07"]},
        {"Y": [1.5], "y": [0.1], "route": [1.0]},
    ]
    for i, table in enumerate(tables):
        pq.write_table(pa.table(table), tmp_path / f"{i}.parquet")
    assert rows(tmp_path / "*.parquet", Schema("y", ("Y",), by=("route",))) == [
        *[(1, 2, 7), (3, 4, None), (5, 6, 8), (7, 8, -9)],
        *[(0.25, 0.5, "07"), (0.1, 1.5, 1)],
    ]


@pytest.mark.parametrize("keys", [[-3, 5, None], [2**63 - 1, -(2**63)], [2**64 - 1, 2**64 - 2]])
def test_an_integer_segment_keeps_its_digits(tmp_path, keys):
    column = pa.array(keys, pa.uint64() if keys[0] >= 2**63 else pa.int64())
    pq.write_table(pa.table({"route": column, "y": [1] * len(keys)}), tmp_path / "a")
    found = rows(tmp_path / "a", Schema("y", ("y",), by=("route",)))
    assert [key for *_, key in found] == keys


@pytest.mark.parametrize("spelling", ["decimal commas", "json lines"])
def test_standard_input_is_read_like_a_file(monkeypatch, spelling):
    packed = gzip.compress(SPELLINGS[spelling].encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert rows("-") == VALUES


@pytest.mark.parametrize("room", [0, 5, 1000], ids=["none", "too little", "enough"])
def test_gzip_is_read_and_verified_with_or_without_room_for_a_copy(cli, write, monkeypatch, room):
    monkeypatch.setattr(opening, "_MOST_RATIO", room)
    packed = gzip.compress(b"y_true,y_pred\n" + b"1,3\n" * 5000)
    [row] = cli("score", write("a.gz", packed), write("b.gz", packed), "--json").rows
    assert (row["count"], row["mae"]) == (10_000, 2)
    altered = write("c.gz", packed[:-8] + bytes(4) + packed[-4:])
    assert "damaged gzip" in cli("score", altered).error
