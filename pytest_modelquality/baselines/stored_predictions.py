"""The .npz file with each row's prediction, which lets a later model be compared row by row."""

import hashlib
import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..aggregation.plan import MAX_STORED_ROW_COUNT
from ..data.arrays import Array
from ..data.batch import ModelOutput, PredictionBatch
from ..data.runs import get_runs
from ..exceptions import ModelQualityError
from ..model_id import ModelId
from .alignment import compute_storage_order, list_class_labels
from .row_matching import hash_rows
from .serialization import PredictionFileInfo

MAX_SCORE_COUNT = 50_000_000
_MAX_UNCOMPRESSED_BYTES = 9 * MAX_SCORE_COUNT + 16 * MAX_STORED_ROW_COUNT  # Scores, class codes and row hashes.
_ROW_HASHES_NAME = "row_hashes"
_ZIP_UNIX_SYSTEM = 3  # `ZipInfo` defaults to another value on Windows.
_MAX_FILE_STEM_LENGTH = 60
_LFS_POINTER_PREFIX = b"version "
_RECOVERY_HINT = "Restore it from version control, or delete the baseline and run pytest --model-quality-update."


class StoredPredictions(NamedTuple):
    """The content of a prediction file, with the rows in storage order."""

    runs: list[ModelOutput]
    row_hashes: Array  # Empty unless the file has them.


def validate_storable_size(row_count: int, score_width: int, run_count: int = 1) -> None:
    if row_count > MAX_STORED_ROW_COUNT:
        limit = f"{MAX_STORED_ROW_COUNT:,} rows"
    elif row_count * max(score_width, 1) * run_count > MAX_SCORE_COUNT:
        limit = f"{MAX_SCORE_COUNT:,} scores{' over all runs' if run_count > 1 else ''}"
    else:
        return
    raise ModelQualityError(
        f"`keep_predictions` stores up to {limit}, and these predictions have more. Turn it off, and supply the "
        "old model's output as baseline_pred (or baseline_score).",
        code="predictions_too_large",
    )


def serialize_predictions(
    batch: PredictionBatch, model_id: ModelId, with_row_hashes: bool
) -> tuple[PredictionFileInfo, bytes]:
    """Return the description and the content of the file that stores each run of the candidate."""
    order, arrays = compute_storage_order(batch), dict[str, Array]()
    for run_index, run in enumerate(get_runs(batch)):
        for name, values in zip(_get_array_names(run_index), (run.pred, run.score), strict=True):
            if values is not None:
                arrays[name] = _narrow_dtype(values[order])
    if with_row_hashes:
        arrays[_ROW_HASHES_NAME] = hash_rows(batch)[order].astype("<u8")
    content = _write_archive(arrays)
    digest = hashlib.sha256(content).hexdigest()
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", str(model_id))[:_MAX_FILE_STEM_LENGTH]
    file_name, class_labels = f"{stem}-{digest[:12]}.npz", list_class_labels(batch)
    shape_info = len(batch.output_names), batch.quantile_levels
    return PredictionFileInfo(file_name, digest, class_labels, with_row_hashes, *shape_info), content


def _get_array_names(run_index: int) -> tuple[str, str]:
    """Return the names of a run's predictions and scores. The first run has those of format 1."""
    suffix = f"_{run_index}" if run_index else ""
    return f"pred{suffix}", f"score{suffix}"


@np.errstate(over="ignore")
def _narrow_dtype(values: Array) -> Array:
    """Return `values` in C order, in the smallest little-endian dtype that holds them exactly."""
    for dtype in ("<i1", "<i2", "<i4") if values.dtype.kind == "i" else ("<f4",):
        if np.array_equal(narrow_values := values.astype(dtype, order="C"), values):
            return narrow_values
    return values.astype(f"<{values.dtype.kind}8", order="C")


def _write_archive(arrays: Mapping[str, Array]) -> bytes:
    """Return an .npz file whose bytes depend only on `arrays`.

    It is not compressed, because zlib and zlib-ng compress differently. git compresses what it stores.
    """
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, values in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy", date_time=(1980, 1, 1, 0, 0, 0))
            member.create_system = _ZIP_UNIX_SYSTEM
            with archive.open(member, "w") as file:
                np.lib.format.write_array(file, values, version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def deserialize_predictions(
    content: bytes, display_name: str, file_info: PredictionFileInfo, row_count: int, run_count: int
) -> StoredPredictions:
    """Validate and read a prediction file, which error messages call `display_name`."""
    if hashlib.sha256(content).hexdigest() != file_info.sha256:
        lfs_hint = " It is a Git LFS pointer." if content.startswith(_LFS_POINTER_PREFIX) else ""
        raise ModelQualityError(
            f"{display_name} is not the file that the baseline recorded.{lfs_hint} {_RECOVERY_HINT}",
            code="prediction_checksum_mismatch",
        )
    try:
        return _load_arrays(content, file_info, row_count, run_count)
    except Exception as error:  # zipfile, each decompressor and NumPy's header parser have their own exception types.
        raise ModelQualityError(
            f"{display_name} is corrupt: {error}. {_RECOVERY_HINT}", code="corrupt_prediction_file"
        ) from None


def _load_arrays(content: bytes, file_info: PredictionFileInfo, row_count: int, run_count: int) -> StoredPredictions:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
            raise ValueError(f"it expands to more than {_MAX_UNCOMPRESSED_BYTES:,} bytes")
    row_hashes = np.zeros(0, np.uint64)
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        runs = [
            _build_output(arrays.get(pred_name), arrays.get(score_name), row_count, file_info)
            for pred_name, score_name in map(_get_array_names, range(run_count))
        ]
        if file_info.has_row_hashes:
            row_hashes = arrays.get(_ROW_HASHES_NAME)
            if not isinstance(row_hashes, np.ndarray) or (row_hashes.shape, row_hashes.dtype) != ((row_count,), "<u8"):
                raise ValueError(f"it does not hold one hash for each of {row_count:,} rows")
    if len({(run.pred is None, run.score_layout) for run in runs}) > 1:
        raise ValueError("its runs hold different kinds of predictions")
    return StoredPredictions(runs, row_hashes.astype(np.uint64, copy=False))


def _build_output(
    pred: Array | None, score: Array | None, row_count: int, file_info: PredictionFileInfo
) -> ModelOutput:
    """Validate the arrays of one run, and convert them to native dtypes."""
    class_count, level_count = len(file_info.class_labels or ()), len(file_info.quantile_levels)
    if pred is None and (score is None or level_count):
        raise ValueError("it holds no predictions")
    vector_shape, matrix_shape = (row_count,), (row_count, class_count or level_count)
    if file_info.output_count:
        vector_shape = matrix_shape = (row_count, file_info.output_count)
    is_pred_valid = pred is None or _is_valid_array(pred, [vector_shape], class_count)
    score_shapes = [matrix_shape] if level_count else [vector_shape, matrix_shape]
    is_score_valid = score is None or _is_valid_array(score, score_shapes)
    if not (is_pred_valid and is_score_valid):
        raise ValueError(f"it does not hold one prediction for each of {row_count:,} rows")
    return ModelOutput(pred, score).map(
        lambda values: values.astype(np.intp if values.dtype.kind == "i" else np.float64, copy=False)
    )


def _is_valid_array(values: object, allowed_shapes: Sequence[tuple[int, ...]], class_count: int = 0) -> bool:
    """Return whether `values` holds codes below `class_count` or, if that is 0, finite floats."""
    if not isinstance(values, np.ndarray) or values.shape not in allowed_shapes or not values.size:
        return False
    if class_count:
        return values.dtype.kind == "i" and bool(((values >= 0) & (values < class_count)).all())
    return values.dtype.kind == "f" and bool(np.isfinite(values).all())
