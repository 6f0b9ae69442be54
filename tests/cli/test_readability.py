"""What the command prints and omits by default, on synthetic files."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml


@pytest.fixture
def prices(pytester):
    rng = np.random.default_rng(0)
    actual = rng.uniform(100, 500, 600)
    columns = {"shopId": rng.integers(0, 9, 600), "region": ["north", "south"] * 299 + ["east", "west"]}
    frame = pd.DataFrame({**columns, "actual": actual, "predicted": actual + rng.normal(0, 10, 600)})
    frame.to_csv("old.csv", index=False)
    frame.to_csv("new.csv", index=False)
    return frame


@pytest.fixture
def ratings(pytester):
    rng = np.random.default_rng(0)
    liked = rng.integers(0, 2, 600)
    frame = pd.DataFrame({"person": np.arange(600) // 20, "liked": liked, "model_score": liked + rng.normal(size=600)})
    frame.to_csv("scores.csv", index=False)


def test_warning_is_not_called_required(prices, run_command):
    assert "- mae <= 1 expected" in run_command("check", "new.csv", "--warn=mae <= 1").output


def test_secondary_metrics_are_not_tabulated_without_checks(prices, run_command):
    table, _, other_metrics = run_command("check", "new.csv").output.partition("Other metrics:")
    assert (" mae " in table, " huber " in table, " huber " in other_metrics) == (True, False, True)


def test_failing_run_omits_secondary_metrics_without_a_check_or_verbosity(prices, run_command):
    command = ("check", "new.csv", "mae <= 1")

    def list_metrics(*arguments):
        return set(re.findall(r"\b(?:mae|huber|log_cosh)\b", run_command(*command, *arguments).output))

    assert list_metrics() == {"mae"}
    assert list_metrics("huber <= 20") == {"mae", "huber"}
    assert list_metrics("-v") == {"mae", "huber", "log_cosh"}
    assert "with -v" in run_command(*command).output


def test_small_segments_of_anywhere_need_verbosity(prices, run_command):
    arguments = ("compare", "old.csv", "new.csv")
    assert "not evaluated" not in run_command(*arguments, "mae does not regress anywhere").output
    assert "2 segments not evaluated" in run_command(*arguments, "mae does not regress anywhere", "-v").output
    assert "2 segments not evaluated" in run_command(*arguments, "mae does not regress per region").output


@pytest.mark.parametrize("options", [["--y-true=liked"], ["--y-true=liked", "--query-id=person"]])
def test_suggested_check_passes(ratings, run_command, options):
    example = run_command("check", "scores.csv", *options).output.rpartition("such as ")[2].removesuffix(".")
    outcome = run_command("check", "scores.csv", *shlex.split(example), *options)
    assert (outcome.exit_code, "1 passed" in outcome.output) == (0, True)


def test_missing_roles_are_named_as_options(ratings, run_command):
    assert run_command("init", "scores.csv").output.endswith(": --y-true=COLUMN --y-score=model_score")
    assert "Add --query-id=COLUMN" in run_command("check", "scores.csv", "ndcg@10 >= 0.5", "--y-true=liked").output


def test_init_suggests_no_scope_on_an_id(prices, run_command, pytester):
    run_command("init", "new.csv")
    assert " per region\n" in (pytester.path / "metrics.yml").read_text()


def test_init_of_a_backtest_suggests_min_overlap_and_keeps_percentages(run_command, pytester):
    rows = [(series, time, 10, 100, 95) for series in "abc" for time in range(11, 21)]
    pd.DataFrame(rows, columns=["unique_id", "ds", "cutoff", "y", "ETS"]).to_csv("cv.csv", index=False)
    run_command("init", "cv.csv")
    text = (pytester.path / "metrics.yml").read_text()
    assert "# was 5%" in text
    assert yaml.safe_load(text.replace("# min_overlap", "min_overlap"))["min_overlap"] == "50%"


def test_psi_of_unchanged_predictions_has_an_exact_interval(prices, run_command):
    assert "psi 0 0 to 0 " in run_command("compare", "old.csv", "new.csv", "psi <= 0.1").output


def test_swapped_classes_of_several_words_are_quoted(run_command):
    labels = {"y_true": ["low risk", "high risk", "none"] * 50, "y_pred": ["high risk", "low risk", "none"] * 50}
    pd.DataFrame(labels).to_csv("risk.csv", index=False)
    assert '"high risk" and "low risk" are swapped' in run_command("check", "risk.csv", "accuracy >= 0.9").output
