"""Model outputs as matrices of numbers on which the effects of features are roughly additive."""

from typing import Literal

import numpy as np

from ...data.arrays import Array
from ...data.batch import ModelOutput
from ...data.scores import are_probabilities
from ...data.target import Task
from ..context import DiagnosticContext

_PROBABILITY_SMOOTHING = 0.001
_MAX_RESPONSE_COLUMN_COUNT = 8  # With more classes, those that differ most from the reference are used.


class Responses:
    """The candidate's output and a reference, which is the baseline's output or else the targets.

    A response has one row per row of the context. Its columns are a regressor's values, or one value per class: log
    probabilities, raw scores or indicators. Two classes have a single column, for the positive one.
    """

    def __init__(self, context: DiagnosticContext) -> None:
        self._context, baseline = context, context.baseline
        self._is_binary = context.target.task is Task.BINARY  # A stray third label belongs to neither class.
        self._scale: Literal["values", "log_probabilities", "probabilities", "raw_scores", "labels"] = "labels"
        if not context.target.is_classification:
            self._scale = "values"
        elif context.probabilities is not None and context.baseline_probabilities is not None:
            self._scale = "log_probabilities"
        elif context.probabilities is not None and baseline is None:
            self._scale = "probabilities"
        elif context.candidate.pred is None or (baseline and baseline.pred is None):
            self._scale = "raw_scores"
        candidate = self._encode_classes(context.candidate)
        reference = self._encode_classes(baseline or ModelOutput(context.y))
        self.class_indices: Array = np.zeros(1, np.intp)
        if self._is_binary:
            self.class_indices += context.target.positive_index
        elif context.target.is_classification:
            distances = np.square(candidate - reference).sum(axis=0)
            self.class_indices = np.argsort(-distances, kind="stable")[:_MAX_RESPONSE_COLUMN_COUNT]
        # A power of two, so that squares do not overflow and scaling is exact.
        self._unit = np.ldexp(1.0, int(np.frexp(np.abs(reference).max())[1]) - 1)
        self.candidate: Array = candidate[:, self.class_indices] / self._unit
        self.reference: Array = reference[:, self.class_indices] / self._unit

    def encode(self, output: ModelOutput) -> Array | None:
        """Return the response of another output of the candidate, or None if it lacks the labels or scores for that."""
        if (output.pred if self._scale in ("values", "labels") else output.score) is None:
            return None
        return np.asarray(self._encode_classes(output)[:, self.class_indices] / self._unit)

    def decode(self, response: Array) -> ModelOutput:
        """Return the candidate's output, changed so that it has `response`."""
        context = self._context
        if self._scale == "values":
            return ModelOutput(response[:, 0] * self._unit, context.candidate.score)
        matrix = self._encode_classes(context.candidate)
        changes = (response - self.candidate) * self._unit
        matrix[:, self.class_indices] += changes
        if self._is_binary:
            matrix[:, 1 - self.class_indices] -= changes
        if self._scale == "labels":
            return ModelOutput(matrix.argmax(axis=1), context.candidate.score)
        if self._scale == "raw_scores":
            return context.replace_score(matrix)
        if self._scale == "log_probabilities":
            matrix = np.exp(matrix - matrix.max(axis=1, keepdims=True))
        matrix = matrix.clip(_PROBABILITY_SMOOTHING**2)
        return context.replace_score(matrix / matrix.sum(axis=1, keepdims=True))

    def _encode_classes(self, output: ModelOutput) -> Array:
        """Return a new matrix with one column per class, or one column for a regressor."""
        context, score = self._context, output.score
        if self._scale == "values":
            return output.require_pred()[:, None]
        if self._scale == "labels" or score is None:
            class_count = 2 if self._is_binary else context.target.class_count
            return np.equal.outer(output.require_pred(), np.arange(class_count)).astype(float)
        if score.ndim == 1:
            score = context.stack_class_columns(1 - score if are_probabilities(score) else -score, score)
        if self._scale != "log_probabilities":
            return score.copy()
        logs = np.log(score + _PROBABILITY_SMOOTHING)
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))
