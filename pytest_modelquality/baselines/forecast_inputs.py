"""Which stored values another history, or other quantile levels, make incomparable.

A noisier history lowers the MASE of any model, and so does dropping the median from `wql`.
"""

import re
from collections.abc import Mapping

from ..data.row_digest import FINGERPRINT_PATTERN, is_same_fingerprint
from ..reasons import Reason
from .serialization import Baseline


def find_stale_values(
    baseline: Baseline, history_digest: str | None, quantile_levels: tuple[float, ...]
) -> Mapping[str, Reason]:
    """Return why, by key, a value of `baseline` is not comparable with one for this history and these levels."""
    reasons: dict[str, Reason] = {}
    if not _is_same_history(baseline.history_digest, history_digest):
        reasons["mase|rmsse"] = Reason("history_changed")
    if baseline.quantile_levels != quantile_levels:
        reasons["wql"] = Reason("quantile_levels_changed")
        # Without a column for its level, `quantile_loss` reads y_pred.
        for level in set(baseline.quantile_levels).symmetric_difference(quantile_levels):
            arguments = r"(?!\()" if level == 0.5 else rf"\(q={re.escape(repr(level))}\)"
            reasons[f"(?:quantile_loss|d2_pinball){arguments}"] = reasons["wql"]
    return {
        key: Reason(reason.code, {"metric": key})
        for key in baseline.metrics
        for pattern, reason in reasons.items()
        if re.match(rf"(?:\w+\()*(?:{pattern})(?!\w)", key)  # Also inside reductions.
    }


def _is_same_history(first: str | None, second: str | None) -> bool:
    matches = [re.fullmatch(rf"([0-9]{{1,19}}):({FINGERPRINT_PATTERN})", digest or "") for digest in (first, second)]
    if not (matches[0] and matches[1]):
        return first == second
    return matches[0][1] == matches[1][1] and is_same_fingerprint(matches[0][2], matches[1][2], int(matches[0][1]))
