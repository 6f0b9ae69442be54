"""Reading and writing metrics.baseline.json."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_modelquality import ModelQualityError
from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.baselines.serialization import MAX_FILE_BYTES, deserialize_baselines, serialize_baselines
from pytest_modelquality.baselines.store import BaselineStore
from pytest_modelquality.config.project_config import load_config
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting.json_report import serialize_model_result

SAMPLE_DIRECTORY = Path(__file__).parent / "format-1"
SAMPLE_TEXT = (SAMPLE_DIRECTORY / "metrics.baseline.json").read_text()
# The synthetic data that the sample was recorded from.
COLUMNS_BY_MODEL = {
    "price": {"y_true": [150.5, 200, 300, 100, 180], "y_pred": [145.5, 210, 295, 110, 175]},
    "spam": {
        "y_true": ["spam", "ham", "ham", "spam", "ham"],
        "y_score": [0.9, 0.2, 0.6, 0.7, 0.1],
        "row_id": ["e", "d", "7", "b", "a"],
        "sample_weight": [1, 2, 1, 0.5, 1],
    },
}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def open_sample():
    config = load_config(SAMPLE_DIRECTORY / "metrics.yml", "metrics.yml")
    return config, BaselineStore(config.path, config.display_path)


def iter_key_paths(value, key_path=()):
    if isinstance(value, dict):
        for key in list(value)[:6]:
            yield (*key_path, key)
            yield from iter_key_paths(value[key], (*key_path, key))


def test_format_1_baseline_matches_its_predictions():
    """Every later release must keep this test, and must not record its sample again."""
    config, store = open_sample()
    stored_values = store.baselines[ModelId("price")].metrics
    assert (stored_values["mae"], len(stored_values)) == (7, 24)
    for model in config.models:
        step = -1 if model.name == "spam" else 1  # With row_id, the row order does not matter.
        columns = {name: values[::step] for name, values in COLUMNS_BY_MODEL[model.name].items()}
        result = run_model(model, columns, store).result
        assert result.passed
        assert all(check.value == pytest.approx(check.baseline) for check in result.checks)
        assert {metric.change for metric in result.metrics} == {"same"}


def test_round_trip_is_byte_identical():
    assert serialize_baselines(deserialize_baselines(SAMPLE_TEXT.encode(), "b.json")).decode() == SAMPLE_TEXT


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-16", "\n"), ("utf-8", "\r\n")])
def test_windows_encodings_and_newlines_are_accepted(encoding, newline):
    content = SAMPLE_TEXT.replace("\n", newline).encode(encoding)
    assert deserialize_baselines(content, "b.json") == deserialize_baselines(SAMPLE_TEXT.encode(), "b.json")


@pytest.mark.parametrize(
    ("old_text", "new_text", "code", "parameters"),
    [
        (SAMPLE_TEXT, "", "corrupt_baseline", {"model": None}),
        (SAMPLE_TEXT, SAMPLE_TEXT[:300], "corrupt_baseline", {"model": None}),
        (SAMPLE_TEXT, "[]", "corrupt_baseline", {"model": None}),
        (SAMPLE_TEXT, "[" * 100_000, "corrupt_baseline", {"model": None}),
        (SAMPLE_TEXT, " " * (MAX_FILE_BYTES + 1), "baseline_too_large", {}),
        ('"format": 1', '"format": 3', "unsupported_baseline_format", {"version": 3}),
        ('"format": 1', '"format": true', "corrupt_baseline", {"model": None}),
        ('"format": 1', '"format": 0', "corrupt_baseline", {"model": None}),
        ('  "models"', '<<<<<<< HEAD\n  "models"', "baseline_merge_conflict", {"line": 3}),
        ('"mae": 7.0', '"mae": NaN', "corrupt_baseline", {"model": "price"}),
        ('"mae": 7.0', '"mae": 1e999', "corrupt_baseline", {"model": "price"}),
        ('"mae": 7.0', f'"mae": {10**400}', "corrupt_baseline", {"model": "price"}),
        ('"mae": 7.0', '"mae": "7"', "corrupt_baseline", {"model": "price"}),
        ('"mae": 7.0', '"mae": true', "corrupt_baseline", {"model": "price"}),
        ('"mae": 7.0', '"mae": 7.0, "mae": 9.0', "corrupt_baseline", {"model": None}),
        ('"rows": 5', '"\\ud800": 1, "rows": null', "corrupt_baseline", {"model": "price"}),
        ('"rows": 5', '"rows": null', "corrupt_baseline", {"model": "price"}),
        ('"file": "', '"file": "../', "corrupt_baseline", {"model": "price"}),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_invalid_file_raises_error_with_file_name(old_text, new_text, code, parameters):
    with pytest.raises(ModelQualityError, match=r"^b\.json") as error:
        deserialize_baselines(SAMPLE_TEXT.replace(old_text, new_text).encode(), "b.json")
    assert (error.value.code, error.value.parameters) == (code, parameters)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.sampled_from(list(iter_key_paths(json.loads(SAMPLE_TEXT)))), JSON_VALUES)
def test_any_replaced_value_gives_valid_report_or_input_error(key_path, value):
    document = parent = json.loads(SAMPLE_TEXT)
    for key in key_path[:-1]:
        parent = parent[key]
    parent[key_path[-1]] = value
    config, store = open_sample()
    try:
        store.baselines = deserialize_baselines(json.dumps(document).encode(), "b.json")
        results = [run_model(model, COLUMNS_BY_MODEL[model.name], store).result for model in config.models]
    except ModelQualityError:
        return
    json.dumps([serialize_model_result(result) for result in results], allow_nan=False)


def test_any_replaced_bytes_parse_or_raise_input_error():
    rng, error_count = np.random.default_rng(0), 0
    for _ in range(1000):
        content = np.frombuffer(SAMPLE_TEXT.encode(), np.uint8).copy()
        content[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        try:
            deserialize_baselines(content.tobytes(), "b.json")
        except ModelQualityError:
            error_count += 1
    assert 500 < error_count < 1000
