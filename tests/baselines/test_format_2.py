"""The sample of format 2. Every later release must keep these tests, and must not record the sample again."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from copy import replace
from pathlib import Path
from unittest import mock

import pytest

from pytest_modelquality import ModelQualityError
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.baselines.serialization import deserialize_baselines, serialize_baselines
from pytest_modelquality.baselines.store import BaselineStore
from pytest_modelquality.config.project_config import load_config
from pytest_modelquality.model_id import ModelId
from tests.baselines import test_serialization as format_1

SAMPLE_DIRECTORY = Path(__file__).parent / "format-2"
# The synthetic data that the sample was recorded from.
COLUMNS_BY_MODEL = {
    "price": {
        "y_true": [150.5, 200, 1000 / 3, 200, 180],
        "y_pred": [145.5, 210, 1000 / 3 - 5, 190, 175],
        "region": ["north", "south", None, "north", "é"],
        "area": [50.5, 70, 0.1, 2**40, None],
    },
    "spam": format_1.COLUMNS_BY_MODEL["spam"] | {"sample_weight": [1, 2, 1, 0.5, 0]},
    "demand": {
        "y_true": [10, 0, -3.5, 40, 50] * 2,
        "y_pred": [11, 1, -2.5, 41, 51, 13, 3, -0.5, 43, 53],
        "store": ["a", "a", "b", "b", "c"] * 2,
        "day": ["2026-01-31", "2026-02-01", "2026-01-31", "2026-02-01", "2026-01-31"] * 2,
        "seed": [1] * 5 + [2] * 5,
    },
}


def open_project(directory):
    config = load_config(directory / "metrics.yml", "metrics.yml")
    return {model.name: model for model in config.models}, BaselineStore(config.path, config.display_path)


@pytest.mark.parametrize("name", COLUMNS_BY_MODEL)
def test_sample_matches_its_predictions(name):
    models, store = open_project(SAMPLE_DIRECTORY)
    step = 1 if name == "price" else -1  # With row_id, the row order does not matter.
    run = run_model(models[name], {key: values[::step] for key, values in COLUMNS_BY_MODEL[name].items()}, store)
    assert run.result.passed
    assert not run.baseline.has_changed_rows
    assert all(check.value == pytest.approx(check.baseline) for check in run.result.checks)
    assert {metric.change for metric in run.result.metrics if metric.value is not None} == {"same"}


@pytest.mark.parametrize(("name", "row_indices"), [("spam", [0, 1, 2, 4]), ("demand", [0, 1, 2, 4, 5, 6, 7, 9])])
def test_sample_matches_shared_rows(name, row_indices):
    models, store = open_project(SAMPLE_DIRECTORY)
    columns = {key: [values[index] for index in row_indices] for key, values in COLUMNS_BY_MODEL[name].items()}
    result = run_model(models[name], columns, store).result
    assert (result.passed, result.row_overlap[:3]) == (True, (4, 0, 1))


@pytest.mark.parametrize("name", COLUMNS_BY_MODEL)
def test_same_predictions_give_sample_digests_and_prediction_file(name):
    models, store = open_project(SAMPLE_DIRECTORY)
    baseline, files = run_model(models[name], COLUMNS_BY_MODEL[name], None, RunOptions(update=True)).build_baseline()
    expected = store.baselines[ModelId(name)]
    # Later releases may store further metrics.
    assert (
        replace(
            baseline, metrics=expected.metrics, run_metrics=expected.run_metrics, best_metrics=expected.best_metrics
        )
        == expected
    )
    assert files == {expected.predictions.file_name: store.read_predictions(expected.predictions)[0]}


def test_sample_holds_values_and_round_trips():
    content = (SAMPLE_DIRECTORY / "metrics.baseline.json").read_text().encode()
    baselines = deserialize_baselines(content, "b.json")
    demand = baselines[ModelId("demand")]
    assert (demand.metrics["mae"], demand.run_metrics["mae"], demand.best_metrics["mae"]) == (2, (1, 3), 1.96)
    assert serialize_baselines(baselines) == content


@pytest.mark.parametrize(
    "fields",
    [
        {"fingerprint": "0123456789abcdef-1.2"},
        {"rows": 0},
        {"runs": 0},
        {"runs": 3},
        {"format": 3},
        {"best": {"mae": float("nan")}},
        {"run_metrics": {"mae": [1, float("inf")]}},
        {"features": ["store"]},
    ],
    ids=str,
)
def test_invalid_field_is_corrupt_baseline(fields):
    document = json.loads((SAMPLE_DIRECTORY / "metrics.baseline.json").read_text())
    document["models"]["demand"] |= fields
    with pytest.raises(ModelQualityError) as error:
        deserialize_baselines(json.dumps(document).encode(), "b.json")
    assert (error.value.code, error.value.parameters) == ("corrupt_baseline", {"model": "demand"})


def test_update_of_one_model_keeps_other_format_1_entries_usable(tmp_path):
    shutil.copytree(format_1.SAMPLE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    models, store = open_project(tmp_path)
    run = run_model(models["price"], iter([format_1.COLUMNS_BY_MODEL["price"]]), store, RunOptions(update=True))
    assert [outcome.status for outcome in run.outcomes] == ["passed", "passed"]
    baseline, files = run.build_baseline()
    store.write({run.model_id: baseline}, files)

    document = json.loads(store.path.read_text())
    assert (document["format"], document["models"]["price"]["format"]) == (2, 2)
    assert document["models"]["spam"] == json.loads(format_1.SAMPLE_TEXT)["models"]["spam"]
    models, store = open_project(tmp_path)
    assert all(run_model(models[name], format_1.COLUMNS_BY_MODEL[name], store).result.passed for name in models)


def test_stream_matches_format_1_fingerprint():
    models, store = open_project(format_1.SAMPLE_DIRECTORY)
    columns = format_1.COLUMNS_BY_MODEL["price"]
    batches = ({name: values[part] for name, values in columns.items()} for part in (slice(2), slice(2, 5)))
    run = run_model(models["price"]._replace(keep_predictions=False), batches, store)
    assert run.baseline.stored_values["mae"] == 7


def build_sample_update(directory, name):
    """Return a new store of `directory`, and the arguments of its `write` that record the model `name`."""
    models, store = open_project(directory)
    baseline, files = run_model(models[name], COLUMNS_BY_MODEL[name], store, RunOptions(update=True)).build_baseline()
    return store, {ModelId(name): baseline}, files


def test_concurrent_updates_keep_every_entry_usable(tmp_path):
    shutil.copy(SAMPLE_DIRECTORY / "metrics.yml", tmp_path)
    updates = [build_sample_update(tmp_path, name) for name in [*COLUMNS_BY_MODEL] * 2]
    with ThreadPoolExecutor(len(updates)) as executor:
        list(executor.map(lambda update: BaselineStore.write(*update), updates))
    models, store = open_project(tmp_path)
    assert all(run_model(models[name], COLUMNS_BY_MODEL[name], store).result.passed for name in models)


@pytest.mark.parametrize("completed_write_count", [0, 1])
def test_interrupted_conversion_keeps_format_1_usable(tmp_path, monkeypatch, completed_write_count):
    shutil.copytree(format_1.SAMPLE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    update = build_sample_update(tmp_path, "price")
    monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=[None] * completed_write_count + [KeyboardInterrupt]))
    with pytest.raises(KeyboardInterrupt):
        BaselineStore.write(*update)
    models, store = open_project(tmp_path)
    assert store.path.read_text() == format_1.SAMPLE_TEXT
    assert all(run_model(models[name], format_1.COLUMNS_BY_MODEL[name], store).result.passed for name in models)
