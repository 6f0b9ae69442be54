"""Conversion of lists, series, frames and tensors to NumPy arrays, without importing their libraries."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_count, format_list, format_literal
from .parallel import map_row_slices

type Array = np.ndarray[Any, Any]
MAX_EXAMPLE_COUNT = 3
MAX_EXACT_INTEGER = 2**53
_MAX_EXAMPLE_LENGTH = 40
_CHECKSUM_BLOCK_SIZE = 2**20
_CHECKSUM_SAMPLE_STRIDE = 1021
# By library, an attribute that its column types have and its frame types lack.
_SERIES_ATTRIBUTES = frozendict(pandas="factorize", polars="dtype", pyarrow="dictionary_encode")


class InvalidRowsError(ModelQualityError):
    """Invalid values in some rows of a column.

    Its parameters are `column`, `invalid_count`, `row_count`, and the `row_indices` and formatted `values` of the
    first few invalid rows.
    """

    def with_locations(self, format_location: Callable[[int], str]) -> InvalidRowsError:
        """Return an error whose details name each row by `format_location(row_index)`, such as its line in a file."""
        pairs = zip(self.parameters["row_indices"], self.parameters["values"], strict=True)
        examples = (f"{format_location(row_index)} ({value})" for row_index, value in pairs)
        details = f"At {format_list(examples, MAX_EXAMPLE_COUNT, self.parameters['invalid_count'])}."
        return InvalidRowsError(self.summary, details=details, code=self.code, **self.parameters)


def reject_rows(name: str, values: Array, invalid_mask: Array, problem: str, hint: str = "", *, code: str) -> NoReturn:
    """Raise an `InvalidRowsError` for the column `name`. `problem` completes the sentence "`name` is ..."."""
    if invalid_mask.ndim == 2:
        values = values[np.arange(len(invalid_mask)), invalid_mask.argmax(axis=1)]
        invalid_mask = np.asarray(invalid_mask.any(axis=1))
    row_indices = np.flatnonzero(invalid_mask)
    example_indices = row_indices[:MAX_EXAMPLE_COUNT]
    raise InvalidRowsError(
        f"{name} is {problem} in {len(row_indices):,} of {format_count(len(invalid_mask), 'row')}. {hint}".strip(),
        code=code,
        column=name,
        invalid_count=len(row_indices),
        row_count=len(invalid_mask),
        row_indices=example_indices.tolist(),
        values=[_format_example(value) for value in values[example_indices].tolist()],
    ).with_locations(lambda row_index: f"row {row_index}")


def _format_example(value: Any) -> str:
    return repr(value[:_MAX_EXAMPLE_LENGTH]) if isinstance(value, str) else format_literal(value)[:_MAX_EXAMPLE_LENGTH]


def is_missing(value: object) -> bool:
    # pandas' NA cannot be compared, so it is recognized by its type name.
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    is_nan: object = value != value
    return isinstance(is_nan, bool | np.bool_) and bool(is_nan)


def is_number(value: object) -> bool:
    return (isinstance(value, Real) or type(value).__name__ == "Decimal") and not isinstance(value, bool)


def has_method(values: object, method: str) -> bool:
    """Look `method` up on the type, because pandas also exposes column and index labels as attributes."""
    return hasattr(type(values), method)


def get_series_library(values: object) -> str | None:
    """Return "pandas", "polars" or "pyarrow" if `values` is a single column of that library."""
    library = type(values).__module__.partition(".")[0]
    return library if library in _SERIES_ATTRIBUTES and has_method(values, _SERIES_ATTRIBUTES[library]) else None


def is_tensor(values: object) -> bool:
    return has_method(values, "detach")


def is_masked_array(values: object) -> bool:
    return isinstance(values, np.ndarray) and has_method(values, "filled")  # Avoids importing numpy.ma.


def to_numpy(values: Any, name: str) -> Array:
    """Convert the column `name` to an array of at least one dimension."""
    try:
        array = _convert_values(values)
    except MemoryError:
        raise
    except Exception as error:  # Each library has its own exception types.
        hint = "Its rows may differ in length." if isinstance(error, ValueError) else "Convert it to a NumPy array."
        raise ModelQualityError(
            f"{name} cannot be read as an array. {hint}", details=str(error), code="unreadable_array", column=name
        ) from None
    if array.ndim == 0:
        scalar_note = "a single value " if getattr(values, "ndim", None) == 0 else ""
        raise ModelQualityError(
            f"{name} must hold one value per row, as a list, array, series or tensor, "
            f"but is {scalar_note}of type {type(values).__name__}.",
            code="not_a_column",
            column=name,
            type=type(values).__name__,
        )
    return array


def _convert_values(values: Any) -> Array:
    if isinstance(values, (list, tuple)):
        return _convert_list(values)
    if is_tensor(values):
        tensor = values.detach().cpu()
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
        # NumPy has neither bfloat16 nor float8.
        values = (tensor.float() if is_narrow and str(tensor.dtype) != "torch.float16" else tensor).numpy()
    elif is_masked_array(values) and values.dtype.names is None:
        if values.dtype.kind != "f" and values.mask.any():
            values = values.astype(object)
        return np.asarray(values.filled(np.nan if values.dtype.kind in "fO" else None))
    elif has_method(values, "dictionary_encode") and str(values.type).startswith("dictionary"):
        values = values.cast(values.type.value_type)  # Arrow would convert a null to an arbitrary category.
    array = np.asarray(values)
    if array.dtype.name == "bfloat16":  # The extension dtype of JAX and TensorFlow.
        return array.astype(np.float32)
    if array.dtype == object and array.ndim == 1 and len(array):
        is_nested = isinstance(array[0], (np.ndarray, list)) or is_tensor(array[0])
        return _convert_list(array.tolist()) if is_nested else array
    return array


def _convert_list(values: Sequence[Any]) -> Array:
    first = values[0] if values else None
    if is_tensor(first) or is_masked_array(first):
        values = [_convert_values(item) for item in values]
    if not isinstance(first, str):
        array = np.asarray(values)
        # In a list of mixed types, NumPy converts numbers to text, or rounds large integers to floats.
        is_lossy = array.dtype.kind in "US" or (array.dtype.kind == "f" and exceeds_exact_integers(array))
        if not is_lossy:
            return array
    return np.asarray(values, dtype=object)


def exceeds_exact_integers(array: Array) -> bool:
    """Return whether a value is in the range where float64 cannot represent every integer."""
    return bool(array.size) and max(float(array.max()), -float(array.min())) >= MAX_EXACT_INTEGER


def to_single_column(array: Array, name: str) -> Array:
    """Return an array of shape (n,) or (n, 1) with shape (n,)."""
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim > 1:
        score_hint = "Class scores belong in y_score. " if name == "y_pred" else ""
        raise ModelQualityError(
            f"{name} has shape {array.shape}, but one column is needed. {score_hint}"
            "For several outputs or labels, y_true and the predictions have one column for each.",
            code="multiple_columns",
            column=name,
            shape=array.shape,
        )
    return array


def to_float_array(
    array: Array,
    name: str,
    allow_matrix: bool = False,
    mutation_detector: MutationDetector | None = None,
    allow_missing: bool = False,
) -> Array:
    """Convert `array` to float64 of shape (n,) or, with `allow_matrix`, (n, k). Only `allow_missing` admits NaN."""
    if not (allow_matrix and array.ndim == 2 and array.shape[1] > 1):
        array = to_single_column(array, name)
    if array.dtype.kind in "OUST":
        floats = _convert_objects_to_floats(array.astype(object), name)
    elif array.dtype.kind in "fiub":
        with np.errstate(over="ignore"):
            floats = array.astype(np.float64, copy=False)
    else:
        raise ModelQualityError(
            f"{name} holds values of type {array.dtype}. Convert them to real numbers.",
            code="non_numeric_dtype",
            column=name,
            dtype=str(array.dtype),
        )
    if array.dtype.kind not in "iub":
        # Finite sums prove that all values are finite, and are faster than a test of each value.
        checksums = mutation_detector.add(floats) if mutation_detector else _compute_checksums(floats)
        if not np.isfinite(checksums).all():
            if not allow_missing and (nan_mask := np.isnan(floats)).any():
                reject_rows(name, floats, nan_mask, "missing, masked or NaN", code="missing_values")
            if (infinite_mask := np.isinf(floats)).any():
                reject_rows(name, floats, infinite_mask, "infinite", code="infinite_values")
    if array.dtype.kind in "iuO" and exceeds_exact_integers(floats):
        inexact_mask = (floats.astype(object) != array.astype(object)) & (np.abs(floats) >= MAX_EXACT_INTEGER)
        if inexact_mask.any():
            problem = "an integer too large to hold exactly in float64"
            hint = "Subtract a common offset from targets and predictions."
            reject_rows(name, array, inexact_mask, problem, hint, code="inexact_integers")
    return floats


def _convert_objects_to_floats(objects: Array, name: str) -> Array:
    if not all(issubclass(value_type, float | int) for value_type in set(map(type, objects.flat))):
        invalid_mask = ~np.vectorize(_is_convertible_to_float, [bool])(objects)
        if invalid_mask.any():
            problem = "text or another value that is not a number"
            reject_rows(name, objects, invalid_mask, problem, code="non_numeric_values")
        objects = np.where(np.vectorize(is_missing, [bool])(objects), np.nan, objects)
    try:
        return objects.astype(np.float64)
    except OverflowError:
        raise ModelQualityError(
            f"{name} holds an integer too large for float64.", code="integer_overflow", column=name
        ) from None


def _is_convertible_to_float(value: object) -> bool:
    return is_number(value) or isinstance(value, bool | np.bool_) or is_missing(value)


class MutationDetector:
    """Detects writes to the user's arrays, which a batch references without copying them."""

    def __init__(self) -> None:
        self._checksums: list[tuple[Array, Array]] = []

    def add(self, values: Array) -> Array:
        """Record and return the checksums of `values`."""
        checksums = _compute_checksums(values)
        self._checksums.append((values, checksums))
        return checksums

    def is_unmodified(self) -> bool:
        return all(
            np.array_equal(checksums, _compute_checksums(values), equal_nan=True)
            for values, checksums in self._checksums
        )


def _compute_checksums(values: Array) -> Array:
    """Return the sum of each block of rows, and the sum of a strided sample, which detects reordering."""

    def sum_rows(row_slice: slice) -> float:
        return float(np.einsum(values[row_slice], range(values.ndim), ()))

    block_row_count = max(_CHECKSUM_BLOCK_SIZE * len(values) // max(values.size, 1), 1)
    block_sums = map_row_slices(sum_rows, len(values), block_row_count)
    return np.array([*block_sums, sum_rows(slice(None, None, _CHECKSUM_SAMPLE_STRIDE))])
