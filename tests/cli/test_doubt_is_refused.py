"""What cannot be read for sure gets one line with the place, the cause and the remedy."""

import bz2
import gzip
import io
import re
import shlex
import zipfile

import pytest

from offby.inputs.files.database import BATCH_ROWS, Database

HEADER = "y_true,y_pred,t\n"
GOOD = "1,2,2024-01-02\n"
MANY = GOOD * (BATCH_ROWS + 10)
FAR_LINE = f"line {BATCH_ROWS + 12:,}"
PACKED = gzip.compress((HEADER + MANY).encode())
TIMED = ["--time", "t", "--every", "1d"]


def workbook():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return content.getvalue()


FAULTS = {
    "text": (HEADER + GOOD + "\n1,oops,\n", ["line 4", "y_pred", "'oops'", "--missing"]),
    "text far down": (HEADER + MANY + "oops,1,\n", [FAR_LINE, "'oops'"]),
    "text after blank rows": (HEADER + ',,\n1,2,"a\nb"\n\noops,1,\n', ["line 6", "'oops'"]),
    "unit": (HEADER + "12 kg,1,\n", ["line 2", "'12 kg'", "units"]),
    "comma": (HEADER + '2.5,"1,234",\n', ["line 2", "'1,234'", "--decimal"]),
    "point": ("y_true;y_pred\n987;1.234\n", ["line 2", "'1.234'", "--decimal"]),
    "point between tabs": ("y_true\ty_pred\n987\t5\n1.234\t5\n", ["line 3", "--decimal"]),
    "both marks": (HEADER + '2.5,1,\n"1,5",1,\n', ["line 3", "'1,5'", "decimal mark"]),
    "point before a far comma": (
        HEADER + "1.234,1,\n" + MANY + '"1.234,5",1,\n',
        ["line 2", "'1.234'", "--decimal"],
    ),
    "long row": (HEADER + GOOD + "1,5,2,2024-01-02\n", ["line 3", "more cells"]),
    "long row after a blank": (HEADER + " \n1,5,2,2024-01-02\n", ["line 3", "more cells"]),
    "cut row": (HEADER + MANY + "1,2", [FAR_LINE, "2 of the header's 3 cells"]),
    "cut row and long cells": (HEADER + '1,2,"a\nb"\n1,2', ["2 of the header's 3 cells"]),
    "open quote": (HEADER + '1,"2,\n' + GOOD, ["line 2", "quote"]),
    "open quote after a blank": (HEADER + ' \n"1,2,\n' + GOOD, ["line 3", "quote"]),
    "open quote in gzip": (gzip.compress(f'{HEADER} \n"1,2,\n{GOOD}'.encode()), ["quote"]),
    "total": ("id,y_true,y_pred\na,1,2\nb,3,4\nTotal,4,6\n", ["line 4", "total"]),
    "twins": ("y_true,y_pred,y_pred\n1,2,3\n", ["columns 2 and 3", "'y_pred'"]),
    "wrong name": (
        "Report\nactual;y_pred;id\n1;2;3\n",
        ["'y_true'", "--true", "actual, y_pred, id"],
    ),
    "no header": ("1,2\n3,4\n", ["no column 'y_true'"]),
    "empty": ("\n", ["is empty"]),
    "utf-16": ((HEADER + GOOD).encode("utf-16"), ["--encoding utf-16"]),
    "latin-1": ((HEADER + "1\xa0000,2,\n").encode("latin-1"), ["line 2", "--encoding"]),
    "workbook": (workbook(), ["workbook", "CSV"]),
    "bzip2": (bz2.compress(b"a"), ["compressed", "pipe"]),
    "cut gzip": (PACKED[:-40], ["gzip"]),
    "altered gzip": (gzip.compress((HEADER + MANY * 3).encode())[:-8] + PACKED[-8:], ["gzip"]),
    "cut parquet": (b"PAR1\x15\x04" + bytes(50), ["parquet"]),
    "long line": (HEADER + "1,2," + "x" * 2_100_000 + "\n", ["line 2", "limit"]),
    "json list": ('{"y_true":[2,4],"y_pred":3}\n', ["record 1", "'[2,4]'"]),
    "json columns": ('{"y_true":[1,2],"y_pred":[3]}', ["y_true has 2 values and y_pred has 1"]),
    "cut json": ('{"y_true":1,"y_pred":2}\n{"y_true":', ["record 2", "JSON"]),
    "bad json in an array": ('[{"y_true":1,"y_pred":2},\n{,},\n{}]', ["record 2", "JSON"]),
    "json that is no object": ('{"y_true":1,"y_pred":2}\n3\n', ["record 2", "JSON"]),
    "json name": ('{"a":1,"y_pred":2}\n', ["'y_true'", "a, y_pred"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_is_explained(cli, write, fault):
    content, expected = FAULTS[fault]
    message = cli("score", write("faulty", content)).error
    assert [part for part in ["faulty", *expected] if part not in message] == [], message


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_is_explained_alike_among_sound_ones(cli, write, fault):
    content = FAULTS[fault][0]
    text = content if isinstance(content, str) else ""
    header = text.partition("\n")[0]
    sound = HEADER + GOOD
    if header.endswith("y_pred") and header.count("y_") == 2:
        sound = header + "\n" + re.sub(r"\w+", "7", header)
    elif text.startswith(("{", "[")):
        sound = '{"y_true":3,"y_pred":2}'
    faulty, sound = write("faulty", content), sound.encode()
    sound = write("sound", gzip.compress(sound) if content[:2] == PACKED[:2] else sound)
    assert cli("score", sound, faulty, sound).error == cli("score", faulty).error


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/02/2024 10:00"], ["line 2", "day", "--time-format '%d/%m/%Y %H:%M'"]),
        (["13/02/2024", "02/13/2024"], ["line 3", "day"]),
        (["13/02/24"], ["line 2", "--time-format %d/%m/%y"]),
        (["2024-01-02 10:00:00 BST"], ["line 2", "--time-format"]),
        (["2024-02-30"], ["line 2", "'2024-02-30'"]),
        (["0001-01-01"], ["line 2", "1678"]),
        (["20240102"], ["--time-format %Y%m%d"]),
        (["True"], ["line 2", "'True'"]),
        (["45304.5"], ["--time-format excel"]),
        (["1705147200000", "1705147200000", "17051472000"], ["line 4", "unit"]),
    ],
)
def test_an_unclear_time_is_explained(cli, write, cells, expected):
    path = write("a.csv", HEADER + "".join(f"1,2,{cell}\n" for cell in cells))
    message = cli("score", path, *TIMED).error
    assert [part for part in expected if part not in message] == [], message


ADVISED = {
    "comma": (HEADER + '2.5,"1,234",2024-02-01\n', "2024-02-01", 1231.5),
    "point": ("y_true;y_pred;t\n1;1.250;2024-02-01\n", "2024-02-01", 0.25),
    "word": (HEADER + "1,3,2024-02-01\n1,?,2024-02-01\n", "2024-02-01", 2),
    "dashes": (HEADER + GOOD + "1,--,2024-01-02\n", "2024-01-02", 1),
    "no time": (HEADER + GOOD + "1,9,9999-12-31\n", "2024-01-02", 1),
    "utf-16": ((HEADER + GOOD).encode("utf-16"), "2024-01-02", 1),
    "cp1252": ((HEADER + "1\xa0000,2,2024-02-01\n").encode("cp1252"), "2024-02-01", 998),
    "colons": ("y_true:y_pred:t\n1:2:2024-02-01\n", "2024-02-01", 1),
    "day first": (HEADER + "1,2,01/02/2024 10:00\n", "2024-02-01", 1),
    "seconds and a fraction": (HEADER + "1,2,01/02/2024 10:00:01.250\n", "2024-02-01", 1),
    "twelve hours": (HEADER + "1,2,1/2/2024 3:00 PM\n", "2024-02-01", 1),
    "short year": (HEADER + "1,2,13.02.24\n", "2024-02-13", 1),
    "year": (HEADER + "1,2,2025\n", "2025-01-01", 1),
    "year from pandas": (HEADER + "1,2,2025.0\n", "2025-01-01", 1),
    "month": (HEADER + "1,2,202502\n", "2025-02-01", 1),
    "day": (HEADER + "1,2,20250203\n", "2025-02-03", 1),
    "hour": (HEADER + "1,2,2025020304\n", "2025-02-03", 1),
    "second": (HEADER + "1,2,20250203040506\n", "2025-02-03", 1),
    "spreadsheet": (HEADER + "1,2,45304.5\n", "2024-01-13", 1),
    "early milliseconds": (HEADER + "1,2,31536000000\n", "1971-01-01", 1),
}


@pytest.mark.parametrize("doubt", ADVISED)
def test_the_first_advice_works(cli, write, doubt):
    content, start, mae = ADVISED[doubt]
    command = ["score", write("a.csv", content), *TIMED, "--json"]
    advice = re.search(
        r"(?:with|use|as in) (--[a-z-]+[ =](?:'.*?'|[^ ]+?)),?\s", cli(*command).error
    )
    [row] = [row for row in cli(*command, *shlex.split(advice[1])).rows if row["count"]]
    assert (row["start"][:10], row["mae"]) == (start, mae)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--every", "1d"], "--time"),
        (["--time", "t"], "--every"),
        (["--time", "t", "--every", "soon"], "--every"),
        ([*TIMED, "--time-format", "%Q"], "%Q"),
        (["--metric", "rmze"], "rmse"),
        (["--encoding", "klingon"], "klingon"),
        (["--delimiter", "ab"], "one character"),
        (["--skip", "-1"], "--skip"),
        (["--by", "nope"], "y_true, y_pred, t"),
        (["--nope"], "--help"),
    ],
)
def test_a_bad_option_is_explained(cli, write, options, expected):
    assert expected in cli("score", write("a.csv", HEADER + GOOD), *options).error


def test_what_is_not_a_local_file_is_explained(cli, tmp_path):
    assert "no such file" in cli("score", tmp_path / "*.csv").error
    assert "is a folder" in cli("score", tmp_path).error
    assert "only local files and s3://" in cli("score", "https://127.0.0.1/a.csv").error


def test_duckdb_cannot_fetch_the_extensions_that_reach_the_network():
    for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
        assert Database().rows(f"SELECT current_setting('{setting}')") == [(False,)]
