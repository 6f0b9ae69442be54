"""Conversion of a role with one column per output to a matrix, and the pairing of the columns of several roles."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_list, format_literal
from .arrays import Array, MutationDetector, has_method, to_float_array, to_numpy
from .columns import Column, Level
from .options import InputOptions
from .precision import get_narrow_dtypes
from .predictions import (
    NamedColumns,
    count_rows,
    is_matrix,
    split_named_columns,
)

MAX_OUTPUT_COUNT = 10_000
MAX_CELL_COUNT = 50_000_000  # Rows times outputs. Standard errors take about 200 bytes for each.
_INTEGER_NAME = re.compile(r"0|[1-9]\d{0,17}", re.ASCII)


class Matrix(NamedTuple):
    values: Array
    names: tuple[Level, ...] | None = None  # None if the columns have no names.
    narrow_dtypes: frozenset[str] = frozenset()


def validate_matrix_size(row_count: int, output_count: int) -> None:
    if output_count > MAX_OUTPUT_COUNT:
        raise ModelQualityError(
            f"The predictions have {output_count:,} outputs or labels, and the limit is {MAX_OUTPUT_COUNT:,}. "
            "Each row of a matrix is one sample: if it is transposed, pass its `.T`.",
            code="too_many_outputs",
            output_count=output_count,
            limit=MAX_OUTPUT_COUNT,
        )
    if row_count * output_count > MAX_CELL_COUNT:
        raise ModelQualityError(
            f"{row_count:,} rows times {output_count:,} outputs or labels is over the limit of {MAX_CELL_COUNT:,} "
            "values. Evaluate a sample of the rows.",
            code="too_many_cells",
            limit=MAX_CELL_COUNT,
        )


def read_matrix(values: Any, role: str, keep_integers: bool, mutation_detector: MutationDetector | None) -> Matrix:
    """Convert a role to a finite matrix of float64 or, with `keep_integers`, of its own integer dtype."""

    def convert_array(source: Any, name: str, detector: MutationDetector | None) -> tuple[Array, frozenset[str]]:
        if isinstance(source, Column):
            source = source.values if source.levels is None else _decode_levels(source)
        array = to_numpy(source, name)
        if keep_integers and array.dtype.kind in "iub":
            return array, frozenset()
        return to_float_array(array, name, True, detector), get_narrow_dtypes(source, array)

    if len(shape := getattr(values, "shape", ())) == 2:
        validate_matrix_size(*shape)
    if has_method(values, "toarray"):  # A SciPy sparse matrix.
        values = _densify_sparse(values)
    elif role.endswith("_score") and _is_list_of_binary_scores(values):
        values = np.column_stack([scores[:, 1] for scores in values])
    if not isinstance(values, NamedColumns | Column):
        values = split_named_columns(values)
    if not isinstance(values, NamedColumns):
        if not is_matrix(values):
            raise _build_shape_error(role, "one column")
        try:
            array, dtypes = convert_array(values, role, mutation_detector)
        except ModelQualityError as error:
            raise (
                build_indicator_error(role) if keep_integers and error.code == "unreadable_array" else error
            ) from None
        if array.ndim != 2:
            raise _build_shape_error(role, f"shape {array.shape}")
        validate_matrix_size(*array.shape)
        return Matrix(array, None, dtypes)
    row_counts = [count_rows(column) or 0 for column in values.columns.values()]
    validate_matrix_size(row_counts[0], len(row_counts))
    parts = [convert_array(column, f"{role} ({name})", None) for name, column in values.columns.items()]
    if any(array.size != row_counts[0] or len(array) != row_counts[0] for array, _ in parts):
        raise ModelQualityError(
            f"Each column of {role} must have one value per row, but their shapes are "
            f"{format_list(dict.fromkeys(str(array.shape) for array, _ in parts))}.",
            code="output_length_mismatch",
            role=role,
        )
    matrix = np.column_stack([array for array, _ in parts])
    return Matrix(matrix, parse_names(list(values.columns)), frozenset[str]().union(*(dtypes for _, dtypes in parts)))


def _is_list_of_binary_scores(values: Any) -> bool:
    """Return whether `values` has one (rows, 2) array per label, as from scikit-learn's `predict_proba`."""
    if not (isinstance(values, list) and values and isinstance(values[0], np.ndarray) and values[0].ndim == 2):
        return False
    return all(isinstance(scores, np.ndarray) and scores.shape == (len(values[0]), 2) for scores in values)


def _decode_levels(column: Column) -> Array:
    levels = list(column.levels or ())
    return np.asarray(np.array(levels, bool if set(map(type, levels)) == {bool} else object)[column.values])


def _densify_sparse(matrix: Any) -> Array:
    """Return a dense matrix, with one byte per cell if it holds only indicators."""
    matrix = matrix.tocsr()
    is_indicator = matrix.has_canonical_format and ((matrix.data == 0) | (matrix.data == 1)).all()
    return np.asarray((matrix.astype(np.int8) if is_indicator else matrix).toarray())


def parse_names(names: Sequence[str]) -> tuple[Level, ...]:
    """Return the names as integers if all are, so that 10 sorts after 9 and equals the class 10."""
    return tuple(map(int, names)) if all(map(_INTEGER_NAME.fullmatch, names)) else tuple(names)


def pair_columns(matrices: dict[str, Matrix], options: InputOptions) -> tuple[Level, ...]:
    """Reorder the columns of `matrices` to match those of y_true, and return their names.

    Frames pair by name. Arrays and the lists in `columns` pair by position.
    """
    targets = matrices["y_true"]
    reference_role = next((role for role, matrix in matrices.items() if matrix.names), "y_true")
    names = matrices[reference_role].names or tuple(range(targets.values.shape[1]))
    for role, matrix in matrices.items():
        is_listed = any(len(options.columns.get(other, ())) > 1 for other in (role, reference_role))
        if matrix.names and matrix.names != names and not is_listed:
            if set(matrix.names) != set(names):
                raise build_name_error(reference_role, names, role, matrix.names)
            indices = {name: index for index, name in enumerate(matrix.names)}
            matrices[role] = matrix._replace(values=matrix.values.take([indices[name] for name in names], axis=1))
        if matrix.values.shape != targets.values.shape:
            raise ModelQualityError(
                f"y_true has shape {targets.values.shape} but {role} {matrix.values.shape}. They must match.",
                code="output_shape_mismatch",
                role=role,
                shape=matrix.values.shape,
                expected_shape=targets.values.shape,
            )
    return names


def build_name_error(
    first: str, first_names: Sequence[Level], second: str, second_names: Sequence[Level]
) -> ModelQualityError:
    """Return the error for two sources, described by `first` and `second`, that have different outputs."""
    clauses = [
        f"only {source} has {format_list(map(format_literal, extra_names), 10, len(extra_names))}"
        for source, names, other_names in (
            (first, first_names, set(second_names)),
            (second, second_names, set(first_names)),
        )
        if (extra_names := [name for name in names if name not in other_names])
    ]
    return ModelQualityError(
        f"Outputs pair by column name, but {', and '.join(clauses)}. Give the columns the same names or, to pair "
        "them by position, pass arrays.",
        code="output_name_mismatch",
        expected=list(first_names),
        actual=list(second_names),
    )


def _build_shape_error(role: str, shape_text: str) -> ModelQualityError:
    return ModelQualityError(
        f"y_true and the predictions must be matrices with one column per output or label, but {role} has "
        f"{shape_text}.",
        code="output_shape_mismatch",
        role=role,
    )


def build_indicator_error(role: str) -> ModelQualityError:
    return ModelQualityError(
        f"{role} must be a matrix with one column per label or output, and rows of equal length. "
        "To convert lists of labels, use scikit-learn's MultiLabelBinarizer.",
        code="not_a_matrix",
        role=role,
    )
