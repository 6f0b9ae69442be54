"""What a plain update refuses, and which baselines a branch may commit. The predictions are synthetic."""

import json
import shutil

import pytest

UPDATE, ACCEPT, AGAINST = "--model-quality-update", "--model-quality-accept", "--model-quality-against=main"
# The MAE is `error` on the rows before 100, and each later row's error is `late_factor` times as large.
FIXTURE = """
def build(error=1.0, start=0, stop=100, late_factor=1.0, outlier=0.0, north_share=0.5, dtype="float64", supplied=None):
    ids = np.arange(start, stop)
    y, is_north = 10_000.0 + ids, ids % 4 < 2
    pattern = np.where(ids % 2, 1, -1) * np.where(ids < 100, 1, late_factor)
    errors = error * pattern * 2 * np.where(is_north, north_share, 1 - north_share) + outlier * (ids == 1)
    columns = {"row_id": ids, "y_true": y, "y_pred": (y + errors).astype(dtype), "is_north": is_north}
    return columns if supplied is None else {**columns, "baseline_pred": y + supplied * pattern}

@pytest.fixture
def predictions():
    return build(**read_parameters())
"""
PAIRED = {"keep_predictions": "true"}
OVERLAPPING = {**PAIRED, "min_overlap": "80%"}


def read_entry(project):
    return json.loads((project.path / "metrics.baseline.json").read_text())["models"]["predictions"]


def edit_entry(project, **changes):
    """Replace fields of the stored entry. None removes a field."""
    path = project.path / "metrics.baseline.json"
    document = json.loads(path.read_text())
    entry = {**document["models"]["predictions"], **changes}
    document["models"]["predictions"] = {key: value for key, value in entry.items() if value is not None}
    path.write_text(json.dumps(document))


def run_update(project, *arguments, **parameters):
    """Update with the model of `parameters`, and return why it was refused, or None."""
    project.set_parameters(**parameters)
    result = project.run_pytest(UPDATE, *arguments)
    if result.ret == 0:
        return None
    assert result.ret == 1
    return result.get_parameters("baseline_rejected")["rejection"]


def record_on_main(project, *checks, parameters=frozendict(), **settings):
    project.write_conftest(FIXTURE)
    project.write_config(*checks, **settings)
    assert run_update(project, **parameters) is None
    project.commit_all()


def find_loosening(project, *arguments, **parameters):
    """Compare the model of `parameters` with main, and return why the branch's baseline is a loosening, or None."""
    project.set_parameters(**parameters)
    result = project.run_pytest(AGAINST, *arguments)
    if result.ret == 0:
        return None
    assert result.ret == 1
    assert "FAILED metrics.yml::not_loosened" in result.output
    return result.get_parameters("baseline_loosened")["change"]


def test_update_refuses_regression_that_only_warns(project):
    record_on_main(project, "mae does not regress", **PAIRED)
    before = read_entry(project)
    project.set_parameters(outlier=14)
    assert project.run_with_report().statuses == ["warned"]
    code, parameters = run_update(project, outlier=14)
    assert (code, parameters["value"], parameters["reference"]) == ("worse_than_last", pytest.approx(1.14), 1)
    assert read_entry(project) == before
    assert run_update(project, ACCEPT, outlier=14) is None


@pytest.mark.parametrize(
    ("check", "settings"),
    [
        ("mae does not regress", PAIRED),
        ("mae does not regress anywhere", PAIRED),
        ("mae does not regress per is_north", PAIRED),
        ("mae does not regress where y_true > 10003", PAIRED),
        ("mae does not regress by more than 0.05", {**PAIRED, "margin": "50%"}),
        ("r2 does not regress", PAIRED),
        ("mae <= baseline + 5%", {}),
        ("mae <= baseline + 0.05", {"margin": "50%"}),
    ],
)
def test_steps_within_margin_are_limited_by_best_value(project, check, settings):
    record_on_main(project, check, **settings)
    assert run_update(project, error=1.04) is None
    assert run_update(project, error=1.08).code == "worse_than_best"
    assert run_update(project, ACCEPT, error=1.08) is None
    assert run_update(project, error=1.12) is None
    assert run_update(project, error=1.16).code == "worse_than_best"


def test_better_model_becomes_best_value(project):
    record_on_main(project, "mae <= baseline + 5%")
    assert [run_update(project, error=error) for error in (0.5, 0.52)] == [None, None]
    assert read_entry(project)["best"] == {"mae": pytest.approx(0.5)}
    assert run_update(project, error=0.54).parameters["reference"] == pytest.approx(0.5)


def test_reduced_margin_does_not_reject_recorded_model(project):
    record_on_main(project, "mae <= baseline + 5%")
    assert run_update(project, error=1.04) is None
    project.write_config("mae <= baseline + 1%")
    assert run_update(project, error=1.04) is None
    assert run_update(project, error=1.045).code == "worse_than_best"


def test_checks_that_cannot_fail_for_regression_reject_nothing(project):
    record_on_main(project, "mae <= 5", warn="[mae <= baseline]")
    assert run_update(project, error=3) is None


@pytest.mark.parametrize(("check", "settings"), [("mae does not regress", PAIRED), ("mae <= baseline + 1%", {})])
def test_changed_rows_are_compared_overall_without_min_overlap(project, check, settings):
    record_on_main(project, check, **settings)
    code, parameters = run_update(project, stop=101, error=3)
    assert (code, parameters["value"], parameters["reference"]) == ("worse_than_last", pytest.approx(3), 1)
    assert run_update(project, stop=101, error=1.04) is None
    assert run_update(project, stop=102, error=1.08).code == "worse_than_best"


def test_accepted_run_shows_revision_values(project):
    record_on_main(project, "mae does not regress", **PAIRED)
    assert run_update(project, ACCEPT, stop=101, error=3) is None
    result = project.run_with_report(AGAINST, ACCEPT)
    mae = result.report["models"][0]["metrics"]["mae"]
    assert (result.ret, mae["value"], mae["baseline"], mae["change"]) == (0, pytest.approx(3), 1, "worse")
    assert result.get_parameters("accepted")["problem"].parameters["change"].code == "worse_than_last"


@pytest.mark.parametrize("late_factor", [0.2, 5])
def test_best_value_follows_rows_with_min_overlap(project, late_factor):
    record_on_main(project, "mae does not regress", **OVERLAPPING)
    for start in range(12, 60, 12):
        rows = {"start": start, "stop": start + 100, "late_factor": late_factor}
        assert run_update(project, error=1.04, **rows) is None
        assert find_loosening(project, error=1.04, **rows) is None
        project.commit_all()
    assert read_entry(project)["best"] == {"mae": pytest.approx(0.52 + 0.48 * late_factor)}
    assert run_update(project, error=1.08, start=60, stop=160, late_factor=late_factor).code == "worse_than_best"


def test_supplied_baseline_lets_rows_change_freely(project):
    record_on_main(project, "mae does not regress", parameters={"supplied": 1}, min_overlap="0%")
    rows = {"start": 100, "stop": 200, "late_factor": 5, "supplied": 1}
    assert run_update(project, **rows) is None
    assert find_loosening(project, **rows) is None
    assert run_update(project, outlier=70, start=0, stop=200, late_factor=5, supplied=1).code == "worse_than_last"


def test_format_1_baseline_is_its_own_best_value(project):
    record_on_main(project, "mae <= baseline + 5%")
    entry = {"task": "regression", "rows": 99, "fingerprint": "0" * 32, "metrics": {"mae": 1.0}}
    project.write_file("metrics.baseline.json", json.dumps({"format": 1, "models": {"predictions": entry}}))
    assert run_update(project, error=1.04) is None
    assert run_update(project, error=1.08).code == "worse_than_best"


def test_regressor_without_error_requires_accept(project):
    record_on_main(project, "mae <= 5")
    assert run_update(project, error=0).code == "zero_error"
    assert run_update(project, ACCEPT, error=0) is None
    assert run_update(project, error=0, stop=101) is None
    assert find_loosening(project, error=0).code == "zero_error"


def test_classifier_without_error_requires_accept(project):
    project.write_conftest("""
        @pytest.fixture
        def predictions():
            y = np.arange(100) % 2
            return y, np.where(np.arange(100) < read_parameters()["error_count"], 1 - y, y)
    """)
    project.write_config("accuracy does not regress", **PAIRED)
    assert [run_update(project, error_count=count) for count in (20, 1)] == [None, None]
    assert run_update(project, error_count=0).code == "zero_error"


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
@pytest.mark.parametrize(
    ("check", "settings"),
    [("mae <= baseline + 5%", {}), ("mae does not regress", PAIRED), ("mae does not regress", OVERLAPPING)],
)
def test_worse_baseline_with_unchanged_model_is_loosening(project, check, settings, workers):
    record_on_main(project, check, **settings)
    assert run_update(project, ACCEPT, error=10) is None
    project.set_parameters()
    result = project.run_with_report(AGAINST, *workers)
    assert (result.ret, result.statuses) == (1, ["passed", "passed"])
    code, parameters = result.get_parameters("baseline_loosened")["change"]
    assert (code, parameters["value"], parameters["reference"]) == ("worse_than_last", 10, 1)
    assert project.run_pytest(AGAINST, ACCEPT).ret == 0


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("settings", [PAIRED, OVERLAPPING])
def test_plain_updates_are_no_loosening(project, settings, dtype):
    checks = "mae does not regress anywhere", "abs_bias does not regress", "r2 >= baseline - 0.01"
    record_on_main(project, *checks, parameters={"dtype": dtype}, **settings)
    assert [run_update(project, error=error, dtype=dtype) for error in (1.03, 0.99, 1.02)] == [None] * 3
    assert find_loosening(project, error=1.01, dtype=dtype) is None


def test_baseline_on_earlier_rows_is_verified_on_shared_rows(project):
    record_on_main(project, "mae does not regress", **OVERLAPPING)
    assert run_update(project, error=1.02, stop=104, late_factor=3) is None
    assert find_loosening(project, stop=108, late_factor=3) is None
    assert run_update(project, ACCEPT, error=1.2, stop=104, late_factor=3) is None
    assert find_loosening(project, stop=108, late_factor=3).code == "worse_than_last"


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"metrics": {"mae": 10}}, "worse_than_last"),
        ({"metrics": {"mae": 1.08}, "best": {"mae": 1}}, "worse_than_best"),
        ({"metrics": {"rmse": 1}}, "value_removed"),
        ({"best": None}, "best_value_lost"),
        ({"best": {"mae": 1.03}}, "best_value_lost"),
        ({"supplied": True}, "recorded_with_baseline_columns"),
        ({"rows": 50}, "recorded_on_other_rows"),
    ],
)
def test_edited_entry_is_loosening(project, changes, code):
    record_on_main(project, "mae <= baseline + 5%")
    assert run_update(project, error=1.04) is None
    project.commit_all()
    edit_entry(project, **changes)
    assert find_loosening(project).code == code


@pytest.mark.parametrize("settings", [PAIRED, OVERLAPPING])
def test_accept_within_margin_is_loosening(project, settings):
    record_on_main(project, "mae does not regress", **settings)
    assert run_update(project, ACCEPT, error=1.04) is None
    assert find_loosening(project, error=1.04).code == "best_value_lost"


@pytest.mark.parametrize(
    ("parameters", "code"),
    [({"error": 10}, "value_not_reproduced"), ({"north_share": 0.95}, "stored_predictions_fail")],
)
def test_forged_predictions_are_loosening(project, parameters, code):
    record_on_main(project, "mae does not regress anywhere", **PAIRED)
    metrics = read_entry(project)["metrics"]
    assert run_update(project, ACCEPT, **parameters) is None
    edit_entry(project, metrics=metrics)
    assert find_loosening(project).code == code
    assert project.run_pytest(AGAINST, "-k", "regress").ret == 1


def test_modified_or_deleted_files_are_loosening(project):
    record_on_main(project, "mae does not regress", **PAIRED)
    (path,) = (project.path / "metrics.baseline").iterdir()
    path.write_bytes(b"other")
    assert find_loosening(project).code == "prediction_file_modified"
    shutil.rmtree(path.parent)
    assert find_loosening(project).code == "prediction_file_modified"
    edit_entry(project, predictions=None)
    assert find_loosening(project).code == "predictions_removed"
    (project.path / "metrics.baseline.json").unlink()
    assert find_loosening(project).code == "baseline_deleted"
    assert run_update(project, error=2) is None
    assert find_loosening(project).code == "worse_than_last"


def test_git_lfs_pointer_to_unchanged_predictions_is_no_loosening(project):
    record_on_main(project, "mae does not regress", **PAIRED)
    (path,) = (project.path / "metrics.baseline").iterdir()
    checksum = read_entry(project)["predictions"]["sha256"]
    path.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{checksum}\nsize 1\n")
    assert find_loosening(project) is None


def test_predictions_that_config_does_not_keep_are_loosening(project):
    record_on_main(project, "mae <= baseline + 5%")
    project.write_config("mae <= baseline + 5%", **PAIRED)
    assert run_update(project) is None
    project.write_config("mae <= baseline + 5%")
    assert find_loosening(project).code == "predictions_added"


def test_baseline_of_disabled_model_may_not_change(project):
    record_on_main(project, "mae <= baseline + 5%")
    project.write_config("mae <= baseline + 5%", enabled="false")
    project.commit_all()
    edit_entry(project, rows=50)
    assert find_loosening(project).code == "disabled_model_recorded"


def test_baseline_without_anywhere_column_is_loosening(project):
    record_on_main(project, "mae does not regress anywhere", **PAIRED)
    edit_entry(project, anywhere=None)
    assert find_loosening(project).code == "anywhere_columns_removed"


SOURCES = {
    "batches": "({name: values[part] for name, values in columns.items()} for part in (slice(60), slice(60, None)))",
    "runs": "{name: np.tile(values, 3) for name, values in columns.items()} | {'seed': np.repeat(range(3), row_count)}",
    "classes": "{'row_id': columns['row_id'], 'y_true': np.where(is_odd, 'b', 'a'), 'y_score': abs(is_odd - loss)}",
}


@pytest.mark.parametrize(
    ("source", "check", "settings"),
    [
        ("batches", "mae <= baseline + 5%", {}),
        ("batches", "mae does not regress anywhere where y_true > 10003", OVERLAPPING),
        ("runs", "mae does not regress", {**OVERLAPPING, "columns": "{run_id: seed}"}),
        ("classes", "log_loss does not regress", {**OVERLAPPING, "positive": "b"}),
    ],
)
def test_policy_applies_to_other_inputs(project, source, check, settings):
    project.write_conftest(f"""{FIXTURE.partition("    return build(")[0]}
    columns = build(**read_parameters())
    row_count, is_odd = len(columns["y_true"]), columns["row_id"] % 2
    loss = abs(columns["y_pred"] - columns["y_true"]) / 20 + 0.5 * (columns["row_id"] == 0)
    return {SOURCES[source]}
""")
    project.write_config(check, **settings)
    assert run_update(project) is None
    project.commit_all()
    stop = 110 if settings else 100
    assert run_update(project, error=1.04, stop=stop) is None
    assert find_loosening(project, error=1.04, stop=stop) is None
    assert run_update(project, error=1.08, stop=stop).code == "worse_than_best"
    assert run_update(project, ACCEPT, error=1.04, stop=stop) is None
    assert find_loosening(project, error=1.04, stop=stop).code == "best_value_lost"


def test_update_from_format_1_lists_no_rounding_as_change(project):
    record_on_main(project, "mae <= baseline + 5%")
    metrics = {key: value * (1 + 1e-14) for key, value in read_entry(project)["metrics"].items()}
    entry = {"task": "regression", "rows": 100, "fingerprint": "0" * 32, "metrics": metrics}
    project.write_file("metrics.baseline.json", json.dumps({"format": 1, "models": {"predictions": entry}}))
    assert "metrics.baseline.json: now stored in format 2, and no metric changed." in project.run_pytest(UPDATE).output
