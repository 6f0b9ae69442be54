"""`evaluate`, and the `Report` that it returns."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, override

from .aggregation.requests import MetricRequest
from .application.model_runner import DEFAULT_OPTIONS, ModelRun, RunOptions, run_model
from .config.checks import OVERALL
from .config.keywords import read_keywords
from .config.metric_parser import parse_metric
from .config.model_config import ModelConfig
from .exceptions import InputModifiedError, ModelQualityError
from .io.progress import create_stderr_progress
from .io.raw_batch import FileSource
from .metrics.reductions import apply_min_rows
from .metrics.registry import select_ranking_variant
from .reporting import metric_summary
from .results import FAILING_STATUSES, ModelResult, RunResult
lazy from .application import report_writer
lazy from .baselines.store import BaselineStore
lazy from .reporting.json_report import serialize_model_result
lazy from .reporting.notebook import render_notebook_html
lazy from .reporting.terminal import render_model_text
lazy from .reporting.text_width import get_text_width
lazy from .reporting.undefined_reasons import format_undefined_reason


def evaluate(
    predictions: Any, *checks: str, baseline: Any = None, predict: Callable[[Any], Any] | None = None, **settings: Any
) -> Report:
    """Compute the metrics of `predictions` and run the checks, if there are any. No pytest run is needed.

    `predictions` is anything that a fixture may return, or the path of a file. Checks are written as in
    metrics.yml, and its other keys are keyword arguments: `evaluate(frame, "f1 >= 0.8", positive="fraud")`.
    `baseline` is another model's predictions in any of the same forms, for the checks that need a baseline.
    `predict` maps a table like the features to the predictions or scores, for model checks and causes.
    `history` is a forecast's earlier targets, as a table or the path of a file.
    """
    caller_path = Path(sys._getframe(1).f_code.co_filename).absolute()
    config = read_keywords(checks, settings, caller_path)._replace(predict=predict)
    return build_report(config, predictions, caller_path, baseline=baseline)


def build_report(
    config: ModelConfig,
    predictions: Any,
    caller_path: Path,
    baseline_store: BaselineStore | None = None,
    options: RunOptions = DEFAULT_OPTIONS,
    baseline: Any = None,
) -> Report:
    """Run one model with a progress line on stderr."""
    options = options._replace(progress=create_stderr_progress())
    config = config._replace(history=_to_source(config.history))
    run = run_model(config, _to_source(predictions), baseline_store, options, baseline_source=_to_source(baseline))
    return Report(run, caller_path)


def _to_source(predictions: Any) -> Any:
    """Return a path as a `FileSource` relative to the working directory, and anything else unchanged."""
    is_path = isinstance(predictions, (str, os.PathLike))
    return FileSource(os.fspath(predictions), Path.cwd()) if is_path else predictions


def _to_report_path(path: Any) -> Path:
    try:
        return Path(path).expanduser()
    except TypeError, RuntimeError:  # The latter is for the home directory of an unknown user.
        summary = f"`path` must be a file path, such as 'report.html', got {path!r:.100}."
        raise ModelQualityError(summary, code="invalid_report_path") from None


class Report:
    """The result of `evaluate`. The checks have run; other metrics and the diagnosis are computed on first use."""

    def __init__(self, run: ModelRun, caller_path: Path) -> None:
        """Raise if a check of `run` could not be evaluated. Custom metrics are looked up from `caller_path`."""
        for outcome in run.outcomes:
            if outcome.error:
                raise outcome.error.with_context(f"`{outcome.check.text}`: ")
        self._run = run
        self.metrics = Metrics(run, caller_path)

    @property
    def passed(self) -> bool:
        """Return whether every check passed or only warned."""
        if not self._run.outcomes:
            summary = "There are no checks, so nothing can pass or fail. Add one, such as 'mae <= 10000'."
            raise ModelQualityError(summary, code="no_checks")
        return not self._list_failed_checks()

    def _list_failed_checks(self) -> list[str]:
        return [outcome.check.text for outcome in self._run.outcomes if outcome.status in FAILING_STATUSES]

    def __bool__(self) -> bool:
        """Return `passed`, so that `assert evaluate(...)` can fail."""
        return self.passed

    @property
    def result(self) -> ModelResult:
        return self._run.result

    def to_dict(self) -> dict[str, Any]:
        """Return the model's entry of the JSON report, without its fingerprint."""
        return serialize_model_result(self.result)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as `.json`, `.md` or `.html`, by the suffix of `path`. HTML needs the `html` extra."""
        report_path = _to_report_path(path)
        report_writer.validate_report_paths([report_path])
        result = self._run.build_result(with_plots=True) if report_writer.is_html_report(report_path) else self.result
        if report_writer.has_provenance(report_path):
            result = result._replace(fingerprint=self._run.fingerprint)
        report_writer.write_reports([report_path], RunResult((result,)))

    @override
    def __str__(self) -> str:
        width = get_text_width()
        return render_model_text(self.result, width, getattr(sys.stdout, "encoding", None) or "utf-8")

    @override
    def __repr__(self) -> str:
        failed_checks, check_count = self._list_failed_checks(), len(self._run.outcomes)
        failures = "".join(f"; failed {check!r}" for check in failed_checks)
        return f"<Report: {check_count - len(failed_checks)} of {check_count} checks passed{failures}>"

    def _repr_html_(self) -> str:
        return render_notebook_html(self.result)


class Metrics(Mapping[str, float]):
    """Metric values by any spelling of their name, with parameters. Iteration yields the summary's metrics."""

    def __init__(self, run: ModelRun, caller_path: Path) -> None:
        self._run, self._caller_path = run, caller_path

    @override
    def __getitem__(self, name: object) -> float:
        if not isinstance(name, str):
            summary = f"A metric's name must be a string, such as 'mae', got {type(name).__name__}."
            raise ModelQualityError(summary, code="invalid_metric_name")
        metric = apply_min_rows(parse_metric(name, self._caller_path), self._run.config.min_rows)
        evaluator = self._run.evaluators[OVERALL]
        if evaluator.schema.target.is_ranking:
            metric = select_ranking_variant(metric)
        if not evaluator.is_cached(metric):
            self._run.verify_inputs_unmodified()
        estimate = evaluator.compute(metric)
        if math.isnan(value := float(estimate.values[0])):
            reason = estimate.get_reason(0)
            text, alternative = format_undefined_reason(reason), metric.definition.alternative
            hint = f" Instead, use {alternative}." if alternative else ""
            summary = f"{metric.key} is undefined: {text.summary}.{hint}"
            raise ModelQualityError(summary, details=text.details, code=reason.code, **reason.parameters)
        return value

    @override
    def __contains__(self, name: object) -> bool:
        try:
            self[name]
        except InputModifiedError:
            raise
        except ModelQualityError:
            return False
        return True

    @override
    def get(self, name: str, default: Any = None) -> Any:
        """Return the metric's value, or `default` if it is undefined or unknown."""
        if name not in self:
            return default
        return self[name]

    @override
    def __iter__(self) -> Iterator[str]:
        self._run.verify_inputs_unmodified()
        evaluators = self._run.evaluators
        metrics, _ = metric_summary.partition_by_cost(evaluators, self._run.config.checks, verbose=False)
        metrics = metric_summary.remove_overridden(metrics, self._run.config.checks)
        evaluators.plan_requests(map(MetricRequest, metrics))
        return (metric.key for metric in metrics if metric.key in self)

    @override
    def __len__(self) -> int:
        return sum(1 for _ in self)

    @override
    def __repr__(self) -> str:
        return repr(dict(self))
