"""Every config error has a reason code, names the file and line, and offers only corrections that are valid."""

import re
from pathlib import Path

import pytest

from pytest_modelquality import ModelQualityError
from pytest_modelquality.config.checks import CheckSyntaxError
from pytest_modelquality.config.parser import parse_check
from pytest_modelquality.config.project_config import parse_config

FILE_NAME = "app/metrics.yml"
CHECKS = "checks:\n  - mae <= 1\n"
CHECK_TEMPLATE = "# Limits\nchecks:\n  {}\nmargin: 1%\n"
SETTING_TEMPLATE = "checks:\n  - f1 >= .5\n{}\n"

# (check, error code, correction)
INVALID_CHECKS = [
    ("mae <= 10%", "percent_of_target_unit", None),
    ("r2 = 0.7", "invalid_operator", None),
    ("mae =< 5", "invalid_operator", "mae <= 5"),
    ("r2 0.7", "missing_predicate", "r2 >= 0.7"),
    ("0.7 <= r2", "limit_before_metric", "r2 >= 0.7"),
    ("mea <= $10k", "unknown_metric", "mae <= 10000"),
    ("huber(5) <= 1", "positional_argument", "huber(delta=5) <= 1"),
    ("quantile_loss(90) <= 1", "positional_argument", "quantile_loss(q=90%) <= 1"),
    ("mae <= baselin + 5%", "invalid_limit", "mae <= baseline + 5%"),
    ("mae <= 1.05 * baseline", "invalid_limit", "mae <= baseline * 1.05"),
    ("mape <= -5%", "limit_out_of_range", "mape <= 5%"),
    ("accuracy >= baseline - 2", "offset_too_large", "accuracy >= baseline - 0.02"),
    ("mae not regress per a", "missing_predicate", "mae does not regress per a"),
    ("mae does not regress by 5%", "unexpected_limit", "mae does not regress by more than 5%"),
    ("mae <= 10 by region", "invalid_scope_keyword", "mae <= 10 per region"),
    ("mae <= 10 for region = x", "invalid_scope_keyword", "mae <= 10 where region = x"),
    ("mae per region <= 10", "scope_before_limit", "mae <= 10 per region"),
    ("mae <= 1 where a = 1 per b", "grouping_after_where", "mae <= 1 per b where a = 1"),
    ("mae <= 1 per a and b", "and_between_columns", "mae <= 1 per a, b"),
    ("mae <= 1 where a = 1 where b = 2", "repeated_where", "mae <= 1 where a = 1 and b = 2"),
    ("mae <= 1 per c where a != 1 and b => 2", "invalid_operator", "mae <= 1 per c where a != 1 and b >= 2"),
    ("mae <= 1 where a > 10,000", "ambiguous_number", "mae <= 1 where a > 10000"),
    ("mae <= 1 where a is north", "invalid_condition", "mae <= 1 where a = north"),
    ("mae <= 1 where a is not null", "invalid_condition", "mae <= 1 where a is not missing"),
    ("r2", "missing_predicate", None),
    ("r2 >=", "missing_limit", None),
    ("mae <= nan", "invalid_number", None),
    ("mae <= inf", "invalid_number", None),
    ("accuracy >= 150%", "limit_out_of_range", None),
    ("zzz <= 1", "unknown_metric", None),
    ("neg_mean_absolute_error >= -10", "negated_metric", None),
    ("pearson >= dummy", "no_dummy", None),
    ("mae <= 1 and rmse <= 3", "multiple_comparisons", None),
    ("mae(q=1) <= 1", "unexpected_parameters", None),
    ("huber(delta=0) <= 1", "invalid_argument", None),
    ("huber(delta=1, delta=2) <= 1", "duplicate_parameter", None),
    ("recall_at >= .5", "missing_parameter", None),
    ("recall_at(precision=.9, fpr=.1) >= .5", "conflicting_parameters", None),
    ("mae <= 1 per", "invalid_group_columns", None),
    ("mae <= 1 per a, a", "invalid_group_columns", None),
    ("mae <= 1 per a anywhere", "invalid_grouping", None),
    ("mae <= 1 where", "invalid_condition", None),
    ("mae <= 1 where a =", "missing_condition_value", None),
    ("mae <= 1 where a != 1 or b", "compound_condition", None),
    ("mae <= 1 where a != 1 and", "invalid_condition", None),
    ("mae <= 1 where a !== 1", "compound_condition", None),
    ("mae <= 1 where a != 'x", "compound_condition", None),
    ("mae <= 1 where 1 < a < 5", "compound_condition", None),
    ("mae <= 1 where a > north", "invalid_number", None),
    ("mae <= 1 where a > 2026-31-01", "invalid_date", None),
]
# (line, error code, corrected line)
CORRECTABLE_CHECKS = [
    ("- rsme <= 5", "unknown_metric", "- rmse <= 5"),
    ("- mea <= 5  # was mea <= 5", "unknown_metric", "- mae <= 5  # was mea <= 5"),
    ("- huber(detla=5) <= 1", "unknown_parameter", "- huber(delta=5) <= 1"),
    ("- mae <= 10,000", "ambiguous_number", "- mae <= 10000"),
    ('- "mae <= 10,000"', "ambiguous_number", '- "mae <= 10000"'),
    ("- accuracy >= 90", "limit_out_of_range", "- accuracy >= 0.9"),
    ("- r2 >= 70 per region", "limit_out_of_range", "- r2 >= 0.7 per region"),
    ("- mae <= -5", "limit_out_of_range", "- mae <= 5"),
    ("- mape <= 10", "missing_percent_sign", "- mape <= 10%"),
    ("- wape <= 1", "missing_percent_sign", "- wape <= 1%"),
    ("- accuracy >= baseline - 1%", "ambiguous_percent_offset", "- accuracy >= baseline - 0.01"),
    ("- mape <= dummy - 5%", "ambiguous_percent_offset", "- mape <= dummy - 0.05"),
    ("- bias <= 5", "one_sided_bias", "- abs_bias <= 5"),
    ("- bias >= -5 per shop", "one_sided_bias", "- abs_bias <= 5 per shop"),
    ("- bias >= baseline - 5", "one_sided_bias", "- abs_bias <= baseline + 5"),
    ("- mae >= 10000", "reversed_limit", "- mae <= 10000"),
    ("- mae ≥ baseline - 5%", "reversed_limit", "- mae <= baseline + 5%"),
    ("- recall(class=>50K) < .5", "reversed_limit", "- recall(class=>50K) > .5"),
    ('r2: ">= 0.7"', "check_as_mapping", "- r2 >= 0.7"),
    ("r2: >= 0.7", "check_as_mapping", "- r2 >= 0.7"),
    ("r2: {min: 0.7}", "check_as_mapping", "- r2 >= 0.7"),
    ("- r2: >0.7", "check_as_mapping", "- r2 >0.7"),
    ("- mae: {max: 7}", "check_as_mapping", "- mae <= 7"),
    ("- mape: 10", "check_as_mapping", "- mape <= 10%"),
    ("* mae <= 1", "invalid_bullet", "- mae <= 1"),
    ("- mae <= 1 where shop = No #12", "value_cut_by_comment", '- "mae <= 1 where shop = No #12"'),
    (
        '- mae < 1 where a = "b #1" and c = 2 # why',
        "value_cut_by_comment",
        "- 'mae < 1 where a = \"b #1\" and c = 2' # why",
    ),
    ('- mae <= 1 where a = "b: c"', "unquoted_colon", "- 'mae <= 1 where a = \"b: c\"'"),
]
CORRECTABLE_SETTINGS = [
    ("fil: fil.csv", "unknown_key", "file: fil.csv"),
    ("file: *.csv", "unquoted_indicator", 'file: "*.csv"'),
    ("file: *.csv # all", "unquoted_indicator", 'file: "*.csv" # all'),
    ('file: "C:\\data\\x.csv"', "invalid_escape", "file: 'C:\\data\\x.csv'"),
    ("positive: >50K", "unquoted_indicator", 'positive: ">50K"'),
    ("positive: >5", "unquoted_indicator", 'positive: ">5"'),
    ("positive: !x", "unquoted_indicator", 'positive: "!x"'),
    ("positive: &x", "unquoted_indicator", 'positive: "&x"'),
    ("positive: #1", "value_cut_by_comment", 'positive: "#1"'),
    ("classes: [<=50K, >50K]", "unquoted_indicator", 'classes: [<=50K, ">50K"]'),
    ("classes: ham, spam", "missing_brackets", "classes: [ham, spam]"),
    ("bins: {area: [120, 80]}", "unsorted_bin_edges", "bins: {area: [80, 120]}"),
    ("bins: {area: [80, 80]}", "unsorted_bin_edges", "bins: {area: [80]}"),
    ("bins: {area: [500, 1,000, 2,500]}", "unsorted_bin_edges", "bins: {area: [500, 1000, 2500]}"),
    ("margin: 5", "missing_percent_sign", "margin: 5%"),
    ("margin: -0.05", "negative_margin", "margin: 5%"),
    ("margin:5%", "missing_space", "margin: 5%"),
    ("min_rows: 1,000", "ambiguous_number", "min_rows: 1000"),
    ("optional: ture", "invalid_choice", "optional: true"),
    ("task: clasification", "invalid_choice", "task: classification"),
    ("fixture: my-model", "invalid_fixture_name", "fixture: my_model"),
    ("columns: {y_tru: y_tru}", "unknown_role", "columns: {y_true: y_tru}"),
    ("warn: [f1 >= .6 per a and b]", "and_between_columns", 'warn: ["f1 >= .6 per a, b"]'),
]
# (file content, line number, error code)
INVALID_CONFIGS = [
    (CHECKS + 'date_format: "%d"', 3, "invalid_date_format"),
    (CHECKS + "date_format: DD/MM/YYYY", 3, "invalid_date_format"),
    (CHECKS + "encoding: base64", 3, "unknown_encoding"),
    (CHECKS + 'decimal: ";"', 3, "invalid_choice"),
    ("", 1, "no_checks"),
    ("# nothing\n", 1, "no_checks"),
    ("margin: 1%\nchecks:\n", 2, "no_checks"),
    ("checks: []\nwarn: []", 1, "no_checks"),
    ("- mae <= 1", 1, "expected_mapping"),
    (f"```yaml\n{CHECKS}```", 1, "markdown_fence"),
    (CHECKS + CHECKS, 3, "duplicate_key"),
    (CHECKS + "min_rows: 2\nMin-Rows: 3", 4, "duplicate_key"),
    (CHECKS + "---\n" + CHECKS, 4, "multiple_documents"),
    (CHECKS + "  -\n", 3, "expected_check"),
    (CHECKS + "  - margin: 5%", 3, "setting_among_checks"),
    ("checks:\n  - mae <= 1 where a != b\n    - mae does not regress", 3, "misaligned_list_item"),
    ("checks:\n  r2 >= 0.7\n  mae <= 1", 2, "multiple_comparisons"),
    ("checks: [mae <= 1,000,000]", 1, "check_split_by_comma"),
    ("checks:\n\t- mae <= 1", 2, "invalid_indentation"),
    ("checks:\n\xa0\xa0- mae <= 1", 2, "invalid_indentation"),
    ("checks:\n    - r2 >= 0\n  - mae <= 1", 3, "invalid_yaml"),
    (CHECKS.encode() + b"# Z\xfcrich", 3, "invalid_encoding"),
    ("# ééééééééééééééé\n" + CHECKS + "\x07", 4, "control_character"),
    (CHECKS + "  - f1 >= .5", 3, "metric_conflicts_with_task"),
    (CHECKS + "task: classification", 2, "metric_conflicts_with_task"),
    (CHECKS + "threshold: .5", 2, "metric_conflicts_with_task"),
    (CHECKS + "task: regression\npositive: a", 4, "setting_conflicts_with_task"),
    (CHECKS + "  - bias <= 1\n  - bias >= -1 per a", 3, "one_sided_bias"),
    (CHECKS + "fixture: a\nfile: b", 4, "conflicting_sources"),
    (CHECKS + "margin:", 3, "missing_value"),
    (CHECKS + "margin: [1%]", 3, "expected_scalar"),
    (CHECKS + "file: null", 3, "null_value"),
    (CHECKS + "file: !!python/name:os.getcwd", 3, "unquoted_indicator"),
    (CHECKS + "min_rows: 0", 3, "invalid_min_rows"),
    (CHECKS + "min_rows: 2.5", 3, "invalid_min_rows"),
    (CHECKS + "bins: 5", 3, "expected_mapping"),
    (CHECKS + "bins: {a: []}", 3, "no_bin_edges"),
    (CHECKS + "bins: {a: [0,5, 1,5]}", 3, "unsorted_bin_edges"),
    (CHECKS + "classes: [a, a]", 3, "invalid_classes"),
    (CHECKS + "columns: {price: y_true}", 3, "reversed_role_mapping"),
    (CHECKS + "columns: {sample_weight: [a, b]}", 3, "expected_one_column"),
    (CHECKS + "columns: {y_pred: y_true}", 3, "prediction_is_target"),
    (CHECKS + "columns: {y_pred: a, baseline_pred: a}", 3, "prediction_is_baseline"),
    (CHECKS + "models:\n  a: {checks: [mae <= 1]}", 1, "checks_outside_model"),
    ("models: {}", 1, "no_models"),
    ("models:\n  a: {checks: [mae <= 1]}\n  b:", 3, "no_checks"),
    ("models:\n  a: &a {checks: [mae <= 1]}\n  b: {<<: *a}", 3, "merge_key"),
    ("margin: x\nmodels:\n  a: {margin: 1%, checks: [mae <= 1]}", 1, "invalid_number"),
]


def parse_text(text):
    return parse_config(text if isinstance(text, bytes) else text.encode(), Path(FILE_NAME), FILE_NAME)


def catch_error(text):
    with pytest.raises(ModelQualityError) as caught:
        parse_text(text)
    return caught.value


def catch_check_error(text):
    with pytest.raises(CheckSyntaxError) as caught:
        parse_check(text, Path())
    return caught.value


def assert_corrected(template, invalid_line, code, corrected_line):
    error = catch_error(template.format(invalid_line))
    line_number = template.partition("{}")[0].count("\n") + 1
    assert (error.code, error.parameters) == (code, {"line": line_number, "corrected_line": corrected_line})
    assert parse_text(template.format(corrected_line)).models[0].checks


@pytest.mark.parametrize(("text", "code", "correction"), INVALID_CHECKS)
def test_invalid_check_has_code_and_correction(text, code, correction):
    error = catch_check_error(text)
    assert (error.code, error.correction) == (code, correction)


@pytest.mark.parametrize(("invalid_line", "code", "corrected_line"), CORRECTABLE_CHECKS)
def test_check_line_is_corrected(invalid_line, code, corrected_line):
    assert_corrected(CHECK_TEMPLATE, invalid_line, code, corrected_line)


@pytest.mark.parametrize(("invalid_line", "code", "corrected_line"), CORRECTABLE_SETTINGS)
def test_setting_line_is_corrected(invalid_line, code, corrected_line):
    assert_corrected(SETTING_TEMPLATE, invalid_line, code, corrected_line)


def test_key_and_model_name_are_corrected():
    assert_corrected("{}\n  - mae <= 1\n", "check:", "unknown_key", "checks:")
    assert_corrected("models:\n  {}\n    checks: [mae <= 1]\n", "../a/b:", "invalid_model_name", "a_b:")


@pytest.mark.parametrize("line", ['r2: ">= 0.7"', "r2: >= 0.7", "r2: {min: 0.7}", "r2: 0.7"])
def test_top_level_metric_key_is_corrected_to_a_check(line):
    error = catch_error(line)
    assert (error.code, error.parameters) == ("check_as_mapping", {"line": 1, "corrected_line": "- r2 >= 0.7"})


@pytest.mark.parametrize(("text", "line_number", "code"), INVALID_CONFIGS)
def test_invalid_config_has_code_and_line(text, line_number, code):
    error = catch_error(text)
    assert (error.code, error.parameters["line"]) == (code, line_number)


@pytest.mark.parametrize("text", ["version: 2\nmodels:\n  - name: orders", "owner: ops\nchecks:\n  - http: /health"])
def test_file_of_another_tool_gets_the_ignore_option(text):
    assert catch_error(text).details.endswith(f"--ignore={FILE_NAME}")


def test_invalid_check_does_not_get_the_ignore_option():
    assert "--ignore" not in str(catch_error("checks: [mape <= 10]"))


def test_terminal_escapes_are_escaped():
    error = catch_error('checks:\n  - "mae <= 1 \\e[31m\u202e\\n"')
    assert all(line.isprintable() for line in str(error).split("\n"))


def test_messages_match_snapshot(assert_snapshot):
    configs = [
        *(CHECK_TEMPLATE.format(line) for line, _, _ in CORRECTABLE_CHECKS),
        *(SETTING_TEMPLATE.format(line) for line, _, _ in CORRECTABLE_SETTINGS),
        *(text for text, _, _ in INVALID_CONFIGS),
    ]
    messages = [f"{text}\n  {catch_check_error(text)}" for text, _, _ in INVALID_CHECKS]
    text = "\n".join([*messages, *(str(catch_error(text)) for text in configs), ""])
    assert_snapshot(re.sub(r"(The metrics are mae, rmse, ).*", r"\1...", text))
