"""The definition of a metric, and the kinds of formula that it can have."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, Protocol, override

import numpy as np

from ..data.arrays import Array
from ..data.label_encoding import LabelEncoding
from ..data.target import TargetSpec, Task, TaskFamily, normalize_level
from ..formatting import format_literal
from ..reasons import Reason
from .terms import MetricInput, Term

type Argument = float | str | bool
type ReductionKind = Literal["mean", "quantile", "difference", "ratio"]

CUSTOM_KEY_PREFIX = "custom:"
MODEL_CHECK_FAMILY = "model_checks"
BASELINE_ROLE = "a baseline"  # In `required_roles`, any output of the baseline.


class UndefinedMetricError(Exception):
    """The metric has no value on the given rows."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


class Unit(Enum):
    TARGET = auto()  # The target's unit, or a power of it.
    PERCENT = auto()  # A percentage error, stored as a fraction.
    PROPORTION = auto()  # Of rows or of pairs of rows, from 0 to 1.
    EXPLAINED_VARIANCE = auto()  # At most 1, with no lower bound.
    EXPLAINED_LOSS = auto()  # Likewise, for a loss that is not the squared error.
    CORRELATION = auto()
    UNITLESS = auto()


class MomentSource(Protocol):
    """Weighted statistics of terms. Each has one value per segment."""

    def mean(self, term: Term, /) -> Array: ...
    def mean_square(self, term: Term, /) -> Array: ...
    def root_mean_square(self, term: Term, /) -> Array: ...
    def std(self, term: Term, /) -> Array: ...
    def correlation(self, first: Term, second: Term, /) -> Array: ...
    def max(self, term: Term, /) -> Array: ...
    def require_nonzero(self, values: Array, reason: Reason, /) -> Array:
        """Return `values` with NaN for zero, and record `reason` for those segments."""
        ...


class ClassCounts(Protocol):
    """Weighted one-vs-rest counts, each of shape (segments, classes)."""

    @property
    def classes(self) -> LabelEncoding: ...
    @property
    def true_positives(self) -> Array: ...
    @property
    def actual_positives(self) -> Array: ...
    @property
    def predicted_positives(self) -> Array: ...
    @property
    def is_weighted(self) -> bool: ...

    def sum_costs(self, compute_costs: Callable[[Array, Array], Array], /) -> Array:
        """Return each segment's weighted sum of `compute_costs(true_classes, predicted_classes)` over its rows."""
        ...

    def divide(self, numerator: Array, denominator: Array, reason: Reason, /) -> Array:
        """Return the ratio, or NaN for `reason` where `denominator` is zero.

        If `denominator` has a class axis, the first such class becomes the reason's parameter `class_label`.
        """
        ...


class MomentFormula(NamedTuple):
    """A function of mergeable sums: `compute(moments, **arguments)`.

    The same formula serves segments, weights, batches and, through the delta method, standard errors.

    Attributes:
        absolute: The metric is the absolute value of `compute`, and so is not differentiable at zero.
        summands: For a sum of absolute values, which sampling noise biases upwards. Given the arguments, it returns
            the formulas of the signed summands.
    """

    compute: Callable[..., Array]
    absolute: bool = False
    summands: Callable[..., Sequence[Callable[[MomentSource], Array]]] | None = None


class CountFormula(NamedTuple):
    """A function of the confusion matrix, which is mergeable too: `compute(counts, **arguments)`."""

    compute: Callable[..., Array]


class RowFormula(NamedTuple):
    """A function of all rows of one segment: `compute(rows, **arguments)`. It may raise `UndefinedMetricError`."""

    compute: Callable[..., float]


class GroupedValues(NamedTuple):
    """One value per group. `undefined_groups` pairs group masks with the reason why those values are NaN."""

    values: Array
    undefined_groups: Sequence[tuple[Array, Reason]] = ()

    def get_reason(self, group_index: int) -> Reason:
        """Return why the value at `group_index` is not finite."""
        reasons = (reason for group_mask, reason in self.undefined_groups if group_mask[group_index])
        return next(reasons, Reason("overflow"))


class GroupedRowFormula(NamedTuple):
    """A function of the rows of all segments, sorted by segment: `compute(rows, offsets, **arguments)`.

    Group `i` has the rows from `offsets[i]` up to `offsets[i + 1]`, and is not empty. `row_clusters` is None, or each
    row's dense cluster index. A group's clusters are numbered after those of the previous group.

    Attributes:
        interval: `interval(rows, row_clusters, compute_t_critical, **arguments)` returns the 95% interval of one
            group. By default, the standard error gives it.
        standard_error: `standard_error(rows, baseline_rows, offsets, row_clusters, **arguments)` returns each group's
            standard error and degrees of freedom, of the paired difference unless `baseline_rows` is None. The default
            is the jackknife, which also applies if it returns None.
    """

    compute: Callable[..., GroupedValues]
    interval: Callable[..., tuple[float, float] | None] | None = None
    standard_error: Callable[..., tuple[Array, Array] | None] | None = None


class ReductionFormula(NamedTuple):
    """A function of another metric's values in the groups of the columns `by`. See `reductions.build_reduction`."""

    kind: ReductionKind
    metrics: tuple[BoundMetric, ...]  # With several, the value is the highest of their reductions.
    by: tuple[str, ...]
    level: float = 0.5  # Of a quantile.
    skips_undefined: bool = False  # Otherwise, a group without a value makes the reduction undefined.
    min_row_count: int = 0  # Smaller groups are left out. 0 if it was not given.

    @property
    def is_gap(self) -> bool:
        return self.kind in ("difference", "ratio")


class Parameter(NamedTuple):
    default: Argument | None
    accepts: Callable[[Any], bool]
    description: str  # Completes "<name> must be ".
    kind: type | None = float  # None infers the type from the argument's text.


class MetricDefinition(NamedTuple):
    name: str
    tasks: frozenset[Task]
    better: Literal["lower", "higher", "zero", "neither"]
    unit: Unit
    formula: MomentFormula | CountFormula | RowFormula | GroupedRowFormula | ReductionFormula
    range: tuple[float, float] = (0, math.inf)
    aliases: tuple[str, ...] = ()
    parameters: Mapping[str, Parameter] = frozendict()
    exclusive_parameters: tuple[str, ...] = ()  # At most one of these may be given.
    required_parameters: tuple[tuple[str, ...], ...] = ()  # One of each group must be given.
    required_roles: tuple[str, ...] = ("y_pred",)
    optional_roles: tuple[str, ...] = ()
    # `list_columns(**arguments)` returns the further columns that the metric reads, so that they are loaded.
    list_columns: Callable[..., Iterable[str]] | None = None
    # Returns the metric that computes this one on a target, if that is not always `formula`.
    resolve: Callable[[BoundMetric, TargetSpec], BoundMetric] | None = None
    # `list_levels(**arguments)` returns the quantile levels that it reads. They are optional without that role.
    list_levels: Callable[..., Iterable[float]] | None = None
    # For the best constant prediction: the formula of the metric's value, or `dummy(y, weight, **arguments)`, which
    # returns the constants as in `best_constants`. By default, they are found by a numerical search.
    dummy: MomentFormula | Callable[..., Array] | None = None
    has_dummy: bool = True
    alternative: str = ""  # The metric to suggest where this one is undefined.
    scale_metric: str = ""  # If the value is normally near zero: the metric that a change is relative to.
    is_squared: bool = False  # A mean of squared errors.
    is_root: bool = False  # The square root of such a mean, as is its interval.
    is_expensive: bool = False  # Omitted from the summary of large inputs.
    is_opt_in: bool = False  # Summarized only if a check names it, or with -v.
    is_summarized: bool = True  # If False, the summary mentions it only if a check names it.
    has_interval: bool = True
    # Given the number of classes, returns the highest attainable value, which may be below the end of `range`.
    max_value: Callable[[int], float] | None = None
    interval_needs_minority_rows: bool = False  # A sample with few rows of a rare class understates its loss.
    family: str = ""  # The module of `reporting.interpretations` that interprets it. By default, that of the task.
    is_builtin: bool = True
    overrides_builtin: bool = False  # A user's metric whose name is also a spelling of a built-in one.
    stored_key_suffix: str = ""  # Names a setting of the model on which the value depends.
    description: str = ""  # For a user's metric, the first line of its docstring.

    @property
    def task_family(self) -> TaskFamily | None:
        """The family of `tasks`, or None if the metric supports both."""
        families: set[TaskFamily] = {task.family for task in self.tasks}
        return families.pop() if len(families) == 1 else None

    @property
    def is_gap(self) -> bool:
        """Whether the metric compares groups, and so measures their disparity and not the size of the errors."""
        return isinstance(self.formula, ReductionFormula) and self.formula.is_gap

    @property
    def is_percent(self) -> bool:
        return self.unit is Unit.PERCENT

    @property
    def is_model_check(self) -> bool:
        """Whether the metric calls the user's `predict` on changed features."""
        return self.family == MODEL_CHECK_FAMILY

    @property
    def reads_baseline(self) -> bool:
        """Whether the value itself compares the model's output with the baseline's."""
        return BASELINE_ROLE in self.required_roles

    @property
    def roles(self) -> tuple[str, ...]:
        return self.required_roles + self.optional_roles


class BoundMetric(NamedTuple):
    """A metric with arguments. `explicit_arguments` has only those that differ from the defaults."""

    definition: MetricDefinition
    explicit_arguments: tuple[tuple[str, Argument], ...] = ()

    @property
    def key(self) -> str:
        arguments = ", ".join(f"{name}={format_literal(value)}" for name, value in self.explicit_arguments)
        return f"{self.definition.name}({arguments})" if arguments else self.definition.name

    @property
    def stored_key(self) -> str:
        """The key in a baseline, where a user's metric and the built-in of the same name are separate values."""
        prefix = CUSTOM_KEY_PREFIX if self.definition.overrides_builtin else ""
        return prefix + self.key + self.definition.stored_key_suffix

    @property
    def arguments(self) -> dict[str, Any]:
        defaults = {name: parameter.default for name, parameter in self.definition.parameters.items()}
        return {name: value for name, value in defaults.items() if value is not None} | dict(self.explicit_arguments)

    @property
    def columns(self) -> frozenset[str]:
        list_columns = self.definition.list_columns
        columns = frozenset(list_columns(**self.arguments) if list_columns else ())
        if isinstance(formula := self.definition.formula, ReductionFormula):
            return columns.union(formula.by, *(metric.columns for metric in formula.metrics))
        return columns

    @property
    def group_columns(self) -> frozenset[str]:
        """The columns `by` of a reduction and of those nested in it."""
        if not isinstance(formula := self.definition.formula, ReductionFormula):
            return frozenset()
        return frozenset(formula.by).union(*(metric.group_columns for metric in formula.metrics))

    @property
    def innermost(self) -> BoundMetric:
        """The first metric that this one reduces, through all nested reductions, or else this one."""
        formula = self.definition.formula
        return formula.metrics[0].innermost if isinstance(formula, ReductionFormula) else self

    def resolve(self, target: TargetSpec) -> BoundMetric:
        """Return the metric that computes this one on `target`."""
        return self.definition.resolve(self, target).resolve(target) if self.definition.resolve else self

    @property
    def quantile_levels(self) -> frozenset[float]:
        metric = self.innermost
        list_levels = metric.definition.list_levels
        return frozenset(map(normalize_level, list_levels(**metric.arguments)) if list_levels else ())

    def compute(self, source: MomentSource | ClassCounts | MetricInput) -> Any:
        """Run the formula on the kind of `source` that it takes. A `MetricInput` is one group, and gives a float."""
        formula = self.definition.formula
        if isinstance(formula, ReductionFormula):
            raise TypeError(f"Only an evaluator can compute the reduction {self.key}.")
        if not (isinstance(formula, GroupedRowFormula) and isinstance(source, MetricInput)):
            return formula.compute(source, **self.arguments)
        result = formula.compute(source, np.array([0, len(source)]), **self.arguments)
        if math.isnan(value := float(result.values[0])):
            raise UndefinedMetricError(result.get_reason(0))
        return value

    @override
    def __hash__(self) -> int:
        return hash(self.key)


def make_fraction_parameter(default: float | None) -> Parameter:
    return Parameter(default, lambda value: 0 <= value <= 1, "a number from 0 to 1")


def make_positive_parameter(default: float) -> Parameter:
    return Parameter(default, lambda value: value > 0, "a number above 0")


def make_non_negative_parameter(default: float) -> Parameter:
    return Parameter(default, lambda value: value >= 0, "a number of 0 or more")


def make_integer_parameter(default: int, maximum: int) -> Parameter:
    description = f"a whole number from 1 to {maximum:,}"
    return Parameter(default, lambda value: value == int(value) and 1 <= value <= maximum, description)
