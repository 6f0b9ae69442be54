"""The numerical search for each segment's best constant prediction, for a loss that has no formula for it."""

import math
from collections.abc import Callable

import numpy as np

from ..data.arrays import Array
from ..metrics.groups import iter_group_matrices, repeat_groups
from ..metrics.quantiles import compute_group_lower_quantiles
from ..metrics.terms import MetricInput

_GRID_POINT_COUNT = 33
_GOLDEN_SECTION = (3 - math.sqrt(5)) / 2
_REFINEMENT_STEP_COUNT = 36  # They shrink the bracket by a factor of 3e7.


def search_constants(compute_losses: Callable[[Array], Array], rows: MetricInput, offsets: Array) -> Array:
    """Return the constants that minimize `compute_losses`, which maps one constant per segment to its loss.

    A grid search selects among several local minima, and a golden-section search refines the result.
    """
    grid = _build_grid(rows, offsets)
    grid_losses = np.array([compute_losses(constants) for constants in grid])
    best, best_losses = np.take_along_axis(grid, grid_losses.argmin(axis=0)[np.newaxis], 0)[0], grid_losses.min(axis=0)
    low = np.fmin(np.fmax.reduce(np.where(grid < best, grid, np.nan)), best)
    high = np.fmax(np.fmin.reduce(np.where(grid > best, grid, np.nan)), best)

    def accept_better(constants: Array) -> Array:
        """Update `best` and `best_losses` in place, and return the mask of the segments that changed."""
        is_better = (losses := compute_losses(constants)) < best_losses
        best[is_better], best_losses[is_better] = constants[is_better], losses[is_better]
        return np.asarray(is_better)

    for _ in range(_REFINEMENT_STEP_COUNT):
        previous, far_ends = best.copy(), np.where(high - best > best - low, high, low)
        constants = best + _GOLDEN_SECTION * (far_ends - best)
        worse = np.where(accept_better(constants), previous, constants)
        low, high = np.where(worse < best, worse, low), np.where(worse > best, worse, high)
    # Many losses have a non-differentiable minimum at a target, which the refinement only approximates.
    is_below = rows.y < repeat_groups(best, offsets)
    lower_targets = np.maximum.reduceat(np.where(is_below, rows.y, -np.inf), offsets[:-1])
    upper_targets = np.minimum.reduceat(np.where(is_below, np.inf, rows.y), offsets[:-1])
    for targets in (lower_targets, upper_targets):
        accept_better(np.where(np.isfinite(targets), targets, best))
    return np.asarray(best)


def _build_grid(rows: MetricInput, offsets: Array) -> Array:
    """Return constants by grid point and segment: quantiles of the targets, or all targets if they are few."""
    grid, levels = np.empty((_GRID_POINT_COUNT, len(offsets) - 1)), np.linspace(0, 1, _GRID_POINT_COUNT).tolist()
    for segment_indices, row_index in iter_group_matrices(offsets, np.arange(len(offsets) - 1)):
        y, weight = rows.y[row_index], None if rows.weight is None else rows.weight[row_index]
        targets = np.sort(y)
        ranks = np.cumulative_sum(targets[:, 1:] != targets[:, :-1], axis=1, include_initial=True)
        are_few = ranks[:, -1] < _GRID_POINT_COUNT
        distinct_targets = np.tile(targets[are_few, -1], (_GRID_POINT_COUNT, 1))
        np.put_along_axis(distinct_targets, ranks[are_few].T, targets[are_few].T, axis=0)
        grid[:, segment_indices] = compute_group_lower_quantiles(y, weight, levels)
        grid[:, segment_indices[are_few]] = distinct_targets
    minima, maxima = np.minimum.reduceat(rows.y, offsets[:-1]), np.maximum.reduceat(rows.y, offsets[:-1])
    # Relative errors are discontinuous at zero.
    grid = np.sort(np.vstack([grid, np.clip(0, minima, maxima), maxima]), axis=0)
    return np.asarray(grid[np.append(True, (grid[1:] != grid[:-1]).any(axis=1))])
