"""The implementation of the fixtures `model_quality` and `model_metrics`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pytest

from ..api import Report, build_report
from ..application.model_runner import RunOptions
from ..application.project import load_project
from ..application.revision_comparison import compare_with_revision, select_baseline_store
from ..config.keywords import read_keywords
from ..config.model_config import ModelConfig
from ..config.project_config import ProjectConfig, load_config
from ..exceptions import ModelQualityError
from ..formatting import format_list
from ..model_id import ModelId
from ..reasons import Reason
from ..reporting.run_messages import format_run_message
from ..results import FAILING_STATUSES
from .discovery import find_ancestor_configs
from .fixture_lookup import get_history_fixture_value
from .options import format_path, read_options
lazy from ..baselines.git import find_revision
lazy from ..reporting.terminal import format_headline, render_model_text
lazy from ..reporting.text_width import get_text_width


def create_checker(request: pytest.FixtureRequest) -> Callable[..., Report]:
    """Return the value of the `model_quality` fixture."""

    def check_predictions(predictions: Any, *checks: str, model: str | None = None, **settings: Any) -> Report:
        __tracebackhide__ = True
        try:
            if checks or settings.keys() & {"checks", "warn"}:
                baseline, predict = settings.pop("baseline", None), settings.pop("predict", None)
                config = read_keywords(checks, settings, request.path)._replace(predict=predict)
                report = build_report(config, predictions, request.path, baseline=baseline)
            else:
                report = _run_configured_checks(request, predictions, model, settings)
            if report.passed:
                return report
        except ModelQualityError as error:
            raise error.with_traceback(None) from error.__cause__
        first_failure = next(check for check in report.result.checks if check.status in FAILING_STATUSES)
        text = render_model_text(report.result, get_text_width())
        pytest.fail(f"{format_headline(first_failure)}\n\n{text}", pytrace=False)

    return check_predictions


def compute_metrics(request: pytest.FixtureRequest, predictions: Any) -> Mapping[str, float]:
    """Return the value of the `model_metrics` fixture, with the nearest config's input options for `predictions`."""
    __tracebackhide__ = True
    try:
        config = ModelConfig()
        if path := _find_nearest_config(request):
            models = load_config(path, format_path(request.config, path), lambda _: request.path.parent).models
            if model := next((model for model in models if model.fixture == "predictions" and not model.file), None):
                config = ModelConfig(input_options=model.input_options)
                if model.history_file:
                    config = config._replace(history=path.parent / model.history_file)
                elif model.history_fixture:
                    config = config._replace(history=get_history_fixture_value(request, model.history_fixture))
        return build_report(config, predictions, request.path).metrics
    except ModelQualityError as error:
        raise error.with_traceback(None) from error.__cause__


def _find_nearest_config(request: pytest.FixtureRequest) -> Path | None:
    config = request.config
    return read_options(config).config_path or next(iter(find_ancestor_configs(config, request.path)), None)


def _run_configured_checks(
    request: pytest.FixtureRequest, predictions: Any, model_name: str | None, settings: Mapping[str, Any]
) -> Report:
    """Run the checks of the nearest config on `predictions`, against that config's baseline."""
    if (path := _find_nearest_config(request)) is None:
        summary = "There are no checks, and no metrics.yml above this test. Pass one, such as 'mae <= 10000'."
        raise ModelQualityError(summary, code="no_checks")
    project = load_project(path, format_path(request.config, path), lambda _: request.path.parent)
    if settings:
        summary = (
            f"With the checks of {project.config.display_path}, {format_list(settings)} must be set in that file too."
        )
        raise ModelQualityError(summary, code="settings_without_checks", settings=list(settings))
    model = _select_model(project.config, model_name)
    if not model.enabled:
        pytest.skip(format_run_message(Reason("model_disabled", {"config": project.config.display_path})))
    if model.history_fixture:
        model = model._replace(history=get_history_fixture_value(request, model.history_fixture))
    options = read_options(request.config)
    if options.against is not None:
        revision = find_revision(options.against, path.parent, request.config.invocation_params.dir)
        project = compare_with_revision(project, revision)
    store, _ = select_baseline_store(project, ModelId(model.name), options.accept)
    return build_report(
        model, predictions, request.path, store, RunOptions(update=options.update, accept=options.accept)
    )


def _select_model(config: ProjectConfig, model_name: str | None) -> ModelConfig:
    matching_models = [model for model in config.models if model_name in (None, model.name)]
    if len(matching_models) != 1:
        names = [model.name for model in config.models]
        choices = format_list(map(repr, names), conjunction="or")
        summary = f"`model` must name the model of {config.display_path} that made these predictions: model={choices}."
        raise ModelQualityError(summary, code="model_not_selected", model_names=names)
    return matching_models[0]
