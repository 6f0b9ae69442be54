"""Error rates of `does not regress anywhere` with several training runs of a network: python benchmarks/runs.py

A trial draws evaluation rows and disjoint seeds for the baseline and the model, and may make the model's errors 10%
larger. The rule was chosen with --tuning; the figures in docs/benchmarks.md are from the other data sets.
"""

import argparse
import math
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from models import DATASETS, SEED_COUNT, load_outputs, load_split

from pytest_modelquality import Predictions
from pytest_modelquality.aggregation.evaluator_set import EvaluatorSet
from pytest_modelquality.baselines.provider import BaselineProvider
from pytest_modelquality.checks.runner import run_checks
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.data.batch import BASELINE, CANDIDATE, ModelOutput
from pytest_modelquality.data.label_resolution import resolve_labels
from pytest_modelquality.data.runs import with_runs
from pytest_modelquality.data.validation import read_batch

SIZES = (1000, 10_000)  # A data set with fewer rows is used whole.
RUN_COUNTS = ((5, 5), (5, 1), (1, 1))  # Of the baseline and of the model.
ERROR_FACTOR = 1.1


@cache
def load_seeds(name):
    return np.concatenate([load_outputs(name, "network"), load_outputs(name, "network", first_seed=SEED_COUNT)])


def scale_errors(y, outputs, random):
    return y + ERROR_FACTOR * (outputs - y)


def scale_log_loss(y, scores, random):
    """Raise the true class's probability to the power ERROR_FACTOR, and rescale the others to keep the sum."""
    is_true = np.arange(scores.shape[2]) == y[:, None]
    true_scores = (scores * is_true).sum(axis=2, keepdims=True) ** ERROR_FACTOR
    other_scores = np.maximum(scores, 1e-300) * ~is_true
    return np.where(is_true, true_scores, other_scores / other_scores.sum(axis=2, keepdims=True) * (1 - true_scores))


def add_misclassifications(y, scores, random):
    """Misclassify 10% more rows in each run. The runs go through the rows in one random order, as with a shared bug."""
    order, scores = random.permutation(len(y)), scores.copy()
    for run_scores in scores:
        is_correct = run_scores.argmax(axis=1) == y
        row_indices = order[is_correct[order]][: round((ERROR_FACTOR - 1) * (~is_correct).sum())]
        run_scores[row_indices] = np.roll(run_scores[row_indices], 1, axis=1)
    return scores


FAULTS_BY_METRIC = {"mae": scale_errors, "log_loss": scale_log_loss, "accuracy": add_misclassifications}


def run_trial(name, metric, size, run_counts, is_faulty, random):
    """Return the outcome of the check. The runs are attached as a stored baseline's are, without the files."""
    data, (baseline_run_count, _) = load_split(name), run_counts
    config = read_keywords([f"{metric} does not regress anywhere"], {"positive": data.positive}, Path.cwd())
    row_indices = random.choice(len(data.y), min(size, len(data.y)), replace=False)
    outputs = load_seeds(name)[random.choice(2 * SEED_COUNT, sum(run_counts), replace=False)[:, None], row_indices]
    y, features = data.y[row_indices], data.features.take(row_indices)
    if data.classes:
        source = Predictions(y, y_score=outputs[0], features=features, classes=data.classes)
    else:
        source = Predictions(y, outputs[0], features=features)
    batch = resolve_labels(read_batch(source, config.input_options), config.input_options)
    baseline, candidate = outputs[:baseline_run_count], outputs[baseline_run_count:]
    if is_faulty:
        candidate = FAULTS_BY_METRIC[metric](batch.y, candidate, random)
    for model, runs in ((CANDIDATE, candidate), (BASELINE, baseline)):
        runs = [ModelOutput(run.argmax(axis=1), run) if data.classes else ModelOutput(run) for run in runs]
        batch = with_runs(batch, model, runs)
    (outcome,) = run_checks(config, EvaluatorSet(batch, config.bins), BaselineProvider())
    if outcome.error:
        raise outcome.error
    return outcome


def collect_statuses(names, metric, size, run_counts, is_faulty, count):
    """Return the statuses of about `count` seeded trials, with one row per data set."""
    statuses = []
    for name in names:
        random = np.random.default_rng(zlib.crc32(f"{name} {metric} {size} {run_counts} {is_faulty}".encode()))
        trials = range(math.ceil(count / len(names)))
        statuses.append([run_trial(name, metric, size, run_counts, is_faulty, random).status for _ in trials])
    return np.array(statuses)


def format_rate(names, is_match):
    """Return the overall rate, followed by that of each data set."""
    rates = ", ".join(f"{name} {rate:.0%}" for name, rate in zip(names, is_match.mean(axis=1), strict=True))
    return f"{is_match.mean():.1%} of {is_match.size} ({rates})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the data sets that the rule was chosen on")
    parser.add_argument("--trials", type=int, default=60, help="retrainings per line for 5 runs against 5")
    options = parser.parse_args()
    print("| metric | rows | baseline runs | model runs | fails | warns | 10% larger: fails | fails or warns |")
    print("|" + " --- |" * 8)
    for metric in FAULTS_BY_METRIC:
        names = [
            name
            for name, spec in DATASETS.items()
            if spec.is_tuning == options.tuning and spec.is_classification == (metric != "mae")
        ]
        for size in SIZES:
            for run_counts in RUN_COUNTS:
                count = options.trials if run_counts == RUN_COUNTS[0] else options.trials // 2
                healthy = collect_statuses(names, metric, size, run_counts, False, count)
                faulty = collect_statuses(names, metric, size, run_counts, True, count // 2)
                masks = healthy == "failed", healthy == "warned", faulty == "failed", faulty != "passed"
                cells = [metric, f"{size:,}", *map(str, run_counts), *(format_rate(names, mask) for mask in masks)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
