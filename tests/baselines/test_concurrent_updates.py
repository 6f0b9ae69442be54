"""Updates that overlap, or are killed."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_modelquality import ModelQualityError
from pytest_modelquality.baselines.serialization import Baseline, PredictionFileInfo
from pytest_modelquality.baselines.store import BaselineStore
from pytest_modelquality.model_id import ModelId


def open_store(directory):
    return BaselineStore(directory / "metrics.yml", "metrics.yml")


def record_model(store, name, mae=1.0):
    file_name = f"{name}-{'0' * 12}.npz"
    store.write(
        {ModelId(name): Baseline("regression", 4, "", {"mae": mae}, PredictionFileInfo(file_name, ""))},
        {file_name: b"predictions"},
    )


def list_files(directory):
    return sorted(path.name for path in directory.rglob("*") if path.is_file())


def test_concurrent_updates_of_different_models_are_all_recorded(tmp_path, monkeypatch):
    # A slow fsync makes the read-modify-write cycles overlap.
    monkeypatch.setattr(os, "fsync", lambda descriptor: time.sleep(0.02))
    names = list("abcdef")
    with ThreadPoolExecutor(len(names)) as executor:
        list(executor.map(lambda name: record_model(open_store(tmp_path), name), names))
    assert sorted(open_store(tmp_path).baselines) == [ModelId(name) for name in names]
    assert list_files(tmp_path) == [*(f"{name}-000000000000.npz" for name in names), "metrics.baseline.json"]


def test_update_does_not_overwrite_concurrently_changed_baseline(tmp_path):
    record_model(open_store(tmp_path), "a", mae=3.0)
    slow_update = open_store(tmp_path)
    assert slow_update.baselines[ModelId("a")].metrics == {"mae": 3.0}
    record_model(open_store(tmp_path), "a", mae=1.0)
    with pytest.raises(ModelQualityError) as error:
        record_model(slow_update, "a", mae=2.0)
    assert (error.value.code, error.value.parameters) == ("concurrent_baseline_update", {"model_ids": [ModelId("a")]})
    assert open_store(tmp_path).baselines[ModelId("a")].metrics == {"mae": 1.0}


KILLED_UPDATE = """
import os, pathlib, sys
from pytest_modelquality.baselines.store import BaselineStore

os.fsync = lambda descriptor: os._exit(9)
files = {"b-000000000000.npz": b""} if sys.argv[2] == "predictions" else {}
BaselineStore(pathlib.Path(sys.argv[1], "metrics.yml"), "metrics.yml").write({}, files)
"""


@pytest.mark.parametrize("interrupted_file", ["predictions", "json"])
def test_update_removes_temporary_files_of_killed_update(tmp_path, interrupted_file):
    assert subprocess.run([sys.executable, "-c", KILLED_UPDATE, tmp_path, interrupted_file]).returncode == 9
    assert any(name.endswith(".tmp") for name in list_files(tmp_path))
    (tmp_path / ".notes.1.tmp").write_text("the user's")
    record_model(open_store(tmp_path), "a")
    assert list_files(tmp_path) == [".notes.1.tmp", "a-000000000000.npz", "metrics.baseline.json"]
