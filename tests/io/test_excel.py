import datetime

import pandas as pd
import pytest
import xlsxwriter

from pytest_modelquality import evaluate

TABLE = [["shop", "Y True", "y_pred"], ["007", 1.5, 2], ["NA", 3, 4.25], [" b ", 5, 6]]
EXPECTED = {"y_true": [1.5, 3, 5], "y_pred": [2, 4.25, 6], "shop": ["007", "NA", "b"]}


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(**sheets):
        with xlsxwriter.Workbook(tmp_path / "p.xlsx", {"default_date_format": "dd/mm/yyyy hh:mm"}) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for row_index, row in enumerate(rows):
                    for column_index, value in enumerate(row, 1):
                        if value == "#DIV/0!":
                            sheet.write_formula(row_index, column_index, "=1/0", None, value)
                        else:
                            sheet.write(row_index, column_index, value)
        return tmp_path / "p.xlsx"

    return write_workbook


def test_titles_empty_rows_and_other_sheets_are_skipped(write_workbook, read_columns):
    path = write_workbook(Notes=[["Read me"]], Empty=[], Scores=[[], ["Scores"], [], *TABLE[:2], [], [" "], *TABLE[2:]])
    (path.parent / "~$p.xlsx").write_text("lock")
    assert read_columns("*.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("rows", "code", "row_number", "parameters"),
    [
        ([*TABLE, [], ["Total:", 9.5, 12.25]], "total_row", 6, {}),
        ([*TABLE, [None, 9.5, 12.25]], "total_row", 5, {}),
        ([*TABLE, ["Subtotal", 9.5, 12.25], *TABLE[1:], ["Subtotal", 9.5, 12.25]], "total_row", 9, {}),
        ([TABLE[0], ["a", "=1+1", "=9*9"], ["b", "=2+2", "=8*8"]], "uncalculated_formulas", None, {"file": "p.xlsx"}),
        ([*TABLE, *TABLE], "repeated_header", 5, {}),
        ([TABLE[1], *TABLE], "data_above_header", 1, {}),
        ([*TABLE, ["c", 1, "#DIV/0!"]], "error_cell", 5, {"column": "y_pred", "value": "#DIV/0!"}),
        ([*TABLE, [], ["c", 1, None]], "missing_values", 6, {"column": "y_pred"}),
        ([*TABLE, ["c", 1, "1.200"]], "non_numeric_values", 5, {"column": "y_pred"}),
        ([["price", "estimate"], [1, 2]], "missing_header", None, {"columns": ["price", "estimate"]}),
        (TABLE[:1], "no_rows", None, {}),
        ([], "empty_file", None, {"file": "p.xlsx"}),
    ],
)
def test_invalid_sheet_is_rejected(write_workbook, read_columns, rows, code, row_number, parameters, assert_error):
    write_workbook(S=rows)
    with assert_error(code, row_number and f"p.xlsx, sheet 'S', row {row_number}", **parameters):
        read_columns("p.xlsx")


def test_predictions_in_two_sheets_are_rejected(write_workbook, assert_error):
    with assert_error("multiple_sheets", sheets=["Train", "Test"]):
        evaluate(write_workbook(Train=TABLE, Test=TABLE))


def test_error_cell_in_a_feature_is_missing(write_workbook, read_columns):
    write_workbook(S=[["y_true", "y_pred", "area"], [1, 2, "#DIV/0!"], [3, 4, 7]])
    assert read_columns("p.xlsx")["area"] == [None, 7]


def test_date_cells_are_compared_as_dates(write_workbook):
    rows = [[datetime.date(2026, 2, 1), 0, 1], [datetime.datetime(2026, 1, 2, 10, 30), 0, 5]]
    path = write_workbook(S=[["day", "y_true", "y_pred"], *rows])
    assert evaluate(path, "mae <= 1 where day = 2026-02-01").passed
    assert not evaluate(path, "mae <= 4 where day != 2026-02-01").passed


def test_merged_cells_repeat_their_value(tmp_path, read_columns):
    frame = pd.DataFrame({"shop": ["a", "a", "b"], "week": [1, 2, 1], "y_true": [1, 2, 3], "y_pred": [4, 5, 6]})
    frame.set_index(["shop", "week"]).to_excel(tmp_path / "p.xlsx", engine="xlsxwriter")
    assert read_columns("p.xlsx") == frame.to_dict("list")


def test_truncated_workbook_is_rejected(write_workbook, read_content, assert_error):
    with assert_error("corrupt_file", file="p.xlsx"):
        read_content(write_workbook(S=TABLE).read_bytes()[:-100], "p.xlsx")


def test_word_and_number_labels_are_text(write_workbook, read_columns):
    write_workbook(S=[["y_true", "y_pred"], ["foo", "foo"], [101, "foo"], [101, 101]])
    assert read_columns("p.xlsx") == {"y_true": ["foo", "101", "101"], "y_pred": ["foo", "foo", "101"]}
