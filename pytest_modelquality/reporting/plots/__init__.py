"""Computation of the data for the plots of the HTML report. Its size does not depend on the row count."""

from collections.abc import Callable, Iterator

import numpy as np

from ...data.target import ALL_TASKS, CLASSIFICATION_TASKS, RANKING_TASKS, REGRESSION_TASKS, Task
from ...diagnostics.findings import Findings
from ...diagnostics.inputs import DiagnosticInputs
from ...formatting import format_count
from ..plot_data import Plot, PlotSet
from .confusion_matrix import iter_confusion_plots
from .context import PlotContext
from .feature import iter_feature_plots
from .forecasts import iter_forecast_plots
from .groups import iter_group_plots
from .ranking import iter_ranking_plots
from .regression import iter_regression_plots
from .row_shift import iter_row_shift_plots
from .scores import iter_score_plots
from .segments import iter_segment_plots

_TASKS_BY_BUILDER: dict[Callable[[PlotContext], Iterator[Plot]], frozenset[Task]] = {
    iter_group_plots: ALL_TASKS,
    iter_feature_plots: REGRESSION_TASKS | CLASSIFICATION_TASKS,
    iter_forecast_plots: REGRESSION_TASKS,
    iter_regression_plots: REGRESSION_TASKS,
    iter_confusion_plots: CLASSIFICATION_TASKS,
    iter_score_plots: CLASSIFICATION_TASKS,
    iter_ranking_plots: RANKING_TASKS,
    iter_row_shift_plots: ALL_TASKS,
    iter_segment_plots: ALL_TASKS,
}


@np.errstate(all="ignore")
def build_plot_data(inputs: DiagnosticInputs, findings: Findings) -> PlotSet:
    """Return the plots for the model's task. Those that show the likely cause come first, led by its segment's."""
    cause = next(iter(findings.causes), None)
    context = PlotContext(inputs, cause.kind, cause.conditions, cause.feature) if cause else PlotContext(inputs)
    builders = [builder for builder, tasks in _TASKS_BY_BUILDER.items() if context.batch.target.task in tasks]
    if context.batch.output_names:  # The other plots show one column.
        builders = [iter_segment_plots]
    plots = [plot for builder in builders for plot in builder(context)]
    plots.sort(key=lambda plot: (plot["shows_cause"], plot["shows_cause"] and plot["kind"] == "bars"), reverse=True)
    sample = inputs.sample
    row_counts = f"{len(sample.batch):,} of the {format_count(sample.population_size, 'row')}"
    note = "" if sample.is_complete else f"Plots marked “sample” are estimated from {row_counts}."
    return PlotSet(plots=plots, note=note)
