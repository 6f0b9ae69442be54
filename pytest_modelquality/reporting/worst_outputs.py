"""The table of the worst outputs or labels."""

from ..diagnostics.error_tables import find_explained_outcome
from ..diagnostics.inputs import DiagnosticInputs
from ..diagnostics.output_ranking import rank_outputs
from ..formatting import format_number, format_optional_value
from ..results import TextTable

_MAX_WORST_OUTPUT_COUNT = 5


def build_worst_output_table(inputs: DiagnosticInputs) -> TextTable | None:
    """List the outputs of the failing check with the worst values or, for a baseline check, the worst changes."""
    check, target = find_explained_outcome(inputs.outcomes).check, inputs.evaluators.schema.target
    ranking = rank_outputs(inputs.evaluators[check.scope.ungrouped], check.metric, check.requires_baseline)
    if len(ranking.names) < 2:
        return None
    indices, is_percent = ranking.order[:_MAX_WORST_OUTPUT_COUNT], ranking.metric.definition.is_percent
    columns = {target.output_key: [ranking.names[index] for index in indices]}
    if target.is_multilabel:
        positives = ranking.evaluator.count_classes().actual_positives[indices, 1]
        name = "positive weight" if inputs.evaluators.schema.is_weighted else "positive rows"
        columns[name] = list(map(format_number, positives.tolist()))
    for name, values in ((ranking.metric.key, ranking.values), ("baseline", ranking.baseline_values)):
        if values is not None:
            columns[name] = [format_optional_value(value, is_percent) for value in values[indices].tolist()]
    title = f"Worst {target.output_key}s{check.scope.filter_suffix}"
    return TextTable(tuple(columns), tuple(zip(*columns.values(), strict=True)), title, is_heading_implied=True)
