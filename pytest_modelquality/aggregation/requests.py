"""A request for a metric's values, and the kind of state that serves it."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..config.checks import OVERALL, Scope
from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelKey
from ..data.target import TargetSpec
from ..metrics.definition import BoundMetric, GroupedRowFormula, MomentFormula, ReductionFormula, RowFormula
from .moment_sums import MomentRequest
from .moments import trace_statistic
from .schema import InputSchema

# The best constant prediction. It has outputs of the same roles as the candidate, but none in a batch.
DUMMY = ModelKey("dummy", CANDIDATE.pred_role, CANDIDATE.score_role)


class MetricRequest(NamedTuple):
    """A request that uses neither moments nor rows is served from confusion counts, unless it is for a reduction."""

    metric: BoundMetric
    scope: Scope = OVERALL
    model: ModelKey = CANDIDATE
    relative_to: ModelKey | None = None  # The model whose value is subtracted.
    with_standard_error: bool = False

    @property
    def uses_moments(self) -> bool:
        definition = self.metric.definition
        return isinstance(definition.dummy if self.model == DUMMY else definition.formula, MomentFormula)

    @property
    def uses_rows(self) -> bool:
        if self.model == DUMMY and not isinstance(self.metric.definition.formula, ReductionFormula):
            return not self.uses_moments and self.metric.definition.task_family != "classification"
        return isinstance(self.metric.definition.formula, RowFormula | GroupedRowFormula)

    @property
    def is_absolute(self) -> bool:
        """Whether the metric is the absolute value of its formula's result."""
        formula = self.metric.definition.formula
        return isinstance(formula, MomentFormula) and formula.absolute

    def resolve(self, target: TargetSpec) -> MetricRequest:
        """Return the request for the metric that computes this one's on `target`."""
        return self._replace(metric=self.metric.resolve(target))

    def expand(self, target: TargetSpec) -> Iterator[MetricRequest]:
        """Yield this request as resolved for `target` and, for a reduction, those for the values of its groups."""
        request = self.resolve(target)
        yield request
        if isinstance(formula := request.metric.definition.formula, ReductionFormula):
            for metric in formula.metrics:
                yield from request._replace(metric=metric, scope=self.scope.subdivide(formula.by)).expand(target)

    def is_supported_by(self, schema: InputSchema) -> bool:
        """Return whether the input has all roles that the request reads."""
        return not schema.find_missing_roles(self.metric, self.relative_to or self.model)

    def evaluate_formula(self, get_source: Callable[[ModelKey], Any]) -> Array:
        """Evaluate the formula on the moments or class counts that `get_source` returns for a model."""
        dummy_formula = self.metric.definition.dummy
        if self.model == DUMMY and isinstance(dummy_formula, MomentFormula):
            return dummy_formula.compute(get_source(CANDIDATE))
        values: Array = self.metric.compute(get_source(self.model))
        if self.relative_to is None:
            return values
        return self.subtract(values, self.metric.compute(get_source(self.relative_to)))

    def subtract(self, values: Array, reference_values: Array) -> Array:
        """Return the difference between two models' values, or between their magnitudes if the optimum is zero."""
        if self.is_absolute or self.metric.definition.better == "zero":
            return np.abs(values) - np.abs(reference_values)
        return values - reference_values

    def get_moment_request(self, is_weighted: bool) -> MomentRequest:
        """Return the sums that serve a request that `uses_moments`. The result is cached and must not be modified."""
        return _trace_request(self._replace(scope=OVERALL), is_weighted)


@lru_cache(maxsize=1024)
def _trace_request(request: MetricRequest, is_weighted: bool) -> MomentRequest:
    with_standard_error = request.with_standard_error and request.metric.definition.has_interval
    return trace_statistic(request.evaluate_formula, is_weighted, with_standard_error)
