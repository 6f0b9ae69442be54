"""The causes `feature` and `preprocessing`, from the baseline's predictions, `predict` and a baseline's features."""

import re

import numpy as np
import pytest

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.config.keywords import read_keywords
from tests.diagnostics.feature_examples import (
    BASELINE_PRED,
    CHECK,
    EXCHANGED_DISTRICTS,
    FEATURES,
    NOISE,
    ROW_COUNT,
    SHUFFLED_AREA,
    Y,
    build_classifier_predictions,
    build_predictions,
    predict_price,
)

NUMERIC_NAMES = ["area", "rooms", "age", "floor"]
ROTATED_COLUMNS = dict(zip(NUMERIC_NAMES, map(FEATURES.get, np.roll(NUMERIC_NAMES, 1)), strict=True))
# The served columns, the faulty feature, and the pattern from the predictions alone.
FAULTS = [
    ({"area": 0}, "area", "unused_feature"),
    ({"area": SHUFFLED_AREA}, "area", "unused_feature"),
    ({"area": FEATURES.area * 2.5}, "area", "scaled_effect"),
    ({"age": 60 - FEATURES.age}, "age", "reversed_effect"),
    ({"district": EXCHANGED_DISTRICTS}, "district", "exchanged_categories"),
    ({"district": "east"}, "district", "unused_feature"),
]
# The same, with the pattern from a comparison of the columns.
SERVED_FAULTS = [
    ({"area": 0}, "area", "constant_feature"),
    ({"area": np.nan}, "area", "missing_feature"),
    ({"area": SHUFFLED_AREA}, "area", "changed_feature"),
    ({"area": FEATURES.area / 10.7639}, "area", "scaled_feature"),
    ({"district": EXCHANGED_DISTRICTS}, "district", "changed_feature"),
    (ROTATED_COLUMNS, None, "moved_columns"),
    (FEATURES[NUMERIC_NAMES] * 3, None, "preprocessed_columns"),
]


def serve_fault(columns):
    return build_predictions(predict_price(FEATURES.assign(**columns)))


def compare_with_source(run, columns, pred=None):
    """Call `run` with the served features on both sides. `latency` changes harmlessly."""
    served = FEATURES.assign(**columns).assign(latency=FEATURES.latency[::-1].to_numpy())
    predictions = Predictions(Y, predict_price(served) if pred is None else pred, features=served)
    return run(predictions, CHECK, baseline=Predictions(Y, BASELINE_PRED, features=FEATURES))


@pytest.mark.parametrize(("columns", "feature", "code"), FAULTS)
def test_feature_is_named_from_predictions(diagnose, columns, feature, code):
    (cause,) = diagnose(serve_fault(columns), CHECK).causes
    assert (cause.kind, cause.feature, cause.pattern.code) == ("feature", feature, code)
    assert cause.counterfactual.repair.parameters["recovery"] > 0.9


def test_effect_factor_and_exchanged_categories_match_fault(diagnose):
    (scaled,) = diagnose(serve_fault({"area": FEATURES.area * 2.5}), CHECK).causes
    assert scaled.pattern.parameters["factor"] == pytest.approx(2.5, abs=0.01)
    (exchanged,) = diagnose(serve_fault({"district": EXCHANGED_DISTRICTS}), CHECK).causes
    assert sorted(exchanged.pattern.parameters["categories"]) == ["center", "west"]


def test_offset_from_zeroed_feature_is_its_symptom(diagnose):
    (cause,) = diagnose(serve_fault({"floor": 0}), CHECK).causes
    assert cause.feature == "floor"
    symptom = cause.pattern.parameters["symptom"].parameters["pattern"]
    assert symptom.parameters["offset"] == pytest.approx(6 * FEATURES.floor.mean(), rel=0.02)


def test_feature_whose_repair_recovers_too_little_is_observation(diagnose, monkeypatch):
    monkeypatch.setattr("pytest_modelquality.diagnostics.features.examination.LOW_RECOVERY", 0.999)
    causes, (_, observation) = diagnose(serve_fault({"area": SHUFFLED_AREA}), CHECK)
    assert (causes, observation.code) == ((), "partial_feature")


def test_json_names_feature():
    (cause,) = evaluate(serve_fault({"area": 0}), CHECK).to_dict()["causes"]
    assert (cause["kind"], cause["feature"]) == ("feature", "area")


@pytest.mark.parametrize("output_type", ["probabilities", "logits", "labels", "three classes"])
def test_feature_of_classifier_is_named(diagnose, output_type):
    predictions = build_classifier_predictions(FEATURES.assign(district="harbor"), output_type)
    check = "accuracy does not regress" if output_type == "labels" else "roc_auc does not regress"
    assert [cause.feature for cause in diagnose(predictions, check).causes] == ["district"]


def test_many_changed_features_are_change_in_preprocessing(diagnose):
    (cause,) = diagnose(serve_fault(ROTATED_COLUMNS), CHECK).causes
    assert (cause.kind, cause.feature) == ("preprocessing", None)


@pytest.mark.parametrize(
    ("pred", "kind"),
    [
        (BASELINE_PRED * 100, "units"),
        (BASELINE_PRED + 40, "bias"),
        (np.log(BASELINE_PRED), "log"),
        (BASELINE_PRED + 80 * (FEATURES.age > 50), "segment"),
        (np.roll(BASELINE_PRED, 1), "row_shift"),
    ],
)
def test_fault_in_predictions_is_not_blamed_on_feature(diagnose, pred, kind):
    assert diagnose(build_predictions(pred), CHECK).causes[0].kind == kind
    assert compare_with_source(diagnose, {}, pred).causes[0].kind == kind


def test_weaker_model_has_no_cause_and_harmless_change_is_observed(diagnose):
    pred = BASELINE_PRED + 20 * NOISE
    causes, observations = diagnose(build_predictions(pred), CHECK)
    assert (causes, [observation.code for observation in observations]) == ((), ["no_pattern"])
    causes, (_, observation) = compare_with_source(diagnose, {}, pred)
    assert (causes, observation.parameters["features"]) == ((), ("latency",))


def test_duplicate_features_are_listed_without_a_cause(diagnose):
    features = FEATURES.assign(area_copy=FEATURES.area)
    causes, observations = diagnose(build_predictions(predict_price(FEATURES.assign(area=100)), features), CHECK)
    assert (causes, observations[1].code) == ((), "suspect_features")
    assert set(observations[1].parameters["features"]) == {"area", "area_copy"}


@pytest.mark.parametrize(
    ("transform", "code"),
    [(np.zeros_like, "predict_ignores_feature"), (lambda area: area * 2.5, "predict_isolates_feature")],
)
def test_predict_separates_correlated_features(diagnose, transform, code):
    def predict(rows):
        assert rows.dtypes.equals(features.dtypes)
        call_sizes.append(len(rows))
        return predict_price(rows.assign(area=transform(rows.area)))

    call_sizes, features = [], FEATURES.assign(plot=FEATURES.area + 3 * NOISE)
    (cause,) = diagnose(build_predictions(predict(features), features, predict), CHECK).causes
    assert (cause.feature, cause.evidence.code) == ("area", code)
    assert len(call_sizes) <= 10
    assert max(call_sizes) <= 2048


@pytest.mark.parametrize("predict", [lambda rows: 1 / 0, lambda rows: np.zeros(len(rows))])
def test_unusable_predict_leaves_evidence_from_predictions(diagnose, predict):
    predictions = build_predictions(predict_price(FEATURES.assign(area=0)), predict=predict)
    (cause,) = diagnose(predictions, CHECK).causes
    assert (cause.feature, cause.evidence) == ("area", None)


@pytest.mark.parametrize(("columns", "feature", "code"), SERVED_FAULTS)
def test_changed_column_of_baseline_source_is_named(diagnose, columns, feature, code):
    (cause,) = compare_with_source(diagnose, columns).causes
    assert (cause.feature, cause.pattern.code) == (feature, code)
    if code == "scaled_feature":
        assert cause.pattern.parameters["factor"] == pytest.approx(1 / 10.7639)


def test_feature_is_found_among_hundreds(diagnose):
    features = np.random.default_rng(0).normal(size=(ROW_COUNT, 300))
    baseline_pred = features[:, 290:] @ np.linspace(10, 4, 10)
    pred = baseline_pred - 10 * features[:, 290]
    predictions = Predictions(baseline_pred + NOISE, pred, baseline_pred=baseline_pred, features=features)
    assert [cause.feature for cause in diagnose(predictions, CHECK).causes] == ["x290"]


@pytest.mark.parametrize("feature", ["area", "district"])
def test_plot_shows_both_models_against_feature(tmp_path, feature):
    predictions = serve_fault({feature: FEATURES[feature][0]})
    plot = run_model(read_keywords([CHECK], {}, tmp_path), predictions, options=RunOptions(plots=True)).result.plots[
        "plots"
    ][0]
    assert (plot["title"], plot["shows_cause"]) == (f"Mean prediction by {feature}", True)
    if feature == "district":
        expected = {name: BASELINE_PRED[FEATURES.district == name].mean() for name in FEATURES.district.unique()}
        assert {bar["label"]: bar["markers"]["baseline"] for bar in plot["bars"]} == pytest.approx(expected)
    else:
        slopes = {series["label"]: np.polyfit(series["x"], series["y"], 1)[0] for series in plot["series"]}
        assert slopes["baseline"] - slopes["model"] == pytest.approx(2, abs=0.001)


@pytest.mark.parametrize("seed", range(24))
def test_degenerate_features_give_finite_text(tmp_path, seed):
    rng = np.random.default_rng(seed)
    row_count, scale = rng.choice([30, 200]), rng.choice([1, 1e300, 1e-300])
    x = rng.normal(size=row_count)
    columns = {
        "x": x * rng.choice([1, 1e307, 1e-307]),
        "missing": np.where(x > rng.choice([-9, 0]), np.nan, x),
        "infinite": rng.choice([np.inf, -np.inf, 0], row_count),
        "lists": [[1]] * row_count,
        "ids": [f"id{index}" for index in range(row_count)],
        "date": np.datetime64("2026-01-01") + (x * 20).astype(int).astype("timedelta64[D]"),
    }
    served = {name: np.roll(values, 1, axis=0) if rng.random() < 0.3 else values for name, values in columns.items()}
    pred = [np.zeros(row_count), np.abs(x), np.roll(x, 40) * 1e6, np.sign(x)][seed % 4]
    y, weight = (x + rng.normal(0, 0.1, row_count)) * scale, rng.exponential(size=row_count) ** 4 if seed % 3 else None
    run = run_model(
        read_keywords([CHECK], {}, tmp_path),
        Predictions(y, pred * scale, sample_weight=weight, features=served),
        options=RunOptions(plots=True),
        baseline_source=Predictions(y, x * scale, features=columns),
    )
    assert run.result.diagnosis.causes or run.result.diagnosis.observations
    assert not re.search(r"\bnan\b|about -?inf", str(run.result.diagnosis))


def test_messages_match_snapshot(assert_snapshot):
    def predict(rows):
        return predict_price(rows.assign(area=100))

    reports = [evaluate(serve_fault(columns), CHECK) for columns, *_ in [*FAULTS[1:5], (ROTATED_COLUMNS,)]]
    reports += [compare_with_source(evaluate, columns) for columns, *_ in SERVED_FAULTS]
    reports.append(evaluate(build_predictions(predict(FEATURES), predict=predict), CHECK))
    reports.append(evaluate(build_predictions(predict(FEATURES), FEATURES.assign(copy=FEATURES.area)), CHECK))
    reports.append(compare_with_source(evaluate, {}, BASELINE_PRED + 20 * NOISE + 12))
    lines = []
    for diagnosis in (report.result.diagnosis for report in reports):
        lines += [f"{cause.kind}: {cause.text}\n  {cause.evidence}\n  {cause.hint}" for cause in diagnosis.causes]
        lines += diagnosis.observations
    assert_snapshot("\n".join(lines) + "\n")
