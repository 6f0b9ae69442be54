"""Start a session: find and validate the configs, and only then register the rest of the plugin."""

import gc
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from ..application.report_writer import has_provenance, is_html_report, validate_report_paths, write_unfinished_reports
from ..exceptions import ModelQualityError
from ..metrics.registry import CONFIG_NAMES
from .discovery import find_configs
from .options import format_path, read_options, validate_options

# With the ini setting, a run may turn out to have no config. It then needs none of these.
lazy from ..application.initial_config import create_initial_project, find_initial_path
lazy from ..application.model_runner import RunOptions
lazy from ..application.project import Project, load_project
lazy from ..application.revision_comparison import (
    add_comparison_messages,
    compare_with_revision,
    describe_revision,
    find_omitted_configs,
)
lazy from ..baselines.git import find_revision
lazy from ..reporting.terminal_lines import sanitize_line
lazy from .collection import CheckCollector
lazy from .controller import Controller
lazy from .fixture_lookup import FixtureLocator
lazy from .runner import ItemRunner
lazy from .selection import CommandLineSelection
lazy from .terminal import create_progress

_EXAMPLE_FIXTURE = """\
import pytest


@pytest.fixture
def predictions():
    model = ...  # load or train your model
    X_test, y_test = ...  # rows that it was not trained on
    return y_test, model.predict(X_test)"""


class SessionInitializer:
    """A plugin that is registered if the command line (`is_explicit`) or the ini setting enables the checks."""

    _parser: pytest.Parser

    def __init__(self, config: pytest.Config, is_explicit: bool) -> None:
        self._config, self._is_explicit = config, is_explicit
        self._options = read_options(config)
        self._is_worker = hasattr(config, "workerinput")

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        """Keep the parser. This hook is historic, so pytest calls it on registration."""
        self._parser = parser

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        report_paths = () if self._is_worker else self._options.report_paths
        try:
            validate_options(self._config, self._options)
            validate_report_paths(report_paths)
            write_unfinished_reports(report_paths)
            if config_paths := self._find_config_paths(session):
                self._register_plugins(session, config_paths)
        except ModelQualityError as error:
            with suppress(ModelQualityError):
                write_unfinished_reports(report_paths, error)
            lines = [error.summary, *error.details.splitlines()]
            raise pytest.UsageError("\n".join(map(sanitize_line, lines))) from error

    def _find_config_paths(self, session: pytest.Session) -> list[Path]:
        if self._options.config_path:
            return [self._options.config_path]
        if self._options.init:
            return [find_initial_path(self._config.invocation_params.dir)]
        return find_configs(session, self._is_explicit)

    def _register_plugins(self, session: pytest.Session, config_paths: list[Path]) -> None:
        config, options, register = self._config, self._options, self._config.pluginmanager.register
        register(locator := FixtureLocator(session))
        selection = None
        if options.init:
            project_list = [self._create_initial_project(config_paths[0], locator)]
        elif options.against is None:
            project_list = [self._load_project(path, locator) for path in config_paths]
        else:
            selection = CommandLineSelection(config, self._parser)
            project_list = self._load_compared_projects(config_paths, options.against, locator, selection)
        projects = {project.config.display_path: project for project in project_list}
        run_options = RunOptions(
            update=options.update,
            accept=options.accept,
            init=options.init,
            verbose=config.get_verbosity() > 0,
            plots=any(map(is_html_report, options.report_paths)),
            fingerprint=any(map(has_provenance, options.report_paths)),
            progress=create_progress(config),
        )
        register(collector := CheckCollector(config, options, projects, locator, selection))
        register(ItemRunner(config, run_options, projects, collector, locator))
        if not self._is_worker:
            register(Controller(config, options, projects, collector))
        if not gc.get_freeze_count():
            # Until the session ends, collections skip the modules imported so far, which saves a tenth of a small run.
            gc.freeze()
            config.add_cleanup(gc.unfreeze)

    def _load_project(self, path: Path, locator: FixtureLocator) -> Project:
        find_directory = partial(locator.find_directory, config_directory=path.parent)
        return load_project(path, format_path(self._config, path), find_directory)

    def _load_compared_projects(
        self, paths: list[Path], revision_name: str, locator: FixtureLocator, selection: CommandLineSelection
    ) -> list[Project]:
        """Load the projects for --model-quality-against. The first also holds the messages that concern none."""
        selection.reject_bypass_options()
        existing_directory = next(directory for directory in paths[0].parents if directory.is_dir())
        revision = find_revision(revision_name, existing_directory, self._config.invocation_params.dir)
        projects = [compare_with_revision(self._load_project(path, locator), revision) for path in paths]
        projects[0] = add_comparison_messages(
            projects[0],
            *find_omitted_configs(
                revision, CONFIG_NAMES, paths, selection.includes_path, partial(format_path, self._config)
            ),
            *describe_revision(revision, selection.includes_path),
        )
        return projects

    def _create_initial_project(self, path: Path, locator: FixtureLocator) -> Project:
        display_path = format_path(self._config, path)
        project = create_initial_project(path, display_path)
        (model,) = project.config.models
        if not model.file and locator.find_model_fixture(model, path) is None:
            raise ModelQualityError(
                f"There is no fixture named {model.fixture} yet. Add this to conftest.py, complete it, and run again:",
                details=f"\n{_EXAMPLE_FIXTURE}\n\nPredictions in a file need no fixture: `modelquality init FILE`.",
                code="fixture_not_found",
                fixture=model.fixture,
            )
        return project
