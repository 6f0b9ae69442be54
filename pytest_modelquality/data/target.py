"""The type of the target: the task, the classes and the layout of the scores."""

from __future__ import annotations  # Otherwise the fields of a record resolve their lazy imports.

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Literal

from .arrays import Array
from .columns import Level
from .label_encoding import LabelEncoding
lazy from .history import History

type TaskFamily = Literal["regression", "classification", "ranking"]

FORECAST_ROLES = ("series_id", "cutoff", "time")  # Stored row ids depend on this order.
# The keys that a forecast's roles imply.
HORIZON_KEY, WINDOW_KEY, TIME_BLOCK_KEY = "horizon", "(window)", "(time block)"
INTERNAL_KEYS = frozenset({WINDOW_KEY, TIME_BLOCK_KEY})
MEDIAN_LEVEL = 0.5


class Task(Enum):
    """The kind of prediction problem. A task is binary if its targets have at most two classes."""

    REGRESSION = auto()
    BINARY = auto()
    MULTICLASS = auto()
    RANKING = auto()

    @property
    def family(self) -> TaskFamily:
        """The name of the task in the configuration, the JSON report and stored baselines."""
        match self:
            case Task.REGRESSION:
                return "regression"
            case Task.BINARY | Task.MULTICLASS:
                return "classification"
            case Task.RANKING:
                return "ranking"


ALL_TASKS = frozenset(Task)
REGRESSION_TASKS = frozenset({Task.REGRESSION})
CLASSIFICATION_TASKS = frozenset({Task.BINARY, Task.MULTICLASS})
RANKING_TASKS = frozenset({Task.RANKING})


class ScoreLayout(Enum):
    """The shape of a classifier's scores."""

    NONE = auto()
    VECTOR = auto()  # Shape (rows,): the score of the positive class.
    MATRIX = auto()  # Shape (rows, classes).


def get_score_layout(score: Array | None) -> ScoreLayout:
    if score is None:
        return ScoreLayout.NONE
    return ScoreLayout.VECTOR if score.ndim == 1 else ScoreLayout.MATRIX


def normalize_level(level: float) -> float:
    """Round a quantile level, so that (1 - 0.8) / 2 and a float32 0.1 are both 0.1."""
    return round(level, 7)


@dataclass(frozen=True)
class TargetSpec:
    """The target's type. The default is regression.

    Attributes:
        label_encoding: The classes, or None for regression. `classes` is the same value, without None.
        score_width: 0 without scores, 1 for a vector, else the number of columns of the matrix.
        is_ranking: The targets are relevances, and the scores order the rows of each query.
        output_names: The names of several outputs or labels, if any. The other attributes describe each of them.
        quantile_levels: For regression, the sorted level of each column of the score matrix.
        is_forecast: The targets are numbers, and the rows have `series_id` or `time`.
        history: A forecast's earlier targets.
    """

    label_encoding: LabelEncoding | None = None
    score_width: int = 0
    is_ranking: bool = False
    output_names: tuple[Level, ...] = ()
    quantile_levels: tuple[float, ...] = ()
    is_forecast: bool = False
    history: History | None = None

    @cached_property
    def task(self) -> Task:
        if self.label_encoding is None:
            return Task.RANKING if self.is_ranking else Task.REGRESSION
        return Task.BINARY if self.label_encoding.is_binary else Task.MULTICLASS

    @property
    def is_multilabel(self) -> bool:
        return bool(self.output_names) and self.is_classification

    @property
    def output_key(self) -> str:
        """The column by which a scope selects among `output_names`."""
        return "label" if self.is_classification else "output"

    @property
    def is_classification(self) -> bool:
        return self.label_encoding is not None

    @property
    def score_layout(self) -> ScoreLayout:
        return {0: ScoreLayout.NONE, 1: ScoreLayout.VECTOR}.get(self.score_width, ScoreLayout.MATRIX)

    @property
    def classes(self) -> LabelEncoding:
        """The classes of a classification task. Reading them for regression is a programming error."""
        if self.label_encoding is None:
            raise TypeError("A regression target has no classes.")
        return self.label_encoding

    @property
    def history_digest(self) -> str | None:
        return self.history.digest if self.history else None

    def require_history(self) -> History:
        """Return `history`, which the caller knows to be present."""
        if self.history is None:
            raise TypeError("The target has no history.")
        return self.history

    @property
    def class_count(self) -> int:
        """The number of class indices, including labels that are only predicted; 0 for regression."""
        return 0 if self.label_encoding is None else len(self.label_encoding.names)

    @property
    def has_two_labels(self) -> bool:
        """Whether the class indices are exactly 0 and 1. A binary task has more if a model predicts a third label."""
        return self.class_count == 2

    @property
    def positive_index(self) -> int:
        """The index of the positive class, which defaults to the second class if none is set."""
        return 1 if self.classes.positive is None else self.classes.positive
