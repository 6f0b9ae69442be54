"""A damaged format 2 baseline, with outputs, quantiles, history or runs, gives a report or a `ModelQualityError`."""

import hashlib
import io
import json
import os
import random
import zipfile

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError
from pytest_modelquality.application.baseline_review import review_committed_files, review_update
from pytest_modelquality.application.model_runner import RunOptions
from pytest_modelquality.baselines.serialization import PredictionFileInfo
from pytest_modelquality.baselines.stored_predictions import deserialize_predictions
from pytest_modelquality.reporting.json_report import serialize_model_result
from tests.baselines.helpers import MODEL_ID, Project
from tests.combinations import MAIN_METRICS, METRICS_BY_TASK, build_combination

EXAMPLE_COUNT = int(os.environ.get("FUZZ_EXAMPLES", 20))
ZIP_FLAGS_OFFSET = 8  # In an entry of the central directory. The lowest bit means encrypted.
FIELDS = ["task", "rows", "runs", "format", "positive", "supplied", "history", "quantiles", "anywhere", "best"]
FILE_FIELDS = ["classes", "outputs", "quantiles", "row_hashes"]
VALUES = [
    *(None, True, False, -1, 0, 1, 2, 3, 10**30, "", "ranking", "regression", "9" * 30 + ":0", {}, {"mae": 1e308}),
    *([], [0.5], [0.1, 0.9], [0.9, 0.1], [0.1, 0.1], [0.1, 0.5, 0.9], [float("nan"), 7], ["0"], ["0", "1"], ["a"] * 3),
]
ARRAY_CHANGES = [
    lambda values: values[1:],
    lambda values: values.reshape(len(values), -1)[:, 0],
    lambda values: np.c_[values, values],
    lambda values: values.reshape(len(values), -1)[:, :0],
    lambda values: values[..., None],
    lambda values: values.astype(">f8"),
    lambda values: (values > 0).astype(int),
    lambda values: values.astype(str),
    lambda values: values.astype(complex),
    lambda values: np.full(values.shape, 1e308),
    lambda values: np.full(values.shape, np.nan),
    np.zeros_like,
]


def damage_predictions(directory, file_info, generator):
    """Change, remove or add one array, or set one byte, and record the new checksum."""
    path, buffer = directory / "metrics.baseline" / file_info["file"], io.BytesIO()
    with np.load(path) as archive:
        arrays = dict(archive)
    name = generator.choice(list(arrays))
    if (kind := generator.randrange(4)) == 0:
        arrays[generator.choice(["pred", "score", "other"])] = arrays.pop(name)
    elif kind < 3:
        arrays[generator.choice([name, name, "pred", "score"])] = generator.choice(ARRAY_CHANGES)(arrays[name])
    np.savez(buffer, **arrays)
    content = bytearray(buffer.getvalue())
    if kind == 3:
        offsets = [generator.randrange(150), zipfile.ZipFile(buffer).start_dir + generator.randrange(46)]
        content[generator.choice(offsets)] = generator.choice([1, 12, 14, 93, 255, generator.randrange(256)])
    path.write_bytes(content)
    file_info["sha256"] = hashlib.sha256(content).hexdigest()


def use_baseline(project, original, frame, checks, settings):
    run = project.run_model(frame, *checks, options=RunOptions(update=True), **settings)
    json.dumps(serialize_model_result(run.build_result(with_same_rows=True)), allow_nan=False)
    review_update(run, original, accept=False)
    review_committed_files(run.config, MODEL_ID, original, project.open_store())


@pytest.mark.parametrize("task", METRICS_BY_TASK)
def test_damaged_baseline_gives_report_or_error(tmp_path, task):
    seed = list(METRICS_BY_TASK).index(task)
    combination, project, generator = build_combination(seed, with_row_ids=True), Project(tmp_path), random.Random(seed)
    frame, metric = combination.frame, MAIN_METRICS.get(task, "accuracy")
    settings = combination.settings | {"min_overlap": "50%"}
    checks = [f"{metric} does not regress", *(["psi <= 9"] if task not in ("ranking", "forecast") else [])]
    original = project.record_baseline(frame, *checks, **settings)
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    baseline_path, error_count = tmp_path / "metrics.baseline.json", 0
    for _ in range(EXAMPLE_COUNT):
        for path, content in files.items():
            path.write_bytes(content)
        document = json.loads(files[baseline_path])
        entry = document["models"][str(MODEL_ID)]
        if (kind := generator.randrange(3)) == 0:
            damage_predictions(tmp_path, entry["predictions"], generator)
        else:
            fields, names = (entry, FIELDS) if kind == 1 else (entry["predictions"], FILE_FIELDS)
            name = generator.choice(names)
            # A value of the field's own type gets past the schema.
            same_type_values = [value for value in VALUES if type(value) is type(fields.get(name))]
            fields[name] = generator.choice(generator.choice([VALUES, same_type_values]))
        baseline_path.write_text(json.dumps(document))
        try:
            rows = generator.choice([frame, frame[frame.id != frame.id.iloc[-1]]])
            use_baseline(project, original, rows, checks, settings)
        except ModelQualityError:
            error_count += 1
    assert 0 < error_count < EXAMPLE_COUNT


def test_format_1_baseline_has_other_rows_than_several_outputs(tmp_path):
    project, y = Project(tmp_path), np.arange(40.0).reshape(20, 2)
    entry = {"task": "regression", "rows": 20, "fingerprint": "0", "metrics": {"mae": 1}}
    (tmp_path / "metrics.baseline.json").write_text(json.dumps({"format": 1, "models": {str(MODEL_ID): entry}}))
    assert project.run_check((y, y), "mae <= baseline").reason_code == "rows_changed"


def test_encrypted_prediction_file_is_corrupt():
    buffer = io.BytesIO()
    np.savez(buffer, pred=np.zeros(3))
    content = bytearray(buffer.getvalue())
    content[zipfile.ZipFile(buffer).start_dir + ZIP_FLAGS_OFFSET] |= 1
    file_info = PredictionFileInfo("model-0123456789ab.npz", hashlib.sha256(content).hexdigest())
    with pytest.raises(ModelQualityError) as error:
        deserialize_predictions(bytes(content), "model.npz", file_info, 3, 1)
    assert error.value.code == "corrupt_prediction_file"


def test_score_matrix_without_columns_is_corrupt():
    buffer = io.BytesIO()
    np.savez(buffer, score=np.zeros((3, 0)))
    file_info = PredictionFileInfo("model-0123456789ab.npz", hashlib.sha256(buffer.getvalue()).hexdigest())
    with pytest.raises(ModelQualityError) as error:
        deserialize_predictions(buffer.getvalue(), "model.npz", file_info, 3, 1)
    assert error.value.code == "corrupt_prediction_file"
