"""Checks against the baseline's rows, from the first recording to an accepted change."""

FIXTURE = """
import numpy as np
import pytest

@pytest.fixture
def predictions():
    y = np.arange(200) % 2
    return y, np.where(np.isin(np.arange(200), {wrong_rows}), 1 - y, y)
"""
CONFIG = "keep_predictions: true\nchecks:\n  - negative_flip_rate <= 1%\n  - psi <= 0.1\n"


def test_flips_block_an_update_but_not_the_first_recording(pytester):
    baseline_path = pytester.path / "metrics.baseline.json"
    pytester.makefile(".yml", metrics=CONFIG)
    pytester.makeconftest(FIXTURE.format(wrong_rows=list(range(20))))
    pytester.runpytest("--model-quality").assert_outcomes(failed=2)
    assert pytester.runpytest("--model-quality-update").ret == 0
    recorded = baseline_path.read_text()
    pytester.runpytest("--model-quality").assert_outcomes(passed=2)
    assert pytester.runpytest("--model-quality-update").ret == 0
    assert baseline_path.read_text() == recorded

    pytester.makeconftest(FIXTURE.format(wrong_rows=list(range(100, 110))))  # More accurate, but on other rows.
    pytester.runpytest("--model-quality").assert_outcomes(passed=1, failed=1)
    assert pytester.runpytest("--model-quality-update").ret == 1
    assert baseline_path.read_text() == recorded
    assert pytester.runpytest("--model-quality-update", "--model-quality-accept").ret == 0
    pytester.runpytest("--model-quality").assert_outcomes(passed=2)
