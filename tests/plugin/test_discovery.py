"""Finding metrics.yml and its fixture, in the layouts that projects have."""

import pytest

USES_FIXTURE = "def test_ordinary(predictions):\n    assert len(predictions['y_true'])\n"


@pytest.fixture
def standard_project(empty_project):
    empty_project.write_file("pytest.ini", "[pytest]\ntestpaths = tests\n")
    empty_project.write_conftest(path="tests/conftest.py")
    empty_project.write_file("tests/test_ordinary.py", USES_FIXTURE)
    empty_project.write_config("mae <= 5", "r2 >= 0.9")
    return empty_project


@pytest.mark.parametrize(
    "arguments", [[], ["tests"], ["tests/test_ordinary.py"], ["tests/test_ordinary.py::test_ordinary"], ["."]]
)
def test_config_in_root_and_fixture_in_tests(standard_project, arguments):
    standard_project.run_pytest("--model-quality", *arguments).assert_outcomes(passed=3)


def test_from_subdirectory_and_with_fixture_that_changes_directory(standard_project, monkeypatch):
    standard_project.write_conftest(
        """
        import os, tempfile

        @pytest.fixture
        def predictions():
            os.chdir(tempfile.gettempdir())
            return train()
        """,
        path="tests/conftest.py",
    )
    monkeypatch.chdir(standard_project.path / "tests")
    standard_project.run_pytest("--model-quality-update", "--model-quality-report=here.json").assert_outcomes(passed=3)
    assert (standard_project.path / "metrics.baseline.json").exists()
    assert (standard_project.path / "tests/here.json").exists()


@pytest.mark.parametrize("directory", ["test", "src/tests", "qa/models/price"])
def test_fixture_may_be_in_any_directory_below(empty_project, directory):
    empty_project.write_conftest(path=f"{directory}/conftest.py")
    empty_project.write_file(f"{directory}/test_ordinary.py", USES_FIXTURE)
    empty_project.write_config("mae <= 5")
    result = empty_project.run_pytest("--model-quality")
    result.assert_outcomes(passed=2)
    assert f"{directory}/conftest.py:" in result.output


def test_hooks_of_fixtures_conftest_apply(standard_project):
    standard_project.write_conftest(
        """
        def pytest_generate_tests(metafunc):
            if "offset" in metafunc.fixturenames:
                metafunc.parametrize("offset", [0, 30])

        @pytest.fixture
        def predictions(offset):
            return train(offset=offset)
        """,
        path="tests/conftest.py",
    )
    standard_project.run_pytest("--model-quality").assert_outcomes(passed=4, failed=2)


def test_session_fixture_is_shared_with_ordinary_tests(standard_project):
    standard_project.write_conftest(
        "@pytest.fixture(scope='session')\ndef predictions():\n    return train()", path="tests/conftest.py"
    )
    standard_project.run_pytest("--model-quality").assert_outcomes(passed=3)
    assert standard_project.pop_training_count() == 1


@pytest.fixture
def monorepo(empty_project):
    empty_project.write_file("pytest.ini", "[pytest]\naddopts = --import-mode=importlib\n")
    empty_project.write_conftest(path="a/tests/conftest.py")
    empty_project.write_config("mae <= 5", path="a/metrics.yml")
    empty_project.write_conftest(
        "@pytest.fixture\ndef predictions():\n    return train(offset=30)", path="b/conftest.py"
    )
    empty_project.write_config("mae <= 5", path="b/metrics.yaml")
    return empty_project


@pytest.mark.parametrize(
    ("arguments", "passed_by_config"),
    [
        ([], {"a/metrics.yml": True, "b/metrics.yaml": False}),
        (["a"], {"a/metrics.yml": True}),
        (["a/tests"], {"a/metrics.yml": True}),
        (["--ignore=b"], {"a/metrics.yml": True}),
        (["--ignore=b/metrics.yaml"], {"a/metrics.yml": True}),
        (["--ignore-glob=*.yml"], {"b/metrics.yaml": False}),
        (["-o", "norecursedirs=a"], {"b/metrics.yaml": False}),
        (["--model-quality-config=b/metrics.yaml"], {"b/metrics.yaml": False}),
    ],
)
def test_arguments_select_configs_in_monorepo(monorepo, arguments, passed_by_config):
    report = monorepo.run_with_report(*arguments).report
    assert {model["config"]: model["passed"] for model in report["models"]} == passed_by_config


def test_models_of_one_config_may_have_fixtures_in_different_directories(empty_project):
    empty_project.write_file("pytest.ini", "[pytest]\naddopts = --import-mode=importlib\n")
    empty_project.write_conftest("@pytest.fixture\ndef price():\n    return train()", path="tests/price/conftest.py")
    empty_project.write_conftest(
        "@pytest.fixture\ndef rent():\n    return train(offset=30)", path="tests/rent/conftest.py"
    )
    empty_project.write_file("metrics.yml", "models:\n  price: {checks: [mae <= 5]}\n  rent: {checks: [mae <= 5]}\n")
    assert empty_project.run_with_report().statuses == ["passed", "failed"]
    assert empty_project.run_with_report("metrics.yml::rent").statuses == ["skipped", "failed"]


def test_ambiguous_fixture_is_usage_error(empty_project):
    empty_project.write_file("pytest.ini", "[pytest]\naddopts = --import-mode=importlib\n")
    empty_project.write_conftest(path="tests/a/conftest.py")
    empty_project.write_conftest(path="tests/b/conftest.py")
    empty_project.write_config("mae <= 5")
    result = empty_project.run_pytest("--model-quality")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert result.usage_error.parameters == {"conftest_paths": ["tests/a/conftest.py", "tests/b/conftest.py"]}


def test_config_option_accepts_any_path(standard_project, tmp_path_factory):
    standard_project.write_config("mae <= 1", path="gates/strict.yml")
    assert standard_project.run_with_report("--model-quality-config=gates/strict.yml").statuses == ["failed"]
    outside = tmp_path_factory.mktemp("elsewhere") / "lax.yml"
    outside.write_text("checks: [mae <= 9]")
    assert standard_project.run_with_report(f"--model-quality-config={outside}", "--model-quality-update").statuses == [
        "passed"
    ]
    assert outside.with_name("lax.baseline.json").exists()


def test_option_value_that_changes_rootdir_is_usage_error(monorepo):
    monorepo.write_file("b/pytest.ini", "[pytest]\n")
    monorepo.write_file("b/out.json", "{}")
    result = monorepo.run_pytest("--model-quality-report", "b/out.json")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "--model-quality-report=b/out.json" in result.output
    assert monorepo.run_pytest("--model-quality-config", "a/metrics.yml").ret == 0


@pytest.mark.parametrize(
    ("arguments", "passed"), [([], 3), (["."], 3), (["tests"], 3), (["tests/test_ordinary.py"], 1)]
)
def test_ini_setting_runs_configs_of_collected_directories(standard_project, arguments, passed):
    standard_project.write_file("pytest.ini", "[pytest]\ntestpaths = tests\nmodel_quality = true\n")
    standard_project.run_pytest(*arguments).assert_outcomes(passed=passed)


@pytest.mark.parametrize(
    "arguments", [["--model-quality"], ["-o", "model_quality=true"], ["--model-quality", "-n", "2"]]
)
def test_no_config_is_usage_error(empty_project, arguments):
    empty_project.write_file("test_other.py", "def test_other(): pass")
    result = empty_project.run_pytest(*arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert result.usage_error.code == "config_not_found"


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_every_config_is_validated_before_any_fixture_runs(monorepo, workers):
    monorepo.write_config("mae <= 5", "rsme <= 5", path="b/metrics.yaml")
    result = monorepo.run_pytest("--model-quality", *workers)
    assert (result.ret, monorepo.pop_training_count()) == (4, 0)
    assert result.usage_error.code == "unknown_metric"
    result.stderr.fnmatch_lines(["ERROR: b/metrics.yaml:3: *'rsme'*", "*write:  - rmse <= 5"])


def test_other_tool_file_is_usage_error_that_suggests_ignore(project):
    project.write_file("dbt/metrics.yml", "version: 2\nmetrics:\n  - name: revenue\n")
    result = project.run_pytest("--model-quality")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "--ignore=dbt/metrics.yml" in result.output
    assert project.run_pytest("--model-quality", "--ignore=dbt/metrics.yml").ret == 0


def test_yml_and_yaml_in_one_directory_is_usage_error(project):
    project.write_config("mae <= 5", path="metrics.yaml")
    result = project.run_pytest("--model-quality")
    assert (result.ret, result.usage_error.code) == (4, "duplicate_config")


def test_conftest_that_fails_to_import_is_shown(empty_project):
    empty_project.write_file("qa/conftest.py", "import no_such_module\n\ndef predictions(): ...")
    empty_project.write_config("mae <= 5")
    result = empty_project.run_pytest("--model-quality")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "no_such_module" in result.output


def test_missing_fixture_fails_item(empty_project):
    empty_project.write_config("mae <= 5")
    result = empty_project.run_with_report()
    assert (result.ret, result.statuses) == (1, ["error"])
    result.assert_outcomes(failed=1)
    assert [(error.code, error.parameters) for error in result.model_errors] == [
        ("fixture_not_found", {"fixture": "predictions"})
    ]


STUB_CONFTEST = "import pytest\n\n@pytest.fixture\ndef predictions():\n    return [1, 2], [1, 2]\n"
BIASED_FIXTURE = "@pytest.fixture\ndef predictions():\n    return train(offset=30)"


@pytest.mark.parametrize("line", ["from shared_fixtures import *", "pytest_plugins = ['shared_fixtures']"])
def test_nested_stub_fixture_does_not_shadow_visible_fixture(empty_project, line):
    empty_project.write_file("pytest.ini", "[pytest]\npythonpath = .\naddopts = --import-mode=importlib\n")
    empty_project.write_conftest(BIASED_FIXTURE, path="shared_fixtures.py")
    empty_project.write_file("conftest.py", line)
    empty_project.write_file("tests/unit/conftest.py", STUB_CONFTEST)
    empty_project.write_config("mae <= 5")
    assert empty_project.run_with_report(in_subprocess=True).statuses == ["failed"]


def test_projects_own_tests_override_fixture_from_above(monorepo):
    monorepo.write_file("conftest.py", STUB_CONFTEST)
    assert monorepo.run_with_report("a").report["models"][0]["rows"] == 400


def test_sibling_directory_fixture_is_not_used(empty_project):
    empty_project.write_file("price/conftest.py", STUB_CONFTEST)
    empty_project.write_config("mae <= 5", path="churn/metrics.yml")
    assert empty_project.run_with_report("churn").statuses == ["error"]


def test_multiple_configs_outside_rootdir_is_usage_error(monorepo):
    monorepo.write_file("ci/pytest.ini", "[pytest]\naddopts = --import-mode=importlib\n")
    arguments = "-c", "ci/pytest.ini", "a/metrics.yml", "b/metrics.yaml"
    assert monorepo.run_pytest(*arguments).usage_error.code == "config_outside_root"
    assert monorepo.run_with_report(*arguments, "--rootdir=.").statuses == ["passed", "failed"]


def test_second_config_option_does_not_replace_first(monorepo):
    result = monorepo.run_pytest("--model-quality-config=b/metrics.yaml", "--model-quality-config=a/metrics.yml")
    assert (result.ret, result.usage_error.code) == (4, "multiple_config_options")
