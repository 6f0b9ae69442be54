"""The Markdown report: order, redaction, size limit and escaping."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_modelquality import Predictions
from pytest_modelquality.formatting import escape_unprintable
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting.markdown import TRUNCATION_NOTICE, render_markdown
from pytest_modelquality.reporting.markdown_escaping import escape_markdown, format_code_span
from pytest_modelquality.reporting.redaction import redact_run
from pytest_modelquality.results import (
    Diagnosis,
    ModelResult,
    RunProblem,
    RunResult,
    SegmentList,
    SegmentResult,
    TextTable,
)

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What GitHub and GitLab interpret outside code spans: mentions, references, formulas, emoji, commits and URLs.
PLATFORM_SYNTAX = re.compile(r"[@#$~]|[&%!]\w|:\w+:|GH-\d|[0-9a-f]{7}|^/|://|www\.")
MAX_COMMENT_BYTES = 65_536


def render_models(*models):
    return render_markdown(RunResult(models))


def parse_inline_tokens(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


def parse_structure(markdown):
    """Return all markup tokens except code spans, with the content of those that are HTML."""
    tokens = [token for block in PARSER.parse(markdown) for token in (block, *(block.children or ()))]
    markup_tokens = (token for token in tokens if token.type not in ("text", "code_inline"))
    return [(token.type, token.content if "html" in token.type else "") for token in markup_tokens]


def extract_displayed_text(markdown):
    return "".join(token.content for token in parse_inline_tokens(markdown))


def find_platform_syntax(markdown):
    texts = [token.content for token in parse_inline_tokens(markdown) if token.type == "text"]
    return [text for text in texts if PLATFORM_SYNTAX.search(text)]


def assert_in_order(text, fragments):
    offsets = [text.index(fragment) for fragment in fragments]
    assert offsets == sorted(offsets)


def test_order_is_status_cause_failure_metrics_and_collapsed_sections(model):
    text = render_models(model)
    assert text.startswith("## ❌ Model quality: failed\n\n2 of 2 declared checks ran: 1 passed, 1 failed.")
    fragments = [
        "**Likely cause:** predictions are too high.",
        "`mae <= 10` (`metrics.yml:3`)",
        "mae = 31: 21 over the limit",
        "| `mae` | 31 | 29 to 33 | 9 | +22 | worse |",
        "<details>",
        "`r2 >= 0.5`",
        "| `mape` | 12.5% |",
        "msle: a target is negative.",
    ]
    assert_in_order(text, fragments)


@pytest.mark.parametrize(
    ("statuses", "expected_title"),
    [
        (["passed"], "✅ Model quality: passed"),
        (["passed", "warned"], "⚠️ Model quality: passed, with warnings"),
        (["passed", "skipped"], "⚠️ Model quality: passed, with skipped checks"),
        (["passed", "error"], "❌ Model quality: failed"),
        (["skipped"], "➖ Model quality: nothing was evaluated"),
        ([], "➖ Model quality: nothing was evaluated"),
    ],
)
def test_title_is_green_only_if_all_checks_passed(model, failed_check, statuses, expected_title):
    checks = tuple(failed_check._replace(status=status) for status in statuses)
    assert render_models(model._replace(checks=checks)).splitlines()[0] == f"## {expected_title}"


def test_problem_fails_run_with_passing_checks(model, passed_check):
    problem = RunProblem("Since main, `mae <= 5` was removed.", "metrics.yml")
    text = render_markdown(RunResult((model._replace(checks=(passed_check,)),), (problem,), ("Noted.",)))
    assert text.startswith("## ❌")
    assert f"❌ {problem.summary} (`metrics.yml`)\n\nNoted." in text


def test_model_error_fails_run_with_passing_checks(model, passed_check):
    invalid_model = ModelResult(ModelId("churn"), "other/metrics.yml", error_summary="y_pred has 1 NaN.")
    text = render_models(model._replace(checks=(passed_check,)), invalid_model)
    assert text.startswith("## ❌")
    assert_in_order(text, ["`other/metrics.yml::churn`", "y_pred has 1 NaN.", "`metrics.yml::price`"])


def test_single_rows_are_redacted(model, failed_check):
    table = TextTable(("Worst rows", "true"), (("SECRET", "SECRET"),))
    models = (
        model._replace(checks=(failed_check._replace(details="SECRET"),), worst_rows=table, confusion_matrix=table),
        ModelResult(ModelId("other"), error_summary="Invalid.", error_details="SECRET"),
    )
    text = render_markdown(RunResult(models, (RunProblem("Loosened.", details="SECRET"),)))
    assert "SECRET" not in text
    assert_in_order(text, ["Loosened.", "Invalid."])


def test_small_segments_appear_in_counts_but_are_not_named(evaluate_with_plots):
    shops = ["four"] * 4 + ["five"] * 5 + ["fine"] * 20
    y = np.arange(29.0) + 7001
    predictions = Predictions(y, y + 50 * (np.arange(29) < 9), features={"shop": shops})
    text = render_models(evaluate_with_plots(predictions, "mae <= 1 per shop"))
    assert "shop = five" in text
    assert "four" not in text
    assert "And 1 more." in text
    text = render_models(evaluate_with_plots(predictions, "mae <= 1 per shop", min_rows=5))
    assert "1 segment not evaluated, for too few rows." in text
    assert "four" not in text


@pytest.mark.parametrize(("row_count", "is_published"), [(4, False), (5, True)])
@pytest.mark.parametrize("scope", ["where shop = a", "per till where shop = a"])
def test_targets_of_small_scope_are_redacted(evaluate_with_plots, row_count, is_published, scope):
    y = np.arange(20.0) + 7001
    features = {"shop": ["a"] * row_count + ["b"] * (20 - row_count), "till": [1] * 20}
    model = evaluate_with_plots(Predictions(y, y + 50, features=features), f"mae <= 1 {scope}")
    assert "7,001" in model.checks[0].interpretation
    assert ("7,001" in render_models(model)) == is_published


def test_value_of_single_row_segment_is_redacted(evaluate_with_plots):
    columns = {"y_true": [0] * 9, "y_pred": [0] * 8 + [77_669], "shop": list("aaaaaaaab")}
    run = RunResult((evaluate_with_plots(columns, "mae <= 1 per shop")._replace(metrics=()),))
    (redacted_check,), text = redact_run(run).checks, render_markdown(run)
    assert (run.checks[0].value, redacted_check.value) == (77_669, None)
    assert "77,66" not in text
    assert redacted_check.summary
    assert redacted_check.summary in extract_displayed_text(text)


def test_class_with_single_row_is_redacted(evaluate_with_plots):
    labels = ["a", "b"] * 9
    model = evaluate_with_plots(([*labels, "alice"], [*labels, "a"]), "recall >= 0.9", "precision >= 0.9")
    assert "alice" in model.checks[0].interpretation
    assert "alice" not in render_models(model)


@pytest.mark.parametrize(
    ("model_count", "check_count", "segment_count", "text_length"),
    [(1, 1, 10_000, 10), (1, 1000, 12, 10), (2000, 2, 1, 10), (3, 9, 12, 9999)],
)
def test_report_fits_comment_and_keeps_failure_and_cause(
    model, passed_check, failed_check, model_count, check_count, segment_count, text_length
):
    long_text = "東`|" * (text_length // 3)
    segment = SegmentResult(f"shop = {long_text}", 50, 31.0, 10.0, summary=long_text)
    check = failed_check._replace(
        segment_count=segment_count,
        failed_segments=SegmentList(segment_count, (segment,) * segment_count),
        interpretation=long_text,
        extra_notes=(long_text,),
    )
    passed_model = model._replace(checks=(passed_check,) * check_count, diagnosis=Diagnosis())
    failed_model = model._replace(model_id=ModelId("broken"), checks=(check,) * check_count)
    text = render_models(*[passed_model] * (model_count - 1), failed_model)
    assert len(text.encode()) <= MAX_COMMENT_BYTES
    assert_in_order(text, ["failed", "`broken`", "predictions are too high.", "mae = 31"])
    assert text.count("<details>") == text.count("</details>")
    assert (TRUNCATION_NOTICE in text) == (check_count > 1)


def test_report_fits_comment_with_many_failed_models_problems_and_notes(model):
    problem = RunProblem("A check was removed.")
    text = render_markdown(RunResult((model,) * 1000, (problem,) * 1000, ("A note.",) * 1000))
    assert len(text.encode()) <= MAX_COMMENT_BYTES
    assert_in_order(text, ["1,000 failed", problem.summary, "mae = 31", TRUNCATION_NOTICE])


def test_special_names_add_no_markup(build_run_with_name, special_name):
    text = render_markdown(build_run_with_name(special_name))
    assert parse_structure(text) == parse_structure(render_markdown(build_run_with_name("name")))
    assert not find_platform_syntax(text)
    assert text.replace("\n", "").isprintable()
    assert extract_displayed_text(text).count(escape_unprintable(special_name)) >= 7


def test_special_names_from_evaluated_data_add_no_markup(evaluate_classifier_with_name, special_name):
    text = render_models(evaluate_classifier_with_name(special_name))
    assert parse_structure(text) == parse_structure(render_models(evaluate_classifier_with_name("name")))
    assert not find_platform_syntax(text)


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"`` \\|*_[]()<>!&#@$~:=-+.,\"'\n\ta1", "www.", "http://", "a.com"]), max_size=12))
def test_arbitrary_text_is_displayed_literally(fragments):
    text = "".join(fragments)
    code_span, escaped_text, expected_text = format_code_span(text), escape_markdown(text), escape_unprintable(text)
    for markdown in (code_span, escaped_text):
        # Text that consists of spaces gives no paragraph.
        assert [kind for kind, _ in parse_structure(markdown)] == (
            ["paragraph_open", "inline", "paragraph_close"] if markdown else []
        )
        assert not find_platform_syntax(markdown)
    assert extract_displayed_text(code_span).strip() == expected_text.strip()
    assert re.sub("[` ]", "", extract_displayed_text(escaped_text)) == re.sub("[` ]", "", expected_text)


@pytest.mark.parametrize(
    "text",
    ['roc_auc = -0.5: 1,200 over (95% interval 1.5% to 2), class "no".', "Add `keep_predictions: true`, or `x`."],
)
def test_ordinary_sentences_are_unchanged(text):
    assert escape_markdown(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask @name, not #12.", "Ask `@name`, not `#12`."),
        ("Record it with: pytest --model-quality-update", "Record it with: `pytest --model-quality-update`"),
    ],
)
def test_mentions_references_and_commands_become_code_spans(text, expected):
    assert escape_markdown(text) == expected
