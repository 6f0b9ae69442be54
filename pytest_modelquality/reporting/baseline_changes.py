"""The description of what an update changed in a model's baseline."""

import math
from collections.abc import Sequence

from ..baselines.serialization import Baseline
from ..checks.thresholds import ROUNDING_TOLERANCE
from ..formatting import format_count, format_list, format_value
from ..results import MetricValue

_MAX_LISTED_METRICS = 4


def describe_update(old: Baseline | None, new: Baseline, metric_values: Sequence[MetricValue]) -> str:
    """Describe the change from `old` to `new`. Changed metrics are listed in the order of `metric_values`."""
    if old is None:
        text = f"new, with {format_count(len(new.metrics), 'metric')} on {format_count(new.row_count, 'row')}"
        return f"{text} and each row's prediction" if new.predictions else text
    if old == new:
        return "unchanged"
    changes = []
    if not old.has_same_rows(new):
        changes.append(f"other evaluation rows ({new.row_count:,}, were {old.row_count:,})")
    if metric_changes := [
        _format_metric_change(metric, old.metrics.get(metric.stored_key), new.metrics.get(metric.stored_key))
        for metric in metric_values
        if not _is_same_value(old.metrics.get(metric.stored_key), new.metrics.get(metric.stored_key))
    ]:
        changes.append(format_list(metric_changes, _MAX_LISTED_METRICS))
    if bool(old.predictions) != bool(new.predictions):
        changes.append(f"each row's prediction is {'now' if new.predictions else 'no longer'} kept")
    if old.best_metrics and not new.best_metrics:
        changes.append("its values are now the best ones")
    if old.format_version != new.format_version:
        suffix = "" if metric_changes else ", and no metric changed"
        changes.append(f"now stored in format {new.format_version}{suffix}")
    return "; ".join(changes) or "the stored details changed, but no metric"


def _is_same_value(first: float | None, second: float | None) -> bool:
    """Compare up to rounding, because format 1 stores more digits than format 2."""
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=ROUNDING_TOLERANCE)


def _format_metric_change(metric: MetricValue, old_value: float | None, new_value: float | None) -> str:
    values = ("none" if value is None else format_value(value, metric.is_percent) for value in (old_value, new_value))
    text = f"{metric.name} {' -> '.join(values)}"
    # `metric.change` may refer to another baseline, such as a supplied one.
    return f"{text} ({metric.change})" if metric.is_significant and _is_same_value(metric.baseline, old_value) else text
