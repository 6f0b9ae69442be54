"""Evidence from the user's `predict`: how the candidate responds when one feature is replaced."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.columns import Column
from ...data.model_probe import get_probe
from ...exceptions import ModelQualityError
from ...reasons import Reason
from ..findings import Finding
from .attribution import Attribution, find_changed_effects, is_change_isolated, is_feature_implicated
from .basis import LeastSquares, build_basis, find_frequent_rows, get_numbers
from .effects import FeatureEffects, build_output_basis
from .examination import Examination

_MAX_ROW_COUNT = 512
_MAX_FEATURE_COUNT = 8
_DONOR_QUANTILES = np.array([0.02, 0.35, 0.65, 0.98])
_MAX_UNUSED_VARIANCE_FRACTION = 1e-5  # Of the reference's variance.
# A probability is that of the attribution, and a gain is that of `ProbeResult`.
_MIN_LEADING_SHARE_RATIO = 0.7  # To the largest marginal share of the difference between the models.
_MIN_CHI_SQUARED = 20.0
_MIN_UNUSED_PROBABILITY = 0.02
_SUFFICIENT_UNUSED_PROBABILITY = 0.12
_MIN_UNUSED_GAIN = 0.15
_MAX_UNUSED_RESIDUAL_RATIO = 10  # To that of the feature with the highest gain.
_RESIDUAL_TOLERANCE = 1e-4
_MIN_PREPROCESSING_PROBABILITY = 0.15
_MAX_RIVAL_PROBABILITY = 0.5
_SUFFICIENT_GAIN = 0.72
_MAX_RUNNER_UP_RESIDUAL_RATIO = 0.75
_MIN_GAIN = 0.25


class ProbeResult(NamedTuple):
    is_unused: bool  # No value of the feature changes the predictions.
    # The fraction of the reference's unexplained variance that another response to this feature explains.
    gain: float


def find_probed_cause(
    examination: Examination, attribution: Attribution, results: Mapping[str, ProbeResult]
) -> Finding | None:
    if all(result.is_unused for result in results.values()):
        return None  # The output is saturated, which any fault can cause.
    effects = examination.effects
    is_unused = np.array([name in results and results[name].is_unused for name in effects.names])
    gains = np.array([results[name].gain if name in results else 0 for name in effects.names])
    is_lost = is_unused & _is_loss_plausible(effects, attribution, gains)
    lost_probability = attribution.features[is_lost].max(initial=0)
    if (
        np.count_nonzero(is_lost | (is_unused & find_changed_effects(effects)[1])) > 1
        and attribution.preprocessing > _MIN_PREPROCESSING_PROBABILITY
        and lost_probability < _MAX_RIVAL_PROBABILITY
    ):
        return examination.build_preprocessing_cause()
    if attribution.preprocessing > _MAX_RIVAL_PROBABILITY:
        return None
    if lost_names := examination.list_features(attribution.features, is_lost):
        pattern = Reason("unused_feature", {"feature": lost_names[0]})
        return examination.build_cause(pattern, Reason("predict_ignores_feature"))
    name, *other_names = sorted(results, key=lambda name: -results[name].gain)
    gain, other_gain = results[name].gain, results[other_names[0]].gain if other_names else 0
    is_leading = gain > _SUFFICIENT_GAIN and 1 - gain < _MAX_RUNNER_UP_RESIDUAL_RATIO * (1 - other_gain)
    index = effects.names.index(name)
    is_confirmed = gain > _MIN_GAIN and is_feature_implicated(effects, attribution, index)
    is_sufficient = is_leading and is_change_isolated(effects, index)
    if results[name].is_unused or not (
        is_confirmed or (is_sufficient and attribution.output_fault < _MAX_RIVAL_PROBABILITY)
    ):
        return None
    return examination.build_cause(examination.describe_effect(name), Reason("predict_isolates_feature"))


def _is_loss_plausible(effects: FeatureEffects, attribution: Attribution, gains: Array) -> Array:
    """Return a mask of the features whose loss would explain the regression, unlike a column that no model reads."""
    shares = effects.marginal.difference
    is_leading = shares > max(_MIN_LEADING_SHARE_RATIO * shares.max(), _MIN_CHI_SQUARED / effects.evidence_row_count)
    is_supported = (attribution.unused > _MIN_UNUSED_PROBABILITY) | (gains > _MIN_UNUSED_GAIN)
    is_competitive = 1 - gains < _MAX_UNUSED_RESIDUAL_RATIO * (1 - gains.max()) + _RESIDUAL_TOLERANCE
    return np.asarray(
        is_competitive & ((is_leading & is_supported) | (attribution.unused > _SUFFICIENT_UNUSED_PROBABILITY))
    )


def probe_features(examination: Examination, attribution: Attribution) -> dict[str, ProbeResult]:
    """Call `predict` once for each of the most probable features. The result is empty without a usable function."""
    context, responses, columns = examination.context, examination.responses, examination.current_columns
    probe, probe_indices = get_probe(context.candidate), context.candidate.probe_indices
    if probe is None or probe_indices is None or examination.changes.old_columns:
        return {}
    order = np.argsort(-attribution.features, kind="stable")[:_MAX_FEATURE_COUNT]
    names = [examination.effects.names[index] for index in order.tolist()]
    row_indices = examination.effects.row_indices[:_MAX_ROW_COUNT]
    solver, candidate = LeastSquares(context.weights.select(row_indices)), responses.candidate[row_indices]
    reference, output_basis = solver.whiten(responses.reference[row_indices]), build_output_basis(candidate)
    residual_variance = solver.compute_residual_variance(solver.orthonormalize(output_basis), reference)
    results = {}
    for name in names:
        donor_indices = probe_indices[_select_donors(columns[name])]
        if len(donor_indices) < 2:
            continue
        try:
            output = probe.predict(
                np.tile(probe_indices[row_indices], len(donor_indices)), name, donor_indices.repeat(len(row_indices))
            )
        except ModelQualityError:
            return {}
        if (encoded := responses.encode(output)) is None:
            return {}
        grid = encoded.reshape(len(donor_indices), *candidate.shape)
        changes = grid - candidate
        is_unused = np.square(changes).mean() < _MAX_UNUSED_VARIANCE_FRACTION * np.square(reference).sum()
        # With the feature held fixed, the predictions are free of its fault. Its effect scales with `sensitivity`.
        basis, sensitivity = build_basis(columns[name].take(row_indices)), (grid[-1] - grid[0])[:, :1]
        matrix = np.hstack([output_basis, *changes, basis, basis * sensitivity, basis * grid[1, :, :1]])
        scales = np.abs(matrix).max(axis=0)
        variance = solver.compute_residual_variance(solver.orthonormalize(np.nan_to_num(matrix / scales)), reference)
        results[name] = ProbeResult(bool(is_unused), float(np.nan_to_num(1 - variance / residual_variance)))
    return results


def _select_donors(column: Column) -> Array:
    """Return the indices of a few rows whose values span a column's range, or are its most frequent."""
    if (numbers := get_numbers(column)) is None:
        return find_frequent_rows(column, len(_DONOR_QUANTILES))
    order = np.argsort(numbers, kind="stable")[: np.count_nonzero(~np.isnan(numbers))]
    row_indices = order[(_DONOR_QUANTILES * len(order)).astype(np.intp)] if len(order) else order
    return row_indices[np.unique(numbers[row_indices], return_index=True)[1]]
