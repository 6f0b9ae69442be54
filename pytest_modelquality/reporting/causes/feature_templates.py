"""The sentences for causes in the feature pipeline. `templates.py` merges them into its own tables."""

from ...results import CauseKind

_FEATURE = "the feature {feature:quoted}"

_PATTERNS = frozendict(
    unused_feature=f"the model no longer uses {_FEATURE}. The baseline's predictions depend on it, and the model's "
    "do not.",
    scaled_effect=f"the effect of {_FEATURE} is about {{factor:coarse}} times as large as in the baseline.",
    reversed_effect=f"the effect of {_FEATURE} has the opposite direction to the baseline's.",
    changed_effect=f"the model responds to {_FEATURE} differently than the baseline did.",
    exchanged_categories=f"the categories {{categories:names}} of {_FEATURE} have exchanged their effects.",
    removed_feature=f"{_FEATURE} is no longer supplied.",
    missing_feature=f"{_FEATURE} is now missing in every row.",
    constant_feature=f"{_FEATURE} is now constant at {{value:literal}}.",
    scaled_feature=f"the values of {_FEATURE} are {{factor:estimate}} times the baseline's.",
    changed_feature=f"the values of {_FEATURE} differ from the baseline's.",
    changed_effects="the preprocessing changed: the model responds differently to many features at once.",
    preprocessed_columns="the preprocessing changed: the values of {count:feature_columns} differ from the baseline's.",
    moved_columns="the preprocessing changed: columns are in another order, and {moved[0][0]:quoted} now holds the "
    "values of {moved[0][1]:quoted}.",
)

SUMMARIES = frozendict(
    _PATTERNS,
    symptom="One symptom: {pattern}",
    effect="As a result, {pattern} ",
    misaligned_values="The baseline's predictions are unrelated to the new values, as after a wrong join. ",
    # Evidence.
    one_digest_differs="On the same rows, it is the only one of {compared_count:feature_columns} that changed.",
    several_digests_differ="On the same rows, {features:names} changed too, with less sign of an effect.",
    digests_differ="On the same rows, {features:names} changed.",
    predict_ignores_feature="`predict` gives the same output whichever value it has.",
    predict_isolates_feature="With that feature held fixed, `predict` follows the baseline again.",
    many_effects="The effects of {features:names} changed most, and no single feature explains the difference.",
    # Repairs.
    restore_effect="It accounts for {recovery:portion} of the regression. With the baseline's effect of "
    "{feature:quoted} restored",
    refit_effect="It accounts for {recovery:portion} of the failure. With the effect of {feature:quoted} refitted on "
    "these rows",
    # Observations.
    partial_feature="One feature explains less than half of the regression: {pattern}",
    suspect_features="The regression may come from {features:alternatives}, but the predictions alone do not show "
    "that reliably. Pass {is_probed:|`predict`, or }the features as the model received them.",
    changed_columns="On the same rows, {features:names} changed since the baseline, with no clear effect on the "
    "predictions.",
    weaker_model_pattern="This is also typical of a model that is merely weaker: {pattern}",
    doubtful_cause="This may be a symptom of a fault in the features: {pattern}",
)

DESCRIPTIONS = frozendict(dict.fromkeys(_PATTERNS, "{symptom}"), changed_feature="{effect}{symptom}")

HINTS_BY_KIND = {
    CauseKind.FEATURE: "Compare {feature:quoted} as the model receives it with the training data: look for other "
    "units, a wrong join, a new encoding or imputed values.",
    CauseKind.PREPROCESSING: "Is the fitted scaler or encoder applied, exactly once? Are the columns in the same "
    "order as in training?",
}

_LOST_HINT = "Look where {feature:quoted} is computed or joined: a renamed source, a failed lookup or a default value."
_UNITS_HINT = "Is {feature:quoted} in the same units as in training, and scaled in the same way?"

HINTS_BY_PATTERN = frozendict(
    unused_feature="Was {feature:quoted} dropped from training, or does it reach the model as a constant, as missing, "
    "from a wrong join or in other units?",
    scaled_effect=_UNITS_HINT,
    scaled_feature=_UNITS_HINT,
    exchanged_categories="Is {feature:quoted} encoded with the same categories, in the same order, as in training?",
    removed_feature=_LOST_HINT,
    missing_feature=_LOST_HINT,
    constant_feature=_LOST_HINT,
)
