"""Detection of predictions that are aligned with the wrong rows."""

from collections.abc import Iterator

import numpy as np

from ...data.arrays import Array
from ...data.target import Task
from ...reasons import Reason
from ...results import MIN_PUBLIC_ROW_COUNT
from ..candidates import LOW_RECOVERY, CandidateCause
from ..context import DiagnosticContext
from ..counterfactuals import Repair
from ..weighted_statistics import MIN_Z_SCORE, RowWeights

# An agreement is a correlation or, for class indices, Cohen's kappa.
_MIN_SEARCH_Z_SCORE = 5.0  # For the best of many lags or orders.

# Shifted rows. A partial shift starts at a dropped row.
_MAX_LAG_ROWS = 30
_MAX_LAG_ROW_FRACTION = 0.25
_MAX_PARTIAL_LAG_ROWS = 3
_MIN_PARTIAL_GAIN_RATIO = 1.1  # To the gain from shifting all rows.
_MIN_PARTIAL_GAIN_STANDARD_ERRORS = 0.3
_PARTIAL_SHIFT_EXTRA_Z_SCORE = 1
_MIN_SHIFTED_ROW_COUNT = 6
_SUFFICIENT_SHIFTED_AGREEMENT = 0.93  # However few the rows are.
_MIN_AGREEMENT_RATIO = 2  # Of a repaired or expected agreement to the observed one.
_MIN_DISAGREEMENT_RATIO = 3  # Of the observed disagreement to the repaired one.
_MIN_NAIVE_FORECAST_AGREEMENT = 0.5

# Shuffled rows.
_NEGLIGIBLE_AGREEMENT = 0.07  # A shuffle within batches leaves this much.
_MAX_REORDERED_Z_SCORE = 5
_MAX_SHUFFLED_Z_SCORE = 3.3
_MIN_RESTORED_AGREEMENT = 0.1  # Beyond the significance level.
_MIN_FEATURE_CHI_SQUARED = 45.0
_SUFFICIENT_FEATURE_EXPLAINED_VARIANCE = 0.35
_MIN_REMAINDER_T_STATISTIC = 3.5  # Of the agreement outside an anticorrelated segment.
_MIN_BASELINE_SKILL_Z_SCORE = 1.5
_EXPECTED_BASELINE_AGREEMENT = 0.8
_EXPECTED_LABEL_AGREEMENT = 0.5
_MAX_EXPECTED_AGREEMENT = 0.9
# The distribution of the predictions is plausible within these bounds. A std is that of the targets.
_MAX_BASELINE_WASSERSTEIN_RATIO = 0.35  # To the baseline's mean absolute deviation.
_MAX_MEAN_DIFFERENCE_STDS = 0.5
_MAX_PRED_STDS = 1.3
_RANGE_MARGIN_STDS = 0.2
_MAX_OUT_OF_RANGE_FRACTION = 0.05
_MAX_EXTRA_OUT_OF_RANGE_ROWS = 3
_MAX_CLASS_TOTAL_VARIATION = 0.2  # Beyond sampling noise.


class _Agreement:
    """The agreement of the candidate's signal with a reference signal: 0 by chance, and 1 at best.

    Attributes:
        value: The agreement in the current row order.
        standard_error: Its standard error under independence.
    """

    def __init__(self, weights: RowWeights, reference: Array, signal: Array) -> None:
        self.reference, self.signal, self._weights = reference, signal, weights
        self.is_categorical = reference.dtype.kind != "f"
        self.chance_rate, row_std = np.float64(0), 1.0
        if self.is_categorical:
            class_count = max(reference.max(), signal.max()) + 1
            first, second = (np.bincount(labels, weights.values, class_count) for labels in (reference, signal))
            self.chance_rate = rate = np.float64((first * second).sum())
            row_std = np.sqrt(max(rate + rate**2 - (first * second * (first + second)).sum(), 0))
        self.standard_error = row_std / (1 - self.chance_rate) / np.sqrt(weights.effective_row_count)
        self.value = self.compute_overall(signal)

    def compute_terms(self, reference: Array, signal: Array) -> Array:
        """Return each row's contribution to the agreement."""
        if self.is_categorical:
            return np.asarray(((reference == signal) - self.chance_rate) / (1 - self.chance_rate))
        return reference * signal

    def compute_overall(self, signal: Array) -> np.float64:
        return self._weights.mean(self.compute_terms(self.reference, signal))

    def compute_within(self, row_mask: Array, signal: Array) -> np.float64:
        weights, reference, signal = self._weights.select(row_mask), self.reference[row_mask], signal[row_mask]
        if signal.dtype.kind == "f":
            return weights.compute_correlation(reference, signal)
        return weights.mean(self.compute_terms(reference, signal))

    def is_negligible(self, max_z_score: float) -> bool:
        return bool(abs(self.value) < max(max_z_score * self.standard_error, _NEGLIGIBLE_AGREEMENT))


def _measure_agreement(context: DiagnosticContext) -> _Agreement:
    """Return the agreement with the baseline, which is less noisy, or without one with the targets."""
    reference = context.target_signal if context.baseline_signal is None else context.baseline_signal
    return _Agreement(context.weights, reference, context.candidate_signal)


def _reorder_rows(context: DiagnosticContext, code: str, row_indices: Array, row_mask: Array | None = None) -> Repair:
    return Repair(Reason(code), context.candidate.map(lambda values: values[row_indices]), row_mask)


def detect_row_shift(context: DiagnosticContext) -> CandidateCause | None:
    """Detect predictions that match the targets a fixed number of rows away, in all rows or from some row on."""
    agreement, positions, row_count = _measure_agreement(context), context.batch.get_source_indices(), len(context)
    lag, start_index = _find_best_shift(agreement, positions)
    lags = lag * (np.arange(row_count) >= start_index)
    source_indices = (np.arange(row_count) + lags).clip(0, row_count - 1)
    matched_mask = positions[source_indices] - positions == lags  # False at the ends, and at the gaps of a sample.
    shifted_mask = matched_mask & (lags != 0)
    if np.count_nonzero(shifted_mask) < _MIN_SHIFTED_ROW_COUNT:
        return None
    before = agreement.compute_within(shifted_mask, agreement.signal)
    after = agreement.compute_within(shifted_mask, agreement.signal[source_indices])
    min_z_score = MIN_Z_SCORE if abs(lag) <= _MAX_PARTIAL_LAG_ROWS else _MIN_SEARCH_Z_SCORE
    if start_index:
        min_z_score += _PARTIAL_SHIFT_EXTRA_Z_SCORE
    size_ratio = context.weights.effective_row_count / context.weights.select(shifted_mask).effective_row_count
    is_significant = after > min(
        min_z_score * agreement.standard_error * np.sqrt(size_ratio), _SUFFICIENT_SHIFTED_AGREEMENT
    )
    is_large = before < after / _MIN_AGREEMENT_RATIO or 1 - after < (1 - before) / _MIN_DISAGREEMENT_RATIO
    if not (is_significant and is_large):
        return None
    parameters = {
        "lag": abs(lag),
        "is_delayed": lag > 0,
        "fraction": 1 - positions[start_index] / (positions[-1] + 1),
        "may_be_naive_forecast": lag > 0 and before > _MIN_NAIVE_FORECAST_AGREEMENT,
    }
    pattern = Reason("partial_row_shift" if start_index else "row_shift", parameters)
    return CandidateCause(pattern, _reorder_rows(context, "shift_rows", source_indices, matched_mask), LOW_RECOVERY)


def _find_best_shift(agreement: _Agreement, positions: Array) -> tuple[int, int]:
    """Return the lag and the start index that increase the agreement most; (0, 0) if none does."""
    row_count = len(positions)
    max_lag = min(_MAX_LAG_ROWS, int(_MAX_LAG_ROW_FRACTION * row_count))
    terms = agreement.compute_terms(agreement.reference, agreement.signal)
    has_gaps = positions[-1] - positions[0] != row_count - 1
    min_partial_gain = _MIN_PARTIAL_GAIN_STANDARD_ERRORS * row_count * agreement.standard_error
    shifts = [(0.0, 0, 0)]
    for lag in [*range(-max_lag, 0), *range(1, max_lag + 1)]:
        destination = slice(max(-lag, 0), row_count - max(lag, 0))
        source = slice(max(lag, 0), row_count - max(-lag, 0))
        gains = agreement.compute_terms(agreement.reference[destination], agreement.signal[source]) - terms[destination]
        if has_gaps:
            gains *= positions[source] - positions[destination] == lag
        gain, start_index = gains.sum(), 0
        if abs(lag) <= _MAX_PARTIAL_LAG_ROWS:
            suffix_gains = np.cumsum(gains[::-1])[::-1]
            if suffix_gains.max() > _MIN_PARTIAL_GAIN_RATIO * gain + min_partial_gain:
                gain, start_index = suffix_gains.max(), int(suffix_gains.argmax()) + max(-lag, 0)
        if gain > 0:
            shifts.append((float(gain), lag, start_index))
    _, lag, start_index = max(shifts)
    return lag, start_index


def detect_shuffled_rows(context: DiagnosticContext) -> CandidateCause | None:
    """Detect plausibly distributed predictions that are independent of their rows' targets."""
    agreement = _measure_agreement(context)
    if not agreement.is_negligible(_MAX_REORDERED_Z_SCORE):
        return None
    signal, standard_error = agreement.signal, agreement.standard_error
    # Predictions that are sorted by value would match the order of any feature that correlates with the target.
    is_sorted = bool(np.all(np.diff(signal) >= 0) or np.all(np.diff(signal) <= 0))
    if not is_sorted and len(context) == context.evaluator.inputs.evaluators.schema.row_count:
        pattern, row_indices = max(
            _iter_row_orders(context), key=lambda order: agreement.compute_overall(signal[order[1]])
        )
        if (
            agreement.compute_overall(signal[row_indices])
            > _MIN_SEARCH_Z_SCORE * standard_error + _MIN_RESTORED_AGREEMENT
        ):
            return CandidateCause(pattern, _reorder_rows(context, "restore_order", row_indices), LOW_RECOVERY)
    target_agreement = _Agreement(context.weights, context.target_signal, signal)
    if not (agreement.is_negligible(_MAX_SHUFFLED_Z_SCORE) and target_agreement.is_negligible(_MAX_SHUFFLED_Z_SCORE)):
        return None
    expected = _estimate_aligned_agreement(context, agreement)
    if not (
        expected - agreement.value > MIN_Z_SCORE * standard_error
        and agreement.value < expected / _MIN_AGREEMENT_RATIO
        and _has_plausible_distribution(context)
        and not _has_anticorrelated_segment(context, agreement)
    ):
        return None
    if _is_explained_by_features(context, signal) and (
        target_agreement.value > target_agreement.standard_error
        or _is_explained_by_features(context, context.target_signal)
    ):
        return CandidateCause(observation=Reason("aligned_but_uninformative"))
    parameters = {
        "agreement": round(float(target_agreement.value), 2),
        "is_correlation": signal.dtype.kind == "f",
        "is_sorted": is_sorted,
    }
    repair = None
    if context.baseline is not None:
        row_indices = np.argsort(signal, kind="stable")[_compute_sort_positions(agreement.reference)]
        repair = _reorder_rows(context, "match_baseline_order", row_indices)
    return CandidateCause(Reason("shuffled_rows", parameters), repair, LOW_RECOVERY)


def _compute_sort_positions(keys: Array) -> Array:
    """Return the index that each row has after a stable sort by `keys`."""
    positions = np.empty(len(keys), np.intp)
    positions[np.argsort(keys, kind="stable")] = np.arange(len(keys))
    return positions


def _iter_row_orders(context: DiagnosticContext) -> Iterator[tuple[Reason, Array]]:
    """Yield the orders that the predictions may be in, each with the index of every row's own prediction."""
    yield Reason("reversed_rows"), np.arange(len(context))[::-1]
    id_columns = {"row_id": context.batch.ids} if context.batch.ids else {}
    for name, column in {**id_columns, **context.batch.features.get_scalar_columns()}.items():
        keys = column.compute_sort_keys()
        yield Reason("sorted_rows", {"column": name}), _compute_sort_positions(keys)


def _is_explained_by_features(context: DiagnosticContext, signal: Array) -> bool:
    """Return whether `signal` depends on the features, which it would not after a shuffle."""
    if signal.dtype.kind == "f":
        values = context.weights.standardize_ranks(signal)
    else:
        values = (signal == np.bincount(signal).argmax()).astype(float)
    min_variance = min(
        _MIN_FEATURE_CHI_SQUARED / context.weights.effective_row_count, _SUFFICIENT_FEATURE_EXPLAINED_VARIANCE
    )
    segments = (context.find_segment(sign * values) for sign in (1, -1))
    return any(segment and segment.explained_variance > min_variance for segment in segments)


def _has_anticorrelated_segment(context: DiagnosticContext, agreement: _Agreement) -> bool:
    """Return whether a negative agreement in one segment cancels a positive agreement in the other rows."""
    weights, reference, signal = context.weights, agreement.reference, agreement.signal
    if signal.dtype.kind == "f":
        terms = agreement.compute_terms(reference, signal)
    else:  # A frequent class agrees more often by chance.
        terms = (reference == signal) - np.bincount(signal, weights.values, reference.max() + 1)[reference]
    segment = context.find_segment(-np.tanh(terms))
    if segment is None:
        return False
    inside, outside = (
        weights.select(mask).compute_t_statistic(terms[mask]) for mask in (segment.row_mask, ~segment.row_mask)
    )
    return bool(inside < -MIN_Z_SCORE and outside > _MIN_REMAINDER_T_STATISTIC)


def _estimate_aligned_agreement(context: DiagnosticContext, agreement: _Agreement) -> float:
    """Estimate the agreement without a shuffle. A calibrated model's predictions vary as much as they are accurate."""
    weights, y, probabilities = context.weights, context.y, context.probabilities
    if context.baseline is not None:
        skill = _Agreement(weights, context.target_signal, agreement.reference)
        return _EXPECTED_BASELINE_AGREEMENT if skill.value > _MIN_BASELINE_SKILL_Z_SCORE * skill.standard_error else 0.0
    if not context.target.is_classification:
        if np.isfinite(stored_pearson := context.evaluator.inputs.baseline.stored_values.get("pearson", np.nan)):
            return stored_pearson
        pred_deviation, target_deviation = (
            weights.mean(np.abs(values - weights.mean(values))) for values in (context.pred, y)
        )
        return min(pred_deviation / target_deviation, _MAX_EXPECTED_AGREEMENT)
    if len(y) - np.bincount(y).max() < MIN_PUBLIC_ROW_COUNT:  # Any model can misclassify so few minority rows.
        return 0.0
    if probabilities is None:
        return _EXPECTED_LABEL_AGREEMENT
    if context.target.task is Task.BINARY:
        return min(weights.std(probabilities[:, 1]) / weights.std(y.astype(float)), _MAX_EXPECTED_AGREEMENT)
    return (weights.mean(probabilities.max(axis=1)) - agreement.chance_rate) / (1 - agreement.chance_rate)


def _has_plausible_distribution(context: DiagnosticContext) -> bool:
    """Return whether the marginal distribution of the predictions is that of a working model. Noise would widen it."""
    if context.target.is_classification:
        return _has_plausible_class_frequencies(context)
    weights, pred, y, baseline_pred = context.weights, context.pred, context.y, context.baseline_pred
    if baseline_pred is not None:
        distance = np.abs(np.sort(pred) - np.sort(baseline_pred)).mean()
        return bool(distance < _MAX_BASELINE_WASSERSTEIN_RATIO * np.abs(baseline_pred - baseline_pred.mean()).mean())
    std = weights.std(y)
    out_of_range_mask = (pred < y.min() - _RANGE_MARGIN_STDS * std) | (pred > y.max() + _RANGE_MARGIN_STDS * std)
    return bool(
        abs(weights.mean(pred) - weights.mean(y)) < _MAX_MEAN_DIFFERENCE_STDS * std
        and weights.std(pred) < _MAX_PRED_STDS * std
        and weights.mean(out_of_range_mask) < _MAX_OUT_OF_RANGE_FRACTION + _MAX_EXTRA_OUT_OF_RANGE_ROWS / len(y)
    )


def _has_plausible_class_frequencies(context: DiagnosticContext) -> bool:
    row_weights, class_count = context.weights.values, context.target.class_count
    if context.probabilities is not None:
        frequencies = row_weights @ context.probabilities
        class_count = len(frequencies)  # A label that is only predicted has no probability.
    elif context.candidate.pred is not None:
        frequencies = np.bincount(context.pred, row_weights, class_count)
    else:
        return True
    total_variation = np.abs(frequencies - np.bincount(context.y, row_weights, class_count)).sum() / 2
    return bool(total_variation < _MAX_CLASS_TOTAL_VARIATION + np.sqrt(class_count / len(context)) / 2)
