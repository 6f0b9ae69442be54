"""False alarms and detections of `anywhere` on a date column, and the CPU time of scopes. All data is synthetic.

Usage: python benchmarks/date_scopes.py
"""

import time

import numpy as np
import pandas as pd

from pytest_modelquality import evaluate

TRIAL_COUNT = 200
TIMED_ROW_COUNT = 1_000_000
CHECK = "mae does not regress anywhere"
REGRESSION_START = np.datetime64("2026-05-01")


def make_predictions(seed: int, row_count: int, day_count: int, error_factor: float) -> dict[str, np.ndarray]:
    """Return two models with independent errors. The candidate's grow by `error_factor` from `REGRESSION_START`."""
    generator = np.random.default_rng(seed)
    y, days = (
        generator.normal(100, 20, row_count),
        np.datetime64("2026-06-30") - generator.integers(day_count, size=row_count).astype("m8[D]"),
    )
    errors = generator.normal(0, 5, row_count) * np.where(days >= REGRESSION_START, error_factor, 1)
    baseline = y + generator.normal(0, 5, row_count)
    return {"y_true": y, "y_pred": y + errors, "baseline_pred": baseline, "day": days}


def print_failure_rates() -> None:
    print(
        "| rows | days | errors in the last 61 days | fails without `anywhere` | fails with it |\n|--:|--:|--:|--:|--:|"
    )
    for row_count, day_count, factor in (
        (500, 730, 1),
        (3000, 730, 1),
        (3000, 90, 1),
        (3000, 730, 1.5),
        (3000, 730, 2),
    ):
        failure_counts = np.zeros(2)
        for seed in range(TRIAL_COUNT):
            data = make_predictions(seed, row_count, day_count, factor)
            failure_counts += [not evaluate(data, check).passed for check in (CHECK.removesuffix(" anywhere"), CHECK)]
        overall, anywhere = failure_counts / TRIAL_COUNT
        print(f"| {row_count:,} | {day_count} | × {factor} | {overall:.1%} | {anywhere:.1%} |")


def print_cpu_times() -> None:
    frame = pd.DataFrame(make_predictions(0, TIMED_ROW_COUNT, 730, 1)).assign(row_id=np.arange(TIMED_ROW_COUNT))
    frame["at"] = frame.pop("day") + pd.to_timedelta(frame.row_id % 86_400, "s")
    ids = ", ".join(map(str, range(0, TIMED_ROW_COUNT, 10_000)))
    text_frame = frame.astype({"row_id": str})
    print("\n| scope | CPU seconds |\n|---|--:|")
    for label, data, scope in (
        ("`per month(at)`", frame, "per month(at)"),
        ("`where weekday(at) in (Sat, Sun)`", frame, "where weekday(at) in (Sat, Sun)"),
        ("`anywhere`", frame, "anywhere"),
        ("`where row_id in (...)`, 100 integers", frame, f"where row_id in ({ids})"),
        ("`where row_id in (...)`, 100 texts", text_frame, f"where row_id in ({ids})"),
    ):
        start = time.process_time()
        evaluate(data, f"mae <= 100 {scope}")
        print(f"| {label} | {time.process_time() - start:.2f} |")


if __name__ == "__main__":
    print_failure_rates()
    print_cpu_times()
