"""Calls of the user's `predict` on rows of the input in which one feature is replaced."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import escape_unprintable, format_count, format_literal, suggest_names
from .arrays import Array, has_method, to_float_array, to_numpy
from .batch import CANDIDATE, ModelOutput, PredictionBatch
from .columns import Column, read_column
from .feature_table import build_rows, select_columns, take_rows
from .hashing import mix_hashes
from .options import InputOptions
from .precision import get_narrow_dtypes
from .predictions import Predictions
from .row_digest import hash_row_contents
from .scores import predict_labels

VERIFIED_ROW_COUNT = 1000
_MAX_CELLS_PER_CALL = 10_000_000
# Supplied predictions may have been rounded, or computed in float32 in batches of another size.
_TOLERANCE_PER_STD, _RELATIVE_TOLERANCE = 1e-3, 1e-5
_ROUNDING_ERROR_ULPS = 16


class ModelProbe:
    """The candidate as a function of its features. Row indices refer to `batch`, which is the whole input.

    Attributes:
        row_results: Per-row results that callers keep between calls, by a key of their own.
    """

    def __init__(
        self, function: Callable[[Any], Any], table: Any, batch: PredictionBatch, options: InputOptions
    ) -> None:
        self.batch, self._function, self._table, self._threshold = batch, function, table, options.threshold
        self.row_results: dict[Hashable, Array] = {}
        self._read_output: Callable[[Any], ModelOutput] | None = None
        self._epsilon = float(np.finfo(np.float64).eps)

    @property
    def name(self) -> str:
        function_name = getattr(self._function, "__qualname__", type(self._function).__name__)
        return f"predict ({escape_unprintable(str(function_name))})"

    @cached_property
    def row_order(self) -> Array:
        """A pseudorandom order of the rows, which depends on their contents and not on their order in the input."""
        hashes = hash_row_contents(self.batch)
        order = np.argsort(hashes)
        is_first = np.diff(hashes[order], prepend=~hashes[order[:1]]) != 0
        positions = np.arange(len(order))
        occurrences = positions - np.maximum.accumulate(np.where(is_first, positions, 0))  # Separates equal rows.
        return order[np.argsort(mix_hashes(hashes[order] + occurrences.astype(np.uint64)))]

    @cached_property
    def row_ranks(self) -> Array:
        """Each row's position in `row_order`."""
        ranks = np.empty_like(self.row_order)
        ranks[self.row_order] = np.arange(len(ranks))
        return ranks

    def get_feature(self, name: str) -> Column:
        if name not in self.batch.features:
            raise ModelQualityError(
                f"There is no feature {name!r}. {suggest_names(name, list(self.batch.features), 'features')}",
                code="unknown_column",
                column=name,
                available=list(self.batch.features),
            )
        return self.batch.features[name]

    def estimate_rounding_error(self, values: Array) -> float:
        """Return how far outputs like `values` may differ between calls without any change in the model's input."""
        return _ROUNDING_ERROR_ULPS * self._epsilon * float(np.abs(values).max(initial=0))

    def predict(self, row_indices: Array, feature: str, donor_indices: Array) -> ModelOutput:
        """Return the output for `row_indices`, with the value that `feature` has in the rows `donor_indices`.

        It has the encoding of the candidate's, but no `score` if the function returns labels.
        """
        self.get_feature(feature)
        read_output = self._read_output = self._read_output or self._verify_function()
        step = max(_MAX_CELLS_PER_CALL // max(len(self.batch.features), self.batch.target.score_width), 1)
        blocks = [slice(start, start + step) for start in range(0, len(row_indices), step)]
        outputs = [
            read_output(self._call(build_rows(self._table, indices, feature, donor_indices[block]), len(indices)))
            for block in blocks
            if len(indices := row_indices[block])
        ]
        preds = [output.pred for output in outputs if output.pred is not None]
        scores = [output.score for output in outputs if output.score is not None]
        return ModelOutput(np.concatenate(preds) if preds else None, np.concatenate(scores) if scores else None)

    def _call(self, rows: Any, row_count: int) -> Any:
        try:
            values = self._function(rows)
        except KeyboardInterrupt, MemoryError:
            raise
        except BaseException as error:  # Includes `sys.exit` and `pytest.skip`, which must not end or skip the check.
            summary = f"{self.name} raised {type(error).__name__}."
            raise ModelQualityError(summary, details=str(error), code="predict_raised") from None
        if (result_count := len(to_numpy(values, f"The result of {self.name}"))) != row_count:
            summary = f"{self.name} returned {format_count(result_count, 'row')} for {row_count:,}."
            raise ModelQualityError(summary, code="predict_length_mismatch")
        return values

    def _verify_function(self) -> Callable[[Any], ModelOutput]:
        """Return the reader under which the function reproduces the supplied output, or raise."""
        row_indices = self.row_order[:VERIFIED_ROW_COUNT]
        expected = self.batch.candidate.map(lambda values: values[row_indices])
        values = self._call(take_rows(self._table, row_indices), len(row_indices))
        array = to_numpy(values, self.name)
        dtypes = get_narrow_dtypes(values, array)
        self._epsilon = float(np.finfo(np.float32 if dtypes else np.float64).eps)
        if expected.score is not None and array.dtype.kind == "f":
            read_scores = self._create_score_reader(self._read_numbers(values), expected, dtypes)
            if read_scores:
                return read_scores
        if expected.pred is not None and array.shape[1:] in ((), (1,)):
            read_pred = self._read_labels if self.batch.target.is_classification else self._read_values
            mismatch_mask = _find_mismatches(read_pred(values).require_pred(), expected.pred)
            if not mismatch_mask.any():
                return read_pred
            index = int(mismatch_mask.argmax())
            supplied = self.batch.get_column("y_pred").get_value(int(row_indices[index]))
            problem = f"y_pred differs in {int(mismatch_mask.sum()):,} of {format_count(len(row_indices), 'row')} tried"
            details = (
                f"At row {row_indices[index]}, y_pred is {format_literal(supplied)} and the function returns "
                f"{format_literal(array.ravel()[index : index + 1].tolist()[0])}."
            )
        else:
            problem, details = f"its result, of shape {array.shape}, matches neither y_pred nor y_score", ""
        raise ModelQualityError(
            f"{self.name} does not reproduce the supplied predictions: {problem}. It must be the same model, "
            "deterministic, and independent of the other rows in the call.",
            details=details,
            code="predict_mismatch",
        )

    def _create_score_reader(
        self, scores: Array, expected: ModelOutput, dtypes: frozenset[str]
    ) -> Callable[[Any], ModelOutput] | None:
        """Find the column of `scores` that equals each supplied one: y_score may be reordered, or one column of two."""
        expected_scores = expected.require_score()
        projection = np.cos(np.arange(len(scores)))
        distances = np.abs(np.subtract.outer(projection @ expected_scores, projection @ scores))
        column_indices = distances.argmin(axis=-1)
        if _find_mismatches(scores[:, column_indices], expected_scores).any():
            return None
        target = self.batch.target

        def derive_labels(score: Array) -> Array | None:
            return predict_labels(score, target.classes, self._threshold, dtypes) if target.is_classification else None

        # Labels that the caller derived by a rule of their own cannot be derived for other rows.
        labels = derive_labels(expected_scores)
        has_labels = labels is not None and np.array_equal(labels, expected.require_pred())

        def read_scores(values: Any) -> ModelOutput:
            score = self._read_numbers(values)[:, column_indices]
            return ModelOutput(derive_labels(score) if has_labels else None, score)

        return read_scores

    def _read_numbers(self, values: Any) -> Array:
        """Return a finite matrix with one row per input row."""
        array = to_numpy(values, self.name)
        return to_float_array(array, f"The result of {self.name}", True).reshape(len(array), -1)

    def _read_values(self, values: Any) -> ModelOutput:
        return ModelOutput(self._read_numbers(values)[:, 0])

    def _read_labels(self, values: Any) -> ModelOutput:
        """Return class indices. A label that the input lacks gets an index past the last class."""
        codes, labels = read_column(values, self.name).encode()
        class_indices = {label: index for index, label in enumerate(self.batch.target.classes.names)}
        return ModelOutput(np.array([class_indices.get(label, len(class_indices)) for label in labels])[codes])


def _find_mismatches(actual: Array, expected: Array) -> Array:
    if expected.dtype.kind != "f":
        return np.not_equal(actual, expected)
    return ~np.isclose(actual, expected, _RELATIVE_TOLERANCE, _TOLERANCE_PER_STD * float(expected.std()))


def get_probe(output: ModelOutput) -> ModelProbe | None:
    return output.probe if isinstance(output.probe, ModelProbe) else None


def attach_probe(batch: PredictionBatch, source: Any, function: Any, options: InputOptions) -> PredictionBatch:
    """Return `batch`, which holds all rows of the in-memory `source`, with a probe on the candidate's output."""
    if not callable(function):
        summary = f"`predict` must be a function from features to predictions, got {type(function).__name__}."
        raise ModelQualityError(summary, code="predict_not_callable")
    if not batch.features:
        summary = "`predict` needs the features: Predictions(y_true, y_pred, features=X, predict=model.predict)."
        raise ModelQualityError(summary, code="predict_without_features")
    if isinstance(source, Predictions):
        table = source.features
    elif isinstance(source, Mapping) and "features" in source:
        table = source["features"]
    else:
        table = select_columns(source._asdict() if has_method(source, "_asdict") else source, list(batch.features))
    probe = ModelProbe(function, table, batch, options)
    return batch.with_output(CANDIDATE, replace(batch.candidate, probe=probe, probe_indices=np.arange(len(batch))))
