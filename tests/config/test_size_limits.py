"""Oversized and pathological configs are parsed or rejected within bounds on memory and CPU time."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("resource")

# The cap is far above what linear work needs, and far below what quadratic work on such a file would.
LOADER_SCRIPT = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from pytest_modelquality import ModelQualityError
from pytest_modelquality.config.project_config import load_config
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        outcome = f"{len(load_config(path, path.name).models)} models"
    except ModelQualityError as error:
        assert len(str(error)) < 6000
        outcome = error.code
    print(path.name, outcome, flush=True)
"""
LONG_LENGTH = 250_000
CHECKS = "checks: [mae <= 1]\n"


def load_configs(directory):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", LOADER_SCRIPT, str(directory)]
    process = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
    return dict(line.split(" ", 1) for line in process.stdout.splitlines())


def assert_outcomes(directory, cases):
    for name, (text, _) in cases.items():
        (directory / name).write_text(text, encoding="utf-8")
    outcomes = load_configs(directory)
    assert {name: outcomes[name] for name, (_, expected) in cases.items() if expected != outcomes[name]} == {}


def build_models(count, body):
    return "".join(f"  m{index}: {body}\n" for index in range(count))


def test_documented_limits_are_enforced(tmp_path):
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    long_check = "mae <= 1 per " + "a" * 1987
    cases = {
        "size": (CHECKS + "#" * 256 * 1024, "file_too_large"),
        "brackets": ("[" * LONG_LENGTH, "nesting_too_deep"),
        "dashes": ("- " * (LONG_LENGTH // 2), "nesting_too_deep"),
        "aliases": ("a0: &a0 [x]\n" + doubling, "too_many_values"),
        "long-aliases": (f"checks: [&a {long_check}" + ", *a" * 600 + "]", "too_many_characters"),
        "cycle": ("checks: &a [*a]", "unquoted_indicator"),
        "checks": ("checks:\n" + "- mae <= 1\n" * 1001, "too_many_checks"),
        "most-checks": ("checks:\n" + "- mae >= 1\n" * 999 + "- mae <= 2", "1 models"),
        "length": (f"checks:\n- {long_check}a", "check_too_long"),
        "longest": (f"checks:\n- {long_check}", "1 models"),
        "models": ("models:\n" + build_models(1001, "{checks: mae < 1}"), "too_many_models"),
    }
    assert_outcomes(tmp_path, cases)


def test_huge_file_is_not_read_into_memory(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**31)
    assert load_configs(tmp_path)["huge"] == "file_too_large"


def test_parsing_is_not_quadratic(tmp_path):
    def repeat_check(check):
        return f"checks:\n- &a {check}\n" + "- *a\n" * 480

    edges = ",".join(map(str, range(20_000)))
    cases = {
        "newlines": ("\n" * LONG_LENGTH, "no_checks"),
        "spaces": (" " * LONG_LENGTH + "a: >x", "unquoted_indicator"),
        "digits": (CHECKS + "margin: " + "1" * LONG_LENGTH + "x!", "invalid_number"),
        "groups": (CHECKS + "margin: 1" + ",000" * (LONG_LENGTH // 4) + "!", "invalid_number"),
        "hashes": (CHECKS + "file: a" + " #" * (LONG_LENGTH // 2), "1 models"),
        "bound": ("mae: " + "1 " * (LONG_LENGTH // 2), "unknown_key"),
        "inherited": (f"bins: {{a: [{edges}]}}\nmodels:\n" + build_models(1000, "{checks: mae < 1}"), "1000 models"),
        "gaps": (repeat_check("mae <= 1 where a" + " " * 1900 + "b = 1"), "1 models"),
        "gaps-in-limit": (repeat_check("mae <= 1" + " " * 1900 + "000"), "1 models"),
        "quoted": (repeat_check('mae <= 1 where a = "' + "x" * 1900 + '"'), "1 models"),
        "open-quotes": (repeat_check("mae <= 1 where a = b" + " “" * 950), "1 models"),
    }
    assert_outcomes(tmp_path, cases)
