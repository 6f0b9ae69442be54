"""Measure how often the 95% intervals of the less common metrics hold the true value, on synthetic data.

The true value is the metric's value on a population of 400,000 rows, from which each sample is drawn.
"""

import argparse
from pathlib import Path

import numpy as np

from pytest_modelquality.aggregation.evaluator_set import EvaluatorSet
from pytest_modelquality.config.checks import OVERALL
from pytest_modelquality.config.metric_parser import parse_metric
from pytest_modelquality.data.label_resolution import resolve_labels
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch

POPULATION_SIZE = 400_000
ROW_COUNTS = (200, 2000)
METRIC_KEYS = {
    "regression": [
        "gini",
        "ccc",
        "d2_absolute_error",
        "d2_pinball(q=0.9)",
        "d2_tweedie(power=1.5)",
        "tweedie_deviance(power=1.5)",
        "percent_bias",
    ],
    "classification": [
        "gini",
        "ks",
        "lift",
        "npv",
        "cohen_kappa(weights=linear)",
        "roc_auc(max_fpr=0.2)",
        "d2_log_loss",
        "negative_flip_rate",
        "psi",
    ],
}


def generate_population(task, rng):
    signal, noise = rng.normal(size=(2, POPULATION_SIZE))
    if task == "regression":
        return {"y_true": rng.gamma(4, np.exp(signal / 2) / 4), "y_pred": np.exp(signal / 2 + noise / 5)}
    logit = 1.5 * signal - 1
    return {
        "y_true": (rng.logistic(size=POPULATION_SIZE) < logit).astype(int),
        "y_score": 1 / (1 + np.exp(-logit - 0.2 - noise / 2)),
        "baseline_score": 1 / (1 + np.exp(-logit)),
    }


def measure_coverage(task, row_count, sample_count):
    rng, options = np.random.default_rng(0), InputOptions(task=task)
    population = resolve_labels(read_batch(generate_population(task, rng), options), options)
    metrics = [parse_metric(key, Path(__file__)) for key in METRIC_KEYS[task]]
    true_values = {metric: EvaluatorSet(population, {})[OVERALL].compute(metric).values[0] for metric in metrics}
    hit_counts = dict.fromkeys(metrics, 0)
    for _ in range(sample_count):
        evaluator = EvaluatorSet(population.take(rng.integers(POPULATION_SIZE, size=row_count)), {})[OVERALL]
        for metric in metrics:
            [(low, high)] = evaluator.compute_intervals(metric, [0])
            hit_counts[metric] += low <= true_values[metric] <= high
    return {metric.key: hit_count / sample_count for metric, hit_count in hit_counts.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=300)
    sample_count = parser.parse_args().samples
    print("| task | metric |", " | ".join(f"{count:,} rows" for count in ROW_COUNTS), "|\n|---|---|---|---|")
    for task in METRIC_KEYS:
        coverages = [measure_coverage(task, row_count, sample_count) for row_count in ROW_COUNTS]
        for key in coverages[0]:
            print(f"| {task} | `{key}` |", " | ".join(f"{coverage[key]:.1%}" for coverage in coverages), "|")


if __name__ == "__main__":
    main()
