"""A snapshot of the renderers' own messages, for synthetic results."""

import re

import numpy as np

from pytest_modelquality import Predictions
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting import terminal
from pytest_modelquality.reporting.github import render_annotations
from pytest_modelquality.reporting.html_report import render_html
from pytest_modelquality.reporting.markdown import render_markdown
from pytest_modelquality.results import ModelResult, RunProblem, RunResult, SegmentList, SegmentResult


def build_run(model, passed_check, failed_check):
    segment = SegmentResult("shop = a", 50, 31.0, 10.0, low=29.0, high=33.0, summary="21 over")
    grouped_check = failed_check._replace(
        text="mae <= 10 per shop",
        segment_count=4,
        failed_segments=SegmentList(2, (segment,)),
        inconclusive_segments=SegmentList(1, (segment._replace(label="shop = b", baseline=30.0),)),
        unevaluated_segments=SegmentList(1, (SegmentResult("shop = c", 6, 1.0, 10.0, is_too_small=True),)),
        rule="The rule of a failed check.",
    )
    checks = (
        passed_check._replace(rule="The rule of a passed check."),
        grouped_check,
        failed_check._replace(status="warned"),
        failed_check._replace(status="skipped", value_text="", summary="No baseline.", interpretation=""),
    )
    models = (
        model._replace(checks=checks, source="predictions.csv", deferred_metrics=("spearman",), notes=("A note.",)),
        ModelResult(ModelId("churn"), "metrics.yml", error_summary="y_pred has NaN.", error_details="Rows: 7."),
    )
    return RunResult(models, (RunProblem("A check was removed.", "metrics.yml", 2),))


def extract_page_text(html):
    body = re.sub(r"<svg.*?</svg>|<[^>]+>", " ", html.partition("<body>")[2], flags=re.DOTALL)
    return [" ".join(line.split()) for line in body.splitlines() if line.strip()]


def describe_plot(plot):
    labels = [plot[axis]["label"] for axis in ("x_axis", "y_axis") if axis in plot]
    labels += [series["label"] for series in plot.get("series", ()) if series["label"]]
    return f"{plot['title']}: {plot['caption']} {labels}"


def test_messages_match_snapshot(assert_snapshot, evaluate_with_plots, model, passed_check, failed_check):
    run, y = build_run(model, passed_check, failed_check), np.arange(100.0)
    plotted_models = [
        evaluate_with_plots(Predictions(y, y + y % 3, features={"shop": y % 3}), "mae <= 9 per shop"),
        evaluate_with_plots(Predictions(y % 3 == 0, y_score=y / 100, features={"shop": y // 50})),
    ]
    failure_lines = terminal.render_failure(run.models[0], run.checks[1], 80)
    sections = {
        "headline": [terminal.format_headline(run.checks[1])],
        "terminal": [line.text for line in (*failure_lines, *terminal.render_run(run, 80))],
        "markdown": [render_markdown(run), render_markdown(RunResult())],
        "github": [*render_annotations(run, ""), *render_annotations(RunResult(), "")],
        "html": extract_page_text(render_html(run)),
        "plots": [describe_plot(plot) for result in plotted_models for plot in result.plots["plots"]],
    }
    assert_snapshot("".join(f"==== {name}\n" + "\n".join(lines) + "\n" for name, lines in sections.items()))
