"""Comparison with a baseline whose rows differ: `min_overlap`, baseline sources, row order and removed columns."""

import io
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import ModelQualityError
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.baselines import baseline_source, row_identity
from pytest_modelquality.config.checks import OVERALL
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.io.raw_batch import FileSource
from tests.baselines.helpers import Project

REGRESSION = "mae does not regress"
OVERLAP = {"min_overlap": "80%"}


def make_frame(start=0, stop=1000, error=1.0):
    """Return synthetic rows, each of which depends only on its id."""
    ids = np.arange(start, stop)
    y = 100 + 50 * np.sin(ids)
    region = np.array(["north", "south", "east"])[ids % 3]
    return pd.DataFrame({"row_id": ids, "y_true": y, "y_pred": y + error * np.cos(3.0 * ids), "region": region})


def make_classifier_frame():
    rng = np.random.default_rng(0)
    y, region = rng.integers(2, size=4000), rng.choice(["north", "south"], 4000)
    is_wrong = rng.random(4000) < np.where(region == "north", 0.01, 0.2)
    return pd.DataFrame({"y_true": y, "y_pred": y ^ is_wrong, "region": region, "age": rng.normal(40, 9, 4000)})


def shuffle_within_labels(frame):
    order, rng = np.arange(len(frame)), np.random.default_rng(1)
    for label in (0, 1):
        order[frame.y_true == label] = rng.permutation(order[frame.y_true == label])
    return frame.iloc[order].reset_index(drop=True)


def compute_mae(frame):
    return (frame.y_pred - frame.y_true).abs().mean()


def convert_frame(frame, interface, directory):
    if interface == "file":
        frame.to_csv(directory / "rows.csv", index=False)
        return FileSource("rows.csv", directory)
    if interface == "batches":
        return (frame.iloc[start : start + 333] for start in range(0, len(frame), 333))
    return dd.from_pandas(frame.reset_index(drop=True), npartitions=3) if interface == "dask" else frame


@pytest.fixture(params=["memory", "batches", "file", "dask"])
def convert(request, tmp_path_factory):
    return lambda frame: convert_frame(frame, request.param, tmp_path_factory.mktemp("input"))


def test_baseline_checks_use_shared_rows_and_fixed_limits_use_all(project, convert):
    project.record_baseline(convert(make_frame()), **OVERLAP)
    shared, added = make_frame(100, 1000), make_frame(1000, 1050, error=30)
    frame = pd.concat([shared, added]).sample(frac=1, random_state=0)
    checks = (f"{REGRESSION} anywhere", "mae <= baseline", "mae <= 1")
    result = project.evaluate_model(convert(frame), *checks, **OVERLAP)
    assert [check.status for check in result.checks] == ["passed", "passed", "failed"]
    assert (result.checks[1].value, result.checks[1].baseline) == pytest.approx([compute_mae(shared)] * 2)
    assert result.checks[2].value == pytest.approx(compute_mae(frame))
    assert result.row_overlap[:3] == (900, 50, 100)
    assert [(metric.name, metric.value) for metric in result.row_overlap.added_metrics] == [
        ("mae", pytest.approx(compute_mae(added)))
    ]
    assert not any("failed" in note for note in result.notes)


def test_regression_on_shared_rows_fails_with_its_cause(project):
    project.record_baseline(make_frame(), **OVERLAP)
    frame = make_frame(100, 1100)
    result = project.evaluate_model(frame.assign(y_pred=frame.y_pred + 5), "mae <= 9", REGRESSION, **OVERLAP)
    assert [check.status for check in result.checks] == ["passed", "failed"]
    assert result.diagnosis.causes[0].kind == "bias"


@pytest.mark.parametrize(("start", "reason_code"), [(200, ""), (201, "overlap_too_small")])
def test_min_overlap_is_fraction_of_baseline_rows(project, start, reason_code):
    project.record_baseline(make_frame(), **OVERLAP)
    assert (project.run_check(make_frame(start, 9000), REGRESSION, **OVERLAP).reason_code or "") == reason_code


def test_zero_min_overlap_still_needs_one_shared_row(project):
    project.record_baseline(make_frame(), min_overlap="0%")
    assert project.run_check(make_frame(1000, 2000), REGRESSION, min_overlap="0%").reason_code == "overlap_too_small"


def test_row_with_changed_target_is_not_shared(project):
    project.record_baseline(make_frame(), **OVERLAP)
    frame = make_frame()
    frame.loc[:9, "y_true"] *= 1 + 1e-8
    frame.loc[10, "y_true"] *= -1
    assert project.evaluate_model(frame, REGRESSION, **OVERLAP).row_overlap[:3] == (989, 11, 11)


def test_row_whose_weight_became_zero_is_not_shared(project):
    project.record_baseline(make_frame().eval("sample_weight = 1.0 * (row_id >= 5)"), **OVERLAP)
    frame = make_frame().eval("sample_weight = 2.0 * (row_id >= 15)")
    assert project.evaluate_model(frame, REGRESSION, **OVERLAP).row_overlap == (990, 10, 10, ())


@pytest.mark.parametrize("digit_count", [12, 15])
def test_rewritten_targets_are_shared(project, digit_count):
    project.record_baseline(make_frame(0, 100_000), **OVERLAP)
    frame = make_frame(0, 100_001)
    frame["y_true"] = [float(f"{value:.{digit_count}g}") for value in frame.y_true]
    assert project.run_model(frame, **OVERLAP).baseline.overlap.shared_count == 100_000


def test_row_hashes_are_stored_only_with_min_overlap(project):
    for settings, expected_names in (({}, ["pred"]), (OVERLAP, ["pred", "row_hashes"])):
        file_name = project.record_baseline(make_frame(), **settings).predictions.file_name
        assert np.load(io.BytesIO(project.read_files()[file_name])).files == expected_names


def test_changed_rows_are_explained_once_with_missing_lines(project):
    project.record_baseline(make_frame())
    checks = project.evaluate_model(make_frame(0, 1050), REGRESSION, "mae <= baseline").checks
    assert [(check.status, check.reason_code) for check in checks] == [("failed", "row_count_changed")] * 2
    assert ["`min_overlap: 80%`" in check.summary for check in checks] == [True, False]
    assert "keep_predictions" not in checks[0].summary
    assert project.run_check(make_frame(0, 1050), REGRESSION, **OVERLAP).status == "failed"  # No hashes are stored.


@pytest.mark.parametrize(
    ("dropped_columns", "settings", "expected"),
    [(["row_id"], {}, ["row_id"]), ([], {"keep_predictions": False}, ["keep_predictions"])],
)
def test_min_overlap_without_its_requirements_is_error(project, dropped_columns, settings, expected):
    with pytest.raises(ModelQualityError) as error:
        project.run_model(make_frame().drop(columns=dropped_columns), **OVERLAP, **settings)
    assert (error.value.code, error.value.parameters) == ("min_overlap_unsupported", {"missing_settings": expected})


def test_zero_min_overlap_lets_rows_with_baseline_columns_change(project, convert):
    settings = {"min_overlap": "0%", "keep_predictions": False}
    old, new = (make_frame(*bounds).drop(columns="row_id").eval("baseline_pred = y_pred") for bounds in ((), (5, 70)))
    assert project.record_baseline(convert(old), **settings).predictions is None
    run = project.run_model(convert(new), REGRESSION, **settings)
    assert [check.status for check in run.build_result(with_same_rows=True).checks] == ["passed", "passed"]
    assert not run.baseline.is_incompatible
    assert project.run_model(convert(new), REGRESSION, keep_predictions=False).baseline.is_incompatible


def test_new_class_in_added_rows_can_be_recorded(project):
    def make_columns(labels):
        scores = np.eye(max(labels) + 1)[labels]
        return {"row_id": range(len(labels)), "y_true": labels, "y_score": scores}

    project.record_baseline(make_columns([0, 1, 2] * 9), **OVERLAP)
    columns = make_columns([0, 1, 2] * 9 + [3])
    assert project.run_check(columns, "accuracy does not regress", **OVERLAP).reason_code == "score_classes_changed"
    assert project.record_baseline(columns, **OVERLAP).row_count == 28


@pytest.mark.parametrize("new_run_count", [1, 2])
def test_every_run_is_stored_and_attached(project, new_run_count):
    def stack_runs(errors, *bounds):
        return pd.concat(make_frame(*bounds, error=error).assign(seed=error) for error in errors)

    settings = {"columns": {"run_id": "seed"}, **OVERLAP}
    baseline = project.record_baseline(stack_runs([1, 2, 6]), **settings)
    assert baseline.run_metrics["mae"] == pytest.approx(compute_mae(make_frame()) * np.array([1, 2, 6]))
    for bounds in ((0, 1000), (100, 1100)):
        result = project.evaluate_model(stack_runs([1, 2][:new_run_count], *bounds), REGRESSION, **settings)
        assert (result.run_count, result.baseline_run_count) == (new_run_count, 3)
        assert result.checks[0].baseline == pytest.approx(3 * compute_mae(make_frame(bounds[0], 1000)))


def test_replay_compares_two_stored_baselines(project, tmp_path_factory):
    branch = Project(tmp_path_factory.mktemp("branch"))
    project.record_baseline(make_frame(), **OVERLAP)
    branch.record_baseline(make_frame(50, 1050, error=2), **OVERLAP)
    run = project.run_model(make_frame(100, 1100), REGRESSION, **OVERLAP)
    replay = run.replay_baseline(branch.open_store())
    assert (run.outcomes[0].status, replay.outcomes[0].status) == ("passed", "failed")
    values = replay.baseline.evaluators[OVERALL].compute(run.config.checks[0].metric).values
    assert values == pytest.approx([2 * compute_mae(make_frame(100, 1000))])


def compare_with_source(data, source, check=REGRESSION, **settings):
    return run_model(read_keywords([check], settings, Path()), data, baseline_source=source).result


def test_baseline_source_pairs_rows_by_id(convert):
    old = make_frame().sample(frac=1, random_state=0).drop(columns="region")
    result = compare_with_source(convert(make_frame(error=2)), convert(old), "mae <= baseline where region = north")
    expected = compute_mae(make_frame().query("region == 'north'"))
    assert (result.checks[0].value, result.checks[0].baseline) == pytest.approx((2 * expected, expected))
    assert result.row_overlap is None


def test_baseline_source_with_min_overlap_uses_shared_rows():
    result = compare_with_source(make_frame(100, 1020), make_frame(), **OVERLAP)
    assert (result.passed, result.row_overlap[:3]) == (True, (900, 20, 100))
    assert result.checks[0].baseline == pytest.approx(compute_mae(make_frame(100, 1000)))


def test_baseline_source_aligns_classes():
    new = {"y_true": list("abcb"), "y_pred": list("abcb")}
    result = compare_with_source(new, new | {"y_pred": list("0bca")}, "accuracy >= baseline")
    assert (result.checks[0].value, result.checks[0].baseline) == (1, 0.5)


def test_baseline_file_is_relative_to_config(project):
    make_frame(error=3).to_parquet(project.directory / "old.parquet")
    config = read_keywords([REGRESSION], {}, Path())._replace(baseline_file="old.parquet")
    (check,) = run_model(config, make_frame(), project.open_store()).result.checks
    assert check.baseline == pytest.approx(3 * check.value)


WITHOUT_IDS = make_frame().drop(columns="row_id")


@pytest.mark.parametrize(
    ("new", "old", "settings", "code"),
    [
        (make_frame(), make_frame(0, 999), {}, "baseline_rows_mismatch"),
        (make_frame(), make_frame().eval("y_true = y_true + (row_id == 7)"), {}, "baseline_rows_mismatch"),
        (make_frame(), make_frame(500, 1500), OVERLAP, "baseline_rows_mismatch"),
        (WITHOUT_IDS, WITHOUT_IDS[::-1], {}, "baseline_rows_mismatch"),
        (WITHOUT_IDS, WITHOUT_IDS[:900], {"min_overlap": "0%"}, "baseline_rows_mismatch"),
        (WITHOUT_IDS, make_frame(), {}, "baseline_row_id_mismatch"),
        (make_frame(), make_frame().assign(row_id=1), {}, "duplicate_row_ids"),
        (make_frame().assign(baseline_pred=1.0), make_frame(), {}, "conflicting_baselines"),
    ],
)
def test_baseline_source_that_cannot_be_paired_is_error(new, old, settings, code):
    with pytest.raises(ModelQualityError) as error:
        compare_with_source(new, old, **settings)
    assert error.value.code == code


def test_stream_over_size_limit_is_not_truncated(monkeypatch):
    monkeypatch.setattr(baseline_source, "MAX_STORED_ROW_COUNT", 999)
    with pytest.raises(ModelQualityError) as error:
        compare_with_source(iter([make_frame()]), make_frame())
    assert error.value.code == "baseline_source_too_large"


@pytest.mark.parametrize("keep_predictions", [True, False])
def test_rows_shuffled_within_labels_are_changed_rows(project, convert, keep_predictions):
    frame, check = make_classifier_frame(), "accuracy >= baseline"
    checks = (check, "accuracy >= 0 per region")
    project.record_baseline(convert(frame), check, keep_predictions=keep_predictions)
    for data, expected in ((frame, "passed"), (shuffle_within_labels(frame), "failed")):
        outcome = project.run_model(convert(data), *checks, keep_predictions=keep_predictions).outcomes[0]
        assert outcome.status == expected
    assert outcome.reason.code == "rows_reordered"


@pytest.mark.parametrize("keep_predictions", [True, False])
def test_order_of_large_input_is_compared_only_if_rows_are_paired(project, monkeypatch, keep_predictions):
    monkeypatch.setattr(row_identity, "MAX_UNPAIRED_ROW_COUNT", 3999)
    frame, settings = make_classifier_frame(), {"task": "classification", "keep_predictions": keep_predictions}
    project.record_baseline(frame, **settings)
    assert project.run_model(shuffle_within_labels(frame), **settings).baseline.has_changed_rows == keep_predictions


@pytest.mark.parametrize(
    ("change_features", "is_reordered"),
    [
        (lambda frame: frame.assign(age=frame.age * 12), False),
        (lambda frame: frame.assign(age=frame.age.to_numpy()[::-1], region="west"), False),
        (lambda frame: frame.assign(age=shuffle_within_labels(frame).age), False),
        (lambda frame: frame.drop(columns="age").assign(height=1), False),
        (lambda frame: shuffle_within_labels(frame).assign(age=0), True),
        (lambda frame: shuffle_within_labels(frame).drop(columns="age"), True),
    ],
)
def test_changed_feature_values_are_not_reordered_rows(project, change_features, is_reordered):
    project.record_baseline(make_classifier_frame(), task="classification")
    run = project.run_model(change_features(make_classifier_frame()), task="classification")
    assert run.baseline.has_changed_rows == is_reordered


@pytest.mark.parametrize("check", [f"{REGRESSION} anywhere", "mae <= 9 anywhere"])
def test_removed_anywhere_column_fails_until_accepted(project, convert, check):
    frame = make_frame().eval("size = row_id % 2")
    assert project.record_baseline(convert(frame), check).anywhere_columns == ("region", "size")
    for data in (frame.drop(columns="region"), frame.assign(region=frame.row_id.map("r{}".format))):
        result = project.run_check(convert(data), check)
        assert (result.status, result.reason_code) == ("failed", "anywhere_columns_removed")
    rejection = project.run_model(data, check, options=RunOptions(update=True)).find_rejection()
    assert rejection == ("anywhere_columns_removed", {"columns": ("region",)})
    assert project.run_model(data, check, options=RunOptions(update=True, accept=True)).find_rejection() is None
    project.record_baseline(data, check)
    assert project.run_check(data, check).status == "passed"


def test_changed_rows_do_not_hide_removed_anywhere_column(project):
    check = f"{REGRESSION} anywhere"
    project.record_baseline(make_frame(), check)
    run = project.run_model(
        make_frame(0, 999).assign(size=1).drop(columns="region"), check, options=RunOptions(update=True)
    )
    assert run.find_rejection().code == "anywhere_columns_removed"
