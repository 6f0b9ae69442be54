"""Evaluation of a Dask data frame partition by partition, on the user's scheduler."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial, reduce
from itertools import accumulate, batched
from typing import Any

lazy import dask
lazy from dask.callbacks import Callback

from ..data.batch import PredictionBatch
from ..data.date_parts import add_source_columns
from ..data.digest_level import DigestLevel
from ..data.label_encoding import LabelEncoding, merge_classes
from ..data.label_resolution import resolve_labels
from ..data.options import InputOptions
from ..data.predictions import ROLES, is_matrix
from ..exceptions import require_extra
from ..io.progress import Progress
from ..io.raw_batch import RawBatch
from .evaluator_set import EvaluatorSet
from .plan import AccumulationPlan, PlanFactory
from .streaming import LoadedPredictions, build_no_rows_error, copy_first_row, finish_stream
lazy from ..data.row_digest import RowDigest, compute_row_digest
lazy from ..io.batching import create_raw_batch, has_unseen_classes, validate_raw_batch
lazy from .accumulator_set import AccumulatorSet
lazy from .sampling import Sample, Sampler, SamplingCutoff, compute_cutoff, sample_partition

_MERGE_FAN_IN = 8


def is_dask_frame(source: Any) -> bool:
    return hasattr(type(source), "to_delayed") and hasattr(type(source), "columns")


def iter_partitions(frame: Any) -> Iterator[RawBatch]:
    """Compute the partitions one at a time, and yield those with rows."""
    for index, delayed_partition in enumerate(frame.to_delayed()):
        if len(partition := delayed_partition.compute()):
            yield _to_raw_batch(partition, index)


def has_matrix_targets(frame: Any, options: InputOptions) -> bool:
    """Return whether y_true is several columns, or a column of arrays."""
    name, *other_names = options.columns.get("y_true", ("y_true",))
    if other_names or options.declared_task == "multilabel":
        return True
    if name not in frame.columns or frame[name].dtype.kind != "O" or str(frame[name].dtype) in ("string", "category"):
        return False
    partitions = (partition.compute() for partition in frame[name].to_delayed())
    return is_matrix(next(filter(len, partitions), ()))


def load_dask_frame(
    frame: Any,
    options: InputOptions,
    feature_names: Collection[str] | None,
    create_plan: PlanFactory,
    progress: Progress,
    digest_level: DigestLevel = DigestLevel.NONE,
) -> LoadedPredictions:
    """Accumulate the partitions in parallel. `feature_names` are the features that checks use, or None for all."""
    require_extra("dask", "A Dask data frame", "dask")
    # The first partition is validated with all columns, so that an error can list them.
    first_batch = next((validate_raw_batch(raw, options) for raw in iter_partitions(frame)), None)
    if first_batch is None:
        raise build_no_rows_error()
    options = options._replace(task=first_batch.target.task.family)
    used_names = {*ROLES, *(name for names in options.columns.values() for name in names)}
    used_names |= add_source_columns(feature_names or ())
    used_columns = [name for name in frame.columns if feature_names is None or str(name) in used_names]
    is_projected = len(used_columns) < len(frame.columns)
    partitions = (frame[used_columns] if is_projected else frame).to_delayed()

    classes = first_batch.target.label_encoding
    if classes and has_unseen_classes(first_batch, classes):
        task = dask.delayed(partial(_read_classes, options))
        classes = merge_classes(dask.compute(*(task(partition, index) for index, partition in enumerate(partitions))))
    first_batch = resolve_labels(first_batch, options, classes, is_complete=False)
    example_batch, plan = copy_first_row(first_batch), create_plan(first_batch)._replace(input_options=options)
    classes = example_batch.target.label_encoding
    del first_batch  # Free a whole partition.

    accumulators, row_counts, digest = _accumulate_partitions(partitions, plan, classes, progress, digest_level)
    accumulators.schema = accumulators.schema._replace(features=tuple(example_batch.features))

    def draw_sample(evaluators: EvaluatorSet) -> Sample:
        full_partitions, full_row_counts = partitions, row_counts
        if is_projected:  # The optimizer fuses partitions by the share of columns read, so the boundaries differ.
            full_partitions = frame.to_delayed()
            full_row_counts = dask.compute(*map(dask.delayed(len), full_partitions))
        cutoff, row_offsets = compute_cutoff(evaluators.schema), list(accumulate(full_row_counts, initial=0))
        task = dask.delayed(partial(_sample_partition, options, classes, cutoff))
        tasks = (task(partition, index, row_offsets[index]) for index, partition in enumerate(full_partitions))
        sampler = Sampler(options, cutoff)
        for sample in filter(None, dask.compute(*tasks)):
            sampler.merge(sample)
        return sampler.compute(evaluators.schema.target)

    return finish_stream(accumulators, example_batch, draw_sample, digest)


def _accumulate_partitions(
    partitions: Sequence[Any],
    plan: AccumulationPlan,
    classes: LabelEncoding | None,
    progress: Progress,
    digest_level: DigestLevel,
) -> tuple[AccumulatorSet, list[int], RowDigest | None]:
    """Reduce the delayed `partitions` in a tree. Return the accumulators, their row counts and any digest."""
    task = dask.delayed(partial(_accumulate_partition, plan, classes))
    nodes = [task(partition, index) for index, partition in enumerate(partitions)]
    pending_keys = {node.key for node in nodes}
    while len(nodes) > 1:
        nodes = [
            dask.delayed(_merge_accumulators)(*children) for children in batched(nodes, _MERGE_FAN_IN, strict=False)
        ]

    def report_progress(key: Any, result: Any, *_: Any) -> None:
        if key in pending_keys:
            pending_keys.remove(key)
            progress.advance(result.schema.row_count, 1 - len(pending_keys) / len(partitions))

    lengths, digest_tasks = list(map(dask.delayed(len), partitions)), []
    if digest_level:  # In the same graph, so that each partition is computed once.
        digest_task = dask.delayed(partial(_digest_partition, plan.input_options, classes, digest_level))
        row_offsets = accumulate(lengths[:-1], initial=0)
        digest_tasks = list(map(digest_task, partitions, range(len(partitions)), row_offsets, strict=True))
    with Callback(posttask=report_progress):
        accumulators, row_counts, digests = dask.compute(nodes[0], lengths, digest_tasks)
    return accumulators, row_counts, reduce(RowDigest.merge, filter(None, digests)) if digests else None


def _digest_partition(
    options: InputOptions,
    classes: LabelEncoding | None,
    digest_level: DigestLevel,
    partition: Any,
    index: int,
    row_offset: int,
) -> RowDigest | None:
    if not len(partition):
        return None
    batch = _read_partition(options, classes, partition, index)
    return compute_row_digest(batch, row_offset, digest_level.has_features)


def _to_raw_batch(partition: Any, index: int) -> RawBatch:
    return create_raw_batch(partition, f"partition {index}")


def _read_partition(
    options: InputOptions, classes: LabelEncoding | None, partition: Any, index: int
) -> PredictionBatch:
    batch = validate_raw_batch(_to_raw_batch(partition, index), options)
    return resolve_labels(batch, options, classes, is_complete=False)


def _read_classes(options: InputOptions, partition: Any, index: int) -> LabelEncoding | None:
    if not len(partition):
        return None
    return validate_raw_batch(_to_raw_batch(partition, index), options).target.label_encoding


def _accumulate_partition(
    plan: AccumulationPlan, classes: LabelEncoding | None, partition: Any, index: int
) -> AccumulatorSet:
    accumulators = AccumulatorSet(plan)
    if len(partition):
        accumulators.update(_read_partition(plan.input_options, classes, partition, index))
    return accumulators


def _merge_accumulators(*parts: AccumulatorSet) -> AccumulatorSet:
    accumulators = AccumulatorSet(parts[0].plan)  # A task must not modify its inputs, because Dask may retry it.
    accumulators.merge(parts)
    return accumulators


def _sample_partition(
    options: InputOptions,
    classes: LabelEncoding | None,
    cutoff: SamplingCutoff,
    partition: Any,
    index: int,
    row_offset: int,
) -> Sample | None:
    if not len(partition):
        return None
    return sample_partition(_read_partition(options, classes, partition, index), row_offset, cutoff)
