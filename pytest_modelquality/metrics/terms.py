"""The rows that a metric reads, and the per-row quantities that are derived from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, override

import numpy as np

from ..data.arrays import Array
from ..data.batch import ModelOutput
from ..data.columns import Column
from ..data.parallel import move_blocks, move_rows
from ..data.target import TargetSpec, normalize_level
from ..reasons import Reason

_REGRESSION_TARGET = TargetSpec()


class LazyColumns:
    """The features, roles and keys of some rows by name. Each is read on first use, because most never are."""

    def __init__(self, get_column: Callable[[str], Column]) -> None:
        self._get_column = get_column
        self._columns: dict[str, Column] = {}

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._get_column(name)
        return self._columns[name]

    def take(self, row_indices: Array | slice) -> LazyColumns:
        return LazyColumns(lambda name: self[name].take(row_indices))


_NO_COLUMNS = LazyColumns(frozendict[str, Column]().__getitem__)


class MetricInput:
    """The targets and one model's output, for rows that all have a positive weight.

    `rows[term]` computes a term once and caches it. `extra_roles` holds the further roles that users' metrics read.
    `columns` has those that `BoundMetric.columns` names, and `get_baseline()` returns the baseline's output.
    """

    def __init__(
        self,
        y: Array,
        output: ModelOutput,
        weight: Array | None = None,
        target: TargetSpec = _REGRESSION_TARGET,
        extra_roles: Mapping[str, Array] = frozendict(),
        columns: LazyColumns = _NO_COLUMNS,
        get_baseline: Callable[[], ModelOutput] = lambda: ModelOutput(None),
    ) -> None:
        self.y = y
        self.output = output
        self.weight = weight
        self.target = target
        self.extra_roles = extra_roles
        self.columns = columns
        self.get_baseline = get_baseline
        self._values_by_term_key: dict[str, Array] = {}

    @property
    def pred(self) -> Array:
        return self.output.require_pred()

    @property
    def score(self) -> Array:
        return self.output.require_score()

    def get_quantile(self, level: float) -> Array:
        """Return the model's quantile at `level` or, if it has no such column, its predictions."""
        levels, level = self.target.quantile_levels, normalize_level(level)
        return self.pred if self.output.score is None or level not in levels else self.score[:, levels.index(level)]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, term: Term) -> Array:
        if term.key not in self._values_by_term_key:
            self._values_by_term_key[term.key] = term.function(self, *term.arguments)
        return self._values_by_term_key[term.key]

    def take(self, row_indices: Array | slice) -> MetricInput:
        """Return the rows at `row_indices`."""
        return MetricInput(
            self.y[row_indices],
            self.output.map(lambda values: values[row_indices]),
            None if self.weight is None else self.weight[row_indices],
            self.target,
            {role: values[row_indices] for role, values in self.extra_roles.items()},
            self.columns.take(row_indices),
            lambda: self.get_baseline().map(lambda values: values[row_indices]),
        )

    def with_output(self, output: ModelOutput) -> MetricInput:
        """Return the same rows with another model's `output`."""
        return MetricInput(self.y, output, self.weight, self.target, self.extra_roles, self.columns, self.get_baseline)


class MovedInput(MetricInput):
    """The rows of `source`, each moved to its index in the permutation `positions`.

    Moving an array costs more than most terms, so only those that are read are moved, and a term is moved as a whole.
    """

    def __init__(self, source: MetricInput, positions: Array) -> None:
        self._source, self._positions, self._move = source, positions, partial(move_rows, positions=positions)
        self.weight = None if source.weight is None else self._move(source.weight)
        self.target = source.target
        self.extra_roles = {role: self._move(values) for role, values in source.extra_roles.items()}
        self.columns = LazyColumns(lambda name: source.columns[name].take(self._move(np.arange(len(source)))))
        self.get_baseline = lambda: source.get_baseline().map(self._move)
        self._values_by_term_key = {}

    def __getattr__(self, name: str) -> Any:
        """Set the attributes `y` and `output` on first use."""
        if name not in ("y", "output"):
            raise AttributeError(name)
        setattr(self, name, value := self._move(self._source.y) if name == "y" else self._source.output.map(self._move))
        return value

    @property
    @override
    def score(self) -> Array:
        return self[_SCORE]

    @override
    def __len__(self) -> int:
        return len(self._source)

    @override
    def __getitem__(self, term: Term) -> Array:
        if term.key not in self._values_by_term_key:
            self._values_by_term_key[term.key] = move_blocks(
                lambda block: self._source.take(block)[term], self._positions
            )
        return self._values_by_term_key[term.key]


def _get_score(rows: MetricInput) -> Array:
    return rows.score


def _get_target(rows: MetricInput) -> Array:
    return rows.y


@dataclass(frozen=True, order=True)
class Term:
    """One number per row: `function(rows, *arguments)`.

    Terms are compared, hashed and sorted by `key`, which is derived from the function and its arguments and is the
    same in every process. `function` must therefore be defined at module level.

    Attributes:
        domain: Why the term is undefined on the rows where it is NaN or infinite, if there can be such rows.
        example_values: Returns the values to show for such rows.
    """

    function: Callable[..., Array] = field(compare=False)
    arguments: tuple[float | str, ...] = field(default=(), compare=False)
    domain: Reason | None = field(default=None, compare=False)
    example_values: Callable[[MetricInput], Array] = field(default=_get_target, compare=False)
    key: str = field(init=False)

    def __post_init__(self) -> None:
        name = self.function.__qualname__
        if not name.isidentifier():
            raise TypeError(f"`function` must be defined at module level, got {name}.")
        object.__setattr__(self, "key", f"{self.function.__module__}.{name}{self.arguments}")


def mask_undefined(undefined_mask: Array, values: Array) -> Array:
    """Return `values` with NaN where `undefined_mask` is set."""
    return np.where(undefined_mask, np.nan, values) if undefined_mask.any() else values


def _negate_target(rows: MetricInput) -> Array:
    return -rows.y


def _compute_abs_target(rows: MetricInput) -> Array:
    return np.abs(rows.y)


def _get_prediction(rows: MetricInput) -> Array:
    return rows.pred


def _compute_error(rows: MetricInput) -> Array:
    return rows.pred - rows.y


def _compute_abs_error(rows: MetricInput) -> Array:
    return np.abs(rows[ERROR])


def _get_sample_weight(rows: MetricInput) -> Array:
    return np.ones(len(rows)) if rows.weight is None else rows.weight


_SCORE = Term(_get_score)
TARGET = Term(_get_target)
NEGATED_TARGET = Term(_negate_target)
ABS_TARGET = Term(_compute_abs_target)
PREDICTION = Term(_get_prediction)
ERROR = Term(_compute_error)
ABS_ERROR = Term(_compute_abs_error)
SAMPLE_WEIGHT = Term(_get_sample_weight)
