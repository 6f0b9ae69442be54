"""The inputs of the diagnosis and of the plots."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.sampling import Sample
from ..baselines.provider import BaselineProvider
from ..checks.outcomes import CheckOutcome
from ..config.model_config import ModelConfig


class DiagnosticInputs(NamedTuple):
    model: ModelConfig
    outcomes: Sequence[CheckOutcome]  # One per check of `model`.
    evaluators: EvaluatorSet  # For all rows, not only those of `sample`.
    sample: Sample
    baseline: BaselineProvider
    compute_feature_digests: Callable[[], Mapping[str, str]] = dict  # For features that are not in memory.
