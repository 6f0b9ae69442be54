"""Each project in docs/baselines.md records a baseline, and then survives the change that it is about."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs/baselines.md"


@pytest.mark.parametrize(("index", "variables"), list(enumerate([{"LAST_ROW": "442"}, {"SEED": "1"}, {"SEED": "1"}])))
def test_example_is_recorded_again_without_accept(tmp_path, index, variables):
    for language, name in (("python", "conftest.py"), ("yaml", "metrics.yml")):
        blocks = re.findall(rf"(?ms)^```{language}\n(.*?)^```$", PAGE.read_text(encoding="utf-8"))
        (tmp_path / name).write_text(blocks[index], encoding="utf-8")
    baselines = []
    for extra_variables in ({}, variables):
        command = [sys.executable, "-m", "pytest", "--model-quality-update"]
        process = subprocess.run(
            command, cwd=tmp_path, env=os.environ | extra_variables, capture_output=True, check=False
        )
        assert process.returncode == 0, process.stdout.decode(errors="replace")
        baselines.append((tmp_path / "metrics.baseline.json").read_bytes())
    assert baselines[0] != baselines[1]
    assert b"skipped" not in process.stdout
