"""Estimates of the model checks, from the per-row effects on a bounded sample of each segment."""

from collections.abc import Callable, Mapping
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.batch import ModelOutput
from ..data.model_probe import ModelProbe, get_probe
from ..exceptions import ModelQualityError
from ..reasons import Reason
from .definition import GroupedValues, UndefinedMetricError
from .groups import get_row_groups
from .perturbations import (
    EffectFunction,
    RowEffects,
    compute_permutation_losses,
    find_invariance_violations,
    find_monotonic_violations,
)
from .proportions import compute_wilson_interval
from .standard_errors import compute_sandwich_errors
from .terms import MetricInput

SAMPLE_ROW_COUNT = 2000  # For all rows. A segment gets this times the square root of its share of the rows.
MAX_SAMPLE_ROW_COUNT = 200_000  # For all segments together.
_MIN_SEGMENT_ROW_COUNT = 20
_EFFECT_FUNCTIONS: frozendict[str, EffectFunction] = frozendict(
    monotonic_violation_rate=find_monotonic_violations,
    invariance_violation_rate=find_invariance_violations,
    permutation_importance=compute_permutation_losses,
)


class Counterexample(NamedTuple):
    """The largest violation in some rows. `donor_indices` and `output` have an entry for before and one for after."""

    probe: ModelProbe
    row_index: int
    feature: str
    donor_indices: Array
    output: ModelOutput


class _Sample(NamedTuple):
    probe: ModelProbe
    positions: Array  # In the rows that were sampled from.
    probe_indices: Array
    group_indices: Array
    weights: Array
    effects: RowEffects


def estimate_groups(name: str, rows: MetricInput, offsets: Array, arguments: Mapping[str, Any]) -> GroupedValues:
    group_count = len(offsets) - 1
    try:
        sample = _draw_sample(name, rows, offsets, arguments)
    except UndefinedMetricError as error:
        return GroupedValues(np.full(group_count, np.nan), [(np.ones(group_count, bool), error.reason)])
    numerators, denominators = (
        np.bincount(sample.group_indices, sample.weights * values)
        for values in (sample.effects.numerators, sample.effects.denominators)
    )
    is_undefined = denominators == 0
    return GroupedValues(numerators / np.where(is_undefined, np.nan, denominators), [(is_undefined, Reason("no_loss"))])


def estimate_errors(
    name: str, rows: MetricInput, offsets: Array, row_clusters: Array | None, arguments: Mapping[str, Any]
) -> tuple[Array, Array]:
    """Return `estimate_error` for each group. Each has a sample of its own."""
    errors, degrees_of_freedom = np.transpose(
        [
            estimate_error(name, rows.take(group), None if row_clusters is None else row_clusters[group], arguments)
            for group in starmap(slice, pairwise(offsets))
        ]
    )
    return errors, degrees_of_freedom


def estimate_error(
    name: str, rows: MetricInput, row_clusters: Array | None, arguments: Mapping[str, Any]
) -> tuple[float, float]:
    """Return the standard error of one segment's ratio of sums, and its degrees of freedom."""
    sample = _draw_sample(name, rows, np.array([0, len(rows)]), arguments)
    numerators, denominators = sample.weights * sample.effects.numerators, sample.weights * sample.effects.denominators
    influences = (numerators - denominators * numerators.sum() / denominators.sum()) / denominators.sum()
    if row_clusters is not None:
        influences = np.bincount(np.unique(row_clusters[sample.positions], return_inverse=True)[1], influences)
    standard_error = compute_sandwich_errors(np.array(influences @ influences), np.array(len(influences)))
    return standard_error.item(), len(influences) - 1


def compute_rate_interval(
    name: str,
    rows: MetricInput,
    row_clusters: Array | None,
    compute_t_critical: Callable[[float], float],
    arguments: Mapping[str, Any],
) -> tuple[float, float] | None:
    """Return Wilson's interval for the number of trials that gives this standard error, or else for the units."""
    rate = float(estimate_groups(name, rows, np.array([0, len(rows)]), arguments).values[0])
    standard_error, degrees_of_freedom = estimate_error(name, rows, row_clusters, arguments)
    if not degrees_of_freedom:
        return None
    has_variance = standard_error > 0 and 0 < rate < 1
    inverse_trial_count = standard_error**2 / (rate * (1 - rate)) if has_variance else 1 / (degrees_of_freedom + 1)
    low, high = compute_wilson_interval(rate, compute_t_critical(degrees_of_freedom) ** 2 * inverse_trial_count)
    return min(max(low, 0), rate), max(min(high, 1), rate)


def find_counterexample(name: str, rows: MetricInput, arguments: Mapping[str, Any]) -> Counterexample | None:
    sample = _draw_sample(name, rows, np.array([0, len(rows)]), arguments)
    if not sample.effects.change_sizes[index := int(sample.effects.change_sizes.argmax())]:
        return None
    feature = next(arguments[key] for key in ("feature", "increasing", "decreasing") if key in arguments)
    row_index, donors = int(sample.probe_indices[index]), sample.effects.donor_indices[index]
    output = sample.probe.predict(np.full(2, row_index), feature, donors)
    return Counterexample(sample.probe, row_index, feature, donors, output)


def _draw_sample(name: str, rows: MetricInput, offsets: Array, arguments: Mapping[str, Any]) -> _Sample:
    """Take each group's first rows in the probe's order. Their number does not depend on the other groups."""
    probe, probe_indices = get_probe(rows.output), rows.output.probe_indices
    if probe is None or probe_indices is None:
        raise UndefinedMetricError(Reason("no_predict"))
    sizes, row_count = np.diff(offsets), len(probe.batch)
    limits = np.maximum(SAMPLE_ROW_COUNT * np.sqrt(sizes / row_count), _MIN_SEGMENT_ROW_COUNT)
    group_indices = get_row_groups(offsets)
    order = np.argsort(group_indices * row_count + probe.row_ranks[probe_indices])
    positions = order[np.arange(len(order)) - offsets[group_indices] < limits[group_indices]]
    if len(positions) > MAX_SAMPLE_ROW_COUNT:
        raise ModelQualityError(
            f"{name} in {len(sizes):,} segments needs a sample of {len(positions):,} rows, over the limit of "
            f"{MAX_SAMPLE_ROW_COUNT:,}. Use fewer segments.",
            code="too_many_probed_rows",
            limit=MAX_SAMPLE_ROW_COUNT,
        )
    indices, weights = (
        probe_indices[positions],
        np.ones(len(positions)) if rows.weight is None else rows.weight[positions],
    )
    effects = _compute_effects(name, probe, indices, arguments)
    return _Sample(probe, positions, indices, group_indices[positions], weights, effects)


def _compute_effects(name: str, probe: ModelProbe, row_indices: Array, arguments: Mapping[str, Any]) -> RowEffects:
    """Return the effects on `row_indices`. `predict` is called only for the rows that no other scope has sampled."""
    key = name, frozendict(arguments)
    results = probe.row_results.get(key, np.zeros((0, 6)))  # Sorted by the row index in the first column.
    if len(new_indices := np.setdiff1d(row_indices, results[:, 0])):
        new_results = np.column_stack([new_indices, *_EFFECT_FUNCTIONS[name](probe, new_indices, **arguments)])
        results = np.concatenate([results, new_results])
        results = probe.row_results[key] = results[np.argsort(results[:, 0])]
    selected = results[np.searchsorted(results[:, 0], row_indices)]
    return RowEffects(selected[:, 1], selected[:, 2], selected[:, 3], selected[:, 4:].astype(np.intp))
