"""Conversion of users' predictions to a `PredictionBatch`, with errors that name the column and the rows."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_count, format_list, format_literal
from .arrays import Array, MutationDetector, has_method, is_missing, reject_rows, to_float_array, to_numpy
from .batch import BASELINE, CANDIDATE, MODEL_KEYS, ModelKey, ModelOutput, PredictionBatch
from .columns import Column, Level, matches_literal, read_column
from .features import Features
from .label_encoding import LabelEncoding, recode_labels, validate_label_types
from .options import InputOptions
from .precision import get_narrow_dtypes, is_bfloat16
from .predictions import (
    EXPLICIT_ROLES,
    KEY_ROLES,
    QUANTILE_ROLES,
    NamedColumns,
    Predictions,
    convert_bfloat16,
    count_rows,
    is_matrix,
    unpack_predictions,
)
from .snapshots import FeatureSnapshot
from .target import TaskFamily
lazy from .matrix_input import read_matrix_batch
lazy from .quantiles import read_quantiles
lazy from .ranking import prepare_ranking
lazy from .references import read_with_references
lazy from .row_ids import combine_id_parts

_SCORE_ROLE_BY_PRED_ROLE = frozendict({key.pred_role: key.score_role for key in MODEL_KEYS})
_LABEL_ROLES = ("y_true", *_SCORE_ROLE_BY_PRED_ROLE)
_SCORE_ROLES = tuple(_SCORE_ROLE_BY_PRED_ROLE.values())
_TASK_INFERENCE_ROW_COUNT = 1000


def read_batch(
    data: Any,
    options: InputOptions,
    mutation_detector: MutationDetector | None = None,
    snapshot: FeatureSnapshot | None = None,
) -> PredictionBatch:
    """Validate one batch, which may be empty. A classifier's batch still needs `resolve_labels`.

    The batch may share memory with `data`. `mutation_detector` and `snapshot` detect later writes to the roles and
    the features.
    """
    if options.references:
        return read_with_references(
            data, options, partial(read_batch, mutation_detector=mutation_detector, snapshot=snapshot)
        )
    predictions = unpack_predictions(data, options.columns)
    read_vectors = partial(_read_vector_batch, mutation_detector=mutation_detector, snapshot=snapshot)
    if is_matrix(predictions.y_true) or (options.declared_task == "multilabel" and count_rows(predictions.y_true) != 0):
        return read_matrix_batch(predictions, options, read_vectors, mutation_detector)
    return read_vectors(predictions, options)


def _read_vector_batch(
    predictions: Predictions,
    options: InputOptions,
    mutation_detector: MutationDetector | None,
    snapshot: FeatureSnapshot | None,
) -> PredictionBatch:
    """Validate a batch with one target per row."""
    roles = predictions.get_roles()
    task = options.task or _infer_task(predictions, options)
    is_classification = task == "classification"
    if "query_id" in roles and task != "ranking":
        raise ModelQualityError(
            f"query_id is for ranking, but the checks or settings say {task}. Use ranking metrics, such as ndcg@10 "
            "or recall@10, or pass the column as cluster_id.",
            code="query_id_without_ranking",
            task=task,
        )
    for role in _SCORE_ROLES:
        if role in roles and task == "regression":
            raise ModelQualityError(
                f"{role} is for classifiers, but the checks or `task` say regression.",
                code="scores_in_regression",
                role=role,
            )
    columns: dict[str, Column] = {}
    id_parts: dict[str, Column] = {}
    arrays: dict[str, Array] = {}
    narrow_dtypes: dict[str, frozenset[str]] = {}
    for role, values in roles.items():
        if role in QUANTILE_ROLES:
            continue
        name = f"{role} ({format_list(options.columns[role])})" if role in options.columns else role
        if role in EXPLICIT_ROLES:
            columns[role] = _read_group_ids(values, name, len(arrays["y_true"]))
            arrays[role] = columns[role].values
        elif role == "row_id" and isinstance(values, NamedColumns):
            id_parts = _read_id_parts(values, len(arrays["y_true"]))
            columns[role] = combine_id_parts(id_parts.values(), options.date_format)
        elif isinstance(values, NamedColumns) and role in _LABEL_ROLES:
            summary = f"{name} has several columns, but y_true has one. They must match."
            raise ModelQualityError(summary, code="output_shape_mismatch", role=role)
        elif role == "row_id" or (is_classification and role in _LABEL_ROLES):
            column = read_complete_column(values, name)
            columns[role] = column if role == "row_id" else _encode_labels(column, name, role)
            arrays[role] = columns[role].values
            if mutation_detector:
                mutation_detector.add(arrays[role])
        elif isinstance(values, NamedColumns):
            arrays[role], narrow_dtypes[role] = _stack_scores(values, role)
        else:
            array = to_numpy(values, name)
            arrays[role] = to_float_array(array, name, role in _SCORE_ROLES, mutation_detector)
            narrow_dtypes[role] = get_narrow_dtypes(values, array)
    row_count, quantile_levels = len(arrays["y_true"]), tuple[float, ...]()
    if any(role in roles for role in QUANTILE_ROLES):
        quantile_levels, quantile_arrays = read_quantiles(predictions, options.quantile_levels, task, row_count)
        arrays |= quantile_arrays
    _validate_lengths({**arrays, **predictions.features}, row_count)
    features = {
        name: convert_bfloat16(to_numpy(values, name)) if is_bfloat16(values) else values
        for name, values in predictions.features.items()
        if name != "query_id" or name not in roles  # Such a feature would shadow the role that the metrics read.
    }
    if snapshot:
        features = snapshot.capture_columns(features, row_count)
    weight = arrays.get("sample_weight")
    if weight is not None and weight.min(initial=0) < 0:
        reject_rows("sample_weight", weight, weight < 0, "negative", code="negative_weight")
    label_encoding = None
    if is_classification:
        label_encoding, class_indices = _unify_labels({role: columns[role] for role in _LABEL_ROLES if role in columns})
        arrays |= class_indices
    batch = PredictionBatch(
        y=arrays["y_true"],
        outputs=_build_outputs(arrays),
        weight=weight,
        ids=columns.get("row_id"),
        clusters=columns.get("cluster_id"),
        runs=columns.get("run_id"),
        id_parts=id_parts,
        keys={role: columns[role] for role in KEY_ROLES if role in columns},
        features=Features(features, date_format=options.date_format),
        label_encoding=label_encoding,
        quantile_levels=quantile_levels,
        declared_classes=_read_declared_classes(predictions.classes, options.classes),
        column_roles={
            names[0]: role for role, names in options.columns.items() if len(names) == 1 and role not in QUANTILE_ROLES
        },
        narrow_dtypes=narrow_dtypes,
        score_names={
            role: tuple(values.columns) for role in _SCORE_ROLES if isinstance(values := roles.get(role), NamedColumns)
        },
    )
    return prepare_ranking(batch) if task == "ranking" else batch


def _build_outputs(arrays: Mapping[str, Array]) -> dict[ModelKey, ModelOutput]:
    """Group the arrays of the output roles by model."""
    score, baseline_score = arrays.get(CANDIDATE.score_role), arrays.get(BASELINE.score_role)
    if score is not None and baseline_score is not None and score.shape != baseline_score.shape:
        raise ModelQualityError(
            f"y_score has shape {score.shape} but baseline_score {baseline_score.shape}. They must match.",
            code="score_shape_mismatch",
            shape=score.shape,
            baseline_shape=baseline_score.shape,
        )
    return {
        key: ModelOutput(arrays.get(key.pred_role), arrays.get(key.score_role))
        for key in MODEL_KEYS
        if key.pred_role in arrays or key.score_role in arrays
    }


def _stack_scores(scores: NamedColumns, role: str) -> tuple[Array, frozenset[str]]:
    """Return the score matrix, and the narrow float dtypes of its columns."""
    columns, dtypes = [], frozenset[str]()
    for name, values in scores.columns.items():
        array = to_numpy(values, f"{role} ({name})")
        columns.append(to_float_array(array, f"{role} ({name})"))
        dtypes |= get_narrow_dtypes(values, array)
    row_counts = [len(column) for column in columns]
    if len(set(row_counts)) > 1:
        raise ModelQualityError(
            f"The columns of {role} differ in length: {format_list(row_counts)} rows.",
            code="score_column_length_mismatch",
            role=role,
            row_counts=row_counts,
        )
    return np.column_stack(columns), dtypes


def _read_declared_classes(values: Any, configured: tuple[Level, ...] | None) -> tuple[Level, ...] | None:
    """Return the order of classes from the predictions' `values` or the `configured` setting, which must agree."""
    if values is None:
        return configured
    codes, levels = read_complete_column(values, "classes").encode()
    classes = tuple(levels[code] for code in codes)
    if not configured:
        return classes
    literals = [format_literal(label) for label in configured]
    if len(literals) != len(classes) or not all(map(matches_literal, classes, literals, strict=True)):
        raise ModelQualityError(
            f"The predictions give the classes as {format_list(classes, 20)}, but the setting `classes` as "
            f"{format_list(configured, 20)}. Keep the one that has the order of the columns of y_score.",
            code="conflicting_classes",
            classes=classes,
            configured=configured,
        )
    return classes


def _infer_task(predictions: Predictions, options: InputOptions) -> TaskFamily:
    """Infer classification from an input that only classifiers have, or from mostly non-numeric targets."""
    if predictions.query_id is not None:
        return "ranking"
    classifier_inputs = (predictions.y_score, predictions.baseline_score, predictions.classes)
    if any(value is not None for value in (*classifier_inputs, options.positive, options.threshold, options.classes)):
        return "classification"
    targets = predictions.y_true
    if isinstance(targets, Column):
        return "regression" if targets.levels is None else "classification"
    head = slice(_TASK_INFERENCE_ROW_COUNT)
    if has_method(targets, "iloc"):
        targets = targets.iloc[head]
    elif isinstance(targets, list) or (has_method(targets, "slice") and has_method(targets, "__len__")):
        targets = targets[head]
    values = [value for value in to_numpy(targets, "y_true").flat[head].tolist() if not is_missing(value)]
    label_count = sum(isinstance(value, str | bytes | bool | np.bool_) for value in values)
    return "classification" if label_count > len(values) / 2 else "regression"


def _read_group_ids(values: Any, name: str, row_count: int) -> Column:
    """Read one of `EXPLICIT_ROLES` into memory of its own. A single value applies to all `row_count` rows."""
    if count_rows(values) is None and not isinstance(values, Iterator):
        return read_complete_column([values], name).take(np.zeros(row_count, np.intp))
    return _copy_column(read_complete_column(values, name)).to_uniform_type()


def _read_id_parts(parts: NamedColumns, row_count: int) -> dict[str, Column]:
    """Read the columns of a composite `row_id` into memory of their own."""
    _validate_lengths({f"row_id ({name})": values for name, values in parts.columns.items()}, row_count)
    return {
        name: _copy_column(read_complete_column(values, f"row_id ({name})")) for name, values in parts.columns.items()
    }


def _copy_column(column: Column) -> Column:
    return column._replace(values=column.values.copy())


def _validate_lengths(columns: Mapping[str, Any], expected_row_count: int) -> None:
    for name, values in columns.items():
        if (row_count := count_rows(values)) != expected_row_count:
            length = "is a single value" if row_count is None else f"has {format_count(row_count, 'row')}"
            raise ModelQualityError(
                f"y_true has {format_count(expected_row_count, 'row')} but {name} {length}. They must match.",
                code="length_mismatch",
                column=name,
                row_count=row_count,
                expected_row_count=expected_row_count,
            )


def read_complete_column(values: Any, name: str) -> Column:
    """Read a column that may not have missing values."""
    column = read_column(values, name)
    if column.levels is not None and None in column.levels:
        missing_mask = column.values == column.levels.index(None)
    elif column.values.dtype.kind == "f":
        missing_mask = np.isnan(column.values)
    else:
        return column
    if missing_mask.any():
        missing_values = np.full(len(missing_mask), None)
        reject_rows(name, missing_values, missing_mask, "missing, masked or NaN", code="missing_values")
    return column


def _encode_labels(column: Column, name: str, role: str) -> Column:
    """Dictionary-encode class labels, which must be integers, booleans or text, and all of one type."""
    if column.values.dtype.kind == "f":
        is_integer = np.isfinite(column.values) & (column.values == np.round(column.values))
        if not is_integer.all():
            hint = "Class labels are integers, booleans or text. For continuous targets, use regression metrics."
            if score_role := _SCORE_ROLE_BY_PRED_ROLE.get(role):
                hint = (
                    f"These look like scores: pass them as {score_role}, as in Predictions(y_true, {score_role}=...)."
                )
            problem = "a fraction and not a class label"
            reject_rows(name, column.values, ~is_integer, problem, hint, code="fractional_labels")
    codes, levels = column.encode()
    is_text_level = np.array([isinstance(level, str) for level in levels])
    if is_text_level.any() and not is_text_level.all():
        is_text = is_text_level[codes]
        reject_rows(
            name,
            np.array(levels, object)[codes],
            is_text if is_text.mean() < 0.5 else ~is_text,
            "of another type than elsewhere",
            "It mixes text (str) and numbers (int); convert all labels to one type.",
            code="mixed_label_types",
        )
    return Column(codes, levels)


def _unify_labels(columns: Mapping[str, Column]) -> tuple[LabelEncoding, dict[str, Array]]:
    """Return one encoding for all label roles, and each role's class indices in it."""
    labels_by_role = {role: list(column.levels or ()) for role, column in columns.items()}
    targets = labels_by_role["y_true"]
    for role, role_labels in labels_by_role.items():
        if role_labels:
            validate_label_types("y_true", targets[0], role, role_labels[0])
    labels = tuple(dict.fromkeys(label for role_labels in labels_by_role.values() for label in role_labels))
    class_indices = {label: index for index, label in enumerate(labels)}
    recoded = {
        role: recode_labels(column.values, [class_indices[label] for label in labels_by_role[role]])
        for role, column in columns.items()
    }
    return LabelEncoding(labels, None, frozenset(labels) - frozenset(targets)), recoded
