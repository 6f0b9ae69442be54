"""Formatting of the worst rows and of the confusion matrix."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from ...config.checks import Scope
from ...data.batch import CANDIDATE, PredictionBatch
from ...data.target import ScoreLayout
from ...diagnostics.error_tables import count_confusions, find_worst_rows
from ...diagnostics.inputs import DiagnosticInputs
from ...formatting import format_number, format_signed, format_value
from ...results import TextTable

_MAX_MATRIX_CLASS_COUNT = 6
_MAX_MATRIX_WIDTH_CHARACTERS = 55
_CELL_PADDING_CHARACTERS = 3
_MAX_LISTED_CONFUSION_COUNT = 8


def build_worst_row_table(inputs: DiagnosticInputs) -> TextTable | None:
    if (worst_rows := find_worst_rows(inputs)) is None:
        return None
    batch = worst_rows.batch
    label_name, labels = batch.format_row_labels()
    columns = _format_columns(batch)
    if worst_rows.is_paired and (baseline := batch.baseline):
        baseline_batch = replace(batch, outputs={CANDIDATE: baseline})
        baseline_columns = _format_columns(baseline_batch)
        name = list(baseline_columns)[-1] if batch.target.is_classification else "predicted"
        columns["baseline"] = baseline_columns[name]
    if worst_rows.losses is not None:
        is_percent = worst_rows.metric.definition.is_percent
        columns["loss"] = [format_value(loss, is_percent, 3) for loss in worst_rows.losses.tolist()]
    subject = f"Worst {'' if worst_rows.is_exact else 'sampled '}rows for {worst_rows.metric.key}"
    rows = tuple(zip(labels, *columns.values(), strict=True))
    return TextTable((label_name, *columns), rows, subject + Scope(worst_rows.row_filter).filter_suffix)


def _format_columns(batch: PredictionBatch) -> dict[str, list[str]]:
    return _format_class_columns(batch) if batch.target.is_classification else _format_value_columns(batch)


@np.errstate(all="ignore")
def _format_value_columns(batch: PredictionBatch) -> dict[str, list[str]]:
    y, pred = batch.y, batch.candidate.require_pred()
    # Show three digits beyond the leading ones that a target and its prediction have in common.
    common_digit_count = np.nan_to_num(np.log10(np.abs(y / (pred - y)))).max()
    digits = int(np.clip(common_digit_count + 3, 4, 16))
    return {
        "true": [format_number(value, digits) for value in y.tolist()],
        "predicted": [format_number(value, digits) for value in pred.tolist()],
        "error": [format_signed(error) for error in (pred - y).tolist()],
    }


def _format_class_columns(batch: PredictionBatch) -> dict[str, list[str]]:
    format_label, output = batch.target.classes.format_label, batch.candidate
    columns = {"true": [format_label(index) for index in batch.y]}
    if output.pred is not None:
        columns["predicted"] = [format_label(index) for index in output.pred]
    if (score := output.score) is not None:
        name = "score"
        if output.score_layout is ScoreLayout.MATRIX:
            name, score = "score of true", score[np.arange(len(batch)), batch.y]
        columns[name] = [format_number(value, 3) for value in score.tolist()]
    return columns


def build_confusion_table(inputs: DiagnosticInputs) -> TextTable | None:
    """Return the confusion matrix or, if it is too large, its most frequent errors; None if there are no errors."""
    if (confusions := count_confusions(inputs)) is None:
        return None
    counts, suffix = confusions.counts, Scope(confusions.row_filter).filter_suffix
    labels = [confusions.classes.format_label(index) for index in range(len(confusions.classes.names))]
    width = sum(len(label) + _CELL_PADDING_CHARACTERS for label in labels)
    if len(labels) <= _MAX_MATRIX_CLASS_COUNT and width <= _MAX_MATRIX_WIDTH_CHARACTERS:
        rows = tuple(
            (label, *(format_number(counts.get((true, predicted), 0)) for predicted in range(len(labels))))
            for true, label in enumerate(labels)
        )
        return TextTable(("true \\ predicted", *labels), rows, f"Confusion matrix{suffix}")
    class_totals = defaultdict[int, float](float)
    for (true, _), count in counts.items():
        class_totals[true] += count
    errors = sorted(
        ((true, predicted) for true, predicted in counts if true != predicted), key=lambda cell: -counts[cell]
    )
    rows = tuple(
        (
            f"{labels[true]} predicted as {labels[predicted]}",
            format_number(counts[true, predicted]),
            format_number(class_totals[true]),
        )
        for true, predicted in errors[:_MAX_LISTED_CONFUSION_COUNT]
    )
    return TextTable(("class", "rows", "out of"), rows, f"Most frequent confusions{suffix}") if rows else None
