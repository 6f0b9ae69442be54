"""The values that an interpretation can quote, all computed on the same rows."""

import math
from collections.abc import Callable
from functools import cached_property
from string.templatelib import Template
from typing import NamedTuple, override

from ...aggregation.evaluator import GroupedEvaluator
from ...data.arrays import Array
from ...data.batch import CANDIDATE, ModelKey
from ...data.target import CLASSIFICATION_TASKS, REGRESSION_TASKS
from ...exceptions import ModelQualityError
from ...metrics.definition import BoundMetric, ClassCounts, MetricDefinition, MomentFormula, MomentSource, Unit
from ...metrics.registry import get_builtin
from ...metrics.scores import TRUE_CLASS_SCORE
from ...metrics.terms import NEGATED_TARGET, TARGET, MetricInput, Term

type Text = str | Template


class ClassLabel(NamedTuple):
    """Marks a value in a template string as the label of a class."""

    label: str

    @override
    def __str__(self) -> str:
        return f'"{self.label}"'  # Quoted, because a label such as 1 or "no" would read as part of the sentence.


class InterpretationContext:
    """The `value` of a metric in the only segment of `evaluator`, and other statistics of that segment."""

    def __init__(self, evaluator: GroupedEvaluator, metric: BoundMetric) -> None:
        self._evaluator = evaluator
        self.target, self.is_weighted = evaluator.schema.target, evaluator.schema.is_weighted
        self.value = self.compute(metric)

    def compute(self, metric: BoundMetric | str, model: ModelKey = CANDIDATE) -> float:
        """Return the value of `metric`, or NaN if it is undefined or unavailable."""
        try:
            metric = get_builtin(metric) if isinstance(metric, str) else metric
            return float(self._evaluator.compute(metric, model).values[0])
        except ModelQualityError:
            return math.nan

    @cached_property
    def counts(self) -> ClassCounts:
        return self._evaluator.count_classes()

    @property
    def class_frequencies(self) -> Array:
        class_counts: Array = self.counts.actual_positives[0]
        return class_counts / float(class_counts.sum())

    def get_label(self, class_index: int) -> ClassLabel:
        return ClassLabel(self.target.classes.format_label(class_index))


def _define_statistic(name: str, compute: Callable[[MomentSource], Array], *, of_scores: bool = False) -> BoundMetric:
    """Define a statistic that is computed like a metric, but that no check can name."""
    definition = MetricDefinition(
        name=name,
        tasks=CLASSIFICATION_TASKS if of_scores else REGRESSION_TASKS,
        better="lower",
        unit=Unit.UNITLESS,
        formula=MomentFormula(compute),
        range=(-math.inf, math.inf),
        required_roles=("y_score",) if of_scores else ("y_pred",),
        has_interval=False,
    )
    return BoundMetric(definition)


def _has_zero_probability(rows: MetricInput) -> Array:
    return (rows[TRUE_CLASS_SCORE] == 0).astype(float)


TARGET_MEAN = _define_statistic("target mean", lambda moments: moments.mean(TARGET))
TARGET_MIN = _define_statistic("target min", lambda moments: -moments.max(NEGATED_TARGET))
TARGET_MAX = _define_statistic("target max", lambda moments: moments.max(TARGET))
TARGET_STD = _define_statistic("target std", lambda moments: moments.std(TARGET))
ZERO_PROBABILITY_RATE = _define_statistic(
    "zero probability rate", lambda moments: moments.mean(Term(_has_zero_probability)), of_scores=True
)
# A stream is read once, so whatever an interpretation may quote is requested beforehand.
SUPPORTING_METRICS = frozendict(
    regression=(
        *(TARGET_MEAN, TARGET_MIN, TARGET_MAX, TARGET_STD),
        *map(get_builtin, ("mae", "rmse", "bias", "wape", "r2", "pearson")),
    ),
    classification=(ZERO_PROBABILITY_RATE, get_builtin("accuracy")),
    ranking=(),
)

_MIN_CORRELATION_BY_STRENGTH = frozendict({"very strong": 0.9, "strong": 0.7, "moderate": 0.4, "weak": 0.2})


def describe_correlation(value: float) -> str:
    """Return the strength and sign of a correlation, such as "strong positive"."""
    strengths = (strength for strength, minimum in _MIN_CORRELATION_BY_STRENGTH.items() if abs(value) >= minimum)
    return f"{next(strengths, 'negligible')} {'negative' if value < 0 else 'positive'}"
