import pytest

TEXT = " Price ,ESTIMATE,Region,age\n1,2,north,30\n"
COLUMNS = {"y_true": ("price",), "y_pred": ("estimate",)}


def test_only_required_columns_are_read_under_the_requested_names(read_content):
    actual = read_content(TEXT, columns=COLUMNS, required_columns=["region", "y_true"], read_all_features=False)
    assert actual == {"y_true": [1], "y_pred": [2], "region": ["north"]}


def test_features_are_read_once_in_file_order(read_content):
    assert list(read_content(TEXT, columns=COLUMNS, required_columns=["age", "region"])) == [
        "y_true",
        "y_pred",
        "region",
        "age",
    ]


def test_score_columns_follow_the_requested_order(read_content):
    actual = read_content("y_true,P_b,P_a\na,0.25,0.75\nb,1,0\n", columns={"y_score": ("p_a", "p_b")})
    assert actual["y_score"] == [[0.75, 0.25], [0, 1]]


def test_column_named_after_a_role_can_be_reassigned(read_content):
    assert read_content("y_true,Y_pred\n1,0.5\n", columns={"y_score": ("y_pred",)}) == {"y_true": [1], "y_score": [0.5]}
    assert read_content("y_true,y_score\n1.5,2\n", columns={"y_pred": ("y_score",)}) == {"y_true": [1.5], "y_pred": [2]}


def test_names_that_differ_by_case_must_be_written_exactly(read_content, assert_error):
    text = "y_true,y_pred,Area,AREA\n1,2,3,4\n"
    assert read_content(text, required_columns=["AREA"], read_all_features=False)["AREA"] == [4]
    with assert_error("duplicate_column", column="area", matches=["Area", "AREA"]):
        read_content(text, required_columns=["area"])


def test_features_may_have_any_name(read_content):
    actual = read_content("y_true,y_pred,classes,features,id,id\n1,2,3,4,5,6\n")
    assert actual == {"y_true": [1], "y_pred": [2], "classes": [3], "features": [4], "id": [5], "id (2)": [6]}


@pytest.mark.parametrize(
    ("text", "settings", "code", "parameters"),
    [
        (
            TEXT,
            {"columns": COLUMNS, "required_columns": ["regoin"]},
            "missing_column",
            {"column": "regoin", "columns": [" Price ", "ESTIMATE", "Region", "age"], "suggestion": "Region"},
        ),
        (TEXT, {"columns": {**COLUMNS, "row_id": ("id",)}}, "missing_column", {"column": "id"}),
        (TEXT, {"columns": {"y_true": ("price",), "y_pred": ("PRICE",)}}, "target_is_prediction", {}),
        ("y_true,y_pred,y_pred\n1,2,3\n", {}, "duplicate_column", {"column": "y_pred"}),
        ("y_true,y_pred,sample_weights\n1,2,3\n", {}, "misspelled_role", {"role": "sample_weight"}),
        ("y_true,y_pred,Sample Weights\n1,2,3\n", {}, "misspelled_role", {"role": "sample_weight"}),
    ],
)
def test_invalid_selection_is_rejected(read_content, text, settings, code, parameters, assert_error):
    with assert_error(code, **parameters):
        read_content(text, read_all_features=False, **settings)
