"""Users' metrics that read columns, state a range, or have the name of a built-in."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import evaluate, metric
from pytest_modelquality.baselines.serialization import deserialize_baselines
from pytest_modelquality.metrics import registry
from tests.helpers import expect_error
from tests.metrics.examples import approx

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "y_true": RNG.integers(0, 2, 300),
        "y_pred": RNG.integers(0, 2, 300),
        "age_group": RNG.choice(["young", "old"], 300),
        "amount": RNG.integers(1, 9, 300) / 2,
        "region": np.arange(300) % 3,
    }
)
PRICES = {"y_true": np.arange(100.0, 140), "y_pred": np.arange(100.0, 140) + np.resize([5, -3], 40)}


@pytest.fixture
def _register_young_amount():
    @metric(better="lower")
    def young_amount(y_pred, age_group, amount):
        return np.mean(y_pred * amount * (age_group == "young"))


def write_csv(directory):
    FRAME.to_csv(path := directory / "predictions.csv", index=False)
    return path


SOURCES = {
    "file": write_csv,
    "batches": lambda _: (FRAME[start : start + 70] for start in range(0, 300, 70)),
    "dask": lambda _: dd.from_pandas(FRAME, npartitions=3),
    "shuffled": lambda _: FRAME.sample(frac=1, random_state=0),
}


@pytest.mark.usefixtures("_register_young_amount")
@pytest.mark.parametrize("source_name", SOURCES)
def test_columns_give_the_same_values_and_intervals_from_every_source(source_name, tmp_path):
    checks = ("young_amount <= 0.1", "young_amount <= 0.1 per region")
    result = evaluate(SOURCES[source_name](tmp_path), *checks).result
    amounts = FRAME.y_pred * FRAME.amount * (FRAME.age_group == "young")
    assert [check.value for check in result.checks] == approx(
        [amounts.mean(), amounts.groupby(FRAME.region).mean().max()]
    )
    expected = evaluate(FRAME, *checks).result.checks[0]
    assert (result.checks[0].low, result.checks[0].high) == approx((expected.low, expected.high))
    assert not any("failed" in note for note in result.notes)


@pytest.mark.usefixtures("_register_young_amount")
def test_an_argument_takes_precedence_over_a_column():
    expected = (2 * FRAME.y_pred * (FRAME.age_group == "young")).mean()
    assert evaluate(FRAME).metrics["young_amount(amount=2)"] == approx(expected)


def test_a_default_takes_precedence_over_a_column():
    metric(better="lower", name="fee")(lambda y_pred, amount=7: amount)
    assert evaluate(FRAME).metrics["fee"] == 7


@pytest.mark.usefixtures("_register_young_amount")
def test_a_parameter_without_argument_or_column_is_an_error():
    with expect_error("missing_parameter"):
        evaluate(FRAME.drop(columns="amount"), "young_amount <= 1")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([True, False], np.array([True, False])),
        (["a", None], np.array(["a", None], object)),
        (pd.Categorical([3, 1]), np.array([3, 1])),
        (np.array([0.5, np.nan]), np.array([0.5, np.nan])),
        (pd.to_datetime(["2024-05-01", None]), np.array(["2024-05-01", "NaT"], "datetime64[us]")),
    ],
)
def test_a_column_is_a_copy_with_its_own_type(values, expected):
    @metric(better="lower")
    def probe(y_pred, feature):
        np.testing.assert_array_equal(feature, expected, strict=True)
        feature[0] = feature[1]
        return 0

    assert evaluate({"y_true": [1.5, 2], "y_pred": [1.5, 2], "feature": values}, "probe <= 0", "probe <= dummy")


def test_range_bounds_limits_results_and_intervals():
    metric(better="higher", name="percent_right", range=(0, 100))(
        lambda y_true, y_pred: 100 * np.mean(y_true == y_pred)
    )
    data = {"y_true": [0, 1] * 20, "y_pred": [1, 1] + [0, 1] * 19}
    assert evaluate(data, "percent_right >= 99").result.checks[0].high <= 100
    regression = evaluate(data | {"baseline_pred": data["y_pred"]}, "percent_right does not regress").result.checks[0]
    assert regression.limit == approx(100 - 2.5 * 1.05)
    with expect_error("limit_out_of_range"):
        evaluate(data, "percent_right >= 101")
    metric(better="lower", name="excess", range=(0, 1))(lambda y_pred: 1.5)
    with expect_error("metric_result_out_of_range"):
        evaluate(data, "excess <= 1")


@pytest.mark.parametrize("value_range", [(1, 0), (0, 0), (0, np.nan), (0, None), 1, "01", (0, 1, 2)])
def test_an_invalid_range_is_an_error(value_range):
    with expect_error("invalid_metric_range"):
        metric(better="lower", name="cost", range=value_range)(lambda y_pred: 0)


@pytest.mark.parametrize(
    "name", ["mae", "MAE", "mase", "ks", "gini", "ndcg", "fpr", "psi", "ratio", "mean", "coverage"]
)
def test_a_users_metric_takes_precedence(name):
    metric(better="lower", name=name)(lambda y_pred: 1000)
    report = evaluate(PRICES, f"{name} <= 1000")
    assert report.metrics[name] == 1000
    assert [value.value for value in report.result.metrics if value.name.casefold() == name.casefold()] == [1000]
    assert any("your own metric" in note for note in report.result.notes) == bool(registry.find_builtin(name))


def test_internal_uses_keep_the_built_in():
    data, checks = PRICES | {"baseline_pred": PRICES["y_pred"]}, ("bias does not regress", "rmse <= 1")
    expected = evaluate(data, *checks).result.checks
    metric(better="lower", name="mae")(lambda y_pred: 1000)
    assert evaluate(data, *checks, "mae <= 1000").result.checks[:2] == expected


def test_another_project_keeps_the_built_in(tmp_path):
    source = "from pytest_modelquality import metric\nmetric(better='lower', name='mae')(lambda y_pred: 0)"
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "metrics.yml").touch()
    exec(compile(source, str(tmp_path / "shop" / "tests" / "conftest.py"), "exec"))
    assert not registry.find_metric("mae", tmp_path / "shop" / "metrics.yml").is_builtin
    assert registry.find_metric("mae", tmp_path / "shop2" / "metrics.yml").is_builtin
    assert registry.find_metric("mae", tmp_path / "metrics.yml").is_builtin


def test_format_1_values_under_later_built_in_names_are_users():
    document = json.loads((Path(__file__).parents[1] / "baselines/format-1/metrics.baseline.json").read_bytes())
    stored_values = document["models"]["spam"]["metrics"]
    expected_keys = {*stored_values, "custom:fpr(cutoff=1)", "cost"}
    stored_values |= {"fpr(cutoff=1)": 0.5, "cost": 1}
    baselines = deserialize_baselines(json.dumps(document).encode(), "metrics.baseline.json")
    assert [set(baseline.metrics) for key, baseline in baselines.items() if key.name == "spam"] == [expected_keys]
