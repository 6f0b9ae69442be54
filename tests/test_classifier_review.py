"""The example of docs/classifiers.md, from the first recording to a worse model."""

from tests.test_docs import ROOT, find_code_blocks

PAGE = ROOT / "docs" / "classifiers.md"


def test_review_passes_and_then_rejects_a_model_without_a_feature(pytester):
    conftest = "\n".join(find_code_blocks(PAGE, "python")[:2])
    pytester.makefile(".yml", metrics=find_code_blocks(PAGE, "yaml")[0] + "  - missed_debt does not regress\n")
    pytester.makeconftest(conftest)
    pytester.runpytest("--model-quality-update").assert_outcomes(passed=8, skipped=4)
    pytester.runpytest("--model-quality").assert_outcomes(passed=12)

    pytester.makeconftest(conftest.replace('"debt_ratio", "late_payments"]', '"late_payments"]'))
    result = pytester.runpytest("--model-quality")
    for check_id in ("gini_does_not_regress_anywhere", "negative_flip_rate", "psi", "missed_debt_does_not_regress"):
        result.stdout.fnmatch_lines([f"FAILED metrics.yml::{check_id}*"])
