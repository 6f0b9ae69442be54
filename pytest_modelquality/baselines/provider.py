"""Resolution of `baseline` in a check to stored values, stored predictions or supplied baseline columns."""

from __future__ import annotations  # Otherwise the fields of a record resolve their lazy imports.

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..aggregation.estimates import GroupedEstimate
from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.schema import InputSchema
from ..config.checks import Check
from ..data.batch import BASELINE
from ..data.features import Features
from ..exceptions import ModelQualityError
from ..metrics.definition import BoundMetric
from ..reasons import Reason
lazy from .row_matching import RowMatch
lazy from .serialization import Baseline


class BaselineProvider(NamedTuple):
    """The baseline of one model. Baseline predictions, stored or supplied, are read through the evaluators."""

    stored_values: Mapping[str, float] = frozendict()  # Over all rows, by metric key.
    unavailable_reason: Reason | None = Reason("no_baseline")  # None if the stored baseline is usable.
    has_stored_predictions: bool = False  # The evaluators' baseline predictions are the stored ones.
    is_incompatible: bool = False  # There is a stored baseline, but for other rows or settings.
    # The rows on which checks that need the baseline run. `resolve_baseline` always sets it.
    evaluators: EvaluatorSet | None = None
    stored: Baseline | None = None  # The model's entry in the store, whether or not it is usable.
    has_changed_rows: bool = False  # The rows are not those of `stored`, whether or not `min_overlap` allows that.
    overlap: RowMatch | None = None  # Set if the baseline's rows differ from the current ones, and were paired.
    source_features: Features | None = None  # Those of a baseline source, in the rows of `evaluators`.
    stale_values: Mapping[str, Reason] = frozendict()  # Why a key of `stored` is not in `stored_values`.

    def select_evaluators(self, check: Check, all_rows: EvaluatorSet) -> EvaluatorSet:
        """Return the evaluators for `check`: those of the shared rows if it needs the baseline, else `all_rows`."""
        return self.evaluators if check.requires_baseline and self.evaluators else all_rows

    def find_missing_reason(self, check: Check, schema: InputSchema) -> Reason | None:
        """Return why `get_estimate` cannot serve `check`, or None if it can."""
        lacks_stored_role = self.has_stored_predictions and schema.find_missing_roles(check.metric, BASELINE)
        if schema.has_baseline and not lacks_stored_role:
            return None  # A role that supplied columns lack is an input error, which the evaluator raises.
        if self.unavailable_reason:
            return self.unavailable_reason
        if reason := self.stale_values.get(check.metric.key):
            return reason
        if check.requires_baseline_rows:
            return Reason("predictions_not_stored")
        if lacks_stored_role or check.metric.stored_key not in self.stored_values:
            return Reason("metric_not_stored", {"metric": check.metric.key})
        return None

    def get_estimate(self, evaluator: GroupedEvaluator, metric: BoundMetric) -> GroupedEstimate:
        """Return the baseline's value in each of the evaluator's segments."""
        if evaluator.schema.has_baseline:
            return evaluator.compute(metric, BASELINE)
        return GroupedEstimate(evaluator.segments, np.array([self.stored_values[metric.stored_key]]))

    def get_overall_value(self, evaluator: GroupedEvaluator, metric: BoundMetric) -> float | None:
        """Return the baseline's value, or None if it has none. `evaluator` covers all rows as one segment."""
        if metric.definition.reads_baseline:
            return None
        if not evaluator.schema.has_baseline or (
            self.has_stored_predictions and metric.stored_key in self.stored_values
        ):
            return self.stored_values.get(metric.stored_key)
        try:
            value = float(self.get_estimate(evaluator, metric).values[0])
        except ModelQualityError:
            return None
        return None if math.isnan(value) else value
