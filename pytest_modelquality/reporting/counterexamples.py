"""The counterexample of a failed model check. It shows a single row, so it belongs in `details`."""

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.metric_inputs import build_metric_inputs
from ..aggregation.segment_rows import select_segment_rows
from ..data.batch import CANDIDATE
from ..data.columns import Level
from ..formatting import count_distinguishing_digits, escape_unprintable, format_literal, format_number
from ..metrics.definition import BoundMetric
from ..metrics.perturbations import get_response
from ..metrics.probe_estimates import Counterexample, find_counterexample
from .worst_segments import SegmentOutcome


def describe_counterexample(metric: BoundMetric, segment: SegmentOutcome, evaluators: EvaluatorSet) -> str:
    """Describe the largest violation in `segment`, or return an empty string if it has none."""
    if evaluators.batch is None or segment.value is None:
        return ""
    segments = segment.scope_outcome.evaluator.segments
    rows = build_metric_inputs(select_segment_rows(evaluators.batch, segments, segment.segment_index))[CANDIDATE]
    if not (example := find_counterexample(metric.definition.name, rows, metric.arguments)):
        return ""
    batch, column = example.probe.batch, example.probe.get_feature(example.feature)
    row = f"row {example.row_index}"
    if batch.ids:
        row = f"the row with id {_format_value(batch.get_id_values()[example.row_index])}"
    before, after = (_format_value(column.get_value(donor)) for donor in example.donor_indices.tolist())
    change = f"changing {example.feature} from {before} to {after}"
    return escape_unprintable(f"For example, in {row}, {change} moves {_describe_outputs(example)}.")


def _format_value(value: Level) -> str:
    return "missing" if value is None else format_literal(value)


def _describe_outputs(example: Counterexample) -> str:
    target, output = example.probe.batch.target, example.output
    parts = []
    if target.is_classification and output.pred is not None and output.pred[0] != output.pred[1]:
        labels = (*target.classes.format_labels(), "another label")
        parts.append(f"the predicted class from {labels[output.pred[0]]} to {labels[output.pred[1]]}")
    if not (target.is_classification and output.score is None):
        if target.is_classification and (score := output.require_score()).ndim == 2:
            class_index = target.positive_index if target.has_two_labels else int(abs(score[1] - score[0]).argmax())
            subject, values = f"the score of {target.classes.format_label(class_index)}", score[:, class_index]
        else:
            subject, values = (
                "the prediction" if output.score is None else "the score",
                get_response(example.probe, output),
            )
        before, after = values.tolist()
        digits = count_distinguishing_digits(before, after, False)
        parts.append(f"{subject} from {format_number(before, digits)} to {format_number(after, digits)}")
    return " and ".join(parts)
