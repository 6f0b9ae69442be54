"""`predict` and the metrics that call it. tests/metrics/families/ has their reference values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression

from pytest_modelquality import ModelQualityError, Predictions, evaluate

MONOTONIC = "monotonic_violation_rate(increasing=area)"


def make_frame(row_count=400):
    rng = np.random.default_rng(0)
    area, city = rng.uniform(20, 200, row_count).astype(np.float32), rng.choice(["Ames", "Boone"], row_count)
    return pd.DataFrame({"area": area, "rooms": rng.integers(1, 5, row_count, np.int16), "city": city})


def predict_price(table):
    """In Boone alone, the price falls above an area of 150."""
    area, rooms, city = (np.asarray(table[name]) for name in ("area", "rooms", "city"))
    return np.where((city == "Boone") & (area > 150), 300 - area, area).astype(float) + rooms


def make_predictions(frame, predict=predict_price, **roles):
    y_pred = predict_price(frame)
    return Predictions(y_pred + np.sin(y_pred), y_pred, features=frame, predict=predict, **roles)


TABLE_BUILDERS = {
    "pandas": lambda frame: frame.astype({"city": "category"}).set_index(frame.index[::-1]),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame),
    "mapping": lambda frame: {name: values.to_numpy() for name, values in frame.items()},
    "structured": lambda frame: np.array(
        frame.to_records(index=False, column_dtypes={"city": "U5"}).tolist(),
        [("area", "f4"), ("rooms", "i2"), ("city", "U5")],
    ),
}


@pytest.mark.parametrize("library", TABLE_BUILDERS)
def test_predict_receives_the_callers_table_type_and_dtypes(library):
    frame, calls = make_frame(), []
    table = TABLE_BUILDERS[library](frame)

    def describe_table(rows):
        return type(rows), [str(getattr(rows[name], "dtype", None) or rows[name].type) for name in frame]

    def predict(rows):
        calls.append(describe_table(rows))
        return predict_price(rows)

    checks = f"{MONOTONIC} <= 0", "invariance_violation_rate(feature=city) <= 0"
    metrics = evaluate(make_predictions(table, predict), *checks).metrics
    assert metrics[MONOTONIC] == pytest.approx((frame.city == "Boone").mean())
    assert metrics["invariance_violation_rate(feature=city)"] == pytest.approx((frame.area > 150).mean())
    assert calls == [describe_table(table)] * 3
    assert np.array_equal(predict_price(table), predict_price(frame))


@pytest.mark.parametrize("convert", [np.array, np.ndarray.tolist, pd.DataFrame])
def test_matrix_importance_is_close_to_scikit_learns(convert):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(1500, 2))
    y = matrix @ [2, 0.5] + rng.normal(size=1500)
    model = LinearRegression().fit(matrix, y)
    growth = permutation_importance(
        model, matrix, y, scoring="neg_mean_absolute_error", random_state=0
    ).importances_mean
    report = evaluate(Predictions(y, model.predict(matrix), features=convert(matrix)), predict=model.predict)
    names = ("0", "1") if convert is pd.DataFrame else ("x0", "x1")
    actual = [report.metrics[f"permutation_importance(feature={name})"] for name in names]
    assert actual == pytest.approx(growth / report.metrics["mae"], abs=0.04)


@pytest.mark.parametrize("convert", [np.array, np.ndarray.tolist, pd.Series, pl.Series])
def test_single_feature_column(convert):
    x = np.linspace(-1, 2, 20)
    predictions = Predictions(x, x**2, features=convert(x), predict=np.square)
    assert evaluate(predictions).metrics["monotonic_violation_rate(increasing=x0)"] == 1


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, dict])
def test_frame_with_roles_passes_only_its_features(convert):
    frame = make_frame()

    def predict(rows):
        assert list(getattr(rows, "columns", rows)) == list(frame)
        return predict_price(rows)

    table = convert(frame.assign(y_true=1.0, y_pred=predict_price(frame)))
    assert evaluate(table, f"{MONOTONIC} <= 0 where city = Ames", predict=predict).passed


def test_counterexample_is_from_the_failing_segment_and_holds():
    frame = make_frame()
    check = evaluate(make_predictions(frame), f"{MONOTONIC} <= 0 per city").result.checks[0]
    assert [(segment.label, segment.value) for segment in check.failed_segments.items] == [("city = Boone", 1)]
    words = check.details.rstrip(".").replace(",", "").split()
    row_index, *areas = (float(words[index]) for index in (4, 8, 10))
    rows = frame.iloc[[int(row_index)] * 2].assign(area=areas)
    assert areas[0] < areas[1]
    assert predict_price(rows) == pytest.approx([float(words[-3]), float(words[-1])], rel=1e-3)
    assert float(words[-3]) > float(words[-1])


def test_narrow_violation_is_found_in_a_feature_with_many_values():
    x = np.arange(2000.0)[:, None]

    def predict(rows):
        return np.where(rows[:, 0] == 777, -1000, rows[:, 0])

    assert not evaluate(
        Predictions(x[:, 0], predict(x), features=x, predict=predict), "monotonic_violation_rate(increasing=x0) <= 0"
    )


def test_sample_is_bounded_independent_of_row_order_and_covers_rare_segments():
    frame, call_sizes = make_frame(60_000), []
    frame.loc[:29, "rooms"] = 9

    def predict(rows):
        call_sizes.append(len(rows))
        return predict_price(rows)

    checks = f"{MONOTONIC} <= 0", f"{MONOTONIC} <= 0 where rooms = 9"
    overall, rare = evaluate(make_predictions(frame, predict), *checks).result.checks
    assert overall.low < (frame.city == "Boone").mean() < overall.high
    assert overall.high - overall.low == pytest.approx(2 * 1.96 * (0.25 / 2000) ** 0.5, rel=0.02)
    assert rare.value == pytest.approx((frame.city[:30] == "Boone").mean())
    assert sum(call_sizes) < 70_000
    assert len(call_sizes) <= 5
    assert evaluate(make_predictions(frame[::-1])).metrics[MONOTONIC] == overall.value


def test_predict_is_not_called_by_checks_that_do_not_need_it():
    calls = []
    assert evaluate(make_predictions(make_frame(), calls.append), "mae <= 2").result.passed
    assert calls == []


def test_classifier_function_may_return_labels_or_reordered_scores():
    frame = make_frame()[["area", "rooms"]]
    y = np.where(frame.area + 30 * np.sin(frame.area) > 100, "large", "small")
    model = LogisticRegression().fit(frame, y)
    predictions = Predictions(y, y_score=model.predict_proba(frame)[:, 0], features=frame)
    for predict in (model.predict, model.predict_proba, lambda rows: model.predict_proba(rows)[:, ::-1]):
        metrics = evaluate(predictions, predict=predict, positive="large").metrics
        assert (metrics[MONOTONIC], metrics["monotonic_violation_rate(decreasing=area)"]) == (0, 1)


def raise_key_error(rows):
    raise KeyError("secret")


@pytest.mark.parametrize(
    ("predict", "code"),
    [
        (raise_key_error, "predict_raised"),
        (lambda rows: pytest.skip("no model"), "predict_raised"),
        (lambda rows: predict_price(rows) * 1.01, "predict_mismatch"),
        (lambda rows: np.ones((len(rows), 2)), "predict_mismatch"),
        (lambda rows: predict_price(rows)[:-1], "predict_length_mismatch"),
        (lambda rows: None, "not_a_column"),
        (lambda rows: predict_price(rows) * (np.nan if len(rows) > 400 else 1), "missing_values"),
        (LinearRegression(), "predict_not_callable"),
    ],
)
def test_faulty_function_is_an_error(predict, code):
    with pytest.raises(ModelQualityError) as error:
        evaluate(make_predictions(make_frame(), predict), f"{MONOTONIC} <= 100%")
    assert error.value.code == code
    assert "predict" in error.value.summary
    assert "secret" not in error.value.summary


@pytest.mark.parametrize(
    ("check", "code"),
    [
        (f"{MONOTONIC} does not regress", "model_check_with_reference"),
        (f"{MONOTONIC} <= baseline", "model_check_with_reference"),
        ("permutation_importance(feature=aera) >= 1%", "unknown_column"),
    ],
)
def test_invalid_check_is_an_error(check, code):
    with pytest.raises(ModelQualityError) as error:
        evaluate(make_predictions(make_frame()), check)
    assert error.value.code == code


@pytest.mark.parametrize(
    ("source", "metric", "code"),
    [
        (make_predictions(make_frame(), None), MONOTONIC, "no_predict"),
        (iter([make_predictions(make_frame())]), MONOTONIC, "no_predict"),
        (make_predictions(make_frame()), "monotonic_violation_rate(increasing=city)", "unordered_feature"),
        (make_predictions(make_frame().assign(rooms=2)), "invariance_violation_rate(feature=rooms)", "constant_column"),
    ],
)
def test_check_that_cannot_vary_the_feature_fails(source, metric, code):
    report = evaluate(source, f"{metric} <= 100%")
    assert not report.passed
    with pytest.raises(ModelQualityError) as error:
        report.metrics[metric]
    assert error.value.code == code


@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_plugin_shows_the_counterexample_outside_markdown_only(pytester, options):
    pytester.makeconftest(
        """
        import numpy as np, pytest
        from pytest_modelquality import Predictions

        @pytest.fixture
        def predictions():
            x = np.array([[1111.0], [2222.0], [3333.0]])
            return Predictions([-1111, -2222, -3000], -x[:, 0], features=x, predict=lambda rows: -rows[:, 0])
        """
    )
    pytester.makefile(".yml", metrics="checks:\n- mae <= 200\n- monotonic_violation_rate(increasing=x0) <= 0")
    result = pytester.runpytest_subprocess("--model-quality-report=report.md", *options)
    result.assert_outcomes(passed=1, failed=1)
    assert "changing x0 from 1111 to 3333" in " ".join(result.stdout.str().split())
    assert "1111" not in (pytester.path / "report.md").read_text()
