"""How often the first cause is the injected fault, and how long a diagnosis takes.

    python benchmarks/causes.py            # the held-out data sets
    python benchmarks/causes.py --tuning   # the sets that the rules were chosen on

Each case takes random rows of a real model's predictions and injects one fault. Without a baseline, the limits are
5% to 20% looser than the healthy model needs. With one, which is the same model trained with another seed, the checks
are `does not regress`. A case counts if a check then fails or warns.
"""

import argparse
import subprocess
import sys
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import faults
import numpy as np
import pandas as pd
from models import DATASETS, MODEL_FAMILIES, SEED_COUNT, DatasetSpec, load_outputs, load_split

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.aggregation.comparisons import evaluate_condition
from pytest_modelquality.aggregation.sampling import sample_rows
from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.data.columns import read_column
from pytest_modelquality.diagnostics.diagnosis import find_causes
from pytest_modelquality.diagnostics.inputs import DiagnosticInputs

# Some rules were revised after a first run on the held-out sets, and these sets were added then.
FRESH_DATASETS = {
    "concrete": DatasetSpec(
        "modeldata",
        "concrete",
        "compressive_strength",
        "cement blast_furnace_slag fly_ash water superplasticizer coarse_aggregate fine_aggregate age",
        is_tuning=False,
    ),
    "doctors": DatasetSpec(
        "AER", "NMES1988", "visits", "hospital health chronic adl region age school insurance", False
    ),
    "computers": DatasetSpec("Ecdat", "Computers", "price", "speed hd ram screen cd multi premium ads trend", False),
    "deliveries": DatasetSpec(
        "modeldata", "deliveries", "time_to_delivery", "hour day distance item_01 item_02 item_10", False
    ),
    "mortgages": DatasetSpec(
        "AER", "HMDA", "deny", "pirat hirat lvrat chist mhist phist insurance selfemp single", False, True
    ),
}
DATASETS.update(FRESH_DATASETS)
REPEATS_BY_SIZE = {100: 3, 500: 9, 10_000: 2}
MIN_SEGMENT_OVERLAP = 0.7  # The intersection over union of the reported and the injected segment.


class TrialResult(NamedTuple):
    dataset: str
    group: str
    row_count: int
    baseline: bool
    injected: str
    variant: str
    repeat: int
    reported: str


def iter_faults(name):
    """Yield the group, kind, variant and injector of each fault. An injector also gets the sampled row indices."""
    faults_by_group = {"classifiers": faults.CLASSIFICATION_FAULTS}
    if not DATASETS[name].is_classification:
        faults_by_group = {
            "regressors": faults.REGRESSION_FAULTS,
            "regressors, untuned": [] if DATASETS[name].is_tuning else faults.UNTUNED_FAULTS,
        }
    for group, group_faults in faults_by_group.items():
        for kind, variant, inject in group_faults:
            yield group, kind, variant, lambda sample, row_indices, inject=inject: inject(sample)
    for kind, variant, output in faults.load_pipeline_bugs(name):
        yield (
            f"{next(iter(faults_by_group))}, pipeline",
            kind,
            variant,
            lambda sample, row_indices, output=output: output[row_indices],
        )


def create_trial(name, group, kind, variant, inject, size, has_baseline, repeat):
    """Return the diagnostic inputs, the features and the injected segment, or None if the fault does not apply."""
    data, random = (
        load_split(name),
        np.random.default_rng([zlib.crc32(f"{name} {kind} {variant}".encode()), size, repeat]),
    )
    row_indices = random.permutation(len(data.y))[:size]
    family = "boosting" if "pipeline" in group else MODEL_FAMILIES[random.integers(len(MODEL_FAMILIES))]
    correct_output, baseline_output = (
        load_outputs(name, family)[seed][row_indices] for seed in random.permutation(SEED_COUNT)[:2]
    )
    y, y_train, features = data.y[row_indices], data.y_train, data.features.iloc[row_indices]
    codes = [np.searchsorted(data.classes, labels) for labels in (y, y_train)] if data.classes else (y, y_train)
    segment_mask = faults.draw_segment_mask(random, features) if kind == "segment" else None
    faulty_output = inject(faults.Sample(random, codes[0], correct_output, codes[1], segment_mask), row_indices)
    if faulty_output is None:
        return None
    metrics, settings = ["mae", "rmse"], {}
    if data.classes:
        label_metric = "f1" if data.positive else "accuracy"
        metrics = {"threshold": [label_metric], "miscalibrated": ["log_loss"]}.get(
            kind, [label_metric, "log_loss", "roc_auc"]
        )
        if kind == "none":
            metrics = [metrics, metrics[:1], metrics[1:2]][repeat % 3]
        settings = {"positive": data.positive} if data.positive else {}

    def build_predictions(output, baseline=None):
        if data.classes:
            return Predictions(y, y_score=output, baseline_score=baseline, features=features, classes=data.classes)
        return Predictions(y, output, baseline_pred=baseline, features=features)

    checks = [f"{metric} does not regress" for metric in metrics]
    if variant == "strict limit" or not has_baseline:
        slack = 1 - random.uniform(0.05, 0.4) if variant == "strict limit" else 1 + random.uniform(0.05, 0.2)
        correct_metrics = evaluate(build_predictions(correct_output), **settings).metrics
        try:
            checks = [_format_check(metric, correct_metrics[metric], slack) for metric in metrics]
        except ModelQualityError:  # Such as ROC AUC on rows without a positive.
            return None
    predictions = build_predictions(faulty_output, baseline_output if has_baseline else None)
    return build_diagnostic_inputs(predictions, checks, settings), features, segment_mask


def build_diagnostic_inputs(predictions, checks, settings):
    """Return the inputs of the diagnosis, without the cost of a full report."""
    config = read_keywords(checks, settings, Path(__file__))
    run = run_model(config, predictions)
    return DiagnosticInputs(config, run.outcomes, run.evaluators, sample_rows(run.evaluators.batch), run.baseline)


def _format_check(metric, value, slack):
    if metric in ("mae", "rmse", "log_loss"):
        return f"{metric} <= {value * slack:.9f}"
    return f"{metric} >= {value - (slack - 1) * min(value, 1 - value):.9f}"


def find_first_cause(inputs, features, injected_mask):
    if not any(outcome.is_violated and np.isfinite(outcome.scope_outcomes[0].values[0]) for outcome in inputs.outcomes):
        return None
    if not (causes := find_causes(inputs).causes):
        return "none"
    cause = causes[0]
    if cause.kind != "segment" or injected_mask is None:
        return str(cause.kind)
    masks = [evaluate_condition(read_column(features[condition.column], ""), condition) for condition in cause.segment]
    reported_mask = np.all(masks, axis=0)
    is_match = (reported_mask & injected_mask).sum() >= MIN_SEGMENT_OVERLAP * (reported_mask | injected_mask).sum()
    return "segment" if is_match else "other segment"


def run_trials(names, sizes):
    results = []
    for name in names:
        # A set counts at 10,000 rows only if it has them.
        for size in (size for size in sizes if size <= len(load_split(name).y)):
            for group, kind, variant, inject in iter_faults(name):
                repeats = REPEATS_BY_SIZE[size] * (2 if kind in ("none", "segment") else 1)
                for repeat, has_baseline in np.ndindex(repeats, 2):
                    trial = create_trial(name, group, kind, variant, inject, size, has_baseline, repeat)
                    if reported := trial and find_first_cause(*trial):
                        results.append(
                            TrialResult(name, group, size, bool(has_baseline), kind, variant, repeat, reported)
                        )
    return pd.DataFrame(results)


def compute_rates(table):
    """Return the rates of one group. Without a baseline a segment is only an observation, so no cause is correct."""
    is_healthy, is_segment = table.injected == "none", table.injected == "segment"
    is_correct, is_silent = table.reported == table.injected, table.reported == "none"
    is_fault = ~is_healthy & (~is_segment | table.baseline)

    def format_rate(success_mask, row_mask):
        return f"{success_mask[row_mask].mean():.1%} of {row_mask.sum()}" if row_mask.any() else ""

    return pd.Series(
        {
            "right": format_rate(is_correct, is_fault),
            "wrong": format_rate(~is_correct & ~is_silent, ~is_healthy),
            "invented": format_rate(~is_silent, is_healthy),
            "segment named": format_rate(is_correct, is_segment & table.baseline),
        }
    )


def print_report(table):
    def print_rates(results, *keys):
        print(results.groupby(list(keys))[list(table)].apply(compute_rates).to_string(), end="\n\n")

    main_results = table[table.row_count == 500]
    for task in ("regressors", "classifiers"):
        for has_baseline, results in main_results[main_results.group.str.startswith(task)].groupby("baseline"):
            print(
                f"{task}, 500 rows, {'with' if has_baseline else 'without'} a baseline: injected against reported first"
            )
            print(pd.crosstab(results.injected, results.reported.str[:8]).replace(0, ".").to_string(), end="\n\n")
    print("Variants that were right less than 90% of the time at 500 rows")
    scored_results = main_results[(main_results.injected != "segment") | main_results.baseline]
    is_correct = (scored_results.reported == scored_results.injected).groupby(
        [scored_results.group, scored_results.injected, scored_results.variant, scored_results.baseline]
    )
    print(is_correct.agg(["mean", "size"]).query("mean < 0.9").round(2).to_string(), end="\n\n")
    print_rates(main_results[~main_results.group.str.contains(",")], "group", "dataset")
    print_rates(table, "group", "row_count", "baseline")
    print("Targets at 500 rows. Regressors: right 95% (aim 99%), wrong 3%, invented 3%, segment named 85%.")
    print("Classifiers: right 90%, wrong 3%.")
    main_results = main_results.assign(
        group=main_results.group.str.partition(",")[0], fresh=main_results.dataset.isin(FRESH_DATASETS)
    )
    print_rates(main_results, "group", "fresh")
    print_rates(main_results, "group")


def time_diagnosis():
    """Print the best of three times for sampling and diagnosis, with 15 numeric and 5 text features."""
    for size in (10_000, 1_000_000):
        random = np.random.default_rng(0)
        frame = pd.DataFrame({f"x{index}": random.normal(size=size) for index in range(15)})
        for index in range(5):
            frame[f"t{index}"] = pd.Series(list("abcdefgh")).take(random.integers(8, size=size)).array
        correct_output = 100 + 20 * frame.x0
        frame = frame.assign(y_true=correct_output + random.normal(0, 5, size), baseline_pred=correct_output)
        for label, pred, check in (
            (
                "one bad segment",
                correct_output + 30 * ((frame.t0 == "c") & (frame.x3 > 0)),
                "mae does not regress anywhere",
            ),
            ("only noise", correct_output + random.normal(0, 5, size), "mae does not regress"),
        ):
            durations = []
            for _ in range(3):
                inputs = build_diagnostic_inputs(frame.assign(y_pred=pred), [check], {})
                start = time.perf_counter()
                causes = find_causes(inputs._replace(sample=sample_rows(inputs.evaluators.batch))).causes
                durations.append(time.perf_counter() - start)
            reported = " and ".join(map(str, causes[0].segment)) if causes else "no cause"
            print(f"diagnosis of {size:>9,} synthetic rows with {label}: {min(durations) * 1000:.0f} ms ({reported})")
    code = "import time, numpy; t = time.perf_counter(); import sklearn.metrics; print(time.perf_counter() - t)"
    imports = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3)]
    print(f"import sklearn.metrics, with NumPy loaded: {min(imports) * 1000:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tuning", action="store_true")
    is_tuning = parser.parse_args().tuning
    print_report(run_trials([name for name, spec in DATASETS.items() if spec.is_tuning == is_tuning], REPEATS_BY_SIZE))
    time_diagnosis()
