import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from pytest_modelquality import Predictions
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.config.checks import quote_literal
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.results import (
    Cause,
    CauseKind,
    CheckResult,
    Diagnosis,
    MetricValue,
    ModelResult,
    RunProblem,
    RunResult,
    SegmentList,
    SegmentResult,
    TextTable,
)

# Names that have a meaning in HTML, Markdown, a terminal, a CI log, a template or a formula.
SPECIAL_NAMES = [
    "<script>alert(1)</script>",
    '"><img src=x.png>',
    "</table></details><!--",
    "a|b",
    "a\\|b\\",
    "`tick",
    "``two`` `ticks`",
    "@name",
    "#12",
    "GH-12",
    "deadbeef1",
    ":tada:",
    "https://example.com/a",
    "www.example.com",
    "me@example.com",
    "![i](x.png)",
    "**bold** _it_ ~~s~~",
    "&lt;",
    "one\ntwo\r# three",
    "::error::x",
    "##[error]x",
    "100%0A,a=b",
    "$\\frac$ $x$",
    "\x1b[31mred\x07",
    "\u202eright\u2028\udc80",
    "{{ 7*7 }}",
    "_under",
    "- dash",
    "1. one",
    "/close",
    "#fe0100",
    "東京",
]


@pytest.fixture(params=SPECIAL_NAMES, ids=ascii)
def special_name(request):
    return request.param


@pytest.fixture
def special_names():
    return SPECIAL_NAMES


@pytest.fixture(scope="session")
def require_executable():
    """Return a function that finds a program. If it is missing, the test is skipped, or fails in CI."""

    def find_executable(name):
        if path := shutil.which(name):
            return path
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"The program {name} is not installed.")

    return find_executable


@pytest.fixture(scope="session")
def evaluate_with_plots():
    """Return a function like `evaluate` that returns the `ModelResult`, with plot data."""

    def evaluate(predictions, *checks, **settings):
        config = read_keywords(checks, settings, Path.cwd())
        return run_model(config, predictions, options=RunOptions(plots=True)).result

    return evaluate


@pytest.fixture(scope="session")
def failed_check():
    return CheckResult(
        "mae",
        "mae <= 10",
        line=3,
        status="failed",
        metric="mae",
        row_count=100,
        value=31.0,
        limit=10.0,
        low=29.0,
        high=33.0,
        baseline=9.0,
        value_text="mae = 31",
        summary="21 over the limit",
        interpretation="Predictions miss by 31.",
    )


@pytest.fixture(scope="session")
def passed_check():
    return CheckResult(
        "r2",
        "r2 >= 0.5",
        line=4,
        status="passed",
        metric="r2",
        is_upper_bound=False,
        row_count=100,
        value=0.8,
        limit=0.5,
        value_text="r2 = 0.8",
    )


@pytest.fixture(scope="session")
def model(passed_check, failed_check):
    metrics = (
        MetricValue("mae", False, 31.0, low=29.0, high=33.0, baseline=9.0, change="worse", is_significant=True),
        MetricValue("r2", False, 0.8),
        MetricValue("mape", True, 0.125),
        MetricValue("msle", False, None, undefined_reason="a target is negative"),
    )
    cause = Cause(
        CauseKind.BIAS,
        "predictions are too high.",
        evidence="Without that, mae would be 9.",
        hint="Look at the intercept.",
    )
    return ModelResult(
        ModelId("price"),
        config_display_path="metrics.yml",
        task="regression",
        row_count=100,
        checks=(passed_check, failed_check),
        metrics=metrics,
        diagnosis=Diagnosis((cause,)),
    )


@pytest.fixture(scope="session")
def build_run_with_name(model, failed_check):
    """Return a function that puts a name into every field that can hold users' text: alone, or within a sentence."""

    def build_run(name):
        sentence = f"before {name} after"
        segments = SegmentList(1, (SegmentResult(name, 50, 31.0, 10.0, summary=name),))
        check = failed_check._replace(
            text=name,
            metric=name,
            value_text=name,
            scope_text=sentence,
            summary=sentence,
            context=sentence,
            interpretation=name,
            rule=name,
            extra_notes=(name, sentence),
            segment_count=2,
            failed_segments=segments,
            inconclusive_segments=segments,
            unevaluated_segments=segments,
        )
        cause = Cause(CauseKind.SEGMENT, name, evidence=name, hint=sentence, segment=name, description=sentence)
        table = TextTable((name, name), ((name, name),), name)
        evaluated_model = model._replace(
            model_id=ModelId(name),
            config_display_path=name,
            source=name,
            checks=tuple(check._replace(status=status) for status in ("failed", "warned", "passed", "skipped")),
            metrics=(MetricValue(name, False, 1.0), MetricValue(name, False, None, undefined_reason=name)),
            deferred_metrics=(name,),
            diagnosis=Diagnosis((cause,), (name,)),
            worst_rows=table,
            confusion_matrix=table,
            notes=(name,),
        )
        invalid_model = ModelResult(ModelId(name), config_display_path=name, error_summary=name)
        return RunResult((evaluated_model, invalid_model), (RunProblem(name, name, 2),), (name,))

    return build_run


@pytest.fixture(scope="session")
def evaluate_classifier_with_name(evaluate_with_plots):
    """Return a function that evaluates a failing classifier whose id, class, column and segment share one name."""

    def evaluate(name):
        rng = np.random.default_rng(0)
        is_positive, is_in_segment = rng.random(200) < 0.4, np.arange(200) % 2 == 0
        score = np.clip(np.where(is_positive & ~is_in_segment, 0.8, 0.2) + rng.normal(0, 0.05, 200), 0, 1)
        labels, feature = ([name if flag else "other" for flag in mask] for mask in (is_positive, is_in_segment))
        predictions = Predictions(labels, y_score=score, features={name: feature})
        result = evaluate_with_plots(predictions, f"recall >= 0.9 per {quote_literal(name)}", positive=name)
        return result._replace(model_id=ModelId(name))

    return evaluate
