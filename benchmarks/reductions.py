"""The coverage of reductions' intervals, the error rates of their paired test, and the speed of equalized odds.

Usage: python benchmarks/reductions.py [speed | coverage [SAMPLES] | guard [SAMPLES]]

All data is synthetic. One evaluation holds many independent samples, as the segments of `per sample`.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from scipy import stats
from timing import Job, format_row, measure_job, time_call
lazy import polars as pl
lazy from fairlearn.metrics import equalized_odds_difference

from pytest_modelquality import evaluate
from pytest_modelquality.aggregation.evaluator_set import EvaluatorSet
from pytest_modelquality.config.checks import Scope
from pytest_modelquality.config.metric_parser import parse_metric
from pytest_modelquality.data.label_resolution import resolve_labels
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch

GROUP_COUNTS = (2, 3, 5, 10)
# Each maps the number of groups to their offsets, in standard errors of a group of 100 rows.
PATTERNS = {
    "equal": np.zeros,
    "nearly equal": lambda count: np.linspace(-0.5, 0.5, count),
    "two halves": lambda count: np.where(np.arange(count) % 2, 1.5, -1.5),
    "one apart": lambda count: np.where(np.arange(count), 0, 3.0),
    "spread": lambda count: np.linspace(-3, 3, count),
}
REDUCTIONS = {"difference": np.ptp, "ratio": lambda values: values.min() / values.max(), "mean": np.mean}


def simulate_selection_rate(rng, offsets, groups):
    rates = 0.35 + 0.048 * offsets
    return rates, {"y_true": rng.integers(0, 2, len(groups)), "y_pred": (rng.random(len(groups)) < rates[groups]) * 1}


def simulate_fpr(rng, offsets, groups):
    rates, y = 0.15 * np.exp(0.25 * offsets), (rng.random(len(groups)) < 0.3) * 1
    return rates, {"y_true": y, "y_pred": (rng.random(len(groups)) < np.where(y, 0.7, rates[groups])) * 1}


def simulate_mae(rng, offsets, groups):
    scales, y = np.exp(0.1 * offsets), rng.normal(size=len(groups))
    return scales, {"y_true": y, "y_pred": y + rng.laplace(0, scales[groups])}


def simulate_roc_auc(rng, offsets, groups):
    aucs, y = 0.75 + 0.048 * offsets, rng.integers(0, 2, len(groups))
    logits = rng.normal(size=len(groups)) + y * np.sqrt(2) * stats.norm.ppf(aucs)[groups]
    return aucs, {"y_true": y, "y_score": 1 / (1 + np.exp(-logits))}


SIMULATORS = {
    "selection_rate": simulate_selection_rate,
    "fpr": simulate_fpr,
    "mae": simulate_mae,
    "roc_auc": simulate_roc_auc,
}


def draw_groups(rng, group_count, sample_count, has_equal_sizes):
    """Return each row's group and sample. Groups have 100 rows, or from 100 to 1,000."""
    sizes = np.geomspace(100, 100 if has_equal_sizes else 1000, group_count).round().astype(int)
    groups = np.repeat(np.arange(group_count), rng.permutation(sizes))
    return np.tile(groups, sample_count), np.repeat(np.arange(sample_count), len(groups))


def build_evaluator(columns):
    options = InputOptions(task=None if columns["y_true"].dtype.kind == "f" else "classification")
    return EvaluatorSet(resolve_labels(read_batch(columns, options), options), {})[Scope(per=("sample",))]


def measure_case(metric, group_count, pattern, sample_count):
    """Return the coverage of each reduction. Half of the samples have groups of equal size."""
    rng = np.random.default_rng([list(SIMULATORS).index(metric), group_count, list(PATTERNS).index(pattern)])
    is_covered = {name: [] for name in REDUCTIONS}
    for has_equal_sizes in (True, False):
        groups, samples = draw_groups(rng, group_count, sample_count // 2, has_equal_sizes)
        true_values, columns = SIMULATORS[metric](rng, PATTERNS[pattern](group_count), groups)
        evaluator = build_evaluator({**columns, "group": groups, "sample": samples})
        for name, reduce in REDUCTIONS.items():
            reduction, truth = parse_metric(f"{name}({metric}, by=group)", Path()), reduce(true_values)
            intervals = evaluator.compute_intervals(reduction, range(sample_count // 2))
            is_covered[name] += [bool(bounds and bounds.low <= truth <= bounds.high) for bounds in intervals]
    return {name: float(np.mean(values)) for name, values in is_covered.items()}


def print_coverage(coverages):
    """Print the mean coverage over the metrics, then over the groups, and the single cases outside 90% to 98%."""
    print(f"| true values | {' | '.join(f'{count} groups' for count in GROUP_COUNTS)} |\n|{'---|' * 5}")

    def format_cell(cases):
        return " / ".join(f"{100 * np.mean([coverages[case][name] for case in cases]):.1f}" for name in REDUCTIONS)

    for pattern in PATTERNS:
        cells = (format_cell([(metric, count, pattern) for metric in SIMULATORS]) for count in GROUP_COUNTS)
        print(f"| {pattern} | {' | '.join(cells)} |")
    for metric in SIMULATORS:
        cells = (format_cell([(metric, count, pattern) for pattern in PATTERNS]) for count in GROUP_COUNTS)
        print(f"| `{metric}` | {' | '.join(cells)} |")
    values = {(name, *case): value for case, by_name in coverages.items() for name, value in by_name.items()}
    print(f"\n{len(values)} cases, from {min(values.values()):.1%} to {max(values.values()):.1%}. Outside the range:")
    print({case: value for case, value in values.items() if not 0.9 <= value <= 0.98})


def measure_coverage(sample_count):
    print_coverage({case: measure_case(*case, sample_count) for case in product(SIMULATORS, GROUP_COUNTS, PATTERNS)})


def measure_guard(sample_count):
    """Print how often `does not regress` fails a retrained classifier, and one that disadvantages a group."""
    rng = np.random.default_rng(2)
    checks = [
        f"{name} does not regress"
        for name in (
            "equalized_odds_difference(by=group)",
            "demographic_parity_ratio(by=group)",
            "mean(roc_auc, by=group)",
        )
    ]
    print(f"| groups | rows per group | change | {' | '.join(checks)} |\n|{'---|' * 6}")
    for (group_count, size), shift in product(((2, 200), (2, 2000), (10, 200), (50, 200)), (0, 0.5)):
        failure_counts = np.zeros(len(checks))
        for _ in range(sample_count):
            groups = np.repeat(np.arange(group_count), size)
            y = rng.integers(0, 2, len(groups))
            logits = 2 * y - 1 + rng.normal(size=len(y)) + 0.3 * rng.normal(size=(2, len(y)))
            logits[0] -= shift * (groups == 0)
            scores = dict(zip(("y_score", "baseline_score"), 1 / (1 + np.exp(-logits)), strict=True))
            data = {"y_true": y, "group": groups, **scores}
            failure_counts += [not evaluate(data, check).passed for check in checks]
        change = f"one group's scores {shift} sd lower" if shift else "retrained"
        rates = " | ".join(f"{count / sample_count:.1%}" for count in failure_counts)
        print(f"| {group_count} | {size:,} | {change} | {rates} |")


def measure_speed(row_count=1_000_000):
    rng = np.random.default_rng(3)
    y = rng.integers(0, 2, row_count)
    frame = pl.DataFrame(
        {"y_true": y, "y_pred": y ^ (rng.random(row_count) < 0.2), "code": rng.integers(0, 5, row_count)}
    )
    frame = frame.with_columns(text=pl.format("group {}", "code"))
    print("| job | size | ms | MB | peers, ms |\n|---|---|---|---|---|")
    for column in ("code", "text"):

        def run_polars(column=column):
            rates = frame.group_by(column, "y_true").agg(pl.col("y_pred").mean())
            return rates.group_by("y_true").agg(pl.col("y_pred").max() - pl.col("y_pred").min())["y_pred"].max()

        def run_product(column=column):
            key = f"equalized_odds_difference(by={column})"
            return evaluate(frame, f"{key} <= 0.1").metrics[key]

        job = Job(f"equalized odds by {column}", f"{row_count:,} rows", run_product, {"Polars": run_polars}, True)
        result = measure_job(job)
        arrays = [frame[name].to_numpy() for name in ("y_true", "y_pred", column)]
        peer = time_call(lambda arrays=arrays: equalized_odds_difference(*arrays[:2], sensitive_features=arrays[2]))
        np.testing.assert_allclose(run_product(), peer.value, atol=1e-9)
        result.peer_seconds["fairlearn"] = peer.seconds  # Run once, because it takes seconds.
        print(format_row(job, result))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["coverage", *count]:
            measure_coverage(int(*count or [500]))
        case ["guard", *count]:
            measure_guard(int(*count or [300]))
        case _:
            measure_speed()
