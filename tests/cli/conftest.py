import json
from typing import NamedTuple

import pytest

from pytest_modelquality.cli import main


class Outcome(NamedTuple):
    exit_code: int
    output: str  # Both streams, with line breaks and runs of spaces as one space.
    lines: list[str]


@pytest.fixture
def run_command(pytester, capsys, monkeypatch):
    """Return a function that runs `modelquality` in this process, in an empty directory."""
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)

    def run(*arguments):
        capsys.readouterr()
        exit_code = main(list(arguments))
        text = "".join(capsys.readouterr())
        return Outcome(exit_code, " ".join(text.split()), text.splitlines())

    return run


@pytest.fixture
def run_with_report(run_command, pytester):
    """Return a function that also returns the JSON report's only model."""

    def run(*arguments):
        outcome = run_command(*arguments, "--report=out.json")
        return outcome, json.loads((pytester.path / "out.json").read_text())["models"][0]

    return run
