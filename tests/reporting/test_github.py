"""Annotations for GitHub Actions."""

import re

import pytest

from pytest_modelquality.formatting import escape_unprintable
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting.github import render_annotations
from pytest_modelquality.results import ModelResult, RunProblem, RunResult, SegmentList, SegmentResult


def unescape_codes(text, hex_codes):
    return re.sub(f"%({hex_codes})", lambda match: chr(int(match[1], 16)), text)


def parse_command(command):
    """Parse like GitHub's runner: the text before the second `::` holds the level and comma-separated properties."""
    head, _, message = command.removeprefix("::").partition("::")
    level, _, properties = head.partition(" ")
    pairs = (assignment.split("=", 1) for assignment in properties.split(","))
    values = {key: unescape_codes(value, "25|0D|0A|3A|2C") for key, value in pairs}
    return {"level": level, **values, "message": unescape_codes(message, "25|0D|0A")}


def parse_annotations(run, path_prefix=""):
    return [parse_command(command) for command in render_annotations(run, path_prefix)]


def test_failed_check_is_annotated_on_its_line(model):
    assert render_annotations(RunResult((model,)), "ml/") == [
        "::error file=ml/metrics.yml,line=3,title=mae <= 10::Likely cause: predictions are too high.%0A"
        "Without that, mae would be 9.%0ALook at the intercept.%0ARequired: mae <= 10%0Amae = 31: 21 over the limit%0A"
        "Predictions miss by 31."
    ]


@pytest.mark.parametrize(
    ("status", "expected_levels"), [("passed", []), ("skipped", []), ("warned", ["warning"]), ("error", ["error"])]
)
def test_level_follows_check_status(model, passed_check, failed_check, status, expected_levels):
    run = RunResult((model._replace(checks=(passed_check, failed_check._replace(status=status))),))
    assert [annotation["level"] for annotation in parse_annotations(run)] == expected_levels


def test_run_without_checks_gets_a_warning():
    (annotation,) = parse_annotations(RunResult())
    assert (annotation["level"], annotation.keys()) == ("warning", {"level", "title", "message"})


@pytest.mark.parametrize(
    ("path_prefix", "config_display_path", "expected_path"),
    [("", "metrics.yml", "metrics.yml"), ("a/b/", "../m.yml", "a/m.yml"), ("", "../m.yml", None), ("a/", "", None)],
)
def test_paths_are_relative_to_repository_root(path_prefix, config_display_path, expected_path):
    (annotation,) = parse_annotations(
        RunResult(problems=(RunProblem("Loosened.", config_display_path, 7),)), path_prefix
    )
    assert (annotation.get("file"), annotation.get("line")) == (expected_path, "7" if expected_path else None)


def test_single_rows_and_small_segments_are_redacted(model, failed_check):
    segments = (SegmentResult("shop = SECRET", 4, 50.0, 10.0), SegmentResult("shop = big", 5, 31.0, 10.0))
    checks = (
        failed_check._replace(details="SECRET", segment_count=2, failed_segments=SegmentList(2, segments)),
        failed_check._replace(row_count=4, interpretation="SECRET"),
    )
    invalid_model = ModelResult(ModelId("churn"), checks=checks, error_summary="Invalid.", error_details="SECRET")
    run = RunResult((model._replace(checks=checks), invalid_model))
    assert "SECRET" not in "".join(render_annotations(run, ""))
    error, *failures = parse_annotations(run)
    assert (error["title"].split()[0], error["message"]) == ("churn", "Invalid.")
    assert [failure["title"] for failure in failures] == ["price: mae <= 10"] * 2
    assert "shop = big and 1 more" in failures[0]["message"]


@pytest.mark.parametrize("check_count", [10, 11, 1000])
def test_annotations_beyond_github_limits_are_summarized(model, failed_check, check_count):
    checks = [failed_check._replace(status=status, interpretation="x" * 9999) for status in ("failed", "warned")]
    annotations = parse_annotations(RunResult((model._replace(checks=tuple(checks * check_count)),)))
    assert [annotation["level"] for annotation in annotations] == ["error"] * 10 + ["warning"] * 10
    expected_title = "mae <= 10" if check_count == 10 else f"Model quality: {check_count - 9} more errors"
    assert annotations[9]["title"] == expected_title
    assert max(len(annotation["message"]) for annotation in annotations) <= 4096


def test_special_names_are_escaped(build_run_with_name, special_name):
    run, escaped_name = build_run_with_name(special_name), escape_unprintable(special_name)
    assert all(command.isprintable() for command in render_annotations(run, ""))
    annotations = parse_annotations(run)
    assert len(annotations) == 4
    assert all(annotation.keys() <= {"level", "file", "line", "title", "message"} for annotation in annotations)
    assert annotations[1]["title"] == f"{escaped_name}: {escaped_name}"
    assert f"\nRequired: {escaped_name}\n" in annotations[1]["message"]
