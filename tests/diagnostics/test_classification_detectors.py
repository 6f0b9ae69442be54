"""The detectors name each fault that is injected into a classifier's output."""

from itertools import permutations

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, f1_score, log_loss, precision_recall_curve, recall_score

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.config.checks import Condition
from pytest_modelquality.diagnostics.detectors.labels import solve_assignment
from pytest_modelquality.reasons import Reason
from tests.diagnostics.classification_examples import (
    ANIMAL_CLASSES,
    ANIMAL_LOGITS,
    ANIMAL_Y,
    BASELINE_SCORE,
    CHECKS,
    FAULTS,
    IS_FRAUD,
    LOGIT,
    ROW_COUNT,
    SCORE,
    SHOP,
    build_predictions,
)

with_and_without_baseline = pytest.mark.parametrize("baseline", [None, BASELINE_SCORE], ids=["no_baseline", "baseline"])


@pytest.fixture
def diagnose_fraud(diagnose):
    return lambda score, *checks, **outputs: diagnose(build_predictions(score, **outputs), *checks, positive="fraud")


def list_statuses(counterfactual):
    return [outcome.status for outcome in counterfactual.checks]


@with_and_without_baseline
@pytest.mark.parametrize(
    ("kind", "score", "checks", "code", "parameters"), FAULTS, ids=[code for *_, code, _ in FAULTS]
)
def test_injected_fault_is_first_cause(diagnose_fraud, kind, score, checks, code, parameters, baseline):
    cause = diagnose_fraud(score, *checks, baseline_score=baseline).causes[0]
    assert (cause.kind, cause.pattern.code) == (kind, code)
    assert {name: cause.pattern.parameters[name] for name in parameters} == parameters


@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        ("constant", np.zeros(ROW_COUNT, bool)),
        ("flipped", SCORE < 0.5),
        ("row_shift", np.roll(SCORE > 0.5, 1)),
        ("shuffled", np.random.default_rng(0).permutation(SCORE > 0.5)),
    ],
)
def test_fault_is_detected_without_scores(diagnose_fraud, kind, labels):
    assert diagnose_fraud(None, "f1 >= 0.66", is_predicted_fraud=labels).causes[0].kind == kind


@with_and_without_baseline
@pytest.mark.parametrize("labels", [None, SCORE > 0.5], ids=["derived_labels", "correct_labels"])
def test_repair_of_flipped_scores_passes_all_checks(diagnose_fraud, labels, baseline):
    (cause,) = diagnose_fraud(1 - SCORE, *CHECKS, is_predicted_fraud=labels, baseline_score=baseline).causes
    assert cause.pattern.code == "flipped_scores"
    assert list_statuses(cause.counterfactual) == ["passed"] * 3


def test_flipped_logits_are_detected_without_labels(diagnose_fraud):
    assert diagnose_fraud(-LOGIT, "roc_auc >= 0.9").causes[0].kind == "flipped"


@with_and_without_baseline
def test_logits_are_repaired_with_sigmoid(diagnose_fraud, baseline):
    counterfactual = diagnose_fraud(LOGIT, *CHECKS[1:], baseline_score=baseline).causes[0].counterfactual
    assert counterfactual.repair.code == "apply_sigmoid"
    assert counterfactual.checks[1].value == pytest.approx(log_loss(IS_FRAUD, SCORE))


@pytest.mark.parametrize(("check", "compute_metric"), [("recall >= 0.9", recall_score), ("f1 >= 0.66", f1_score)])
def test_suggested_threshold_passes_check(diagnose_fraud, check, compute_metric):
    score = expit(LOGIT - 2)
    counterfactual = diagnose_fraud(score, check).causes[0].counterfactual
    threshold = counterfactual.repair.parameters["threshold"]
    assert counterfactual.repair.code == "configure_threshold"
    assert counterfactual.checks[0].value == pytest.approx(compute_metric(IS_FRAUD, score >= threshold))
    assert evaluate(Predictions(IS_FRAUD, y_score=score), check, threshold=threshold).passed


def test_threshold_search_is_exact_at_limit(diagnose_fraud):
    precision, recall, _ = precision_recall_curve(IS_FRAUD, SCORE)
    max_recall = float(recall[precision >= 0.8].max())
    infeasible = diagnose_fraud(SCORE, "precision >= 0.8", f"recall > {max_recall!r}")
    feasible = diagnose_fraud(SCORE, "precision >= 0.8", f"recall >= {max_recall!r}")
    assert infeasible.causes == ()
    assert Reason("no_passing_threshold", {"is_exhaustive": True}) in infeasible.observations
    assert list_statuses(feasible.observations[1].parameters["counterfactual"]) == ["passed"] * 2


def test_suggested_threshold_passes_in_every_segment(diagnose_fraud):
    threshold = diagnose_fraud(SCORE, "recall >= 0.9 per shop").causes[0].counterfactual.repair.parameters["threshold"]
    assert min(recall_score(IS_FRAUD[shop == SHOP], SCORE[shop == SHOP] >= threshold) for shop in "abcde") >= 0.9


def test_changed_threshold_is_detected_on_unchanged_scores(diagnose_fraud):
    (cause,) = diagnose_fraud(
        SCORE, "f1 does not regress", is_predicted_fraud=SCORE > 0.95, baseline_score=SCORE
    ).causes
    assert (cause.kind, cause.counterfactual.repair.code) == ("threshold", "apply_threshold")
    assert 0 < cause.counterfactual.repair.parameters["threshold"] < 0.95


def test_regressed_segment_is_detected(diagnose_fraud):
    score = np.where(SHOP == "c", 1 - SCORE, SCORE)
    cause = diagnose_fraud(score, "roc_auc does not regress", baseline_score=BASELINE_SCORE).causes[0]
    assert (cause.kind, cause.segment) == ("segment", (Condition("shop", "=", "c"),))


@with_and_without_baseline
def test_model_without_fault_has_no_cause(diagnose_fraud, baseline):
    noisy_score = expit(LOGIT + np.random.default_rng(1).normal(0, 2.5, ROW_COUNT))
    assert diagnose_fraud(noisy_score, *CHECKS, baseline_score=baseline).causes == ()
    assert diagnose_fraud(SCORE, "f1 >= 0.9", "log_loss <= 0.2", baseline_score=baseline).causes == ()


@pytest.mark.parametrize("with_scores", [False, True])
@pytest.mark.parametrize(
    ("column_order", "code", "label_pairs"),
    [
        ([0, 2, 1, 3], "swapped_classes", {("cat", "dog"), ("dog", "cat")}),
        ([1, 2, 0, 3], "permuted_classes", {("bird", "cat"), ("cat", "dog"), ("dog", "bird")}),
    ],
)
def test_permuted_classes_are_identified(diagnose, column_order, code, label_pairs, with_scores):
    score = softmax(ANIMAL_LOGITS, axis=1)[:, column_order]
    predictions = (
        Predictions(ANIMAL_Y, y_score=score) if with_scores else (ANIMAL_Y, ANIMAL_CLASSES[score.argmax(axis=1)])
    )
    (cause,) = diagnose(predictions, "accuracy >= 0.7").causes
    assert (cause.kind, cause.pattern.code) == ("label_swap", code)
    assert set(cause.pattern.parameters["label_pairs"]) == label_pairs
    expected_accuracy = accuracy_score(ANIMAL_Y, ANIMAL_CLASSES[ANIMAL_LOGITS.argmax(axis=1)])
    assert cause.counterfactual.checks[0].value == pytest.approx(expected_accuracy)


def test_permuted_score_columns_are_detected_beside_correct_labels(diagnose):
    pred, score = ANIMAL_CLASSES[ANIMAL_LOGITS.argmax(axis=1)], softmax(ANIMAL_LOGITS, axis=1)[:, ::-1]
    (cause,) = diagnose(Predictions(ANIMAL_Y, pred, y_score=score), "accuracy >= 0.7", "log_loss <= 0.7").causes
    assert (cause.pattern.code, cause.pattern.parameters["is_score_only"]) == ("permuted_classes", True)
    assert list_statuses(cause.counterfactual) == ["passed"] * 2


def test_permutation_of_thousand_classes_is_detected(diagnose):
    rng = np.random.default_rng(3)
    y = rng.permutation(8000) % 1000
    pred = np.where(rng.random(8000) < 0.8, y, rng.integers(1000, size=8000))
    assert diagnose((y, pred), "accuracy >= 0.9").causes == ()
    (cause,) = diagnose((y, (pred + 1) % 1000), "accuracy >= 0.7").causes
    assert (cause.pattern.code, cause.pattern.parameters["class_count"]) == ("permuted_classes", 1000)


def test_assignment_matches_exhaustive_search():
    row_indices = np.arange(5)
    all_assignments = np.array(list(permutations(row_indices)))
    for counts in np.random.default_rng(0).integers(0, 20, (200, 5, 5)):
        columns = solve_assignment(counts)
        assert sorted(columns) == list(row_indices)
        assert counts[row_indices, columns].sum() == counts[row_indices, all_assignments].sum(axis=1).max()


def test_assignment_prefers_diagonal_in_tie():
    assert solve_assignment(np.ones((3, 3))).tolist() == [0, 1, 2]
