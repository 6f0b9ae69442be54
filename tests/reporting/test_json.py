"""The JSON report."""

import json

from pytest_modelquality.reporting.json_report import render_json


def test_special_names_are_preserved_exactly(build_run_with_name, special_name):
    text = render_json(build_run_with_name(special_name))
    assert text.isascii()
    report = json.loads(text)
    (model, invalid_model), (problem,) = report["models"], report["problems"]
    segment = model["checks"][0]["failed_segments"][0]
    assert {model["name"], segment["segment"], invalid_model["error"], problem["text"]} == {special_name}


def test_keys_and_their_order_are_stable(build_run_with_name):
    report = json.loads(render_json(build_run_with_name("name")))
    model = report["models"][0]
    check = model["checks"][0]
    objects = [report, report["problems"][0], model, model["metrics"]["name"], model["causes"][0], check]
    assert [" ".join(entry) for entry in (*objects, check["segments"], check["failed_segments"][0])] == [
        "format passed models problems notes version commit dirty",
        "text config line",
        "name config task rows passed error metrics checks causes observations notes runs baseline_runs row_overlap "
        "fingerprint",
        "value low high reason",
        "kind text evidence hint segment",
        "check id line status metric value limit low high baseline reference message reading notes segments "
        "failed_segments doubtful_segments unjudged_segments change",
        "judged failed doubtful not_judged",
        "segment rows value limit baseline low high remark",
    ]
