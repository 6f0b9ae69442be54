"""How often the first cause names the feature that broke, for each kind of evidence.

    python benchmarks/feature_causes.py            # the held-out data sets
    python benchmarks/feature_causes.py --tuning   # the sets that the rules and weights were chosen on

Each case is a real model with one fault in its feature pipeline, or a merely weaker model. The baseline is the healthy
model under another seed, and the checks are `does not regress`. A case counts if a check then fails or warns.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from feature_faults import HELD_OUT_DATASETS, MODEL_FAMILIES, TUNING_DATASETS, load_cases, load_data

from pytest_modelquality import Predictions
from pytest_modelquality.aggregation.sampling import sample_rows
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.diagnostics.diagnosis import find_causes
from pytest_modelquality.diagnostics.inputs import DiagnosticInputs

EVIDENCE = ("predictions", "predict", "digests", "digests, harmless change", "digests, no stored predictions")


class TrialResult(NamedTuple):
    dataset: str
    family: str
    evidence: str
    kind: str
    variant: str
    feature: str | None
    reported: str  # "feature" if it is the faulty one, "other feature", "none" or another kind.


def build_predictions(data, output, features, baseline_output=None, predict=None):
    row_count = len(features)
    output, baseline_output = output[:row_count], None if baseline_output is None else baseline_output[:row_count]
    if data.classes:
        roles = {"y_score": output, "baseline_score": baseline_output, "classes": data.classes}
    else:
        roles = {"y_pred": output, "baseline_pred": baseline_output}
    return Predictions(data.y[:row_count], **roles, features=features, predict=predict)


def build_config(data, has_stored_predictions=True):
    """`does not regress` needs the baseline's predictions. Without them, the checks compare with its stored values."""
    metrics = ["f1" if data.positive else "accuracy", "log_loss", "roc_auc"] if data.classes else ["mae", "rmse"]
    settings = {"positive": data.positive} if data.positive else {}
    checks = [f"{metric} does not regress" for metric in metrics]
    if not has_stored_predictions:
        checks = ["log_loss <= baseline + 5%"] if data.classes else ["mae <= baseline + 5%", "rmse <= baseline + 5%"]
    return read_keywords(checks, settings, Path(__file__))


def build_inputs(run):
    """Return the inputs of the diagnosis, or None if no check is violated."""
    if not any(outcome.is_violated for outcome in run.outcomes):
        return None
    return DiagnosticInputs(run.config, run.outcomes, run.evaluators, sample_rows(run.evaluators.batch), run.baseline)


def add_metadata(features, seed):
    """Add columns that no model reads, with values that differ between the runs of different `seed`."""
    latency = np.random.default_rng(seed).lognormal(3, 0.5, len(features))
    return features.assign(latency_ms=latency, model_version=f"v1.{seed}")


def change_harmless_column(features, index, least_important):
    """Change a column of `add_metadata`, or 5% of the rows of the model's least important feature."""
    if index % 3 < 2:
        name = ("latency_ms", "model_version")[index % 3]
        return features.assign(**{name: add_metadata(features, seed=1)[name]})
    values = features[least_important].to_numpy()
    return features.assign(**{least_important: np.where(np.arange(len(values)) % 20, values, np.roll(values, 1))})


def predict_by_id(case, data, features):
    """Apply the fault inside the function. A wrong join looks its values up by `id`."""
    return case.predict(features.set_index("id"), data)


def iter_trials(name, family, evidence_kinds):
    """Yield each case with a kind of evidence and its diagnostic inputs."""
    data = load_data(name)
    baseline_output, ranked_features, cases = load_cases(name, family)
    config, clean = build_config(data), add_metadata(data.features, seed=0)
    baseline_run = run_model(config, build_predictions(data, baseline_output, clean), options=RunOptions(update=True))
    stored, _ = baseline_run.build_baseline()
    # A column that no model reads, although it correlates with the most important feature.
    noise = np.random.default_rng(0).normal(0, 0.3, len(clean))
    cohorts = pd.qcut(clean[ranked_features[0]].rank(pct=True, na_option="top") + noise, 5).astype(str)
    for index, case in enumerate(cases):
        inputs = build_inputs(run_model(config, build_predictions(data, case.output, clean, baseline_output)))
        if inputs is None:
            continue
        served = case.serve_features(clean, data)
        served = served.drop(columns=case.feature) if case.variant == "dropped from training" else served
        for evidence in evidence_kinds:
            if evidence == "predictions":
                yield case, evidence, inputs
                continue
            if evidence == "predict":
                predict, features = partial(predict_by_id, case, data), clean.assign(id=clean.index, cohort=cohorts)
                predictions = build_predictions(data, case.output, features, baseline_output, predict)
                yield case, evidence, build_inputs(run_model(config, predictions))
                continue
            features = served
            if evidence != "digests":
                features = change_harmless_column(served, index, ranked_features[-1])
            if evidence == "digests, no stored predictions":
                store = StoreStub({baseline_run.model_id: stored})
                run = run_model(build_config(data, False), build_predictions(data, case.output, features), store)
            else:
                run = run_model(config, build_predictions(data, case.output, features, baseline_output))
                run.baseline = run.baseline._replace(stored=stored)
            yield case, evidence, build_inputs(run)


class StoreStub(NamedTuple):
    """A baseline store in memory."""

    baselines: dict
    revision: None = None
    path: Path = Path(__file__)


def classify_report(case, findings):
    if not findings.causes:
        return "none"
    cause = findings.causes[0]
    return "other feature" if cause.kind == "feature" and cause.feature != case.feature else str(cause.kind)


def run_trials(names, evidence_kinds):
    return pd.DataFrame(
        TrialResult(name, family, evidence, *case[:3], classify_report(case, find_causes(inputs)))
        for name in names
        for family in MODEL_FAMILIES
        for case, evidence, inputs in iter_trials(name, family, evidence_kinds)
        if inputs
    )


def compute_rates(table):
    is_correct, is_silent = table.reported == table.kind, table.reported == "none"

    def format_rate(success_mask, kind):
        row_mask = table.kind == kind
        return f"{success_mask[row_mask].mean():.1%} of {row_mask.sum()}" if row_mask.any() else ""

    return pd.Series(
        {
            "feature named": format_rate(is_correct, "feature"),
            "another named": format_rate(~is_correct & ~is_silent, "feature"),
            "preprocessing named": format_rate(is_correct, "preprocessing"),
            "another named for it": format_rate(~is_correct & ~is_silent, "preprocessing"),
            "invented": format_rate(~is_silent, "none"),
        }
    )


def print_report(table):
    def print_rates(results, key):
        print(results.groupby(key, sort=False)[list(table)].apply(compute_rates).to_string(), end="\n\n")

    for evidence, results in table.groupby("evidence", sort=False):
        print(f"Evidence: {evidence}. Injected against reported first")
        confusions = pd.crosstab([results.kind, results.variant], results.reported.str[:13])
        print(confusions.replace(0, ".").to_string(), end="\n\n")
    for key in ("dataset", "family"):
        print_rates(table[table.evidence == table.evidence[0]], key)
    print_rates(table, "evidence")


def time_wide_tables():
    """Print the CPU time of a diagnosis of synthetic rows in which one of many features is no longer used."""
    for row_count, feature_count in ((1_000_000, 20), (5000, 200), (5000, 2000)):
        random = np.random.default_rng(0)
        features = random.normal(size=(row_count, feature_count))
        baseline_pred = 100 + features[:, :10] @ np.linspace(10, 1, 10)
        y, pred = baseline_pred + random.normal(0, 5, row_count), baseline_pred - 8 * features[:, 2]
        predictions = Predictions(y, pred, baseline_pred=baseline_pred, features=features)
        run = run_model(read_keywords(["mae does not regress"], {}, Path(__file__)), predictions)
        start = time.process_time()
        (cause,) = find_causes(build_inputs(run)).causes
        duration = (time.process_time() - start) * 1000
        print(f"diagnosis of {row_count:,} rows with {feature_count:,} features: {duration:,.0f} ms ({cause.feature})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--evidence", action="append", choices=EVIDENCE, help="default: all")
    parser.add_argument("--timing", action="store_true", help="only time the diagnosis")
    arguments = parser.parse_args()
    if not arguments.timing:
        with warnings.catch_warnings(action="ignore"):
            names = TUNING_DATASETS if arguments.tuning else HELD_OUT_DATASETS
            print_report(run_trials(names, arguments.evidence or EVIDENCE))
    time_wide_tables()
