"""The fixtures `model_quality` and `model_metrics`, which need no flag."""

EXPECTS_ERROR = """
import pytest

def test_it(model_quality):
    with pytest.raises(ValueError) as raised:
        model_quality(([1], [9]))
    assert (raised.value.code, raised.value.parameters) == ({code!r}, {parameters!r})
"""


def test_model_quality_returns_report_or_fails_with_it(project):
    project.write_file(
        "test_it.py",
        """
        def test_good(model_quality):
            assert model_quality(([1, 2, 3], [1, 2, 4]), "mae <= 1").metrics["max_error"] == 1

        def test_bad(model_quality):
            model_quality(([1, 2, 3], [1, 2, 9]), "mae <= 1")

        def test_mistyped(model_quality):
            model_quality(([1, 2, 3], [1, 2, 3]), "mea <= 1")
        """,
    )
    result = project.run_pytest()
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["- mae <= 1   required", "+ mae = 2 *", "*ModelQualityError*Did you mean mae*"])
    assert "pytest_modelquality/" not in result.output


def test_model_quality_defaults_to_nearest_config(project):
    project.write_config("mae <= 1", path="strict/metrics.yml")
    test = "def test_it(model_quality, predictions):\n    model_quality(predictions)"
    project.write_file("test_lax.py", test)
    project.write_file("strict/deep/test_strict.py", test)
    result = project.run_pytest()
    result.assert_outcomes(passed=1, failed=1)
    assert "FAILED strict/deep/test_strict.py" in result.output


def test_model_quality_uses_config_baseline(project):
    project.write_config("mae <= baseline + 5%")
    project.write_file("test_it.py", "def test_it(model_quality, predictions):\n    model_quality(predictions)")
    assert project.run_pytest("--model-quality-update").ret == 0
    assert project.run_pytest().ret == 0
    project.set_parameters(noise=2)
    assert project.run_pytest().ret == 1


def test_model_quality_requires_checks_and_unambiguous_model(empty_project):
    empty_project.write_file("test_it.py", EXPECTS_ERROR.format(code="no_checks", parameters={}))
    assert empty_project.run_pytest().ret == 0
    empty_project.write_file("metrics.yml", "models:\n  a: {checks: [mae <= 1]}\n  b: {checks: [mae <= 9]}\n")
    parameters = {"model_names": ["a", "b"]}
    empty_project.write_file(
        "test_ambiguous.py", EXPECTS_ERROR.format(code="model_not_selected", parameters=parameters)
    )
    assert empty_project.run_pytest("test_ambiguous.py").ret == 0
    empty_project.write_file("test_it.py", "def test_it(model_quality):\n    model_quality(([1], [9]), model='b')")
    assert empty_project.run_pytest().ret == 0


def test_model_metrics_follows_fixtures_parameters_and_configs_columns(empty_project):
    empty_project.write_conftest("""
        @pytest.fixture(params=[1, 5])
        def predictions(request):
            return {"price": [1, 2], "y_pred": [1 + request.param, 2 + request.param]}
    """)
    empty_project.write_config("r2 >= 0.99", columns="{y_true: price}")
    empty_project.write_file("test_it.py", "def test_it(model_metrics):\n    assert model_metrics['MAE'] == 1")
    empty_project.run_pytest().assert_outcomes(passed=1, failed=1)


def test_model_quality_accepts_baseline_predictions(empty_project):
    test = """
        import pytest

        @pytest.mark.parametrize("error", [1, 3])
        def test_it(model_quality, error):
            model_quality(([0, 0], [error] * 2), "mae <= baseline", baseline=([0, 0], [2, 2]))
    """
    empty_project.write_file("test_it.py", test)
    empty_project.run_pytest("-k", "1").assert_outcomes(passed=1)
    assert "mae = 3" in empty_project.run_pytest("-k", "3").output
