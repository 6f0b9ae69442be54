"""Notes on a ranker's queries, and the table of the worst ones."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.grouping import group_rows
from ..aggregation.ranked_rows import RankedRows
from ..checks.outcomes import CheckOutcome
from ..config.checks import Scope
from ..data.batch import BASELINE, CANDIDATE
from ..diagnostics.error_tables import find_explained_outcome
from ..diagnostics.inputs import DiagnosticInputs
from ..formatting import format_literal, format_number, format_value
from ..metrics.ranking import select_query_metric
from ..results import TextTable

_MAX_WORST_QUERY_COUNT = 5


def iter_query_notes(evaluators: EvaluatorSet) -> Iterator[str]:
    """Yield notes on queries whose value does not depend on the model."""
    lists = evaluators.rank_rows().lists
    if empty_count := np.count_nonzero(lists.relevant_counts == 0):
        yield (
            f"{empty_count:,} of {len(lists):,} queries {'has' if empty_count == 1 else 'have'} no relevant row "
            "(y_true above 0). Such a query scores 0 with any model."
        )
    if (lists.sizes == 1).all():
        yield "Every query has one row, so no metric depends on the scores. Is query_id the right column?"
    elif (lists.relevant_counts == lists.sizes).all():
        yield (
            "Every row is relevant (y_true above 0), so no metric but ndcg depends on the scores. "
            "Set y_true to 0 in the rows that should not count, such as low ratings."
        )


def build_worst_query_table(inputs: DiagnosticInputs) -> TextTable | None:
    """List the queries of the failing check with the lowest values or, for a baseline check, the largest losses."""
    outcome, batch = find_explained_outcome(inputs.outcomes), inputs.evaluators.batch
    if batch is None:
        return None
    scope, metric = _get_worst_scope(outcome, batch.column_roles), select_query_metric([outcome.check.metric])
    grouped_rows = group_rows(batch, scope, inputs.model.bins)
    ranked_rows = RankedRows(grouped_rows)
    has_baseline = outcome.check.requires_baseline and batch.baseline is not None
    models = {metric.key: CANDIDATE, "baseline": BASELINE} if has_baseline else {metric.key: CANDIDATE}
    columns = [ranked_rows.compute_list_values(metric, model) for model in models.values()]
    lists, queries = ranked_rows.lists, grouped_rows.batch.keys["query_id"].take(ranked_rows.first_rows)
    losses = ((columns[1] if has_baseline else lists.relevant_counts > 0) - columns[0]).round(12)
    id_ranks = queries.compute_sort_keys()
    list_indices = np.lexsort((id_ranks, -lists.relevant_counts, -losses))[:_MAX_WORST_QUERY_COUNT]
    rows = tuple(
        (
            format_literal(queries.get_value(index)),
            format_number(int(lists.sizes[index])),
            format_number(int(lists.relevant_counts[index])),
            *(format_value(float(values[index]), False, 3) for values in columns),
        )
        for index in list_indices[losses[list_indices] > 0].tolist()
    )
    title = f"Worst queries{scope.filter_suffix}"
    return TextTable(("query_id", "rows", "relevant", *models), rows, title) if rows else None


def _get_worst_scope(outcome: CheckOutcome, column_roles: Mapping[str, str]) -> Scope:
    """Return the scope without `per` that has the rows of the check's worst segment, unless that is one query."""
    scope = outcome.check.scope.ungrouped
    # Among equal statuses, prefer the scope of all rows.
    worst = max(
        outcome.scope_outcomes,
        key=lambda scoped: (scoped.segment_statuses.max(), not scoped.evaluator.scope.per),
        default=None,
    )
    if worst is None or "query_id" in (column_roles.get(name, name) for name in worst.evaluator.scope.per):
        return scope
    segment_index = int(np.lexsort((np.nan_to_num(worst.excess), worst.segment_statuses))[-1])
    return Scope(worst.evaluator.segments.get_row_filter(segment_index))
