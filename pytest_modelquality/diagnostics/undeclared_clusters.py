"""The search for an id-like feature within whose values the errors are correlated.

`benchmarks/cluster_notes.py` measures how often it names a column, with and without clusters.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..aggregation.binning import needs_bins
from ..data.arrays import Array
from ..data.batch import PredictionBatch
from ..data.columns import Column
from ..data.features import Features
from ..data.scores import are_probabilities
from ..data.time_levels import TimeLevels
from ..exceptions import ModelQualityError

_BLOCK_COUNT, _BLOCK_LENGTH = 256, 64  # The sample consists of blocks, since a cluster's rows are often adjacent.
_SCREENING_ROW_COUNT = 256
_MAX_SCREENED_COLUMNS = 100
_MAX_TESTED_COLUMNS = 12
_MIN_CLUSTER_COUNT = 30  # Of values that occur more than once. A column with fewer is an ordinary category.
_MIN_CORRELATION = 0.15
_MIN_Z_SCORE = 5
_MIN_DESIGN_EFFECT = 1.3  # The factor by which the correlation increases the variance of the mean error.
_MAX_NEIGHBOR_RATIO = 0.4
_WINSORIZED_FRACTION = 0.01
_ID_NAME = re.compile(r"(?i:(?<![a-z])id)$|[a-z]I[dD]$")  # As in id, customer_id and patientID.


class ClusterCandidate(NamedTuple):
    correlation: float  # Between the errors of two rows that share a value.
    column: str


@np.errstate(all="ignore")
def find_undeclared_clusters(batch: PredictionBatch, population_size: int) -> ClusterCandidate | None:
    """Return the id-like feature with the most correlated errors. `batch` holds some or all of the input's rows."""
    if batch.clusters is not None or not batch.features:
        return None
    row_indices = _sample_row_indices(batch)
    if len(row_indices) < 2 * _MIN_CLUSTER_COUNT:
        return None
    sample = batch.take(row_indices)
    residuals = _compute_residuals(sample)
    if residuals is None:
        return None
    candidates = [
        ClusterCandidate(correlation, name)
        for name, column in islice(_iter_id_like_columns(sample.features, len(sample)), _MAX_TESTED_COLUMNS)
        if (correlation := _estimate_correlation(name, column, residuals, len(sample) / population_size))
    ]
    return max(candidates, default=None)


def _sample_row_indices(batch: PredictionBatch) -> Array:
    if len(batch) <= _BLOCK_COUNT * _BLOCK_LENGTH:
        row_indices = np.arange(len(batch))
    else:
        starts = np.arange(_BLOCK_COUNT) * len(batch) // _BLOCK_COUNT
        row_indices = (starts[:, None] + np.arange(_BLOCK_LENGTH)).ravel()
    return row_indices if batch.weight is None else row_indices[batch.weight[row_indices] > 0]


def _compute_residuals(batch: PredictionBatch) -> Array | None:
    """Return signed errors, centered and scaled. Unlike losses, they barely depend on a good model's features."""
    y, output = batch.y, batch.candidate
    score = output.score if output.score is not None and are_probabilities(output.score) else None
    if score is not None and score.ndim == 1:
        residuals = (y == batch.target.classes.positive) - score
    elif score is not None:
        residuals = (y == 0) - score[:, 0] if score.shape[1] == 2 else (y == score.argmax(axis=1)) - score.max(axis=1)
    elif output.pred is None:
        return None
    elif batch.target.is_classification:
        residuals = (y != output.pred).astype(float)
    else:
        residuals = y - output.pred
        tail_count = int(len(y) * _WINSORIZED_FRACTION)
        residuals = residuals.clip(*np.sort(residuals)[[tail_count, -1 - tail_count]])
    scale = np.abs(residuals - residuals.mean()).max()
    # Errors that differ only by rounding have no correlation to measure.
    return (residuals - residuals.mean()) / scale if scale > 1e-9 * np.abs(y).max() else None


def _iter_id_like_columns(features: Features, row_count: int) -> Iterator[tuple[str, Column]]:
    """Yield the columns of text or integers that have many values, judging by a few rows first."""
    screened = features.take(np.arange(0, row_count, row_count // _SCREENING_ROW_COUNT + 1))
    for name in islice(features, _MAX_SCREENED_COLUMNS):
        try:
            if _is_id_like(screened[name]) and _is_id_like(features[name]):
                yield name, features[name]
        except ModelQualityError:  # A column of lists is an error only if a check names it.
            continue


def _is_id_like(column: Column) -> bool:
    if isinstance(column.levels, TimeLevels) or needs_bins(column, bins_integers=False):
        return False
    return int(np.count_nonzero(np.diff(np.sort(column.get_hash_keys())))) >= _MIN_CLUSTER_COUNT // 2


def _estimate_correlation(name: str, column: Column, residuals: Array, sampling_fraction: float) -> float | None:
    """Return the intraclass correlation of `residuals` within the values of `column`, if it is clear."""
    values = column.values
    if column.levels is None:
        is_present = ~np.isnan(values)
    else:
        is_present = values != (column.levels.index(None) if None in column.levels else -1)
    _, codes, counts = np.unique(values[is_present], return_inverse=True, return_counts=True)
    is_repeated = counts > 1
    if np.count_nonzero(is_repeated) < _MIN_CLUSTER_COUNT:
        return None
    residuals, counts = residuals[is_present], counts[is_repeated]
    residuals = residuals - residuals[is_repeated[codes]].mean()
    squared = residuals * residuals
    sums, squares, fourth_powers = (
        np.bincount(codes, terms)[is_repeated] for terms in (residuals, squared, squared * squared)
    )
    # Every row has the same weight in these sums, and the variance allows for errors whose size differs by value.
    covariance = ((sums**2 - squares) / (counts - 1)).sum()
    standard_error = np.sqrt(2 * ((squares**2 - fourth_powers) / (counts - 1) ** 2).sum())
    correlation = covariance / squares.sum()
    peer_count = (counts * (counts - 1)).sum() / len(values) / sampling_fraction
    is_clear = correlation >= _MIN_CORRELATION and covariance >= _MIN_Z_SCORE * standard_error
    if not (is_clear and 1 + peer_count * correlation >= _MIN_DESIGN_EFFECT):
        return None
    # Errors that adjacent numbers share too are a function of a quantity, such as age, and not of an id.
    if column.levels is None and not _ID_NAME.search(name):
        means = sums / counts
        neighbor_covariance = (sums[1:] * means[:-1] + sums[:-1] * means[1:]).sum() / 2
        if neighbor_covariance > _MAX_NEIGHBOR_RATIO * covariance:
            return None
    return float(correlation)
