"""Independent implementations of every built-in metric. A reference returns None where the metric is undefined."""

import math
import warnings
from fractions import Fraction
from functools import partial
from itertools import groupby
from operator import itemgetter

import mpmath
import numpy as np
from scipy import stats
from sklearn import metrics as sk

from pytest_modelquality.metrics.registry import BUILT_IN

# Those with a `family` have their references in a module of `tests.metrics.families`.
CORE_METRICS = [metric for metric in BUILT_IN if not metric.family]


def _compute_mean(values, weights):
    return mpmath.fdot(values, weights) / mpmath.fsum(weights)


def _make_loss(compute_row_loss, transform_mean=lambda mean: mean, is_in_domain=lambda y, pred: True):
    return lambda y, pred, weights: (
        transform_mean(_compute_mean(list(map(compute_row_loss, y, pred, strict=False)), weights))
        if all(map(is_in_domain, y, pred, strict=False))
        else None
    )


def _compute_covariance(a, b, weights):
    mean_a, mean_b = _compute_mean(a, weights), _compute_mean(b, weights)
    return _compute_mean([(u - mean_a) * (v - mean_b) for u, v in zip(a, b, strict=True)], weights)


def _compute_pearson(y, pred, weights):
    return _compute_covariance(y, pred, weights) / mpmath.sqrt(
        _compute_covariance(y, y, weights) * _compute_covariance(pred, pred, weights)
    )


def _compute_ranks(values, weights):
    values, weights = np.array(values, float), np.array(weights, float)
    weights /= weights.max()
    return [mpmath.mpf(weights[values < value].sum() + weights[values == value].sum() / 2) for value in values]


def _make_quantile(q):
    def compute_reference(y, pred, weights):
        errors = np.array([abs(b - a) for a, b in zip(y, pred, strict=True)], float)
        if all(weight == int(weight) < 100 for weight in weights):
            return np.quantile(np.repeat(errors, np.array(weights, int)), q)
        return min(e for e in errors if _compute_mean((errors <= e).tolist(), weights) >= q)

    return compute_reference


def _compute_kendall(y, pred, weights):
    return stats.kendalltau(np.array(y, float), np.array(pred, float)).statistic if set(weights) == {1} else None


def _compute_explained_variance(y, pred, weights):
    errors = [b - a for a, b in zip(y, pred, strict=True)]
    return 1 - _compute_covariance(errors, errors, weights) / _compute_covariance(y, y, weights)


def _make_huber_loss(delta, divisor=1):
    return _make_loss(
        lambda y, pred: (
            ((pred - y) ** 2 / 2 if abs(pred - y) <= delta else delta * (abs(pred - y) - delta / 2)) / divisor
        )
    )


def _make_tweedie(power):
    power = mpmath.mpf(power)
    return _make_loss(
        lambda y, pred: (
            0
            if y == pred
            else 2
            * (
                y ** (2 - power) / ((1 - power) * (2 - power))
                - y * pred ** (1 - power) / (1 - power)
                + pred ** (2 - power) / (2 - power)
            )
        ),
        is_in_domain=lambda y, pred: y >= 0 and pred > 0,
    )


def _make_d2(compute_loss, list_constants):
    def compute_reference(y, pred, weights):
        if (loss := compute_loss(y, pred, weights)) is None:
            return None
        return 1 - loss / min(compute_loss(y, [constant] * len(y), weights) for constant in list_constants(y, weights))

    return compute_reference


def _make_d2_pinball(q):
    def list_constants(y, weights):
        weights = np.array(weights, float) / float(max(weights))
        return [mpmath.mpf(np.quantile(np.array(y, float), q, weights=weights, method="inverted_cdf").item())]

    return _make_d2(_make_loss(lambda y, pred: (q if pred < y else 1 - q) * abs(pred - y)), list_constants)


def _compute_ccc(y, pred, weights):
    variance_sum = _compute_covariance(y, y, weights) + _compute_covariance(pred, pred, weights)
    squared_bias = (_compute_mean(y, weights) - _compute_mean(pred, weights)) ** 2
    return 2 * _compute_covariance(y, pred, weights) / (variance_sum + squared_bias)


def _compute_lorenz_gini(y, pred, weights):
    """Return the area between the diagonal and the Lorenz curve, which is linear across tied predictions."""
    area = total = 0
    for _, rows in groupby(sorted(zip(pred, y, weights, strict=True), reverse=True), itemgetter(0)):
        _, tied_targets, tied_weights = zip(*rows, strict=True)
        step = mpmath.fdot(tied_targets, tied_weights)
        area, total = area + mpmath.fsum(tied_weights) * (total + step / 2), total + step
    return area - total * mpmath.fsum(weights) / 2


_compute_mae, _compute_mse = _make_loss(lambda y, pred: abs(pred - y)), _make_loss(lambda y, pred: (pred - y) ** 2)
_make_log_error = partial(
    _make_loss,
    lambda y, pred: (mpmath.log1p(pred) - mpmath.log1p(y)) ** 2,
    is_in_domain=lambda y, pred: min(y, pred) > -1,
)

EXACT_REGRESSION = {
    "mae": _compute_mae,
    "mse": _compute_mse,
    "rmse": _make_loss(lambda y, pred: (pred - y) ** 2, mpmath.sqrt),
    "median_ae": _make_quantile(0.5),
    "error_quantile": _make_quantile(0.95),
    "error_quantile(q=0.13)": _make_quantile(0.13),
    "error_quantile(q=0)": _make_quantile(0),
    "error_quantile(q=1)": _make_quantile(1),
    "max_error": _make_quantile(1),
    "bias": _make_loss(lambda y, pred: pred - y),
    "abs_bias": _make_loss(lambda y, pred: pred - y, abs),
    "mape": _make_loss(lambda y, pred: abs((pred - y) / y), is_in_domain=lambda y, pred: y != 0),
    "smape": _make_loss(lambda y, pred: 0 if y == pred else 2 * abs(pred - y) / (abs(y) + abs(pred))),
    "wape": lambda y, pred, weights: _compute_mae(y, pred, weights) / _compute_mean(list(map(abs, y)), weights),
    "msle": _make_log_error(),
    "rmsle": _make_log_error(mpmath.sqrt),
    "huber": _make_huber_loss(1),
    "huber(delta=2.5)": _make_huber_loss(2.5),
    "smooth_l1": _make_huber_loss(1),
    "smooth_l1(beta=2.5)": _make_huber_loss(2.5, 2.5),
    "smooth_l1(beta=0)": _compute_mae,
    "log_cosh": _make_loss(
        lambda y, pred: abs(pred - y) - mpmath.ln2 if abs(pred - y) > 1e3 else mpmath.log(mpmath.cosh(pred - y))
    ),
    "quantile_loss": _make_loss(lambda y, pred: abs(pred - y) / 2),
    "quantile_loss(q=0.9)": _make_loss(lambda y, pred: (0.9 if pred < y else 0.1) * abs(pred - y)),
    "epsilon_insensitive": _make_loss(lambda y, pred: max(abs(pred - y) - 0.1, 0)),
    "epsilon_insensitive(epsilon=2)": _make_loss(lambda y, pred: max(abs(pred - y) - 2, 0)),
    "poisson_deviance": _make_loss(
        lambda y, pred: 2 * ((y * mpmath.log(y / pred) if y else 0) - y + pred),
        is_in_domain=lambda y, pred: y >= 0 and pred > 0,
    ),
    "gamma_deviance": _make_loss(
        lambda y, pred: 2 * (mpmath.log(pred / y) + y / pred - 1), is_in_domain=lambda y, pred: min(y, pred) > 0
    ),
    "r2": lambda y, pred, weights: 1 - _compute_mse(y, pred, weights) / _compute_covariance(y, y, weights),
    "explained_variance": _compute_explained_variance,
    "pearson": _compute_pearson,
    "spearman": lambda y, pred, weights: _compute_pearson(
        _compute_ranks(y, weights), _compute_ranks(pred, weights), weights
    ),
    "kendall": _compute_kendall,
    "percent_bias": lambda y, pred, weights: mpmath.fdot(pred, weights) / mpmath.fdot(y, weights) - 1,
    "tweedie_deviance(power=1.5)": _make_tweedie(1.5),
    "d2_absolute_error": _make_d2_pinball(0.5),
    "d2_pinball(q=0.9)": _make_d2_pinball(0.9),
    "d2_tweedie(power=1.5)": _make_d2(_make_tweedie(1.5), lambda y, weights: [_compute_mean(y, weights)]),
    "ccc": _compute_ccc,
    "gini": lambda y, pred, weights: _compute_lorenz_gini(y, pred, weights) / _compute_lorenz_gini(y, y, weights),
}


def compute_exact_values(data, digits=50):
    """Return the regression metrics in arbitrary precision. A value that overflows float64 is undefined."""
    columns = data["y_true"], data["y_pred"], data.get("sample_weight", np.ones(len(data["y_true"])))
    with mpmath.workdps(digits):
        y, pred, weights = ([mpmath.mpf(float(value)) for value in column] for column in columns)
        values = {key: reference(y, pred, weights) for key, reference in EXACT_REGRESSION.items()}
    return {key: math.nan if v is None or math.isinf(float(v)) else float(v) for key, v in values.items()}


SCIKIT_LEARN_REGRESSION = {
    "mae": sk.mean_absolute_error,
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "median_ae": sk.median_absolute_error,
    "mape": sk.mean_absolute_percentage_error,
    "msle": sk.mean_squared_log_error,
    "rmsle": sk.root_mean_squared_log_error,
    "quantile_loss(q=0.9)": partial(sk.mean_pinball_loss, alpha=0.9),
    "poisson_deviance": sk.mean_poisson_deviance,
    "gamma_deviance": sk.mean_gamma_deviance,
    "r2": sk.r2_score,
    "explained_variance": sk.explained_variance_score,
    "d2_absolute_error": sk.d2_absolute_error_score,
    "d2_pinball(q=0.9)": partial(sk.d2_pinball_score, alpha=0.9),
    **{
        f"{name}(power={power})": partial(function, power=power)
        for name, function in (("tweedie_deviance", sk.mean_tweedie_deviance), ("d2_tweedie", sk.d2_tweedie_score))
        for power in (-1, 0, 1, 1.2, 2, 3)
    },
}


def _compute_specificity(y, pred, sample_weight, average, **_):
    (tn, fp), (fn, tp) = sk.multilabel_confusion_matrix(y, pred, sample_weight=sample_weight).transpose(1, 2, 0)
    if average == "micro":
        return tn.sum() / (tn + fp).sum()
    class_values = tn / (tn + fp)
    return (
        class_values
        if average is None
        else np.average(class_values, weights=tp + fn if average == "weighted" else None)
    )


def _compute_npv(y, pred, sample_weight, average, **_):
    (tn, _), (fn, tp) = sk.multilabel_confusion_matrix(y, pred, sample_weight=sample_weight).transpose(1, 2, 0)
    if average == "micro":
        return tn.sum() / (tn + fn).sum()
    class_values = tn / (tn + fn)
    return (
        class_values
        if average is None
        else np.average(class_values, weights=tp + fn if average == "weighted" else None)
    )


def _make_label_metric(function, selection):
    def compute_reference(y, pred, score, weights):
        compute_score = partial(function, y, pred, sample_weight=weights, zero_division=np.nan)
        class_values = compute_score(average=None)
        default_selection = "class=1" if y.max() == 1 else "average=macro"
        parameter, _, argument = (selection or default_selection).partition("=")
        if parameter == "class":
            return class_values[int(argument)]
        if argument != "micro" and np.isnan(class_values).any():
            return None
        return class_values.min() if argument == "worst" else compute_score(average=argument)

    return compute_reference


def _make_complement(compute_score):
    return lambda *columns: None if (score := compute_score(*columns)) is None else 1 - score


def _compute_jaccard(y, pred, zero_division, **settings):
    return sk.jaccard_score(y, pred, **settings)


def _make_one_vs_rest(function, class_index=None):
    def compute_reference(y, pred, score, weights):
        columns = np.c_[-score, score] if score.ndim == 1 else score
        class_indices = [class_index] if class_index is not None else [1] if columns.shape[1] == 2 else np.unique(y)
        return np.mean([function(y == index, columns[:, index], sample_weight=weights) for index in class_indices])

    return compute_reference


def _compute_recall_at_fpr(y, score, sample_weight):
    fpr, recall, _ = sk.roc_curve(y, score, sample_weight=sample_weight, drop_intermediate=False)
    return recall[fpr <= 0.1 + 1e-13].max()


def _compute_recall_at_precision(y, score, sample_weight):
    precision, recall, _ = sk.precision_recall_curve(y, score, sample_weight=sample_weight)
    return recall[precision >= 0.75 - 1e-13].max()


def _compute_precision_at(y, score, sample_weight):
    precision, recall, _ = sk.precision_recall_curve(y, score, sample_weight=sample_weight)
    return precision[recall >= 0.8 - 1e-13].max()


def _make_class_average(function, average):
    def compute_reference(y, pred, score, weights):
        columns = np.c_[-score, score] if score.ndim == 1 else score
        return function(np.eye(columns.shape[1])[y], columns, average=average, sample_weight=weights)

    return compute_reference


def _compute_ks(y, score, sample_weight):
    fpr, recall, _ = sk.roc_curve(y, score, sample_weight=sample_weight)
    return (recall - fpr).max()


def _compute_lift(y, score, sample_weight, top):
    fpr, recall, _ = sk.roc_curve(y, score, sample_weight=sample_weight, drop_intermediate=False)
    prevalence = np.average(y, weights=sample_weight)
    return np.interp(top, prevalence * recall + (1 - prevalence) * fpr, recall) / top


def _make_kappa(kind):
    return lambda y, pred, score, weights: sk.cohen_kappa_score(y, pred, weights=kind, sample_weight=weights)


def _make_ece(bins):
    def compute_reference(y, pred, score, weights):
        weights = np.ones(len(y)) if weights is None else weights
        if score.ndim == 2 and score.shape[1] > 2:
            confidences, outcomes = score.max(axis=1), score.argmax(axis=1) == y
        else:
            confidences, outcomes = score if score.ndim == 1 else score[:, 1], y == 1
        gaps = dict.fromkeys(range(1, bins + 1), Fraction(0))
        for probability, outcome, weight in zip(confidences.tolist(), outcomes.tolist(), weights.tolist(), strict=True):
            index = next(edge for edge in gaps if probability <= edge / bins or edge == bins)
            gaps[index] += (Fraction(probability) - outcome) * Fraction(weight)
        return sum(map(abs, gaps.values())) / weights.sum()

    return compute_reference


def _make_top_k(k):
    def compute_reference(y, pred, score, weights):
        return sk.top_k_accuracy_score(y, score, k=k, sample_weight=weights) if score[0].size > max(k, 2) else None

    return compute_reference


def _compute_auc(y, pred, score, weights):
    binary = score if score.ndim == 1 else score[:, 1] if score.shape[1] == 2 else None
    return sk.roc_auc_score(y, score if binary is None else binary, multi_class="ovr", sample_weight=weights)


_SELECTIONS = ("", "class=0", *(f"average={name}" for name in ("macro", "micro", "weighted", "worst")))
_PER_CLASS = {
    "precision(": sk.precision_score,
    "recall(": sk.recall_score,
    "specificity(": _compute_specificity,
    "npv(": _compute_npv,
    "f1(": sk.f1_score,
    "jaccard(": _compute_jaccard,
    "fbeta(": sk.f1_score,
    "fbeta(beta=2, ": partial(sk.fbeta_score, beta=2),
    "fbeta(beta=0.5, ": partial(sk.fbeta_score, beta=0.5),
}
CLASSIFICATION_REFERENCES = {
    "accuracy": lambda y, pred, score, weights: sk.accuracy_score(y, pred, sample_weight=weights),
    "balanced_accuracy": lambda y, pred, score, weights: sk.balanced_accuracy_score(y, pred, sample_weight=weights),
    "mcc": lambda y, pred, score, weights: sk.matthews_corrcoef(y, pred, sample_weight=weights),
    "cohen_kappa": lambda y, pred, score, weights: sk.cohen_kappa_score(y, pred, sample_weight=weights),
    **{
        f"{prefix}{selection})": _make_label_metric(function, selection)
        for prefix, function in _PER_CLASS.items()
        for selection in _SELECTIONS
    },
    **{
        f"{name}({selection})": _make_complement(_make_label_metric(function, selection))
        for name, function in (("fpr", _compute_specificity), ("fnr", sk.recall_score))
        for selection in _SELECTIONS
    },
    "hamming_loss": lambda y, pred, score, weights: sk.hamming_loss(y, pred, sample_weight=weights),
    "selection_rate(class=0)": lambda y, pred, score, weights: np.average(pred == 0, weights=weights),
    **{f"cohen_kappa(weights={kind})": _make_kappa(kind) for kind in ("linear", "quadratic")},
    "roc_auc": _compute_auc,
    "roc_auc(average=weighted)": _make_class_average(sk.roc_auc_score, "weighted"),
    "roc_auc(max_fpr=0.2)": _make_one_vs_rest(partial(sk.roc_auc_score, max_fpr=0.2)),
    "gini": lambda *columns: 2 * _compute_auc(*columns) - 1,
    "gini(class=0)": _make_one_vs_rest(lambda *columns, **weights: 2 * sk.roc_auc_score(*columns, **weights) - 1, 0),
    "ks": _make_one_vs_rest(_compute_ks),
    "ks(class=0)": _make_one_vs_rest(_compute_ks, 0),
    "lift": _make_one_vs_rest(partial(_compute_lift, top=0.1)),
    "lift(top=0.33, class=0)": _make_one_vs_rest(partial(_compute_lift, top=0.33), 0),
    "d2_log_loss": lambda y, pred, score, weights: sk.d2_log_loss_score(y, score, sample_weight=weights),
    "roc_auc(class=0)": _make_one_vs_rest(sk.roc_auc_score, 0),
    "average_precision": _make_one_vs_rest(sk.average_precision_score),
    "average_precision(class=0)": _make_one_vs_rest(sk.average_precision_score, 0),
    "average_precision(average=macro)": _make_class_average(sk.average_precision_score, "macro"),
    "recall_at(fpr=0.1)": _make_one_vs_rest(_compute_recall_at_fpr),
    "recall_at(precision=0.75)": _make_one_vs_rest(_compute_recall_at_precision),
    "recall_at(precision=0.75, class=0)": _make_one_vs_rest(_compute_recall_at_precision, 0),
    "precision_at(recall=0.8)": _make_one_vs_rest(_compute_precision_at),
    "precision_at(recall=0.8, class=0)": _make_one_vs_rest(_compute_precision_at, 0),
    "log_loss": lambda y, pred, score, weights: sk.log_loss(y, score, sample_weight=weights),
    "brier": lambda y, pred, score, weights: sk.brier_score_loss(y, score, sample_weight=weights),
    "ece": _make_ece(10),
    "ece(bins=3)": _make_ece(3),
    "top_k_accuracy": _make_top_k(2),
    "top_k_accuracy(k=3)": _make_top_k(3),
}
METRIC_KEYS = {"regression": list(EXACT_REGRESSION), "classification": list(CLASSIFICATION_REFERENCES)}


def get_test_family(metric):
    """Return the task family of `metric`, or classification if it has both."""
    return metric.task_family or "classification"


def format_example_key(metric):
    """Return the first key of `metric` that has a reference, which sets any required parameter."""
    return next(
        key for key in METRIC_KEYS[get_test_family(metric)] if key.partition("(")[0] == metric.name
    ).removesuffix("()")


def compute_classification_references(data):
    columns = data["y_true"], data["y_pred"], data["y_score"], data.get("sample_weight")
    with warnings.catch_warnings(action="ignore"):
        values = {key: reference(*columns) for key, reference in CLASSIFICATION_REFERENCES.items()}
    return {key: math.nan if value is None else float(value) for key, value in values.items()}
