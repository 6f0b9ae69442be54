"""Run the items. A model's first item evaluates all its checks, and the others look up their results."""

import inspect
from collections.abc import Callable, Generator, Iterator, Mapping
from functools import partial
from typing import Any

import pytest

from ..application.model_runner import RunOptions
from ..application.project import ModelRecord, Project, RunFailure
from ..application.project_runner import build_error_record, run_project_model
from ..application.revision_comparison import list_comparison_messages
from ..config.model_config import ModelConfig
from ..exceptions import ModelQualityError
from ..io.raw_batch import FileSource
from ..reasons import Reason
from ..reporting.run_messages import format_run_message
from ..reporting.terminal import format_headline
from ..results import FAILING_STATUSES, ModelResult, Status, encode_record
from .collection import CheckCollector
from .fixture_lookup import FixtureLocator, get_history_fixture_value
from .items import ITEM_KEY, LOCAL_PAYLOADS, TRANSPORT_KEY, ItemKey, ItemKind, ItemPayload, QualifiedModelId
from .junit import set_properties
from .record_cache import RecordCache

_RECORD = pytest.StashKey[ModelRecord]()
_LOOSENINGS = pytest.StashKey[tuple[str, ...]]()
_IS_SKIP_EXPECTED = pytest.StashKey[bool]()


class ItemRunner:
    """A plugin that provides each item's outcome, and attaches the model's record to the test report."""

    def __init__(
        self,
        config: pytest.Config,
        options: RunOptions,
        projects: Mapping[str, Project],
        collector: CheckCollector,
        locator: FixtureLocator,
    ) -> None:
        self._options, self._projects, self._collector, self._locator = options, projects, collector, locator
        self._cache = RecordCache(getattr(config, "workerinput", {}).get(TRANSPORT_KEY))
        self._sent_model_ids: set[QualifiedModelId] = set()

    @pytest.fixture
    def _model_quality_outcome(self, request: pytest.FixtureRequest) -> Callable[[], None]:
        """Evaluate during setup, so that an exception in a fixture is an error with a traceback, as for any test."""
        __tracebackhide__ = True
        item, key = request.node, request.node.stash[ITEM_KEY]
        if key.kind is ItemKind.NOT_LOOSENED:
            item.stash[_LOOSENINGS] = loosenings = self._list_loosenings(key.config_display_path)
            return partial(_report_status, "failed" if loosenings else "passed", " ".join(loosenings))
        exceptions: list[BaseException] = []
        record = self._cache.get_or_compute(key.qualified_id, lambda: self._compute_record(request, key, exceptions))
        item.stash[_RECORD] = record
        if exceptions:
            raise exceptions[0]
        if record.skip_reason:
            pytest.skip(record.skip_reason)
        if record.result.error or key.kind is ItemKind.INIT:
            return partial(_report_status, "error" if record.result.error else "passed", record.result.error)
        check = next(check for check in record.result.checks if check.id == key.check_id)
        set_properties(item, check)
        item.stash[_IS_SKIP_EXPECTED] = check.status == "skipped"
        return partial(_report_status, check.status, format_headline(check))

    def _list_loosenings(self, config_display_path: str) -> tuple[str, ...]:
        model_ids = {
            key.model_id for key in self._collector.summary.keys if key.config_display_path == config_display_path
        }
        # This item runs last. A model that another order leaves for later still fails the run, in `finalize_run`.
        records = (self._cache.get(QualifiedModelId(config_display_path, model_id)) for model_id in model_ids)
        messages = list_comparison_messages(self._projects[config_display_path], model_ids, filter(None, records))
        return tuple(format_run_message(message.reason) for message in messages if isinstance(message, RunFailure))

    def _get_model(self, key: ItemKey) -> ModelConfig:
        return next(
            model for model in self._projects[key.config_display_path].config.models if model.name == key.model_id.name
        )

    def _compute_record(
        self, request: pytest.FixtureRequest, key: ItemKey, exceptions: list[BaseException]
    ) -> ModelRecord:
        """Run the item's model. An exception in user code is recorded, and appended to `exceptions` to be raised."""
        __tracebackhide__ = True
        project, model = self._projects[key.config_display_path], self._get_model(key)
        result = ModelResult(key.model_id, key.config_display_path)
        if not model.enabled:
            return ModelRecord(
                result, format_run_message(Reason("model_disabled", {"config": key.config_display_path}))
            )
        try:
            if model.file:
                result = result._replace(source=model.file)
                source = FileSource(model.file, project.config.path.parent)
            else:
                definition = self._find_fixture(project, model)
                location = self._locator.format_location(definition)
                description = Reason("fixture_source", {"fixture": model.fixture, "location": location})
                result = result._replace(source=format_run_message(description), source_location=location)
                source = _get_fixture_value(request, definition)
            if model.history_fixture:
                model = model._replace(history=get_history_fixture_value(request, model.history_fixture))
            record = run_project_model(project, model, source, self._options, key.model_id.parameter_id)
        except ModelQualityError as error:
            return build_error_record(result, error)
        except pytest.skip.Exception as skip:
            return ModelRecord(result, skip.msg or "skipped")
        except pytest.exit.Exception:
            raise
        except (Exception, pytest.fail.Exception, SystemExit) as exception:
            exception_name = type(exception).__name__
            if exception_name == "SkipTest":  # unittest's, without importing it.
                return ModelRecord(result, str(exception) or "skipped")
            exceptions.append(exception)
            summary = f"{exception_name} was raised on reading {result.source}."
            return build_error_record(result, ModelQualityError(summary, details=str(exception), code="source_raised"))
        return record._replace(
            result=record.result._replace(source=result.source, source_location=result.source_location)
        )

    def _find_fixture(self, project: Project, model: ModelConfig) -> pytest.FixtureDef[Any]:
        if definition := self._locator.find_model_fixture(model, project.config.path):
            return definition
        raise ModelQualityError(
            f"There is no fixture named {model.fixture}. Define it in conftest.py or tests/conftest.py "
            "(not in a test file), or name yours with `fixture:`.",
            code="fixture_not_found",
            fixture=model.fixture,
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (key := item.stash.get(ITEM_KEY, None)) is None:
            return report
        self._fail_unexpected_skip(item, key, report)
        payload = ItemPayload(key, loosenings=item.stash.get(_LOOSENINGS, ()))
        if _RECORD in item.stash and key.qualified_id not in self._sent_model_ids:
            self._sent_model_ids.add(key.qualified_id)
            payload = payload._replace(record=item.stash[_RECORD])
        serialized_payload = encode_record(payload)
        item.config.stash.setdefault(LOCAL_PAYLOADS, {})[serialized_payload] = payload
        setattr(report, TRANSPORT_KEY, serialized_payload)
        return report

    def _fail_unexpected_skip(self, item: pytest.Item, key: ItemKey, report: pytest.TestReport) -> None:
        """Turn an xfail, or a skip that the config does not allow, into a failure."""
        is_xfail = vars(report).pop("wasxfail", None) is not None
        if not report.skipped or (item.stash.get(_IS_SKIP_EXPECTED, False) and report.when == "call"):
            return
        if is_xfail:
            report.outcome = "failed"
        elif key.kind is ItemKind.NOT_LOOSENED or not _allows_skip(self._get_model(key)):
            skip_reason = report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else ""
            parameters = {"skip_reason": skip_reason, "config": key.config_display_path}
            report.outcome, report.longrepr = "failed", format_run_message(Reason("check_skipped", parameters))


def _allows_skip(model: ModelConfig) -> bool:
    return model.optional or not model.enabled


def _get_fixture_value(request: pytest.FixtureRequest, definition: pytest.FixtureDef[Any]) -> Any:
    """Return the fixture's value, and raise if it is an iterator that another consumer may have advanced."""
    __tracebackhide__ = True
    cached_result = definition.cached_result
    value = request.getfixturevalue(definition.argname)
    is_started = inspect.isgenerator(value) and inspect.getgeneratorstate(value) != inspect.GEN_CREATED
    is_shared = isinstance(value, Iterator) and cached_result is not None and cached_result[0] is value
    if is_started or is_shared:
        raise ModelQualityError(
            "The fixture's iterator was passed to another consumer before the checks, so rows may be missing. "
            "Give the fixture function scope, so that each consumer gets its own iterator.",
            code="iterator_already_used",
        )
    return value


def _report_status(status: Status, message: str) -> None:
    __tracebackhide__ = True
    if status in FAILING_STATUSES:
        pytest.fail(message, pytrace=False)
    if status == "skipped":
        pytest.skip(message)
