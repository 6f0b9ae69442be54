"""Narrow floats compare with a threshold or a scope's value as they do in NumPy."""

import math
import operator

import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import Predictions, evaluate
from tests.data.helpers import INTERFACES, convert_frame

OPERATORS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_narrow_floats_give_the_numpy_result(interface, dtype, tmp_path):
    rng = np.random.default_rng(0)
    values, y_true = (rng.integers(0, 11, 200) / 10).astype(dtype), rng.integers(0, 2, 200)
    scores = pd.DataFrame({"y_true": y_true, "y_score": values})
    for threshold in (0.1, 0.7, 0.9):
        report = evaluate(convert_frame(scores, interface, tmp_path), "accuracy >= 0", threshold=threshold)
        assert report.metrics["accuracy"] == np.mean((values >= threshold) == y_true)
    errors = rng.uniform(size=200)
    targets = pd.DataFrame({"y_true": values, "y_pred": values + errors})
    conditions = [(symbol, value) for symbol in OPERATORS for value in (0.1, 0.7)]
    checks = [f"mae <= 1 where y_true {symbol} {value}" for symbol, value in conditions]
    results = evaluate(convert_frame(targets, interface, tmp_path), *checks).to_dict()["checks"]
    expected = [errors[OPERATORS[symbol](values, value)].mean() for symbol, value in conditions]
    assert [result["value"] for result in results] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_any_threshold_gives_the_numpy_labels(dtype):
    for threshold in np.random.default_rng(0).uniform(size=30).tolist():
        nearest = np.array([threshold], dtype)
        scores = np.concatenate([np.nextafter(nearest, -1), nearest, np.nextafter(nearest, 2)])
        for y_score in (scores, np.column_stack([1 - scores, scores]), {"1": scores, "0": 1 - scores}):
            report = evaluate(Predictions(scores >= threshold, y_score=y_score), threshold=threshold)
            assert report.metrics["accuracy"] == 1


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_any_literal_selects_the_numpy_rows(dtype):
    for literal in [300.25, *np.random.default_rng(0).uniform(1, 9, 5).tolist()]:
        nearest = np.array([literal], dtype)
        y_true = np.concatenate([np.nextafter(nearest, -1), nearest, np.nextafter(nearest, 1000)])
        errors = np.array([1.0, 2.0, 4.0])
        checks = [f"mae <= 9 where y_true {symbol} {literal}" for symbol in OPERATORS]
        results = evaluate((y_true, y_true + errors), *checks).to_dict()["checks"]
        expected = [errors[compare(y_true, literal)].mean() for compare in OPERATORS.values()]
        assert [result["value"] for result in results] == pytest.approx(expected)


def test_float64_mixed_with_float32_batches_keeps_its_precision():
    batches = [Predictions([1], y_score=np.float32([0.7])), Predictions([0], y_score=[0.699999999])]
    assert evaluate(iter(batches), threshold=0.7).metrics["accuracy"] == 1


def test_float32_value_on_a_bin_edge_is_in_the_upper_bin():
    y_true = np.float32([0.5, 0.7])
    report = evaluate((y_true, y_true + np.float32([0, 2])), "mae <= 1.5 per y_true", bins={"y_true": [0.7]})
    assert not report.passed
    assert [segment["segment"] for segment in report.to_dict()["checks"][0]["failed_segments"]] == ["y_true >= 0.7"]


def test_stored_float32_predictions_match_a_scope(pytester):
    pytester.makeconftest("""
        import numpy as np
        import pytest

        @pytest.fixture
        def predictions():
            return np.float32([0.2, 0.9] * 20), np.float32([0.1, 0.7] * 20)
    """)
    config = "keep_predictions: true\nchecks:\n  - mae <= 0.2\n"
    pytester.makefile(".yml", metrics=config)
    assert pytester.runpytest("--model-quality-update").ret == 0
    pytester.makefile(".yml", metrics=f"{config}  - mae <= 0.11 where baseline_pred <= 0.1\n")
    pytester.runpytest("--model-quality").assert_outcomes(passed=2)


class BFloat16Tensor:
    """The part of PyTorch's interface that is used to read a bfloat16 tensor."""

    dtype = "torch.bfloat16"

    def __init__(self, values):
        self._values = np.float32(values)
        self.shape = self._values.shape

    def detach(self):
        return self

    cpu = float = detach

    def is_floating_point(self):
        return True

    def element_size(self):
        return 2

    def numpy(self):
        return self._values


def test_bfloat16_compares_as_in_pytorch():
    scores = BFloat16Tensor([0.6953125, 0.69921875])  # The second is the nearest to 0.7.
    predictions = Predictions([0, 1], y_score=scores, features={"x": scores})
    checks = "accuracy >= 1", "recall >= 1 where y_score >= 0.7", "recall >= 1 where x = 0.7"
    assert evaluate(predictions, *checks, threshold=0.7).passed


def round_to_bfloat16(number):
    """Round to 8 significant bits, with ties to even."""
    mantissa, exponent = math.frexp(number)
    return math.ldexp(round(mantissa * 256), exponent - 8)


def build_bfloat16_predictions(values, errors, column):
    """Return predictions with the given `errors`, in which `column` holds `values` as bfloat16."""
    tensor, y_true, y_pred = BFloat16Tensor(values), np.array(values), np.add(values, errors)
    return {
        "y_true": Predictions(tensor, y_pred),
        "y_pred": Predictions(y_pred, tensor),
        "x": Predictions(y_true, y_pred, features={"x": tensor}),
        "x0": Predictions(y_true, y_pred, features=BFloat16Tensor(y_true[:, None])),
    }[column]


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("column", ["y_true", "y_pred", "x", "x0"])
@pytest.mark.parametrize("literal", [0.3125, 0.69921875, 0.7, 0.12345, 1.0078125, 300.5])
def test_bfloat16_column_matches_any_literal_in_where_and_bins(literal, column, is_streamed):
    nearest = round_to_bfloat16(literal)
    step = 2.0 ** (math.frexp(nearest)[1] - 8)
    values, errors = np.array([nearest - step, nearest, nearest + step]), np.array([1.0, 2.0, 4.0])
    if is_streamed:
        data = (build_bfloat16_predictions(values[part], errors[part], column) for part in (slice(1), slice(1, 3)))
    else:
        data = build_bfloat16_predictions(values, errors, column)
    checks = [f"mae <= 9 where {column} {symbol} {literal}" for symbol in OPERATORS]
    report = evaluate(data, *checks, f"mae <= 0 per {column}", bins={column: [literal]})
    *filtered, binned = report.to_dict()["checks"]
    expected = [errors[compare(values, nearest)].mean() for compare in OPERATORS.values()]
    assert [result["value"] for result in filtered] == pytest.approx(expected)
    assert sorted(segment["value"] for segment in binned["failed_segments"]) == pytest.approx([1, 3])
