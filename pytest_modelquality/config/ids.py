"""Assign the ids that checks have as pytest items."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .checks import Check, RegressionCheck

# The ids of the items that --model-quality-against adds. A user's metric may have either name.
_REVISION_ITEM_IDS = ("same_rows", "not_loosened")
_OPERATOR_NAMES = frozendict({"<=": "le", ">=": "ge", "!=": "ne", "<": "lt", ">": "gt"})


def assign_ids(checks: Sequence[Check]) -> tuple[Check, ...]:
    """Give each check a unique id. It omits the limit, so that `--lf` and CI history survive a change of one."""
    id_counts = Counter(_REVISION_ITEM_IDS)
    identified = list(checks)
    # Where ids collide, the main limit keeps the plain one.
    for index, check in sorted(enumerate(checks), key=lambda item: _is_secondary_bound(item[1])):
        check_id = _build_base_id(check)
        if check_id in id_counts and not check.is_gating:
            check_id += "_warn"
        elif check_id in id_counts and _is_secondary_bound(check):
            check_id += "_max" if check.is_upper_bound else "_min"
        while check_id in id_counts:
            id_counts[check_id] += 1
            check_id = f"{check_id}_{id_counts[check_id]}"
        id_counts[check_id] = 1
        identified[index] = replace(check, id=check_id)
    return tuple(identified)


def _build_base_id(check: Check) -> str:
    words, scope = [check.metric.key], check.scope
    if isinstance(check, RegressionCheck):
        words.append("does not regress")
    elif check.reference:
        words += ["vs", check.reference]
    if scope.anywhere:
        words.append("anywhere")
    elif scope.per:
        words += ["per", *scope.per]
    if scope.where:
        words += ["where", scope.filter_text]
    text = " ".join(words)
    for symbol, name in _OPERATOR_NAMES.items():
        text = text.replace(symbol, name)
    return re.sub(r"[^\w.-]+", "_", text).strip("_")


def _is_secondary_bound(check: Check) -> bool:
    """Return whether `check` is a leak guard or the lower bound of a signed metric."""
    return check.is_upper_bound == (check.metric.definition.better == "higher")
