"""The features that `anywhere` groups by. Dropping one would hide its segments from the check."""

from collections.abc import Iterable
from contextlib import suppress

from ..aggregation.evaluator_set import EvaluatorSet
from ..config.checks import Check
from ..exceptions import ModelQualityError
from .provider import BaselineProvider


def list_anywhere_columns(checks: Iterable[Check], evaluators: EvaluatorSet) -> set[str]:
    names = set[str]()
    for check in checks:
        if check.scope.anywhere:
            with suppress(ModelQualityError):  # The check itself reports the error.
                names.update(name for scope in evaluators.expand_scope(check.scope).scopes for name in scope.per)
    return names


def find_removed_columns(
    checks: Iterable[Check], evaluators: EvaluatorSet, baseline: BaselineProvider
) -> tuple[str, ...]:
    """Return the columns that `anywhere` grouped by when the baseline was recorded, and no longer can."""
    anywhere_checks = [check for check in checks if check.scope.anywhere]
    if baseline.stored is None or not anywhere_checks:
        return ()
    # New rows may give a column too many categories, which the report notes. On the same rows, it was replaced.
    is_changed = baseline.has_changed_rows
    names = evaluators.schema.features if is_changed else list_anywhere_columns(anywhere_checks, evaluators)
    return tuple(name for name in baseline.stored.anywhere_columns if name not in names)
