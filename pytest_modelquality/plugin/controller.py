"""Report failures and finish the session, in the only process that prints and writes files."""

import tempfile
from collections.abc import Generator, Iterator, Mapping
from functools import partial
from typing import Any, cast

import pytest

from ..application.model_runner import RunOptions
from ..application.project import Project, RunFailure, RunMessage
from ..application.project_runner import finalize_run
from ..application.report_writer import write_github_summary
from ..application.revision_comparison import add_comparison_messages
from ..reasons import Reason
from ..reporting.run_messages import format_run_message
from ..reporting.terminal import format_headline, format_location, render_failure, render_model_error, render_run
from ..reporting.text_width import MAX_WIDTH
from ..results import RunResult, decode_record
from .collection import CheckCollector
from .items import LOCAL_PAYLOADS, TRANSPORT_KEY, CollectionSummary, ItemKind, ItemPayload, QualifiedModelId
from .junit import move_properties_to_suite
from .options import PluginOptions, format_path
from .result_collector import ResultCollector
from .terminal import FailureRepr, get_stdout_encoding, write_lines

_COMPLETED_EXIT_CODES = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class Controller:
    """A plugin that turns test reports into the run's result. It is not registered in xdist workers."""

    def __init__(
        self, config: pytest.Config, options: PluginOptions, projects: Mapping[str, Project], collector: CheckCollector
    ) -> None:
        self._config, self._options, self._projects, self._collector = config, options, projects, collector
        self._results = ResultCollector(projects, config.stash.setdefault(LOCAL_PAYLOADS, {}))
        self._shown_failures: dict[QualifiedModelId, set[str]] = {}  # Check ids.
        self._failed_reports: list[pytest.TestReport] = []
        self._shared_directory: str | None = None
        self._run: RunResult | None = None
        self._github_commands: list[str] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Give all xdist workers the same directory for their `RecordCache`."""
        if self._shared_directory is None:
            directory = tempfile.TemporaryDirectory(prefix="pytest-modelquality-", ignore_cleanup_errors=True)
            self._config.add_cleanup(directory.cleanup)
            self._shared_directory = directory.name
        node.workerinput[TRANSPORT_KEY] = self._shared_directory

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if serialized_summary := getattr(node, "workeroutput", {}).get(TRANSPORT_KEY):
            self._collector.summary = decode_record(CollectionSummary, serialized_summary)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (payload := self._results.add_report(report)) is None:
            return
        move_properties_to_suite(self._config, report)
        if report.failed:
            self._failed_reports.append(report)
            if self._results.is_check_failure(payload, report):
                report.longrepr = cast(Any, self._build_failure(payload))

    def _build_failure(self, payload: ItemPayload) -> FailureRepr:
        """Return an item's failure text. Only a model's first failure has its diagnosis or its error's details."""
        key = payload.key
        if key.kind is ItemKind.NOT_LOOSENED:
            headline, *other_loosenings = payload.loosenings
            details = "\n".join([*other_loosenings, format_run_message(Reason("how_to_accept"))])
            return FailureRepr(partial(render_model_error, headline, details), headline, key.config_display_path)
        model = self._results.records[key.qualified_id].result
        shown_ids = self._shown_failures.setdefault(key.qualified_id, set())
        is_first_failure, earlier_checks = not shown_ids, [check for check in model.checks if check.id in shown_ids]
        shown_ids.add(key.check_id)
        if model.error:
            render = partial(render_model_error, model.error_summary, model.error_details if is_first_failure else "")
            return FailureRepr(render, model.error_summary, key.config_display_path)
        check = next(check for check in model.checks if check.id == key.check_id)
        render = partial(
            render_failure, model, check, earlier_checks=earlier_checks, verbosity=self._config.get_verbosity()
        )
        return FailureRepr(render, format_headline(check), format_location(model, check))

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        option = self._config.option
        if option.collectonly or option.setuponly or option.showfixtures or option.show_fixtures_per_test:
            return
        options, collection = self._options, self._collector.summary
        is_complete = exitstatus in _COMPLETED_EXIT_CODES
        # Any fixture that yields twice may be one that a model's predictions come from.
        can_update = is_complete and not self._results.second_yield_errors
        messages: list[RunMessage] = [*self._results.find_problems(collection), *self._find_problems(is_complete)]
        if options.update and not can_update:
            messages.append(
                Reason("update_blocked_by_second_yield" if is_complete else "update_blocked_by_interruption")
            )
        self._run = finalize_run(
            [self._add_suppressed_checks(project) for project in self._projects.values()],
            list(self._results.build_records(collection)),
            RunOptions(update=options.update and can_update, accept=options.accept, init=options.init and is_complete),
            options.report_paths,
            messages=messages,
            config_checks=self._results.build_config_checks(collection),
            format_path=partial(format_path, self._config),
        )
        # The exit code agrees with the report, even if another plugin changed the items' outcomes.
        if self._run.passed is False and exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._github_commands = write_github_summary(self._run, self._config.rootpath)

    def _find_problems(self, is_complete: bool) -> Iterator[RunFailure]:
        """Yield the reasons why the session as a whole did not check what was requested."""
        if not is_complete and not self._failed_reports:
            yield RunFailure(Reason("run_interrupted"))
        elif not getattr(self._config.option, "lf", False) and (models := self._collector.find_uncollected_models()):
            yield RunFailure(Reason("checks_not_collected", {"models": models}))
        revision_name = self._options.against
        if revision_name is not None and not (self._collector.summary.selected_keys or self._failed_reports):
            yield RunFailure(Reason("all_checks_deselected", {"revision": revision_name}))

    def _add_suppressed_checks(self, project: Project) -> Project:
        """Return `project` with a loosening if its own settings deselect checks of an enabled model."""
        collection, config_display_path = self._collector.summary, project.config.display_path
        enabled_names = {model.name for model in project.config.models if model.enabled}
        node_ids = sorted(
            node_id
            for node_id, key in collection.suppressed_keys.items()
            if key.config_display_path == config_display_path and key.model_id.name in enabled_names
        )
        problem = RunFailure(Reason("checks_deselected_by_project", {"node_ids": node_ids}), config_display_path)
        return add_comparison_messages(project, problem) if node_ids else project

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_terminal_summary")
    def pytest_set_failure_titles(self) -> Generator[None]:
        """Title each failure with its node id. If set any earlier, -v would replace the id's dots with "::"."""
        for report in self._failed_reports:
            report.location = (report.location[0], report.location[1], report.nodeid)
        return (yield)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._run is None:
            return
        terminalreporter.write_sep("=", "model quality")
        width = min(self._config.get_terminal_writer().fullwidth, MAX_WIDTH)
        write_lines(terminalreporter.write_line, render_run(self._run, width, self._config.get_verbosity()))
        encoding = get_stdout_encoding()
        for command in self._github_commands:
            terminalreporter.write_line(command.encode(encoding, "replace").decode(encoding))
