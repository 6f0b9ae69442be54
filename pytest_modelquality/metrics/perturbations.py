"""Per-row effects of replacing one feature, for the model checks. Each function makes one call of `probe.predict`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.batch import ModelOutput
from ..data.hashing import find_representative_rows
from ..data.model_probe import ModelProbe
from ..data.scores import get_class_score
from ..reasons import Reason
from .definition import UndefinedMetricError
from .probabilities import LOG_LOSS
from .terms import ABS_ERROR, MetricInput

MAX_GRID_SIZE = 32
PERMUTATION_COUNT = 5
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples cover the unit interval evenly.


class RowEffects(NamedTuple):
    """A metric is the weighted sum of `numerators` over that of `denominators`.

    Attributes:
        change_sizes: How far the prediction moved in each row's largest violation, or 0.
        donor_indices: Shape (rows, 2): the rows whose feature values give that violation, before and after.
    """

    numerators: Array
    denominators: Array
    change_sizes: Array
    donor_indices: Array


type EffectFunction = Callable[..., RowEffects]  # Takes the probe, row indices and the metric's arguments.


def find_monotonic_violations(
    probe: ModelProbe, row_indices: Array, increasing: str | None = None, decreasing: str | None = None
) -> RowEffects:
    feature = increasing or decreasing or ""
    donors = _build_grid(probe, row_indices, feature, is_ordered=True)
    response = get_response(probe, _predict_grid(probe, row_indices, feature, donors)).reshape(donors.shape)
    response = response if increasing else -response
    drops = np.maximum.accumulate(response, axis=1) - response
    ends, rows = drops.argmax(axis=1), np.arange(len(donors))
    starts = np.where(np.arange(donors.shape[1]) <= ends[:, None], response, -np.inf).argmax(axis=1)
    sizes = np.where(drops[rows, ends] > probe.estimate_rounding_error(response), drops[rows, ends], 0)
    return _count_violations(sizes, donors[rows, starts], donors[rows, ends])


def find_invariance_violations(probe: ModelProbe, row_indices: Array, feature: str, tolerance: float) -> RowEffects:
    donors = np.column_stack([row_indices, _build_grid(probe, row_indices, feature, is_ordered=False)])
    output = _predict_grid(probe, row_indices, feature, donors)
    labels = output.pred if probe.batch.target.is_classification else None
    values = output.score if labels is not None or output.pred is None else output.pred
    changes = np.zeros(donors.shape)
    if values is not None and (labels is None or tolerance):
        values = values.reshape(*donors.shape, -1)
        changes = np.abs(values - values[:, :1]).max(axis=2)
        changes[changes <= tolerance + probe.estimate_rounding_error(values)] = 0
    if labels is not None:
        labels = labels.reshape(donors.shape)
        changes += labels != labels[:, :1]
    return _count_violations(changes.max(axis=1), row_indices, donors[np.arange(len(donors)), changes.argmax(axis=1)])


def compute_permutation_losses(probe: ModelProbe, row_indices: Array, feature: str) -> RowEffects:
    """Each permutation rotates the probe's pseudorandom order, so a row never draws its own value."""
    row_count = len(probe.batch)
    if row_count < 2:
        raise UndefinedMetricError(Reason("constant_column", {"role": feature}))
    shifts = np.arange(min(PERMUTATION_COUNT, row_count - 1) + 1)
    donors = probe.row_order[(probe.row_ranks[row_indices, None] + shifts) % row_count]
    output = _predict_grid(probe, row_indices, feature, donors)
    rows = MetricInput(probe.batch.y[row_indices].repeat(len(shifts)), output, target=probe.batch.target)
    losses = _compute_losses(rows).reshape(donors.shape)
    growth = (losses[:, 1:] - losses[:, :1]).mean(axis=1)
    return RowEffects(growth, losses[:, 0], np.zeros(len(donors)), donors[:, :2])


def get_response(probe: ModelProbe, output: ModelOutput) -> Array:
    """Return one number per row: the value, the positive class's score, or whether that class is predicted."""
    target = probe.batch.target
    if not target.is_classification:
        return output.require_score() if output.pred is None else output.pred
    if not target.classes.is_binary:
        raise UndefinedMetricError(Reason("multiclass_direction"))
    positive = target.classes.require_positive("monotonic_violation_rate")
    if output.score is None:
        return (output.require_pred() == positive).astype(float)
    return get_class_score(output.score, positive, positive)


def _compute_losses(rows: MetricInput) -> Array:
    if not rows.target.is_classification:
        return rows[ABS_ERROR]
    if rows.output.score is not None and np.isfinite(losses := rows[LOG_LOSS]).all():
        return losses
    if rows.output.pred is None:
        raise UndefinedMetricError(Reason("not_probabilities"))
    return (rows.pred != rows.y).astype(float)


def _count_violations(change_sizes: Array, first_donors: Array, second_donors: Array) -> RowEffects:
    donors = np.column_stack([first_donors, second_donors])
    return RowEffects((change_sizes > 0).astype(float), np.ones(len(donors)), change_sizes, donors)


def _predict_grid(probe: ModelProbe, row_indices: Array, feature: str, donors: Array) -> ModelOutput:
    return probe.predict(row_indices.repeat(donors.shape[1]), feature, donors.ravel())


def _build_grid(probe: ModelProbe, row_indices: Array, feature: str, is_ordered: bool) -> Array:
    """Return, for each row, the rows whose values of `feature` it takes, in ascending order of value.

    With more distinct values than `MAX_GRID_SIZE`, each row takes both ends and evenly spaced values between them.
    The spacing starts at another offset in each row, so that the rows together cover a narrow interval too.
    """
    column = probe.get_feature(feature)
    if column.levels is None:
        values, donors = np.unique(column.values, return_index=True)
        is_missing = np.isnan(values)
    else:
        if is_ordered and column.times is None and not set(column.levels) <= {False, True, None}:
            raise UndefinedMetricError(Reason("unordered_feature", {"role": feature}))
        order = np.argsort(column.rank_levels())
        donors = find_representative_rows(column.values, len(order))[order]
        is_missing = np.array([level is None for level in column.levels])[order][donors >= 0]
        donors = donors[donors >= 0]
    donors = donors[~is_missing] if is_ordered else donors
    if (value_count := len(donors)) < 2:
        raise UndefinedMetricError(Reason("constant_column", {"role": feature}))
    if value_count <= MAX_GRID_SIZE:
        return np.tile(donors, (len(row_indices), 1))
    offsets = probe.row_ranks[row_indices, None] * _GOLDEN_RATIO % 1
    positions = (np.arange(-1, MAX_GRID_SIZE - 1) + offsets) * (value_count / (MAX_GRID_SIZE - 2))
    grid: Array = donors[positions.astype(np.intp).clip(0, value_count - 1)]
    return grid
