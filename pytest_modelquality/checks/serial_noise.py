"""The noise of a loss over one stretch of time. With autocorrelated errors, it can exceed a large increase."""

import math

import numpy as np

from ..aggregation.evaluator import GroupedEvaluator
from ..data.arrays import Array
from ..data.batch import BASELINE
from ..inference.paired_tests import PairedTest
from ..metrics.definition import BoundMetric

# Chosen on the AR(1) errors of benchmarks/forecasts.py.
_NOISE_ALPHA = 0.001
MAX_NOISE_INCREASE = 2.0  # A relative increase above this is never noise.


def compute_serial_noise(evaluator: GroupedEvaluator, metric: BoundMetric, segment_mask: Array) -> Array:
    """Return the difference that an independent model as good as the baseline rarely exceeds; NaN if it is unknown.

    It follows from the baseline's errors alone. A fault in one block of time would inflate a paired test's variance.
    """
    estimate = evaluator.compute(metric, BASELINE, error_mask=segment_mask)
    test = PairedTest(math.sqrt(2) * estimate.standard_errors, estimate.degrees_of_freedom)
    return np.asarray(test.compute_critical_differences(_NOISE_ALPHA))
