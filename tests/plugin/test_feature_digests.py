"""The cause `feature` from the digests of a stored baseline, in real pytest runs."""

import numpy as np
import pandas as pd
import pytest

from tests.diagnostics.feature_examples import FEATURES, NOISE, SHUFFLED_AREA, Y, predict_price

CHECK = "mae <= baseline + 10%"


def write_predictions(project, served, version, dropped=(), errors=0, repeat_count=1):
    """Write the features as the model received them, with a version tag that changes in every run."""
    table = served.assign(y_true=Y, y_pred=predict_price(served) + errors, version=version).drop(columns=[*dropped])
    pd.concat([table] * repeat_count).to_csv(project.path / "predictions.csv", index=False)


def record_baseline(project, *checks, repeat_count=1, **settings):
    write_predictions(project, FEATURES, "v1.0", repeat_count=repeat_count)
    project.write_config(*checks, file="predictions.csv", **settings)
    assert project.run_pytest("--model-quality-update").ret == 0


def run_diagnosis(project):
    result = project.run_with_report()
    assert result.ret == 1
    return result.run_result.models[0].diagnosis


@pytest.mark.parametrize("keep_predictions", ["true", "false"])
def test_changed_column_is_named_beside_harmless_ones(empty_project, keep_predictions):
    record_baseline(empty_project, CHECK, keep_predictions=keep_predictions)
    served = FEATURES.assign(latency=FEATURES.latency[::-1].to_numpy())
    for feature, values, dropped in [
        ("area", SHUFFLED_AREA, ()),
        ("area", FEATURES.area / 10, ()),
        ("age", np.nan, ()),
        ("district", "east", ()),
        ("age", 30, ["age"]),
    ]:
        write_predictions(empty_project, served.assign(**{feature: values}), "v1.1", dropped)
        (cause,) = run_diagnosis(empty_project).causes
        assert (cause.kind, cause.feature) == ("feature", feature)
        assert "latency and version changed too" in cause.evidence

    write_predictions(empty_project, served, "v1.1", errors=20 * NOISE)
    diagnosis = run_diagnosis(empty_project)
    assert diagnosis.causes == ()
    assert "latency and version changed" in diagnosis.observations[1]


def test_file_larger_than_sample_is_digested_again(empty_project):
    record_baseline(empty_project, "mae <= 14", repeat_count=45)
    write_predictions(empty_project, FEATURES.assign(age=0), "v1.0", repeat_count=45)
    (cause,) = run_diagnosis(empty_project).causes
    assert (cause.feature, "only one of 7" in cause.evidence) == ("age", True)


def test_changed_column_is_no_cause_if_baseline_fails_limit_too(empty_project):
    record_baseline(empty_project, "mae <= 14")
    empty_project.write_config("mae <= 5", file="predictions.csv")
    write_predictions(empty_project, FEATURES.assign(latency=0), "v1.0")
    assert run_diagnosis(empty_project).causes == ()


def test_changed_column_is_named_for_a_metric_with_another_stored_key(empty_project):
    record_baseline(empty_project, "mean(mae, by=district) <= 14", min_rows=2)
    write_predictions(empty_project, FEATURES.assign(age=0), "v1.0")
    assert [cause.feature for cause in run_diagnosis(empty_project).causes] == ["age"]
