"""Report files, GitHub Actions, and --model-quality-init."""

import json

import pytest


def test_json_report_has_metrics_checks_and_causes(project):
    project.set_parameters(offset=30)
    result = project.run_with_report()
    model = result.report["models"][0]
    assert (result.report["format"], result.report["passed"]) == (1, False)
    assert (model["name"], model["task"], model["rows"], model["passed"]) == ("predictions", "regression", 400, False)
    mae, check = model["metrics"]["mae"], model["checks"][0]
    assert mae["low"] < mae["value"] == check["value"] < mae["high"]
    assert (check["check"], check["status"], check["limit"], check["failed_segments"]) == ("mae <= 5", "failed", 5, [])
    assert model["metrics"]["max_error"]["low"] is None
    assert model["causes"][0]["kind"] == "bias"


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_all_report_formats_are_written_to_new_directory(project, workers):
    project.set_parameters(offset=30)
    reports = [f"--model-quality-report=out/report.{suffix}" for suffix in ("json", "md", "html")]
    assert project.run_pytest(*reports, *workers, in_subprocess=True).ret == 1
    cause_text = json.loads((project.path / "out/report.json").read_text())["models"][0]["causes"][0]["text"]
    for path in (project.path / "out").iterdir():
        assert cause_text[:20] in path.read_text(encoding="utf-8")
    assert "<svg" in (project.path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("report.txt", "unknown_report_format"),
        ("conftest.py/report.json", "report_not_written"),
        ("metrics.baseline.json", "report_overwrites_baseline"),
    ],
)
def test_invalid_report_path_is_rejected_before_training(project, path, code):
    result = project.run_pytest(f"--model-quality-report={path}")
    assert (result.ret, project.pop_training_count()) == (4, 0)
    assert result.usage_error.code == code
    assert path in result.output
    assert not (project.path / "metrics.baseline.json").exists()


def test_missing_extra_is_named_before_training(project, monkeypatch):
    monkeypatch.setattr("pytest_modelquality.exceptions.find_spec", lambda name: None)
    project.write_file("report.html", "PASSED")
    result = project.run_pytest("--model-quality-report=report.html")
    assert (result.ret, project.pop_training_count()) == (4, 0)
    assert "pytest-modelquality[html]" in result.output
    assert "PASSED" not in (project.path / "report.html").read_text()


def test_github_gets_summary_and_annotations_from_repositorys_root(empty_project, monkeypatch):
    empty_project.write_conftest(path="service/conftest.py")
    empty_project.write_config("r2 >= 0.5", "mae <= 1", path="service/metrics.yml")
    empty_project.write_file("service/pytest.ini", "[pytest]\n")
    empty_project.commit_all()
    summary = empty_project.write_file("summary.md", "earlier step\n")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    monkeypatch.chdir(empty_project.path / "service")
    (annotation,) = [line for line in empty_project.run_pytest("--model-quality").outlines if line.startswith("::")]
    assert annotation.startswith("::error file=service/metrics.yml,line=3")
    assert summary.read_text(encoding="utf-8").startswith("earlier step\n")
    assert "mae" in summary.read_text(encoding="utf-8")


def test_init_writes_limits_that_this_model_passes_and_worse_one_fails(empty_project):
    empty_project.write_conftest(path="tests/conftest.py")
    empty_project.write_file("tests/test_slow.py", "raise RuntimeError('must not be collected')")
    assert empty_project.run_pytest("--model-quality-init").ret == 0
    (empty_project.path / "tests/test_slow.py").unlink()
    text = (empty_project.path / "metrics.yml").read_text()
    assert empty_project.run_with_report().statuses == ["passed"] * 3
    empty_project.set_parameters(noise=1.4)
    assert empty_project.run_with_report().statuses == ["failed"] * 3
    assert empty_project.run_pytest("--model-quality-init").ret == pytest.ExitCode.USAGE_ERROR
    assert (empty_project.path / "metrics.yml").read_text() == text


@pytest.mark.parametrize("output", ["'y_score': (columns['y_pred'] / 560)", "'y_pred': label(columns['y_pred'])"])
def test_init_for_classifier_with_text_labels(empty_project, output):
    empty_project.write_conftest(f"""
        @pytest.fixture
        def predictions():
            columns, label = train(**read_parameters()), lambda values: np.where(values > 280, "yes", "no")
            return {{"y_true": label(columns["y_true"]), {output}}}
    """)
    assert empty_project.run_pytest("--model-quality-init").ret == 0
    assert "positive: yes" in (empty_project.path / "metrics.yml").read_text()
    assert set(empty_project.run_with_report().statuses) == {"passed"}
    empty_project.set_parameters(noise=4)
    assert set(empty_project.run_with_report().statuses) == {"failed"}


@pytest.mark.parametrize("pair", ["[1, 2, 3], [1, 2, 3]", "[5, 5], [4, 7]", "[1, 2, 3], [30, 2, -9]", "[True], [True]"])
def test_init_on_degenerate_predictions_writes_passing_config(empty_project, pair):
    empty_project.write_conftest(f"@pytest.fixture\ndef predictions():\n    return {pair}")
    assert empty_project.run_pytest("--model-quality-init").ret == 0
    assert empty_project.run_pytest("--model-quality").ret == 0


def test_init_without_fixture_prints_one(empty_project):
    result = empty_project.run_pytest("--model-quality-init")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["@pytest.fixture", "def predictions():"])
    assert not (empty_project.path / "metrics.yml").exists()


def test_init_with_invalid_predictions_writes_no_config(empty_project):
    empty_project.write_conftest("@pytest.fixture\ndef predictions():\n    return [1, 2], [1, float('nan')]")
    result = empty_project.run_pytest("--model-quality-init", "--model-quality-report=out.json")
    assert (result.ret, (empty_project.path / "metrics.yml").exists()) == (1, False)
    assert "NaN" in json.loads((empty_project.path / "out.json").read_text())["models"][0]["error"]


@pytest.mark.parametrize(
    ("names", "settings"),
    [
        (("sold", "model"), "# Mine.\ncolumns:\n  y_true: sold\n  y_pred: model"),
        (("sold", "model"), "columns: {y_true: sold, y_pred: model}\nchecks:\n"),
        (("actual", "predicted"), None),
    ],
)
def test_init_with_own_column_names(empty_project, names, settings):
    empty_project.write_conftest(f"""
        @pytest.fixture
        def predictions():
            columns = train(**read_parameters())
            return dict(zip({names}, (columns["y_true"], columns["y_pred"])))
    """)
    if settings:
        empty_project.write_file("metrics.yml", settings)
    assert empty_project.run_pytest("--model-quality-init").ret == 0
    assert (empty_project.path / "metrics.yml").read_text().startswith((settings or "").removesuffix("checks:\n"))
    assert empty_project.run_with_report().statuses == ["passed"] * 3


@pytest.mark.parametrize("settings", ["{margin: 3%}", "models: {price: {margin: 3%}}", "warn: [mae <= 1]", "name: x"])
def test_init_leaves_a_config_that_it_cannot_complete(empty_project, settings):
    empty_project.write_conftest()
    path = empty_project.write_file("metrics.yml", settings)
    assert empty_project.run_pytest("--model-quality-init").ret == pytest.ExitCode.USAGE_ERROR
    assert path.read_text() == settings
