"""Users' own metrics."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

from pytest_modelquality import Predictions, evaluate, metric
from pytest_modelquality.metrics import registry
from tests.helpers import expect_error
from tests.metrics.examples import approx, bind_metric, build_evaluator

Y = np.array([10.0, 20, 30, 40, 50, 90])
DATA = {"y_true": Y, "y_pred": Y + np.array([1, -1, 1, -3, 3, 3]), "shop": list("aaabbb")}


@pytest.fixture
def _register_euro_error():
    @metric(better="lower")
    def euro_error(y_true, y_pred):
        """The mean absolute error in euros."""
        return np.abs(y_true - y_pred).mean()


def run_check(data, check, **settings):
    return evaluate(data, check, **settings).to_dict()["checks"][0]


@pytest.mark.usefixtures("_register_euro_error")
class TestEveryKindOfCheck:
    def test_fixed_threshold(self):
        assert evaluate(DATA, "euro_error <= 2").passed
        report = evaluate(DATA, "euro_error <= 1.9").to_dict()
        assert (report["checks"][0]["status"], report["checks"][0]["value"]) == ("failed", 2)
        assert report["checks"][0]["reading"] == "The mean absolute error in euros; lower is better."
        assert report["metrics"]["euro_error"]["low"] < 2 < report["metrics"]["euro_error"]["high"]

    def test_dummy(self):
        assert run_check(DATA, "euro_error <= dummy")["limit"] == pytest.approx(20)

    def test_baseline(self):
        check = run_check(DATA | {"baseline_pred": Y + 1}, "euro_error <= baseline + 50%")
        assert (check["status"], check["limit"]) == ("failed", 1.5)

    def test_scopes(self):
        failed = run_check(DATA, "euro_error <= 2 per shop")["failed_segments"]
        assert [(segment["segment"], segment["value"]) for segment in failed] == [("shop = b", 3)]
        assert run_check(DATA, "euro_error <= 2 where shop = a")["value"] == 1

    @pytest.mark.parametrize("scope", ["", "per shop", "anywhere"])
    @pytest.mark.parametrize(("factor", "passed"), [(1.01, True), (2, False)])
    def test_does_not_regress(self, scope, factor, passed):
        rng = np.random.default_rng(0)
        y, errors = rng.normal(size=(2, 400))
        data = {"y_true": y, "y_pred": y + factor * errors, "baseline_pred": y + errors, "shop": np.arange(400) % 2}
        assert evaluate(data, f"euro_error does not regress {scope}").passed is passed

    def test_batches(self):
        batches = ({role: values[start : start + 2] for role, values in DATA.items()} for start in (0, 2, 4))
        assert run_check(batches, "euro_error <= 1 per shop")["value"] == 3

    def test_limit_in_the_wrong_direction_is_rejected(self):
        with expect_error("reversed_limit", correction="euro_error <= 1"):
            evaluate(DATA, "euro_error >= 1")

    def test_weights_are_never_ignored(self):
        data = DATA | {"sample_weight": np.arange(1, 7)}
        check = run_check(data, "euro_error <= 100")
        assert (check["status"], check["value"]) == ("failed", None)
        estimate = build_evaluator(data, "regression").compute(bind_metric("euro_error"))
        assert estimate.get_reason(0).code == "missing_weight_parameter"


def test_higher_is_better_for_the_dummy_and_regression_checks():
    @metric(better="higher")
    def within_tolerance(y_true, y_pred):
        return np.mean(np.abs(y_true - y_pred) <= 10)

    assert run_check(DATA, "within_tolerance >= dummy")["limit"] == 0.5
    y = np.arange(200.0)
    assert not evaluate(
        {"y_true": y, "y_pred": y + y % 20, "baseline_pred": y}, "within_tolerance does not regress"
    ).passed
    assert evaluate({"y_true": y, "y_pred": y, "baseline_pred": y + y % 20}, "within_tolerance does not regress").passed


def test_the_function_stays_a_plain_function_and_may_be_renamed():
    def total(y_pred):
        return sum(y_pred)

    assert metric(better="lower", name="spend")(total) is total
    assert evaluate(DATA).metrics["Spend"] == 244


def test_parameters_come_from_the_check():
    received = []

    @metric(better="lower")
    def cost(y_pred, rows, *, region="x", strict=False, fee=0.5):
        received.append((rows, region, strict, fee))
        return fee

    assert run_check(DATA, "cost(rows=3, region=north, strict=true, fee=5%) <= 0")["value"] == 0.05
    assert received[0] == (3, "north", True, 0.05)
    assert type(received[0][0]) is int
    assert evaluate(DATA).metrics["cost(rows=1)"] == 0.5
    with expect_error("missing_parameter"):
        evaluate(DATA, "cost <= 1")
    with expect_error("unknown_parameter", correction="cost(rows=1, fee=1) <= 1"):
        evaluate(DATA, "cost(rows=1, feee=1) <= 1")


def test_weights_are_passed_and_are_ones_where_there_are_none():
    @metric(better="lower")
    def spend(y_pred, sample_weight):
        return y_pred @ sample_weight

    assert evaluate(DATA | {"sample_weight": [2, 0, 0, 0, 0, 1]}).metrics["spend"] == 115
    assert evaluate(DATA).metrics["spend"] == 244


def test_every_role_is_passed_with_its_original_values():
    received = {}

    @metric(better="lower")
    def record_roles(y_true, y_pred, y_score, row_id, baseline_pred, baseline_score=None):
        received.update(y_true=y_true, y_pred=y_pred, y_score=y_score, row_id=row_id, baseline_pred=baseline_pred)
        return baseline_score is None

    columns = {
        "y_true": ["ok", "fraud", "ok"],
        "y_pred": ["fraud", "fraud", "ok"],
        "y_score": [0.6, 0.9, 0.1],
        "row_id": ["c", "a", "b"],
        "baseline_pred": ["ok", "ok", "ok"],
    }
    assert evaluate(Predictions(**columns), positive="fraud").metrics["record_roles"] == 1
    assert {role: values.tolist() for role, values in received.items()} == columns


def test_roles_with_a_default_and_weights_are_optional():
    metric(better="lower", name="cost")(lambda y_pred, sample_weight, row_id=None: 0)
    definition = bind_metric("cost").definition
    assert (definition.required_roles, definition.optional_roles) == (("y_pred",), ("sample_weight", "row_id"))
    assert (definition.is_builtin, definition.task_family) == (False, None)


def test_text_labels_against_the_dummy_and_per_class():
    @metric(better="lower")
    def cost(y_true, y_pred):
        return np.where(y_true == "fraud", 10, 1) @ (y_true != y_pred)

    data = {"y_true": ["fraud"] + ["ok"] * 4, "y_pred": ["ok"] * 5}
    check = run_check(data, "cost <= dummy")
    assert (check["status"], check["value"], check["limit"]) == ("failed", 10, 4)
    assert [segment["segment"] for segment in run_check(data, "cost <= 0 per y_true")["failed_segments"]] == [
        "y_true = fraud"
    ]


def test_missing_role_is_reported():
    metric(better="lower", name="score_std")(lambda y_score: y_score.std())
    with expect_error("missing_role", role="y_score"):
        evaluate(DATA, "score_std <= 1")


@pytest.mark.parametrize("row_count", [6, 100_002])  # Large arrays are not copied on the way in.
def test_metric_receives_copies_of_the_arrays(row_count):
    @metric(better="lower")
    def overwrite_inputs(y_true, y_pred, sample_weight):
        y_pred[:] = y_true[:] = sample_weight[:] = 0
        return 0

    data = {"y_true": np.ones(row_count), "y_pred": np.full(row_count, 3.0), "sample_weight": np.ones(row_count)}
    report = evaluate(data, "overwrite_inputs <= 0", "median_ae <= 5")
    assert (report.metrics["median_ae"], report.metrics["mae"]) == (2, 2)
    assert [values.min() for values in data.values()] == [1, 3, 1]


@pytest.mark.parametrize("check", ["<= 1", "<= dummy", "<= 1 per shop", "does not regress"])
def test_exception_message_is_only_in_the_details(check):
    @metric(better="lower")
    def raising_metric(y_pred):
        raise KeyError("customer 4711")

    with expect_error("metric_raised", metric="raising_metric", exception_type="KeyError") as exception_info:
        evaluate(DATA | {"baseline_pred": Y}, f"raising_metric {check}")
    assert "4711" not in exception_info.value.summary
    assert exception_info.value.details == "'customer 4711'"


@pytest.mark.parametrize(
    ("result", "code", "parameters"),
    [
        (np.nan, "non_finite_metric_result", {"value": approx(np.nan)}),
        (np.ma.masked, "non_finite_metric_result", {"value": approx(np.nan)}),
        (-np.inf, "non_finite_metric_result", {"value": -np.inf}),
        (None, "non_scalar_metric_result", {"result_type": "NoneType"}),
        ("0", "non_scalar_metric_result", {"result_type": "str"}),
        (np.zeros(1), "non_scalar_metric_result", {"result_type": "ndarray"}),
        ((0, 1), "non_scalar_metric_result", {"result_type": "tuple"}),
        (np.complex128(1j), "non_scalar_metric_result", {"result_type": "complex128"}),
    ],
)
def test_anything_but_one_finite_number_is_an_error(result, code, parameters):
    metric(better="lower", name="invalid_metric")(lambda y_pred: result)
    with expect_error(code, metric="invalid_metric", **parameters):
        evaluate(DATA, "invalid_metric <= 1")


@pytest.mark.parametrize(
    "decorate", [metric, lambda f: metric()(f), lambda f: metric(better="low")(f), lambda f: metric("lower")(f)]
)
def test_the_direction_is_required(decorate):
    def cost(y_pred):
        return 0

    with expect_error("invalid_metric_direction"):
        decorate(cost)
    assert registry.find_metric("cost", Path()) is None


@pytest.mark.parametrize("function", [lambda y_pred: 0, partial(lambda y_pred, fee: 0, fee=1)])
def test_anonymous_function_requires_a_name(function):
    with expect_error("invalid_metric_name"):
        metric(better="lower")(function)


def test_a_function_that_reads_no_prediction_is_rejected():
    with expect_error("metric_without_predictions", metric="cost"):
        metric(better="lower", name="cost")(lambda actual, predicted: 0)


def test_projects_of_a_monorepo_each_get_their_own_definition(tmp_path):
    source = "from pytest_modelquality import metric\nmetric(better='{}', name='cost')(lambda y_pred: 0)"
    for directory, better in (("shop", "lower"), ("shop2", "higher")):
        exec(compile(source.format(better), str(tmp_path / directory / "tests" / "conftest.py"), "exec"))
    assert registry.find_metric("cost", tmp_path / "shop" / "metrics.yml").better == "lower"
    assert registry.find_metric("cost", tmp_path / "shop2" / "metrics.yml").better == "higher"
