"""The JSON report. Its keys are public, so each one is written out here and none is derived from a field name."""

import json
from typing import Any

from ..results import (
    Cause,
    ChangeTest,
    CheckResult,
    MetricValue,
    ModelResult,
    RowOverlap,
    RunProblem,
    RunResult,
    SegmentList,
)

type JsonObject = dict[str, Any]

_FORMAT_VERSION = 1


def render_json(run: RunResult) -> str:
    report = {
        "format": _FORMAT_VERSION,
        "passed": run.passed,
        "models": [serialize_model_result(model) | {"fingerprint": model.fingerprint or None} for model in run.models],
        "problems": [_serialize_problem(problem) for problem in run.problems],
        "notes": list(run.notes),
        "version": run.provenance.version or None,
        "commit": run.provenance.commit or None,
        "dirty": run.provenance.is_dirty if run.provenance.commit else None,
    }
    return json.dumps(report, indent=2, allow_nan=False) + "\n"


def serialize_model_result(model: ModelResult) -> JsonObject:
    """Return the value of `Report.to_dict()`, which with a fingerprint is one item of the report's "models"."""
    return {
        "name": model.name,
        "config": model.config_display_path or None,
        "task": model.task,
        "rows": model.row_count,
        "passed": model.passed,
        "error": model.error or None,
        "metrics": {metric.name: _serialize_metric(metric) for metric in model.metrics},
        "checks": [_serialize_check(check) for check in model.checks],
        "causes": [_serialize_cause(cause) for cause in model.diagnosis.causes],
        "observations": list(model.diagnosis.observations),
        "notes": list(model.notes),
        "runs": model.run_count if model.row_count else None,
        "baseline_runs": model.baseline_run_count or None,
        "row_overlap": _serialize_row_overlap(model.row_overlap) if model.row_overlap else None,
    }


def _serialize_row_overlap(overlap: RowOverlap) -> JsonObject:
    return {
        "shared": overlap.shared_count,
        "added": overlap.added_count,
        "removed": overlap.removed_count,
        "added_metrics": {metric.name: _serialize_metric(metric) for metric in overlap.added_metrics},
    }


def _serialize_problem(problem: RunProblem) -> JsonObject:
    return {"text": problem.text, "config": problem.config_display_path, "line": problem.line}


def _serialize_cause(cause: Cause) -> JsonObject:
    entry = {"kind": str(cause.kind), "text": cause.text, "evidence": cause.evidence, "hint": cause.hint}
    if cause.segment is not None:
        entry["segment"] = cause.segment
    if cause.feature is not None:
        entry["feature"] = cause.feature
    return entry


def _serialize_metric(metric: MetricValue) -> JsonObject:
    entry: JsonObject = {"value": metric.value, "low": metric.low, "high": metric.high}
    if metric.baseline is not None:
        entry |= {"baseline": metric.baseline, "change": metric.change or None, "significant": metric.is_significant}
    if metric.value is None:
        entry["reason"] = metric.undefined_reason
    return entry


def _serialize_check(check: CheckResult) -> JsonObject:
    entry: JsonObject = {
        "check": check.text,
        "id": check.id,
        "line": check.line,
        "status": check.status,
        "metric": check.metric,
        "value": check.value,
        "limit": check.limit,
        "low": check.low,
        "high": check.high,
        "baseline": check.baseline,
        "reference": check.reference and {"name": check.reference, "value": check.reference_value},
    }
    if check.value is None:
        entry["reason"] = check.explanation
    return entry | {
        "message": check.message,
        "reading": check.interpretation or None,
        "notes": list(check.notes),
        "segments": {
            "judged": check.segment_count,
            "failed": check.failed_segments.total_count,
            "doubtful": check.inconclusive_segments.total_count,
            "not_judged": check.unevaluated_segments.total_count,
        },
        "failed_segments": _serialize_segments(check.failed_segments),
        "doubtful_segments": _serialize_segments(check.inconclusive_segments),
        "unjudged_segments": _serialize_segments(check.unevaluated_segments),
        "change": _serialize_change(check.change) if check.change else None,
    }


def _serialize_change(change: ChangeTest) -> JsonObject:
    return {"value": change.difference, "low": change.low, "high": change.high, "p_value": change.p_value}


def _serialize_segments(segments: SegmentList) -> list[JsonObject]:
    """Serialize the segments, except the unlabeled entry for all rows that an `anywhere` check also evaluates."""
    return [
        {
            "segment": segment.label,
            "rows": segment.row_count,
            "value": segment.value,
            "limit": segment.limit,
            "baseline": segment.baseline,
            "low": segment.low,
            "high": segment.high,
            "remark": segment.summary,
        }
        for segment in segments.items
        if segment.label
    ]
