"""The interface of a detector, and the candidate cause that it returns."""

from collections.abc import Callable, Set
from enum import IntEnum, auto
from typing import NamedTuple

from ..config.checks import Condition
from ..data.target import Task
from ..reasons import Reason
from ..results import CauseKind
from .context import DiagnosticContext
from .counterfactuals import Repair

# The fraction of a failed check's excess that a repair must remove.
DEFAULT_RECOVERY = 0.6
LOW_RECOVERY = 0.5  # For a pattern that is unambiguous by itself. With less, it is an observation.
FULL_RECOVERY = 1.0  # Every violated check must pass.


class Stage(IntEnum):
    """The search stops at the first stage with a cause, because later detectors would misinterpret its pattern."""

    CONSTANT = auto()
    ROW_SHIFT = auto()
    LABELS = auto()
    ROW_ORDER = auto()
    VALUES = auto()
    INTERVALS = auto()  # A fault in the point predictions also lowers the coverage.


class CandidateCause(NamedTuple):
    """A detected pattern. It becomes a cause if it has no repair, or if its repair achieves `min_recovery`."""

    pattern: Reason | None = None  # None for a mere observation, which only suppresses candidates that fit worse.
    repair: Repair | None = None
    min_recovery: float = DEFAULT_RECOVERY
    fit_error: float = 0  # Within a stage, the lowest is tested first.
    segment: tuple[Condition, ...] = ()
    observation: Reason | None = None  # Reported if no cause is found.


class Detector(NamedTuple):
    kind: CauseKind
    stage: Stage
    tasks: Set[Task]
    detect: Callable[[DiagnosticContext], CandidateCause | None]
    precondition: Callable[[DiagnosticContext], bool] = lambda _: True
    can_rule_out: bool = True  # Whether `kind` is reported as ruled out when nothing is detected.

    def is_applicable(self, context: DiagnosticContext) -> bool:
        return context.target.task in self.tasks and self.precondition(context)
