import json

import pytest

from pytest_modelquality.io.readers import json_array

ROWS = [{"y_true": 1.5, "y_pred": 2, "tags": ["a"]}, {"y_true": 3, "y_pred": 4.25, "city": 'Köln "}],'}]
ROW = '{"y_true": 1, "y_pred": 2}'


@pytest.mark.parametrize("block_characters", [1, 1000])
@pytest.mark.parametrize("indent", [None, 2])
def test_array_of_objects_is_read(read_content, monkeypatch, indent, block_characters):
    monkeypatch.setattr(json_array, "_BLOCK_CHARACTERS", block_characters)
    text = "\ufeff\n" + json.dumps(ROWS, indent=indent, ensure_ascii=False) + "\n"
    assert read_content(text, "p.json") == {"y_true": [1.5, 3], "y_pred": [2, 4.25], "city": [None, 'Köln "}],']}


@pytest.mark.parametrize("block_characters", [1, 70, 1000])
@pytest.mark.parametrize(
    ("text", "code", "location"),
    [
        ("[]", "empty_file", None),
        (f"[{ROW}, {ROW}", "invalid_json", "p.json, item 3"),
        (f"[{ROW}, {ROW[:-4]}", "invalid_json", "p.json, item 2"),
        (f"[{ROW} {ROW}]", "invalid_json", "p.json, item 2"),
        (f"[{ROW}, {ROW}\n{ROW}, {ROW}]", "invalid_json", "p.json, item 3"),
        (f"[{ROW}, {ROW},]", "invalid_json", "p.json, item 3"),
        (f"[{ROW}, null, {ROW}]", "invalid_json", "p.json, item 2"),
        (f"[{ROW}, [1, 2]]", "invalid_json", "p.json, item 2"),
        (f"[{ROW}]\n[{ROW}]", "trailing_text", "p.json"),
        ('[{"y_true": 1, "y_pred": 2, "y_pred": 1}]', "invalid_json", "p.json, item 1"),
        (f'[{ROW}, {ROW}, {ROW}, {{"y_true": 1}}]', "missing_values", "p.json, item 4"),
        (f'[{ROW}, {{"y_true": 1}}]', "missing_values", "p.json, item 2"),
    ],
)
def test_invalid_array_is_rejected(read_content, monkeypatch, text, code, location, block_characters, assert_error):
    monkeypatch.setattr(json_array, "_BLOCK_CHARACTERS", block_characters)
    with assert_error(code, location):
        read_content(text, "p.json")


@pytest.mark.parametrize("block_characters", [1, 70, 1000])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["a},{b", "}, {", "c"], ["a},{b", "}, {", "c"]),
        (["2024-01-01", "2024-01-01T00:00:00"], ["2024-01-01", "2024-01-01T00:00:00"]),
        ([2**64 - 1, 2**64 - 2], [str(2**64 - 1), str(2**64 - 2)]),
        ([7, 7, "007"], ["7", "7", "007"]),
        ([0.1 + 0.2, None, 1], [0.1 + 0.2, None, 1]),
        ([[{"a": 1}, {"a": 2}], None], None),
    ],
)
def test_values_are_preserved(read_content, monkeypatch, values, expected, block_characters):
    monkeypatch.setattr(json_array, "_BLOCK_CHARACTERS", block_characters)
    actual = read_content(json.dumps([{"y_true": 1, "y_pred": 2, "x": value} for value in values]), "p.json")
    assert (actual["y_true"], actual.get("x")) == ([1] * len(values), expected)


@pytest.mark.parametrize("indent", [None, 2])
def test_uniform_array_does_not_use_the_python_decoder(read_content, monkeypatch, indent):
    monkeypatch.setattr(json_array, "DECODER", None)
    rows = [{"y_true": index, "y_pred": 0.5, "meta": {"source": "a"}} for index in range(5)]
    assert read_content(json.dumps(rows, indent=indent), "p.json") == {"y_true": [0, 1, 2, 3, 4], "y_pred": [0.5] * 5}


@pytest.fixture
def chunk_rows():
    """Disable the parametrization: `_BLOCK_CHARACTERS` sets this reader's chunk size."""
