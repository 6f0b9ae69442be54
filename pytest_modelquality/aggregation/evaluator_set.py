"""The evaluators of one input, by scope."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from ..config.checks import OVERALL, Scope
from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE, MODEL_KEYS, ModelKey, PredictionBatch
from ..data.runs import count_runs
from ..exceptions import ModelQualityError
from ..metrics.definition import BoundMetric
from .evaluator import GroupedEvaluator
from .plan import is_groupable_scope, list_candidate_scopes, list_per_value_scopes
from .requests import MetricRequest
from .row_accumulator import RowAccumulator
lazy from .accumulator_set import AccumulatorSet
lazy from .binning import BinEdges
lazy from .output_evaluator import OutputEvaluator
lazy from .ranked_rows import RankedRows
lazy from .run_evaluator import RunEvaluator


class ExpandedScope(NamedTuple):
    scopes: list[Scope]
    excluded_columns: list[str]  # The features that `anywhere` cannot group by.


def compute_values_by_run(evaluator: GroupedEvaluator, metric: BoundMetric, model: ModelKey = CANDIDATE) -> Array:
    """Return a matrix with one row per run of `model` and one column per segment."""
    if evaluator.schema.has_runs and isinstance(evaluator, RunEvaluator):  # The first condition saves the import.
        return evaluator.compute_run_values(metric, model)
    return evaluator.compute(metric, model).values[None]


def create_stream_evaluator(stream: AccumulatorSet, scope: Scope) -> GroupedEvaluator:
    """Return an evaluator of the sums that `stream` accumulated for `scope`, or else of the rows that it retained."""
    moments, confusion = stream.scopes.get(scope, (None, None))
    rows = None if moments else stream.rows
    return GroupedEvaluator(scope, stream.schema, rows, moments, confusion, partial(create_stream_evaluator, stream))


class EvaluatorSet:
    """Creates and caches one evaluator per scope.

    `source` is a finished stream, or an input in memory. The latter is treated as a stream of one batch that planned
    no sums and retained all rows, so that everything is accumulated on request.
    """

    def __init__(self, source: PredictionBatch | AccumulatorSet, bins: BinEdges) -> None:
        self.bins = bins
        self.stream = None if isinstance(source, PredictionBatch) else source  # The accumulators, after a stream.
        if not isinstance(source, PredictionBatch):
            self.schema, self._rows = source.schema, source.rows
            self._run_counts = {CANDIDATE: 1, BASELINE: int(self.schema.has_baseline)}
        else:
            self._rows = RowAccumulator.from_batch(source, bins)
            self.schema = self._rows.schema
            self._run_counts = {model: count_runs(source, model) for model in MODEL_KEYS}
        self._evaluators: dict[Scope, GroupedEvaluator] = {}
        self._expanded_scopes: dict[Scope, ExpandedScope] = {}

    @property
    def batch(self) -> PredictionBatch | None:
        """All rows, if they were retained. After a stream, they have only the columns that the plan named."""
        return self._rows.batch if self._rows else None

    @property
    def run_count(self) -> int:
        return self._run_counts[CANDIDATE]

    @property
    def baseline_run_count(self) -> int:
        """0 if the input has no baseline predictions."""
        return self._run_counts[BASELINE]

    def compute_run_values(self, metric: BoundMetric, model: ModelKey = CANDIDATE) -> list[float]:
        """Return the value of `metric` over all rows for each run of `model`; NaN where it is undefined."""
        return list(compute_values_by_run(self[OVERALL], metric, model)[:, 0].tolist())

    def rank_rows(self) -> RankedRows:
        """Return all queries of a ranking, whose rows are always retained."""
        if self._rows is None:
            raise TypeError("The rows were not retained.")
        return self._rows.rank_rows(OVERALL)

    def __getitem__(self, scope: Scope) -> GroupedEvaluator:
        if scope not in self._evaluators:
            if self.stream:
                self._evaluators[scope] = create_stream_evaluator(self.stream, scope)
            elif self._rows and max(self._run_counts.values()) > 1:
                self._evaluators[scope] = RunEvaluator(scope, self.schema, self._rows, self.bins)
            elif self._rows and self.schema.target.output_names:
                self._evaluators[scope] = OutputEvaluator(scope, self.schema, self._rows)
            else:
                self._evaluators[scope] = GroupedEvaluator(scope, self.schema, self._rows)
        return self._evaluators[scope]

    def plan_requests(self, requests: Iterable[MetricRequest]) -> None:
        """Announce `requests`, so that each scope serves them in one pass over its rows."""
        for request in requests:
            per_value_scopes = list_per_value_scopes(request.scope, self.schema.features, self.bins)
            for scope in (*list_candidate_scopes(request.scope, self.schema.features), *per_value_scopes):
                self[scope].plan_request(request)

    def expand_scope(self, scope: Scope) -> ExpandedScope:
        """Return the scopes in which a check with `scope` is evaluated."""
        if not scope.anywhere:
            return ExpandedScope([scope], [])
        if scope not in self._expanded_scopes:
            ungrouped_scope, *feature_scopes = list_candidate_scopes(scope, self.schema.features)
            usable_scopes = list(filter(self._is_usable, feature_scopes))
            if not usable_scopes:
                problem = "none has few enough values" if self.schema.features else "there are none"
                raise ModelQualityError(
                    f"`anywhere` looks at the feature columns, but {problem}. Return a data frame, or "
                    "Predictions(y_true, y_pred, features=X), from the fixture.",
                    code="no_groupable_features",
                    features=self.schema.features,
                )
            excluded_columns = [other.per[0] for other in feature_scopes if other not in usable_scopes]
            usable_columns = [other.per[0] for other in usable_scopes]
            usable_scopes += filter(self._is_usable, list_per_value_scopes(scope, usable_columns, self.bins))
            self._expanded_scopes[scope] = ExpandedScope([ungrouped_scope, *usable_scopes], excluded_columns)
        return self._expanded_scopes[scope]

    def _is_usable(self, scope: Scope) -> bool:
        if self.stream and scope in self.stream.scopes:
            return True
        if self.batch is None or scope.per[0] not in (*self.batch.features, *self.batch.segment_keys):
            return False
        if self.schema.target.output_names:  # Conditions apply to cells, so the rows of `batch` cannot be filtered.
            scope = scope._replace(where=())
        return is_groupable_scope(self.batch, scope)
