"""The search for the cause of a failure with several outputs or labels.

The one-column detectors examine the worst outputs one at a time. Repairs of one kind are tested together, on the checks
of the whole model, because a fault that all outputs share is not fixed by repairing one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy

import numpy as np

from ..config.checks import Check, Condition
from ..data.arrays import Array
from ..data.batch import ModelOutput
from ..data.cells import select_output
from ..formatting import format_literal
from ..reasons import Reason
from ..results import MIN_PUBLIC_ROW_COUNT, CauseKind
from .candidates import DEFAULT_RECOVERY, CandidateCause, Stage
from .context import DiagnosticContext
from .counterfactuals import CounterfactualEvaluator, Repair
from .detectors import run_detectors
from .detectors.output_order import iter_output_order_candidates
from .diagnosis import is_effective
from .error_tables import find_explained_outcome
from .findings import Finding, Findings
from .inputs import DiagnosticInputs
from .output_ranking import rank_outputs

_MAX_EXAMINED_OUTPUT_COUNT = 20
_MIN_ROW_COUNT = 20
# The search for a threshold evaluates the checks itself, on one column.
_EXCLUDED_KINDS = frozenset({CauseKind.THRESHOLD})


@np.errstate(all="ignore")
def find_output_causes(inputs: DiagnosticInputs) -> Findings:
    evaluator = CounterfactualEvaluator(inputs)
    batch = evaluator.batch
    if not evaluator.violations or len(batch) < _MIN_ROW_COUNT:
        return Findings()
    for candidate in iter_output_order_candidates(batch):
        if candidate.pattern and candidate.repair and is_effective(evaluator, candidate.repair, candidate.min_recovery):
            counterfactual = evaluator.build_counterfactual(candidate.repair)
            return Findings((Finding(CauseKind.OUTPUT_ORDER, candidate.pattern, counterfactual),))

    outcome = find_explained_outcome(list(evaluator.violations.values()))
    baseline = batch.baseline if outcome.check.requires_baseline else None
    contexts = dict(_iter_output_contexts(evaluator, outcome.check))
    examined_count = len(contexts)
    for stage in Stage:
        candidates_by_kind: defaultdict[CauseKind, dict[int, CandidateCause]] = defaultdict(dict)
        for index, context in list(contexts.items()):
            best_candidates = list(run_detectors(context, stage, _EXCLUDED_KINDS).items())[:1]
            for kind, candidate in best_candidates:
                if candidate.pattern:
                    candidates_by_kind[kind][index] = candidate
                    del contexts[index]  # Later detectors would misinterpret the pattern.
        for kind, candidates in candidates_by_kind.items():
            if findings := _test_candidates(evaluator, baseline, kind, candidates, examined_count):
                return findings
    return Findings()


def _iter_output_contexts(evaluator: CounterfactualEvaluator, check: Check) -> Iterator[tuple[int, DiagnosticContext]]:
    """Yield the index and the one-column context of the worst outputs of `check`."""
    inputs, batch = evaluator.inputs, evaluator.batch
    ranking = rank_outputs(inputs.evaluators[check.scope.ungrouped], check.metric, check.requires_baseline)
    indices = {format_literal(name): index for index, name in enumerate(batch.output_names)}
    for rank in ranking.order[:_MAX_EXAMINED_OUTPUT_COUNT].tolist():
        index, view = indices[ranking.names[rank]], copy(evaluator)
        view.batch = select_output(batch, index)
        # The stored values are means over all outputs.
        view.inputs = inputs._replace(baseline=inputs.baseline._replace(stored_values=frozendict()))
        if batch.target.is_multilabel and np.bincount(view.batch.y, minlength=2).min() < MIN_PUBLIC_ROW_COUNT:
            continue
        yield index, DiagnosticContext(view.batch, view.batch.baseline if check.requires_baseline else None, view)


def _test_candidates(
    evaluator: CounterfactualEvaluator,
    baseline: ModelOutput | None,
    kind: CauseKind,
    candidates: Mapping[int, CandidateCause],
    examined_count: int,
) -> Findings | None:
    """Return the pattern of the worst output in `candidates` if their faults together explain the failure."""
    batch, first = evaluator.batch, next(iter(candidates.values()))
    key, names = batch.target.output_key, [format_literal(batch.output_names[index]) for index in candidates]
    counterfactual = None
    if first.repair:
        repairs = {index: candidate.repair for index, candidate in candidates.items() if candidate.repair}
        output = _replace_columns(batch.candidate, {index: repair.output for index, repair in repairs.items()})
        row_masks = [repair.row_mask for repair in repairs.values() if repair.row_mask is not None]
        reason = first.repair.reason
        if len(repairs) > 1:
            reason = Reason("repair_outputs", {"repair": reason, "key": key, "count": len(repairs)})
        repair = Repair(reason, output, np.logical_and.reduce(row_masks) if row_masks else None, first.repair.tradeoff)
        if not is_effective(evaluator, repair, first.min_recovery):
            return None
        counterfactual = evaluator.build_counterfactual(repair)
    elif not _explains_failure(evaluator, baseline, list(candidates), examined_count):
        return None
    selection = (Condition(key, "=", names[0]),)
    finding = Finding(kind, first.pattern or Reason(""), counterfactual, first.segment, selection)
    observation = Reason("shared_pattern", {"key": key, "names": names[1:], "is_plural": len(names) > 2})
    return Findings((finding,), (observation,) if len(names) > 1 else ())


def _explains_failure(
    evaluator: CounterfactualEvaluator, baseline: ModelOutput | None, indices: list[int], examined_count: int
) -> bool:
    """Return whether the failure is in the outputs at `indices`, whose pattern has no repair of its own."""
    batch = evaluator.batch
    if baseline:
        columns = {index: baseline.map(lambda values, index=index: values[:, index]) for index in indices}
        return evaluator.compute_recovery(_replace_columns(batch.candidate, columns)) >= DEFAULT_RECOVERY
    if 2 * len(indices) > examined_count:
        return True
    if batch.target.is_multilabel:  # A model that ignores a rare label is common, and is no fault of the pipeline.
        return False
    # The other outputs' accuracy is unattainable for a target that is mostly noise, so half of the error must suffice.
    pred = batch.candidate.require_pred()
    columns = {index: ModelOutput((pred[:, index] + batch.y[:, index]) / 2) for index in indices}
    return evaluator.compute_recovery(_replace_columns(batch.candidate, columns)) >= DEFAULT_RECOVERY


def _replace_columns(output: ModelOutput, columns: Mapping[int, ModelOutput]) -> ModelOutput:
    """Return a copy of `output` with the one-column outputs of `columns`, by output index."""

    def replace_arrays(matrix: Array | None, replacements: Mapping[int, Array | None]) -> Array | None:
        if matrix is not None:
            matrix = matrix.copy()
            for index, values in replacements.items():
                matrix[:, index] = matrix[:, index] if values is None else values
        return matrix

    pred = replace_arrays(output.pred, {index: column.pred for index, column in columns.items()})
    return ModelOutput(pred, replace_arrays(output.score, {index: column.score for index, column in columns.items()}))
