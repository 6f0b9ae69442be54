"""Validation of raw batches of any size, and their concatenation into batches that are efficient to evaluate."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..data.arrays import InvalidRowsError
from ..data.batch import PredictionBatch, select_score_columns
from ..data.concatenation import concatenate_batches, copy_batch, validate_same_schema
from ..data.label_encoding import LabelEncoding, merge_classes
from ..data.label_resolution import resolve_labels
from ..data.options import InputOptions
from ..data.validation import read_batch
from ..exceptions import ModelQualityError
from ..formatting import format_list
from .progress import Progress
from .raw_batch import RawBatch
lazy from .small_batches import SmallBatch, concatenate_small_batches, copy_small_batch

MIN_BATCH_ROWS = 65_536  # Smaller batches are concatenated, since each batch has a fixed overhead.
_MAX_PENDING_BATCHES = 4096
_MAX_PENDING_SCORES = 10_000_000  # Applies while `has_unseen_classes` is true.


def create_raw_batch(data: object, name: str) -> RawBatch:
    """Wrap in-memory `data`, whose rows errors identify by their index and `name`, such as "batch 3"."""
    return RawBatch(data, lambda row_index: f"row {row_index} of {name}", name=name)


def iter_numbered_batches(batches: Iterable[object]) -> Iterator[RawBatch]:
    return (create_raw_batch(data, f"batch {number}") for number, data in enumerate(batches, 1))


def validate_raw_batch(raw_batch: RawBatch, options: InputOptions) -> PredictionBatch:
    """Call `read_batch`, and add the location of `raw_batch` to its errors."""
    try:
        return read_batch(raw_batch.data, options)
    except InvalidRowsError as error:
        raise error.with_locations(raw_batch.locate_row) if raw_batch.locate_row else error from None
    except ModelQualityError as error:
        raise error.with_context(f"In {raw_batch.name}: ") if raw_batch.name else error from None


def _validate_small_batches(batches: list[SmallBatch], options: InputOptions) -> Iterator[tuple[str, PredictionBatch]]:
    """Validate `batches` together or, so that an error names its batch and row, one by one."""
    try:
        results: Iterable[tuple[str, PredictionBatch]] = [
            (batches[0].source.name, read_batch(concatenate_small_batches(batches).data, options))
        ]
    except ModelQualityError:
        raw_batches = (concatenate_small_batches([batch]) for batch in batches)
        results = ((raw_batch.name, validate_raw_batch(raw_batch, options)) for raw_batch in raw_batches)
    yield from results


def _iter_named_batches(
    raw_batches: Iterable[RawBatch], options: InputOptions, progress: Progress
) -> Iterator[tuple[str, PredictionBatch]]:
    """Yield non-empty validated batches with their names. The first determines the task of all."""
    pending: list[SmallBatch] = []
    pending_row_count = validated_count = 0
    for raw_batch in raw_batches:
        small_batch = copy_small_batch(raw_batch) if validated_count else None
        # With no more batches pending than validated, an invalid one in a slow stream is still reported early.
        is_full = len(pending) >= min(validated_count, _MAX_PENDING_BATCHES) or pending_row_count >= MIN_BATCH_ROWS
        if pending and (is_full or small_batch is None or small_batch.schema != pending[0].schema):
            yield from _validate_small_batches(pending, options)
            pending, pending_row_count, validated_count = [], 0, validated_count + len(pending)
        if small_batch:
            progress.advance(small_batch.row_count, raw_batch.fraction_done)
            pending.append(small_batch)
            pending_row_count += small_batch.row_count
            continue
        batch = validate_raw_batch(raw_batch, options)
        progress.advance(len(batch), raw_batch.fraction_done)
        if len(batch):
            options = options if validated_count else options._replace(task=batch.target.task.family)
            validated_count += 1
            yield raw_batch.name, batch
    if pending:
        yield from _validate_small_batches(pending, options)


def _validate_same_columns(first_batch: PredictionBatch, batch: PredictionBatch) -> None:
    validate_same_schema(first_batch, batch)
    if differing_columns := sorted(first_batch.features.keys() ^ batch.features.keys()):
        raise ModelQualityError(
            f"Batches must agree in their columns, but only some have {format_list(differing_columns)}.",
            code="feature_mismatch",
            columns=differing_columns,
        )
    for role in ("y_score", "baseline_score"):
        expected, actual = sorted(first_batch.score_names.get(role, ())), sorted(batch.score_names.get(role, ()))
        if expected != actual:
            raise ModelQualityError(
                f"Batches must agree in the column names of {role}, but one has {format_list(expected) or 'none'} "
                f"and another {format_list(actual) or 'none'}.",
                code="score_name_mismatch",
                role=role,
                expected=expected,
                actual=actual,
            )


def _align_score_columns(batch: PredictionBatch, first_batch: PredictionBatch) -> PredictionBatch:
    """Return `batch` with its named score columns in the order that they have in `first_batch`."""
    if batch.score_names == first_batch.score_names:
        return batch
    indices_by_role = {}
    for role, names in batch.score_names.items():
        column_indices = {name: index for index, name in enumerate(names)}
        indices_by_role[role] = [column_indices[name] for name in first_batch.score_names[role]]
    return replace(select_score_columns(batch, indices_by_role), score_names=first_batch.score_names)


def has_unseen_classes(batch: PredictionBatch, known_classes: LabelEncoding) -> bool:
    """Return whether the score columns of `batch` cannot be assigned to classes yet.

    They correspond to the sorted labels, and in rows that are sorted by label, some labels appear late.
    """
    score_width, labels = batch.target.score_width, known_classes.names
    if batch.declared_classes is not None or score_width <= max(len(labels), 1):
        return False
    are_column_indices = 0 in labels and all(label in range(score_width) for label in labels)
    return not are_column_indices


def iter_validated_batches(
    raw_batches: Iterable[RawBatch], options: InputOptions, progress: Progress
) -> Iterator[PredictionBatch]:
    """Yield non-empty batches. They may share memory with the source, so copy one to keep it past the next."""
    first_batch: PredictionBatch | None = None
    pending_batches: list[PredictionBatch] = []
    pending_row_count = 0
    known_classes = LabelEncoding(())
    # These sets avoid a call of `merge_classes` per batch.
    known_labels, known_targets = set(known_classes.names), set(known_classes.targets)

    for name, batch in _iter_named_batches(raw_batches, options, progress):
        if first_batch is None:
            first_batch, options = batch, options._replace(task=batch.target.task.family)
        try:
            _validate_same_columns(first_batch, batch)
        except ModelQualityError as error:
            raise error.with_context(f"In {name or 'a later batch'}: ") from None
        batch = _align_score_columns(batch, first_batch)
        classes, score_width = batch.target.label_encoding, batch.target.score_width
        if classes and not (known_labels.issuperset(classes.names) and known_targets.issuperset(classes.targets)):
            known_classes = merge_classes([known_classes, classes])
            known_labels, known_targets = set(known_classes.names), set(known_classes.targets)

        pending_row_count += len(batch)
        is_ready = not has_unseen_classes(batch, known_classes) or pending_row_count * score_width > _MAX_PENDING_SCORES
        if pending_batches or not is_ready or len(batch) < MIN_BATCH_ROWS:
            pending_batches.append(copy_batch(batch))  # A copy, since the source may reuse its buffer.
            # Wide scores take more memory.
            weighted_row_count = pending_row_count * max(score_width // 8, len(batch.output_names), 1)
            if not is_ready or (weighted_row_count < MIN_BATCH_ROWS and len(pending_batches) < _MAX_PENDING_BATCHES):
                continue
            batch = concatenate_batches(pending_batches)
        pending_batches, pending_row_count = [], 0
        yield resolve_labels(batch, options, known_classes, is_complete=False)
    if pending_batches:
        yield resolve_labels(concatenate_batches(pending_batches), options, known_classes, is_complete=False)
