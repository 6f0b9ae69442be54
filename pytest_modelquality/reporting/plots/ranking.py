"""Ranking metrics by their cutoff k, for the model, the baseline and a random order."""

from collections.abc import Iterator

import numpy as np

from ...aggregation.requests import DUMMY
from ...data.batch import BASELINE, CANDIDATE, ModelKey
from ...metrics.ranking import SUMMARY_K, bind_metric, is_query_mean
from ...results import CauseKind
from ..plot_data import PlotRole, XYPlot
from .context import PlotContext
from .series import build_axis, build_series, build_xy_plot

_MAX_PLOT_COUNT = 3
_MAX_POINT_COUNT = 20
_CAUSE_KINDS = (CauseKind.REVERSED, CauseKind.SHUFFLED, CauseKind.CONSTANT)


def iter_ranking_plots(context: PlotContext) -> Iterator[XYPlot]:
    """Plot the checked metrics, violated ones first, then ndcg and recall. The values are those of all rows."""
    outcomes = sorted(context.inputs.outcomes, key=lambda outcome: not outcome.is_violated)
    metrics = [outcome.check.metric for outcome in outcomes if is_query_mean(outcome.check.metric)]
    names = list(dict.fromkeys([*(metric.definition.name for metric in metrics), "ndcg", "recall"]))
    ranked_rows = context.inputs.evaluators.rank_rows()
    if not ranked_rows.lists.relevant_counts.any():
        return
    max_checked_k = max((metric.arguments.get("k", 0) for metric in metrics), default=0)
    max_k = min(2 * max(max_checked_k, SUMMARY_K), int(ranked_rows.lists.sizes.max()))
    cutoffs = np.unique(np.linspace(1, max_k, _MAX_POINT_COUNT).round())
    models: list[tuple[ModelKey, PlotRole, str]] = [(DUMMY, "reference", "random order"), (CANDIDATE, "model", "model")]
    if context.batch.baseline:
        models.insert(1, (BASELINE, "baseline", "baseline"))
    for name in names[:_MAX_PLOT_COUNT]:
        all_series = [
            build_series(
                "line_with_points" if model == CANDIDATE else "line",
                role,
                label,
                cutoffs,
                [ranked_rows.compute_means(bind_metric(name, k), model).values[0] for k in cutoffs],
            )
            for model, role, label in models
        ]
        x_axis, y_axis = build_axis("k", 0, cutoffs), build_axis(name, 0, *(series["y"] for series in all_series))
        caption = "The mean over queries, if only the k rows with the highest scores count."
        plot = build_xy_plot(context, f"{name} by k", caption, x_axis, y_axis, all_series, _CAUSE_KINDS)
        plot["is_sampled"] = False
        yield plot
