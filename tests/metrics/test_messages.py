"""A snapshot of the text of interpretations and of undefined reasons."""

from pytest_modelquality import evaluate
from pytest_modelquality.reasons import Reason
from pytest_modelquality.reporting.interpretations import interpret_metric
from pytest_modelquality.reporting.undefined_reasons import SUMMARY_TEMPLATES, format_undefined_reason
from tests.metrics.examples import bind_metric, build_evaluator, make_example
from tests.metrics.references import CORE_METRICS, format_example_key

PRICES = {"y_true": [100, 200, 300, 400], "y_pred": [110, 190, 330, 410]}
FRAUD = {"y_true": ["fraud"] * 4 + ["ok"] * 6, "y_pred": ["fraud"] + ["ok"] * 7 + ["fraud"] * 2}
SCORED_FRAUD = FRAUD | {"y_score": [1, 0, 0, 0] + [0.5] * 6}
REGRESSION_CHECKS = [
    (PRICES, "mae <= 1"),
    (PRICES, "mse <= 1"),
    (PRICES, "abs_bias <= 1"),
    (PRICES, "r2 >= 0.99"),
    (([-100, -300], [-110, -290]), "mae <= 1"),
    (([-10, 30], [-12, 32]), "mae <= 1"),
    (([1, 2, 3], [3, 2, 1]), "r2 >= 0"),
    (([1, 2, 3], [11, 12, 13]), "r2 >= 0"),
    ((range(100), [*range(99), 1000]), "rmse <= 1"),
    (([1, 2, 3, 4, 5], [7, 7, 7, 9, 9]), "spearman >= 0.9"),
]
CLASSIFICATION_CHECKS = [
    (FRAUD, "recall >= 0.9"),
    (FRAUD, "precision >= 0.9"),
    (FRAUD, "specificity >= 0.9"),
    (FRAUD, "accuracy >= 0.9"),
    (FRAUD, "recall(average=macro) >= 0.9"),
    (FRAUD, "fbeta(beta=2) >= 0.9"),
    (FRAUD | {"sample_weight": [7] + [1] * 9}, "recall >= 0.9"),
    (SCORED_FRAUD, "log_loss <= 1"),
    (SCORED_FRAUD, "roc_auc >= 0.9"),
    (SCORED_FRAUD, "recall_at(fpr=0.1) >= 0.9"),
]


def iter_default_interpretations():
    for task, example_name in (("regression", "near one"), ("classification", "multiclass")):
        evaluator = build_evaluator(make_example(example_name), task)
        for metric in CORE_METRICS:
            if metric.task_family in (task, None):
                key = format_example_key(metric)
                yield f"{key}: {interpret_metric(evaluator, bind_metric(key)).text}"


def iter_check_interpretations(checks, **settings):
    for data, check in checks:
        yield f"{check}: {evaluate(data, check, **settings).to_dict()['checks'][0]['reading']}"


def iter_reason_texts():
    reasons = [Reason(code, {"role": "y_true", "k": 2.0, "class_label": "fraud"}) for code in SUMMARY_TEMPLATES]
    reasons += [
        Reason("zero_target", {"row_count": 1}),
        Reason("log_target_domain", {"row_count": 5, "examples": ((0, -1.0), (7, -2.5))}),
        Reason("class_never_predicted", {"class_label": "{k}"}),
    ]
    for reason in reasons:
        text = format_undefined_reason(reason)
        yield f"{reason.code}: {text.summary}" + (f" | {text.details}" if text.details else "")


def test_messages_match_the_snapshot(assert_snapshot):
    sections = [
        iter_default_interpretations(),
        iter_check_interpretations(REGRESSION_CHECKS),
        iter_check_interpretations(CLASSIFICATION_CHECKS, positive="fraud"),
        iter_reason_texts(),
    ]
    assert_snapshot("\n\n".join(map("\n".join, sections)) + "\n")
