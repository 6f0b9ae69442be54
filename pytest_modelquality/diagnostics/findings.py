"""The structured output of the diagnosis. `reporting.causes` formats it as text."""

from collections.abc import Mapping
from typing import NamedTuple

from ..config.checks import Check, Condition
from ..data.arrays import Array
from ..data.batch import PredictionBatch
from ..data.label_encoding import LabelEncoding
from ..metrics.definition import BoundMetric
from ..reasons import Reason
from ..results import CauseKind, Status


class CheckCounterfactual(NamedTuple):
    """The outcome that one check would have with a repair applied."""

    check: Check
    is_violated: bool  # The check is among the violations that the diagnosis explains.
    actual_status: Status
    status: Status | None  # None if the sample is not representative for this check.
    value: float  # In the worst segment. NaN if it is unknown, or if the check is not violated.
    threshold: float


class Counterfactual(NamedTuple):
    """A repair of the predictions, and its effect on every check."""

    repair: Reason
    checks: tuple[CheckCounterfactual, ...]
    sample_size: int | None  # None if all rows were evaluated.
    tradeoff: Reason | None


class Finding(NamedTuple):
    """A likely cause."""

    kind: CauseKind
    pattern: Reason = Reason("")  # What the detector observed.
    counterfactual: Counterfactual | None = None  # None if this cause has no repair.
    segment: tuple[Condition, ...] = ()
    row_filter: tuple[Condition, ...] = ()  # A failed check's `where`, if the cause holds only in those rows.
    feature: str | None = None  # The column that a cause of the kind `feature` names.
    evidence: Reason | None = None  # Evidence other than `counterfactual`.

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """The conditions that select the affected rows; empty for all rows."""
        return self.segment or self.row_filter


class Findings(NamedTuple):
    causes: tuple[Finding, ...] = ()  # Best fit first.
    observations: tuple[Reason, ...] = ()  # Without a cause: what was ruled out, and patterns that are not causes.


class WorstRows(NamedTuple):
    """The rows with the largest losses among those that match `row_filter`, worst first."""

    batch: PredictionBatch
    row_filter: tuple[Condition, ...]
    is_exact: bool  # False if rows outside the sample may be worse.
    metric: BoundMetric
    losses: Array | None  # The metric's loss on each row, if that is not the absolute error.
    is_paired: bool  # The rows are ranked by the increase of their loss over the baseline's.


class Confusions(NamedTuple):
    """The confusion matrix of the rows that match `row_filter`."""

    classes: LabelEncoding
    counts: Mapping[tuple[int, int], float]  # By true and predicted class index. Empty cells are absent.
    row_filter: tuple[Condition, ...]
