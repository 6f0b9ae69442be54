"""Checks are ordinary test items."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

TWO_MODELS = """
models:
  price:
    checks: [mae <= 5, r2 >= 0.9]
  rent:
    checks: [mae <= 5]
"""


def test_each_check_is_test_and_model_trains_once(project):
    project.write_file("test_other.py", "def test_other(): pass")
    result = project.run_pytest("--model-quality", "-v")
    result.assert_outcomes(passed=3)
    result.stdout.fnmatch_lines(["metrics.yml::mae PASSED*", "metrics.yml::r2 PASSED*", "*= model quality =*"])
    (model,) = result.run_result.models
    assert [check.status for check in model.checks] == ["passed", "passed"]
    assert model.source_location.startswith("conftest.py:")
    assert model.source_location in result.output
    assert project.pop_training_count() == 1


def test_failure_is_diff_without_traceback(project):
    project.set_parameters(offset=30)
    result = project.run_pytest("--model-quality")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        [
            "*_ metrics.yml::mae _*",
            "Likely cause:*",
            "- mae <= 5   required (metrics.yml:2)",
            "+ mae = 29.* over the limit (95% CI *)",
            "  Predictions * 29.*",
            "Worst rows*true*predicted*error",
            "FAILED metrics.yml::mae - mae = 29.*, required mae <= 5",
        ]
    )
    assert result.output.count("Worst rows") == result.output.count("Likely cause") == 1
    assert "Traceback" not in result.output
    assert ".py:" not in result.output.partition("model quality")[0]
    assert max(len(line) for line in result.outlines[6:]) <= 80


def test_diff_is_coloured(project):
    project.set_parameters(offset=30)
    output = project.run_pytest("--model-quality", "--color=yes").stdout.str()
    assert "\x1b[31m- mae <= 5   required" in output
    assert "\x1b[32m+ mae = " in output


def test_inactive_plugin_runs_no_check_and_imports_no_dependency(empty_project):
    empty_project.write_config("mae <= 5")
    empty_project.write_file(
        "test_light.py",
        """
        import sys
        def test_light():
            assert not {"numpy", "scipy", "yaml"} & set(sys.modules)
            assert sum(name.startswith("pytest_modelquality") for name in sys.modules) == 2
        """,
    )
    result = empty_project.run_pytest(in_subprocess=True)
    result.assert_outcomes(passed=1)
    assert "model quality" not in result.output


def test_passing_run_imports_only_required_modules(project):
    code = "import sys, pytest; pytest.main(['--model-quality', '-q']); print('MODULES', *sorted(sys.modules))"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "2 passed" in output
    modules = set(output.partition("MODULES")[2].split())
    assert not {"scipy", "pandas", "pyarrow", "matplotlib", "dask", "filelock"} & modules
    unused_names = [
        "baselines.git",
        "diagnostics.diagnosis",
        "application.baseline_update",
        "application.initial_config",
    ]
    assert not {f"pytest_modelquality.{name}" for name in unused_names} & modules


@pytest.mark.parametrize("arguments", [[], ["--disable-plugin-autoload", "-p", "pytest_modelquality.plugin"]])
def test_package_is_not_recompiled_for_assertion_rewriting(empty_project, arguments):
    empty_project.write_file(
        "test_loaders.py",
        """
        import sys
        from importlib.machinery import SourceFileLoader

        def test_loaders(model_quality):
            model_quality(([1, 2], [1, 2]), "mae <= 1")
            for name in ("pytest_modelquality.api", "pytest_modelquality.plugin.fixtures"):
                assert isinstance(sys.modules[name].__loader__, SourceFileLoader)
            assert not any("modelquality" in getattr(finder, "__module__", "") for finder in sys.meta_path)
        """,
    )
    empty_project.run_pytest(*arguments, in_subprocess=True).assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("arguments", "statuses"),
    [
        (["-k", "mae"], ["passed", "skipped"]),
        (["metrics.yml::r2"], ["skipped", "passed"]),
        (["--deselect", "metrics.yml::mae"], ["skipped", "passed"]),
        (["-m", "model_quality"], ["passed", "passed"]),
        (["metrics.yml", "."], ["passed", "passed"]),
    ],
)
def test_summary_counts_selected_checks(project, arguments, statuses):
    result = project.run_with_report(*arguments)
    assert (result.ret, result.statuses) == (0, statuses)
    assert f"{statuses.count('passed')} of 2 declared checks ran" in result.output


def test_report_is_not_passed_when_all_checks_are_deselected(project):
    project.write_file("test_other.py", "def test_other(): pass")
    result = project.run_with_report("-m", "not model_quality")
    assert (result.ret, result.report["passed"], project.pop_training_count()) == (0, None, 0)
    assert "0 of 2 declared checks ran" in result.output


def test_node_id_needs_no_flag(project):
    project.run_pytest("metrics.yml::mae").assert_outcomes(passed=1)


def test_last_failed_and_stop_at_first_failure(project):
    project.write_config("r2 >= 0.5", "mae <= 1", "rmse <= 1")
    result = project.run_with_report("-x")
    assert result.statuses == ["passed", "failed", "skipped"]
    assert result.get_parameters("checks_unfinished") == {"count": 1}
    project.run_pytest("--model-quality").assert_outcomes(passed=1, failed=2)
    outcomes = project.run_pytest("--model-quality", "--lf").parseoutcomes()
    assert (outcomes["failed"], outcomes.get("passed")) == (2, None)


def test_ids_omit_limits_and_collection_does_not_train(project):
    project.write_config("mae <= 5", "mae <= baseline + 5%", "mae <= 9 per region", "quantile_loss(q=0.9) <= 9")
    result = project.run_pytest("--model-quality", "--collect-only", "-q")
    ids = ["mae", "mae_vs_baseline", "mae_per_region", "quantile_loss_q_0.9"]
    assert result.outlines[:4] == [f"metrics.yml::{name}" for name in ids]
    assert (result.ret, project.pop_training_count()) == (0, 0)
    project.run_pytest("metrics.yml::quantile_loss_q_0.9", "-v").stdout.fnmatch_lines(
        ["*::quantile_loss_q_0.9 PASSED*"]
    )


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_junit_xunit1_carries_value_limit_and_report(project, workers):
    project.write_config("mae <= 1", "r2 >= 0.5")
    project.run_pytest(
        "--model-quality", "--junitxml=junit.xml", "-o", "junit_family=xunit1", *workers
    ).assert_outcomes(passed=1, failed=1)
    case = ElementTree.parse(project.path / "junit.xml").find(".//testcase[@name='mae']")
    properties = {element.get("name"): element.get("value") for element in case.iter("property")}
    assert float(properties["limit"]) == 1
    assert 3 < float(properties["value"]) < 5
    assert case.find("failure").get("message").endswith("required mae <= 1")
    assert "- mae <= 1   required" in case.find("failure").text


# The child elements that the xunit2 schema allows. It has <properties> in <testsuite> only.
XUNIT2_CHILDREN = {
    "testsuites": {"testsuite"},
    "testsuite": {"properties", "testcase", "system-out", "system-err"},
    "properties": {"property"},
    "testcase": {"skipped", "error", "failure", "system-out", "system-err"},
}


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_junit_xunit2_has_value_and_limit_as_suite_properties(project, workers):
    project.write_config("mae <= 1", "r2 >= 0.5")
    project.run_pytest("--model-quality", "--junitxml=junit.xml", *workers).assert_outcomes(passed=1, failed=1)
    tree = ElementTree.parse(project.path / "junit.xml")
    for element in tree.iter():
        assert {child.tag for child in element} <= XUNIT2_CHILDREN.get(element.tag, set())
    properties = {
        element.get("name"): element.get("value") for element in tree.findall("testsuite/properties/property")
    }
    assert len(properties) == len(list(tree.iter("property"))) == 8
    assert float(properties["metrics.yml::mae::limit"]) == 1
    assert 3 < float(properties["metrics.yml::mae::value"]) < 5
    assert properties["metrics.yml::r2::status"] == "passed"


@pytest.mark.parametrize("scope", ["function", "module", "session"])
def test_each_parameter_sets_up_fixture_dependencies_once(project, scope):
    project.write_conftest(f"""
        @pytest.fixture(scope="{scope}", params=[0, 30], ids=["good", "bad"])
        def trained(request):
            return train(offset=request.param)

        @pytest.fixture(scope="{scope}")
        def predictions(trained):
            return trained
    """)
    result = project.run_with_report()
    result.assert_outcomes(passed=2, failed=2)
    assert {model["name"]: model["passed"] for model in result.report["models"]} == {
        "predictions[good]": True,
        "predictions[bad]": False,
    }
    assert project.pop_training_count() == 2
    assert "2 of 4 declared checks ran" in project.run_with_report("-k", "good").output


def test_autouse_fixtures_run_for_every_check(project):
    project.write_conftest("""
        @pytest.fixture(autouse=True)
        def print_marker():
            print("AUTOUSE")

        @pytest.fixture
        def predictions():
            return train()
    """)
    assert project.run_pytest("--model-quality", "-s").output.count("AUTOUSE") == 2


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_multiple_models_have_separate_items(project, workers):
    project.write_file("metrics.yml", TWO_MODELS)
    project.write_conftest("""
        @pytest.fixture
        def price():
            return train()

        @pytest.fixture
        def rent():
            return train(offset=30)
    """)
    result = project.run_with_report(*workers)
    assert (result.ret, result.statuses) == (1, ["passed", "passed", "failed"])
    assert "FAILED metrics.yml::rent::mae" in result.output
    assert project.pop_training_count() == 2
    project.run_pytest("metrics.yml::price", *workers).assert_outcomes(passed=2)


def test_many_checks_on_two_workers_train_once_and_explain_once(project):
    project.write_config(*(f"mae <= {limit}" for limit in range(1, 13)))
    result = project.run_with_report("-n", "2")
    failure_count = int(result.report["models"][0]["metrics"]["mae"]["value"])
    assert 0 < failure_count < 12
    assert result.statuses == ["failed"] * failure_count + ["passed"] * (12 - failure_count)
    assert (project.pop_training_count(), result.output.count("Worst rows")) == (1, 1)
    assert result.report == project.run_with_report().report


def test_warning_is_reported_and_run_passes(project):
    project.write_config("mae <= 5", warn="[max_error <= 1]")
    result = project.run_with_report()
    assert (result.ret, result.statuses, result.report["passed"]) == (0, ["passed", "warned"], True)
    assert "Warning - max_error <= 1 expected (metrics.yml:3)" in result.output


def test_undefined_metric_fails_only_its_check(project):
    project.write_conftest("@pytest.fixture\ndef predictions():\n    return [0, 10, 20], [1, 11, 21]")
    project.write_config("mape <= 10%", "mae <= 2", "mae <= 2 per shop")
    result = project.run_with_report()
    assert result.statuses == ["failed", "passed", "error"]
    assert result.check_reason_codes == ["undefined_metric", "", "invalid_check"]
    assert "'shop'" in result.output


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_custom_metric_in_nested_conftest_is_registered(empty_project, workers):
    empty_project.write_conftest(
        """
        import pytest_modelquality

        @pytest_modelquality.metric(better="lower")
        def cost(y_true, y_pred, fee=1):
            return fee * np.abs(y_pred - y_true).mean()

        @pytest.fixture
        def predictions():
            return train()
        """,
        path="checks/deep/conftest.py",
    )
    empty_project.write_config("cost <= 5", "cost(fee=10) <= 5 per region")
    assert empty_project.run_with_report(*workers).statuses == ["passed", "failed"]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_non_utf8_console_gets_ascii_symbols(project, monkeypatch, encoding):
    monkeypatch.setenv("PYTHONIOENCODING", encoding)
    project.write_config("R² ≥ 0.999")
    output = subprocess.run([sys.executable, "-m", "pytest", "--model-quality"], capture_output=True, check=False)
    assert output.returncode == 1
    assert b"- R2 >= 0.999   required" in output.stdout
    assert b"\\n" not in output.stdout


def test_file_needs_no_conftest(empty_project):
    empty_project.write_file("scores/today.csv", "Price;Estimate;shop\n10;11,5;a\n20;20,5;b\n")
    empty_project.write_config(
        "mae <= 1", "mae <= 1 per shop", file="scores/*.csv", columns="{y_true: price, y_pred: estimate}"
    )
    result = empty_project.run_with_report(in_subprocess=True)
    assert result.statuses == ["passed", "failed"]
    assert result.report["models"][0]["checks"][1]["failed_segments"][0]["segment"] == "shop = a"


def test_repeated_in_process_pytester_runs_use_consistent_modules(empty_project):
    empty_project.write_file(
        "test_nested.py",
        """
        import numpy, pytest  # NumPy cannot be imported again after pytester unloads it.

        CONFTEST = '''
        import pytest
        from pytest_modelquality import Predictions, metric

        @metric(better="lower")
        def cost(y_true, y_pred):
            return abs(y_true - y_pred).mean()

        @pytest.fixture
        def predictions():
            return Predictions([1, 2, 3], [1, 2, 4])
        '''

        @pytest.mark.parametrize("repetition", range(2))
        def test_nested(pytester, repetition):
            pytester.makeini("[pytest]")
            pytester.makeconftest(CONFTEST)
            pytester.makefile(".yml", metrics="checks: [mae <= 0.4, cost <= 0.4]")
            arguments = "--disable-plugin-autoload", "-p", "pytest_modelquality.plugin", "--model-quality"
            pytester.runpytest_inprocess(*arguments).assert_outcomes(passed=2)
        """,
    )
    empty_project.run_pytest("-p", "pytester", in_subprocess=True).assert_outcomes(passed=2)
