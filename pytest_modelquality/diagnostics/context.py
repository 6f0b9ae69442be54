"""The rows that the detectors examine, with the derived arrays that several of them use."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..data.arrays import Array
from ..data.batch import ModelOutput, PredictionBatch
from ..data.scores import are_probabilities, get_class_score, predict_labels
from ..data.target import ScoreLayout, Task, get_score_layout
from ..reasons import Reason
from .counterfactuals import CounterfactualEvaluator, Repair
from .fit_comparison import FitComparison
from .recalibration import compute_hellinger_distances, recalibrate_probabilities
from .slice_finder import Segment, find_segment
from .weighted_statistics import RowWeights

_MIN_LABEL_AGREEMENT_FRACTION = 0.999  # Of the rows, for the given labels to count as derived from the scores.
_GOLDEN_RATIO_CONJUGATE = 0.6180339887


class DiagnosticContext:
    """A weighted sample of the rows, or a subset of it.

    Attributes:
        baseline: The baseline's output, or None if there is none or it fails in the same way as the candidate.
    """

    def __init__(
        self, batch: PredictionBatch, baseline: ModelOutput | None, evaluator: CounterfactualEvaluator
    ) -> None:
        self.batch, self.baseline, self.evaluator = batch, baseline, evaluator
        self.y, self.candidate, self.target = batch.y, batch.candidate, batch.target
        self.weights = RowWeights(np.ones(len(batch)) if batch.weight is None else batch.weight)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, row_indices: Array) -> DiagnosticContext:
        baseline = self.baseline and self.baseline.map(lambda values: values[row_indices])
        return DiagnosticContext(self.batch.take(row_indices), baseline, self.evaluator)

    @property
    def pred(self) -> Array:
        return self.candidate.require_pred()

    @property
    def baseline_pred(self) -> Array | None:
        return self.baseline.pred if self.baseline else None

    @property
    def is_sampled(self) -> bool:
        return not self.evaluator.inputs.sample.is_complete

    @cached_property
    def represented_row_counts(self) -> Array:
        """The number of input rows that each row represents."""
        sample = self.evaluator.inputs.sample
        counts = sample._replace(batch=replace(sample.batch, weight=None)).to_weighted_batch().weight
        return np.ones(len(self)) if counts is None else counts[locate_rows(self.batch, sample.batch)]

    # Signals make any outputs comparable: they are z-scores or, with more than two classes, class indices.

    @cached_property
    def target_signal(self) -> Array:
        return self._compute_signal(ModelOutput(self.y))

    @cached_property
    def candidate_signal(self) -> Array:
        return self._compute_signal(self.candidate)

    @cached_property
    def baseline_signal(self) -> Array | None:
        return self._compute_signal(self.baseline) if self.baseline else None

    def _compute_signal(self, output: ModelOutput) -> Array:
        weights, target = self.weights, self.target
        if not target.is_classification:
            score = output.score if target.is_ranking else None  # A regressor's scores are its quantiles.
            return weights.standardize_ranks(output.require_pred() if score is None else score)
        if target.task is Task.MULTICLASS and (output.pred is not None or target.score_layout is ScoreLayout.MATRIX):
            return get_top_labels(output)
        if output.score is None:
            return weights.standardize(np.where(output.pred == target.positive_index, 1.0, 0.0))
        score = self.get_positive_score(output)
        signal = weights.standardize_ranks(score)
        # Ranks alone are insensitive to a rare class, and probabilities alone depend on a few rows.
        return weights.standardize(signal + weights.standardize(score) if are_probabilities(score) else signal)

    @cached_property
    def target_correlation(self) -> np.float64:
        """The correlation of the candidate's signal with the targets', if both are z-scores."""
        return self.weights.mean(self.target_signal * self.candidate_signal)

    @cached_property
    def fit(self) -> FitComparison:
        """The comparison of repaired predictions. For regression only."""
        baseline_signal = self.baseline_signal
        baseline_correlation = (
            0 if baseline_signal is None else self.weights.mean(baseline_signal * self.candidate_signal)
        )
        correlations = self.target_correlation, baseline_correlation
        return FitComparison(self.y, self.pred, self.baseline_pred, self.weights, correlations)

    @property
    def has_segment_columns(self) -> bool:
        return bool(self.batch.features or self.batch.segment_keys)

    def find_segment(self, signal: Array) -> Segment | None:
        """Return the segment of the features in which `signal` is highest."""
        return find_segment(
            self.batch.features.get_scalar_columns() | self.batch.segment_keys, signal, self.weights.values
        )

    def get_positive_score(self, output: ModelOutput) -> Array:
        return get_class_score(output.require_score(), self.target.positive_index, self.target.positive_index)

    @cached_property
    def probabilities(self) -> Array | None:
        """The candidate's scores with one column per class, or None if they are not probabilities."""
        return self._get_probabilities(self.candidate)

    @cached_property
    def baseline_probabilities(self) -> Array | None:
        return self._get_probabilities(self.baseline) if self.baseline else None

    def _get_probabilities(self, output: ModelOutput) -> Array | None:
        score = output.score
        if score is None or not are_probabilities(score):
            return None
        return score if output.score_layout is ScoreLayout.MATRIX else self.stack_class_columns(1 - score, score)

    @cached_property
    def recalibrated_distance(self) -> float:
        """The RMS distance from the baseline's probabilities that recalibration leaves; 0 if it is unknown."""
        if self.probabilities is None or self.baseline_probabilities is None:
            return 0.0
        fitted = recalibrate_probabilities(self.probabilities, self.baseline_probabilities, self.weights).probabilities
        return float(self.weights.rms(compute_hellinger_distances(fitted, self.baseline_probabilities)))

    def stack_class_columns(self, negative: Array, positive: Array) -> Array:
        """Return the scores of the two classes as a matrix, in the order of the class indices."""
        return np.stack([negative, positive] if self.target.positive_index else [positive, negative], axis=1)

    def replace_score(self, score: Array) -> ModelOutput:
        """Return the candidate's output with `score`, and with new labels if they are derived from the scores."""
        if get_score_layout(score) is not self.candidate.score_layout:
            score = score[:, self.target.positive_index]
        return ModelOutput(self._predict_labels(score) if self.are_labels_derived else self.candidate.pred, score)

    @cached_property
    def are_labels_derived(self) -> bool:
        """Whether the candidate's labels are those that its scores imply."""
        if self.candidate.pred is None or self.candidate.is_derived:
            return True
        labels = self._predict_labels(self.candidate.require_score())
        return labels is not None and bool(np.mean(labels == self.pred) > _MIN_LABEL_AGREEMENT_FRACTION)

    def _predict_labels(self, score: Array) -> Array | None:
        threshold = self.evaluator.inputs.model.input_options.threshold
        return predict_labels(score, self.target.classes, threshold, self.batch.narrow_dtypes.get("y_score", ()))

    def repair_rows(self, row_mask: Array, donor_mask: Array | None = None) -> Repair:
        """Replace the output in `row_mask` with the baseline's or, without one, impute the errors of other rows.

        `donor_mask` selects the rows whose errors are imputed. It defaults to all other rows.
        """

        def merge_values(values: Array | None, replacement: Array | None) -> Array | None:
            if values is None or replacement is None:
                return values
            return np.where(row_mask if values.ndim == 1 else row_mask[:, None], replacement, values)

        if self.baseline:
            pred = merge_values(self.candidate.pred, self.baseline.pred)
            return Repair(
                Reason("use_baseline"), ModelOutput(pred, merge_values(self.candidate.score, self.baseline.score))
            )
        y = self.y[row_mask]
        errors = np.sort((self.pred - self.y)[~row_mask if donor_mask is None else donor_mask])
        if donor_mask is not None:  # Predicting the median for all of these rows may give smaller errors.
            errors = errors * np.fmin(1, np.abs(np.median(y) - y).mean() / np.abs(errors).mean())
        quantiles = (0.5 + np.arange(len(y)) * _GOLDEN_RATIO_CONJUGATE) % 1  # A low-discrepancy sequence.
        pred = self.pred.copy()
        pred[row_mask] = y + errors[(quantiles * len(errors)).astype(np.intp)]
        return Repair(Reason("impute_errors"), ModelOutput(pred))


def locate_rows(subset: PredictionBatch, batch: PredictionBatch) -> Array:
    """Return the index in `batch` of each row of `subset`."""
    return np.searchsorted(batch.get_source_indices(), subset.get_source_indices())


def get_top_labels(output: ModelOutput) -> Array:
    """Return the top class of a score matrix, which may differ from the given labels; else the labels."""
    if output.score_layout is ScoreLayout.MATRIX:
        return np.asarray(output.require_score().argmax(axis=1))
    return output.require_pred()
