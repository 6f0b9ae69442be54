"""Time `evaluate` on data in memory against Polars and rapidstats: python benchmarks/engine.py [PATTERN]

The data are synthetic. PATTERN is a regular expression that selects jobs by name.
"""

import re
import sys
from functools import partial

import numpy as np
import peers
import polars as pl
from speed import NINE_LIMITS, assert_passes, compute_values, generate_classification, generate_prices
from timing import Job, format_row, measure_job

from pytest_modelquality import Predictions

ROW_COUNT = 1_000_000
SEGMENT_COUNTS = (50, 3000, 30_000)
_POSITIVE_COUNT = peers.Y_TRUE.sum().cast(pl.Float64)
_POSITIVE_RANK_SUM = (pl.col("y_score").rank() * peers.Y_TRUE).sum()
AUC = (_POSITIVE_RANK_SUM / _POSITIVE_COUNT - (_POSITIVE_COUNT + 1) / 2) / (pl.len() - _POSITIVE_COUNT)


def aggregate_segments(frame, expressions):
    return frame.lazy().group_by("shop").agg(expressions).collect()


def iter_segment_jobs():
    (y, pred), (labels, _, score) = generate_prices(ROW_COUNT), generate_classification(ROW_COUNT)
    prices, scores = {"y_true": y, "y_pred": pred}, {"y_true": labels, "y_score": score}
    for name, columns, checks, expressions in (
        ("MAE and RMSE", prices, ["mae <= 1e5", "rmse <= 1e5"], [peers.MAE, peers.MSE.sqrt()]),
        ("`median_ae`", prices, ["median_ae <= 1e5"], [peers.ERROR.abs().median()]),
        ("`roc_auc`", scores, ["roc_auc >= 0.1"], [AUC]),
    ):
        for segment_count in SEGMENT_COUNTS:
            frame = pl.DataFrame({**columns, "shop": np.random.default_rng(3).integers(0, segment_count, ROW_COUNT)})
            run = partial(assert_passes, frame, *(f"{check} per shop" for check in checks))
            peer_functions = {"Polars": partial(aggregate_segments, frame, expressions)}
            yield Job(f"{name} in {segment_count:,} segments", f"{ROW_COUNT:,}", run, peer_functions)


def iter_overall_jobs():
    y, _, score = generate_classification(ROW_COUNT)
    for name, weight in (("", None), (" with weights", np.random.default_rng(4).uniform(0.5, 2, ROW_COUNT))):
        run = partial(compute_values, Predictions(y, y_score=score, sample_weight=weight), {"roc_auc": ">= 0.5"})
        peer_functions = {"rapidstats": partial(peers.bind_function("roc_auc"), y, score, weight)}
        yield Job(f"ROC AUC{name}", f"{ROW_COUNT:,}", run, peer_functions, compare_values=True)
    arrays = generate_prices(10 * ROW_COUNT)
    run, peer = partial(compute_values, arrays, NINE_LIMITS), partial(peers.compute_nine_metrics_polars, *arrays)
    yield Job("nine metrics", f"{10 * ROW_COUNT:,}", run, {"Polars": peer}, compare_values=True)


if __name__ == "__main__":
    print("| job | rows | ms | peak MB | peers: ms (times ours) |\n|---|--:|--:|--:|---|")
    for iter_jobs in (iter_segment_jobs, iter_overall_jobs):
        for job in iter_jobs():
            if re.search("|".join(sys.argv[1:]), job.name):
                print(format_row(job, measure_job(job)), flush=True)
