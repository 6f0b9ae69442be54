"""The types of a parsed check."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ..data.arrays import Array
from ..data.date_parts import parse_date_part
from ..exceptions import ModelQualityError
from ..formatting import escape_unprintable
from ..metrics.definition import BoundMetric

type Operator = Literal["<=", ">=", "<", ">"]

OPERATORS: frozendict[str, Operator] = frozendict({"<=": "<=", ">=": ">=", "<": "<", ">": ">", "≤": "<=", "≥": ">="})
MIRRORED_OPERATORS: frozendict[str, Operator] = frozendict({"<=": ">=", ">=": "<=", "<": ">", ">": "<"})
BUILT_IN_REFERENCES = ("baseline", "dummy")
_UNQUOTED_LITERAL = re.compile(r"[\w.+/-]+( [\w.+/-]+)*")
_KEYWORD = re.compile(r"(?i)(^| )(and|or|per|where|anywhere|is)\b| not$")


class CheckSyntaxError(ModelQualityError):
    """An invalid check or number. `correction` is the text that was probably intended, if that is evident."""

    def __init__(self, summary: str, code: str = "", correction: str | None = None, **parameters: Any) -> None:
        super().__init__(summary, code=code, **parameters)
        self.correction = correction


def quote_literal(text: str) -> str:
    """Return a column name or value as it must be written in a check."""
    if _UNQUOTED_LITERAL.fullmatch(text) and not _KEYWORD.search(text):
        return text
    return '"' + escape_unprintable(text.replace("\\", "\\\\")).replace('"', '\\"') + '"'


def quote_column(name: str) -> str:
    """Return a column name or a date part as it must be written in a check."""
    part = parse_date_part(name)
    if part and name == f"{part.unit}({part.source})":
        return f"{part.unit}({quote_literal(part.source)})"
    return quote_literal(name)


class Condition(NamedTuple):
    """One comparison of a `where` filter. With `=` or `!=`, a `value` of None tests for missing values."""

    column: str
    operator: str
    value: str | None
    members: tuple[str, ...] = ()  # The listed values of the operators `in` and `not in`, which have no `value`.

    def __str__(self) -> str:
        column = quote_column(self.column)
        if self.members:
            return f"{column} {self.operator} ({', '.join(map(quote_literal, self.members))})"
        if self.value is None:
            return f"{column} is {'missing' if self.operator == '=' else 'not missing'}"
        return f"{column} {self.operator} {quote_literal(self.value)}"


class Scope(NamedTuple):
    """The rows that a check covers, and how they are grouped into segments."""

    where: tuple[Condition, ...] = ()
    per: tuple[str, ...] = ()
    anywhere: bool = False
    is_per_value: bool = False  # With `anywhere` and `per`: one segment per integer, in addition to the column's bins.
    by: tuple[str, ...] = ()  # With `anywhere`: the columns of `per` that a reduction added.

    def bins_integers(self, name: str) -> bool:
        """Return whether the column `name` is binned if it has many distinct integers, as fractions always are."""
        return self.anywhere and not self.is_per_value and name not in self.by

    def subdivide(self, names: tuple[str, ...]) -> Scope:
        """Return the scope whose segments are those of this one, divided by the columns `names`."""
        added_names = tuple(name for name in names if name not in self.per)
        return self._replace(per=self.per + added_names, by=self.by + added_names if self.anywhere else ())

    @property
    def columns(self) -> set[str]:
        return {*self.per, *(condition.column for condition in self.where)}

    @property
    def ungrouped(self) -> Scope:
        """The same rows as one segment."""
        return Scope(self.where)

    @property
    def filter_text(self) -> str:
        return " and ".join(map(str, self.where))

    @property
    def filter_suffix(self) -> str:
        """The `where` clause with a leading space, or an empty string without a filter."""
        return f" where {self.filter_text}" if self.where else ""


OVERALL = Scope()


class Amount(NamedTuple):
    value: float  # A percentage is held as a fraction.
    is_percent: bool


class Limit(NamedTuple):
    """A fixed `amount`, or the value of `reference` with an offset `amount` or a `factor`."""

    reference: str | None  # "baseline", "dummy", or a name under the setting `references`.
    amount: float = 0
    is_percent: bool = False  # With a reference, `amount` is then a fraction of the reference's magnitude.
    factor: float = 1

    def compute_thresholds(self, references: Array) -> Array:
        """Return the limit for each value of the reference."""
        return references * self.factor + (self.amount * abs(references) if self.is_percent else self.amount)


@dataclass(frozen=True, kw_only=True)
class _CheckFields:
    text: str
    metric: BoundMetric
    scope: Scope = OVERALL
    is_gating: bool = True  # False under `warn`.
    line: int | None = None
    id: str = ""


@dataclass(frozen=True, kw_only=True)
class ThresholdCheck(_CheckFields):
    """A comparison of a metric with a limit, such as `mae <= baseline + 5%`."""

    operator: Operator
    limit: Limit

    @property
    def reference(self) -> str | None:
        return self.limit.reference

    @property
    def requires_baseline(self) -> bool:
        return self.reference == "baseline" or self.metric.definition.reads_baseline

    @property
    def requires_baseline_rows(self) -> bool:
        """Whether the baseline's stored overall value is not enough."""
        return self.metric.definition.reads_baseline or (self.requires_baseline and self.scope != OVERALL)

    @property
    def is_upper_bound(self) -> bool:
        return self.operator in ("<", "<=")

    @property
    def is_strict(self) -> bool:
        return self.operator in ("<", ">")

    @property
    def is_leak_guard(self) -> bool:
        """Whether the check fails a model that is too good."""
        return self.metric.definition.better == ("higher" if self.is_upper_bound else "lower")


@dataclass(frozen=True, kw_only=True)
class RegressionCheck(_CheckFields):
    """`METRIC does not regress`: a statistical comparison with the baseline on the same rows."""

    margin: Amount | None = None  # From `by more than X`. It replaces the model's `margin`.

    reference = "baseline"
    requires_baseline = True
    requires_baseline_rows = True
    is_leak_guard = False

    @property
    def is_upper_bound(self) -> bool:
        return self.metric.definition.better != "higher"


type Check = ThresholdCheck | RegressionCheck
