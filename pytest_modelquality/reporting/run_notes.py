"""The notes that say which training run a diagnosis or a plot describes."""

import math
from collections.abc import Sequence

from ..diagnostics.run_selection import RunSelection
from ..formatting import format_value


def describe_diagnosed_run(selection: RunSelection, labels: Sequence[str], baseline_run_count: int) -> str:
    """Return the observation that follows the causes. `labels` are empty or one per run of the model."""
    subject = f"run {labels[selection.run_index]} alone" if len(labels) > 1 else "the model"
    comparison = ", compared with a typical run of the baseline" if baseline_run_count > 1 else ""
    text = f"Causes, their evidence and the prediction errors describe {subject}{comparison}."
    values, outcome = selection.values, selection.outcome
    # A segment's values may describe single rows, and this text is posted in public.
    if len(values) > 1 and outcome and selection.is_public and all(map(math.isfinite, values)):
        metric = outcome.check.metric
        low, high, value = (
            format_value(value, metric.definition.is_percent)
            for value in (min(values), max(values), values[selection.run_index])
        )
        location = " in the worst segment" if selection.is_segment else ""
        text += f" Its {metric.key}{location} is {value}, and the {len(values)} runs range from {low} to {high}."
    return text


def describe_plotted_run(selection: RunSelection, labels: Sequence[str]) -> str:
    subject = f"run {labels[selection.run_index]}" if len(labels) > 1 else "one run of each model"
    return f"Plots of a check's segments show the mean over runs, and the other plots show {subject}."
