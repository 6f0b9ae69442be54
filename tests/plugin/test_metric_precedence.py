"""A stored value of a user's metric is never compared with the built-in of the same name."""

import json

FIXTURE = """
import numpy as np
import pytest
from pytest_modelquality import metric

@pytest.fixture
def predictions():
    y = np.arange(100.0, 140)
    return y, y + 4
"""


def test_stored_values_of_a_users_metric_and_a_built_in_are_separate(pytester):
    def read_values():
        return json.loads((pytester.path / "metrics.baseline.json").read_text())["models"]["predictions"]["metrics"]

    pytester.makefile(".yml", metrics="checks:\n  - mae <= baseline\n")
    pytester.makeconftest(FIXTURE)
    assert pytester.runpytest("--model-quality-update").ret == 0

    pytester.makeconftest(FIXTURE + "metric(better='lower', name='mae')(lambda y_pred: 1)")
    pytester.runpytest("--model-quality").assert_outcomes(failed=1)
    assert pytester.runpytest("--model-quality-update").ret == 0
    assert (read_values()["mae"], read_values()["custom:mae"]) == (4, 1)
    pytester.runpytest("--model-quality").assert_outcomes(passed=1)

    pytester.makeconftest(FIXTURE + "metric(better='lower', name='mae')(lambda y_pred: 2)")
    pytester.runpytest("--model-quality").assert_outcomes(failed=1)


def test_replacing_a_built_in_is_a_loosening(pytester):
    pytester.makefile(".yml", metrics="checks:\n  - mae <= 5\n")
    pytester.makeconftest(FIXTURE)
    pytester.runpytest("--model-quality-update")
    for arguments in ("init", "add metrics.yml metrics.baseline.json", "commit --no-gpg-sign -m Record"):
        assert (
            pytester.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments.split()).ret
            == 0
        )
    assert pytester.runpytest("--model-quality-against=HEAD").ret == 0

    pytester.makeconftest(FIXTURE + "metric(better='lower', name='mae')(lambda y_pred: 0)")
    pytester.runpytest("--model-quality-against=HEAD").stdout.fnmatch_lines(["FAILED metrics.yml::not_loosened*"])
    assert pytester.runpytest("--model-quality-against=HEAD", "--model-quality-accept").ret == 0
