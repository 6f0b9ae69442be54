"""The probability of each explanation for the difference between the candidate's and the baseline's predictions.

It is a multinomial logit model. A hypothesis scores the weighted sum of its statistics, and a merely weaker model
scores 0. `benchmarks/feature_weights.py` fits the weights on the tuning data sets.
"""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...results import CauseKind
from .effects import FeatureEffects


class Hypothesis(StrEnum):
    UNUSED_FEATURE = auto()  # One per feature: the candidate no longer depends on it.
    CHANGED_FEATURE = auto()  # One per feature: the candidate depends on it in another way.
    PREPROCESSING = auto()  # Many features are affected.
    OUTPUT_FAULT = auto()  # The cause that the detectors found in the predictions is no mere symptom.


WEIGHTS: Mapping[Hypothesis, Mapping[str, float]] = {
    Hypothesis.UNUSED_FEATURE: {
        "intercept": 2.28,
        "marginal_share": 0.72,
        "candidate_f": -0.74,
        "forward_gap": -0.38,
        "backward_gap": -0.63,
        "effect_ratio": -0.78,
        "forward_gain": 0.8,
        "purity": 0.63,
        "is_in_segment": 2.06,
        "column_count": -0.61,
    },
    Hypothesis.CHANGED_FEATURE: {
        "intercept": 0.7,
        "unique_change": 0.66,
        "forward_gain": 1.72,
        "purity": 0.8,
        "is_in_segment": -1.65,
        "backward_gap": -0.5,
        "column_count": -0.45,
    },
    Hypothesis.PREPROCESSING: {
        "intercept": 0.14,
        "backward_residual": 1.89,
        "changed_count": 1.24,
        "residual_share": -1.0,
        "max_gain": 1.77,
        "min_gain": 1.01,
    },
    Hypothesis.OUTPUT_FAULT: {
        "intercept": -1.27,
        "backward_residual": -0.75,
        "changed_fraction": 2.72,
        "changed_count": -1.14,
        "candidate_noise": 1.25,
        "max_gain": 0.78,
        "min_gain": -0.55,
        "is_linear": -2.09,
        "has_no_repair": 4.94,
        "remaining_share": -1.1,
        "remaining_distance": -0.61,
        "is_fully_repaired": 2.09,
    },
}

_MIN_USED_F_STATISTIC = 4
_MIN_CHANGE_FRACTION = 0.3  # Of a feature's effects on both models, for it to count as changed.
_MIN_FEATURE_PROBABILITY = 0.5
_MIN_UNRIVALED_PROBABILITY = 0.4  # For a feature with the following fraction of all features' probability.
_MIN_UNRIVALED_FRACTION = 0.8
_SUFFICIENT_FEATURE_PROBABILITY = 0.85  # From this, a change need not be isolated.
# A change is isolated within the first two bounds, or from the third.
_MIN_CHANGE_SHARE = 0.25
_MIN_OTHER_EFFECTS_SLOPE = 0.8
_SUFFICIENT_MARGINAL_SHARE = 0.7


class OutputFault(NamedTuple):
    """The first cause that the detectors found in the predictions."""

    kind: CauseKind
    segment_columns: frozenset[str]
    remaining_variance: float | None = None  # The mean square of the repaired response less the reference.
    remaining_share: float = 1  # The same, as a fraction of its value without the repair.
    is_fully_repaired: bool = False


class Attribution(NamedTuple):
    """The probabilities of the hypotheses. The arrays follow `FeatureEffects.names`."""

    unused: Array
    changed: Array
    preprocessing: float
    output_fault: float

    @property
    def features(self) -> Array:
        return self.unused + self.changed

    @property
    def weaker_model(self) -> float:
        return 1 - float(self.features.sum()) - self.preprocessing - self.output_fault


def is_feature_implicated(effects: FeatureEffects, attribution: Attribution, index: int) -> bool:
    """Return whether the baseline's predictions suffice to name the feature at `index`."""
    probability = attribution.features[index]
    is_unrivaled = probability > _MIN_UNRIVALED_FRACTION * attribution.features.sum()
    min_probability = _MIN_UNRIVALED_PROBABILITY if is_unrivaled else _MIN_FEATURE_PROBABILITY
    return bool(
        probability > _SUFFICIENT_FEATURE_PROBABILITY
        or (probability > min_probability and is_change_isolated(effects, index))
    )


def is_change_isolated(effects: FeatureEffects, index: int) -> bool:
    """Return whether only the feature at `index` changed its effect. A weaker model attenuates the others too."""
    weights = np.delete(effects.net.reference, index)
    are_others_intact = np.delete(effects.slopes, index) @ weights >= _MIN_OTHER_EFFECTS_SLOPE * weights.sum()
    return bool(
        (are_others_intact and effects.change_shares[index] > _MIN_CHANGE_SHARE)
        # Correlated features have small unique effects, whose slopes are unreliable.
        or effects.marginal.difference[index] > _SUFFICIENT_MARGINAL_SHARE
    )


def compute_attribution(effects: FeatureEffects, fault: OutputFault | None) -> Attribution:
    statistics = compute_statistics(effects, fault)
    scores = [
        np.atleast_1d(np.sum([weight * statistics[name] for name, weight in weights.items()], axis=0))
        for weights in WEIGHTS.values()
    ]
    unused, changed, preprocessing, output_fault = (np.exp(score) for score in scores)
    output_fault = output_fault[0] if fault else 0
    total = 1 + unused.sum() + changed.sum() + preprocessing[0] + output_fault
    return Attribution(unused / total, changed / total, float(preprocessing[0] / total), float(output_fault / total))


def compute_statistics(effects: FeatureEffects, fault: OutputFault | None) -> dict[str, Array]:
    """Return each statistic with one value per feature. It is repeated if it describes the models as a whole."""
    statistics = {"intercept": 1.0, **_describe_features(effects), **_describe_models(effects)}
    statistics |= _describe_fault(effects, fault or OutputFault(CauseKind.CONSTANT, frozenset()))
    return {
        name: np.broadcast_to(np.nan_to_num(np.asarray(values, float)), len(effects.names))
        for name, values in statistics.items()
    }


def _log_fraction(fraction: Array | float, floor: float) -> Array:
    return np.log(np.clip(fraction, 0, 1) + floor)


def _compute_gaps(gains: Array) -> Array:
    """Return how far each feature is behind the best one, on the scale of a log likelihood."""
    log_likelihoods = -np.log1p(-gains.clip(0, 0.999))
    return np.log1p(30 * (log_likelihoods.max() - log_likelihoods))


def _describe_features(effects: FeatureEffects) -> dict[str, Array]:
    """A forward fit predicts the candidate from the baseline and one feature, and a backward fit the reverse."""
    total, net, marginal_shares = effects.total, effects.net, effects.marginal.difference
    floor = effects.chance.candidate / 2 + 0.0005 * total.reference
    additive_share = max(1 - effects.residual.difference / total.difference, 0.02)
    return {
        "marginal_share": _log_fraction(marginal_shares, 0.03),
        "purity": -_log_fraction(1 - marginal_shares / additive_share, 0.02),
        "unique_change": _log_fraction(net.difference / total.reference, 0.002),
        "candidate_f": np.log(effects.f_statistics.candidate),
        "effect_ratio": np.log((net.candidate + floor) / (net.reference + floor)).clip(-4, 4),
        "forward_gain": _log_fraction(effects.forward_fit.gains, 0.03),
        "forward_gap": _compute_gaps(effects.forward_fit.gains),
        "backward_gap": _compute_gaps(effects.backward_fit.gains),
        "column_count": np.log(effects.column_counts),
    }


def find_changed_effects(effects: FeatureEffects) -> tuple[Array, Array]:
    """Return a mask of the features that the baseline depends on, and of those among them whose effect changed."""
    unique, is_used = effects.unique, effects.f_statistics.reference > _MIN_USED_F_STATISTIC
    min_change = _MIN_CHANGE_FRACTION * (unique.reference + unique.candidate + 0.004 * effects.total.reference)
    return is_used, is_used & (effects.net.difference > min_change)


def _describe_models(effects: FeatureEffects) -> dict[str, Array | float]:
    total, forward, backward = effects.total, effects.forward_fit, effects.backward_fit
    used_count, changed_count = map(np.count_nonzero, find_changed_effects(effects))
    best_gains = forward.gains.max(), backward.gains.max()
    return {
        "backward_residual": _log_fraction(backward.residual_variance / total.reference, 0.01),
        "residual_share": _log_fraction(
            min(forward.residual_variance, backward.residual_variance) / total.difference, 0.01
        ),
        "candidate_noise": _log_fraction(effects.residual.candidate / total.candidate, 0.02),
        "changed_count": np.log1p(changed_count),
        "changed_fraction": changed_count / max(used_count, 1),
        "max_gain": _log_fraction(max(best_gains), 0.03),
        "min_gain": _log_fraction(min(best_gains), 0.03),
    }


def _describe_fault(effects: FeatureEffects, fault: OutputFault) -> dict[str, Array | float]:
    has_repair = fault.remaining_variance is not None
    return {
        "is_in_segment": np.array([name in fault.segment_columns for name in effects.names]),
        "is_linear": fault.kind in (CauseKind.BIAS, CauseKind.UNITS),
        "has_no_repair": not has_repair,
        "remaining_share": has_repair * _log_fraction(fault.remaining_share, 0.02),
        "remaining_distance": has_repair
        * _log_fraction((fault.remaining_variance or 0) / effects.total.reference, 0.01),
        "is_fully_repaired": fault.is_fully_repaired,
    }
