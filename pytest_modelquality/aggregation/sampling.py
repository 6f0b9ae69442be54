"""A bounded sample of the rows, for the diagnosis and the plots. It does not depend on how the rows were batched.

The sample holds the rows with the highest losses, and runs of consecutive rows, in which a row shift is detectable.
A run is sampled if the hash of its index is among the lowest (bottom-k sampling).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.batch import PredictionBatch
from ..data.concatenation import concatenate_batches, copy_batch
from ..data.fingerprint import hash_ids
from ..data.hashing import mix_hashes
from ..data.label_resolution import resolve_labels
from ..data.options import InputOptions
from ..data.scores import DEFAULT_THRESHOLD
from ..data.target import ScoreLayout, TargetSpec
from .conditions import filter_rows
from .schema import InputSchema

MAX_SAMPLE_ROWS = 32_768  # Excluding the worst rows.
WORST_ROW_COUNT = 200
_RUN_LENGTH = 64
_MAX_SAMPLE_SCORES = 4_000_000  # A wide score matrix reduces the number of rows,
_MIN_SAMPLE_ROWS = 2048  # but not below this.
_BLOCK_ROWS = 131_072
_MAX_PENDING_SAMPLES = 64


class Sample(NamedTuple):
    batch: PredictionBatch  # In input order, with `source_indices`, and without rows of zero weight.
    row_losses: Array  # The absolute error or, for a classifier, a number that is positive on misclassified rows.
    is_worst: Array  # Rows that were selected for their loss, and so represent only themselves.
    population_size: int

    @property
    def is_complete(self) -> bool:
        return len(self.batch) == self.population_size

    def to_weighted_batch(self) -> PredictionBatch:
        """Weight each row by its inverse inclusion probability, so that metrics estimate those of the population."""
        if self.is_complete:
            return self.batch
        worst_count = np.count_nonzero(self.is_worst)
        weight = np.where(self.is_worst, 1.0, (self.population_size - worst_count) / (len(self.batch) - worst_count))
        return replace(self.batch, weight=weight if self.batch.weight is None else weight * self.batch.weight)


class SamplingCutoff(NamedTuple):
    """The bounds that further rows must meet to enter a sample."""

    max_run_hash: int = 2**64 - 1
    min_loss: float = -np.inf


NO_CUTOFF = SamplingCutoff()


class Sampler:
    """Draws the sample from consecutive batches."""

    def __init__(self, options: InputOptions, cutoff: SamplingCutoff = NO_CUTOFF) -> None:
        self._options, self._cutoff = options, cutoff
        self._samples: list[Sample] = []
        self._row_count = 0

    def update(self, batch: PredictionBatch) -> None:
        self.merge(sample_partition(batch, self._row_count, self._cutoff))
        self._row_count += len(batch)

    def merge(self, sample: Sample) -> None:
        """Add the result of `sample_partition` for the next batch."""
        self._samples.append(sample)
        pending_row_count = sum(len(pending.batch) for pending in self._samples)
        if pending_row_count > 1.5 * MAX_SAMPLE_ROWS or len(self._samples) > _MAX_PENDING_SAMPLES:
            merged_sample, self._cutoff = _merge_samples(self._samples, self._cutoff)
            self._samples = [merged_sample]

    def compute(self, target: TargetSpec) -> Sample:
        """Return the sample, with the classes of the whole input's `target`."""
        sample, _ = _merge_samples(self._samples, self._cutoff)
        return sample._replace(batch=resolve_labels(sample.batch, self._options, target.label_encoding))

    def observe_batches(self, batches: Iterable[PredictionBatch]) -> Iterator[PredictionBatch]:
        """Yield `batches` unchanged, and sample from each."""
        for batch in batches:
            self.update(batch)
            yield batch


def sample_rows(batch: PredictionBatch, cutoff: SamplingCutoff = NO_CUTOFF) -> Sample:
    """Sample from the rows of `batch` that meet `cutoff`."""
    batch = filter_rows(batch, ())
    if batch.target.is_ranking:
        return _sample_queries(batch, len(batch))
    worst_indices, worst_losses = np.zeros(0, np.intp), np.zeros(0)
    for start in range(0, len(batch), _BLOCK_ROWS):
        losses = compute_row_losses(batch, slice(start, start + _BLOCK_ROWS))
        min_loss = worst_losses.min() if len(worst_indices) == WORST_ROW_COUNT else cutoff.min_loss
        row_indices = np.flatnonzero(losses > min_loss)
        worst_indices = np.append(worst_indices, start + row_indices)
        worst_losses = np.append(worst_losses, losses[row_indices])
        top_indices = _find_worst_rows(worst_losses)
        worst_indices, worst_losses = worst_indices[top_indices], worst_losses[top_indices]
    run_indices, _ = _select_runs(batch, cutoff.max_run_hash)
    row_indices = np.union1d(run_indices, worst_indices)
    sampled_batch = batch if len(row_indices) == len(batch) else batch.take(row_indices)
    row_losses = compute_row_losses(sampled_batch, slice(None))
    return Sample(sampled_batch, row_losses, np.isin(row_indices, worst_indices), len(batch))


def sample_partition(batch: PredictionBatch, row_offset: int, cutoff: SamplingCutoff) -> Sample:
    """Copy the rows that may enter the sample, from a batch that starts at `row_offset` in the input."""
    sample = sample_rows(replace(batch, source_indices=np.arange(row_offset, row_offset + len(batch))), cutoff)
    return sample._replace(batch=copy_batch(sample.batch))


def compute_cutoff(schema: InputSchema) -> SamplingCutoff:
    """Return the cutoff for an input of known length. With weights, any run may be empty, so there is none."""
    run_count, max_run_count = schema.row_count // _RUN_LENGTH + 1, MAX_SAMPLE_ROWS // _RUN_LENGTH
    if schema.is_weighted or run_count <= max_run_count:
        return NO_CUTOFF
    return SamplingCutoff(int(np.sort(mix_hashes(np.arange(run_count)))[max_run_count]))


def _merge_samples(samples: Sequence[Sample], cutoff: SamplingCutoff) -> tuple[Sample, SamplingCutoff]:
    """Merge the samples of consecutive batches, and tighten `cutoff`. The labels are left unresolved."""
    batch = concatenate_batches([sample.batch for sample in samples])
    population_size = sum(sample.population_size for sample in samples)
    if batch.target.is_ranking:
        return _sample_queries(batch, population_size), cutoff
    losses = np.concatenate([sample.row_losses for sample in samples])
    worst_indices = _find_worst_rows(losses)
    run_indices, max_run_hash = _select_runs(batch, NO_CUTOFF.max_run_hash)
    row_indices = np.union1d(run_indices, worst_indices)
    merged = Sample(batch.take(row_indices), losses[row_indices], np.isin(row_indices, worst_indices), population_size)
    min_loss = float(losses[worst_indices].min()) if len(worst_indices) == WORST_ROW_COUNT else -np.inf
    return merged, SamplingCutoff(min(max_run_hash, cutoff.max_run_hash), max(min_loss, cutoff.min_loss))


def _sample_queries(batch: PredictionBatch, population_size: int) -> Sample:
    """Sample the whole queries with the lowest hashes, as few as have `MAX_SAMPLE_ROWS` rows. A row has no loss."""
    if len(batch) > MAX_SAMPLE_ROWS:
        hashes = hash_ids(batch.keys["query_id"])
        batch = batch.take(np.flatnonzero(hashes <= np.partition(hashes, MAX_SAMPLE_ROWS - 1)[MAX_SAMPLE_ROWS - 1]))
    return Sample(batch, np.zeros(len(batch)), np.zeros(len(batch), bool), population_size)


@np.errstate(all="ignore")
def compute_row_losses(batch: PredictionBatch, row_slice: slice) -> Array:
    y, output = batch.y[row_slice], batch.candidate.map(lambda values: values[row_slice])
    if batch.output_names:
        predictions = output.require_score() > 0 if output.pred is None else output.pred
        return np.asarray(np.abs(predictions - y).mean(axis=1))
    if not batch.target.is_classification:
        return np.abs(output.require_pred() - y)
    if output.score is None:
        return (output.require_pred() != y).astype(float)
    if output.score_layout is ScoreLayout.VECTOR:
        threshold = 0.0 if output.pred is None else DEFAULT_THRESHOLD  # Only logits come without predicted labels.
        return np.where(y == batch.target.classes.positive, threshold - output.score, output.score - threshold)
    return output.score.max(axis=1, initial=-np.inf) - output.score[np.arange(len(y)), y]


def _find_worst_rows(losses: Array) -> Array:
    """Return the sorted indices of the highest losses. Ties go to the earlier row."""
    if len(losses) <= WORST_ROW_COUNT:
        return np.arange(len(losses))
    min_loss = np.partition(losses, -WORST_ROW_COUNT)[-WORST_ROW_COUNT]
    higher_indices = np.flatnonzero(losses > min_loss)
    tied_indices = np.flatnonzero(losses == min_loss)[: WORST_ROW_COUNT - len(higher_indices)]
    return np.sort(np.append(higher_indices, tied_indices))


def _select_runs(batch: PredictionBatch, max_run_hash: int) -> tuple[Array, int]:
    """Return the row indices of the runs with the lowest hashes up to `max_run_hash`, and the resulting bound."""
    if batch.source_indices is None:
        starts = np.arange(0, len(batch), _RUN_LENGTH)
    else:
        starts = np.flatnonzero(np.diff(batch.source_indices // _RUN_LENGTH, prepend=-1))
    hashes, lengths = mix_hashes(batch.get_source_indices(starts) // _RUN_LENGTH), np.diff(starts, append=len(batch))
    max_row_count = max(
        _MAX_SAMPLE_SCORES // max(batch.target.score_width, len(batch.output_names), 1), _MIN_SAMPLE_ROWS
    )
    max_run_count = min(MAX_SAMPLE_ROWS, max_row_count) // _RUN_LENGTH
    if len(hashes) > max_run_count:
        max_run_hash = min(max_run_hash, int(np.partition(hashes, max_run_count - 1)[max_run_count - 1]))
    run_mask, positions = hashes <= np.uint64(max_run_hash), np.arange(_RUN_LENGTH)
    return (starts[run_mask, None] + positions)[positions < lengths[run_mask, None]], max_run_hash
