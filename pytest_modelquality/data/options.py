"""The settings that control how predictions are read."""

from collections.abc import Mapping
from typing import NamedTuple

from .columns import Level
from .target import TaskFamily


class ReferenceColumns(NamedTuple):
    """The columns with a named reference's outputs: either `inferred`, or those of the two roles."""

    inferred: tuple[str, ...] = ()  # Their values determine the role.
    y_pred: tuple[str, ...] = ()
    y_score: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.inferred, *self.y_pred, *self.y_score)


class InputOptions(NamedTuple):
    columns: Mapping[str, tuple[str, ...]] = frozendict()  # The column, or columns, of each role.
    task: TaskFamily | None = None
    positive: str | None = None
    threshold: float | None = None
    classes: tuple[Level, ...] | None = None
    date_format: str | None = None  # A `strptime` format for dates that are written as text.
    decimal: str | None = None  # The decimal separator of text files: "." or ",".
    encoding: str = "utf-8"  # The encoding of text files.
    declared_task: str | None = None  # The setting `task`, if it was given. `task` may also follow from the checks.
    quantile_levels: Mapping[str, tuple[float, ...]] = frozendict()  # By role, the level of each of its `columns`.
    has_outputs: bool = True  # False for a file of targets only.
    references: Mapping[str, ReferenceColumns] = frozendict()

    @property
    def reference_columns(self) -> set[str]:
        return {name for reference in self.references.values() for name in reference.names}
