"""The inputs that all plot builders share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...aggregation.conditions import match_rows
from ...config.checks import Condition
from ...data.arrays import Array
from ...data.batch import PredictionBatch
from ...diagnostics.inputs import DiagnosticInputs
from ...results import CauseKind
from ..plot_data import PlotRole


@dataclass(frozen=True)
class PlotContext:
    """The sampled rows, and the likely cause that the plots highlight.

    Attributes:
        cause_kind: None if no check was violated or no cause was found.
        cause_conditions: The conditions that select the affected rows. Empty if the cause affects all rows.
        cause_feature: The feature that the cause names.
    """

    inputs: DiagnosticInputs
    cause_kind: CauseKind | None = None
    cause_conditions: tuple[Condition, ...] = ()
    cause_feature: str | None = None

    @property
    def is_sampled(self) -> bool:
        return not self.inputs.sample.is_complete

    @cached_property
    def batch(self) -> PredictionBatch:
        """The sample, weighted to represent all rows."""
        return self.inputs.sample.to_weighted_batch()

    @cached_property
    def weights(self) -> Array:
        """The weights of `batch`, normalized to sum to 1."""
        # Dividing by the maximum first prevents the sum from overflowing.
        weights = np.ones(len(self.batch)) if self.batch.weight is None else self.batch.weight / self.batch.weight.max()
        return np.asarray(weights / weights.sum())

    @cached_property
    def cause_mask(self) -> Array:
        """The rows of `batch` that `cause_conditions` select, or no row if there are no conditions."""
        row_mask = np.full(len(self.batch), bool(self.cause_conditions))
        for condition in self.cause_conditions:
            row_mask &= match_rows(self.batch, condition)
        return row_mask

    def get_role(self, kind: CauseKind, default: PlotRole = "trend") -> PlotRole:
        """Return the role of a series that is always drawn, and is highlighted if the cause is of this `kind`."""
        return "cause" if self.cause_kind is kind else default
