"""Real models with a fault in their feature pipeline, and merely weaker models, for feature_causes.py.

The data sets are the public ones of the Rdatasets collection, each under its R package's name.
Models and predictions are cached in `benchmarks/.cache/`; run this file to fill the cache.
"""

import pickle
import warnings
import zlib
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from causes import FRESH_DATASETS
from models import CACHE_DIRECTORY, DATASETS, DatasetSpec, create_estimator, load_split
from sklearn import linear_model

DATASETS["telecom"] = DatasetSpec(
    "modeldata",
    "wa_churn",
    "churn",
    "senior_citizen tenure internet_service online_security tech_support contract paperless_billing payment_method "
    "monthly_charges total_charges",
    is_tuning=False,
    is_classification=True,
)
DATASETS.update(FRESH_DATASETS)
TUNING_DATASETS = ("diamonds", "credit", "ames", "credit_status", "cut", "churn")
HELD_OUT_DATASETS = ("concrete", "computers", "hotels", "jobs", "telecom", "mortgages")
MODEL_FAMILIES = ("forest", "boosting", "linear", "network")
TRAINING_ROW_COUNT = 2000
EVALUATION_ROW_COUNT = 1000
FAULTY_FEATURE_COUNT = 4  # The most important features of each model get each fault.
UNIT_FACTORS = (2.54, 1 / 2.20462, 10.7639, 1 / 12, 100, 0.001, 1.609344, 0.3048, 5, 0.2)


class Case(NamedTuple):
    kind: str  # "feature", "preprocessing", or "none" for a merely weaker model.
    variant: str
    feature: str | None
    model: Any
    output: np.ndarray | None = None

    def serve_features(self, features, data):
        """Return `features` as the faulty pipeline passes them to the model. A row's index identifies it."""
        train, name = data.train_features, self.feature
        random = np.random.default_rng(zlib.crc32(f"{self.variant} {name}".encode()))
        numeric = list(train.select_dtypes("number"))
        match self.variant:
            case "joined wrongly":
                shuffled = random.permutation(data.features[name].to_numpy())
                return features.assign(**{name: shuffled[features.index]})
            case "zeroed":
                return features.assign(**{name: 0 if name in numeric else ""})
            case "imputed":
                return features.assign(**{name: train[name].median() if name in numeric else train[name].mode()[0]})
            case "other units":
                return features.assign(**{name: features[name] * random.choice(UNIT_FACTORS)})
            case "recoded":
                categories = random.permutation(train[name].value_counts().index[: random.integers(2, 6)])
                mapping = dict(zip(categories, np.roll(categories, 1), strict=True))
                return features.assign(**{name: features[name].replace(mapping)})
            case "scaler not applied":  # The pipeline's scaler undoes this.
                return features.assign(**(features[numeric] * train[numeric].std() + train[numeric].mean()))
            case "scaler applied twice":
                return features.assign(**((features[numeric] - train[numeric].mean()) / train[numeric].std()))
            case "columns reversed":
                return features.assign(**dict(zip(numeric[::-1], (features[name] for name in numeric), strict=True)))
            case "columns rotated":
                return features.assign(**dict(zip(np.roll(numeric, 1), map(features.get, numeric), strict=True)))
        return features

    def predict(self, features, data):
        served = self.serve_features(features, data)[self.model.feature_names_in_]
        return (self.model.predict_proba if data.classes else self.model.predict)(served)


@cache
def load_data(name):
    data = load_split(name)
    return data._replace(
        train_features=data.train_features[:TRAINING_ROW_COUNT],
        y_train=data.y_train[:TRAINING_ROW_COUNT],
        features=data.features[:EVALUATION_ROW_COUNT],
        y=data.y[:EVALUATION_ROW_COUNT],
    )


def fit_model(data, family, seed, row_fraction=0.9, dropped=(), label_noise=0.0, **settings):
    """Train on a random `row_fraction` of the rows, so that even a linear model differs between seeds."""
    random, is_classifier = np.random.default_rng(seed), bool(data.classes)
    model = create_estimator(family, seed, is_classifier)
    if family == "linear":
        model.steps[-1] = "linear", linear_model.LogisticRegression() if is_classifier else linear_model.Ridge()
    elif family != "network":
        model[-1].set_params(n_estimators=40, **({"learning_rate": 0.2} if family == "boosting" else {}))
    getattr(model[-1], "regressor", model[-1]).set_params(**settings)
    y = np.where(random.random(len(data.y_train)) < label_noise, random.permutation(data.y_train), data.y_train)
    if label_noise and not is_classifier:
        y = data.y_train + random.normal(0, 5 * label_noise * data.y_train.std(), len(y))
    row_mask = random.random(len(y)) < row_fraction
    row_mask[np.unique(y, return_index=True)[1] if is_classifier else []] = True
    return model.fit(data.train_features.drop(columns=list(dropped))[row_mask], y[row_mask])


def rank_features(data, model):
    """Return the features by the mean change of the predictions when each is shuffled, largest first."""
    output = Case("none", "", None, model).predict(data.features, data)
    changes = {
        name: np.abs(Case("feature", "joined wrongly", name, model).predict(data.features, data) - output).mean()
        for name in data.features
    }
    return sorted(changes, key=changes.get, reverse=True)


def iter_cases(data, family):
    model = fit_model(data, family, seed=1)
    for name in rank_features(data, model)[:FAULTY_FEATURE_COUNT]:
        is_numeric = pd.api.types.is_numeric_dtype(data.features[name])
        for variant in ("joined wrongly", "zeroed", "imputed", "other units" if is_numeric else "recoded"):
            yield Case("feature", variant, name, model)
        yield Case("feature", "dropped from training", name, fit_model(data, family, 1, dropped=[name]))
    for variant in ("scaler not applied", "scaler applied twice", "columns reversed", "columns rotated"):
        yield Case("preprocessing", variant, None, model)
    for seed, row_fraction in enumerate((0.05, 0.1, 0.2), 2):
        yield Case("none", "fewer training rows", None, fit_model(data, family, seed, row_fraction))
    yield Case("none", "noisy labels", None, fit_model(data, family, 5, label_noise=0.3))
    settings = {
        "forest": {"n_estimators": 3, "min_samples_leaf": 1},
        "boosting": {"learning_rate": 0.7, "max_depth": 6},
        "network": {"hidden_layer_sizes": (2,)},
    }
    if family in settings:
        yield Case("none", "worse hyperparameters", None, fit_model(data, family, 6, **settings[family]))
    other_family = "forest" if family == "linear" else "linear"
    yield Case("none", "another model family", None, fit_model(data, other_family, 7))


@cache
def load_cases(name, family):
    """Return the baseline's output, its features in order of importance, and the cases with their outputs."""
    path = CACHE_DIRECTORY / f"{name}-{family}-feature-faults.pickle"
    if not path.exists():
        data = load_data(name)
        with warnings.catch_warnings(action="ignore"):
            baseline = Case("none", "", None, fit_model(data, family, seed=0))
            cases = [(*case[:-1], case.predict(data.features, data)) for case in iter_cases(data, family)]
            content = baseline.predict(data.features, data), rank_features(data, baseline.model), cases
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps(content))
    baseline_output, ranked_features, cases = pickle.loads(path.read_bytes())
    return baseline_output, ranked_features, [Case(*case) for case in cases]


if __name__ == "__main__":
    for name in TUNING_DATASETS + HELD_OUT_DATASETS:
        for family in MODEL_FAMILIES:
            print(name, family, len(load_cases(name, family)[-1]), flush=True)
