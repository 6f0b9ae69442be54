"""A check that could not have failed, or that left out the model's bad rows, does not pass. All rows are synthetic."""

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.application.model_runner import RunOptions
from pytest_modelquality.cli import main
from tests.baselines.helpers import Project

ROW_INDICES = np.arange(2000)
SIGNAL, NOISE = np.random.default_rng(0).normal(size=(2, len(ROW_INDICES)))
LABELS, SCORES = (SIGNAL + NOISE / 2 > 0).astype(int), 1 / (1 + np.exp(-3 * SIGNAL))
USERS = ROW_INDICES % 50
CLUSTERS = {"one": 0, "two": ROW_INDICES % 2, "dominant": np.where(ROW_INDICES < 1900, 0, ROW_INDICES % 20)}


def run_check(data, check, **settings):
    (result,) = evaluate(data, check, **settings).result.checks
    return result.status, result.reason_code


@pytest.mark.parametrize("clusters", CLUSTERS)
@pytest.mark.parametrize("metric", ["accuracy", "recall", "roc_auc"])
def test_flipped_classifier_fails_with_too_few_clusters_for_a_test(metric, clusters):
    for scores, expected in [(1 - SCORES, False), (SCORES * 0.99, True)]:
        data = Predictions(LABELS, y_score=scores, baseline_score=SCORES, cluster_id=CLUSTERS[clusters])
        assert evaluate(data, f"{metric} does not regress").passed is expected


def test_reversed_ranking_of_one_query_fails():
    report = evaluate(Predictions(LABELS, y_score=-SIGNAL, baseline_score=SIGNAL, query_id=0), "map does not regress")
    assert not report.passed
    assert "fails without a test" in report.result.checks[0].context


def test_constant_model_cannot_replace_a_weak_one_in_one_cluster():
    y = 0.25 * SIGNAL + NOISE  # The baseline is about 3% better than a constant.
    assert not evaluate(Predictions(y, 0 * y, baseline_pred=0.25 * SIGNAL, cluster_id=0), "rmse does not regress")


def test_diverged_runs_fail_against_a_baseline_of_one_run():
    runs = [SCORES, 1 - SCORES, 1 - SCORES]
    data = (Predictions(LABELS, y_score=run, baseline_score=SCORES, run_id=index) for index, run in enumerate(runs))
    assert not evaluate(data, "accuracy does not regress")


def build_constant_groups(user_count):
    """Return a model that is perfect, except that its correlation is undefined for `user_count` users."""
    y_pred, old = np.where(user_count > USERS, 0, SIGNAL), SIGNAL + NOISE / 3
    return {"y_true": SIGNAL, "y_pred": y_pred, "baseline_pred": old, "rival": old, "user": USERS, "half": USERS % 2}


@pytest.mark.parametrize(
    ("comparison", "user_count", "expected"),
    [
        ("does not regress", 2, ("passed", "")),
        ("does not regress", 6, ("failed", "groups_lost")),
        (">= baseline", 6, ("failed", "groups_lost")),
        (">= rival", 6, ("failed", "groups_lost")),
        (">= 0.9", 25, ("passed", "")),
        (">= 0.9", 26, ("failed", "most_groups_skipped")),
    ],
)
@pytest.mark.parametrize("template", ["{}", "mean({}, by=half)"])
def test_model_cannot_skip_its_own_groups(template, comparison, user_count, expected):
    check = f"{template.format('mean(pearson, by=user, undefined=skip)')} {comparison}"
    assert run_check(build_constant_groups(user_count), check, references={"rival": "rival"}) == expected


def test_groups_that_no_model_could_score_are_skipped():
    data = {"y_true": LABELS * (USERS < 3), "y_score": SCORES, "baseline_score": SCORES, "user": USERS}
    value = "mean(roc_auc, by=user, undefined=skip)"
    assert evaluate(data, f"{value} >= 0.8", f"{value} does not regress")


@pytest.mark.parametrize(("accept", "expected"), [(False, "worse_than_baseline"), (True, None)])
def test_update_records_lost_groups_only_with_accept(tmp_path, accept, expected):
    check, options = "mean(pearson, by=user, undefined=skip) does not regress", RunOptions(update=True, accept=accept)
    rejection = Project(tmp_path).run_model(build_constant_groups(20), check, options=options).find_rejection()
    assert (rejection and rejection.code) == expected


@pytest.mark.parametrize(
    "check", ["recall does not regress", "recall@40 >= dummy", "recall@40 >= 0.9", "ndcg >= baseline where y_true = 1"]
)
def test_ranking_comparison_that_ignores_the_scores_fails(check):
    data = Predictions(LABELS, y_score=-SIGNAL, baseline_score=SIGNAL, query_id=USERS)
    assert run_check(data, check, task="ranking") == ("failed", "order_independent")


def test_unchanged_ranking_passes():
    data = Predictions(LABELS, y_score=SIGNAL, baseline_score=SIGNAL, query_id=USERS)
    assert evaluate(data, "recall@10 does not regress", "ndcg >= baseline", "precision@40 >= 0.4")


def test_anywhere_takes_a_condition_on_the_output():
    y = np.c_[SIGNAL, NOISE]
    data = Predictions(y, y + np.c_[USERS == 7, 0 * USERS], features={"user": USERS})
    assert evaluate(data, "mae <= 0.5 anywhere where output = 1")
    assert not evaluate(data, "mae <= 0.5 anywhere where output = 0")


@pytest.mark.parametrize(("error", "reason_code"), [(1, "too_few_clusters"), (5, "")])
def test_anywhere_fails_if_no_segment_has_enough_clusters(error, reason_code):
    y_pred, features = SIGNAL + np.where(USERS == 0, error, 0.3), {"user": USERS}
    data = Predictions(SIGNAL, y_pred, baseline_pred=SIGNAL + 0.5, cluster_id=ROW_INDICES % 3, features=features)
    assert run_check(data, "mae does not regress anywhere") == ("failed", reason_code)


@pytest.mark.parametrize("scope", ["anywhere", "per region"])
@pytest.mark.parametrize("cluster_count", [1, 2, 4])
@pytest.mark.parametrize(
    ("row_count", "error", "settings", "expected"),
    [(30, 3.1, {}, "failed"), (30, 2.9, {}, "passed"), (29, 3.1, {}, "passed"), (30, 3.1, {"min_rows": 31}, "passed")],
)
def test_tripled_loss_fails_a_segment_with_too_few_clusters(scope, cluster_count, row_count, error, settings, expected):
    is_island = row_count > ROW_INDICES
    data = Predictions(
        SIGNAL,
        SIGNAL + np.where(is_island, error, 1) / 10,
        baseline_pred=SIGNAL + 0.1,
        cluster_id=np.where(is_island, -1 - ROW_INDICES % cluster_count, USERS),
        features={"region": np.where(is_island, "island", "mainland")},
    )
    assert run_check(data, f"mae does not regress {scope}", **settings) == (expected, "")


def test_large_increase_within_the_margin_does_not_make_a_cluster_evaluable():
    data = Predictions(SIGNAL, SIGNAL + np.where(USERS == 0, 5, 1), baseline_pred=SIGNAL + 1, cluster_id=USERS)
    assert run_check(data, "mae does not regress by more than 10 per cluster_id") == ("failed", "too_few_clusters")


def test_anywhere_needs_a_feature_besides_the_groups():
    with pytest.raises(ModelQualityError) as error:
        evaluate(Predictions(SIGNAL, SIGNAL, features={"user": USERS}), "mean(mae, by=user) <= 1 anywhere")
    assert error.value.code == "no_groupable_features"


def test_command_refuses_a_file_as_its_own_baseline(tmp_path, capsys):
    (path := tmp_path / "new.csv").write_text("y_true,y_pred\n1.5,2\n2.5,2\n")
    assert main(["check", str(path), "mae does not regress", f"--baseline-file={path}"]) == 4
    assert "the same file" in capsys.readouterr().err


@pytest.mark.parametrize("metric", ["demographic_parity_difference", "equalized_odds_difference"])
def test_opposite_gaps_of_two_labels_do_not_cancel(metric):
    groups = ROW_INDICES % 2
    data = Predictions(np.c_[LABELS, LABELS], np.c_[groups, 1 - groups], features={"group": groups})
    assert not evaluate(data, f"{metric}(by=group) <= 0.1 per label", task="multilabel")
    with pytest.raises(ModelQualityError) as error:
        evaluate(data, f"{metric}(by=group) <= 0.1", task="multilabel")
    assert error.value.code == "gap_needs_label"


def test_mase_fails_if_the_history_lacks_most_series():
    data = Predictions(SIGNAL, SIGNAL + 9 * (USERS > 0), series_id=USERS, time=100 + ROW_INDICES // 50)
    history = {"series_id": np.zeros(50, int), "time": np.arange(50), "y_true": NOISE[:50]}
    assert run_check(data, "mase(undefined=skip) <= 1", history=history) == ("failed", "most_series_skipped")
