"""Time the built-in metrics in each kind of check and scope, with its report: python benchmarks/sweep.py --help

The data are synthetic. By default the model is worse than its baseline and the limit is out of reach, so that the
report runs the significance tests and the diagnosis.
"""

import argparse
import math
import re
import signal
import time
from functools import cache
from itertools import product

import numpy as np

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.data.target import Task
from pytest_modelquality.metrics import ranking, registry

SEGMENT_COUNTS = (1, 50, 3000, 30_000)
CHECK_KINDS = ("limit", "dummy", "regress")
# The slowest metric of each kind of formula and of dummy. All metrics take about ten minutes.
DEFAULT_PATTERN = r"^(huber|smape|median_ae|kendall|d2_tweedie|f1|roc_auc|average_p|ece|wql|ndcg|mean\(roc|equalized)"
LIST_LENGTH = 10  # The rows of a query or of a series.
ARGUMENTS = {
    "power": "power=1.5",
    "level": "level=0.8",
    "precision": "precision=0.7",
    "recall": "recall=0.5",
    "increasing": "increasing=x",
    "feature": "feature=x",
}
REDUCTIONS = (
    ("mean(mae, by=group)", "regression", "lower"),
    ("quantile(huber, by=group, q=0.9)", "regression", "lower"),
    ("mean(median_ae, by=group)", "regression", "lower"),
    ("mean(roc_auc, by=group)", "classification", "higher"),
    ("difference(recall, by=group)", "classification", "lower"),
    ("ratio(selection_rate, by=group)", "classification", "higher"),
    ("equalized_odds_difference(by=group)", "classification", "lower"),
)


class CaseTimeout(BaseException):
    """Not an `Exception`, which the diagnosis would catch."""


def raise_timeout(*_):
    raise CaseTimeout


def iter_metrics():
    """Yield each metric's text, the type of its input and its direction."""
    for definition in (*registry.BUILT_IN, *ranking.METRICS):
        arguments = ", ".join(ARGUMENTS[names[0]] for names in definition.required_parameters)
        text = f"{definition.name}({arguments})" if arguments else definition.name
        if definition.family in ("ranking", "forecasts", "model_checks"):
            yield text + "@5" * (definition.family == "ranking"), definition.family, definition.better
            continue
        for task in (Task.REGRESSION, Task.BINARY):
            if task in definition.tasks:
                yield text, task.family, definition.better
    yield from REDUCTIONS


@cache
def generate_input(input_type, row_count, is_passing):
    """Return the predictions and the settings. The column `s<count>` has that many segments."""
    random = np.random.default_rng(0)
    has_lists = input_type in ("ranking", "forecasts")
    units = np.arange(row_count) // (LIST_LENGTH if has_lists else 1)
    features = {f"s{count}": random.integers(0, count, row_count)[units] for count in SEGMENT_COUNTS[1:]}
    features |= {"group": random.integers(0, 2, row_count)[units], "x": (x := random.normal(size=row_count))}
    noise_scales = (1, 1.35) if is_passing else (1.35, 1)
    model, baseline = (x + 0.5 * scale * random.normal(size=row_count) for scale in noise_scales)
    if input_type in ("classification", "ranking"):
        y = (x + 0.3 * random.normal(size=row_count) > 0).astype(int)
        score, baseline_score = (1 / (1 + np.exp(-2 * values)) for values in (model, baseline))
        roles = {"query_id": units} if has_lists else {"y_pred": (model > 0) * 1, "baseline_pred": (baseline > 0) * 1}
        return Predictions(y, y_score=score, baseline_score=baseline_score, features=features, **roles), {}
    y, pred, baseline_pred = (100 + 10 * values for values in (x, model, baseline))
    if input_type == "model_checks":
        return Predictions(y + model, y, features=features, predict=lambda table: 100 + 10 * table["x"]), {}
    if input_type == "regression":
        return Predictions(y, pred, baseline_pred=baseline_pred, features=features), {}
    keys = {"series_id": units, "time": np.arange(row_count) % LIST_LENGTH}
    quantiles, baseline_quantiles = (
        {0.1: values - 8, 0.5: values, 0.9: values + 8} for values in (pred, baseline_pred)
    )
    history = {"series_id": units, "time": keys["time"] - LIST_LENGTH, "y_true": random.permutation(y)}
    return Predictions(y, pred, y_quantiles=quantiles, features=features, **keys), {
        "history": history,
        "baseline": Predictions(y, baseline_pred, y_quantiles=baseline_quantiles, **keys),
    }


def format_check(metric, better, kind, segment_count, is_passing):
    operator = ">=" if better == "higher" else "<="
    limit = {(">=", True): "0.001", (">=", False): "0.999", ("<=", True): "100%", ("<=", False): "0.001%"}
    limit_text = limit[operator, is_passing]
    condition = {"limit": f"{operator} {limit_text}", "dummy": f"{operator} dummy", "regress": "does not regress"}[kind]
    return f"{metric} {condition}" + (f" per s{segment_count}" if segment_count > 1 else "")


def time_check(predictions, check, settings, timeout_seconds, clock):
    """Return the seconds for the check and its report: infinite after the timeout, and NaN if it does not apply."""
    start = clock()
    signal.setitimer(signal.ITIMER_PROF, timeout_seconds)
    try:
        try:
            str(evaluate(predictions, check, **settings))
        except ModelQualityError:  # The metric's limit may not be a percentage.
            str(evaluate(predictions, check.replace("100%", "1e6").replace("%", ""), **settings))
    except CaseTimeout:
        return math.inf
    except ModelQualityError:
        return math.nan
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return clock() - start


def format_seconds(seconds):
    return "" if math.isnan(seconds) else "timeout" if math.isinf(seconds) else f"{seconds:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default=DEFAULT_PATTERN, help="a regular expression for metrics; . selects all"
    )
    parser.add_argument("--kinds", nargs="+", choices=CHECK_KINDS, default=CHECK_KINDS)
    parser.add_argument("--segments", nargs="+", type=int, choices=SEGMENT_COUNTS, default=SEGMENT_COUNTS)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--timeout", type=float, default=10, help="CPU seconds per case")
    parser.add_argument("--passing", action="store_true", help="use a better model and a loose limit")
    parser.add_argument("--cpu", action="store_true", help="report CPU time, for a loaded machine")
    options = parser.parse_args()
    signal.signal(signal.SIGPROF, raise_timeout)
    clock = time.process_time if options.cpu else time.perf_counter
    cases = list(product(options.kinds, options.segments))
    print(f"| metric | input | {' | '.join(f'{kind}, {count:,}' for kind, count in cases)} |")
    print("|---|---|" + "--:|" * len(cases))
    for metric, input_type, better in iter_metrics():
        if re.search(options.pattern, metric):
            predictions, settings = generate_input(input_type, options.rows, options.passing)
            checks = (format_check(metric, better, *case, options.passing) for case in cases)
            durations = [time_check(predictions, check, settings, options.timeout, clock) for check in checks]
            print(f"| `{metric}` | {input_type} | {' | '.join(map(format_seconds, durations))} |", flush=True)


if __name__ == "__main__":
    main()
