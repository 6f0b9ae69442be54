"""Faults to inject into real models' predictions, and bugs in the training pipeline, for causes.py.

An injector takes a `Sample` and returns the faulty output, or None if the fault does not apply to the data.
The kind and the variant of a fault are part of its seed.
"""

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from models import CACHE_DIRECTORY, DATASETS, create_estimator, load_split


class Sample(NamedTuple):
    random: np.random.Generator
    y: np.ndarray  # Numbers, or class codes.
    output: np.ndarray  # Predictions, or one column of probabilities per class.
    y_train: np.ndarray
    segment_mask: np.ndarray  # The row mask for a segment fault.

    def draw_log_uniform(self, low, high):
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def choose(self, *options):
        return options[self.random.integers(len(options))]

    def draw_noise(self):
        return self.random.normal(size=self.output.shape)

    @property
    def rmse(self):
        return float(np.sqrt(np.mean((self.output - self.y) ** 2)))

    def draw_row_mask(self, fraction):
        return self.random.permutation(len(self.y)) < max(1, round(fraction * len(self.y)))

    def replace_segment(self, faulty_output):
        return np.where(self.segment_mask.reshape(-1, *[1] * (self.output.ndim - 1)), faulty_output, self.output)


def _create_log_injector(function):
    return lambda sample: (
        function(sample.output.clip(max(sample.y_train.min(), 0.01))) if sample.y_train.min() >= 0 else None
    )


def _drop_row(sample):
    row_index = int(len(sample.y) * sample.random.uniform(0.1, 0.7))
    return np.concatenate([sample.output[:row_index], sample.output[row_index + 1 :], sample.output[-1:]])


def _shrink_to_mean(sample):
    return sample.output.mean() + sample.draw_log_uniform(0.15, 0.7) * (sample.output - sample.output.mean())


def _add_spikes(sample):
    return sample.output + sample.draw_row_mask(
        sample.draw_log_uniform(0.002, 0.03)
    ) * sample.y.std() * sample.draw_log_uniform(10, 1000) * np.sign(sample.draw_noise())


_ALIGNMENT_FAULTS = [
    ("row_shift", "by one row", lambda sample: np.roll(sample.output, sample.choose(1, -1), axis=0)),
    ("row_shift", "by 2 to 7 rows", lambda sample: np.roll(sample.output, sample.choose(2, -2, 3, 7), axis=0)),
    ("row_shift", "a dropped row", _drop_row),
    ("shuffled", "at random", lambda sample: sample.random.permutation(sample.output)),
    ("shuffled", "reversed", lambda sample: sample.output[::-1]),
]
# Each fault is (kind, variant, injector). The kind "none" is a model for which no cause should be reported.
REGRESSION_FAULTS = [
    ("constant", "mean or zero", lambda sample: np.full(len(sample.y), sample.choose(sample.y_train.mean(), 0.0))),
    ("sign", "negated", lambda sample: -sample.output),
    ("log", "log", _create_log_injector(np.log)),
    ("log", "log1p", _create_log_injector(np.log1p)),
    ("log", "log10", _create_log_injector(np.log10)),
    ("units", "powers of ten", lambda sample: sample.output * sample.choose(10, 100, 1000, 0.1, 0.01, 0.001)),
    (
        "units",
        "pounds, miles, hours",
        lambda sample: sample.output * sample.choose(2.20462, 1.609, 60) ** sample.choose(1, -1),
    ),
    ("units", "any factor", lambda sample: sample.output * sample.draw_log_uniform(1.2, 8) ** sample.choose(1, -1)),
    ("standardized", "z-scores", lambda sample: (sample.output - sample.y_train.mean()) / sample.y_train.std()),
    (
        "standardized",
        "median and IQR",
        lambda sample: (sample.output - np.median(sample.y_train)) / np.ptp(np.quantile(sample.y_train, [0.25, 0.75])),
    ),
    *_ALIGNMENT_FAULTS,
    (
        "clipped",
        "above",
        lambda sample: np.minimum(sample.output, np.quantile(sample.output, sample.random.uniform(0.5, 0.95))),
    ),
    (
        "clipped",
        "below",
        lambda sample: np.maximum(sample.output, np.quantile(sample.output, sample.random.uniform(0.15, 0.6))),
    ),
    (
        "bias",
        "an offset",
        lambda sample: sample.output + sample.rmse * sample.draw_log_uniform(0.5, 5) * sample.choose(1, -1),
    ),
    ("shrunk", "to the mean", _shrink_to_mean),
    ("outliers", "spikes", _add_spikes),
    (
        "outliers",
        "rows × 100",
        lambda sample: np.where(
            sample.draw_row_mask(sample.draw_log_uniform(0.002, 0.03)), sample.output * 100, sample.output
        ),
    ),
    (
        "segment",
        "offset",
        lambda sample: sample.replace_segment(
            sample.output + sample.rmse * sample.draw_log_uniform(1.5, 6) * sample.choose(1, -1)
        ),
    ),
    ("segment", "factor", lambda sample: sample.replace_segment(sample.output * sample.choose(0.3, 2, 3, 100))),
    (
        "segment",
        "noise",
        lambda sample: sample.replace_segment(
            sample.output + sample.draw_noise() * sample.rmse * sample.draw_log_uniform(1.5, 5)
        ),
    ),
    ("none", "strict limit", lambda sample: sample.output),
    (
        "none",
        "noise",
        lambda sample: sample.output + sample.draw_noise() * sample.rmse * sample.draw_log_uniform(0.4, 2),
    ),
    (
        "none",
        "relative noise",
        lambda sample: (
            sample.output
            * (
                1
                + sample.draw_noise()
                * sample.draw_log_uniform(0.4, 1.5)
                * sample.rmse
                / np.hypot(sample.output.mean(), sample.output.std())
            )
        ),
    ),
]
# These are never run on the tuning sets.
UNTUNED_FAULTS = [
    (
        "constant",
        "median with jitter",
        lambda sample: np.median(sample.y_train) + 1 + sample.draw_noise() * 1e-4 * sample.y.std(),
    ),
    ("units", "×1000, rounded", lambda sample: np.round(sample.output * 1000, -2)),
    (
        "log",
        "log2(y + 1), float16",
        _create_log_injector(lambda values: np.log2(values + 1).astype(np.float16).astype(float)),
    ),
    (
        "shuffled",
        "within batches of 32",
        lambda sample: sample.output[np.argsort(np.arange(len(sample.y)) // 32 + sample.random.random(len(sample.y)))],
    ),
    ("bias", "a multiple of the mean", lambda sample: sample.output + sample.y_train.mean() * sample.choose(1, -1)),
    ("shrunk", "averaged with the median", lambda sample: (sample.output + np.median(sample.y_train)) / 2),
    ("shuffled", "sorted", lambda sample: np.sort(sample.output)),
    ("clipped", "both ends", lambda sample: sample.output.clip(*np.quantile(sample.output, [0.2, 0.75]))),
    ("outliers", "-9999 for failed rows", lambda sample: np.where(sample.draw_row_mask(0.02), -9999.0, sample.output)),
    (
        "segment",
        "the mean for a segment",
        lambda sample: sample.replace_segment(np.full(len(sample.y), sample.y_train.mean())),
    ),
    (
        "none",
        "heavy-tailed noise",
        lambda sample: (
            sample.output + sample.random.standard_t(5, len(sample.y)) * sample.rmse * sample.draw_log_uniform(0.4, 1)
        ),
    ),
]


def _compute_softmax(logits):
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def _compute_logits(sample):
    return np.log(sample.output.clip(1e-4))


def _swap_classes(sample, count):
    order = np.arange(sample.output.shape[1])
    class_indices = sample.random.permutation(len(order))[:count]
    order[class_indices] = np.roll(class_indices, 1)
    return sample.output[:, order] if len(order) > 2 else None


def _shift_rare_class(sample):
    """Shift the scores of the rarest class, as class weights or resampling do."""
    rare_class_mask = np.arange(sample.output.shape[1]) == np.bincount(sample.y_train).argmin()
    return _compute_softmax(
        _compute_logits(sample)
        + rare_class_mask * sample.draw_log_uniform(1.5, 4) * (sample.choose(1, -1) if len(rare_class_mask) == 2 else 1)
    )


CLASSIFICATION_FAULTS = [
    (
        "constant",
        "class frequencies",
        lambda sample: np.tile(np.bincount(sample.y_train) / len(sample.y_train), (len(sample.y), 1)),
    ),
    ("flipped", "the other column", lambda sample: sample.output[:, ::-1] if sample.output.shape[1] == 2 else None),
    ("label_swap", "two classes", lambda sample: _swap_classes(sample, 2)),
    ("label_swap", "three classes", lambda sample: _swap_classes(sample, 3)),
    ("threshold", "shifted scores", lambda sample: _shift_rare_class(sample) if sample.output.shape[1] == 2 else None),
    ("miscalibrated", "class weights", _shift_rare_class),
    (
        "miscalibrated",
        "temperature",
        lambda sample: _compute_softmax(
            _compute_logits(sample) * sample.draw_log_uniform(2, 5) ** sample.choose(1, -1)
        ),
    ),
    ("miscalibrated", "softmax twice", lambda sample: _compute_softmax(sample.output)),
    *_ALIGNMENT_FAULTS,
    ("segment", "classes rotated", lambda sample: sample.replace_segment(np.roll(sample.output, 1, axis=1))),
    (
        "segment",
        "noise",
        lambda sample: sample.replace_segment(
            _compute_softmax(_compute_logits(sample) + sample.draw_noise() * sample.draw_log_uniform(2, 5))
        ),
    ),
    ("none", "strict limit", lambda sample: sample.output),
    (
        "none",
        "noise",
        lambda sample: _compute_softmax(
            _compute_logits(sample) + sample.draw_noise() * sample.draw_log_uniform(0.5, 1.5)
        ),
    ),
]


def draw_segment_mask(random, features):
    """Return a mask of 4% to 35% of the rows: a value, a range, or the conjunction of two such conditions."""

    def draw_condition_mask():
        column = features[features.columns[random.integers(features.shape[1])]]
        if not pd.api.types.is_numeric_dtype(column) or column.nunique() < 6:
            return (column == column.iloc[random.integers(len(column))]).to_numpy()
        low, high = np.sort(random.choice([0, 1, random.random(), random.random()], 2, replace=False))
        return column.between(column.quantile(low), column.quantile(high)).to_numpy()

    is_pair = random.random() < 0.3
    while True:
        row_mask = draw_condition_mask() & draw_condition_mask() if is_pair else draw_condition_mask()
        if 0.04 <= row_mask.mean() <= 0.35:
            return row_mask


def _fit_model(data, y, is_classifier=False, row_selection=slice(None), **settings):
    model = create_estimator("boosting", 99, is_classifier)
    model[-1].set_params(**settings)
    return model.fit(data.train_features[row_selection], y[row_selection])


def _create_missing_features(features):
    return pd.DataFrame(
        {name: np.nan if pd.api.types.is_numeric_dtype(features[name]) else "" for name in features}, features.index
    )


def _iter_regression_bugs(data):
    y, features = data.y_train, data.features
    correct_model = _fit_model(data, y)
    if y.min() >= 0:
        yield "log", "trained on log1p", _fit_model(data, np.log1p(y)).predict(features)
    yield "standardized", "trained on z-scores", _fit_model(data, (y - y.mean()) / y.std()).predict(features)
    yield "standardized", "trained on 0 to 1", _fit_model(data, (y - y.min()) / np.ptp(y)).predict(features)
    yield "units", "trained on cents", _fit_model(data, y * 100).predict(features)
    yield "sign", "trained on -y", _fit_model(data, -y).predict(features)
    yield "bias", "trained on centred y", _fit_model(data, y - y.mean()).predict(features)
    yield "shrunk", "learning rate 0.005", _fit_model(data, y, learning_rate=0.005).predict(features)
    yield "clipped", "trained on capped y", _fit_model(data, y.clip(None, np.quantile(y, 0.7))).predict(features)
    yield "constant", "features lost in serving", correct_model.predict(_create_missing_features(features))
    yield "none", "trained on 150 rows", _fit_model(data, y, row_selection=slice(150)).predict(features)


def _iter_classification_bugs(data):
    y, features = np.searchsorted(data.classes, data.y_train), data.features
    counts = np.bincount(y)
    balanced_indices = np.concatenate([np.flatnonzero(y == code)[: counts.min()] for code in range(len(counts))])
    yield (
        "miscalibrated",
        "trained on balanced classes",
        _fit_model(data, y, True, np.isin(np.arange(len(y)), balanced_indices)).predict_proba(features),
    )
    weighted_model = create_estimator("boosting", 99, True).fit(
        data.train_features, y, gradientboostingclassifier__sample_weight=1 / counts[y]
    )
    yield "miscalibrated", "trained with class weights", weighted_model.predict_proba(features)
    reversed_scores = _fit_model(data, len(counts) - 1 - y, True, n_estimators=50).predict_proba(features)
    yield "flipped" if len(counts) == 2 else "label_swap", "classes encoded in reverse", reversed_scores
    yield (
        "constant",
        "features lost in serving",
        _fit_model(data, y, True, n_estimators=20).predict_proba(_create_missing_features(features)),
    )


@cache
def load_pipeline_bugs(name):
    """Return (kind, variant, output on all evaluation rows) for each model that was trained with a bug."""
    path = CACHE_DIRECTORY / f"{name}-bugs.npz"
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):
            bugs = (_iter_classification_bugs if DATASETS[name].is_classification else _iter_regression_bugs)(
                load_split(name)
            )
            np.savez(path, **{f"{kind}:{variant}": output for kind, variant, output in bugs})
    return [(*key.split(":"), output) for key, output in np.load(path).items()]
