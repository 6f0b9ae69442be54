"""Fit the weights of `diagnostics/features/attribution.py` on the tuning data sets, and print them as Python.

The cases are those of feature_causes.py at three sizes, the same with the faulty feature left out of `features`, and
the faults that causes.py plants in the predictions, which must not be blamed on a feature.
"""

import warnings
from typing import NamedTuple

import causes
import numpy as np
from feature_causes import build_config, build_inputs, build_predictions
from feature_faults import MODEL_FAMILIES, TUNING_DATASETS, load_cases, load_data
from scipy.optimize import minimize

from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.diagnostics import diagnosis
from pytest_modelquality.diagnostics.features.attribution import WEIGHTS, Hypothesis, compute_statistics
from pytest_modelquality.diagnostics.features.changed_columns import ColumnChanges
from pytest_modelquality.diagnostics.features.examination import Examination

ROW_COUNTS = (1000, 500, 150)
# A wrong cause costs more than none, and the causes in the predictions must keep their accuracy.
CASE_WEIGHTS = {"planted": 3, "none": 2, "hidden": 0.5}
RIDGE = 1.0


class Example(NamedTuple):
    design: np.ndarray  # One row per hypothesis, of which the first is a merely weaker model. One column per weight.
    correct_mask: np.ndarray
    weight: float


def build_example(inputs, kind, variant="", feature=None, planted_kind=None):
    """Return the statistics of one case, or None if the attribution would not run."""
    context = inputs and diagnosis.build_context(inputs)
    if not (context and context.baseline):
        return None
    findings, candidates = diagnosis.search_stages(context)
    finding = findings[0] if findings else None
    examination = Examination(context, ColumnChanges(), finding, finding and candidates[finding.kind].repair)
    if not examination.effects.names:
        return None
    statistics = compute_statistics(examination.effects, examination.output_fault)
    is_faulty = np.array(examination.effects.names) == feature
    is_planted = bool(finding) and finding.kind == planted_kind
    masks = {
        Hypothesis.UNUSED_FEATURE: is_faulty & (variant != "recoded"),
        Hypothesis.CHANGED_FEATURE: is_faulty & (variant in ("recoded", "other units")),
        Hypothesis.PREPROCESSING: [kind == "preprocessing"],
        Hypothesis.OUTPUT_FAULT: [is_planted] if finding else [],
    }
    keys = [(hypothesis, name) for hypothesis, weights in WEIGHTS.items() for name in weights]
    blocks = [
        np.column_stack([statistics[name] * (owner == hypothesis) for owner, name in keys])[: len(mask)]
        for hypothesis, mask in masks.items()
    ]
    correct_mask = np.concatenate(list(masks.values())).astype(bool)
    design = np.vstack([np.zeros(len(keys)), *blocks])
    weight = CASE_WEIGHTS.get("none" if kind == "planted" and not is_planted else kind, 1)
    return Example(design, np.append(not correct_mask.any(), correct_mask), weight)


def iter_pipeline_examples(name):
    data = load_data(name)
    config = build_config(data)
    for family in MODEL_FAMILIES:
        baseline_output, _, cases = load_cases(name, family)
        for index, case in enumerate(cases):
            tables = [(case.kind, data.features[:row_count]) for row_count in ROW_COUNTS]
            if case.feature and index % 2:
                tables.append(("hidden", data.features[:500].drop(columns=case.feature)))
            for kind, features in tables:
                run = run_model(config, build_predictions(data, case.output, features, baseline_output))
                yield build_example(build_inputs(run), kind, case.variant, case.feature)


def iter_planted_examples(name):
    for group, kind, variant, inject in causes.iter_faults(name):
        for row_count, repeat_count in ((100, 2), (500, 4)) if kind != "row_shift" else ():
            for repeat in range(repeat_count * (3 if kind == "segment" else 1)):
                trial = causes.create_trial(name, group, kind, variant, inject, row_count, True, repeat)
                yield build_example(trial and trial[0], "planted", planted_kind=kind)


def fit_weights(examples):
    """Maximize the weighted likelihood of the correct hypotheses, with a ridge penalty."""
    design = np.vstack([example.design for example in examples])
    correct_mask = np.concatenate([example.correct_mask for example in examples])
    case_indices = np.repeat(np.arange(len(examples)), [len(example.design) for example in examples])
    case_weights = np.array([example.weight for example in examples])

    def compute_loss(weights):
        odds = np.exp(design @ weights)
        totals, correct_totals = (np.bincount(case_indices, values) for values in (odds, odds * correct_mask))
        residuals = odds / totals[case_indices] - odds * correct_mask / correct_totals[case_indices]
        loss = case_weights @ np.log(totals / correct_totals) + RIDGE * weights @ weights / 2
        return loss, (residuals * case_weights[case_indices]) @ design + RIDGE * weights

    return minimize(compute_loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        examples = [example for name in TUNING_DATASETS for example in iter_pipeline_examples(name)]
        for name in (name for name, spec in causes.DATASETS.items() if spec.is_tuning):
            examples += iter_planted_examples(name)
    examples = [example for example in examples if example]
    values = iter(fit_weights(examples).round(2).tolist())
    for hypothesis, weights in WEIGHTS.items():
        print(f"Hypothesis.{hypothesis.name}: {dict(zip(weights, values, strict=False))},")
