"""Over random edits, updates and merges, main's baseline stays within the margin of the best one since an accept.

The synthetic model's errors are a fixed pattern times a scale, so the scale measures its quality on any rows.
"""

import json
import random
from collections import Counter

import numpy as np
import pytest

from pytest_modelquality.application.model_runner import RunOptions
from pytest_modelquality.application.project import load_project
from pytest_modelquality.application.project_runner import finalize_run, run_project_model
from pytest_modelquality.application.revision_comparison import compare_with_revision

MARGIN, ROW_COUNT, ROW_STEP, STEP_COUNT = 0.05, 200, 2, 120
# Later rows are harder, so values on different rows are not comparable.
ERROR_PATTERN = np.random.default_rng(0).normal(size=1000) * np.linspace(1, 10, 1000)
CONFIGS = {
    "values": "checks: [mae <= baseline + 5%]",
    "predictions": "checks: [mae does not regress]\nkeep_predictions: true",
    "overlap": "checks: [mae does not regress]\nkeep_predictions: true\nmin_overlap: 80%",
}


class Snapshot:
    """The files of main, with the interface of a git revision."""

    name = "main"

    def __init__(self, directory):
        self.files = {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}

    def read_file(self, path):
        return self.files.get(path)


class Repository:
    """A working tree and main. Each public method is one step of the state machine."""

    def __init__(self, directory, config, generator):
        self._directory, self._random = directory, generator
        self._baseline_path = directory / "metrics.baseline.json"
        self._scale, self._first_row = 1.0, 0
        self._first_row_by_fingerprint, self._scale_by_file = {}, {}
        self.event_counts = Counter()
        (directory / "metrics.yml").write_text(config)
        self.merge_with_accept()

    def _run(self, options, revision=None):
        project = load_project(self._directory / "metrics.yml", "metrics.yml")
        if revision:
            project = compare_with_revision(project, revision)
        ids = np.arange(self._first_row, self._first_row + ROW_COUNT)
        source = {"row_id": ids, "y_true": ids * 10.0, "y_pred": ids * 10.0 + self._scale * ERROR_PATTERN[ids]}
        record = run_project_model(project, project.config.models[0], source, options)
        if baseline := record.baseline:
            self._first_row_by_fingerprint[baseline.fingerprint] = self._first_row
            self._scale_by_file.update(dict.fromkeys(record.prediction_files, self._scale))
        return finalize_run([project], [record], options).passed is not False

    def _read_document(self):
        return json.loads(self._baseline_path.read_text())

    def _compute_baseline_scale(self):
        """Return the scale that the stored value or the stored predictions allow, whichever is worse."""
        entry = self._read_document()["models"]["predictions"]
        first_row = self._first_row_by_fingerprint[entry["fingerprint"]]
        value_scale = entry["metrics"]["mae"] / np.abs(ERROR_PATTERN[first_row : first_row + ROW_COUNT]).mean()
        return max(value_scale, self._scale_by_file[entry["predictions"]["file"]] if "predictions" in entry else 0)

    def _commit(self):
        self._main, self._main_model = Snapshot(self._directory), (self._scale, self._first_row)

    def retrain(self):
        self._scale *= self._random.choice([0.97, 1.02, 1.03, 1.04, 1.04, 1.3])
        self.update()

    def roll_rows(self):
        self._first_row += ROW_STEP
        self.update()

    def update(self):
        self.event_counts["recorded" if self._run(RunOptions(update=True)) else "refused"] += 1

    def update_with_accept(self):
        assert self._run(RunOptions(update=True, accept=True))

    def delete_baseline(self):
        self._baseline_path.unlink(missing_ok=True)
        if self._random.random() < 0.8:
            self.update()

    def edit_value(self):
        if not self._baseline_path.exists():
            return
        document = self._read_document()
        entry = document["models"]["predictions"]
        values = entry.setdefault(self._random.choice(["metrics", "best"]), {})
        values["mae"] = values.get("mae", entry["metrics"]["mae"]) * self._random.choice([1.02, 1.04, 2])
        self._baseline_path.write_text(json.dumps(document))

    def forge_predictions(self):
        """Store a worse model's predictions under the values that the baseline had."""
        if not self._baseline_path.exists():
            return
        document, scale = self._read_document(), self._scale
        self._scale *= self._random.choice([1.04, 3])
        self.update_with_accept()
        if file_info := self._read_document()["models"]["predictions"].get("predictions"):
            document["models"]["predictions"]["predictions"] = file_info
        self._baseline_path.write_text(json.dumps(document))
        self._scale = scale

    def merge(self):
        """Merge if CI passes, and otherwise return to main."""
        if not self._run(RunOptions(), self._main):
            self.event_counts["blocked"] += 1
            for path, content in self._main.files.items():
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
            self._scale, self._first_row = self._main_model
            return
        self.event_counts["merged"] += 1
        # Converting a best value to other rows has a tolerance: the margin times the fraction of rows that changed.
        row_shift = self._first_row - self._main_model[1]
        self._best_scale *= 1 + MARGIN * 2 * row_shift / (ROW_COUNT + row_shift)
        scale = self._compute_baseline_scale()
        assert scale <= self._best_scale * (1 + MARGIN) * (1 + 1e-5)
        self._best_scale = min(self._best_scale, scale)
        self._commit()

    def merge_with_accept(self):
        self.update_with_accept()
        self._best_scale = self._scale
        self._commit()


STEP_WEIGHTS = {
    Repository.merge: 30,
    Repository.retrain: 20,
    Repository.roll_rows: 4,
    Repository.update_with_accept: 4,
    Repository.edit_value: 4,
    Repository.delete_baseline: 2,
    Repository.forge_predictions: 2,
    Repository.merge_with_accept: 1,
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("config_name", CONFIGS)
def test_baseline_on_main_stays_within_margin_of_best(tmp_path, config_name, seed):
    generator = random.Random(seed)
    repository = Repository(tmp_path, CONFIGS[config_name], generator)
    for step in generator.choices(list(STEP_WEIGHTS), list(STEP_WEIGHTS.values()), k=STEP_COUNT):
        step(repository)
    assert min(repository.event_counts[event] for event in ("recorded", "refused", "merged", "blocked")) >= 3
