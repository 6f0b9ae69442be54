"""Recording a baseline, and comparing later runs with it."""

import json

import pytest

from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reasons import Reason
from pytest_modelquality.reporting.messages import format_reason

UPDATE, ACCEPT = "--model-quality-update", "--model-quality-accept"
ROW_CHANGES = [({"data_seed": 1}, "rows_changed"), ({"row_count": 300}, "row_count_changed")]


def read_baseline_files(project):
    return {path.name: path.read_bytes() for path in project.path.glob("metrics.baseline*/*")} | {
        "json": (project.path / "metrics.baseline.json").read_bytes()
    }


@pytest.fixture
def recorded_project(project):
    project.write_config("mae <= 20", "mae <= baseline + 5%", "mae does not regress anywhere", keep_predictions="true")
    assert project.run_pytest(UPDATE).ret == 0
    return project


def test_missing_baseline_fails_until_first_update(project):
    project.write_config("mae <= baseline + 5%")
    result = project.run_with_report()
    assert (result.ret, result.statuses) == (1, ["failed"])
    assert result.check_reason_codes == ["no_baseline"]
    assert "pytest --model-quality-update" in result.output
    assert not (project.path / "metrics.baseline.json").exists()
    result = project.run_pytest(UPDATE)
    assert result.ret == 0
    assert result.reason_codes == ["baseline_recorded", "commit_files"]
    assert result.get_parameters("baseline_recorded")["previous"] is None
    assert project.run_with_report().statuses == ["passed"]
    assert project.run_pytest(UPDATE).reason_codes == ["baseline_recorded"]


def test_default_baseline_stores_no_row_data(project):
    project.run_pytest(UPDATE)
    assert not (project.path / "metrics.baseline").exists()
    document = json.loads((project.path / "metrics.baseline.json").read_text())
    assert document["format"] == 2
    assert set(document["models"]["predictions"]) == {
        "format",
        "task",
        "rows",
        "fingerprint",
        "metrics",
        "features",
        "unordered_features",
        "unordered_rows",
    }


def test_retrained_model_passes_and_worse_model_fails_on_every_run(recorded_project):
    before = read_baseline_files(recorded_project)
    recorded_project.set_parameters(seed=1)
    assert recorded_project.run_with_report().statuses == ["passed"] * 3
    recorded_project.set_parameters(noise=1.3)
    for _ in range(2):
        result = recorded_project.run_with_report()
        assert result.statuses == ["passed", "failed", "failed"]
        assert result.report["models"][0]["metrics"]["mae"]["change"] == "worse"
        assert "p < 0.001; margin 5%" in result.output
        assert result.run_result.checks[2].rule
    assert read_baseline_files(recorded_project) == before


def test_regression_in_one_segment_is_named(recorded_project):
    recorded_project.set_parameters(north_offset=8)
    check = recorded_project.run_with_report().report["models"][0]["checks"][2]
    assert [segment["segment"] for segment in check["failed_segments"]] == ["region = north"]


def test_worse_model_is_recorded_only_when_accepted(recorded_project):
    before = read_baseline_files(recorded_project)
    recorded_project.set_parameters(noise=1.3)
    result = recorded_project.run_pytest(UPDATE)
    assert (result.ret, read_baseline_files(recorded_project)) == (1, before)
    assert result.get_parameters("baseline_rejected")["rejection"].code == "worse_than_baseline"
    result = recorded_project.run_pytest(UPDATE, ACCEPT)
    assert result.ret == 0
    assert result.get_parameters("baseline_recorded")["metrics"][0].change == "worse"
    assert len(read_baseline_files(recorded_project)) == 2
    assert recorded_project.run_with_report().statuses == ["passed"] * 3


@pytest.mark.parametrize("arguments", [[], [ACCEPT], ["-k", "baseline", ACCEPT]])
def test_model_that_fails_fixed_limit_is_never_recorded(recorded_project, arguments):
    before = read_baseline_files(recorded_project)
    recorded_project.set_parameters(offset=50)
    result = recorded_project.run_pytest(UPDATE, *arguments)
    assert (result.ret, read_baseline_files(recorded_project)) == (1, before)
    assert result.get_parameters("baseline_rejected")["rejection"] == ("check_not_passed", {"check": "mae <= 20"})


@pytest.mark.parametrize(("change", "reason_code"), ROW_CHANGES)
def test_changed_rows_fail_without_cause_until_update(recorded_project, change, reason_code):
    recorded_project.set_parameters(**change)
    result = recorded_project.run_with_report()
    assert result.statuses == ["passed", "failed", "failed"]
    assert result.check_reason_codes == ["", reason_code, reason_code]
    assert result.report["models"][0]["causes"] == []
    update = recorded_project.run_pytest(UPDATE, ACCEPT).get_parameters("baseline_recorded")
    assert update["previous"].fingerprint != update["current"].fingerprint
    assert recorded_project.run_with_report().ret == 0


def test_improved_model_gets_note(recorded_project):
    recorded_project.set_parameters(noise=0.7)
    (note,) = recorded_project.run_with_report().report["models"][0]["notes"]
    assert (UPDATE in note, "leak" in note) == (True, False)
    recorded_project.set_parameters(noise=0)
    assert any("leak" in note for note in recorded_project.run_with_report().report["models"][0]["notes"])


@pytest.mark.parametrize("check", ["mae does not regress", "mae <= baseline per region"])
def test_paired_comparison_requires_keep_predictions(project, check):
    project.write_config(check)
    for arguments in ([], [UPDATE]):
        result = project.run_with_report(*arguments)
        assert (result.ret, result.statuses) == (1, ["error"])
        assert "`keep_predictions: true`" in result.output


def test_check_added_after_baseline_fails_until_update(project):
    project.run_pytest(UPDATE)
    project.write_config("huber(delta=3) <= baseline", "mae does not regress", keep_predictions="true")
    result = project.run_with_report()
    assert result.statuses == ["failed", "failed"]
    assert result.check_reason_codes == ["metric_not_stored", "predictions_not_stored"]
    assert project.run_pytest(UPDATE).ret == 0
    assert project.run_with_report().statuses == ["passed", "passed"]


SHUFFLED_FIXTURE = """
@pytest.fixture
def predictions():
    order = np.random.default_rng(read_parameters().get("seed", 0)).permutation(400)
    columns = {{**train(), {ids}}}
    return iter([{{name: values[part] for name, values in columns.items()}} for part in np.array_split(order, 3)])
"""


@pytest.mark.parametrize(("ids", "status"), [("'row_id': np.arange(400).astype(str)", "passed"), ("", "failed")])
def test_reordered_rows_require_row_id(project, ids, status):
    project.write_conftest(SHUFFLED_FIXTURE.format(ids=ids))
    project.write_config("mae <= baseline per region", "mae >= baseline per region", keep_predictions="true")
    assert project.run_pytest(UPDATE).ret == 0
    project.set_parameters(seed=5)
    assert project.run_with_report().statuses == [status] * 2


def test_classifier_regression_fails(project):
    project.write_conftest("""
        @pytest.fixture
        def predictions():
            columns = train(**read_parameters())
            labels = np.where(columns["y_true"] > 200, "high", "low")
            return {"y_true": labels, "y_score": (columns["y_pred"] / 400).clip(0, 1)}
    """)
    project.write_config("f1 does not regress", "roc_auc does not regress", positive="high", keep_predictions="true")
    assert project.run_pytest(UPDATE).ret == 0
    assert project.run_with_report().statuses == ["passed", "passed"]
    project.set_parameters(noise=6)
    assert project.run_with_report().statuses == ["failed", "failed"]


def test_updates_are_same_in_parallel_and_keep_models_that_did_not_run(project):
    project.write_conftest("""
        @pytest.fixture
        def price():
            return train(**read_parameters())

        @pytest.fixture
        def rent():
            return train(data_seed=1, **read_parameters())
    """)
    models = "keep_predictions: true\nmodels:\n  price: {checks: [mae <= 9]}\n"
    project.write_file("metrics.yml", models + "  rent: {checks: [mae <= 9, r2 >= 0]}\n")
    assert project.run_pytest(UPDATE).ret == 0
    serial = read_baseline_files(project)
    (project.path / "metrics.baseline.json").unlink()
    assert project.run_pytest(UPDATE, "-n", "2").ret == 0
    assert read_baseline_files(project) == serial
    project.set_parameters(noise=0.9)
    assert project.run_pytest(UPDATE, "-k", "price").get_parameters("model_not_run")["model"] == ModelId("rent")
    before, after = (json.loads(files["json"])["models"] for files in (serial, read_baseline_files(project)))
    assert (after["rent"] == before["rent"], after["price"] == before["price"]) == (True, False)
    assert len(read_baseline_files(project)) == 3
    project.write_file("metrics.yml", models)
    assert project.run_pytest(UPDATE).get_parameters("stale_baselines_kept")["models"] == [ModelId("rent")]


@pytest.mark.parametrize("arguments", [["--model-quality"], [UPDATE]])
def test_corrupt_baseline_is_usage_error_and_is_not_overwritten(recorded_project, arguments):
    path = recorded_project.path / "metrics.baseline.json"
    path.write_text(corrupt_text := path.read_text().replace('"mae": ', '"mae": NaN, "was": '))
    recorded_project.pop_training_count()
    result = recorded_project.run_pytest(*arguments)
    assert (result.ret, recorded_project.pop_training_count(), path.read_text()) == (4, 0, corrupt_text)
    assert result.usage_error.code == "corrupt_baseline"
    assert "metrics.baseline.json" in result.output


def test_missing_or_modified_prediction_file_is_error(recorded_project):
    (path,) = (recorded_project.path / "metrics.baseline").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    (error,) = recorded_project.run_with_report().model_errors
    assert (error.code, path.name in error.summary) == ("prediction_checksum_mismatch", True)
    path.unlink()
    result = recorded_project.run_with_report()
    assert result.ret == 1
    (error,) = result.model_errors
    assert (error.code, path.name in error.summary) == ("prediction_file_missing", True)


def test_accept_alone_is_usage_error(project):
    result = project.run_pytest(ACCEPT)
    assert (result.ret, result.usage_error.code) == (4, "accept_without_mode")


def test_enabling_keep_predictions_does_not_record_worse_model(project):
    project.run_pytest(UPDATE)
    project.write_config("mae does not regress", keep_predictions="true")
    project.set_parameters(noise=1.1)
    result = project.run_pytest(UPDATE)
    assert (result.ret, result.get_parameters("baseline_rejected")["rejection"].code) == (1, "worse_than_baseline")
    assert project.run_pytest(UPDATE, ACCEPT).ret == 0


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"row_count": 300}, Reason("row_count_changed", {"old_count": 400, "new_count": 300})),
        ({"data_seed": 1}, Reason("rows_changed", {"has_row_ids": False})),
    ],
)
def test_changed_rows_get_note_without_baseline_checks(project, change, reason):
    project.run_pytest(UPDATE)
    project.set_parameters(**change)
    result = project.run_with_report()
    settings = {"missing_settings": ("row_id", "keep_predictions", "min_overlap"), "is_supplied": False}
    reason = Reason(reason.code, {**reason.parameters, **settings, "revision": None})
    assert (result.ret, result.report["models"][0]["notes"]) == (0, [format_reason(reason)])
