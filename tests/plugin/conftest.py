import json
import subprocess
import textwrap
from functools import cached_property
from unittest import mock

import pytest

from pytest_modelquality.application import project_runner
from pytest_modelquality.plugin import controller, runner

# Synthetic prices. A test changes the model by writing keyword arguments of `train` to parameters.json.
CONFTEST_HEADER = """
import json, pathlib, numpy as np, pytest

ROOT = pathlib.Path({root!r})

def train(offset=0.0, noise=1.0, seed=0, row_count=400, north_offset=0.0, data_seed=0):
    with open(ROOT / "trainings", "a") as file:
        file.write("x")
    rng = np.random.default_rng(data_seed)
    y, region = rng.uniform(100, 300, row_count), rng.choice(["north", "south", "east"], row_count)
    error = noise * rng.normal(0, 5, row_count) + np.random.default_rng(seed + 99).normal(0, 0.5, row_count)
    return {{"y_true": y, "y_pred": y + error + offset + north_offset * (region == "north"), "region": region}}

def read_parameters():
    path = ROOT / "parameters.json"
    return json.loads(path.read_text()) if path.exists() else {{}}
"""
DEFAULT_FIXTURE = """
@pytest.fixture
def predictions():
    return train(**read_parameters())
"""


class PytestRun(pytest.RunResult):
    """A pytest run's output and JSON report. An in-process run also has the values behind its messages."""

    def __init__(self, result, report_path, observer):
        super().__init__(result.ret, result.outlines, result.errlines, result.duration)
        self.output = " ".join(" ".join([*result.outlines, *result.errlines]).split())
        self.report = json.loads(report_path.read_text()) if report_path else None
        self.usage_error, self.model_errors = observer.usage_error, observer.model_errors
        self.reasons, self.run_result = observer.reasons, observer.run_result

    @cached_property
    def statuses(self):
        return [check["status"] for model in self.report["models"] for check in model["checks"]]

    @property
    def reason_codes(self):
        """Return the codes of the run's problems and notes, except that of each written report."""
        return [reason.code for reason in self.reasons if reason.code != "report_written"]

    @property
    def check_reason_codes(self):
        return [check.reason_code for check in self.run_result.checks]

    @property
    def loosenings(self):
        """Return the code and parameters of each way in which a config was loosened."""
        reasons = (reason.parameters["loosening"].reason for reason in self.reasons if reason.code == "config_loosened")
        return [(reason.code, dict(reason.parameters)) for reason in reasons]

    def get_parameters(self, code):
        """Return the parameters of the only problem or note with this code."""
        (reason,) = [reason for reason in self.reasons if reason.code == code]
        return reason.parameters


class RunObserver:
    """A plugin that records the structured values of an in-process run."""

    def __init__(self):
        self.usage_error, self.run_result, self.reasons, self.model_errors = None, None, [], []

    def pytest_configure(self, config):
        def spy_on(module, name, record_call):
            function = getattr(module, name)

            def call_and_record(*arguments, **keywords):
                record_call(value := function(*arguments, **keywords), *arguments)
                return value

            patcher = mock.patch.object(module, name, call_and_record)
            patcher.start()
            config.add_cleanup(patcher.stop)

        spy_on(controller, "finalize_run", lambda run_result, *_: setattr(self, "run_result", run_result))
        spy_on(project_runner, "format_run_message", lambda _, reason: self.reasons.append(reason))
        for module in (project_runner, runner):
            spy_on(module, "build_error_record", lambda _record, _result, error: self.model_errors.append(error))

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self):
        try:
            return (yield)
        except pytest.UsageError as error:
            self.usage_error = error.__cause__
            raise


class UserProject:
    """A user's project on disk, in which real pytest runs are made."""

    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        self.write_file("pytest.ini", "[pytest]\n")

    def write_file(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def write_conftest(self, body=DEFAULT_FIXTURE, path="conftest.py"):
        self.write_file(path, CONFTEST_HEADER.format(root=str(self.path)) + textwrap.dedent(body))

    def write_config(self, *checks, path="metrics.yml", **settings):
        lines = ["checks:", *(f"  - {check}" for check in checks)]
        lines += [f"{key}: {value}" for key, value in settings.items()]
        self.write_file(path, "\n".join(lines) + "\n")

    def set_parameters(self, **parameters):
        self.write_file("parameters.json", json.dumps(parameters))

    def pop_training_count(self):
        """Return how often the model was trained since the last call."""
        path = self.path / "trainings"
        count = len(path.read_text()) if path.exists() else 0
        path.unlink(missing_ok=True)
        return count

    def run_pytest(self, *arguments, in_subprocess=False, report_path=None):
        arguments, observer = ("-p", "no:randomly", "-p", "no:hypothesispytest", *arguments), RunObserver()
        if in_subprocess:
            result = self.pytester.runpytest_subprocess(*arguments)
        else:
            result = self.pytester.runpytest_inprocess(*arguments, plugins=[observer])
        return PytestRun(result, report_path, observer)

    def run_with_report(self, *arguments, in_subprocess=False):
        path = self.path / "out.json"
        return self.run_pytest(
            f"--model-quality-report={path}", *arguments, in_subprocess=in_subprocess, report_path=path
        )

    def run_git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *arguments], cwd=self.path, check=True, capture_output=True)

    def commit_all(self):
        if not (self.path / ".git").exists():
            self.run_git("init", "--initial-branch=main")
        self.run_git("add", "--all")
        self.run_git("commit", "--message=work")


@pytest.fixture
def empty_project(pytester, monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "CI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "80")
    return UserProject(pytester)


@pytest.fixture
def project(empty_project):
    """Return a project whose checks pass. Its MAE is about 4."""
    empty_project.write_conftest()
    empty_project.write_config("mae <= 5", "r2 >= 0.9")
    return empty_project
