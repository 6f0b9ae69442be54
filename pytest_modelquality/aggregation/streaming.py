"""Evaluation of batches that can be read only once, in bounded memory."""

from __future__ import annotations  # Otherwise the fields of a record resolve their lazy imports.

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..data.batch import PredictionBatch
from ..data.digest_level import DigestLevel
from ..exceptions import ModelQualityError
from .evaluator_set import EvaluatorSet
from .plan import PlanFactory
lazy from ..data.concatenation import copy_batch
lazy from ..data.row_digest import RowDigest, StreamDigest
lazy from .accumulator_set import AccumulatorSet
lazy from .sampling import Sample

# Called with the final evaluators, which may have gained a baseline. Returns None if a large file has changed since.
type SampleSource = Callable[[EvaluatorSet], Sample | None]


class LoadedPredictions(NamedTuple):
    """The evaluators of an input, with functions for the results that are computed only on demand."""

    evaluators: EvaluatorSet
    compute_fingerprint: Callable[[], str]
    draw_sample: SampleSource
    is_unmodified: Callable[[], bool] = lambda: True  # Whether the user's arrays still hold the evaluated values.
    run_labels: tuple[str, ...] = ()  # Each run's `run_id`. Empty without that role.
    is_streamed: bool = False  # If so, `evaluators.batch` lacks columns or is None.
    stream_digest: RowDigest | None = None  # Of a stream, if one was requested.
    # Of all rows, for features that `evaluators.batch` lacks. It is empty if they cannot be read again.
    compute_feature_digests: Callable[[], Mapping[str, str]] = dict


def load_stream(
    batches: Iterable[PredictionBatch],
    create_plan: PlanFactory,
    draw_sample: SampleSource,
    digest_level: DigestLevel = DigestLevel.NONE,
) -> LoadedPredictions:
    """Accumulate `batches` with the plan that `create_plan` returns for the first of them."""
    batches = iter(batches)
    if (batch := next(batches, None)) is None:
        raise build_no_rows_error(" If they come from an iterator, it may have been used up already.")
    accumulators, example_batch = AccumulatorSet(create_plan(batch)), copy_first_row(batch)
    stream_digest = StreamDigest(digest_level.has_features) if digest_level else None
    while batch is not None:
        if stream_digest:
            stream_digest.update(batch)
        accumulators.update(batch)
        batch = next(batches, None)
    return finish_stream(accumulators, example_batch, draw_sample, stream_digest.digest if stream_digest else None)


def finish_stream(
    accumulators: AccumulatorSet,
    example_batch: PredictionBatch,
    draw_sample: SampleSource,
    digest: RowDigest | None = None,
) -> LoadedPredictions:
    accumulators.finish(example_batch)
    evaluators = EvaluatorSet(accumulators, accumulators.plan.bins)
    return LoadedPredictions(
        evaluators,
        lambda: str(accumulators.fingerprint),
        draw_sample,
        is_streamed=True,
        stream_digest=digest,
        compute_feature_digests=lambda: digest.feature_digests if digest else {},
    )


def copy_first_row(batch: PredictionBatch) -> PredictionBatch:
    return copy_batch(batch.take(np.arange(1)))


def build_no_rows_error(hint: str = "") -> ModelQualityError:
    return ModelQualityError(f"The predictions have no rows.{hint}", code="no_rows")
