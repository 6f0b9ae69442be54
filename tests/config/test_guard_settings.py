"""`min_overlap`, `baseline_file`, a check's own margin, and the columns of the roles that need declaring."""

import pytest

from pytest_modelquality import ModelQualityError, evaluate
from pytest_modelquality.config.checks import Amount, Scope
from pytest_modelquality.config.loosening import compare_configs
from pytest_modelquality.reporting.loosening_messages import format_loosening
from tests.config.test_loosening import build_checks, compare_texts, parse_text

BASE_CONFIG = build_checks("mae does not regress")


def parse_model(text):
    return parse_text(text).models[0]


@pytest.mark.parametrize(
    ("text", "margin", "scope", "check_id"),
    [
        ("mae does not regress", None, Scope(), "mae_does_not_regress"),
        ("mae does not regress by more than 1 000", Amount(1000, False), Scope(), "mae_does_not_regress"),
        ("mae does not regress by more than 0", Amount(0, False), Scope(), "mae_does_not_regress"),
        ("r2 DOES NOT REGRESS BY MORE THAN .005", Amount(0.005, False), Scope(), "r2_does_not_regress"),
        (
            "f1 does not regress by more than 7% per a",
            Amount(0.07, True),
            Scope(per=("a",)),
            "f1_does_not_regress_per_a",
        ),
    ],
)
def test_margin_is_parsed_and_left_out_of_the_id(text, margin, scope, check_id):
    (check,) = parse_model(build_checks(text)).checks
    assert (check.margin, check.scope, check.id) == (margin, scope, check_id)


@pytest.mark.parametrize(
    ("text", "code", "correction"),
    [
        ("mae does not regress by more than", "missing_limit", None),
        ("mae does not regress by more than per a", "missing_limit", None),
        ("mae does not regress by more than nan", "invalid_number", None),
        ("mae does not regress by more than baseline", "invalid_number", None),
        ("mae does not regress by more than 1,000", "ambiguous_number", "mae does not regress by more than 1000"),
        ("mae does not regress by more than -2%", "negative_margin", "mae does not regress by more than 2%"),
        ("accuracy does not regress by more than 1", "margin_too_large", None),
        ("mape does not regress by more than 5", "margin_too_large", None),
        ("mae does not regress by less than 5", "unexpected_limit", None),
        ("mae does not regress 5", "unexpected_limit", "mae does not regress by more than 5"),
        (
            "mae does not regress by more than 5 by a",
            "invalid_scope_keyword",
            "mae does not regress by more than 5 per a",
        ),
        (
            "mae does not regress per a by more than 5",
            "scope_before_limit",
            "mae does not regress by more than 5 per a",
        ),
    ],
)
def test_meaningless_margin_is_rejected(text, code, correction):
    with pytest.raises(ModelQualityError) as caught:
        evaluate(([1], [1]), text)
    assert (caught.value.code, caught.value.parameters["correction"]) == (code, correction)


@pytest.mark.parametrize(("text", "expected"), [("80%", 0.8), ("0.8", 0.8), ("0%", 0), ("1", 1)])
def test_min_overlap_is_a_fraction(text, expected):
    assert parse_model(f"{BASE_CONFIG}min_overlap: {text}").min_overlap == expected


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ("min_overlap: 80", "missing_percent_sign"),
        ("min_overlap: 101%", "min_overlap_out_of_range"),
        ("min_overlap: -1%", "min_overlap_out_of_range"),
        ("min_overlap: true", "invalid_number"),
        ("file: a.csv\nbaseline_file: ./a.csv", "prediction_is_baseline"),
        ("columns: {cluster_id: [a, b]}", "expected_one_column"),
        ("columns: {cluster_id: a, run_id: a}", "conflicting_roles"),
        ("columns: {row_id: [a, seed], run_id: seed}", "conflicting_roles"),
        ("columns: {cluster_id: y_true}", "conflicting_roles"),
    ],
)
def test_meaningless_setting_is_rejected(setting, code):
    with pytest.raises(ModelQualityError, check=lambda error: error.code == code):
        parse_text(BASE_CONFIG + setting)


@pytest.mark.parametrize(
    ("old", "new", "is_loosened", "is_reverse_loosened"),
    [
        ("", "min_overlap: 100%", True, False),
        ("", "min_overlap: 0%", True, False),
        ("min_overlap: 80%", "min_overlap: 79%", True, False),
        ("", "baseline_file: a.csv", True, True),
        ("baseline_file: a.csv", "baseline_file: b.csv", True, True),
        ("", "columns: {cluster_id: cluster_id}", True, True),
        ("", "columns: {run_id: seed}", True, True),
        ("columns: {row_id: [a, b]}", "columns: {row_id: [a, c]}", True, True),
        ("min_overlap: 80%", "min_overlap: 0.8", False, False),
    ],
)
def test_changed_setting_is_a_loosening(old, new, is_loosened, is_reverse_loosened):
    assert len(compare_texts(BASE_CONFIG + old, BASE_CONFIG + new)) == is_loosened
    assert len(compare_texts(BASE_CONFIG + new, BASE_CONFIG + old)) == is_reverse_loosened


@pytest.mark.parametrize(
    ("old", "new", "is_loosened", "is_reverse_loosened"),
    [
        ("2%", "3%", True, False),
        ("2", "3", True, False),
        ("", "6%", True, False),
        ("", "5%", False, False),
        ("4%", "", True, False),
        ("", "0.001", True, True),
        ("2%", "2", True, True),
        ("0", "1%", True, False),
    ],
)
def test_wider_or_incomparable_margin_is_a_loosening(old, new, is_loosened, is_reverse_loosened):
    old, new = (build_checks(f"mae does not regress {margin and 'by more than'} {margin}") for margin in (old, new))
    assert [reason.code for reason in compare_texts(old, new)] == ["check_loosened"] * is_loosened
    assert len(compare_texts(new, old)) == is_reverse_loosened


def test_added_margin_is_compared_with_the_old_model_margin():
    new = build_checks("mae does not regress by more than 4%")
    assert compare_texts(f"{BASE_CONFIG}margin: 2%", f"{new}margin: 2%")[0].code == "check_loosened"


def test_messages_match_snapshot(assert_snapshot):
    texts = ["", "min_overlap: 80%", "min_overlap: 50%\nbaseline_file: a.csv\ncolumns: {cluster_id: shop}"]
    first, second, third = (parse_text(BASE_CONFIG + text) for text in texts)
    loosenings = compare_configs(first, second) + compare_configs(second, third)
    assert_snapshot("".join(f"{format_loosening(item, 'main', False)}\n" for item in loosenings))
