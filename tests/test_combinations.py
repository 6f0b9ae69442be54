"""Any combination of features gives the result of the same rows in memory, or a `ModelQualityError`.

COMBINATION_SEEDS=1000:3000 runs other seeds.
"""

import json
import os
import random
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from pytest_modelquality import ModelQualityError, evaluate, metric
from pytest_modelquality.api import Report
from pytest_modelquality.io.raw_batch import FileSource
from pytest_modelquality.reporting.github import render_annotations
from pytest_modelquality.results import RunResult
from tests.baselines.helpers import Project
from tests.combinations import MAIN_METRICS, PRIVATE_PREFIX, build_combination

SEEDS = range(*map(int, os.environ.get("COMBINATION_SEEDS", "0:49").split(":")))
CORRUPTION_COUNT = 3
FORMS = ["arrays", "polars", "shuffled", "batches", "csv", "parquet", "dask"]
BASELINE_ROLES = {"y_pred": "baseline_pred", "y_score": "baseline_score", "y_quantiles": "baseline_quantiles"}


@pytest.fixture(autouse=True)
def custom_metrics():
    @metric(better="lower")
    def shortage_cost(y_true, y_pred, sample_weight):
        return np.average(np.maximum(y_pred - y_true, 4 * (y_true - y_pred)), weights=sample_weight)

    @metric(better="lower")
    def region_cost(y_true, y_pred, region):
        return np.mean(np.abs(y_pred - y_true) * np.where(region == "north", 2, 1))

    @metric(better="higher", range=(0, 1))
    def match_rate(y_true, y_pred):
        return np.mean(y_true == y_pred)

    @metric(better="higher")
    def top_relevance(y_true, y_score):
        return np.mean(y_true[y_score >= np.median(y_score)])


def convert_frame(frame, form, path, seed):
    match form:
        case "arrays":
            return {name: values.to_numpy() for name, values in frame.items()}
        case "polars":
            return pl.from_pandas(frame)
        case "shuffled":
            return frame.sample(frac=1, random_state=seed)
        case "batches":
            return (frame[start : start + 17] for start in range(0, len(frame), 17))
        case "dask":
            return dd.from_pandas(frame, npartitions=3)
        case "csv":
            frame.to_csv(path.with_suffix(".csv"), index=False)
        case "parquet":
            frame.to_parquet(path.with_suffix(".parquet"))
    return FileSource(f"{path.name}.{form}", path.parent)


def add_baseline_columns(combination):
    columns = {BASELINE_ROLES[role]: names for role, names in combination.old_columns.items()}
    return combination.settings | {"columns": combination.settings["columns"] | columns}


def add_predict(combination):
    """Add a function that returns the feature `copy`, which holds the model's output, and checks that call it."""
    return combination._replace(
        frame=combination.frame.assign(copy=combination.frame.new_0),
        settings=combination.settings | {"predict": lambda features: features["copy"]},
        checks=[*combination.checks, "monotonic_violation_rate(decreasing=copy) <= 0.1 per region"],
    )


def split_models(combination):
    """Return the rows with the candidate's outputs, and those with the old model's under the same names."""
    frame = combination.frame
    old_frame = frame.drop(columns=frame.filter(regex="^new_")).rename(
        columns=lambda name: name.replace("old_", "new_")
    )
    return frame.drop(columns=frame.filter(regex="^old_")), old_frame


def select_valid_checks(combination):
    """Return the checks that can be evaluated in memory, each with the operator that its metric takes."""
    checks = []
    for template in combination.checks:
        for check in dict.fromkeys(map(template.format, ["<=", ">="])):
            try:
                evaluate(combination.frame, check, **add_baseline_columns(combination))
            except ModelQualityError as error:
                assert_public_error(error)
            else:
                checks.append(check)
                break
    return list(dict.fromkeys(checks))


def assert_public_error(error):
    assert error.code
    assert PRIVATE_PREFIX not in error.summary


def evaluate_form(combination, checks, form, baseline_kind, directory, seed):
    if baseline_kind == "columns":
        source = convert_frame(combination.frame, form, directory / "new", seed)
        return evaluate(source, *checks, **add_baseline_columns(combination))
    (frame, old_frame), settings = split_models(combination), combination.settings
    if baseline_kind == "overlap":  # The baseline has one more row, which the comparison leaves out.
        removed_rows = old_frame[old_frame.id == old_frame.id.iloc[-1]].assign(id="removed", series="removed")
        old_frame = old_frame.merge(removed_rows[old_frame.columns], how="outer")
        settings = settings | {"min_overlap": "50%"}
    source = convert_frame(frame, form, directory / "new", seed)
    old_source = convert_frame(old_frame, random.Random(seed).choice(FORMS[3:]), directory / "old", seed)
    if baseline_kind == "source":
        return evaluate(source, *checks, baseline=old_source, **settings)
    project = Project(directory)
    project.record_baseline(old_source, *checks, **settings)
    return Report(project.run_model(source, *checks, **settings), Path(__file__))


def assert_same_outcomes(run, expected_run):
    for outcome, expected in zip(run.outcomes, expected_run.outcomes, strict=True):
        assert outcome.status == expected.status, outcome.check.text
        np.testing.assert_allclose(list_values(outcome), list_values(expected), 1e-6, 1e-9, err_msg=outcome.check.text)


def list_values(outcome):
    """Return the model's and the reference's value in every segment, whatever the order of the segments."""
    arrays = (values for scope in outcome.all_outcomes for values in (scope.values, scope.references))
    return np.sort(np.concatenate([[], *(values for values in arrays if values is not None)]))


def assert_reports_render(report, directory, with_html):
    assert str(report)
    assert json.dumps(report.to_dict(), allow_nan=False)
    report.save(directory / "report.md")
    public_text = (directory / "report.md").read_text() + str(render_annotations(RunResult((report.result,)), ""))
    assert PRIVATE_PREFIX not in public_text
    if with_html:
        report.save(directory / "report.html")


@pytest.mark.parametrize("seed", SEEDS)
def test_combination_matches_in_memory_result(tmp_path, seed):
    combination, generator = build_combination(seed), random.Random(-seed)
    has_ids = "row_id" in combination.settings["columns"]
    baseline_kind = generator.choice(["columns", "columns", "source", "stored", "overlap" if has_ids else "stored"])
    needs_row_order = not has_ids and (baseline_kind != "columns" or "run_id" in combination.settings["columns"])
    form = generator.choice([form for form in FORMS if not (form == "shuffled" and needs_row_order)])
    if combination.task in ("regression", "binary") and form in FORMS[:3] and baseline_kind in ("columns", "source"):
        combination = add_predict(combination)
    checks = select_valid_checks(combination)

    print(form, baseline_kind, checks, combination.settings["columns"])
    expected = evaluate(combination.frame, *checks, **add_baseline_columns(combination))
    report = evaluate_form(combination, checks, form, baseline_kind, tmp_path, seed)
    assert_same_outcomes(report._run, expected._run)
    assert_reports_render(report, tmp_path, with_html=generator.random() < 0.1)


def corrupt_rows(frame, generator):
    """Return `frame` with one of the small unit's rows duplicated, removed, or changed in one column."""
    index, name = frame.index[generator.choice([0, 1])], generator.choice(list(frame))
    match generator.randrange(6):
        case 0:
            return pd.concat([frame, frame.loc[[index]]], ignore_index=True)
        case 1:
            return frame.drop(index)
        case kind:
            return frame.assign(
                **{name: frame[name].mask(frame.index == index, frame[name].iloc[-1] if kind % 2 else None)}
            )


@pytest.mark.parametrize("seed", SEEDS)
def test_error_for_corrupt_rows_names_no_small_unit(seed):
    combination, generator = build_combination(seed), random.Random(seed)
    (frame, old_frame), settings = split_models(combination), combination.settings
    check = f"{MAIN_METRICS.get(combination.task, 'accuracy')} does not regress"
    for _ in range(CORRUPTION_COUNT):
        inputs = {"predictions": frame, "baseline": old_frame, **settings}
        name = generator.choice([name for name in inputs if isinstance(inputs[name], pd.DataFrame)])
        inputs[name] = corrupt_rows(inputs[name], generator)
        try:
            evaluate(checks=check, **inputs)
        except ModelQualityError as error:
            assert_public_error(error)
