"""Users' names that collide with the plugin's own."""

import pytest

AGAINST = "--model-quality-against=main"
FIXTURE_AND_METRIC = """
from pytest_modelquality import metric

@metric(better="lower")
def {name}(y_true, y_pred):
    return float(np.abs(y_true - y_pred).mean())

@pytest.fixture
def predictions():
    return train(**read_parameters())
"""


@pytest.mark.parametrize("name", ["init", "same_rows", "not_loosened"])
def test_metric_named_like_builtin_item_is_checked(empty_project, name):
    empty_project.write_conftest(FIXTURE_AND_METRIC.format(name=name))
    empty_project.write_config(f"{name} <= 5")
    empty_project.run_pytest("--model-quality-update").assert_outcomes(passed=1)
    empty_project.commit_all()
    empty_project.set_parameters(noise=2)
    empty_project.run_pytest("--model-quality").assert_outcomes(failed=1)
    result = empty_project.run_with_report(AGAINST)
    result.assert_outcomes(failed=1, passed=2)
    assert result.statuses == ["failed", "passed"]


@pytest.mark.parametrize("name", ["init", "same_rows", "not_loosened"])
def test_model_named_like_builtin_item_is_checked(project, name):
    project.write_file("metrics.yml", f"models:\n  {name}: {{fixture: predictions, checks: [mae <= 5]}}\n")
    project.run_pytest("--model-quality-update")
    project.commit_all()
    project.set_parameters(noise=2)
    project.run_pytest(AGAINST).assert_outcomes(failed=1, passed=2)


@pytest.mark.parametrize("file_name", ["test_metrics.yml", "api-metrics.yaml"])
def test_other_plugin_file_with_similar_name_is_not_claimed(empty_project, file_name):
    empty_project.write_file(
        "conftest.py",
        """
        import pytest

        class YamlItem(pytest.Item):
            def runtest(self):
                assert self.path.read_text() == "stages: []"

        class YamlFile(pytest.File):
            def collect(self):
                yield YamlItem.from_parent(self, name="stages")

        def pytest_collect_file(parent, file_path):
            if file_path.suffix in (".yml", ".yaml"):
                return YamlFile.from_parent(parent, path=file_path)
        """,
    )
    empty_project.write_file(file_name, "stages: []")
    empty_project.run_pytest(file_name).assert_outcomes(passed=1)
