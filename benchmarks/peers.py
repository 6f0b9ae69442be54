"""The jobs of speed.py as users of other tools would write them."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from rapidstats_peer import bind_function
from scipy import special, stats
from sklearn import metrics

Y_TRUE, Y_PRED = pl.col("y_true"), pl.col("y_pred")
ERROR = Y_PRED - Y_TRUE
MAE, MSE = ERROR.abs().mean().alias("mae"), (ERROR * ERROR).mean().alias("mse")
R2 = (1 - MSE / Y_TRUE.var(ddof=0)).alias("r2")


def _select_expressions(y, pred, *expressions):
    aliased_expressions = (expression.alias(str(index)) for index, expression in enumerate(expressions))
    return pl.LazyFrame({"y_true": y, "y_pred": pred}).select(aliased_expressions).collect().row(0)


def compute_r2_mae_sklearn(y, pred, weight=None):
    return metrics.r2_score(y, pred, sample_weight=weight), metrics.mean_absolute_error(y, pred, sample_weight=weight)


def compute_r2_mae_polars(y, pred):
    return _select_expressions(y, pred, R2, MAE)


def compute_nine_metrics_sklearn(y, pred):
    functions = (
        metrics.mean_squared_error,
        metrics.root_mean_squared_error,
        metrics.mean_absolute_error,
        metrics.mean_absolute_percentage_error,
        metrics.r2_score,
        metrics.max_error,
        partial(metrics.mean_pinball_loss, alpha=0.9),
        metrics.root_mean_squared_log_error,
        lambda y, pred: stats.pearsonr(y, pred).statistic,
    )
    return [function(y, pred) for function in functions]


def compute_nine_metrics_polars(y, pred):
    pinball, rmsle = (
        pl.max_horizontal(ERROR * 0.1, ERROR * -0.9).mean(),
        ((Y_PRED.log1p() - Y_TRUE.log1p()) ** 2).mean().sqrt(),
    )
    return _select_expressions(
        y,
        pred,
        MSE,
        MSE.sqrt(),
        MAE,
        (ERROR / Y_TRUE).abs().mean(),
        R2,
        ERROR.abs().max(),
        pinball,
        rmsle,
        pl.corr(Y_TRUE, Y_PRED),
    )


def compute_segment_metrics_polars(frame):
    return frame.lazy().group_by("shop").agg(MAE, MSE.sqrt(), R2).collect()


def compute_segment_maes_polars(frame):
    """Return both models' MAE per segment, without a significance test."""
    return frame.lazy().group_by("shop").agg(MAE, (pl.col("baseline_pred") - Y_TRUE).abs().mean()).collect()


compute_bootstrap_rapidstats = bind_function("bootstrap")
compute_label_metrics_rapidstats = bind_function("confusion_fields", ("acc", "precision", "tpr", "fbeta"))


def compute_label_metrics_sklearn(y, pred, positive):
    precision_recall_f1 = metrics.precision_recall_fscore_support(y, pred, pos_label=positive, average="binary")[:3]
    return metrics.accuracy_score(y, pred), *precision_recall_f1


def _compute_recall_at_precision(y, score):
    precision, recall, _ = metrics.precision_recall_curve(y, score)
    return recall[precision >= 0.9].max()


def _compute_precision_at_recall(y, score):
    precision, recall, _ = metrics.precision_recall_curve(y, score)
    return precision[recall >= 0.9].max()


def _compute_ece(y, score):
    return np.abs(np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], score), score - y)).sum() / len(y)


def _create_regression_peers(function=None, **other_peers):
    return "regression", ({"scikit-learn": function} if function else {}) | other_peers


def _create_label_peers(field, function=None):
    peers = {"rapidstats": bind_function("confusion_fields", (field,))} if field else {}
    return "labels", peers | ({"scikit-learn": function} if function else {})


REGRESSION_SCORES, CLASSIFICATION_LOSSES = (
    ("r2", "explained_variance", "pearson", "spearman", "kendall"),
    ("log_loss", "brier", "ece"),
)
# Where no library has the metric, the peer is its formula in NumPy, without input validation.
PEERS_BY_METRIC = {
    "mae": _create_regression_peers(metrics.mean_absolute_error),
    "mse": _create_regression_peers(metrics.mean_squared_error, rapidstats=bind_function("mean_squared_error")),
    "rmse": _create_regression_peers(
        metrics.root_mean_squared_error, rapidstats=bind_function("root_mean_squared_error")
    ),
    "median_ae": _create_regression_peers(metrics.median_absolute_error),
    "error_quantile": _create_regression_peers(NumPy=lambda y, pred: np.quantile(np.abs(pred - y), 0.95)),
    "max_error": _create_regression_peers(metrics.max_error),
    "abs_bias": _create_regression_peers(NumPy=lambda y, pred: abs((pred - y).mean())),
    "mape": _create_regression_peers(metrics.mean_absolute_percentage_error),
    "smape": _create_regression_peers(NumPy=lambda y, pred: (2 * np.abs(pred - y) / (np.abs(y) + np.abs(pred))).mean()),
    "wape": _create_regression_peers(NumPy=lambda y, pred: np.abs(pred - y).sum() / np.abs(y).sum()),
    "rmsle": _create_regression_peers(metrics.root_mean_squared_log_error),
    "huber": _create_regression_peers(SciPy=lambda y, pred: special.huber(1, pred - y).mean()),
    "log_cosh": _create_regression_peers(NumPy=lambda y, pred: np.logaddexp(pred - y, y - pred).mean() - np.log(2)),
    "quantile_loss": _create_regression_peers(metrics.mean_pinball_loss),
    "epsilon_insensitive": _create_regression_peers(NumPy=lambda y, pred: np.maximum(np.abs(pred - y) - 0.1, 0).mean()),
    "poisson_deviance": _create_regression_peers(metrics.mean_poisson_deviance),
    "gamma_deviance": _create_regression_peers(metrics.mean_gamma_deviance),
    "r2": _create_regression_peers(metrics.r2_score, rapidstats=bind_function("r2")),
    "explained_variance": _create_regression_peers(metrics.explained_variance_score),
    "pearson": _create_regression_peers(SciPy=lambda y, pred: stats.pearsonr(y, pred).statistic),
    "spearman": _create_regression_peers(SciPy=lambda y, pred: stats.spearmanr(y, pred).statistic),
    "kendall": _create_regression_peers(SciPy=lambda y, pred: stats.kendalltau(y, pred).statistic),
    "accuracy": _create_label_peers("acc", metrics.accuracy_score),
    "balanced_accuracy": _create_label_peers("balanced_accuracy", metrics.balanced_accuracy_score),
    "precision": _create_label_peers("precision", metrics.precision_score),
    "recall": _create_label_peers("tpr", metrics.recall_score),
    "specificity": _create_label_peers("tnr"),
    "f1": _create_label_peers("fbeta", metrics.f1_score),
    "mcc": _create_label_peers("mcc", metrics.matthews_corrcoef),
    "cohen_kappa": _create_label_peers(None, metrics.cohen_kappa_score),
    "roc_auc": ("scores", {"rapidstats": bind_function("roc_auc"), "scikit-learn": metrics.roc_auc_score}),
    "average_precision": (
        "scores",
        {"rapidstats": bind_function("average_precision"), "scikit-learn": metrics.average_precision_score},
    ),
    "recall_at(precision=0.9)": ("scores", {"scikit-learn": _compute_recall_at_precision}),
    "precision_at(recall=0.9)": ("scores", {"scikit-learn": _compute_precision_at_recall}),
    "log_loss": ("scores", {"scikit-learn": metrics.log_loss}),
    "brier": ("scores", {"rapidstats": bind_function("brier_loss"), "scikit-learn": metrics.brier_score_loss}),
    "ece": ("scores", {"NumPy": _compute_ece}),
    "top_k_accuracy": ("matrix", {"scikit-learn": metrics.top_k_accuracy_score}),
}


def _evaluate_file_pandas(file_format, path):
    frame = getattr(pd, f"read_{file_format}")(path)
    return compute_r2_mae_sklearn(frame["y_true"], frame["y_pred"])


FILE_PEERS = {
    "pandas and scikit-learn": _evaluate_file_pandas,
    "Polars": lambda file_format, path: getattr(pl, f"scan_{file_format}")(path).select(R2, MAE).collect(),
}
