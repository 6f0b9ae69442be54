"""Seeded predictions for the tests of every metric, as mappings from role to column."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets, ensemble, linear_model, naive_bayes, neighbors

from pytest_modelquality import ModelQualityError, evaluate
from pytest_modelquality.aggregation.evaluator_set import EvaluatorSet
from pytest_modelquality.config.checks import Scope
from pytest_modelquality.config.parser import parse_metric
from pytest_modelquality.data.label_resolution import resolve_labels
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.reporting.undefined_reasons import SUMMARY_TEMPLATES

ROW_COUNT = 120


def _generate_prices(rng):
    y = rng.lognormal(12, 0.5, ROW_COUNT)
    return {"y_true": y, "y_pred": y * rng.lognormal(0.05, 0.2, ROW_COUNT)}


def _generate_near_one(rng):
    y = rng.gamma(4, 1, ROW_COUNT)
    return {"y_true": y, "y_pred": y * rng.lognormal(0, 0.3, ROW_COUNT)}


def _generate_signed(rng):
    y = rng.normal(-1, 3, ROW_COUNT)
    return {"y_true": y, "y_pred": y + rng.standard_t(3, ROW_COUNT)}


def _generate_counts(rng):
    rates = rng.integers(1, 9, ROW_COUNT) / 2
    return {"y_true": rng.poisson(rates).astype(float), "y_pred": rates}


def _generate_binary(rng):
    score = rng.beta(1, 2, ROW_COUNT)
    return {"y_true": (rng.random(ROW_COUNT) < score).astype(int), "y_score": score}


def _generate_tied(rng):
    data = _generate_binary(rng)
    return data | {"y_score": data["y_score"].round(1)}


def _generate_multiclass(rng):
    score = rng.dirichlet(np.full(4, 0.6), ROW_COUNT)
    return {"y_true": np.array([rng.choice(4, p=row) for row in score]), "y_score": score}


def _make_model_example(load_dataset, model):
    def generate_predictions(rng):
        x, y = load_dataset(return_X_y=True)
        x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)
        train_indices, test_indices = np.array_split(rng.permutation(len(y))[:600], 2)
        with warnings.catch_warnings(action="ignore"):
            model.fit(x[train_indices], y[train_indices])
        data = {"y_true": y[test_indices], "y_pred": model.predict(x[test_indices])}
        return data | ({"y_score": model.predict_proba(x[test_indices])} if hasattr(model, "classes_") else {})

    return generate_predictions


REGRESSION_EXAMPLES = {
    "prices": _generate_prices,
    "near one": _generate_near_one,
    "signed": _generate_signed,
    "counts": _generate_counts,
    "diabetes": _make_model_example(datasets.load_diabetes, linear_model.Ridge(10)),
}
CLASSIFICATION_EXAMPLES = {
    "binary": _generate_binary,
    "tied": _generate_tied,
    "multiclass": _generate_multiclass,
    "breast cancer": _make_model_example(datasets.load_breast_cancer, linear_model.LogisticRegression()),
    "wine": _make_model_example(datasets.load_wine, ensemble.RandomForestClassifier(7, max_depth=2, random_state=0)),
    "iris": _make_model_example(datasets.load_iris, neighbors.KNeighborsClassifier(10)),
    "digits": _make_model_example(datasets.load_digits, naive_bayes.GaussianNB(var_smoothing=0.1)),
}
EXAMPLE_NAMES = [*REGRESSION_EXAMPLES, *CLASSIFICATION_EXAMPLES]
WEIGHT_KINDS = ("none", "whole", "fractional")


@cache
def make_example(name, weights="none"):
    rng = np.random.default_rng(list(name.encode()))
    data = (REGRESSION_EXAMPLES | CLASSIFICATION_EXAMPLES)[name](rng)
    if "y_pred" not in data:
        score = data["y_score"]
        data["y_pred"] = (score >= 0.5).astype(int) if score.ndim == 1 else score.argmax(axis=1)
    row_count = len(data["y_true"])
    if weights != "none":
        data["sample_weight"] = rng.integers(1, 5, row_count) if weights == "whole" else rng.lognormal(0, 1, row_count)
    return data


def get_task_family(name):
    return "regression" if name in REGRESSION_EXAMPLES else "classification"


def take_rows(data, row_indices):
    return {role: values[row_indices] for role, values in data.items()}


def compute_values(data, keys, **settings):
    """Return the value of each metric in `keys`, or NaN where it is undefined."""
    metrics, values = evaluate(data, **settings).metrics, {}
    for key in keys:
        try:
            values[key] = metrics[key]
        except ModelQualityError as error:
            if error.code not in SUMMARY_TEMPLATES:
                raise
            values[key] = np.nan
    return values


def build_evaluator(data, task, *group_columns):
    options = InputOptions(task=task)
    return EvaluatorSet(resolve_labels(read_batch(data, options), options), {})[Scope(per=group_columns)]


def bind_metric(key):
    return parse_metric(key, Path(__file__))


def approx(expected, rel=1e-9, abs=0):
    return pytest.approx(expected, rel=rel, abs=abs, nan_ok=True)
