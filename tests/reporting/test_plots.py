"""The data of the plots."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import trapezoid
from sklearn import metrics

from pytest_modelquality import Predictions
from pytest_modelquality.aggregation.sampling import sample_rows
from pytest_modelquality.application.model_runner import run_model
from pytest_modelquality.baselines.provider import BaselineProvider
from pytest_modelquality.config.checks import Condition
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.diagnostics.findings import Finding, Findings
from pytest_modelquality.diagnostics.inputs import DiagnosticInputs
from pytest_modelquality.reporting.html_report import render_html
from pytest_modelquality.reporting.plots import build_plot_data
from pytest_modelquality.results import CauseKind, RunResult

RNG = np.random.default_rng(0)
ROW_COUNT = 800
Y = RNG.lognormal(5, 0.4, ROW_COUNT)
PRED = Y + RNG.normal(0, 8, ROW_COUNT)
REGIONS = RNG.choice(["north", "south", "east", "west"], ROW_COUNT)
WEIGHTS = RNG.integers(1, 5, ROW_COUNT)
SCORES = RNG.beta(0.5, 1, ROW_COUNT)
LABELS = (RNG.random(ROW_COUNT) < SCORES).astype(int)
ROW_INDICES = np.arange(ROW_COUNT)
SIZES = ROW_INDICES / ROW_COUNT
IS_EAST = REGIONS == "east"
EAST_CONDITION = Condition("region", "=", "east")


def index_by_title(plot_set):
    """Assert that `plot_set` is plain JSON, and return the first plot of each title, in order."""
    assert json.loads(json.dumps(plot_set, allow_nan=False)) == plot_set
    assert "np." not in repr(plot_set)
    plots = {}
    for plot in plot_set["plots"]:
        plots.setdefault(plot["title"], plot)
    return plots


@pytest.fixture
def build_plots(evaluate_with_plots):
    return lambda predictions, *checks: index_by_title(evaluate_with_plots(predictions, *checks).plots)


def build_plots_for_cause(finding, predictions, check, **settings):
    """Plot a given cause, so that a test covers how it is drawn and not how it is detected."""
    config = read_keywords((check,), settings, Path.cwd())
    run = run_model(config, predictions)
    sample = sample_rows(run.evaluators.batch)
    inputs = DiagnosticInputs(config, run.outcomes, run.evaluators, sample, BaselineProvider())
    return index_by_title(build_plot_data(inputs, Findings((finding,))))


def get_series(plot, **attributes):
    (series,) = (series for series in plot["series"] if attributes.items() <= series.items())
    return series


def test_passing_model_plots_all_its_rows(build_plots):
    plots = build_plots((Y, PRED), "mae <= 99")
    assert not any(plot["shows_cause"] or plot["is_sampled"] for plot in plots.values())
    points = get_series(plots["Predicted against true"], mark="points")
    assert sorted(points["x"]) == pytest.approx(sorted(Y), abs=0.01)
    assert sorted(points["y"]) == pytest.approx(sorted(PRED), abs=0.01)
    assert sorted(get_series(plots["Residuals"], mark="points")["y"]) == pytest.approx(sorted(PRED - Y), abs=0.01)
    largest_errors = np.abs(get_series(plots["Residuals"], mark="rings")["y"])
    assert largest_errors == pytest.approx(sorted(np.abs(PRED - Y), reverse=True)[:5], abs=0.01)


def test_error_histogram_is_weighted(build_plots):
    plots = build_plots(Predictions(Y, PRED, sample_weight=WEIGHTS))
    histogram = get_series(plots["Distribution of errors"], mark="area")
    expected = np.histogram(np.repeat(PRED - Y, WEIGHTS), histogram["x"])[0] / WEIGHTS.sum()
    assert histogram["y"] == pytest.approx(expected, abs=0.003)


def test_bars_match_segments_of_check(build_plots):
    pred = PRED + 30 * IS_EAST
    plot = build_plots(Predictions(Y, pred, features={"region": REGIONS}), "mae <= 10 per region")["mae by region"]
    assert [bar["label"] for bar in plot["bars"]] == ["east", "north", "south", "west"]
    assert [bar["status"] for bar in plot["bars"]] == ["failed", None, None, None]
    for bar in plot["bars"]:
        row_mask = bar["label"] == REGIONS
        assert (bar["row_count"], bar["markers"]) == (row_mask.sum(), {"limit": 10})
        assert bar["value"] == pytest.approx(np.abs(pred - Y)[row_mask].mean())


def test_only_worst_of_many_segments_are_plotted(build_plots):
    shops = ROW_INDICES % 100
    plot = build_plots(Predictions(Y, Y + shops, features={"shop": shops}), "mae <= 97.5 per shop")["mae by shop"]
    assert [bar["label"] for bar in plot["bars"]] == [str(shop) for shop in range(99, 91, -1)]
    assert "8 of 100" in plot["caption"]


@pytest.mark.parametrize(
    ("values", "settings", "expected_labels"),
    [
        (["a", "a and size b", None], {}, ["a", '"a and size b"', "is missing"]),
        ([0.5, 1.5, 2.5], {"bins": {"size": [1, 2]}}, ["< 1", ">= 1 and < 2", ">= 2"]),
    ],
)
def test_bar_labels_omit_column_name_and_preserve_values(evaluate_with_plots, values, settings, expected_labels):
    predictions = Predictions([1.0, 2.0, 3.0], [2.0, 3.0, 4.0], features={"size": values})
    plots = index_by_title(evaluate_with_plots(predictions, "mae <= 9 per size", **settings).plots)
    assert [bar["label"] for bar in plots["mae by size"]["bars"]] == expected_labels


def test_most_informative_feature_is_plotted_without_a_scope(build_plots):
    features = {
        "id": [f"r{index}" for index in ROW_INDICES],
        "noise": ROW_INDICES % 15,
        "region": REGIONS,
        "constant": [1] * ROW_COUNT,
    }
    assert "mae by region" in build_plots(Predictions(Y, PRED + 30 * IS_EAST, features=features))
    assert "mae by y_true" in build_plots((Y, PRED))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_classifier_plots_match_scikit_learn(build_plots, weights):
    predictions = Predictions(LABELS, y_score=SCORES, baseline_score=SCORES.round(1), sample_weight=weights)
    plots, pred = build_plots(predictions, "f1 >= 0.1"), SCORES >= 0.5
    assert plots["Confusion matrix"]["counts"] == metrics.confusion_matrix(LABELS, pred, sample_weight=weights).tolist()
    area_functions = {"ROC curve": metrics.roc_auc_score, "Precision and recall": metrics.average_precision_score}
    for role, scores in (("model", SCORES), ("baseline", SCORES.round(1))):
        for title, compute_area in area_functions.items():
            curve, expected_area = (
                get_series(plots[title], role=role),
                compute_area(LABELS, scores, sample_weight=weights),
            )
            assert trapezoid(curve["y"], curve["x"]) == pytest.approx(expected_area, abs=0.002)
    point = get_series(plots["Precision and recall"], mark="diamond")
    assert point["x"] == pytest.approx([metrics.recall_score(LABELS, pred, sample_weight=weights)], abs=1e-4)
    assert point["y"] == pytest.approx([metrics.precision_score(LABELS, pred, sample_weight=weights)], abs=1e-4)


def test_calibration_curve_shows_observed_frequencies(build_plots):
    labels = [1] * 10 + [0] * 90 + [1] * 60 + [0] * 40
    curve = get_series(build_plots(Predictions(labels, y_score=[0.2] * 100 + [0.9] * 100))["Calibration"], role="model")
    assert (curve["x"], curve["y"]) == ([0.2, 0.9], [0.1, 0.6])


def test_logits_have_no_confusion_matrix_or_calibration_curve(build_plots):
    plots = build_plots(Predictions(LABELS, y_score=SCORES * 8 - 4), "roc_auc >= 0.5")
    assert list(plots) == ["ROC curve", "Precision and recall", "Scores by true class"]


def test_most_confused_of_many_classes_are_plotted(build_plots):
    y = np.arange(600) % 30
    matrix = build_plots((y, np.where(y == 21, 25, y)), "accuracy >= 0.5")["Confusion matrix"]
    labels, counts = matrix["labels"], np.array(matrix["counts"])
    assert (len(labels), labels[-1], counts.sum()) == (8, "all others", 600)
    assert counts[labels.index("21"), labels.index("25")] == 20


def test_curves_are_sampled_and_confusion_matrix_is_exact_on_large_data(build_plots):
    labels, scores = np.tile(LABELS, 100), np.tile(SCORES, 100)
    plots = build_plots(Predictions(labels, y_score=scores), "f1 >= 0.1")
    assert (plots["ROC curve"]["is_sampled"], plots["Confusion matrix"]["is_sampled"]) == (True, False)
    assert plots["Confusion matrix"]["counts"] == metrics.confusion_matrix(labels, scores >= 0.5).tolist()
    curve = get_series(plots["ROC curve"], role="model")
    assert trapezoid(curve["y"], curve["x"]) == pytest.approx(metrics.roc_auc_score(labels, scores), abs=0.01)
    assert len(json.dumps(plots)) < 50_000


@pytest.mark.parametrize(
    ("kind", "transform"),
    [
        (CauseKind.BIAS, lambda y: y + 50),
        (CauseKind.UNITS, lambda y: y * 1000),
        (CauseKind.SIGN, lambda y: -y),
        (CauseKind.SHRUNK, lambda y: y / 2 + 80),
        (CauseKind.STANDARDIZED, lambda y: (y - 160) / 60),
        (CauseKind.CONSTANT, lambda y: y * 0 + 100),
        (CauseKind.LOG, np.log),
    ],
)
def test_cause_line_follows_transformed_predictions(kind, transform):
    plot, *_ = build_plots_for_cause(Finding(kind), (Y, transform(Y)), "mae <= 1").values()
    line = get_series(plot, role="cause")
    assert (plot["title"], plot["shows_cause"]) == ("Predicted against true", True)
    assert line["y"] == pytest.approx(transform(np.array(line["x"])), rel=0.01)


def test_cause_within_row_filter_is_fitted_on_those_rows():
    finding = Finding(CauseKind.BIAS, row_filter=(EAST_CONDITION,))
    predictions = Predictions(Y, Y + 50 * IS_EAST, features={"region": REGIONS})
    plots = build_plots_for_cause(finding, predictions, "mae <= 1 where region = east")
    line = get_series(plots["Predicted against true"], mark="line", role="cause")
    assert np.subtract(line["y"], line["x"]) == pytest.approx([50, 50], abs=0.02)


def test_clipping_bound_is_highlighted():
    plots = build_plots_for_cause(Finding(CauseKind.CLIPPED), (Y, PRED.clip(None, 200)), "mae <= 1")
    assert get_series(plots["Predicted against true"], role="cause")["y"] == [200, 200]


def test_outliers_are_highlighted():
    pred = np.where(ROW_INDICES < 7, 9000, PRED + 200 * (ROW_INDICES < 12))
    plots = build_plots_for_cause(Finding(CauseKind.OUTLIERS), (Y, pred), "mae <= 1")
    assert get_series(plots["Predicted against true"], role="cause")["y"] == [9000] * 7


@pytest.mark.parametrize(
    ("condition", "row_mask", "expected_label"),
    [
        (EAST_CONDITION, IS_EAST, "east"),
        (Condition("size", ">=", "0.75"), SIZES >= 0.75, ">= 0.75"),
        (Condition("region", "in", None, ("east", "west")), IS_EAST | (REGIONS == "west"), "in (east, west)"),
    ],
)
@pytest.mark.parametrize("scope", ["", "anywhere"])
def test_segment_rows_and_bar_are_highlighted(condition, row_mask, expected_label, scope):
    predictions = Predictions(Y, Y + 50 * row_mask, features={"region": REGIONS, "size": SIZES})
    plots = build_plots_for_cause(Finding(CauseKind.SEGMENT, segment=(condition,)), predictions, f"mae <= 1 {scope}")
    assert get_series(plots["Residuals"], role="cause")["y"] == [50] * row_mask.sum()
    bars = plots[f"mae by {condition.column}"]["bars"]
    assert [(bar["label"], bar["value"]) for bar in bars if bar["is_cause"]] == [(expected_label, pytest.approx(50))]


@pytest.mark.parametrize("shift", [-1, 12])
@pytest.mark.parametrize("output_kind", ["regression", "scores", "labels", "baseline scores"])
def test_row_shift_is_highlighted(output_kind, shift):
    predictions, check = {
        "regression": ((Y, np.roll(PRED, shift)), "mae <= 1"),
        "scores": (Predictions(LABELS, y_score=np.roll(SCORES, shift)), "roc_auc >= 0.8"),
        "baseline scores": (Predictions(LABELS, np.roll(LABELS, shift), baseline_score=SCORES), "accuracy >= 0.8"),
        "labels": ((REGIONS, np.roll(REGIONS, shift)), "accuracy >= 0.8"),
    }[output_kind]
    plot, *_ = build_plots_for_cause(Finding(CauseKind.ROW_SHIFT), predictions, check).values()
    assert get_series(plot, role="cause")["x"] == [-shift]


def test_only_swapped_labels_are_highlighted():
    y = np.repeat(["a", "b", "c", "rare", "rarer"], [50, 50, 50, 5, 3])
    pred = np.repeat(["b", "a", "c", "c", "a"], [50, 50, 50, 5, 3])
    plots = build_plots_for_cause(Finding(CauseKind.LABEL_SWAP), (y, pred), "accuracy >= 0.9")
    assert plots["Confusion matrix"]["highlighted_cells"] == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("predictions", "settings"),
    [
        (Predictions(LABELS, y_score=SCORES), {"threshold": 0.9}),
        (Predictions(LABELS, (SCORES >= 0.9).astype(int), y_score=SCORES), {}),
    ],
    ids=["configured", "inferred"],
)
def test_threshold_is_highlighted(predictions, settings):
    plots = build_plots_for_cause(Finding(CauseKind.THRESHOLD), predictions, "recall >= 0.9", **settings)
    assert get_series(plots["Scores by true class"], role="cause")["x"] == pytest.approx([0.9, 0.9], abs=0.01)


def test_calibration_curve_comes_first_for_miscalibration():
    predictions = Predictions(LABELS, y_score=SCORES**0.2)
    plot, *_ = build_plots_for_cause(Finding(CauseKind.MISCALIBRATED), predictions, "ece <= 0.05").values()
    assert (plot["title"], plot["shows_cause"]) == ("Calibration", True)


def test_detected_cause_is_highlighted_in_page(evaluate_with_plots):
    html = render_html(RunResult((evaluate_with_plots((Y, PRED + 50), "mae <= 10"),)))
    assert 'Predicted against true <span class="tag">likely cause' in html
    assert f"offset of +{np.mean(PRED + 50 - Y):.1f}<" in html
