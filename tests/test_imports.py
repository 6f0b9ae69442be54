"""The layers import in one direction, no modules form a cycle, and optional libraries stay in their layers."""

import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "pytest_modelquality"
LAYERS = [
    *("exceptions", "formatting", "reasons", "model_id", "results", "data", "metrics", "config", "io", "inference"),
    *(
        "aggregation",
        "baselines",
        "checks",
        "diagnostics",
        "reporting",
        "application",
        "api",
        "plugin",
        "cli",
        "__main__",
    ),
]
LAYERS_BY_LIBRARY = {
    "pytest": {"plugin"},
    "pyarrow": {"data", "io"},
    "dask": {"aggregation"},
    "matplotlib": {"reporting"},
    "jinja2": {"reporting"},
}
FORBIDDEN_LIBRARIES = {"_pytest", "pandas", "polars", "sklearn", "torch", "pickle", "socket", "http"}
MODULE_PATHS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
    if path != PACKAGE / "__init__.py"
}


def iter_imported_modules(module):
    path = MODULE_PATHS[module]
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            submodules = (f"{parent}.{alias.name}" for alias in node.names)
            yield from (submodule if submodule in MODULE_PATHS else parent for submodule in submodules)


@pytest.mark.parametrize("module", MODULE_PATHS)
def test_module_imports_only_from_its_own_and_earlier_layers(module):
    layer = module.split(".")[1]
    for imported in iter_imported_modules(module):
        library, *path = imported.split(".")
        if library == PACKAGE.name:
            assert LAYERS.index(path[0]) <= LAYERS.index(layer), imported
        assert layer in LAYERS_BY_LIBRARY.get(library, {layer}), imported
        assert library not in FORBIDDEN_LIBRARIES


def test_modules_have_no_import_cycle():
    graph = {module: set(iter_imported_modules(module)) & MODULE_PATHS.keys() for module in MODULE_PATHS}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULE_PATHS)


def test_small_passing_run_skips_the_imports_of_unused_features(tmp_path):
    (tmp_path / "metrics.yml").write_text("checks: [mae <= 1]")
    (tmp_path / "conftest.py").write_text(
        "import sys, pytest\n"
        "@pytest.fixture\n"
        "def predictions():\n"
        "    return [1, 2, 3], [1, 2, 4]\n"
        "def pytest_unconfigure():\n"
        "    print(*sys.modules)\n"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "pytest_modelquality.plugin"]
    process = subprocess.run([*command, "metrics.yml"], cwd=tmp_path, capture_output=True, text=True, check=True)
    modules = {name.removeprefix("pytest_modelquality.") for name in process.stdout.split()}
    assert "checks.runner" in modules
    assert not modules & {"msgspec", "scipy", "pyarrow", "filelock", "diagnostics", "data.row_digest", "io.batching"}


def test_unrelated_pytest_run_imports_only_the_entry_point(tmp_path):
    (tmp_path / "test_unrelated.py").write_text(
        "import sys\n"
        "def test_imports():\n"
        "    assert not {'numpy', 'yaml', 'scipy', 'filelock'} & sys.modules.keys()\n"
        "    loaded = {name for name in sys.modules if name.startswith('pytest_modelquality')}\n"
        "    assert loaded == {'pytest_modelquality', 'pytest_modelquality.plugin'}\n"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "pytest_modelquality.plugin"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout
