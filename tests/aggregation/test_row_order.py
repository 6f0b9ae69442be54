"""No outcome, value or interval depends on the order of the rows, through any interface."""

import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import evaluate, metric
from tests.metrics.references import METRIC_KEYS

ROW_COUNT = 240


@pytest.fixture(autouse=True)
def _register_metrics():
    @metric(better="lower")
    def miss_rate(y_true, y_pred, sample_weight):
        return np.average(y_true != y_pred, weights=sample_weight)

    @metric(better="lower")
    def id_cost(y_true, y_pred, row_id, sample_weight):
        return sample_weight @ ((y_true != y_pred) * np.array([len(str(value)) for value in row_id]))


def generate_data(class_count, is_weighted):
    """Return synthetic rows with many ties and duplicates. A `class_count` of 0 means regression."""
    random = np.random.default_rng(class_count)
    data = {
        "row_id": np.array([f"r{index}" for index in range(ROW_COUNT)]),
        "group": random.choice(["a", "b"], ROW_COUNT),
    }
    if is_weighted:
        data["sample_weight"] = random.choice([0.3, 1.1, 2.7], ROW_COUNT)
    if not class_count:
        y = random.integers(20, 40, ROW_COUNT) + 0.5
        baseline = y + random.integers(-4, 5, ROW_COUNT)
        return data | {"y_true": y, "baseline_pred": baseline, "y_pred": baseline + random.integers(-2, 3, ROW_COUNT)}
    y = random.integers(class_count, size=ROW_COUNT)
    baseline = random.integers(-2, 3, (ROW_COUNT, class_count)) + 3 * np.eye(class_count)[y]
    for role, logits in (("baseline_score", baseline), ("y_score", baseline + random.integers(-1, 2, baseline.shape))):
        scores = (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)).round(6)
        data[role] = scores[:, 1] if class_count == 2 else scores
    return data | {"y_true": y}


def collect_results(source, checks, **settings):
    report = evaluate(source, *checks, **settings).to_dict()
    entries = report["metrics"] | dict(zip(checks, report["checks"], strict=True))
    results = {}
    for name, entry in entries.items():
        results[name, "status", entry.get("status")] = 1
        results |= {(name, key): entry[key] for key in ("value", "low", "high", "limit") if entry.get(key) is not None}
    return results


@pytest.mark.parametrize(
    ("class_count", "is_weighted"), [(0, False), (0, True), (2, False), (2, True), (3, True), (9, False)]
)
def test_results_are_invariant_under_row_permutations(class_count, is_weighted, tmp_path):
    data, random = generate_data(class_count, is_weighted), np.random.default_rng(0)
    keys = [*METRIC_KEYS["classification" if class_count else "regression"], "miss_rate", "id_cost"]
    keys = [key for key in keys if not key.startswith("selection_rate")]  # It cannot regress.
    checks = [f"{key} does not regress" for key in keys]
    checks += [f"{key} does not regress per group" for key in ("roc_auc", "median_ae", "miss_rate") if key in keys]
    settings = {"classes": list(range(class_count))} if class_count > 2 else {}
    expected = pytest.approx(collect_results(data | settings, checks), rel=1e-6, abs=1e-9)

    def select_rows(row_indices):
        return {role: values[row_indices] for role, values in data.items()} | settings

    assert collect_results(select_rows(random.permutation(ROW_COUNT)), checks) == expected
    assert collect_results(map(select_rows, np.split(random.permutation(ROW_COUNT), 3)), checks) == expected
    if class_count <= 2:
        pd.DataFrame(select_rows(random.permutation(ROW_COUNT))).to_csv(tmp_path / "rows.csv", index=False)
        assert collect_results(tmp_path / "rows.csv", checks) == expected


@pytest.mark.parametrize("row_count", [600, 6000])
def test_borderline_regression_has_one_result_without_row_id(row_count):
    random, y = np.random.default_rng(0), np.arange(row_count) % 2
    baseline = random.normal(size=row_count) + 1.5 * y
    candidate = baseline + random.normal(0, 0.4, row_count)
    checks = ["roc_auc does not regress", "average_precision does not regress"]
    first, *others = (
        collect_results({"y_true": y[order], "y_score": candidate[order], "baseline_score": baseline[order]}, checks)
        for order in (random.permutation(row_count) for _ in range(5))
    )
    assert others == [pytest.approx(first)] * 4


def test_rounding_noise_in_predictions_keeps_the_jackknife_buckets():
    y, error, noise = np.random.default_rng(0).normal(size=(3, 500))
    expected = collect_results((y, y + error), ["spearman >= 0"])
    assert collect_results((y, y + error + 1e-12 * noise), ["spearman >= 0"]) == pytest.approx(expected, rel=1e-6)
