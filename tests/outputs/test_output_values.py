"""Values, dummies and standard errors against scikit-learn and closed forms."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from pytest_modelquality import ModelQualityError, Predictions, evaluate, metric
from tests.outputs.matrices import generate_labels, generate_outputs

REGRESSION_REFERENCES = {
    "mae": reference.mean_absolute_error,
    "mse": reference.mean_squared_error,
    "rmse": reference.root_mean_squared_error,
    "mape": reference.mean_absolute_percentage_error,
    "msle": reference.mean_squared_log_error,
    "rmsle": reference.root_mean_squared_log_error,
    "median_ae": reference.median_absolute_error,
    "r2": reference.r2_score,
    "explained_variance": reference.explained_variance_score,
    "quantile_loss(q=0.8)": partial(reference.mean_pinball_loss, alpha=0.8),
    "d2_absolute_error": reference.d2_absolute_error_score,
    "d2_pinball(q=0.5)": reference.d2_pinball_score,
}
AVERAGES = ("macro", "micro", "weighted", "samples")
LABEL_REFERENCES = {
    "precision(": reference.precision_score,
    "recall(": reference.recall_score,
    "f1(": reference.f1_score,
    "fbeta(beta=2, ": partial(reference.fbeta_score, beta=2),
    "jaccard(": reference.jaccard_score,
}
parametrize_seeds = pytest.mark.parametrize("seed", range(6))


def draw_weights(seed, row_count):
    return np.random.default_rng(seed).exponential(size=row_count) if seed % 2 else None


def get_check(*arguments, **settings):
    return evaluate(*arguments, **settings).result.checks[0]


@parametrize_seeds
def test_regression_metrics_equal_scikit_learn(seed):
    y, pred, _ = generate_outputs(seed, 40 + 13 * seed)
    weight = draw_weights(seed, len(y))
    values = evaluate(Predictions(y, pred, sample_weight=weight)).metrics
    for name, compute_reference in REGRESSION_REFERENCES.items():
        assert values[name] == pytest.approx(compute_reference(y, pred, sample_weight=weight), rel=1e-9), name


@pytest.mark.parametrize(("row_count", "output_count"), [(70_001, 3), (150, 1500)])
def test_sums_span_several_blocks(row_count, output_count):
    rng = np.random.default_rng(0)
    y = rng.normal(np.arange(output_count), size=(row_count, output_count))
    pred = y + rng.normal(size=y.shape)
    values = evaluate((y, pred)).metrics
    assert values["r2"] == pytest.approx(reference.r2_score(y, pred), rel=1e-9, abs=1e-12)
    assert values["max_error"] == pytest.approx(np.abs(pred - y).max(axis=0).mean(), rel=1e-9)


@parametrize_seeds
def test_label_metrics_equal_scikit_learn(seed):
    y, score, _ = generate_labels(seed, 80 + 13 * seed, 2 + seed)
    pred, weight = (score >= 0.5).astype(int), draw_weights(seed, len(y))
    values = evaluate(Predictions(y, y_score=score, sample_weight=weight), task="multilabel").metrics
    for (prefix, compute_reference), average in product(LABEL_REFERENCES.items(), AVERAGES):
        expected = compute_reference(y, pred, average=average, sample_weight=weight, zero_division=0)
        assert values[f"{prefix}average={average})"] == pytest.approx(expected, rel=1e-9), (prefix, average)
    assert values["f1"] == values["f1(average=macro)"]
    assert values["f1(average=worst)"] == pytest.approx(
        reference.f1_score(y, pred, average=None, sample_weight=weight).min()
    )
    assert values["accuracy"] == pytest.approx(reference.accuracy_score(y, pred, sample_weight=weight), rel=1e-9)
    assert values["hamming_loss"] == pytest.approx(reference.hamming_loss(y, pred, sample_weight=weight), rel=1e-9)
    expected_losses = [reference.log_loss(*columns, sample_weight=weight) for columns in zip(y.T, score.T, strict=True)]
    assert values["log_loss"] == pytest.approx(np.mean(expected_losses), rel=1e-9)


@pytest.mark.filterwarnings("ignore:No positive class found")
@pytest.mark.parametrize("seed", range(4))
def test_curve_metrics_equal_scikit_learn(seed):
    y, score, _ = generate_labels(seed, 60, 4)
    score, weight = score.round(1), draw_weights(seed, len(y))  # With ties.
    values = evaluate(Predictions(y, y_score=score, sample_weight=weight), task="multilabel").metrics
    for average in AVERAGES:
        expected = reference.average_precision_score(y, score, average=average, sample_weight=weight)
        assert values[f"average_precision(average={average})"] == pytest.approx(expected, rel=1e-9)
    with pytest.raises(ModelQualityError, match="no label or every label"):
        values["roc_auc(average=samples)"]
    row_mask = np.ptp(y, axis=1) > 0
    y, score, weight = y[row_mask], score[row_mask], None if weight is None else weight[row_mask]
    values = evaluate(Predictions(y, y_score=score, sample_weight=weight), task="multilabel").metrics
    for average in AVERAGES:
        expected = reference.roc_auc_score(y, score, average=average, sample_weight=weight)
        assert values[f"roc_auc(average={average})"] == pytest.approx(expected, rel=1e-9)


def test_label_without_positives_counts_only_if_it_is_predicted():
    y, pred = np.array([[1, 0, 0], [1, 0, 0], [0, 0, 0]]), np.array([[1, 0, 1], [0, 0, 0], [0, 0, 0]])
    values = evaluate((y, pred), task="multilabel").metrics
    assert (values["recall"], values["precision"], values["f1"]) == pytest.approx((1 / 2, 1 / 2, 1 / 3))


def test_undefined_value_names_its_output():
    y, pred, _ = generate_outputs()
    y[:, 1] = 5
    assert "for output 1, y_true is constant" in get_check((y, pred), "r2 >= 0").summary
    y, score, _ = generate_labels()
    predictions = Predictions(y, y_score=score * [1, 0.1, 1, 1], classes=list("abcd"))
    for check in ("precision >= 0", "precision >= 0 per label"):
        assert "the model never predicts b" in get_check(predictions, check, task="multilabel").summary


@pytest.mark.parametrize("average", AVERAGES)
def test_segments_have_the_values_of_their_rows(average):
    y, score, _ = generate_labels()
    group = np.arange(len(y)) % 3
    predictions = Predictions(y, y_score=score, features={"group": group})
    check = get_check(predictions, f"f1(average={average}) >= 1 per group where label != 2", task="multilabel")
    assert len(check.failed_segments.items) == 3
    for segment in check.failed_segments.items:
        cells = np.ix_(group == int(segment.label[-1]), [0, 1, 3])
        expected = reference.f1_score(y[cells], score[cells] >= 0.5, average=average, zero_division=0)
        assert (segment.value, segment.row_count) == (pytest.approx(expected, rel=1e-9), 100)


def test_scopes_count_input_rows():
    y, pred, _ = generate_outputs(row_count=40)
    predictions = Predictions(y, pred, features={"group": ["small"] * 4 + ["large"] * 36})
    result = evaluate(
        predictions, "mae <= 0 per group", "mae <= 0 where y_true > 100", "mae <= 0 per output", min_rows=10
    ).result
    assert result.row_count == 40
    assert [(item.label, item.row_count) for item in result.checks[0].unevaluated_segments.items] == [
        ("group = small", 4)
    ]
    assert result.checks[1].row_count == 40
    assert {item.row_count for item in result.checks[2].failed_segments.items} == {40}


def test_reductions_take_outputs_as_groups_and_average_over_them():
    y, pred, _ = generate_outputs()
    group, errors = np.arange(len(y)) % 2, np.abs(pred - y)
    predictions = Predictions(y, pred, features={"group": group})
    by_output, by_group = evaluate(
        predictions, "difference(mae, by=output) <= 0", "difference(mae, by=group) <= 0"
    ).result.checks
    assert by_output.value == pytest.approx(np.ptp(errors.mean(axis=0)))
    assert by_group.value == pytest.approx(abs(errors[::2].mean() - errors[1::2].mean()))
    assert by_output.low < by_output.value < by_output.high


def test_users_metric_is_called_per_output():
    @metric(better="lower")
    def largest_relative_error(y_true, y_pred):
        assert y_true.shape == y_pred.shape == (len(y_true),)
        return np.abs(y_pred - y_true).max() / y_true.mean()

    y, pred, _ = generate_outputs()
    check = get_check((y, pred), "largest_relative_error <= 0")
    assert check.value == pytest.approx((np.abs(pred - y).max(axis=0) / y.mean(axis=0)).mean())


def test_dummy_of_a_regression_is_one_constant_per_output():
    y, pred, _ = generate_outputs()
    assert get_check((y, pred), "rmse <= dummy").limit == pytest.approx(y.std(axis=0).mean())
    assert get_check((y, pred), "mae <= dummy").limit == pytest.approx(np.abs(y - np.median(y, axis=0)).mean())


@pytest.mark.parametrize(
    ("name", "compute_reference"),
    [
        *(
            (f"f1(average={average})", partial(reference.f1_score, average=average, zero_division=0))
            for average in AVERAGES
        ),
        ("accuracy", reference.accuracy_score),
    ],
)
def test_dummy_of_labels_is_the_best_constant_set(name, compute_reference):
    y, score, _ = generate_labels()
    expected = max(compute_reference(y, np.tile(labels, (len(y), 1))) for labels in product((0, 1), repeat=4))
    assert get_check(Predictions(y, y_score=score), f"{name} >= dummy", task="multilabel").limit == pytest.approx(
        expected
    )


def test_dummy_of_pooled_scores_is_each_labels_frequency():
    y, score, _ = generate_labels()
    check = get_check(Predictions(y, y_score=score), "roc_auc(average=micro) >= dummy", task="multilabel")
    assert check.limit == pytest.approx(
        reference.roc_auc_score(y, np.tile(y.mean(axis=0), (len(y), 1)), average="micro")
    )


@pytest.mark.parametrize("cluster_size", [1, 5])
def test_interval_treats_the_outputs_of_a_row_as_one_unit(cluster_size):
    y, pred, _ = generate_outputs()
    pred = y + (pred - y)[:, :1] * [1, 2, 3]  # Perfectly correlated errors.
    clusters = np.arange(len(y)) // cluster_size if cluster_size > 1 else None
    check = get_check(Predictions(y, pred, cluster_id=clusters), "bias <= 0", "bias >= -1")
    unit_errors = (pred - y).reshape(-1, 3 * cluster_size).mean(axis=1)
    expected = stats.ttest_1samp(unit_errors, 0).confidence_interval()
    assert (check.low, check.high) == pytest.approx(tuple(expected), rel=1e-5)


@pytest.mark.parametrize("name", [*(f"f1(average={average})" for average in AVERAGES), "accuracy", "roc_auc"])
def test_interval_of_labels_matches_the_spread_between_samples(name):
    values = [
        evaluate(Predictions(y, y_score=score), task="multilabel").metrics[name]
        for y, score, _ in map(generate_labels, range(100))
    ]
    samples = (Predictions(y, y_score=score) for y, score, _ in map(generate_labels, range(5)))
    checks = [get_check(predictions, f"{name} >= 0", task="multilabel") for predictions in samples]
    assert np.mean([check.high - check.low for check in checks]) / 3.92 == pytest.approx(np.std(values), rel=0.3)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_row_order_changes_no_value_or_interval(task):
    y, output, _ = generate_outputs() if task == "regression" else generate_labels()
    role, order = "y_pred" if task == "regression" else "y_score", np.random.default_rng(0).permutation(len(y))
    expected, actual = (
        [
            (value.value, value.low, value.high)
            for value in evaluate({"y_true": y[rows], role: output[rows]}, task=task).result.metrics
        ]
        for rows in (slice(None), order)
    )
    np.testing.assert_allclose(np.array(actual, float), np.array(expected, float), rtol=1e-6)
