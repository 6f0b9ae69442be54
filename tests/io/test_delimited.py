import csv
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_modelquality.exceptions import ModelQualityError
from pytest_modelquality.io.decimals import StyleResolver

CLEAN = "y_true,y_pred,region\n1.5,2,north\n3,4.25,NA\n5,6,south east\n"
EXPECTED = {"y_true": [1.5, 3, 5], "y_pred": [2, 4.25, 6], "region": ["north", "NA", "south east"]}
VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("4.25", '"4,25"'),
    "sep line": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";"),
    "title": 'Scores, "final" run; y_true\n,,\n\n' + CLEAN,
    "title of two lines": '"Scores\nof May",,\n' + CLEAN,
    "header case": CLEAN.replace("y_true,y_pred", " Y_True , Y Pred"),
    "empty rows": CLEAN.replace("north\n", 'north\n\n,,\n  \n , ,\t\n"","",""\n,\n') + ",,\n,,\n\n",
    "padding": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"',
    "padded quotes": CLEAN.replace("north", ' "north" '),
    "pandas index": ",y_true,y_pred,region\n0,1.5,2,north\n1,3,4.25,NA\n2,5,6,south east\n",
    "saved twice": "Unnamed: 0,y_true,y_pred,region\n0,1.5,2,north\n1,3,4.25,NA\n2,5,6,south east\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_dialect_variants_give_the_same_columns(read_content, text):
    assert read_content(text) == EXPECTED


def test_cells_may_contain_quotes_and_newlines(read_content):
    text = 'y_true,y_pred,note\n1,1,"a,\n\n2,2,b"\n3,3,5" disk\n4,4,"say ""hi"""\n5,5,7" disk\n'
    assert read_content(text)["note"] == ["a,\n\n2,2,b", '5" disk', 'say "hi"', '7" disk']


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    notes=st.lists(st.text('a,;"\n\r\t é', max_size=6), min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_module_output_round_trips(read_content, notes, delimiter, quoting):
    text = io.StringIO()
    rows = [(note, index, 0, note) for index, note in enumerate(notes)]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("a", "y_true", "y_pred", "z"), *rows])
    actual = read_content(text.getvalue())
    assert actual["y_true"] == list(range(len(notes)))
    assert actual["a"] == actual["z"] == [note.strip() or None for note in notes]


INVALID_ROWS = {
    "empty cell": ("7,,x\n", "missing_values", {"column": "y_pred"}),
    "only a feature": (",,x\n", "missing_values", {"column": "y_true"}),
    "NA": ("NA,1,x\n", "missing_values", {"column": "y_true"}),
    "typo": ("1O,8,x\n", "non_numeric_values", {"column": "y_true", "values": ["'1O'"]}),
    "infinity": ("7,inf,x\n", "infinite_values", {"column": "y_pred"}),
    "short row": ("7,8\n", "cell_count_mismatch", {"cell_count": 2, "expected": 3}),
    "long row": ("7,8,x,y\n", "cell_count_mismatch", {"cell_count": 4, "expected": 3}),
    "open quote": ('7,8,"x\n', "unclosed_quote", {}),
    "two open quotes": ('7,8,"x\n9,9,"y\n', "malformed_quote", {}),
    "second header": ("y_true,y_pred,note\n", "repeated_header", {}),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("row", "code", "parameters"), INVALID_ROWS.values(), ids=INVALID_ROWS)
def test_invalid_row_is_located(read_content, row, code, parameters, newline, assert_error):
    text = f'Title\ny_true,y_pred,note\n1,2,"a\nb"\n\n3,4,c\n{row}5,6,d\n'
    with assert_error(code, "p.csv, line 7", **parameters):
        read_content(text.replace("\n", newline), read_all_features=False)


@pytest.mark.parametrize(
    "cell",
    [
        "1e3",
        "+2",
        " .5\t",
        '"7."',
        "−4",
        "007",
        "-0",
        '"1,234.5"',
        "1e-400",
        "",
        "NA",
        "nan",
        "-inf",
        "1e400",
        "0x10",
        "1_0",
        "1d3",
        " +-1",
        str(2**53 + 1),
        str(2**60),
    ],
)
def test_float_parser_agrees_with_the_text_parser(read_content, monkeypatch, cell):
    def read_result(parse_as_float):
        monkeypatch.setattr(StyleResolver, "is_known_point_style", lambda *_: parse_as_float)
        try:
            return repr(read_content(f"y_true,y_pred,x\n0.5,1,1.50\n1,{cell},a\n"))
        except ModelQualityError as error:
            return error.code, error.parameters, error.details

    assert read_result(parse_as_float=True) == read_result(parse_as_float=False)


def test_numeric_role_that_is_also_a_feature_keeps_its_text(read_content):
    columns = {"y_true": ("price",)}
    actual = read_content(
        "price,y_pred\n007,1.5\n", columns=columns, required_columns=["Price"], task="regression", decimal="."
    )
    assert actual == {"y_true": [7], "y_pred": [1.5], "Price": ["007"]}


@pytest.mark.parametrize(
    ("text", "code", "parameters"),
    [
        ("", "empty_file", {"file": "p.csv"}),
        ("y_true,y_pred", "no_rows", {}),
        ("y_true,y_pred\n,\n\n", "no_rows", {}),
        ("1,2\ny_true,y_pred\n3,4\n", "data_above_header", {"location": "p.csv, line 1"}),
        ("cat,cat\ny_true,y_pred\ndog,cat\n", "data_above_header", {"location": "p.csv, line 1"}),
        ("y_true;guess\n1;2\n", "missing_column", {"column": "y_pred", "columns": ["y_true", "guess"]}),
        (
            "Title\nprice;guess\n1;2\n",
            "missing_header",
            {"expected": ["y_true", "y_pred"], "columns": ["price", "guess"]},
        ),
    ],
)
def test_file_without_usable_rows_is_rejected(read_content, text, code, parameters, assert_error):
    with assert_error(code, **parameters):
        read_content(text)


def test_total_row_is_rejected_unless_its_label_is_a_value(read_content, assert_error):
    text = "shop,y_true,y_pred\na,1,2\nb,3,4\n\nTotal,4,6\n,,\n"
    with assert_error("total_row", "p.csv, line 5"):
        read_content(text)
    assert read_content(text.replace("a,1", "Total,1"))["shop"] == ["Total", "b", "Total"]


@pytest.mark.parametrize("label", ["Subtotal", "sub-total"])
def test_repeated_subtotal_is_rejected_unless_it_may_be_a_class(read_content, assert_error, label):
    text = "shop,y_true,y_pred\n" + f"a,1,2\nb,3,4\n{label},4,6\n" * 2
    with assert_error("total_row", "p.csv, line 7"):
        read_content(text)
    assert read_content(text, task="classification")["shop"] == ["a", "b", label] * 2


def test_missing_header_summary_omits_row_values(read_content, assert_error):
    with assert_error("missing_header") as caught:
        read_content("ada,181\nbob,172\n")
    assert "ada" not in caught.value.summary


@pytest.mark.parametrize(
    ("encoding", "location"), [("cp1252", "p.csv, line 5"), ("utf-16", "p.csv"), ("utf-16-le", "p.csv")]
)
def test_undeclared_encoding_is_rejected(read_content, encoding, location, assert_error):
    with assert_error("invalid_encoding", location, encoding="utf-8"):
        read_content((CLEAN + "7,8,Köln\n").encode(encoding), read_all_features=False)


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("comments", ["# ", "#", ""])
@pytest.mark.parametrize("names", [["y_true", "y_pred", "age"], ["age", "y_true", "y_pred"]])
def test_savetxt_header_is_read(tmp_path, read_columns, delimiter, comments, names):
    header = delimiter.join(names)
    np.savetxt(tmp_path / "p.txt", [[1.5, 2, 3], [4, 5, 6]], delimiter=delimiter, header=header, comments=comments)
    assert read_columns("p.txt", required_columns=["age"]) == dict(zip(names, [[1.5, 4], [2, 5], [3, 6]], strict=True))


@pytest.mark.parametrize("title", ["# y_true,y_pred,region", "y_true against y_pred"])
def test_title_that_names_the_roles_is_not_the_header(read_content, title):
    assert read_content(f"{title}\n{CLEAN}") == EXPECTED
