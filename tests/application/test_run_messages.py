"""The text of run-level messages and of the initial config."""

import re
from pathlib import Path
from string import Formatter

from pytest_modelquality.application.initial_config import propose_initial_config
from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.application.project import ConfigDraft
from pytest_modelquality.config.model_config import ModelConfig
from pytest_modelquality.reasons import Reason
from pytest_modelquality.reporting import run_messages

PACKAGE_DIRECTORY = Path(run_messages.__file__).parents[1]


def test_messages_match_snapshot(assert_snapshot):
    regression = {"metric": "mape", "check": "mape <= baseline", "value": 0.10001, "reference": 0.1, "is_percent": True}
    deletion = {"model": "price", "revision": "main", "change": Reason("baseline_deleted")}
    reasons = [
        Reason(code, {name: name.upper() for _, name, _, _ in Formatter().parse(template) if name})
        for code, template in run_messages.TEMPLATES.items()
    ]
    reasons += [
        Reason("accepted", {"problem": Reason("commit_files", {"paths": ["{a}", "b"]})}),
        Reason("fixture_source", {"fixture": "predictions", "location": "conftest.py:3"}),
        Reason("fixture_source", {"fixture": "predictions", "location": ""}),
        Reason("checks_unfinished", {"count": 2}),
        Reason("accepted", {"problem": Reason("baseline_loosened", deletion)}),
        Reason("baseline_rejected", {"model": "price", "rejection": Reason("worse_than_best", regression)}),
        Reason("baseline_rejected", {"model": "price", "rejection": Reason("evaluation_failed")}),
    ]
    lines = [f"{reason.code}: {run_messages.format_run_message(reason)}" for reason in reasons]
    result = run_model(ModelConfig(), ([10, 20, 30, 40], [11, 18, 33, 40])).result
    assert_snapshot(
        "\n".join([*lines, "", propose_initial_config(ConfigDraft(), ModelConfig(), {}, result, ["shop"]).content])
    )


def test_every_template_is_used():
    patterns = ("application/*.py", "plugin/*.py", "cli/*.py", "checks/updates.py", "baselines/forecast_inputs.py")
    paths = [path for pattern in patterns for path in PACKAGE_DIRECTORY.glob(pattern)]
    literals = {literal for path in paths for literal in re.findall(r'"(\w+)"', path.read_text(encoding="utf-8"))}
    assert run_messages.TEMPLATES.keys() <= literals
