"""The decision for a feature cause, from the strongest evidence that there is: digests, `predict`, predictions."""

from typing import NamedTuple

import numpy as np

from ...checks.thresholds import compute_excess
from ...config.checks import OVERALL
from ...data.target import CLASSIFICATION_TASKS, REGRESSION_TASKS
from ...reasons import Reason
from ..context import DiagnosticContext
from ..counterfactuals import Repair
from ..findings import Finding
from .attribution import Attribution, is_feature_implicated
from .changed_columns import ColumnChanges, find_column_changes
from .descriptions import embed_pattern
from .digest_evidence import find_digest_cause
from .examination import Examination
from .probing import find_probed_cause, probe_features

_MIN_ROW_COUNT = 30
# A restored order proves these, and misaligned predictions would seem to ignore every feature.
_ROW_ORDER_PATTERNS = frozenset({"row_shift", "partial_row_shift", "reversed_rows", "sorted_rows"})
_MIN_PROBABILITY = 0.6  # Of preprocessing, or of any fault in the features.
_MIN_SYMPTOM_ODDS = 1.5  # Of a fault in the features against the one in the predictions.
_MIN_PLAUSIBLE_PROBABILITY = 0.1
# Merely weaker models often show these patterns. Each needs these odds against a weaker model.
_MIN_ODDS_BY_PATTERN = frozendict(regressed_segment=1.5, wrong_confidence=2.5)


class FeatureVerdict(NamedTuple):
    cause: Finding | None = None
    observations: tuple[Reason, ...] = ()
    demotion_code: str | None = None  # If set, the cause in the predictions becomes an observation with this code.


def search_features(context: DiagnosticContext, finding: Finding | None, repair: Repair | None) -> FeatureVerdict:
    """Search for a cause in the features. It would replace `finding`, the first in the predictions, with `repair`."""
    if (
        context.target.task not in REGRESSION_TASKS | CLASSIFICATION_TASKS
        or len(context) < _MIN_ROW_COUNT
        or not context.batch.features
        or (finding and finding.pattern.code in _ROW_ORDER_PATTERNS)
    ):
        return FeatureVerdict()
    has_regressed = context.baseline is not None or _is_stored_baseline_better(context)
    changes = find_column_changes(context) if has_regressed else ColumnChanges()
    if not (context.baseline or changes.names):
        return FeatureVerdict()
    examination = Examination(context, changes, finding, repair)
    if cause := find_digest_cause(examination):
        return FeatureVerdict(cause)
    verdict = FeatureVerdict()
    if attribution := examination.attribution:
        results = {} if examination.is_output_fault_certain else probe_features(examination, attribution)
        cause = find_probed_cause(examination, attribution, results) if results else None
        verdict = FeatureVerdict(cause) if cause else _evaluate_attribution(examination, attribution, bool(results))
        if finding and not verdict.demotion_code and _is_weaker_model_plausible(context, finding, attribution):
            verdict = verdict._replace(demotion_code="weaker_model_pattern")
    if changes.names and not verdict.cause:
        observation = Reason("changed_columns", {"features": changes.names})
        return verdict._replace(observations=(*verdict.observations, observation))
    return verdict


def _is_weaker_model_plausible(context: DiagnosticContext, finding: Finding, attribution: Attribution) -> bool:
    """The attribution describes all rows, so it is no evidence about a check that failed only in some segments."""
    min_odds = _MIN_ODDS_BY_PATTERN.get(finding.pattern.code)
    if min_odds is None or OVERALL not in context.evaluator.failed_scopes:
        return False
    return attribution.output_fault < min_odds * attribution.weaker_model


def _is_stored_baseline_better(context: DiagnosticContext) -> bool:
    """Return whether a violated check refers to the baseline, or the baseline's stored value would have met it."""
    stored_values = context.evaluator.inputs.baseline.stored_values
    for outcome in context.evaluator.violations.values():
        check, thresholds = outcome.check, outcome.scope_outcomes[0].thresholds
        stored_value = np.array(stored_values.get(check.metric.stored_key, np.nan))
        if check.requires_baseline or np.all(compute_excess(check, stored_value, thresholds) <= 0):
            return True
    return False


def _evaluate_attribution(examination: Examination, attribution: Attribution, is_probed: bool) -> FeatureVerdict:
    """Decide from the baseline's predictions. If `is_probed`, `predict` has cleared each single feature."""
    if attribution.preprocessing > _MIN_PROBABILITY:
        # Preprocessing affects all rows, so it cannot explain a regression that is confined to a segment.
        is_confined = examination.output_fault and examination.output_fault.segment_columns
        return FeatureVerdict(None if is_confined else examination.build_preprocessing_cause())
    probabilities = attribution.features
    index, pipeline_probability = int(probabilities.argmax()), probabilities.sum() + attribution.preprocessing
    demotion_code = "doubtful_cause" if pipeline_probability > _MIN_SYMPTOM_ODDS * attribution.output_fault else None
    if is_feature_implicated(examination.effects, attribution, index) and not is_probed:
        name = examination.effects.names[index]
        is_unused = attribution.unused[index] > attribution.changed[index]
        pattern = Reason("unused_feature", {"feature": name}) if is_unused else examination.describe_effect(name)
        if (cause := examination.build_cause(pattern, None)).counterfactual:
            return FeatureVerdict(cause)
        return FeatureVerdict(None, (embed_pattern("partial_feature", pattern),), demotion_code)
    names = examination.list_features(probabilities, probabilities > _MIN_PLAUSIBLE_PROBABILITY)
    if not (names and pipeline_probability > _MIN_PROBABILITY):
        return FeatureVerdict(demotion_code=demotion_code)
    observation = Reason("suspect_features", {"features": names, "is_probed": is_probed})
    return FeatureVerdict(None, (observation,), demotion_code)
