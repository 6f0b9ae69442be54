"""The baseline's lead over the dummy. With a weak signal, the whole lead can be smaller than the margin."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..aggregation.conditions import filter_rows
from ..aggregation.dummy import compute_row_dummies
from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.metric_inputs import build_metric_inputs, compute_group_value
from ..aggregation.requests import DUMMY, MetricRequest
from ..aggregation.target_histogram import HISTOGRAM_DUMMY, TargetHistogram
from ..config.checks import Scope
from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelOutput
from ..exceptions import ModelQualityError
from ..metrics.definition import BoundMetric, MomentFormula, ReductionFormula, UndefinedMetricError, Unit
from ..metrics.terms import MetricInput

MAX_LOST_LEAD_FRACTION = 0.5  # A significant loss of this much of the lead fails, whatever the margin.
# A custom metric's constant is chosen on at most this many rows, from the mean and these quantiles of the targets.
_MAX_SEARCH_ROW_COUNT = 2000
_SEARCH_QUANTILES = np.linspace(0, 1, 21)


def iter_dummy_requests(metric: BoundMetric, scope: Scope) -> Iterator[MetricRequest]:
    """Yield what a stream must accumulate for `compute_dummy_value`. This never makes it retain more rows."""
    if metric.definition.has_dummy and not _lacks_group_dummies(metric):
        yield MetricRequest(metric, scope, HISTOGRAM_DUMMY if _uses_histogram(metric) else DUMMY)


def compute_dummy_value(metric: BoundMetric, evaluators: EvaluatorSet, scope: Scope) -> float:
    """Return the value of the best constant prediction in the ungrouped `scope`, or NaN if it is undefined."""
    definition, batch = metric.definition, evaluators.batch
    if not definition.has_dummy:
        return 0.0 if definition.unit is Unit.CORRELATION else math.nan  # That of uninformative predictions.
    if _lacks_group_dummies(metric):
        return math.nan
    with suppress(UndefinedMetricError, ModelQualityError), warnings.catch_warnings(action="ignore"):
        if evaluators.schema.target.output_names or evaluators.schema.has_naive_dummy:
            return float(evaluators[scope].compute(metric, DUMMY).values[0])
        if _uses_histogram(metric):
            histogram = _get_histogram(evaluators, scope)
            rows = MetricInput(histogram.means, ModelOutput(None), histogram.weights, evaluators.schema.target)
            return float(compute_row_dummies(metric, rows, np.array([0, len(rows)])).values[0])
        if batch is None or definition.is_builtin or batch.target.is_classification or batch.target.is_ranking:
            return float(evaluators[scope].compute(metric, DUMMY).values[0])
        inputs = build_metric_inputs(filter_rows(batch, scope.where), with_extra_roles=True)
        return _search_custom_dummy(metric, inputs[CANDIDATE])
    return math.nan


def _lacks_group_dummies(metric: BoundMetric) -> bool:
    """Return whether `metric` is a reduction of a user's metric, or one whose dummy would make a stream retain rows."""
    if not isinstance(formula := metric.definition.formula, ReductionFormula):
        return False
    return any(
        _lacks_group_dummies(inner) or _uses_histogram(inner) or not inner.definition.is_builtin
        for inner in formula.metrics
    )


def _uses_histogram(metric: BoundMetric) -> bool:
    """Return whether the metric needs only sums, while its dummy needs the distribution of the targets."""
    return isinstance(metric.definition.formula, MomentFormula) and MetricRequest(metric, model=DUMMY).uses_rows


def _get_histogram(evaluators: EvaluatorSet, scope: Scope) -> TargetHistogram:
    if evaluators.stream:
        return evaluators.stream.histograms[scope]
    histogram = TargetHistogram(scope)
    if evaluators.batch is not None:
        histogram.update(evaluators.batch)
    return histogram


def _search_custom_dummy(metric: BoundMetric, rows: MetricInput) -> float:
    """Choose a constant on rows that are evenly spaced in the order of the targets, and evaluate it on all rows."""

    def evaluate_constant(subset: MetricInput, constant: float) -> float:
        with suppress(UndefinedMetricError, ModelQualityError):
            return compute_group_value(metric, subset.with_output(ModelOutput(np.full(len(subset), constant))))
        return math.nan

    step = math.ceil(len(rows) / _MAX_SEARCH_ROW_COUNT)
    sample = rows.take(np.argsort(rows.y, kind="stable")[step // 2 :: step])
    quantiles = np.quantile(sample.y, _SEARCH_QUANTILES, weights=sample.weight, method="inverted_cdf")
    constants = np.union1d(quantiles, np.average(rows.y, weights=rows.weight))
    values: Array = np.array([evaluate_constant(sample, constant) for constant in constants.tolist()])
    best_index = np.argsort(-values if metric.definition.better == "higher" else values)[0]  # NaN sorts last.
    return evaluate_constant(rows, constants[best_index])
