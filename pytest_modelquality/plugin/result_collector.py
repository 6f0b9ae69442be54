"""Combine the models' records with pytest's reports, which can skip, deselect or fail any item."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pytest

from ..application.project import ModelRecord, Project, RunFailure
from ..config.model_config import ModelConfig
from ..model_id import ModelId
from ..reasons import Reason
from ..reporting.run_messages import format_run_message
from ..results import FAILING_STATUSES, CheckKind, CheckResult, Diagnosis, ModelResult, Status, decode_record
from .items import TRANSPORT_KEY, CollectionSummary, ItemKey, ItemKind, ItemPayload, QualifiedModelId


class _Override(NamedTuple):
    """A status that replaces a check's own, because its item did not run normally."""

    status: Status
    summary: str
    details: str = ""


class ResultCollector:
    def __init__(self, projects: Mapping[str, Project], local_payloads: Mapping[str, ItemPayload]) -> None:
        self._projects, self._local_payloads = projects, local_payloads
        self.records: dict[QualifiedModelId, ModelRecord] = {}
        # pytest's messages. Each has a line that ends in the fixture's location.
        self.second_yield_errors: list[str] = []
        self._finished_items: dict[ItemKey, _Override | None] = {}
        self._loosened_configs: set[str] = set()

    def add_report(self, report: pytest.TestReport) -> ItemPayload | None:
        """Register any test's report, and return its payload if the item is the plugin's."""
        if report.failed and report.when == "teardown" and "more than one 'yield'" in report.longreprtext:
            self.second_yield_errors.append(report.longreprtext.replace(os.sep, "/") + "\n")
        if (serialized_payload := getattr(report, TRANSPORT_KEY, None)) is None:
            return None
        payload = self._local_payloads.get(serialized_payload) or decode_record(ItemPayload, serialized_payload)
        key = payload.key
        if payload.record:
            self.records.setdefault(key.qualified_id, payload.record)
        if payload.loosenings:
            self._loosened_configs.add(key.config_display_path)
        if report.failed and not self.is_check_failure(payload, report):
            if crash := getattr(report.longrepr, "reprcrash", None):
                summary = format_run_message(Reason("pytest_phase_failed", {"phase": report.when}))
                self._finished_items[key] = _Override("error", summary, crash.message)
            else:
                self._finished_items[key] = _split_pytest_message("error", report.longreprtext)
        elif report.when == "call":
            self._finished_items[key] = None
        elif report.skipped and isinstance(report.longrepr, tuple):
            self._finished_items[key] = _split_pytest_message("skipped", report.longrepr[2])
        return payload

    def is_check_failure(self, payload: ItemPayload, report: pytest.TestReport) -> bool:
        """Return whether a failed report shows the item's own result, and not an error in a fixture or a plugin."""
        if report.when != "call":
            return False
        if (record := self.records.get(payload.key.qualified_id)) is None:
            return bool(payload.loosenings)
        failed_ids = [check.id for check in record.result.checks if check.status in FAILING_STATUSES]
        return bool(record.result.error) or payload.key.check_id in failed_ids

    def build_records(self, collection: CollectionSummary) -> Iterator[ModelRecord]:
        """Yield a record for each parameter of each declared model, whether or not it ran."""
        keys, selected_keys = self._merge_keys(collection), set(collection.selected_keys)
        collected_models = {key.qualified_id for key in collection.keys}
        for config_display_path, project in self._projects.items():
            for model in project.config.models:
                model_ids = [
                    key.model_id
                    for key in keys
                    if (key.config_display_path, key.model_id.name) == (config_display_path, model.name)
                ]
                for model_id in dict.fromkeys(model_ids or [ModelId(model.name)]):
                    qualified_id = QualifiedModelId(config_display_path, model_id)
                    record = self.records.get(qualified_id) or ModelRecord(ModelResult(model_id, config_display_path))
                    result = self._apply_second_yield(record.result)
                    if not result.checks:
                        has_same_rows = _get_item_key(result, _SAME_ROWS_PLACEHOLDER) in keys
                        result = result._replace(checks=_build_placeholders(model, has_same_rows))
                    result = self._apply_overrides(result, selected_keys)
                    yield record._replace(result=result, is_collected=qualified_id in collected_models)

    def _merge_keys(self, collection: CollectionSummary) -> dict[ItemKey, None]:
        """Return the ordered set of known items. A worker that crashes sends reports but no collection summary."""
        return dict.fromkeys([*collection.keys, *self._finished_items])

    def _apply_second_yield(self, result: ModelResult) -> ModelResult:
        """Replace `result` with an error if its fixture yielded again."""
        # A fixture of a wider scope is torn down after some other test, so only its location identifies it.
        location = result.source_location
        if not (location and any(f"{location}\n" in message for message in self.second_yield_errors)):
            return result
        summary = format_run_message(Reason("fixture_yields_twice"))
        return ModelResult(result.model_id, result.config_display_path, result.source, error_summary=summary)

    def _apply_overrides(self, result: ModelResult, selected_keys: set[ItemKey]) -> ModelResult:
        checks = []
        for check in result.checks:
            override = self._find_override(result, check, selected_keys)
            checks.append(check if override is None else _replace_status(check, override))
        if not any(check.status in ("failed", "warned") for check in checks):
            result = result._replace(diagnosis=Diagnosis(), worst_rows=None, confusion_matrix=None)
        return result._replace(checks=tuple(checks))

    def _find_override(self, result: ModelResult, check: CheckResult, selected_keys: set[ItemKey]) -> _Override | None:
        key = _get_item_key(result, check)
        if result.error and key in self._finished_items:
            return _Override("error", result.error_summary, result.error_details)
        if key.kind is ItemKind.SAME_ROWS and check.status in FAILING_STATUSES:
            return None  # Changed rows fail the run even if this item is deselected.
        if key in self._finished_items:
            return self._finished_items[key]
        reason = Reason("check_not_run" if key in selected_keys else "check_deselected")
        return _Override("skipped", format_run_message(reason))

    def find_problems(self, collection: CollectionSummary) -> Iterator[RunFailure]:
        """Yield problems for NOT_LOOSENED items that did not run normally, and for selected items that never ran."""
        for key, override in self._finished_items.items():
            if key.kind is ItemKind.NOT_LOOSENED and override:
                yield RunFailure(Reason("error", {"summary": override.summary}), key.config_display_path)
        if unfinished_count := sum(key not in self._finished_items for key in collection.selected_keys):
            yield RunFailure(Reason("checks_unfinished", {"count": unfinished_count}))

    def build_config_checks(self, collection: CollectionSummary) -> Iterator[CheckResult]:
        """Yield the result of each NOT_LOOSENED item."""
        for key in self._merge_keys(collection):
            if key.kind is ItemKind.NOT_LOOSENED:
                status: Status = "failed" if key.config_display_path in self._loosened_configs else "passed"
                if override := self._finished_items.get(key, _Override("skipped", "")):
                    status = override.status
                yield CheckResult(CheckKind.NOT_LOOSENED.value, "", None, status, kind=CheckKind.NOT_LOOSENED)


_SAME_ROWS_PLACEHOLDER = CheckResult(
    CheckKind.SAME_ROWS.value, format_run_message(Reason("same_rows_check")), None, "error", kind=CheckKind.SAME_ROWS
)


def _build_placeholders(model: ModelConfig, has_same_rows: bool) -> tuple[CheckResult, ...]:
    """Return failing results for the checks of a model that was not evaluated."""
    checks = tuple(CheckResult(check.id, check.text, check.line, "error", check.metric.key) for check in model.checks)
    return (*checks, _SAME_ROWS_PLACEHOLDER) if has_same_rows else checks


def _get_item_key(result: ModelResult, check: CheckResult) -> ItemKey:
    kind = ItemKind.SAME_ROWS if check.kind is CheckKind.SAME_ROWS else ItemKind.CHECK
    return ItemKey(kind, result.config_display_path, result.model_id, check.id)


def _replace_status(check: CheckResult, override: _Override) -> CheckResult:
    """Return a result with the identity of `check` and none of its values."""
    return CheckResult(
        check.id,
        check.text,
        check.line,
        override.status,
        check.metric,
        summary=override.summary,
        details=override.details,
        kind=check.kind,
    )


def _split_pytest_message(status: Status, message: str) -> _Override:
    """Keep all but the first line of a message from pytest or a plugin out of public reports."""
    summary, _, details = message.partition("\n")
    return _Override(status, summary, details)
