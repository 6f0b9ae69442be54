"""Properties of every built-in metric, whatever its formula."""

import numpy as np
import pytest

from pytest_modelquality import evaluate
from pytest_modelquality.metrics.registry import BUILT_IN, normalize_name
from tests.metrics.examples import (
    EXAMPLE_NAMES,
    WEIGHT_KINDS,
    approx,
    bind_metric,
    build_evaluator,
    compute_values,
    get_task_family,
    make_example,
    take_rows,
)
from tests.metrics.references import CORE_METRICS, METRIC_KEYS, format_example_key

EXAMPLE_SUBSET = ["prices", "signed", "counts", "tied", "multiclass", "breast cancer"]


def compute_segment_values(data, group, task):
    evaluator = build_evaluator(data | {"group": group}, task, "group")
    values_by_key = {key: evaluator.compute(bind_metric(key)).values for key in METRIC_KEYS[task]}
    return [{key: values[segment] for key, values in values_by_key.items()} for segment in range(group.max() + 1)]


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_integer_weights_equal_repeated_rows(name):
    unweighted, weighted, keys = make_example(name), make_example(name, "whole"), METRIC_KEYS[get_task_family(name)]
    expected = compute_values(
        take_rows(unweighted, np.repeat(np.arange(len(unweighted["y_true"])), weighted["sample_weight"])), keys
    )
    assert compute_values(weighted, keys) == approx(
        {key: np.nan if key == "kendall" else expected[key] for key in keys}
    )


@pytest.mark.parametrize("weights", ["whole", "fractional"])
@pytest.mark.parametrize("name", EXAMPLE_SUBSET)
def test_zero_weights_equal_dropped_rows(name, weights):
    data, keys = make_example(name, weights), METRIC_KEYS[get_task_family(name)]
    # The dropped rows include those that make a regression metric undefined.
    row_mask = (np.arange(len(data["y_true"])) % 3 > 0) & (
        (data["y_true"] > 0) | (get_task_family(name) == "classification")
    )
    zeroed = data | {"sample_weight": data["sample_weight"] * row_mask}
    assert compute_values(zeroed, keys) == approx(compute_values(take_rows(data, row_mask), keys))


@pytest.mark.parametrize("weights", WEIGHT_KINDS)
@pytest.mark.parametrize("name", EXAMPLE_SUBSET)
def test_values_are_invariant_to_row_order(name, weights):
    data, keys = make_example(name, weights), METRIC_KEYS[get_task_family(name)]
    shuffled = take_rows(data, np.random.default_rng(0).permutation(len(data["y_true"])))
    assert compute_values(shuffled, keys) == approx(compute_values(data, keys))


@pytest.mark.parametrize("weights", ["none", "fractional"])
@pytest.mark.parametrize("name", EXAMPLE_SUBSET)
def test_a_segment_has_the_value_of_its_rows_alone(name, weights):
    data, keys = make_example(name, weights), METRIC_KEYS[get_task_family(name)]
    group = np.random.default_rng(1).integers(0, 3, len(data["y_true"]))
    group[:6] = [3, 3, 3, 4, 4, 5]
    classes = None if get_task_family(name) == "regression" else np.unique(data["y_true"]).tolist()
    for segment, actual in enumerate(compute_segment_values(data, group, get_task_family(name))):
        assert actual == approx(compute_values(take_rows(data, group == segment), keys, classes=classes), abs=1e-15)


def test_segments_of_very_different_scales_are_independent():
    data, keys = make_example("near one"), METRIC_KEYS["regression"]
    group = np.arange(len(data["y_true"])) % 3
    data = {role: values * np.array([1e-300, 1, 1e300])[group] for role, values in data.items()}
    for segment, actual in enumerate(compute_segment_values(data, group, "regression")):
        assert actual == approx(compute_values(take_rows(data, group == segment), keys))


@pytest.mark.parametrize("metric", CORE_METRICS, ids=lambda metric: metric.name)
def test_every_alias_resolves(metric):
    metrics = evaluate(make_example("prices" if metric.task_family == "regression" else "multiclass")).metrics
    arguments = format_example_key(metric).removeprefix(metric.name)
    for alias in (metric.name, *metric.aliases):
        for spelling in (alias, alias.upper(), alias.replace("_", "-"), alias.replace("_", " ")):
            assert metrics[spelling + arguments] == metrics[metric.name + arguments]


def test_no_two_metrics_share_a_spelling():
    spellings = [name for metric in BUILT_IN for name in {*map(normalize_name, (metric.name, *metric.aliases))}]
    assert len(spellings) == len(set(spellings))


@pytest.mark.parametrize("spelling", ["R²", "R^2", "r_squared", "r2_score"])
def test_spellings_of_r2(spelling):
    assert evaluate(([1, 2, 3], [1, 2, 4])).metrics[spelling] == pytest.approx(0.5)
