"""Limits that another history, or other quantile levels, can make easier on the same evaluation rows."""

import copy
from collections.abc import Iterable

from ..baselines.forecast_inputs import find_stale_values
from ..baselines.provider import BaselineProvider
from ..config.checks import Check
from ..data.target import TargetSpec
from ..reasons import Reason

_HISTORY_METRIC_KEY = "mase"  # The naive dummy depends on the history as this metric does.


def find_eased_limit(checks: Iterable[Check], baseline: BaselineProvider, target: TargetSpec) -> Reason | None:
    """Return a reason for the first limit, other than on the baseline, whose input differs from the stored one's."""
    if (stored := baseline.stored) is None or not (stored.history_digest or stored.quantile_levels):
        return None
    # Rows that `min_overlap` lets change bring their own history.
    is_history_fixed = stored.history_digest and not baseline.has_changed_rows
    history_digest = target.history_digest if is_history_fixed else stored.history_digest
    for check in checks:
        if not check.is_gating or check.requires_baseline:
            continue
        keys = [check.metric.key, _HISTORY_METRIC_KEY] if check.reference == "dummy" else [check.metric.key]
        values = copy.replace(stored, metrics=dict.fromkeys(keys, 0.0))
        for reason in find_stale_values(values, history_digest, target.quantile_levels).values():
            subject = "history" if reason.code == "history_changed" else "set of quantile levels"
            return Reason("limit_input_changed", {"check": check.text, "input": subject})
    return None
