"""The sentences of the diagnosis, as `str.format` templates over the parameters of a `Reason`.

`formatter.py` defines the format specs. The spec `a|b` gives `a` if the parameter is true, and `b` otherwise.
"""

from ...results import CauseKind
from . import feature_templates

_MEANS = "their mean is about {pred_mean:estimate}, and the target mean is {target_mean:estimate}."
_TARGETS = (
    "while the targets have a mean of about {target_mean:estimate} and a standard deviation of {target_std:coarse}."
)
_SHIFT = (
    "predictions are shifted by {lag:rows}: each one matches the target {lag:rows} {is_delayed:before|after} its own."
)
_RANKING = "the scores rank the rows well, but "
_REMAPPED = (
    "About {accuracy:percent} of those predictions are correct as given, and {repaired_accuracy:percent} once remapped."
)
_OUTLIERS = "out of {row_count:,}, with {squared_error_fraction:capped_percent} of the squared error."
_INLIERS = "The mean absolute error of the other rows is about {inlier_mae:estimate}."
_REGRESSION = "That is {size}, with {loss_fraction:portion} of the regression: {comparison} for the baseline.{inner}"
_BOUND_TARGETS = ", in rows whose targets average {target_mean:estimate}"
_ORDER_HINT = (
    "Look for a shuffle, sort, groupby or join between the features and y_true, such as a loader with shuffle=True."
)

# By reason code: the first sentence of a pattern, a repair, an observation, or a phrase within one of those.
SUMMARIES = frozendict(
    feature_templates.SUMMARIES,
    # Several outputs or labels.
    output_order="the {key}s are in another order in the predictions than in y_true: {pairs:columns}.",
    reorder_columns="With the columns reordered",
    repair_outputs="{repair}, and likewise in each of the {count} {key}s with this pattern",
    shared_pattern="The same kind of pattern appears in the {key}{is_plural:s|} {names:list}.",
    # Patterns of any model.
    row_shift=_SHIFT,
    partial_row_shift="in about the last {fraction:percent} of the rows, " + _SHIFT,
    reversed_rows="predictions are in a different order than the targets: they are reversed.",
    sorted_rows="predictions are in a different order than the targets: they are sorted by {column:quoted}.",
    shuffled_rows="predictions have a plausible distribution, but are unrelated to their rows' targets "
    "({is_correlation:correlation|Cohen's kappa} about {agreement:number}, where 0 is chance and 1 is perfect).",
    regressed_segment="the model got worse where {conditions:filter}.",
    # Patterns of regressors.
    constant_value="every {is_sampled:sampled |}prediction is {value:number}, " + _TARGETS,
    mostly_constant_value="about {fraction:percent} of the predictions are exactly {value:number}, " + _TARGETS,
    nearly_constant_value="predictions are nearly constant at about {value:estimate}, " + _TARGETS,
    negated="predictions have the wrong sign: " + _MEANS,
    reflected="predictions are inverted: the higher the target, the lower the prediction.",
    log_predictions="predictions are on a log scale and the targets are not: " + _MEANS,
    log_targets="the targets are on a log scale and the predictions are not: " + _MEANS,
    square_roots="predictions look like square roots of the targets: " + _MEANS,
    z_score_predictions="predictions look like z-scores, centered on 0 with a standard deviation near 1: " + _MEANS,
    z_score_targets="the targets look like z-scores and the predictions do not: " + _MEANS,
    min_max_predictions="predictions look scaled to the range 0 to 1: " + _MEANS,
    scaled_predictions="predictions look centered and scaled to a standard deviation near 1: " + _MEANS,
    wrong_units="predictions are about {relative_size} too {is_large:large|small}: " + _MEANS,
    target_offset="predictions are about {offset:estimate} too {is_high:high|low} across the board.",
    baseline_offset="predictions are about {offset:estimate} {is_high:above|below} the baseline's across the board.",
    shrunk="predictions are shrunk toward their mean of about {pred_mean:estimate}: they vary only {shrinkage:percent} "
    "as much as they should, so high targets are underestimated and low ones overestimated.",
    clipped="predictions {bounds[0]}.",
    clipped_at_both_ends="predictions {bounds[0]}.",
    hard_bound="never go {is_upper:above|below} {bound:number}: about {fraction:percent} of them are exactly that"
    + _BOUND_TARGETS,
    soft_bound="saturate at about {bound:estimate}: about {fraction:percent} of them are near that" + _BOUND_TARGETS,
    prediction_outliers="the predictions have {is_sampled:about |}{outlier_count:outliers} " + _OUTLIERS,
    target_outliers="the targets have {is_sampled:about |}{outlier_count:outliers} " + _OUTLIERS,
    # Patterns of forecasts.
    lags_target="the forecast lags the target by {lag} {is_one_step:step|steps}.",
    leads_target="the forecast is {lag} {is_one_step:step|steps} ahead of the target.",
    repeats_history="the forecast only repeats the last value of the history, as the naive forecast does.",
    wrong_interval_width="the intervals are too {is_narrow:narrow|wide}: the {level:precise_percent} interval "
    "contains about {coverage:precise_percent} of the targets.",
    reversed_quantiles="the quantiles are in reverse order: the lowest level is above the highest in "
    "{fraction:portion} of the rows.",
    # Patterns of classifiers.
    constant_score="every {is_sampled:sampled |}row gets the same score, so the model does not separate the classes.",
    constant_label="every {is_sampled:sampled |}row is predicted as {label}, which is correct for about "
    "{accuracy:percent}.",
    flipped_labels="the labels are flipped: {negative} is predicted as {positive}, and the reverse.",
    flipped_scores="the scores are flipped: they should be high for class {positive}, but are low for it.",
    swapped_classes="the {is_score_only:columns of y_score for|classes} "
    "{label_pairs[0][0]:label} and {label_pairs[1][0]:label} "
    "are swapped.",
    permuted_classes="{class_count:,} {is_score_only:columns of y_score|classes} are permuted: "
    "{label_pairs:confusions}.",
    raw_scores="y_score does not hold probabilities: its values look like logits or other raw scores.",
    shifted_prior=_RANKING + "as probabilities they are too {is_high:high|low} for {label}.",
    wrong_confidence=_RANKING
    + "they are {is_overconfident:overconfident|underconfident}: the mean confidence is about "
    "{confidence:precise_percent}, and the accuracy is {accuracy:precise_percent}.",
    wrong_threshold="the scores separate the classes, but the threshold is too {is_high:high|low} for them.",
    baseline_rate=" (the baseline: {rate:percent})",
    # Patterns of rankers.
    tied_scores="the scores are constant within {is_exact:|nearly }every query, so they order nothing.",
    reversed_ranking="the ranking is reversed: the more relevant a row, the lower its score.",
    random_ranking="the scores order each query's rows no better than chance.",
    reranked_segment="the model got worse where {conditions:filter}.",
    # Segments.
    exact_size="{row_count:rows} ({fraction:percent})",
    estimated_size="about {fraction:percent} of the rows",
    label_loss="the error rate there is about {loss:percent}, against {reference_loss:percent}",
    score_loss="the mean error of the scores there is about {loss:estimate}, against {reference_loss:estimate}",
    value_loss="the mean absolute error there is about {loss:estimate}, against {reference_loss:estimate}",
    inner_pattern=" In those rows, {pattern}",
    # Repairs. Each is followed by the outcomes of the checks.
    shift_rows="With the shift undone (and any unmatched row dropped)",
    restore_order="With the order restored",
    match_baseline_order="With the same predictions in the baseline's rank order",
    use_baseline="With the baseline's predictions in those rows",
    impute_errors="If those rows were predicted as well as the others",
    negate="With the sign reversed",
    reflect="With {intercept:estimate} - prediction",
    invert_transform="With {transform:inverse}",
    apply_transform="With {transform}(prediction)",
    rescale="With predictions rescaled to the targets' units",
    convert_units="With predictions {is_large:divided|multiplied} by {magnitude}",
    remove_offset="With that offset removed",
    stretch="With the deviations from the mean multiplied by {slope:coarse}",
    scale_widths="With intervals {factor:coarse} times as wide",
    sort_quantiles="With each row's quantiles sorted",
    flip_labels="With the two labels exchanged",
    flip_scores="With the scores flipped",
    remap_classes="With the classes remapped",
    apply_softmax="With a softmax applied",
    apply_sigmoid="With a sigmoid applied",
    recalibrate="With the scores recalibrated on these rows",
    configure_threshold="With `threshold: {threshold:literal}`",
    apply_threshold="With a threshold of {threshold:literal}",
    apply_logit_threshold="With a threshold of {threshold:literal} on the difference between the two logits",
    closest_threshold="{search} {repair}, which comes closest",
    threshold_tradeoff="Recall for {label} would be about {recall:percent} (now {current_recall:percent}), and the "
    "false positive rate {false_positive_rate:percent} (now {current_false_positive_rate:percent}).",
    # Observations.
    sample_unavailable="The file could not be read again to look for a cause.",
    too_few_rows="No likely cause was found, but only the strongest patterns are detectable in {row_count:rows}.",
    failure_not_in_sample="No likely cause was found: the failure does not occur in the sample of {row_count:rows}.",
    no_pattern="No likely cause: the errors show no pattern that explains the failure. Not detected: "
    "{ruled_out:kinds}.{conjecture}",
    no_single_cause="No likely cause: no single fault explains the failure. Not detected: {ruled_out:kinds}.",
    partial_cause="A pattern explains a part of the failure: {pattern}",
    shifted_mean="Predictions are about {offset:estimate} {is_high:above|below} the {has_baseline:baseline's|targets} "
    "on average, but an offset alone does not explain the failure.",
    shifted_class_rate="The model predicts {label} at a rate of about {rate:percent}, against "
    "{old_rate:percent} for the baseline.",
    weaker_than_baseline=" The model may simply be weaker than the baseline.",
    too_weak_for_limit=" The model may simply be too weak for the limit.",
    passing_threshold="{counterfactual}",
    no_passing_threshold="No threshold {is_exhaustive:|was found that }passes all the checks on labels.",
    aligned_but_uninformative="The predictions depend on the features, so the rows are aligned, but they carry almost "
    "no information about the targets. Was the model trained on too few rows, or on misaligned ones?",
    largest_regression="The regression is largest where {conditions:filter}. " + _REGRESSION,
    concentrated_errors="The errors are largest where {conditions:filter}. That is {size}, with about "
    "{loss_fraction:percent} of the error: {comparison} for the other rows.{inner} Those rows may simply be harder: "
    "{has_baseline:the baseline would fail too|that cannot be tested without a baseline's predictions}.",
)

# By pattern code: the sentences that follow the first.
DESCRIPTIONS = frozendict(
    feature_templates.DESCRIPTIONS,
    shuffled_rows="{is_sorted:They are sorted by their own value.|}",
    regressed_segment=_REGRESSION,
    lags_target="It is {ratio:percent} as far from "
    "{is_from_baseline:the baseline's forecast for that earlier time|that earlier target} as from "
    "{is_from_baseline:that for its own|its own}.",
    leads_target="It is {ratio:percent} as far from "
    "{is_from_baseline:the baseline's forecast for that later time|that later target} as from "
    "{is_from_baseline:that for its own|its own}.",
    reranked_segment="That is {size}. Against the baseline, their ranks moved by about {inside:percent} of a query's "
    "length, and those of the other rows by {outside:percent}.{inner}",
    clipped_at_both_ends="They also {bounds[1]}.",
    prediction_outliers=_INLIERS,
    target_outliers=_INLIERS,
    swapped_classes=_REMAPPED,
    permuted_classes=_REMAPPED,
    shifted_prior="Its mean predicted probability is about {mean:percent}, and its true frequency is "
    "{frequency:percent}.",
    wrong_threshold="About {positive_rate:percent} of the rows are predicted as {label}{baseline}, and its true "
    "frequency is {prevalence:percent}.",
)

HINTS_BY_KIND = {
    **feature_templates.HINTS_BY_KIND,
    CauseKind.CONSTANT: "Was the model fitted, and were its weights loaded? Do the features reach it, or are they all "
    "missing, zero or identical?",
    CauseKind.ROW_SHIFT: "Look for a header or a dropped row on one side only, or an off-by-one in a slice, window or "
    "shift().{may_be_naive_forecast: A forecast that repeats an earlier value looks the same.|}",
    CauseKind.SHUFFLED: _ORDER_HINT,
    CauseKind.LAG: "Does the model rely on its last input alone? Or are the timestamps off by one, in a shift(), a "
    "window or a join?",
    CauseKind.INTERVALS: "Do the levels in y_quantiles match the model's? Were the intervals calibrated on held-out "
    "errors at each horizon?",
    CauseKind.SEGMENT: "Compare the inputs of those rows with the training data: look for a renamed or new category, "
    "missing values, or different units.",
    CauseKind.SIGN: "Look for a subtraction in the wrong order, or a target that was negated for training only.",
    CauseKind.REVERSED: "Is y_score a distance or a rank, where lower is better? The highest score is ranked first.",
    CauseKind.LOG: "If the model was trained on {transform}(y), was the inverse of the log transform applied?",
    CauseKind.SQUARE_ROOT: "If the model was trained on sqrt(y), were its predictions squared?",
    CauseKind.STANDARDIZED: "Was the target scaled for training, with no inverse_transform on the predictions?",
    CauseKind.UNITS: "Are predictions and targets in the same units and currency?{conversion_hint}"
    "{may_be_min_max: Or was the target scaled to the range 0 to 1 for training, and not scaled back?|}",
    CauseKind.BIAS: "Look for a missing intercept, a constant added twice, or a shift in the targets since training.",
    CauseKind.SHRUNK: "Look for too much regularization, too few trees or epochs, a low learning rate, or averaging "
    "with a constant.",
    CauseKind.CLIPPED: "Look for a clip, min or max on the output or on the training targets. Trees cannot "
    "extrapolate.",
    CauseKind.OUTLIERS: "Inspect the worst rows' inputs: missing or unseen values, a division by nearly 0, a "
    "fallback such as -1.",
    CauseKind.FLIPPED: "Are the classes encoded the same way as in training? Is the threshold comparison reversed?",
    CauseKind.OUTPUT_ORDER: "Are the columns in the same order as in training? Data frames pair by column name, and "
    "arrays by position.",
    CauseKind.LABEL_SWAP: "Are the classes in the same order as in training? For scores, pass classes=model.classes_.",
    CauseKind.MISCALIBRATED: "Look for class weights or resampling in training, a sigmoid or softmax applied twice, "
    "overfitting, or a missing calibration step.",
    CauseKind.THRESHOLD: "Has the threshold, or the class balance in training, changed? Tune it on a validation set, "
    "not on these rows.",
}

# By pattern code. These take precedence over the hint of the kind.
HINTS_BY_PATTERN = frozendict(
    feature_templates.HINTS_BY_PATTERN,
    shuffled_rows=_ORDER_HINT + " A model that was trained on misaligned rows, or fits only noise, looks the same.",
    random_ranking=_ORDER_HINT + " An untrained model, or one with mismatched item ids, looks the same.",
    tied_scores="Do the item's features reach the model, or only the query's? Were its weights loaded?",
    leads_target="Look for timestamps that are off by one, in a shift(), a window or a join.",
    repeats_history="Was the model fitted, or did it fall back to a naive forecast? Do the season and the features "
    "reach it?",
    reversed_quantiles="Check which column each level of y_quantiles names.",
    log_targets="Is y_true still transformed, or was the inverse of the log transform applied twice?",
    z_score_targets="Is y_true still scaled, while the predictions went through inverse_transform?",
    target_outliers="Inspect the worst rows' y_true: a typo, different units, or a sentinel value such as 9999.",
    flipped_scores="Is y_score the column of predict_proba for {positive}? Check `positive`, and the order of "
    "model.classes_.",
    raw_scores="Use predict_proba and not decision_function, or apply the network's final sigmoid or softmax.",
)

EVIDENCE_WITHOUT_REPAIR = {
    CauseKind.LAG: "Moving a forecast in time could leak its target, so there is no repair to test.",
    CauseKind.CONSTANT: "A constant output has no information about the rows, so there is no repair to test.",
    CauseKind.SHUFFLED: "The correct order cannot be recovered from these rows, so there is no repair to test.",
}

# For the list of causes that were ruled out.
KIND_NAMES = {
    CauseKind.CONSTANT: "a constant output",
    CauseKind.ROW_SHIFT: "shifted rows",
    CauseKind.LAG: "a lag",
    CauseKind.INTERVALS: "intervals of the wrong width",
    CauseKind.REVERSED: "a reversed ranking",
    CauseKind.FLIPPED: "flipped classes",
    CauseKind.LABEL_SWAP: "swapped classes",
    CauseKind.SHUFFLED: "shuffled rows",
    CauseKind.MISCALIBRATED: "miscalibrated probabilities",
    CauseKind.CLIPPED: "clipping",
    CauseKind.OUTLIERS: "outliers",
    CauseKind.SEGMENT: "a single bad segment",
    CauseKind.SIGN: "a wrong sign",
    CauseKind.LOG: "a log scale",
    CauseKind.STANDARDIZED: "standardized values",
    CauseKind.UNITS: "wrong units",
    CauseKind.BIAS: "an offset",
    CauseKind.SHRUNK: "shrinkage toward the mean",
}

INVERSE_TRANSFORMS = frozendict(
    log="exp(prediction)",
    log1p="expm1(prediction)",
    log10="10 ** prediction",
    log2="2 ** prediction",
    sqrt="prediction ** 2",
)

UNITS_BY_CONVERSION = {
    12: "months and years",
    24: "hours and days",
    60: "seconds and minutes, or minutes and hours",
    100: "cents and whole units, or percent and fractions",
    1000: "units and thousands, or grams and kilograms",
    3600: "seconds and hours",
    2.20462: "pounds and kilograms",
    1.609344: "kilometers and miles",
    2.54: "centimeters and inches",
    3.28084: "feet and meters",
    10.7639: "square feet and square meters",
}
