"""Access to the training runs of a batch whose rows are distinct.

A model's first run is its entry in `PredictionBatch.outputs`. Each further run has a key of its own, so that selecting
rows keeps every run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .batch import BASELINE, CANDIDATE, MODEL_KEYS, ModelKey, ModelOutput, PredictionBatch

MAX_RUN_COUNT = 50


@dataclass(frozen=True)
class _RunKey(ModelKey):
    """Identifies a run of the model `name`, other than the first."""

    run_index: int


def get_runs(batch: PredictionBatch, model: ModelKey = CANDIDATE) -> tuple[ModelOutput, ...]:
    """Return the output of each run of `model`, or an empty tuple if the batch lacks the model."""
    return tuple(output for key, output in batch.outputs.items() if key.name == model.name)


def list_models(batch: PredictionBatch) -> tuple[ModelKey, ...]:
    """Return the key of each model's first run."""
    return tuple(key for key in batch.outputs if not isinstance(key, _RunKey))


def count_runs(batch: PredictionBatch, model: ModelKey = CANDIDATE) -> int:
    return len(get_runs(batch, model))


def with_runs(batch: PredictionBatch, model: ModelKey, runs: Sequence[ModelOutput]) -> PredictionBatch:
    """Return a batch in which `runs`, which must not be empty, replace all runs of `model`."""
    outputs = {key: output for key, output in batch.outputs.items() if key == model or key.name != model.name}
    outputs[model] = runs[0]
    for run_index in range(1, len(runs)):
        outputs[_RunKey(model.name, model.pred_role, model.score_role, run_index)] = runs[run_index]
    return replace(batch, outputs=outputs)


def are_runs_identical(runs: Sequence[ModelOutput]) -> bool:
    """Return whether all `runs` have the same predictions and scores."""
    return all(
        values is None or first_values is None or np.array_equal(values, first_values)
        for run in runs[1:]
        for values, first_values in ((run.pred, runs[0].pred), (run.score, runs[0].score))
    )


def select_outputs(
    batch: PredictionBatch, candidate: ModelOutput, baseline: ModelOutput | None, run_index: int = 0
) -> PredictionBatch:
    """Return the rows of `batch` with one run per model. `run_index` selects that of each named reference."""
    outputs = {CANDIDATE: candidate, BASELINE: baseline} if baseline else {CANDIDATE: candidate}
    for model in list_models(batch):
        if model not in MODEL_KEYS:
            runs = get_runs(batch, model)
            outputs[model] = runs[run_index % len(runs)]
    return replace(batch, outputs=outputs)
