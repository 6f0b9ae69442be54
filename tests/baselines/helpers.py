"""A directory with one model, whose baseline tests record and compare with."""

from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.baselines.store import BaselineStore
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.model_id import ModelId

MODEL_ID = ModelId("predictions")


class Project:
    """The model keeps its predictions unless a setting says otherwise."""

    def __init__(self, directory):
        self.directory = directory

    def open_store(self):
        return BaselineStore(self.directory / "metrics.yml", "metrics.yml")

    def run_model(self, data, *checks, options=RunOptions(), **settings):  # noqa: B008
        config = read_keywords(checks, {"keep_predictions": True, **settings}, self.directory)
        return run_model(config, data, self.open_store(), options)

    def record_baseline(self, data, *checks, **settings):
        run = self.run_model(data, *checks, options=RunOptions(update=True, accept=True), **settings)
        baseline, files = run.build_baseline()
        self.open_store().write({MODEL_ID: baseline}, files)
        return baseline

    def evaluate_model(self, data, *checks, **settings):
        return self.run_model(data, *checks, **settings).result

    def run_check(self, data, check, **settings):
        return self.evaluate_model(data, check, **settings).checks[0]

    def read_files(self):
        return {path.name: path.read_bytes() for path in self.directory.rglob("*") if path.is_file()}
