"""Stored predictions in the role of the candidate, so that one baseline can be checked against another."""

from dataclasses import replace

from ..aggregation.binning import BinEdges
from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.streaming import LoadedPredictions
from ..data.batch import BASELINE, CANDIDATE, PredictionBatch
from ..data.fingerprint import compute_fingerprint
from ..data.runs import get_runs, with_runs


def load_baseline_as_candidate(batch: PredictionBatch, bins: BinEdges) -> LoadedPredictions:
    """Return the rows of `batch` with the runs of its baseline as the only outputs. They yield no diagnosis."""
    narrow_dtypes = {
        **batch.narrow_dtypes,
        CANDIDATE.pred_role: batch.narrow_dtypes.get(BASELINE.pred_role, frozenset()),
    }
    replayed = with_runs(replace(batch, outputs={}, narrow_dtypes=narrow_dtypes), CANDIDATE, get_runs(batch, BASELINE))
    return LoadedPredictions(EvaluatorSet(replayed, bins), lambda: str(compute_fingerprint(replayed)), lambda _: None)
