"""The examples in the docs run, and their links resolve."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_modelquality.config import project_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def find_code_blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"))


def run_python(*arguments, cwd, **variables):
    environment = {**os.environ, "COLUMNS": "80", "GITHUB_ACTIONS": "", "PYTHONUTF8": "1", **variables}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_code_blocks(page, "(?:python|yaml)")], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path):
    """Run a page's Python blocks, then parse its YAML blocks in the same module, where its metrics are defined."""
    configs = [
        text for text in find_code_blocks(page, "yaml") if not re.match(r"# (?!\S*metrics\.ya?ml)\S+\.ya?ml", text)
    ]
    config_test = f"""
def test_configs():
    from pathlib import Path
    from {project_config.__name__} import parse_config
    for text in {configs!r}:
        assert parse_config(text.encode(), Path("metrics.yml").absolute(), "metrics.yml").models
"""
    (tmp_path / "test_page.py").write_text(
        "\n".join([*find_code_blocks(page, "python"), config_test]), encoding="utf-8"
    )
    process = run_python("-m", "pytest", "test_page.py", cwd=tmp_path)
    assert process.returncode == 0, process.stdout + process.stderr


@parametrize_pages
def test_links_and_options_exist(page, pytestconfig):
    text = re.sub(r"(?ms)^```.*?^```$", "", full_text := page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    for option in re.findall(r"--(model-quality[a-z-]*)", full_text):
        assert hasattr(pytestconfig.option, option.replace("-", "_"))


def test_readme_setup_passes(tmp_path):
    readme = ROOT / "README.md"
    (tmp_path / "metrics.yml").write_text(find_code_blocks(readme, "yaml")[0], encoding="utf-8")
    (tmp_path / "conftest.py").write_text(find_code_blocks(readme, "python")[0], encoding="utf-8")
    assert "2 of 2 declared checks ran: 2 passed" in run_python("-m", "pytest", "--model-quality", cwd=tmp_path).stdout


def test_tabular_example_passes_and_then_names_the_scaled_feature(tmp_path):
    conftest, config, sample = (
        find_code_blocks(ROOT / "docs/tabular.md", language)[0] for language in ("python", "yaml", "text")
    )
    (tmp_path / "metrics.yml").write_text(config, encoding="utf-8")
    (tmp_path / "conftest.py").write_text(conftest, encoding="utf-8")
    assert run_python("-m", "pytest", "--model-quality-update", cwd=tmp_path).returncode == 0
    faulty_conftest = conftest.replace("predict(X_test)", "predict(X_test.assign(bmi=2 * X_test.bmi))")
    (tmp_path / "conftest.py").write_text(faulty_conftest, encoding="utf-8")
    assert sample in run_python("-m", "pytest", "--model-quality", cwd=tmp_path).stdout


def test_cause_sample_matches_the_example_output(tmp_path):
    page = ROOT / "docs" / "causes.md"
    output = run_python("-c", find_code_blocks(page, "python")[0], cwd=tmp_path).stdout
    assert find_code_blocks(page, "text")[0] in output


def test_readme_failure_matches_the_example_output():
    arguments = "-m", "pytest", "-p", "no:cacheprovider", "metrics.yml::price::mae"
    output = run_python(*arguments, cwd=ROOT / "example_project", BUG="stale").stdout
    assert find_code_blocks(ROOT / "README.md", "text")[0] in output
