"""The pytest plugin's entry point. Every pytest run on the machine imports it, so it imports the rest only on use.

The imports are inside functions because pytest reads every global of a plugin, which would resolve a `lazy import`.

PYTEST_DONT_REWRITE
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pytest

_CONFIG_NAMES = ("metrics.yml", "metrics.yaml")  # A copy of `registry.CONFIG_NAMES`, to avoid importing it.


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    _disable_assertion_rewriting(pluginmanager)
    add_option = parser.getgroup("modelquality", "model quality").addoption
    add_option(
        "--model-quality", action="store_true", help="run the checks in metrics.yml. The options below imply this one"
    )
    add_option(
        "--model-quality-config",
        metavar="PATH",
        action="append",
        help="use this file instead of searching for metrics.yml",
    )
    add_option("--model-quality-update", action="store_true", help="record the baseline, in metrics.baseline.json")
    add_option(
        "--model-quality-against", metavar="REF", help="take the baseline from a git revision; fail on loosened checks"
    )
    add_option(
        "--model-quality-accept",
        action="store_true",
        help="with -update, record a worse model; with -against, allow it",
    )
    add_option(
        "--model-quality-report", metavar="PATH", action="append", help="write a .json, .md or .html report; repeatable"
    )
    add_option(
        "--model-quality-init", action="store_true", help="write a metrics.yml that the current predictions pass"
    )
    parser.addini("model_quality", "run the checks in metrics.yml whenever its directory is collected", "bool", False)


def _disable_assertion_rewriting(pluginmanager: pytest.PytestPluginManager) -> None:
    """Make this package load from its installed bytecode.

    pytest recompiles every module of a plugin's package to rewrite its asserts: on each run, if it cannot write its
    cache. It has no public opposite of `register_assert_rewrite`. If `_must_rewrite` goes, imports are only slower.
    """
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).difference_update({"pytest_modelquality", __name__})


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Invalidate existing reports, because a conftest.py may fail to import before the session starts."""
    if report_names := early_config.known_args_namespace.model_quality_report:
        from ..application.report_writer import write_unfinished_reports
        from ..exceptions import ModelQualityError
        from .options import to_absolute_path

        paths = [to_absolute_path(early_config, name) for name in report_names]
        with suppress(ModelQualityError):  # It is raised again, and reported, when the session starts.
            write_unfinished_reports([path for path in paths if path.is_file()])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "model_quality: a check from metrics.yml")
    option_values = (value for name, value in vars(config.option).items() if name.startswith("model_quality"))
    has_config_argument = any(
        os.path.basename(argument.partition("::")[0]) in _CONFIG_NAMES for argument in config.args
    )
    is_explicit = has_config_argument or any(value not in (None, False) for value in option_values)
    if (is_explicit or config.getini("model_quality")) and not config.option.help:
        from .session import SessionInitializer

        config.pluginmanager.register(SessionInitializer(config, is_explicit))


@pytest.fixture
def model_quality(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Return a function of predictions and checks, which fails the test with the report or returns the report.

    Called with no checks, it uses those of the nearest metrics.yml.
    """
    from .fixtures import create_checker

    return create_checker(request)


@pytest.fixture
def model_metrics(request: pytest.FixtureRequest, predictions: Any) -> Mapping[str, float]:
    """Return the metrics of the `predictions` fixture, by name."""
    __tracebackhide__ = True
    from .fixtures import compute_metrics

    return compute_metrics(request, predictions)
