"""Evidence from the columns whose digests changed. Some may have changed harmlessly, such as a timestamp."""

import re
from enum import IntEnum

import numpy as np

from ...data.arrays import Array
from ...reasons import Reason
from ..findings import Finding
from .basis import get_numbers
from .descriptions import describe_values, embed_pattern, is_constant
from .examination import Examination

# A response depends on a feature if the fraction of its variance that is explained, times the row count, exceeds this.
_MIN_CHI_SQUARED = 20.0
_MAX_INDEPENDENT_CHI_SQUARED = 8.0
# For the gain of `FeatureEffects.backward_fit`.
_MIN_GAIN = 0.04
_MIN_GAIN_CHI_SQUARED = 30.0
_MIN_PROMINENCE_RATIO = 0.3  # To the gain, or to the marginal share, of the leading feature.
# A prominent feature also has one of these shares of the difference between the models.
_MIN_MARGINAL_SHARE = 0.05
_MIN_CHANGE_SHARE = 0.25
_MAX_COLLAPSED_VARIANCE_RATIO = 0.25  # Of the candidate to the baseline. Below it, no feature is prominent.
# Preprocessing changes at least this many numeric columns, and this fraction of them.
_MIN_PREPROCESSED_COUNT = 3
_MIN_PREPROCESSED_FRACTION = 0.5
_MIN_LOST_VARIANCE_FRACTION = 0.002
_VERSION_TAG = re.compile(r"^v\d|\d[.\-_]\d|[-_]\d+$|\d{3}|^[0-9a-f]{7,}$")


class _LossEvidence(IntEnum):
    """Of a column whose effect cannot be fitted, because it is gone or constant."""

    NONE = 0
    REMOVED = 1
    CONSTANT = 2
    EMPTY = 3  # Missing, or 0.


def find_digest_cause(examination: Examination) -> Finding | None:
    changes, effects = examination.changes, examination.effects
    if not (changes.names and effects.total.difference > 0) or examination.is_output_fault_certain:
        return None
    is_changed = np.array([name in changes.names for name in effects.names], bool)
    if len(changes.moved) > 1 or _is_preprocessing_changed(examination, is_changed):
        code = "moved_columns" if len(changes.moved) > 1 else "preprocessed_columns"
        pattern = Reason(code, {"count": len(changes.changed), "moved": tuple(changes.moved.items())})
        return examination.build_cause(pattern, Reason("digests_differ", {"features": changes.changed}))
    reference_statistics, candidate_statistics, _ = np.array(effects.marginal) * effects.evidence_row_count
    # Only the candidate depends on values that were joined to the wrong rows.
    is_misaligned = (reference_statistics < _MAX_INDEPENDENT_CHI_SQUARED) & (candidate_statistics > _MIN_CHI_SQUARED)
    gains = effects.backward_fit.gains
    min_gain = max(_MIN_GAIN_CHI_SQUARED / effects.evidence_row_count, _MIN_GAIN if examination.context.baseline else 0)
    # A merely weaker model depends a little differently on every feature, and most on the important ones.
    shares = effects.marginal.difference
    is_prominent = np.fmax(gains / gains.max(initial=0), shares / shares.max(initial=0)) > _MIN_PROMINENCE_RATIO
    is_prominent &= (shares > _MIN_MARGINAL_SHARE) | (effects.change_shares > _MIN_CHANGE_SHARE)
    is_collapsed = effects.total.candidate < _MAX_COLLAPSED_VARIANCE_RATIO * effects.total.reference
    is_plausible = is_changed & (is_misaligned | (gains > min_gain))
    if examination.context.baseline and not is_collapsed:
        is_plausible &= is_prominent
    name = _select_lost_column(examination)
    if name is None:
        if not is_plausible.any():
            return None
        name = effects.names[int(np.where(is_plausible, gains + effects.marginal.difference, -1).argmax())]
    pattern = describe_values(name, examination.current_columns.get(name), changes.old_columns.get(name))
    if pattern.code == "changed_feature":
        effect = None
        if examination.context.baseline and is_misaligned[effects.names.index(name)]:
            effect = Reason("misaligned_values")
        elif examination.context.baseline and (change := examination.describe_effect(name)).code != "changed_effect":
            effect = embed_pattern("effect", change)
        pattern = Reason(pattern.code, {**pattern.parameters, "effect": effect})
    other_names = tuple(other for other in changes.names if other != name)
    parameters = {"features": other_names, "compared_count": changes.compared_count}
    return examination.build_cause(
        pattern, Reason("several_digests_differ" if other_names else "one_digest_differs", parameters)
    )


def _is_preprocessing_changed(examination: Examination, is_changed: Array) -> bool:
    effects = examination.effects
    numeric_names = {name for name, column in examination.columns.items() if get_numbers(column) is not None}
    changed_count = len(numeric_names.intersection(examination.changes.changed))
    is_relevant = np.max(effects.marginal, axis=0) * effects.evidence_row_count > _MIN_CHI_SQUARED
    return bool(
        changed_count >= _MIN_PREPROCESSED_COUNT
        and changed_count > _MIN_PREPROCESSED_FRACTION * len(numeric_names)
        and np.count_nonzero(is_relevant & is_changed) > 1
    )


def _select_lost_column(examination: Examination) -> str | None:
    """Return the removed or now constant column with the strongest evidence, unless its old values are known."""
    residual, changes = examination.effects.residual, examination.changes
    # The part of the reference that neither the features nor the candidate explain.
    lost_variance = (residual.reference - residual.candidate + residual.difference) / 2
    is_signal_lost = lost_variance > _MIN_LOST_VARIANCE_FRACTION * examination.effects.total.reference

    def classify_column(name: str) -> _LossEvidence:
        if (column := examination.columns.get(name)) is None:
            return _LossEvidence.REMOVED if is_signal_lost else _LossEvidence.NONE
        if name in changes.old_columns or not is_constant(column):
            return _LossEvidence.NONE
        if not (value := column.get_value(0)):
            return _LossEvidence.EMPTY
        is_tag = column.times is not None or (isinstance(value, str) and _VERSION_TAG.search(value))
        return _LossEvidence.CONSTANT if is_signal_lost and not is_tag else _LossEvidence.NONE

    name = max(changes.names, key=classify_column)
    return name if classify_column(name) else None
