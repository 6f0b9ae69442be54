"""DeLong's standard error, against its definition on all pairs of rows."""

import numpy as np
import pytest
from scipy import stats

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.data.batch import BASELINE
from tests.metrics.examples import bind_metric, build_evaluator


def generate_data(class_count, decimals, row_count=90):
    rng = np.random.default_rng(class_count)
    y = rng.permutation(row_count) % (class_count + 1) % class_count
    baseline = rng.normal(size=(row_count, class_count)) + np.eye(class_count)[y]
    candidate, baseline = np.round([baseline + rng.normal(0, 0.5, baseline.shape), baseline], decimals)
    if class_count == 2:
        candidate, baseline = candidate[:, 1], baseline[:, 1]
    return {"y_true": y, "y_score": candidate, "baseline_score": baseline}


def compute_error(data, key="roc_auc", is_paired=False):
    evaluator, relative_to = build_evaluator(data, "classification"), BASELINE if is_paired else None
    return evaluator.compute(bind_metric(key), relative_to=relative_to, error_mask=np.array([True])).standard_errors[0]


def compare_pairs(is_positive, score):
    return (np.sign(score[is_positive, None] - score[~is_positive]) + 1) / 2


@pytest.mark.parametrize("is_paired", [False, True])
@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.parametrize(("class_count", "key"), [(2, "roc_auc"), (3, "roc_auc(class=1)")])
def test_error_matches_delongs_formula(class_count, key, decimals, is_paired):
    data = generate_data(class_count, decimals)
    candidate, baseline = (
        compare_pairs(data["y_true"] == 1, data[role] if class_count == 2 else data[role][:, 1])
        for role in ("y_score", "baseline_score")
    )
    pairs = candidate - baseline if is_paired else candidate
    expected = np.hypot(stats.sem(pairs.mean(axis=0)), stats.sem(pairs.mean(axis=1)))
    assert compute_error(data, key, is_paired) == pytest.approx(expected)
    assert compute_error(data | {"sample_weight": np.full(90, 1e-200)}, key, is_paired) == pytest.approx(expected)


@pytest.mark.parametrize("is_paired", [False, True])
def test_weighted_macro_error_matches_the_numerical_delta_method(is_paired):
    data, weight = generate_data(3, 1, 300), np.random.default_rng(0).exponential(size=300)
    masks = [data["y_true"] == index for index in range(3)]
    pairs = [
        compare_pairs(mask, data["y_score"][:, index])
        - is_paired * compare_pairs(mask, data["baseline_score"][:, index])
        for index, mask in enumerate(masks)
    ]

    def compute_auc(weights):
        class_aucs = [
            weights[mask] @ class_pairs @ weights[~mask] / weights[mask].sum() / weights[~mask].sum()
            for mask, class_pairs in zip(masks, pairs, strict=True)
        ]
        return np.mean(class_aucs)

    influences = [(compute_auc(weight * (1 + 1e-6 * unit)) - compute_auc(weight)) / 1e-6 for unit in np.eye(300)]
    error = compute_error(data | {"sample_weight": weight}, is_paired=is_paired)
    assert error == pytest.approx(np.linalg.norm(influences), rel=0.01)  # Bessel's correction is the difference.


@pytest.mark.parametrize(("shuffled_count", "status"), [(0, "warned"), (300, "failed")])
def test_single_row_class_neither_causes_nor_hides_a_macro_regression(shuffled_count, status):
    rng, y = np.random.default_rng(0), np.append(np.arange(600) % 3, 3)
    baseline = rng.normal(size=(601, 4)) + 3 * np.eye(4)[y]
    candidate = np.vstack([rng.permutation(baseline[:shuffled_count]), baseline[shuffled_count:]])
    candidate[-1, 3] -= 3
    report = evaluate(Predictions(y, y_score=candidate, baseline_score=baseline), "roc_auc does not regress")
    assert report.to_dict()["checks"][0]["status"] == status
