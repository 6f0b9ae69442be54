import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import evaluate

GROUPED_THOUSANDS = "y_true\ty_pred\n1.200\t1.900\n15.000\t15.040\n900\t901\n"


@pytest.mark.parametrize("separator", "\t|;,")
def test_points_beside_plain_integers_are_ambiguous(read_content, separator, assert_error):
    with assert_error("ambiguous_number", "p.csv, line 2", column="y_true"):
        read_content(GROUPED_THOUSANDS.replace("\t", separator))


def test_points_beside_hundreds_are_ambiguous_without_trailing_zeros(read_content, assert_error):
    with assert_error("ambiguous_number"):
        read_content("y_true\ty_pred\n901\t902\n1.201\t1.903\n")


@pytest.mark.parametrize("separator", "\t|;")
def test_file_in_which_every_number_may_be_grouped_is_ambiguous(read_content, separator, assert_error):
    text = "y_true,y_pred\n15.000,15.040\n120.500,118.273\n"
    with assert_error("ambiguous_number"):
        read_content(text.replace(",", separator))
    assert read_content(text.replace(",", separator), decimal=",")["y_true"] == [15_000, 120_500]
    assert read_content(text)["y_true"] == [15, 120.5]


@pytest.mark.parametrize(("decimal", "expected_mae"), [(",", (700 + 40 + 1) / 3), (".", (0.7 + 0.04 + 1) / 3)])
def test_decimal_resolves_the_ambiguity(tmp_path, decimal, expected_mae):
    (tmp_path / "p.tsv").write_text(GROUPED_THOUSANDS)
    assert evaluate(tmp_path / "p.tsv", decimal=decimal).metrics["mae"] == pytest.approx(expected_mae)


def test_decimal_applies_to_features_and_rejects_the_other_separator(read_content, assert_error):
    assert read_content("y_true;y_pred;area\n1;2;1,234\n", decimal=".")["area"] == [1234]
    with assert_error("mixed_decimal_separators", column="y_pred"):
        read_content("y_true;y_pred\n1;2.5\n", decimal=",")


@pytest.mark.parametrize("separator", "\t,")
def test_grouped_feature_is_ambiguous(read_content, separator, assert_error):
    text = "y_true,y_pred,area\n1,2,1.200\n3,4,900\n".replace(",", separator)
    with assert_error("ambiguous_number", column="area"):
        read_content(text, required_columns=["area"])


def test_ambiguity_is_detected_across_files(tmp_path, read_columns, assert_error):
    (tmp_path / "1.tsv").write_text("y_true\ty_pred\n1.200\t1.900\n")
    (tmp_path / "2.tsv").write_text("y_true\ty_pred\n900\t901\n")
    with assert_error("ambiguous_number"):
        read_columns("*.tsv")
    (tmp_path / "3.tsv").write_text("y_true\ty_pred\n0,5\t1\n")
    assert read_columns("*.tsv")["y_true"] == [1200, 900, 0.5]


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("float_format", [None, "%.3f", "%g"])
@pytest.mark.parametrize("chunk_rows", [100_000], indirect=True)
def test_values_rounded_to_three_decimals_are_read(read_content, separator, float_format):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"y_true": random.integers(1, 999, 200), "y_pred": random.uniform(1, 999, 200).round(3)})
    frame.loc[:1, "y_pred"] = [900.0, 1.2]
    assert read_content(frame.to_csv(sep=separator, index=False, float_format=float_format)) == frame.to_dict("list")


@pytest.mark.parametrize("cells", [["1.125", "2"], ["1.200", "900", "1200"]])
def test_points_are_decimal_without_evidence_of_grouping(read_content, cells):
    text = "y_true\ty_pred\n" + "".join(f"1\t{cell}\n" for cell in cells)
    assert read_content(text)["y_pred"] == list(map(float, cells))
