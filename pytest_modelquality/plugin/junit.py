"""Each check's value and limit in JUnit XML."""

from typing import Any

import pytest

from ..results import CheckResult

_PROPERTY_NAMES = ("check", "status", "value", "limit", "baseline")


def set_properties(item: pytest.Item, check: CheckResult) -> None:
    """Set the check's properties on `item`, replacing those of an earlier attempt."""
    values = check.text, check.status, check.value, check.limit, check.baseline
    properties = [(name, value) for name, value in zip(_PROPERTY_NAMES, values, strict=True) if value is not None]
    item.user_properties[:] = [*properties, *_exclude_check_properties(item.user_properties)]


def _exclude_check_properties(properties: list[tuple[str, object]]) -> list[tuple[str, object]]:
    return [(name, value) for name, value in properties if name not in _PROPERTY_NAMES]


def move_properties_to_suite(config: pytest.Config, report: pytest.TestReport) -> None:
    """Move a check's properties to <testsuite> under xunit2, whose schema allows none in <testcase>."""
    if not getattr(config.option, "xmlpath", None) or config.getini("junit_family") != "xunit2":
        return
    properties = [(name, value) for name, value in report.user_properties if name in _PROPERTY_NAMES]
    report.user_properties = _exclude_check_properties(report.user_properties)
    if report.when != "teardown":
        return
    # The public `record_testsuite_property` fixture calls the same method, but does nothing in an xdist worker.
    plugin: Any
    for plugin in config.pluginmanager.get_plugins():
        if hasattr(type(plugin), "add_global_property"):
            for name, value in properties:
                plugin.add_global_property(f"{report.nodeid}::{name}", value)
