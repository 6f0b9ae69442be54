"""The formulas that compute all groups at once."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from pytest_modelquality.data.batch import ModelOutput
from pytest_modelquality.data.label_encoding import LabelEncoding
from pytest_modelquality.data.target import TargetSpec
from pytest_modelquality.metrics.definition import GroupedRowFormula, UndefinedMetricError
from pytest_modelquality.metrics.groups import reduce_groups
from pytest_modelquality.metrics.quantiles import compute_lower_quantiles
from pytest_modelquality.metrics.terms import MetricInput
from tests.metrics.examples import approx, bind_metric
from tests.metrics.references import METRIC_KEYS

GROUP_SIZES = np.append(np.random.default_rng(0).integers(1, 9, 40), 30)  # Repeated sizes, and a unique one.
OFFSETS = np.cumulative_sum(GROUP_SIZES, include_initial=True)
GROUP_SLICES = list(map(slice, OFFSETS[:-1], OFFSETS[1:], strict=True))
BINARY_TARGET = TargetSpec(LabelEncoding((0, 1), 1), 1)


def generate_rows(layout, weight_kind="none"):
    """Return rows with many ties. With "mixed" weights, groups have integer, huge or tiny weights."""
    rng, row_count = np.random.default_rng(1), OFFSETS[-1]
    weight = None
    if weight_kind == "mixed":
        weight = rng.integers(1, 4, row_count) * rng.choice([1, 0.3, 1e290, 1e-290], len(GROUP_SIZES)).repeat(
            GROUP_SIZES
        )
    if layout == "regression":
        y, pred = rng.integers(0, 5, (2, row_count)).astype(float)
        return MetricInput(y, ModelOutput(pred), weight)
    if layout == "matrix":
        output = ModelOutput(None, rng.dirichlet(np.ones(3), row_count).round(1))
        return MetricInput(rng.integers(0, 3, row_count), output, weight, TargetSpec(LabelEncoding((0, 1, 2)), 3))
    score = rng.random(row_count).round(1) - (0.5 if layout == "logits" else 0)
    return MetricInput(rng.integers(0, 2, row_count), ModelOutput(None, score), weight, BINARY_TARGET)


def compute_groups(key, rows, offsets=OFFSETS):
    metric = bind_metric(key).resolve(rows.target)
    with np.errstate(all="ignore"):
        return metric.definition.formula.compute(rows, offsets, **metric.arguments)


@pytest.mark.parametrize("weight_kind", ["none", "mixed"])
@pytest.mark.parametrize("layout", ["regression", "probabilities", "logits", "matrix"])
def test_each_group_has_the_value_or_reason_of_its_rows_alone(layout, weight_kind):
    rows = generate_rows(layout, weight_kind)
    keys = METRIC_KEYS["regression" if layout == "regression" else "classification"]
    metrics = [metric for metric in map(bind_metric, keys) if isinstance(metric.definition.formula, GroupedRowFormula)]
    metrics = [metric.resolve(rows.target) for metric in metrics]
    assert len(metrics) >= 6
    for metric in metrics:
        result = compute_groups(metric.key, rows)
        for index, (value, group_slice) in enumerate(zip(result.values, GROUP_SLICES, strict=True)):
            if np.isnan(value):
                with pytest.raises(UndefinedMetricError) as exception_info:
                    metric.compute(rows.take(group_slice))
                assert exception_info.value.reason == result.get_reason(index)
                assert exception_info.value.reason.code != "overflow"
            else:
                assert value == approx(metric.compute(rows.take(group_slice)), abs=1e-15), metric.key


@pytest.mark.filterwarnings("ignore")  # The references warn where they return NaN.
@pytest.mark.parametrize(
    ("key", "layout", "compute_reference"),
    [
        ("error_quantile(q=0.3)", "regression", lambda rows: np.quantile(np.abs(rows.pred - rows.y), 0.3)),
        ("spearman", "regression", lambda rows: stats.spearmanr(rows.y, rows.pred).statistic),
        ("roc_auc", "probabilities", lambda rows: roc_auc_score(rows.y, rows.score)),
    ],
)
def test_groups_agree_with_references(key, layout, compute_reference):
    rows = generate_rows(layout)
    expected = [compute_reference(rows.take(group_slice)) for group_slice in GROUP_SLICES]
    assert compute_groups(key, rows).values.tolist() == approx(expected, abs=1e-15)


def test_logits_in_one_group_do_not_change_the_ranking_of_another():
    # The rounded probabilities are ordered correctly by their second column, and wrongly by their difference.
    score = np.array([[0.49, 0.50], [0.51, 0.505], [0, 3], [-5, 1]])
    rows = MetricInput(np.array([0, 1, 0, 1]), ModelOutput(None, score), target=TargetSpec(BINARY_TARGET.classes, 2))
    assert compute_groups("roc_auc", rows, np.array([0, 2, 4])).values.tolist() == [1, 1]


def test_groups_of_equal_size_are_reduced_in_one_call():
    shapes = []

    def sum_groups(values):
        shapes.append(values.shape)
        return values.sum(axis=1)

    group_mask = np.array([True, True, True, False])
    sums = reduce_groups(sum_groups, np.array([0, 2, 5, 7, 8]), np.arange(8), group_mask=group_mask)
    assert sums.tolist() == approx([1, 9, 11, np.nan])
    assert shapes == [(2, 2), (1, 3)]


def test_quantile_is_undefined_when_the_total_weight_overflows():
    rows = MetricInput(np.zeros(3), ModelOutput(np.array([0.0, 3, 6])), np.full(3, 1e308))
    result = compute_groups("median_ae", rows, np.array([0, 3]))
    assert np.isnan(result.values[0])
    assert result.get_reason(0).code == "overflow"


@pytest.mark.parametrize("weight", [None, np.array([1.0, 3, 2, 2]), np.array([0.1, 0.7, 0.3, 0.2])])
@pytest.mark.parametrize("q", [0, 0.1, 0.5, 0.75, 1])
def test_lower_quantile_equals_the_inverted_cdf(q, weight):
    values = np.array([4.0, -1, 7, 2])
    (actual,) = compute_lower_quantiles(values[np.newaxis], None if weight is None else weight[np.newaxis], q)
    assert actual == np.quantile(values, q, weights=weight, method="inverted_cdf")
