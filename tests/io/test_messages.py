"""The wording of the errors that files cause. Other tests assert on codes and parameters."""

import pytest

from pytest_modelquality import evaluate
from pytest_modelquality.exceptions import ModelQualityError

HEADER = "y_true,y_pred\n"
ROW = '{"y_true": 1, "y_pred": 2}'
CASES = [
    ({}, {}),
    ({"p.xls": ""}, {}),
    ({"p.csv": "", "_delta_log/0.json": ""}, {}),
    ({"p.csv": "", "_temporary/0.csv": ""}, {}),
    ({"p.parquet": ""}, {}),
    ({"p.csv": ""}, {}),
    ({"1.csv": "", "2.csv": ""}, {}),
    ({"p.csv": HEADER}, {}),
    ({"p.csv": HEADER + "1,2\n"}, {"encoding": "utf-16"}),
    ({"p.csv": "price,estimate\n1,2\n"}, {}),
    ({"p.csv": "y_true,y_prde\n1,2\n"}, {}),
    ({"p.csv": HEADER}, {"columns": {"row_id": "id"}}),
    ({"p.csv": "y_true,y_pred,y_pred\n"}, {}),
    ({"p.csv": "y_true,y_pred,sample_weights\n"}, {}),
    ({"p.csv": "y_true,y_pred,price\n"}, {"columns": {"y_true": "price", "y_pred": "PRICE"}}),
    ({"1.csv": "y_true,y_pred,a\n", "2.csv": "y_true,y_pred,b\n"}, {}),
    ({"p.csv": "1,2\n" + HEADER}, {}),
    ({"p.csv": HEADER + HEADER}, {}),
    ({"p.csv": "shop,y_true,y_pred\na,1,2\nTotal,1,2\n"}, {}),
    ({"p.csv": HEADER + "1,2,3\n"}, {}),
    ({"p.csv": HEADER + '1,"2\n'}, {}),
    ({"p.csv": HEADER + '1,"2"3\n'}, {}),
    ({"p.csv": HEADER + "1,1\n2,2\n1O,3\n"}, {}),
    ({"p.csv": "y_true;y_pred\n1;1,234\n"}, {}),
    ({"p.csv": "y_true;y_pred\n1;2.5\n"}, {"decimal": ","}),
    ({"p.csv": HEADER + "0,0\nl,1\n"}, {"task": "classification"}),
    ({"p.jsonl": '{"y_true": 1, "y_pred": 2, "y_pred": 3}'}, {}),
    ({"p.jsonl": '{"y_true": 1 "y_pred": 2}'}, {}),
    ({"p.jsonl": f'{ROW}\n{ROW}\n{{"y_true": 1, "y_pred": [2, 3]}}\n'}, {}),
    ({"p.json": f"[{ROW} {ROW}]"}, {}),
    ({"p.json": '[{"y_true": 1, "y_pred": 2, "y_pred": 3}]'}, {}),
    ({"p.json": f"[{ROW}] x"}, {}),
    ({"p.json": '{"y_true": {"0": 1}, "y_pred": {"0": 1}}'}, {}),
]


def test_error_messages(tmp_path, monkeypatch, assert_snapshot):
    messages = []
    for index, (files, settings) in enumerate(CASES):
        directory = tmp_path / str(index)
        for name, text in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text)
        directory.mkdir(exist_ok=True)
        monkeypatch.chdir(directory)
        with pytest.raises(ModelQualityError) as caught:
            evaluate("*.*", **settings)
        error = caught.value
        # These details come from PyArrow or contain a temporary path.
        message = error.summary if error.code in ("corrupt_file", "file_not_found") else str(error)
        messages.append(f"[{error.code}] {message}\n")
    assert_snapshot("".join(messages))
