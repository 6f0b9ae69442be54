import json

import pytest

from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.io.files import read_files


def format_lines(*extras):
    return "".join(json.dumps({"y_true": 1, "y_pred": 2, **extra}) + "\n" for extra in extras)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 3, 4.5], [1, 2, 3, 4.5]),
        ([None, None, None, "NA"], [None, None, None, "NA"]),
        ([7, 7, 7, "007"], ["7", "7", "7", "007"]),
        ([True, None, False], [True, None, False]),
        (["2024-01-01", "2024-01-01T00:00:00"], ["2024-01-01", "2024-01-01T00:00:00"]),
        ([2**64 - 1, 2**64 - 2], [str(2**64 - 1), str(2**64 - 2)]),
    ],
)
def test_values_are_preserved_when_types_change(read_content, values, expected):
    assert read_content(format_lines(*({"x": value} for value in values)), "p.jsonl")["x"] == expected


def test_key_may_first_appear_in_a_late_line(read_content):
    actual = read_content(format_lines({}, {}, {}, {}, {"Shop": "a"}, {}), "p.jsonl", required_columns=["shop"])
    assert actual["shop"] == [None, None, None, None, "a", None]


def test_key_that_is_nested_in_any_line_is_not_a_feature(tmp_path, chunk_rows):
    (tmp_path / "p.jsonl").write_text(format_lines({"x": None}, {"x": 1}, {}, {}, {"x": [1, 2]}))
    raw_batches = read_files("p.jsonl", tmp_path, InputOptions(), (), read_all_features=True, filter_columns=())
    assert {tuple(read_batch(raw_batch.data, InputOptions()).features) for raw_batch in raw_batches} == {()}


def test_byte_order_mark_and_blank_lines_are_skipped(read_content):
    text = "\ufeff" + format_lines({}, {"y_true": 1.5}).replace("\n", "\r\n \r\n").rstrip()
    assert read_content(text, "p.ndjson") == {"y_true": [1, 1.5], "y_pred": [2, 2]}


def test_score_lists_are_read_and_nested_features_skipped(read_content):
    text = (
        '{"y_true": "a", "y_score": [1, 0], "meta": {"k": 1}}\n{"y_true": "b", "y_score": [0.25, 0.75], "meta": {}}\n'
    )
    assert read_content(text, "p.jsonl") == {"y_true": ["a", "b"], "y_score": [[1, 0], [0.25, 0.75]]}


@pytest.mark.parametrize(
    ("line", "code", "line_number", "parameters"),
    [
        ('{"y_true": 1}', "missing_values", 6, {"column": "y_pred"}),
        ("{}", "missing_values", 6, {"column": "y_true"}),
        ('{"y_true": 1, "y_pred": NaN}', "missing_values", 6, {"column": "y_pred"}),
        ('{"y_true": "x", "y_pred": 1}', "non_numeric_values", 6, {"column": "y_true"}),
        ('{"y_true": 1, "y_pred": 1, "sample_weight": 2}', "missing_values", 1, {"column": "sample_weight"}),
        ('{"y_true": 1, "y_pr', "invalid_json", 6, {}),
        ('{"y_true": 1, "y_pred": 1} {"y_true": 1, "y_pred": 1}', "invalid_json", 6, {}),
        ('{"y_true": 1, "y_pred": 1, "y_pred": 2}', "invalid_json", 6, {}),
        ('[{"y_true": 1, "y_pred": 1}]', "invalid_json", 6, {}),
        ("null", "invalid_json", 6, {}),
    ],
)
def test_invalid_line_is_located(read_content, line, code, line_number, parameters, assert_error):
    with assert_error(code, f"p.jsonl, line {line_number}", **parameters):
        read_content(
            format_lines({}, {}) + "\n" + format_lines({}, {}) + line + "\n" + format_lines({}),
            "p.jsonl",
            task="regression",
        )


def test_column_oriented_json_names_the_expected_layout(read_content, assert_error):
    with assert_error("column_oriented_json"):
        read_content('{"y_true": {"0": 1, "1": 2}, "y_pred": {"0": 1, "1": 3}}', "p.json")
