"""Find the directory whose conftest.py provides a model's fixture.

metrics.yml is often in the root directory and the fixture in tests/conftest.py, where it is invisible to the root.
So a model's checks become children of the fixture's directory node.
"""

import inspect
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..config.model_config import ModelConfig
from ..exceptions import ModelQualityError
from ..formatting import format_list
from ..metrics.registry import CONFIG_NAMES
from .discovery import walk_directories
from .options import format_path, to_absolute_path


def get_history_fixture_value(request: pytest.FixtureRequest, fixture_name: str) -> Any:
    __tracebackhide__ = True
    try:
        history = request.getfixturevalue(fixture_name)
    except pytest.FixtureLookupError as error:
        if error.argname != fixture_name:
            raise
        summary = f"There is no fixture named {fixture_name}. Define it in the conftest.py of the model's fixture."
        raise ModelQualityError(summary, code="fixture_not_found", fixture=fixture_name) from None
    if history is None:
        raise ModelQualityError(f"The fixture {fixture_name} returns None.", code="unsupported_history")
    return history


class FixtureLocator:
    """A plugin that loads directory nodes before collection, and looks up the fixtures that they see."""

    def __init__(self, session: pytest.Session) -> None:
        self._session, self._config = session, session.config
        self._nodes: dict[Path, pytest.Collector] = {}
        self._loaded_directories: set[Path] = set()
        self._conftest_sources: dict[Path, dict[Path, str]] = {}
        self._fixture_directories: dict[tuple[Path, str | None], Path] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_directory(self, path: Path) -> Generator[None, Any, Any]:
        """Keep one node per directory, because pytest binds a conftest's fixtures to the first."""
        node = yield
        return node and self._nodes.setdefault(path, node)

    def load_node(self, directory: Path) -> pytest.Collector:
        """Return the node of `directory`, after importing its conftest.py and those of its ancestors."""
        if directory not in self._loaded_directories:
            config = self._config
            cut_directory = to_absolute_path(config, config.known_args_namespace.confcutdir or str(config.rootpath))
            is_top_level = directory.parent in (directory, *cut_directory.parents)
            parent = self._session if is_top_level else self.load_node(directory.parent)
            node = self._session.gethookproxy(directory.parent).pytest_collect_directory(path=directory, parent=parent)
            report = node.ihook.pytest_make_collect_report(collector=node)
            if not report.passed:
                raise ModelQualityError(
                    f"{format_path(config, directory / 'conftest.py')} could not be imported.",
                    details=report.longrepr[2] if report.skipped else report.longreprtext,
                    code="conftest_import_failed",
                )
            self._loaded_directories.add(directory)
        return self._nodes[directory]

    def find_definition(self, fixture_name: str, directory: Path) -> pytest.FixtureDef[Any] | None:
        """Return the definition that a test in `directory` would get."""
        definitions = self._session._fixturemanager.getfixturedefs(fixture_name, self.load_node(directory))
        return definitions[-1] if definitions else None

    def find_model_directory(self, model: ModelConfig, config_path: Path) -> Path:
        return self.find_directory(None if model.file else model.fixture, config_path.parent)

    def find_model_fixture(self, model: ModelConfig, config_path: Path) -> pytest.FixtureDef[Any] | None:
        return self.find_definition(model.fixture, self.find_model_directory(model, config_path))

    def format_location(self, definition: pytest.FixtureDef[Any]) -> str:
        """Return "path:line" of a fixture's function, or "" if it has no code object."""
        code = getattr(inspect.unwrap(definition.func), "__code__", None)
        return f"{format_path(self._config, Path(code.co_filename))}:{code.co_firstlineno}" if code else ""

    def find_directory(self, fixture_name: str | None, config_directory: Path) -> Path:
        """Return the directory that provides a config's fixture, or `config_directory` if there is none.

        This also imports the conftest.py files that may define the config's custom metrics.
        """
        key = config_directory, fixture_name
        if key not in self._fixture_directories:
            self.load_node(config_directory)
            for directory, source in self._read_conftests(config_directory).items():
                if "pytest_modelquality" in source:
                    self.load_node(directory)
            fixture_directory = self._search_directories(fixture_name, config_directory) if fixture_name else None
            self._fixture_directories[key] = fixture_directory or config_directory
        return self._fixture_directories[key]

    def _search_directories(self, fixture_name: str, config_directory: Path) -> Path | None:
        """Search the config's directory, its descendants, and then the test directories of its ancestors."""
        root = self._config.rootpath
        is_below_root = root in config_directory.parents
        if definition := self.find_definition(fixture_name, config_directory):
            is_inherited = is_below_root and definition is self.find_definition(fixture_name, config_directory.parent)
            return self._search_descendants(fixture_name, config_directory, tests_only=True) if is_inherited else None
        ancestors = [path for path in config_directory.parents if path.is_relative_to(root)] or [root]
        for start_directory in dict.fromkeys([config_directory, *ancestors]):
            # An ancestor's other descendants may belong to another project.
            tests_only = start_directory != config_directory
            if directory := self._search_descendants(fixture_name, start_directory, tests_only):
                return directory
        is_outside_root = not config_directory.is_relative_to(root)
        return root if is_outside_root and self.find_definition(fixture_name, root) else None

    def _search_descendants(self, fixture_name: str, start_directory: Path, tests_only: bool) -> Path | None:
        """Return the only outermost directory below `start_directory` that defines or overrides the fixture."""
        # Only a conftest.py that matches is imported.
        reference_pattern = re.compile(rf"\b{re.escape(fixture_name)}\b|import \*")
        test_directories = [start_directory / name for name in ("test", "tests", "src/tests")]
        test_directories += [self._config.rootpath / path for path in self._config.getini("testpaths")]
        inherited_definition = self.find_definition(fixture_name, start_directory)
        candidates = [
            directory
            for directory, source in self._read_conftests(start_directory).items()
            if (directory in test_directories or not tests_only)
            and reference_pattern.search(source)
            and self.find_definition(fixture_name, directory) is not inherited_definition
        ]
        outermost = [directory for directory in candidates if set(candidates).isdisjoint(directory.parents)]
        if len(outermost) > 1:
            conftest_paths = [format_path(self._config, directory / "conftest.py") for directory in outermost]
            raise ModelQualityError(
                f"The fixture {fixture_name} is ambiguous: it is defined in {format_list(conftest_paths)}. "
                "Put a metrics.yml beside each one, or give them different names.",
                code="ambiguous_fixture",
                conftest_paths=conftest_paths,
            )
        return outermost[0] if outermost else None

    def _read_conftests(self, start_directory: Path) -> dict[Path, str]:
        """Return the source of each conftest.py in and below `start_directory`, except under another config."""
        if start_directory not in self._conftest_sources:
            sources, excluded_directories = {}, set()
            for directory, file_names in walk_directories(self._session, start_directory):
                has_config = any(name in file_names for name in CONFIG_NAMES)
                if directory != start_directory and (has_config or directory.parent in excluded_directories):
                    excluded_directories.add(directory)
                elif "conftest.py" in file_names:
                    sources[directory] = (directory / "conftest.py").read_text("utf-8", "replace")
            self._conftest_sources[start_directory] = sources
        return self._conftest_sources[start_directory]
