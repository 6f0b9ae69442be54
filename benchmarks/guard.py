"""How often `does not regress` fails a harmless retraining, and detects a worse model: python benchmarks/guard.py

A trial draws evaluation rows and two seeds of one real model. One seed is the baseline, and any fault is injected into
the other. The rule was chosen with --tuning; the figures in docs/benchmarks.md are from the other data sets.
"""

import argparse
import math
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from models import DATASETS, SEED_COUNT, load_outputs, load_split

from pytest_modelquality import Predictions
from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.config.keywords import read_keywords

TREES, NETWORK = ("forest", "boosting"), ("network",)
SMALL_SIZES = (10, 20, 30)
SIZES = (500, 1000, 10_000)


class Fault(NamedTuple):
    title: str  # Part of the seed.
    inject: Callable | None = None  # Maps (targets, output, random) to a worse output.
    segment_size: int = (
        0  # If not 0, the fault affects only this many rows: all those with one value of a real feature.
    )


def create_error_scaler(factor):
    return lambda y, pred, random: y + factor * (pred - y)


def inject_outlier(y, pred, random):
    return np.where(np.arange(len(y)) == random.integers(len(y)), 100 * pred, pred)


def create_score_shuffler(fraction):
    def inject(y, scores, random):
        row_mask = random.random(len(y)) < fraction
        return np.where(row_mask[:, None], random.permutation(scores), scores)

    return inject


def create_class_rotator(fraction):
    def inject(y, scores, random):
        row_mask = random.permutation(len(y)) < fraction * len(y)
        return np.where(row_mask[:, None], np.roll(scores, 1, axis=1), scores)

    return inject


RETRAINED = Fault("retrained")
LARGER_ERRORS = Fault("all errors 10% larger", create_error_scaler(1.1))
DOUBLED_ERRORS = Fault("all errors doubled", create_error_scaler(2))
WORSE_SEGMENT = Fault("errors 30% larger in a segment of 500", create_error_scaler(1.3), 500)
BROKEN_SEGMENT = Fault("errors 10 times larger in a segment of 10", create_error_scaler(10), 10)
OUTLIER = Fault("one prediction 100 times too large", inject_outlier)
SHUFFLED_SCORES = Fault("20% of rows get another row's scores", create_score_shuffler(0.2))
SHUFFLED_SEGMENT = Fault("scores shuffled in a segment of 500", create_score_shuffler(1), 500)
ROTATED_SCORES = Fault("half of the rows get another class's score", create_class_rotator(0.5))
ROTATED_SEGMENT = Fault("another class's score in a segment of 20", create_class_rotator(1), 20)


@cache
def list_segment_masks(name, min_rows):
    """Return the row mask of each value of a low-cardinality feature that has at least `min_rows` rows."""
    features = load_split(name).features
    masks = [
        (features[column] == value).to_numpy()
        for column in features
        if features[column].nunique() <= 20
        for value in features[column].dropna().unique()
    ]
    return [mask for mask in masks if mask.sum() >= min_rows]


def sample_trial(name, family, fault, size, random):
    """Return predictions with their baseline, or None if the data set has too few rows for `fault`."""
    data = load_split(name)
    if fault.segment_size:
        eligible_masks = [
            mask for mask in list_segment_masks(name, fault.segment_size) if (~mask).sum() >= size - fault.segment_size
        ]
        if not eligible_masks:
            return None
        mask = eligible_masks[random.integers(len(eligible_masks))]
        segment_indices = random.choice(np.flatnonzero(mask), fault.segment_size, replace=False)
        row_indices = np.append(
            segment_indices, random.choice(np.flatnonzero(~mask), size - fault.segment_size, replace=False)
        )
    elif size <= len(data.y):
        row_indices = random.choice(len(data.y), size, replace=False)
    else:
        return None
    y = data.y[row_indices]
    baseline, candidate = (
        load_outputs(name, family)[seed, row_indices] for seed in random.choice(SEED_COUNT, 2, replace=False)
    )
    if fault.inject:
        fault_slice = slice(fault.segment_size or None)
        candidate[fault_slice] = fault.inject(y[fault_slice], candidate[fault_slice], random)
    features = data.features.take(row_indices).reset_index(drop=True)
    if data.classes:
        return Predictions(y, y_score=candidate, baseline_score=baseline, features=features, classes=data.classes)
    return Predictions(y, candidate, baseline_pred=baseline, features=features)


def iter_trials(names, families, fault, sizes, count):
    """Yield about `count` seeded trials, distributed evenly over data sets, model families and sizes."""
    combinations = [(name, family, size) for name in names for family in families for size in sizes]
    combinations = [
        combination
        for combination in combinations
        if sample_trial(*combination[:2], fault, combination[2], np.random.default_rng(0)) is not None
    ]
    for name, family, size in combinations:
        random = np.random.default_rng(zlib.crc32(f"{name} {family} {fault.title} {size}".encode()))
        for _ in range(math.ceil(count / len(combinations))):
            yield name, sample_trial(name, family, fault, size, random)


def get_status(name, predictions, check):
    """Return the check's status, or None if its metric is undefined overall, like AUC without a positive row."""
    config = read_keywords([check], {"positive": load_split(name).positive}, Path.cwd())
    (outcome,) = run_model(config, predictions).outcomes  # A report has the same status, but also runs the diagnosis.
    if outcome.error:
        raise outcome.error
    return None if outcome.scope_outcomes and np.isnan(outcome.scope_outcomes[0].excess[0]) else outcome.status


def format_rate(statuses, expected="failed"):
    matches = [status == expected for status in statuses if status]
    return f"{np.mean(matches):.1%}" if matches else "-"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_table(names, checks, scenarios):
    """Print the failure rate of each check in each scenario and, for retrained trees, the warning rate."""
    if not names:
        return
    print()
    print_row("case", "rows", "trials", *(f"`{check}`" for check in checks))
    print_row(*["---"] * (len(checks) + 3))
    for fault, families, sizes, count in scenarios:
        results = [
            (name, *(get_status(name, predictions, check) for check in checks))
            for name, predictions in iter_trials(names, families, fault, sizes, count)
        ]
        if results:
            dataset_names, *columns = map(np.array, zip(*results, strict=True))
            size = f"{sizes[0]:,}" + (f" to {sizes[-1]:,}" if len(sizes) > 1 else "")
            is_harmless = fault is RETRAINED and families is TREES
            cells = (
                f"{format_rate(statuses)} ({format_rate(statuses, 'warned')})" if is_harmless else format_rate(statuses)
                for statuses in columns
            )
            print_row(
                f"{fault.title} network" if families is NETWORK else fault.title, size, f"{len(results):,}", *cells
            )
            for name in dict.fromkeys(dataset_names) if is_harmless and sizes is not SMALL_SIZES else ():
                print_row(
                    f"- {name}",
                    size,
                    f"{(dataset_names == name).sum():,}",
                    *(format_rate(statuses[dataset_names == name]) for statuses in columns),
                )


def plan_scenarios(count, faults):
    """Return scenarios with `count` trials for a retrained tree model at each size, and a quarter for the others."""
    return [
        *((RETRAINED, TREES, sizes, count) for sizes in (SMALL_SIZES, *zip(SIZES))),
        *((RETRAINED, NETWORK, sizes, count // 4) for sizes in (SMALL_SIZES, *zip(SIZES))),
        *((fault, TREES, (size,), count // 4) for fault, sizes in faults for size in sizes),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the data sets that the rule was chosen on")
    parser.add_argument("--trials", type=int, default=400, help="retrainings for each figure of the first table")
    parser.add_argument("--set", choices=DATASETS, help="use only this data set")
    options = parser.parse_args()
    count, names = options.trials, [name for name, spec in DATASETS.items() if spec.is_tuning == options.tuning]
    names = [options.set] if options.set else names
    regressors, classifiers = (
        [name for name in names if DATASETS[name].is_classification == is_classification]
        for is_classification in (False, True)
    )

    large_sizes = SIZES[1:]
    faults = [
        (LARGER_ERRORS, SIZES),
        (WORSE_SEGMENT, large_sizes),
        (DOUBLED_ERRORS, [10]),
        (BROKEN_SEGMENT, large_sizes),
        (OUTLIER, large_sizes),
    ]
    threshold_checks = [
        "mae <= baseline anywhere",
        "mae <= baseline + 5% anywhere",
        "mae <= baseline",
        "mae <= baseline + 5%",
    ]
    print_table(
        regressors,
        ["mae does not regress anywhere", "mae does not regress", *threshold_checks],
        plan_scenarios(count, faults),
    )
    other_checks = [f"{metric} does not regress anywhere" for metric in ("rmse", "mse", "r2", "mape")]
    print_table(regressors, other_checks, plan_scenarios(count // 2, faults))

    faults = [
        (SHUFFLED_SCORES, SIZES[:2]),
        (SHUFFLED_SEGMENT, [2500]),
        (ROTATED_SCORES, [20]),
        (ROTATED_SEGMENT, [1000]),
    ]
    for scope in ("", " anywhere"):
        metrics = ("accuracy", "f1", "roc_auc", "log_loss", "average_precision")
        print_table(
            classifiers,
            [f"{metric} does not regress{scope}" for metric in metrics],
            plan_scenarios(count * 3 // 8, faults),
        )


if __name__ == "__main__":
    main()
