from datetime import date, timedelta

import pytest

from offby.inputs.files import workbooks

pytest.importorskip("python_calamine")
xlsxwriter = pytest.importorskip("xlsxwriter")

HEADER = ["store", "day", "y_true", "y_pred"]
ROWS = [
    ["Backtest, May"],
    [],
    HEADER,
    [7, date(2024, 5, 1), 0.1, 1 / 3],
    [7, date(2024, 6, 1), 10, "12"],
    [8, date(2024, 6, 1), None, 5],
]


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        path = tmp_path / "a.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as made:
            hours = made.add_format({"num_format": "[h]:mm:ss"})
            for name, rows in sheets.items():
                sheet = made.add_worksheet(name)
                for r, row in enumerate(rows):
                    for c, cell in enumerate(row, 1):
                        if str(cell).startswith("#"):
                            sheet.write_formula(r, c, "=1/0", None, cell)
                        else:
                            sheet.write(r, c, cell, *[hours] * isinstance(cell, timedelta))
        return path

    return book


@pytest.mark.parametrize("options", [[], ["--decimal=,"]])
def test_cells_keep_their_values(cli, book, options):
    steps = ["--by=store", "--time=day", "--every=1mo", "--metric=mae", "--json"]
    rows = cli("score", book(Data=ROWS, Blank=[]), *steps, *options).rows
    assert [(row["key"], row["start"][:7], row["mae"]) for row in rows] == [
        (7, "2024-05", pytest.approx(1 / 3 - 0.1, rel=1e-14)),
        (7, "2024-06", 2),
        (8, "2024-06", None),
    ]


def test_of_several_sheets_one_is_named(cli, book):
    path = book(Data=ROWS, Trips=[HEADER[2:], [timedelta(minutes=10), 630]])
    assert "several sheets: name one of Data, Trips with --sheet" in cli("score", path).error
    assert "no sheet 'x'" in cli("score", path, "--sheet=x").error
    assert cli("score", path, "--sheet=trips", "--json").rows[0]["mae"] == 30
    assert "is empty" in cli("score", book(Blank=[])).error


def test_a_formulas_error_is_named_with_its_row(cli, book):
    path = book(Data=[*ROWS, [8, None, 1, "#N/A"], [8, None, 1, "#DIV/0!"]])
    assert "line 8: y_pred is '#DIV/0!'" in cli("score", path).error


@pytest.mark.parametrize("first", [(0, 0), (1_048_575, 16_382)])
def test_a_sheet_that_spans_too_many_cells_is_refused(cli, tmp_path, first):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as made:
        sheet = made.add_worksheet()
        sheet.write(*first, "y_true")
        sheet.write(1_048_575, 16_383, "y_pred")
    assert "limit of 100,000,000 cells" in cli("score", path).error


def test_a_workbook_is_measured_unpacked(cli, book, monkeypatch):
    path = book(Sheet=ROWS)
    monkeypatch.setattr(workbooks, "MAX_BYTES", path.stat().st_size)
    assert "unpacks to more than the limit" in cli("score", path).error
