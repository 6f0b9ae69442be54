"""Patterns that a merely weaker model also shows are observations, and no causes."""

import numpy as np
import pytest

from pytest_modelquality import Predictions
from pytest_modelquality.diagnostics.features import examination
from pytest_modelquality.diagnostics.features.attribution import Attribution
from tests.diagnostics.feature_examples import (
    BASELINE_PRED,
    CHECK,
    FEATURES,
    NOISE,
    Y,
    build_predictions,
    predict_price,
)


@pytest.mark.parametrize(("other_effects_slope", "expected_features"), [(1, ["floor"]), (0.5, [])])
def test_lost_effect_is_a_cause_only_if_other_effects_are_intact(diagnose, other_effects_slope, expected_features):
    effects = predict_price(FEATURES.assign(floor=FEATURES.floor.mean())) - BASELINE_PRED.mean()
    pred = BASELINE_PRED.mean() + other_effects_slope * effects + 25 * NOISE
    causes, observations = diagnose(build_predictions(pred), CHECK)
    assert [cause.feature for cause in causes] == expected_features
    assert causes or "floor" in observations[1].parameters["features"]


def test_changed_column_with_negligible_share_of_the_difference_is_no_cause(diagnose):
    served = FEATURES.assign(latency=np.where(np.arange(len(Y)) % 20, FEATURES.latency, 1))
    center = BASELINE_PRED.mean()
    pred = center + 0.6 * (BASELINE_PRED - center) + 12 * NOISE + 4 * (served.latency.to_numpy() - 1)
    baseline = Predictions(Y, BASELINE_PRED, features=FEATURES)
    causes, _ = diagnose(Predictions(Y, pred, features=served), CHECK, baseline=baseline)
    assert "feature" not in [cause.kind for cause in causes]


@pytest.mark.parametrize(
    ("check", "fault_probability", "is_cause"),
    [(CHECK, 0.7, True), (CHECK, 0.5, False), ("mae <= 30 per district", 0.5, True)],
)
def test_segment_must_be_more_probable_than_a_weaker_model(diagnose, monkeypatch, check, fault_probability, is_cause):
    def compute_attribution(effects, _):
        zeros = np.zeros(len(effects.names))
        return Attribution(zeros, zeros, preprocessing=0, output_fault=fault_probability)

    monkeypatch.setattr(examination, "compute_attribution", compute_attribution)
    pred = BASELINE_PRED + 60 * NOISE * (FEATURES.district == "east").to_numpy()
    causes, observations = diagnose(build_predictions(pred), check)
    assert [cause.kind for cause in causes] == ["segment"] * is_cause
    assert ("weaker_model_pattern" in [observation.code for observation in observations]) != is_cause
