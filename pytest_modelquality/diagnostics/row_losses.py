"""Each row's contribution to a metric, by which the worst rows are ranked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..aggregation.metric_inputs import build_metric_inputs
from ..aggregation.requests import MetricRequest
from ..aggregation.sampling import compute_row_losses
from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE, ModelKey, PredictionBatch
from ..metrics.classification import select_class
from ..metrics.definition import BoundMetric, CountFormula, MomentFormula
from ..metrics.terms import ABS_ERROR, ERROR, Term

# The errors on a class that lower a built-in metric of that class. Any other metric of labels counts every error.
_FALSE_NEGATIVE_METRICS = frozenset({"recall", "fnr", "npv", "f1", "fbeta", "jaccard"})
_FALSE_POSITIVE_METRICS = frozenset({"precision", "specificity", "fpr", "f1", "fbeta", "jaccard"})
_BIAS_METRICS = frozenset({"bias", "abs_bias", "percent_bias"})  # Only errors with the sign of their mean count.


class RowLosses(NamedTuple):
    ranks: Array  # Higher is worse. NaN on the rows that do not count against the metric.
    terms: Array | None = None  # The metric's own loss per row, if that is not the absolute error.
    is_generic: bool = False  # The order is that of `Sample.row_losses`, so the sample holds the worst rows.


@np.errstate(all="ignore")
def rank_rows(batch: PredictionBatch, metric: BoundMetric, against_baseline: bool) -> RowLosses:
    """Rank the rows by their loss under `metric`, or by its increase over the baseline's."""
    metric = metric.innermost
    if metric.definition.reads_baseline:
        # A flip rate marks its rows. No single row counts against a distance between distributions.
        term = _find_loss_term(metric)
        row_mask = build_metric_inputs(batch)[CANDIDATE][term] > 0 if term else False
        return RowLosses(np.where(row_mask, compute_row_losses(batch, slice(None)), np.nan))
    losses = _rank_model_rows(batch, metric, CANDIDATE)
    if not against_baseline:
        return losses
    baseline_ranks = _rank_model_rows(batch, metric, BASELINE).ranks
    if isinstance(metric.definition.formula, CountFormula):
        return RowLosses(np.where(np.isnan(baseline_ranks), losses.ranks, np.nan))
    return RowLosses(_keep_positive(losses.ranks - np.nan_to_num(baseline_ranks)), losses.terms)


def _rank_model_rows(batch: PredictionBatch, metric: BoundMetric, model: ModelKey) -> RowLosses:
    definition, output = metric.definition, batch.outputs[model]
    if batch.y.ndim == 1 and (term := _find_loss_term(metric)):
        terms = np.abs(build_metric_inputs(batch)[model][term])
        return RowLosses(_keep_positive(np.where(np.isnan(terms), np.inf, terms)), terms)
    losses = compute_row_losses(replace(batch, outputs={CANDIDATE: output}), slice(None))
    if batch.y.ndim > 1 or output.pred is None:
        return RowLosses(_keep_positive(losses), is_generic=True)
    if isinstance(definition.formula, CountFormula):
        error_mask = _find_penalized_errors(batch, output.pred, metric)
        return RowLosses(np.where(error_mask, losses, np.nan), is_generic=bool((error_mask == (losses > 0)).all()))
    if definition.is_builtin and definition.name in _BIAS_METRICS:
        errors = output.pred - batch.y
        return RowLosses(_keep_positive(errors * np.sign(np.average(errors, weights=batch.weight))))
    return RowLosses(_keep_positive(losses), is_generic=True)


def _keep_positive(values: Array) -> Array:
    return np.where(values > 0, values, np.nan)


def _find_loss_term(metric: BoundMetric) -> Term | None:
    """Return the only term that a loss aggregates, unless it is the plain error."""
    if metric.definition.better != "lower" or not isinstance(metric.definition.formula, MomentFormula):
        return None
    terms = {factor.term for factor in MetricRequest(metric).get_moment_request(is_weighted=False).factors.values()}
    return terms.pop() if len(terms) == 1 and terms.isdisjoint((ERROR, ABS_ERROR)) else None


def _find_penalized_errors(batch: PredictionBatch, pred: Array, metric: BoundMetric) -> Array:
    error_mask: Array = pred != batch.y
    name = metric.definition.name if metric.definition.is_builtin else ""
    if name not in _FALSE_NEGATIVE_METRICS | _FALSE_POSITIVE_METRICS:
        return error_mask
    if (class_index := select_class(batch.target.classes, metric.arguments)) is None:
        return error_mask
    false_negatives = (batch.y == class_index) & (name in _FALSE_NEGATIVE_METRICS)
    false_positives = (pred == class_index) & (name in _FALSE_POSITIVE_METRICS)
    return np.asarray(error_mask & (false_negatives | false_positives))
