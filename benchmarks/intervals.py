"""How often a 95% interval contains the true value: python benchmarks/intervals.py

A data set's evaluation rows serve as the population, so the true value is the metric over all of them. Each
trial draws rows from them with replacement. The method was chosen on the sets marked *, and on the synthetic one.
"""

import argparse
from collections import defaultdict

import numpy as np
from models import DATASETS, load_outputs, load_split

from pytest_modelquality import Predictions, evaluate

MAIN_METRICS = ("mae", "rmse", "mape", "r2", "pearson")
SAMPLE_SIZES = (20, 30, 300, 3000)
MIN_INTERVAL_COUNT = 50  # Coverage is omitted for a metric with fewer intervals.


def load_population(name):
    """Return the columns of `Predictions` and the corresponding settings."""
    if name == "normal":
        random = np.random.default_rng(0)
        y = random.normal(100, 15, 50_000)
        return {"y_true": y, "y_pred": y + random.normal(0, 6, len(y))}, {}
    data, output = load_split(name), load_outputs(name, "boosting")[0]
    if not data.classes:
        return {"y_true": data.y, "y_pred": output}, {}
    return {"y_true": data.y, "y_score": output}, {"classes": data.classes, "positive": data.positive}


def compute_metrics(columns, row_indices, classes=None, positive=None):
    predictions = Predictions(**{role: values[row_indices] for role, values in columns.items()}, classes=classes)
    return evaluate(predictions, positive=positive).to_dict()["metrics"]


def compute_coverage(name, size, trial_count, is_weighted=False):
    """Return each metric's fraction of intervals that contain the true value."""
    columns, settings = load_population(name)
    random, population_size = np.random.default_rng(size), len(columns["y_true"])
    if is_weighted:
        columns["sample_weight"] = random.exponential(size=population_size)
    true_values = {
        metric: estimate["value"] for metric, estimate in compute_metrics(columns, slice(None), **settings).items()
    }
    is_covered = defaultdict(list)
    for _ in range(trial_count):
        for metric, estimate in compute_metrics(
            columns, random.integers(population_size, size=size), **settings
        ).items():
            if true_values.get(metric) is not None and estimate.get("low") is not None:
                is_covered[metric].append(estimate["low"] <= true_values[metric] <= estimate["high"])
    return {metric: np.mean(outcomes) for metric, outcomes in is_covered.items() if len(outcomes) >= MIN_INTERVAL_COUNT}


def format_name(name):
    return f"{name}*" if name in DATASETS and DATASETS[name].is_tuning else name


def print_table(title, results, selected_metrics=None):
    metrics = selected_metrics or dict.fromkeys(metric for rates in results.values() for metric in rates)
    print(f"\n{title:36}" + "".join(f"{format_name(name):>15}" for name in results))
    for metric in metrics:
        cells = (f"{rates[metric]:.1%}" if metric in rates else "-" for rates in results.values())
        print(f"  {metric:34}" + "".join(f"{cell:>15}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="for each figure; three times as many at 300 rows")
    parser.add_argument("--tuning", action="store_true", help="only the sets that the method was chosen on")
    options = parser.parse_args()
    trial_count, specs = (
        options.trials,
        {name: spec for name, spec in DATASETS.items() if spec.is_tuning or not options.tuning},
    )
    regression_names = ["normal", *(name for name, spec in specs.items() if not spec.is_classification)]
    for names in (regression_names, [name for name, spec in specs.items() if spec.is_classification]):
        selected_metrics = MAIN_METRICS if names is regression_names else None
        for size in SAMPLE_SIZES:
            results = {name: compute_coverage(name, size, trial_count * (3 if size == 300 else 1)) for name in names}
            print_table(f"{size:,} rows", results, None if size == 300 else selected_metrics)
        print_table(
            "300 rows, exponential weights",
            {name: compute_coverage(name, 300, trial_count, True) for name in names},
            selected_metrics,
        )


if __name__ == "__main__":
    main()
