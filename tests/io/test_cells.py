import pytest

from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.io.files import read_files


def format_table(separator=",", **columns):
    return "".join(separator.join(row) + "\n" for row in [columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (",", ["1e3", "+2", ".5", "−4", "007"], [1000, 2, 0.5, -4, 7]),
        (",", ["1.234", "5.678"], [1.234, 5.678]),
        ("\t", ["1.234", "5.678"], [1.234, 5.678]),
        (",", ['"1,234"', "1", "1", "1", "2.5"], [1234, 1, 1, 1, 2.5]),
        (",", ['"1,234"', '"1,234,567"'], [1234, 1234567]),
        (";", ["1,234", "1", "1", "1", "0,125"], [1.234, 1, 1, 1, 0.125]),
        (";", ["1.234", "1", "1", "1", "1.234,5"], [1234, 1, 1, 1, 1234.5]),
        (";", ["1.234", "1", "1", "1", "2.5"], [1.234, 1, 1, 1, 2.5]),
        ("\t", ["2,5", "1", "1", "1", "1.234"], [2.5, 1, 1, 1, 1234]),
        (";", ["1\u202f234,5", "12 000", "1,5E-3"], [1234.5, 12000, 0.0015]),
    ],
)
def test_number_notations_are_parsed(read_content, separator, cells, numbers):
    assert read_content(format_table(separator, y_true=["1"] * len(cells), y_pred=cells))["y_pred"] == numbers


def test_floats_are_read_exactly(read_content):
    numbers = [0.1 + 0.2, 5e-324, 1.7976931348623157e308, 123456.78901234567]
    assert read_content(format_table(y_true=list(map(repr, numbers)), y_pred=["0"] * 4))["y_true"] == numbers


@pytest.mark.parametrize(("separator", "cell"), [(";", "1,234"), (";", "182.000"), ("\t", "1,234"), (",", '"1,234"')])
def test_ambiguous_number_is_rejected(read_content, separator, cell, assert_error):
    with assert_error("ambiguous_number", "p.csv, line 3", column="y_pred"):
        read_content(format_table(separator, y_true=["1", "2"], y_pred=["3", cell]))
    text = format_table(separator, y_true=["1", "2"], y_pred=["3", "4"], area=["5", cell])
    assert read_content(text)["area"] == ["5", cell.strip('"')]
    with assert_error("ambiguous_number", "p.csv, line 3", column="area"):
        read_content(text, required_columns=["area"])


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("2.5", "mixed_decimal_separators"),
        ("12%", "non_numeric_values"),
        ("0x10", "non_numeric_values"),
        ("1,2,3", "non_numeric_values"),
    ],
)
def test_other_notations_are_rejected(read_content, cell, code, assert_error):
    with assert_error(code, "p.csv, line 4", column="y_pred"):
        read_content(format_table(";", y_true=["1,5", "2,5", "3"], y_pred=["1", "2", cell]))


def test_inexact_integer_target_is_rejected(read_content, assert_error):
    with assert_error("inexact_integers", "p.csv, line 2", column="y_true"):
        read_content(format_table(y_true=[str(2**53 + 1)], y_pred=["1"]))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["31", "", "45.50", "NA", "-0.5"], [31, None, 45.5, None, -0.5]),
        (["NA", "NA", "NA", "NA", "7"], [None, None, None, None, 7]),
        (["NA", "", "null", "NA", "EU"], ["NA", None, "null", "NA", "EU"]),
        (["NA", "NA"], ["NA", "NA"]),
        (["7", "120", "7", "7", "007"], ["7", "120", "7", "7", "007"]),
        (["1.10", "1.1", "2.0", "3", "beta"], ["1.10", "1.1", "2.0", "3", "beta"]),
        (["True", "FALSE", "", "true"], [True, False, None, True]),
        (["True", "False", "True", "True", "maybe"], ["True", "False", "True", "True", "maybe"]),
        (["2024-01-01", "2024-01-01 00:00"], ["2024-01-01", "2024-01-01 00:00"]),
        (["1", str(2**53 + 1)], [1, 2**53 + 1]),
        (["1", "", str(2**53 + 1)], ["1", None, str(2**53 + 1)]),
        (["1", str(10**20 + 1)], ["1", str(10**20 + 1)]),
        (["1", "1e300"], [1, 1e300]),
        (["", ""], [None, None]),
    ],
)
def test_feature_is_numeric_only_if_all_cells_are(read_content, cells, expected):
    ones = ["1"] * len(cells)
    assert read_content(format_table(y_true=ones, y_pred=ones, x=cells))["x"] == expected


def test_filter_column_is_text_from_the_first_chunk(tmp_path, chunk_rows):
    """Otherwise `where code = 007` would match 7 in the first chunks."""
    (tmp_path / "p.csv").write_text(format_table(y_true=["1"] * 20, y_pred=["1"] * 20, code=["7"] * 19 + ["007"]))
    first_batch = next(read_files("p.csv", tmp_path, InputOptions(), ["code"], False, filter_columns=["code"]))
    assert read_batch(first_batch.data, InputOptions()).get_column("code").get_value(0) == "7"


def test_feature_with_decimal_commas_is_numeric(read_content):
    actual = read_content(format_table(";", y_true=["a", "b"], y_pred=["a", "a"], area=["1,234", "80,5"]))
    assert actual["area"] == [1.234, 80.5]


@pytest.mark.parametrize(
    ("cells", "ids"), [(["7", "8"], [7, 8]), (["7", "007"], ["7", "007"]), (["1.1", "1.10"], ["1.1", "1.10"])]
)
def test_distinct_ids_stay_distinct(read_content, cells, ids):
    assert read_content(format_table(y_true=["1", "2"], y_pred=["1", "2"], row_id=cells))["row_id"] == ids


@pytest.mark.parametrize(
    ("y_true", "y_pred", "expected"),
    [
        (["0", "1"], ["1.0", "0.0"], ([0, 1], [1, 0])),
        (["+1", "-1"], ["1", "1"], ([1, -1], [1, 1])),
        (["True", "false"], ["1", "1"], ([True, False], [True, True])),
        (["007", "120"], ["120", "120"], (["007", "120"], ["120", "120"])),
        (["NA", "EU"], ["NA", "NA"], (["NA", "EU"], ["NA", "NA"])),
        (["1", "2", "2", "other"], ["1", "2", "other", "2"], (["1", "2", "2", "other"], ["1", "2", "other", "2"])),
    ],
)
def test_label_columns_share_one_type(read_content, y_true, y_pred, expected):
    actual = read_content(format_table(y_true=y_true, y_pred=y_pred), task="classification")
    assert (actual["y_true"], actual["y_pred"]) == expected


@pytest.mark.parametrize(
    ("y_true", "y_pred", "code"),
    [
        (["True", "false"], ["TRUE", "1"], "label_type_mismatch"),
        (["0", "1", "1", "l"], ["0", "1", "1", "1"], "label_type_mismatch"),
        (["0", "NA"], ["0", "1"], "missing_values"),
        (["0", "1"], ["0", "0.7"], "fractional_labels"),
        (["cat", "dog"], ["cat", ""], "missing_values"),
    ],
)
def test_invalid_label_is_located(read_content, y_true, y_pred, code, assert_error):
    with assert_error(code, f"p.csv, line {len(y_true) + 1}"):
        read_content(format_table(y_true=y_true, y_pred=y_pred), task="classification")


def test_declared_classes_may_mix_numbers_and_words(read_content):
    actual = read_content(format_table(y_true=["1", "other"], y_pred=["1", "1"]), classes=("1", "other"))
    assert actual == {"y_true": ["1", "other"], "y_pred": ["1", "1"]}


@pytest.mark.parametrize(
    ("columns", "expected_type"),
    [
        ({"y_true": ["0", "1"], "y_pred": ["0", "1"]}, float),
        ({"y_true": ["0", "1"], "y_score": ["0.2", "1"]}, int),
        ({"y_true": ["True", "False"], "y_pred": ["True", "True"]}, bool),
        ({"y_true": ["007", "012"], "y_pred": ["007", "007"]}, str),
    ],
)
def test_task_is_inferred_from_the_targets(read_content, columns, expected_type):
    assert {type(target) for target in read_content(format_table(**columns))["y_true"]} == {expected_type}


def test_typo_in_the_first_target_does_not_imply_classification(read_content, assert_error):
    with assert_error("non_numeric_values", "p.csv, line 2", column="y_true", values=["'1O'"]):
        read_content(format_table(y_true=["1O", "2", "3", "4"], y_pred=["1", "2", "3", "4"]))


def test_word_and_number_labels_imply_classification(read_content):
    columns = {"y_true": ["101"] * 5 + ["foo", "foo"], "y_pred": ["101"] * 4 + ["foo", "foo", "101"]}
    assert read_content(format_table(**columns)) == columns


def test_word_among_fractions_does_not_imply_classification(read_content, assert_error):
    with assert_error("non_numeric_values", column="y_true"):
        read_content(format_table(y_true=["1", "2", "?"], y_pred=["1.5", "2", "?"]))
