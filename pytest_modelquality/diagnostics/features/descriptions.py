"""What happened to a feature, as far as its values and its effects on the two models show it."""

import numpy as np

from ...data.arrays import Array
from ...data.columns import Column
from ...reasons import Reason
from ..detectors.labels import solve_assignment
from ..weighted_statistics import RowWeights
from .basis import find_frequent_rows, get_numbers
from .effects import FeatureEffects

_MIN_SCALED_CORRELATION = 0.85  # Between the effects on the two models.
_MIN_SCALED_F_STATISTIC = 10
_MIN_EFFECT_FACTOR = 1.3
_MIN_MOVED_CHANGE_FRACTION = 0.15  # Of the largest squared change of any category.
_MAX_UNEXPLAINED_EXCHANGE_FRACTION = 0.2
_FACTOR_TOLERANCE = 1e-3
_MIN_SCALED_ROW_FRACTION = 0.95


def is_constant(column: Column) -> bool:
    keys = column.get_hash_keys()
    return bool(np.all(keys == keys[0]))


def embed_pattern(code: str, pattern: Reason) -> Reason:
    """Return a sentence that quotes `pattern`. Only the pattern of a cause itself has a symptom."""
    return Reason(code, {"pattern": Reason(pattern.code, {**pattern.parameters, "symptom": None})})


def describe_values(name: str, column: Column | None, old_column: Column | None) -> Reason:
    """Describe a column whose digest changed. `column` is None if it was removed."""
    if column is None:
        return Reason("removed_feature", {"feature": name})
    if is_constant(column):
        if (value := column.get_value(0)) in (None, ""):
            return Reason("missing_feature", {"feature": name})
        return Reason("constant_feature", {"feature": name, "value": value})
    if old_column is not None and column.levels is None and old_column.levels is None:
        ratios = column.values / old_column.values
        ratios = ratios[~np.isnan(ratios)]
        factor = np.median(ratios) if len(ratios) else np.nan
        is_scaled = np.mean(np.abs(ratios / factor - 1) < _FACTOR_TOLERANCE) > _MIN_SCALED_ROW_FRACTION
        if is_scaled and abs(factor - 1) > _FACTOR_TOLERANCE:
            return Reason("scaled_feature", {"feature": name, "factor": factor})
    return Reason("changed_feature", {"feature": name})


def describe_effect(name: str, column: Column, effects: FeatureEffects, weights: RowWeights) -> Reason:
    """Describe how the effect of a feature differs from that on the baseline."""
    index, parameters = effects.names.index(name), {"feature": name}
    if get_numbers(column) is None:
        column = column.take(effects.row_indices)
        row_weights = weights.select(effects.row_indices).values
        if categories := _find_exchanged_categories(column, *effects.compute_partial_effects(name), row_weights):
            return Reason("exchanged_categories", {**parameters, "categories": categories})
    slope = effects.slopes[index]
    if (
        abs(effects.correlations[index]) > _MIN_SCALED_CORRELATION
        and effects.f_statistics.reference[index] > _MIN_SCALED_F_STATISTIC
        and not 1 / _MIN_EFFECT_FACTOR < slope < _MIN_EFFECT_FACTOR
    ):
        return Reason("reversed_effect" if slope < 0 else "scaled_effect", {**parameters, "factor": slope})
    return Reason("changed_effect", parameters)


def _find_exchanged_categories(column: Column, reference: Array, candidate: Array, weights: Array) -> tuple[str, ...]:
    """Return the categories whose effects on the candidate are a permutation of their effects on the reference."""
    row_indices = find_frequent_rows(column)
    if len(row_indices) < 2:
        return ()
    category_weights = np.equal.outer(column.values[row_indices], column.values) @ weights
    # A permutation keeps the unweighted mean of the effects.
    old, new = (effects[row_indices] - effects[row_indices].mean(axis=0) for effects in (reference, candidate))
    changes = np.square(new - old).sum(axis=1) * np.sqrt(category_weights)
    moved = np.flatnonzero(changes >= _MIN_MOVED_CHANGE_FRACTION * changes.max())
    distances = np.square(new[moved, None] - old[moved]).sum(axis=2)
    mapping = solve_assignment(-distances / distances.max())
    if not distances[np.arange(len(moved)), mapping].sum() < _MAX_UNEXPLAINED_EXCHANGE_FRACTION * distances.trace():
        return ()
    exchanged_indices = row_indices[moved[mapping != np.arange(len(moved))]]
    return tuple(str(column.get_value(index)) for index in exchanged_indices.tolist())
