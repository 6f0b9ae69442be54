"""Terminal output: escaping, wrapping and layout."""

import numpy as np
import pytest

from pytest_modelquality import evaluate
from pytest_modelquality.formatting import escape_unprintable
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting import tables, terminal
from pytest_modelquality.reporting.terminal_lines import align_columns, sanitize_line, wrap_text
from pytest_modelquality.results import Diagnosis, MetricValue, RunProblem, RunResult, SegmentList, SegmentResult


def assert_no_control_sequences(lines):
    for line in lines:
        assert line.isprintable()
        assert not line.lstrip().startswith("::")
        assert "##[" not in line


def render_check_lines(model, check, width):
    lines = terminal.render_failure(model._replace(config_display_path="", diagnosis=Diagnosis()), check, width)
    return [line.text for line in lines]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
def test_special_names_are_escaped_in_any_encoding(build_run_with_name, special_name, encoding):
    run = build_run_with_name(special_name)
    lines = [sanitize_line(line.text, encoding) for line in terminal.render_run(run, 80)]
    for model in run.models:
        lines += terminal.render_model_text(model, 80, encoding).split("\n")
    assert_no_control_sequences(lines)
    assert "".join(lines).encode(encoding)


def test_special_names_from_evaluated_data_are_displayed(evaluate_classifier_with_name, special_name):
    text = terminal.render_model_text(evaluate_classifier_with_name(special_name), 200)
    assert_no_control_sequences(text.split("\n"))
    assert text.replace(" ", "").count(escape_unprintable(special_name).replace(" ", "")) >= 3


@pytest.mark.parametrize(
    ("text", "encoding", "expected"),
    [
        ("  ::error::x", "utf-8", "  : :error::x"),
        ("a::b", "utf-8", "a::b"),
        ("a ##[error] ##vso[task]", "utf-8", "a # #[error] # #vso[task]"),
        ("a\x1b[0m\n", "utf-8", "a\\x1b[0m\\n"),
        ("R² ≥ 東", "ascii", "R2 >= \\u6771"),
    ],
)
def test_sanitize_line(text, encoding, expected):
    assert sanitize_line(text, encoding) == expected


def test_columns_align_with_wide_and_escaped_characters():
    assert align_columns([("東京", "", "1"), ("a\n", "", "22")], "<<>") == ["東京   1", "a\\n   22"]


def test_command_is_not_wrapped():
    lines = wrap_text("word " * 6 + "pytest --model-quality-update", 40)
    assert [line.text for line in lines] == [("word " * 6).strip(), "pytest --model-quality-update"]


@pytest.mark.parametrize(("width", "expected_interval"), [(100, "29 to 33"), (55, "")])
def test_segment_table_omits_intervals_to_fit_width(model, failed_check, width, expected_interval):
    segment = SegmentResult("shop = a", 50, 31.0, 10.0, low=29.0, high=33.0, summary="21 over")
    check = failed_check._replace(segment_count=30, failed_segments=SegmentList(12, (segment,) * 12))
    lines = render_check_lines(model, check, width)
    assert lines[-6].startswith("Failing segments (5 of 12)")
    assert lines[-1].split() == f"shop = a 50 31 {expected_interval} 21 over".split()


@pytest.mark.parametrize(
    ("width", "expected_lines"),
    [
        (80, ["+ mae = 31    21 over the limit (baseline 9)"]),
        (40, ["+ mae = 31    21 over the limit", "  (baseline 9)"]),
        (30, ["+ mae = 31", "  21 over the limit", "  (baseline 9)"]),
    ],
)
def test_measurement_wraps_between_its_fields(model, failed_check, width, expected_lines):
    check = failed_check._replace(context="baseline 9", interpretation="")
    assert render_check_lines(model, check, width)[1:] == expected_lines


def test_headline_keeps_a_metric_name_that_resembles_a_scope(failed_check):
    segments = SegmentList(1, (SegmentResult("shop = a", 50, 31.0, 10.0),))
    check = failed_check._replace(
        value_text='recall(class="opt in now") = 0.1',
        scope_text="in 1 failing segment",
        segment_count=2,
        failed_segments=segments,
    )
    assert terminal.format_headline(check).startswith(f"{check.value_text} where shop = a,")


@pytest.mark.parametrize(
    ("status", "problems", "expected_style"),
    [
        ("passed", (), "green"),
        ("passed", (RunProblem("Loosened."),), "red"),
        ("skipped", (), "yellow"),
        ("warned", (), "yellow"),
    ],
)
def test_status_counts_are_green_only_if_everything_passed(model, failed_check, status, problems, expected_style):
    run = RunResult((model._replace(checks=(failed_check._replace(status=status),)),), problems)
    assert list(terminal.render_run(run, 80))[-1].style == expected_style


@pytest.mark.parametrize("width", [70, 80, 120])
def test_long_names_fit_and_keep_their_intervals(width):
    rng = np.random.default_rng(0)
    columns = {"y_true": rng.random(600) < 0.5, "age_group": np.resize(["under 25", "25 to 60", "over 60"], 600)}
    columns |= {"y_pred": rng.random(600) < np.resize([0.2, 0.5, 0.5], 600), "baseline_pred": rng.random(600) < 0.5}
    name = "ratio(selection_rate, by=age_group)"
    result = evaluate(columns, f"{name} >= 0.8", "accuracy >= 0.3").result
    text = terminal.render_model_text(result, width)
    assert max(map(len, text.splitlines())) <= width
    assert f"{result.metrics[0].low:.4g} to {result.metrics[0].high:.4g}" in text.partition("FAILED")[2]
    assert f"  {name}" in text.partition("metric ")[2]


def test_interpretation_is_not_repeated():
    columns = {"y_true": np.arange(60.0), "y_pred": np.arange(60.0) + 9, "shop": [0, 1] * 30}
    assert str(evaluate(columns, "mae <= 1 per shop", "mae <= 2")).count("Predictions miss by") == 1


def test_passing_model_takes_one_line_beside_a_failure(model, passed_check):
    passing_model = model._replace(model_id=ModelId("demand"), checks=(passed_check,))
    run = RunResult((model, passing_model))
    line = "demand: regression on 100 rows, all checks passed"
    assert line in [line.text for line in terminal.render_run(run, 80)]
    assert line not in [line.text for line in terminal.render_run(run, 80, verbosity=1)]


def test_rounding_error_is_no_change_for_a_metric_without_direction():
    table = tables.build_metric_table([MetricValue("coverage", False, 0.8 + 2e-15, baseline=0.8)])
    assert table.rows == [["coverage", "0.8", "0.8", "0"]]


def test_compound_segment_labels_are_separated_by_semicolons():
    table = tables.ReportTable(["Failing segments"], [["age >= 1 and age < 5"], ["job = none"]], "<", 3)
    assert tables.format_segment_labels(table) == "Failing segments: age >= 1 and age < 5; job = none; and 3 more."
