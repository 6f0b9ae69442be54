"""The ranking metrics. Each is a mean over queries of the expected value over all orders of tied scores."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.target import RANKING_TASKS
from .definition import BoundMetric, GroupedRowFormula, GroupedValues, MetricDefinition, Parameter, Unit
from .groups import reduce_groups
from .query_lists import QueryLists, RankedLists
from .terms import MetricInput

SUMMARY_K = 10
_K_PARAMETER = Parameter(None, lambda value: value >= 1 and value == int(value), "a whole number of 1 or more")


class QueryMean(NamedTuple):
    """The grouped formula that averages `compute_list_values(ranked_lists, k)` over each segment's queries."""

    compute_list_values: Callable[[RankedLists, float], Array]

    def __call__(self, rows: MetricInput, offsets: Array, k: float = math.inf) -> GroupedValues:
        lists = QueryLists(rows, offsets)
        return GroupedValues(lists.average_by_segment(self.compute_list_values(lists.rank_rows(rows.score), k)))


def is_query_mean(metric: BoundMetric) -> bool:
    """Return whether `metric` is a built-in ranking metric."""
    formula = metric.definition.formula
    return isinstance(formula, GroupedRowFormula) and isinstance(formula.compute, QueryMean)


def select_query_metric(metrics: Iterable[BoundMetric]) -> BoundMetric:
    """Return the first of `metrics` that has a value per query, or else ndcg."""
    return next(filter(is_query_mean, metrics), bind_metric("ndcg"))


def compute_list_values(metric: BoundMetric, ranked: RankedLists) -> Array:
    """Return the value of a built-in ranking `metric` for each list."""
    formula = metric.definition.formula
    if not (isinstance(formula, GroupedRowFormula) and isinstance(formula.compute, QueryMean)):
        raise TypeError(f"`metric` must be a built-in ranking metric, got {metric.key}.")
    return formula.compute.compute_list_values(ranked, metric.arguments.get("k", math.inf))


def _divide_or_zero(numerators: Array, denominators: Array) -> Array:
    return np.asarray(np.divide(numerators, denominators, out=np.zeros(len(numerators)), where=denominators > 0))


def _compute_ndcg(ranked: RankedLists, k: float) -> Array:
    list_indices, ranks, gains = ranked.lists.ideal_order
    ideal_dcg = np.bincount(list_indices, gains / np.log2(ranks + 1) * (ranks <= k), len(ranked.lists))
    return _divide_or_zero(ranked.sum_by_list(ranked.gains / np.log2(ranked.ranks + 1), k), ideal_dcg)


def _count_hits(ranked: RankedLists, k: float) -> Array:
    return ranked.sum_by_list(ranked.tied_relevant_counts / ranked.tie_sizes, k)


def _compute_recall(ranked: RankedLists, k: float) -> Array:
    return _divide_or_zero(_count_hits(ranked, k), ranked.lists.relevant_counts)


def _compute_precision(ranked: RankedLists, k: float) -> Array:
    return np.asarray(_count_hits(ranked, k) / (ranked.lists.sizes if k == math.inf else k))


def _compute_average_precision(ranked: RankedLists, k: float) -> Array:
    # Given a relevant row at a rank, each preceding rank of its tie holds one of the tie's other relevant rows
    # with this probability.
    other_probabilities = (ranked.tied_relevant_counts - 1) / np.maximum(ranked.tie_sizes - 1, 1)
    hit_counts = ranked.preceding_relevant_counts + 1 + ranked.tie_positions * other_probabilities
    terms = ranked.tied_relevant_counts / ranked.tie_sizes * hit_counts / ranked.ranks
    return _divide_or_zero(ranked.sum_by_list(terms, k), ranked.lists.relevant_counts)


def _compute_first_hit_expectation(ranked: RankedLists, rank_values: Array) -> Array:
    """Return each list's expected value of `rank_values` at the rank of its first relevant row, or 0 without one."""

    def compute_expectation(hazards: Array, values: Array) -> Array:
        survivals = np.cumulative_prod(1 - hazards[:, :-1], axis=1, include_initial=True)
        return np.asarray((survivals * hazards * values).sum(axis=1))

    is_first_tie = ranked.preceding_relevant_counts == 0
    # The probability of a relevant row at a rank, given that no preceding rank has one.
    hazards = np.minimum(ranked.tied_relevant_counts / (ranked.tie_sizes - ranked.tie_positions), 1)
    sizes = np.bincount(ranked.list_indices[is_first_tie], minlength=len(ranked.lists))
    offsets = np.cumulative_sum(sizes, include_initial=True)
    columns = hazards[is_first_tie], rank_values[is_first_tie]
    return np.nan_to_num(reduce_groups(compute_expectation, offsets, *columns, group_mask=sizes > 0))


def _compute_reciprocal_rank(ranked: RankedLists, k: float) -> Array:
    return _compute_first_hit_expectation(ranked, (ranked.ranks <= k) / ranked.ranks)


def _compute_hit_rate(ranked: RankedLists, k: float) -> Array:
    return _compute_first_hit_expectation(ranked, ranked.ranks <= k)


def _list_query_columns(**_: float) -> tuple[str, ...]:
    return ("query_id",)


def _define_metric(name: str, compute: Callable[[RankedLists, float], Array], *aliases: str) -> MetricDefinition:
    return MetricDefinition(
        name=name,
        aliases=aliases,
        family="ranking",
        tasks=RANKING_TASKS,
        better="higher",
        unit=Unit.PROPORTION,
        range=(0, 1),
        formula=GroupedRowFormula(QueryMean(compute)),
        parameters={"k": _K_PARAMETER},
        required_roles=("y_score", "query_id"),
        list_columns=_list_query_columns,
    )


METRICS = (
    _define_metric("ndcg", _compute_ndcg, "ndcg_score"),
    _define_metric("map", _compute_average_precision, "mean_average_precision"),
    _define_metric("mrr", _compute_reciprocal_rank, "mean_reciprocal_rank"),
    _define_metric("recall", _compute_recall),
    _define_metric("precision", _compute_precision),
    _define_metric("hit_rate", _compute_hit_rate, "hit_ratio"),
)
METRICS_BY_NAME = frozendict({definition.name: definition for definition in METRICS})


def bind_metric(name: str, k: float | None = None) -> BoundMetric:
    """Return the ranking metric `name` at the cutoff `k`, or for the whole list."""
    return BoundMetric(METRICS_BY_NAME[name], () if k is None else (("k", float(k)),))


SUMMARY_METRICS = (
    *(bind_metric(name, SUMMARY_K) for name in ("ndcg", "recall", "precision", "hit_rate")),
    *map(bind_metric, ("ndcg", "map", "mrr")),
)
