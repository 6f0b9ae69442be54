"""Checks that meet their limit without having evaluated the model. `runner` fails them with these reasons."""

import math
from collections.abc import Iterator

import numpy as np

from ..aggregation.conditions import filter_rows
from ..aggregation.estimates import GroupedEstimate
from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.reduction import GroupReduction
from ..aggregation.requests import DUMMY
from ..config.checks import Check
from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelKey, PredictionBatch
from ..data.target import WINDOW_KEY, TargetSpec
from ..exceptions import ModelQualityError
from ..inference.student_t import compute_t_critical
from ..metrics.definition import BoundMetric, ReductionFormula
from ..metrics.forecasts import find_unscaled_windows, skips_unscaled_windows
from ..reasons import Reason
from .regression_tests import FAILURE_ALPHA, OVERALL_LARGE_INCREASE
from .thresholds import ROUNDING_TOLERANCE, get_reference_key
lazy from ..aggregation.output_evaluator import selects_output

_LOST_GROUP_MARGIN = 0.05  # The fraction of the reference's groups that a model may always leave without a value.
_MAX_EXAMINED_GROUP_COUNT = 101  # Reasons are computed one at a time, so more undefined groups are sampled.
# No model has a value in a group that is undefined for one of these reasons.
_TARGET_REASON_CODES = frozenset(
    str.split(
        "no_rows zero_target all_targets_zero zero_target_sum log_target_domain class_absent no_other_class "
        "class_absent_and_never_predicted single_true_class single_true_and_predicted_class too_few_groups"
    )
)


def find_skipped_groups_reason(check: Check, evaluator: GroupedEvaluator) -> Reason | None:
    """Return a reason if `undefined=skip` leaves out groups because of the model, which could drop its worst ones."""
    reference_key = _get_compared_model(check, evaluator)
    for reduction, metric in _iter_skipping_reductions(check.metric, evaluator):
        is_undefined = reduction.find_undefined_groups(reduction.get_group_values(metric))
        if not is_undefined.any():
            continue
        parameters = {"metric": metric.key, "columns": reduction.formula.by}
        if reference_key:
            is_reference_defined = reduction.get_group_values(metric, reference_key).is_included
            lost_count = int((is_undefined & is_reference_defined).sum())
            gained_count = int((~(is_undefined | is_reference_defined | reduction.is_too_small)).sum())
            if _is_excessive_loss(lost_count, gained_count, group_count := int(is_reference_defined.sum())):
                counts = {"lost_count": lost_count, "group_count": group_count}
                return Reason("groups_lost", {**parameters, **counts, "reference": check.reference})
            continue
        defined_count = int((~(is_undefined | reduction.is_too_small)).sum())
        estimate = reduction.groups.compute(metric, CANDIDATE)
        if is_undefined.sum() > defined_count and _count_avoidable_groups(estimate, is_undefined) > defined_count:
            counts = {"defined_count": defined_count, "group_count": defined_count + int(is_undefined.sum())}
            return Reason("most_groups_skipped", {**parameters, **counts})
    return None


def find_skipped_series_reason(check: Check, batch: PredictionBatch) -> Reason | None:
    """Return a reason if `undefined=skip` leaves out most series of a scaled error, as with a partial history."""
    metric = check.metric.innermost
    if not skips_unscaled_windows(metric):
        return None
    windows = np.unique(filter_rows(batch, check.scope.where).keys[WINDOW_KEY].values)
    if 2 * len(find_unscaled_windows(metric, batch.target.require_history(), windows)) > len(windows):
        return Reason("most_series_skipped", {"metric": metric.key})
    return None


def find_order_independence_reason(check: Check, evaluator: GroupedEvaluator) -> Reason | None:
    """Return a reason if a ranking metric has the value of a random order, also for the check's reference.

    That is so for any scores if `k` covers every list, or if each query's rows are equally relevant. A fixed limit is
    then still meaningful if the rows are the model's top results, except on recall, which needs the other rows too.
    """
    metric, reference_key = check.metric.innermost, _get_compared_model(check, evaluator, with_dummy=True)
    definition = metric.definition
    if not (definition.is_builtin and definition.has_dummy and (reference_key or definition.name == "recall")):
        return None

    def is_random_order(segments: GroupedEvaluator) -> bool:
        values = segments.compute(metric).values
        others = (segments.compute(metric, model).values for model in (reference_key or DUMMY, DUMMY))
        return all(np.allclose(values, other, 0, ROUNDING_TOLERANCE, equal_nan=True) for other in others)

    # Means are cheaper to compare than queries, but can be equal by chance.
    by_query = ReductionFormula("mean", (metric,), ("query_id",))
    if is_random_order(evaluator) and is_random_order(evaluator.get_group_evaluator(by_query)):
        return Reason("order_independent", {"metric": metric.key})
    return None


def validate_label_gap(check: Check, target: TargetSpec) -> None:
    """Raise for a gap in rates that are averaged over labels, where opposite gaps of two labels would cancel."""
    formula = check.metric.resolve(target).definition.formula
    if not (isinstance(formula, ReductionFormula) and formula.is_gap) or selects_output(check.scope, target):
        return
    is_fairness_gap = len(formula.metrics) > 1 or formula.metrics[0].definition.better == "neither"
    if is_fairness_gap and target.output_key not in check.metric.group_columns:
        raise ModelQualityError(
            "In a mean over the labels, opposite gaps cancel. Add `per label`, or `where label = NAME`.",
            code="gap_needs_label",
        )


def _get_compared_model(check: Check, evaluator: GroupedEvaluator, with_dummy: bool = False) -> ModelKey | None:
    """Return the check's reference, if it has a prediction for each row."""
    is_stored_value = check.reference == "baseline" and not evaluator.schema.has_baseline
    if check.reference is None or is_stored_value or (check.reference == "dummy" and not with_dummy):
        return None
    return get_reference_key(check.reference)


def _iter_skipping_reductions(
    metric: BoundMetric, evaluator: GroupedEvaluator
) -> Iterator[tuple[GroupReduction, BoundMetric]]:
    """Yield each reduction in `metric` that has `undefined=skip`, with each metric that it reduces."""
    formula = metric.resolve(evaluator.schema.target).definition.formula
    if not isinstance(formula, ReductionFormula):
        return
    groups = evaluator.get_group_evaluator(formula)
    for inner_metric in formula.metrics:
        if formula.skips_undefined:
            yield GroupReduction(formula, evaluator, groups), inner_metric
        yield from _iter_skipping_reductions(inner_metric, groups)


def _is_excessive_loss(lost_count: int, gained_count: int, group_count: int) -> bool:
    """Apply the rule of `does not regress` to the number of groups with a value, using McNemar's test."""
    net_loss = lost_count - gained_count
    is_significant = net_loss > compute_t_critical(math.inf, FAILURE_ALPHA) * math.sqrt(lost_count + gained_count)
    return net_loss > (_LOST_GROUP_MARGIN if is_significant else OVERALL_LARGE_INCREASE) * group_count


def _count_avoidable_groups(estimate: GroupedEstimate, is_undefined: Array) -> float:
    """Estimate the number of groups that are undefined for another reason than their targets."""
    group_indices = np.flatnonzero(is_undefined)
    sample = group_indices[:: math.ceil(len(group_indices) / _MAX_EXAMINED_GROUP_COUNT)].tolist()
    return (
        len(group_indices) * sum(not _is_due_to_targets(estimate.get_reason(index)) for index in sample) / len(sample)
    )


def _is_due_to_targets(reason: Reason) -> bool:
    if reason.code == "undefined_group":
        return _is_due_to_targets(reason.parameters["cause"])
    return reason.code in _TARGET_REASON_CODES or reason.parameters.get("role") == "y_true"
