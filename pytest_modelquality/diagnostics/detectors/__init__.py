"""The list of detectors, and the function that runs one stage of them."""

from collections.abc import Collection
from functools import partial

from ...data.target import ALL_TASKS, CLASSIFICATION_TASKS, RANKING_TASKS, REGRESSION_TASKS, Task
from ...reasons import Reason
from ...results import CauseKind
from ..candidates import CandidateCause, Detector, Stage
from ..context import DiagnosticContext
from . import calibration, constant, extremes, forecasts, labels, ranking, row_order, segment, threshold, transforms

_MIN_SEGMENT_PATTERN_ROW_COUNT = 20
_ROW_LOSS_TASKS = REGRESSION_TASKS | CLASSIFICATION_TASKS  # A ranker has a loss only per query.


def run_detectors(
    context: DiagnosticContext, stage: Stage, excluded_kinds: Collection[CauseKind] = ()
) -> dict[CauseKind, CandidateCause]:
    """Return the candidates that the detectors of `stage` find, by kind, best fit first."""
    candidates = {}
    for detector in DETECTORS:
        is_selected = detector.stage == stage and detector.kind not in excluded_kinds
        if is_selected and detector.is_applicable(context) and (candidate := detector.detect(context)):
            candidates[detector.kind] = candidate
    return dict(sorted(candidates.items(), key=lambda item: item[1].fit_error))


def _find_segment_pattern(context: DiagnosticContext) -> Reason | None:
    """Return the best-fitting pattern within a segment, whose rows are those of `context`."""
    if len(context) < _MIN_SEGMENT_PATTERN_ROW_COUNT:
        return None
    # Rows that were selected for their errors always appear miscalibrated, and often appear shuffled.
    excluded_kinds = {CauseKind.SEGMENT, CauseKind.MISCALIBRATED}
    if context.baseline is None:
        excluded_kinds.add(CauseKind.SHUFFLED)
    for stage in Stage:
        if candidates := run_detectors(context, stage, excluded_kinds):
            return next(iter(candidates.values())).pattern
    return None


# In order of stage. Within a stage, the order breaks ties in `fit_error`.
DETECTORS = (
    Detector(CauseKind.CONSTANT, Stage.CONSTANT, _ROW_LOSS_TASKS, constant.detect_constant_output),
    Detector(CauseKind.CONSTANT, Stage.CONSTANT, RANKING_TASKS, ranking.detect_tied_scores),
    # In lists that are sorted by relevance, a reversed order would look like a row shift.
    Detector(CauseKind.REVERSED, Stage.CONSTANT, RANKING_TASKS, ranking.detect_reversed_ranking),
    Detector(CauseKind.LAG, Stage.ROW_SHIFT, REGRESSION_TASKS, forecasts.detect_lag, forecasts.can_lag),
    Detector(
        CauseKind.ROW_SHIFT,
        Stage.ROW_SHIFT,
        ALL_TASKS,
        row_order.detect_row_shift,
        precondition=lambda context: not forecasts.is_time_series(context),
    ),
    Detector(
        CauseKind.FLIPPED,
        Stage.LABELS,
        {Task.BINARY},
        labels.detect_flipped_classes,
        precondition=lambda context: context.target.class_count > 1,
    ),
    Detector(
        CauseKind.LABEL_SWAP,
        Stage.LABELS,
        CLASSIFICATION_TASKS,
        labels.detect_label_swap,
        precondition=lambda context: not context.target.has_two_labels,
    ),
    Detector(CauseKind.SHUFFLED, Stage.ROW_ORDER, _ROW_LOSS_TASKS, row_order.detect_shuffled_rows),
    Detector(
        CauseKind.SEGMENT,
        Stage.ROW_ORDER,
        RANKING_TASKS,
        partial(ranking.detect_reranked_segment, find_pattern=_find_segment_pattern),
        precondition=lambda context: bool(context.batch.features) and context.baseline is not None,
    ),
    Detector(
        CauseKind.MISCALIBRATED,
        Stage.VALUES,
        CLASSIFICATION_TASKS,
        calibration.detect_miscalibration,
        precondition=lambda context: context.candidate.score is not None,
    ),
    Detector(CauseKind.SHUFFLED, Stage.VALUES, RANKING_TASKS, ranking.detect_random_ranking, can_rule_out=False),
    Detector(CauseKind.CLIPPED, Stage.VALUES, REGRESSION_TASKS, extremes.detect_clipping),
    Detector(CauseKind.OUTLIERS, Stage.VALUES, REGRESSION_TASKS, extremes.detect_outliers, forecasts.has_one_scale),
    Detector(
        CauseKind.SEGMENT,
        Stage.VALUES,
        _ROW_LOSS_TASKS,
        partial(segment.detect_regressed_segment, find_pattern=_find_segment_pattern),
        precondition=lambda context: context.has_segment_columns and context.baseline is not None,
    ),
    Detector(
        CauseKind.SEGMENT,
        Stage.VALUES,
        _ROW_LOSS_TASKS,
        partial(segment.detect_error_concentration, find_pattern=_find_segment_pattern),
        precondition=lambda context: context.has_segment_columns and context.baseline is None,
        can_rule_out=False,
    ),
    Detector(
        CauseKind.THRESHOLD,
        Stage.VALUES,
        {Task.BINARY},
        threshold.detect_wrong_threshold,
        precondition=threshold.can_search_thresholds,
        can_rule_out=False,
    ),
    Detector(CauseKind.SIGN, Stage.VALUES, REGRESSION_TASKS, transforms.detect_wrong_sign),
    Detector(CauseKind.LOG, Stage.VALUES, REGRESSION_TASKS, transforms.detect_log_scale),
    Detector(CauseKind.SQUARE_ROOT, Stage.VALUES, REGRESSION_TASKS, transforms.detect_square_root, can_rule_out=False),
    Detector(CauseKind.STANDARDIZED, Stage.VALUES, REGRESSION_TASKS, transforms.detect_standardization),
    Detector(CauseKind.UNITS, Stage.VALUES, REGRESSION_TASKS, transforms.detect_wrong_units),
    Detector(CauseKind.BIAS, Stage.VALUES, REGRESSION_TASKS, transforms.detect_bias),
    Detector(CauseKind.SHRUNK, Stage.VALUES, REGRESSION_TASKS, transforms.detect_shrinkage),
    Detector(
        CauseKind.INTERVALS,
        Stage.INTERVALS,
        REGRESSION_TASKS,
        forecasts.detect_wrong_intervals,
        precondition=lambda context: len(context.target.quantile_levels) > 1,
    ),
)
