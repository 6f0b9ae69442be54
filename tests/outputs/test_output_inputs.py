"""The accepted forms of matrices, and the errors for the others."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics as reference

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from tests.outputs.matrices import OUTPUT_NAMES, generate_labels, generate_outputs

Y, PRED, _ = generate_outputs()
LABELS, SCORE, _ = generate_labels()
ONE_HOT = np.eye(4, dtype=int)[SCORE.argmax(axis=1)]
PROBABILITIES = (SCORE + LABELS) / (SCORE + LABELS).sum(axis=1, keepdims=True)


def to_frame(values, names=OUTPUT_NAMES):
    return pd.DataFrame(values, columns=list(names))


def get_segment_values(report):
    return [{item.label: item.value for item in check.failed_segments.items} for check in report.result.checks]


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        pl.from_pandas,
        pa.table,
        lambda frame: frame.to_dict("list"),
    ],
    ids=["pandas", "polars", "arrow", "dict"],
)
def test_frames_pair_by_column_name(convert):
    report = evaluate(
        (convert(to_frame(Y).iloc[:, ::-1]), convert(to_frame(PRED).iloc[:, [1, 2, 0]])), "mae <= 0 per output"
    )
    expected = reference.mean_absolute_error(Y, PRED, multioutput="raw_values")
    assert get_segment_values(report) == [
        pytest.approx({f"output = {name}": value for name, value in zip(OUTPUT_NAMES, expected, strict=True)})
    ]


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda values: pd.Series(list(values)),
        pl.Series,
        lambda values: pa.array(values.tolist()),
    ],
)
def test_unnamed_columns_pair_by_position(convert):
    expected = pytest.approx(reference.mean_absolute_error(Y, PRED))
    assert evaluate((convert(Y), convert(PRED))).metrics["mae"] == expected
    assert evaluate((to_frame(Y, "cab"), convert(PRED))).metrics["mae"] == expected


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_array,
        sparse.coo_matrix,
        sparse.lil_array,
        lambda values: values.astype(bool),
        lambda values: values.astype(float),
    ],
)
def test_indicators_of_any_type(convert):
    pred = (SCORE >= 0.5).astype(int)
    expected = reference.f1_score(LABELS, pred, average="macro")
    assert evaluate((convert(LABELS), convert(pred)), task="multilabel").metrics["f1"] == pytest.approx(expected)


def test_scores_may_be_one_array_per_label():
    scores = [np.column_stack([1 - column, column]) for column in SCORE.T]
    report = evaluate(Predictions(LABELS, y_score=scores), task="multilabel")
    assert report.metrics["roc_auc"] == pytest.approx(reference.roc_auc_score(LABELS, SCORE))


def test_threshold_and_classes_apply_to_every_label():
    report = evaluate(
        Predictions(LABELS, y_score=SCORE),
        "recall >= 1 per label",
        task="multilabel",
        threshold=0.8,
        classes=list("dcba"),
    )
    expected = reference.recall_score(LABELS, SCORE >= 0.8, average=None)
    assert get_segment_values(report) == [
        pytest.approx({f"label = {name}": value for name, value in zip("dcba", expected, strict=True)})
    ]


@pytest.mark.parametrize("task", ["regression", "multilabel"])
@pytest.mark.parametrize("source", ["batches", "csv", "parquet", "jsonl", "dask"])
def test_batches_files_and_dask_equal_memory(task, source, tmp_path):
    y, output, role, key = (
        (Y, PRED, "y_pred", "output") if task == "regression" else (LABELS[:, :3], SCORE[:, :3], "y_score", "label")
    )
    frame = to_frame(y).join(to_frame(output).add_prefix("p_")).assign(group=np.arange(len(y)) % 3)
    checks = [f"{'mae <= 0' if task == 'regression' else 'f1 >= 1'} per {column}" for column in (key, "group")]
    settings = {"task": task, "columns": {"y_true": OUTPUT_NAMES, role: [f"p_{name}" for name in OUTPUT_NAMES]}}
    data = tmp_path / f"predictions.{source}"
    match source:
        case "batches":
            data = (frame[start : start + 7] for start in range(0, len(frame) + 7, 7))
        case "dask":
            data = dd.from_pandas(frame, npartitions=3)
        case "jsonl":
            frame.to_json(data, orient="records", lines=True, double_precision=15)
        case _:
            getattr(frame, f"to_{source}")(data, index=False)
    expected = get_segment_values(evaluate(frame, *checks, **settings))
    assert list(map(len, expected)) == [3, 3]
    assert get_segment_values(evaluate(data, *checks, **settings)) == [
        pytest.approx(values, rel=1e-9) for values in expected
    ]


@pytest.mark.parametrize("source", ["parquet", "jsonl", "dask"])
def test_columns_of_lists(source, tmp_path):
    for y, pred, settings, check in (
        (Y, PRED, {}, "mae <= 0 per output"),
        (LABELS, SCORE.round().astype(int), {"task": "multilabel"}, "f1 >= 1 per label"),
    ):
        frame, data = pl.DataFrame({"y_true": y, "y_pred": pred}), tmp_path / f"predictions.{source}"
        (frame.write_ndjson if source == "jsonl" else frame.write_parquet)(data)
        actual = evaluate(
            dd.read_parquet(data, parquet_file_extension=None) if source == "dask" else data, check, **settings
        )
        assert get_segment_values(actual) == [
            pytest.approx(get_segment_values(evaluate((y, pred), check, **settings))[0])
        ]


def test_batches_may_differ_in_column_order():
    batches = [(to_frame(Y)[:100], to_frame(PRED)[:100]), (to_frame(Y).iloc[100:, ::-1], to_frame(PRED)[100:])]
    assert evaluate(iter(batches)).metrics["rmse"] == pytest.approx(reference.root_mean_squared_error(Y, PRED))


@pytest.mark.parametrize(
    "build",
    [
        lambda: Predictions(ONE_HOT, y_score=PROBABILITIES),
        lambda: Predictions(sparse.csr_array(ONE_HOT), np.eye(4)[PROBABILITIES.argmax(axis=1)], y_score=PROBABILITIES),
        lambda: Predictions(ONE_HOT, PROBABILITIES.argmax(axis=1), y_score=PROBABILITIES),
        lambda: Predictions(ONE_HOT, y_score=PROBABILITIES, classes=list("dcab")),
        lambda: Predictions(to_frame(ONE_HOT, "dcab"), y_score=PROBABILITIES),
        lambda: Predictions(to_frame(ONE_HOT, "dcab"), y_score=to_frame(PROBABILITIES, "dcab")[list("bdca")]),
        lambda: (
            Predictions(ONE_HOT[start : start + 2], y_score=PROBABILITIES[start : start + 2])
            for start in range(0, 300, 2)
        ),
    ],
)
def test_one_hot_targets_are_multiclass(build):
    report, labels = evaluate(build(), "accuracy >= 0", "log_loss <= 9", task="classification"), ONE_HOT.argmax(axis=1)
    assert report.result.task == "classification"
    assert report.metrics["accuracy"] == pytest.approx(reference.accuracy_score(labels, PROBABILITIES.argmax(axis=1)))
    assert report.metrics["log_loss"] == pytest.approx(reference.log_loss(ONE_HOT, PROBABILITIES))


MULTILABEL = {"task": "multilabel"}


@pytest.mark.parametrize(
    ("predictions", "settings", "code", "text"),
    [
        (Predictions(ONE_HOT, y_score=PROBABILITIES), {}, "ambiguous_matrix_task", "`task: classification`"),
        ((LABELS, LABELS), {}, "ambiguous_matrix_task", "`task: multilabel`"),
        (Predictions(LABELS, y_score=SCORE), {"task": "classification"}, "not_one_hot", "`task: multilabel`"),
        ((to_frame(Y), to_frame(PRED, ["age", "height", "cost"])), {}, "output_name_mismatch", "only y_pred has cost"),
        ((Y, PRED[:, :2]), {}, "output_shape_mismatch", "(300, 3) but y_pred (300, 2)"),
        ((Y, PRED.T), {}, "output_shape_mismatch", "(3, 300)"),
        ((Y, PRED[:, 0]), {}, "output_shape_mismatch", "y_pred has one column"),
        (({"a": [1, 2], "b": [1]}, [[1, 2], [3, 4]]), {"task": "regression"}, "output_length_mismatch", "y_true"),
        ((LABELS, SCORE), MULTILABEL, "non_indicator_values", "Scores belong in y_score"),
        ((LABELS * 2, LABELS), MULTILABEL, "non_indicator_values", "y_true is not 0 or 1"),
        (([["a"], ["a", "b"]], [["a"], ["b"]]), MULTILABEL, "not_a_matrix", "MultiLabelBinarizer"),
        (([["a", "b"], ["a"]], [["a"], ["b"]]), MULTILABEL, "not_a_matrix", "MultiLabelBinarizer"),
        ((LABELS[:, 0], LABELS[:, 0]), MULTILABEL, "not_a_matrix", "y_true"),
        ((LABELS, LABELS), {**MULTILABEL, "positive": 1}, "positive_in_multilabel", "where label"),
        ((LABELS, LABELS), {**MULTILABEL, "classes": ["a", "b"]}, "output_classes_mismatch", "4 columns"),
        ((LABELS, LABELS), {**MULTILABEL, "threshold": 0.3}, "threshold_without_scores", "y_score"),
        (Predictions(Y, PRED, features={"output": Y[:, 0]}), {}, "reserved_column_name", "`output`"),
        (Predictions(Y, PRED, series_id=1), {}, "keys_with_outputs", "series_id"),
        (Predictions(Y, PRED, sample_weight=[1, 2]), {}, "length_mismatch", "300 rows"),
        ((Y[:0], PRED[:0]), {}, "no_rows", "no rows"),
        ((sparse.csr_array((10**6, 1000)),) * 2, MULTILABEL, "too_many_cells", "50,000,000"),
        ((sparse.csr_array((2, 10**6)),) * 2, MULTILABEL, "too_many_outputs", "10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_invalid_input(predictions, settings, code, text):
    with pytest.raises(ModelQualityError) as caught:
        evaluate(predictions, **settings)
    assert (caught.value.code, text in caught.value.summary) == (code, True)


def test_checks_do_not_resolve_an_ambiguous_task():
    with pytest.raises(ModelQualityError, match=r"task: classification.*task: multilabel"):
        evaluate(Predictions(ONE_HOT, y_score=PROBABILITIES), "f1 >= 0.5")


def test_class_argument_is_refused():
    with pytest.raises(ModelQualityError, match="where label = 1"):
        evaluate((LABELS, LABELS), "recall(class=1) >= 0.5", task="multilabel")


def test_invalid_value_is_located_by_its_input_row(tmp_path):
    pred = PRED.copy()
    pred[7, 1:] = np.nan
    with pytest.raises(ModelQualityError) as caught:
        evaluate((Y, pred))
    assert (caught.value.parameters["row_indices"], caught.value.parameters["row_count"]) == ([7], 300)
    to_frame(Y).join(to_frame(pred, "abc")).to_csv(tmp_path / "p.csv", index=False)
    with pytest.raises(ModelQualityError, match=r"(?s)\bb\b.*line 9"):
        evaluate(tmp_path / "p.csv", columns={"y_true": OUTPUT_NAMES, "y_pred": list("abc")})


def test_batches_must_have_the_same_outputs():
    with pytest.raises(ModelQualityError) as caught:
        evaluate(iter([(Y, PRED), (Y[:, :2], PRED[:, :2])]))
    assert caught.value.code == "batch_outputs_mismatch"
