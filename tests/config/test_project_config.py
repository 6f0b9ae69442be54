from pathlib import Path

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.config.project_config import is_plugin_config, load_config, parse_config
from pytest_modelquality.data.options import InputOptions

FULL_CONFIG = """\
checks:
  - F1 ≥ 0,7 where country = NO   # Norway
warn:
  - recall(class=010) >= 90%
file: "out/*.csv"
columns: {y_true: Label, y_score: [p no, p yes]}
task: classification
positive: no
threshold: 30%
classes: [no, 010]
margin: 2%
Keep-Predictions: Yes
optional: true
min_rows: 30
bins: {area: [80, 1e3], age: 18}
"""


def parse_models(text, load_metrics=None):
    return parse_config(
        text if isinstance(text, bytes) else text.encode(), Path("metrics.yml"), "metrics.yml", load_metrics
    ).models


def test_settings_have_defaults():
    (model,) = parse_models("checks: [mae <= 1]")
    assert (model.name, model.fixture, model.file, model.bins) == ("predictions", "predictions", None, {})
    assert (model.margin, model.keep_predictions, model.optional, model.min_rows) == (0.05, False, False, 1)
    assert model.input_options == InputOptions(task="regression")


def test_all_keys_are_read_and_scalars_stay_text():
    (model,) = parse_models(FULL_CONFIG)
    assert [(check.text, check.line, check.is_gating) for check in model.checks] == [
        ("F1 ≥ 0,7 where country = NO", 2, True),
        ("recall(class=010) >= 90%", 4, False),
    ]
    columns = {"y_true": ("Label",), "y_score": ("p no", "p yes")}
    assert model.input_options == InputOptions(
        columns, "classification", "no", 0.3, ("no", "010"), declared_task="classification"
    )
    assert (model.file, model.margin, model.keep_predictions, model.optional) == ("out/*.csv", 0.02, True, True)
    assert (model.min_rows, model.bins) == (30, {"area": (80, 1000), "age": (18,)})


@pytest.mark.parametrize(
    "data",
    [
        FULL_CONFIG.encode("utf-8-sig"),
        FULL_CONFIG.encode("utf-16"),
        ("\ufeff" + FULL_CONFIG).encode("utf-16-be"),
        FULL_CONFIG.replace("\n", "\r\n"),
        FULL_CONFIG.replace("\n", "\r"),
        FULL_CONFIG.replace("\n", " \t\n").replace(": ", ":\t"),
        FULL_CONFIG + "\t\n---\n",
        (FULL_CONFIG + "\t\n").replace("\n", "\r\n"),
        FULL_CONFIG.rstrip(),
        FULL_CONFIG.replace(": ", ":\xa0"),
    ],
    ids=["bom", "utf-16", "utf-16-be", "crlf", "cr", "tabs", "empty document", "tab and crlf", "unended", "nbsp"],
)
def test_encoding_and_whitespace_do_not_change_the_config(data):
    assert parse_models(data) == parse_models(FULL_CONFIG)


def test_models_inherit_settings():
    price, churn = parse_models(
        "margin: 1%\nfile: all.csv\nmodels:\n"
        "  price: {checks: [mae <= 1]}\n"
        "  churn: {checks: [f1 >= .5], margin: 9%, fixture: scored}\n"
    )
    assert (price.name, price.margin, price.file, price.input_options.task) == ("price", 0.01, "all.csv", "regression")
    assert (churn.margin, churn.file, churn.fixture, churn.input_options.task) == (
        0.09,
        None,
        "scored",
        "classification",
    )


def test_metric_loader_receives_each_fixture_name():
    requested_fixtures = []
    models = parse_models(
        "models:\n  a: {checks: &same [mae <= 1]}\n  b: {checks: *same, file: b.csv}",
        lambda fixture: requested_fixtures.append(fixture) or Path(),
    )
    assert requested_fixtures == ["a", None]
    assert [model.checks[0].text for model in models] == ["mae <= 1", "mae <= 1"]


def test_ids_are_unique_and_omit_the_limit():
    ids = {
        "mae >= 5": "mae_min",
        "mae <= 1000": "mae",
        "mae <= 2000": "mae_2",
        "mae < 3000": "mae_3",
        "mae <= baseline + 5%": "mae_vs_baseline",
        "mae <= 1 per region": "mae_per_region",
        "mae does not regress anywhere": "mae_does_not_regress_anywhere",
        "mae <= 1 where age >= 18": "mae_where_age_ge_18",
        "huber(delta=5) <= 1": "huber_delta_5",
    }
    (model,) = parse_models("warn: [mae <= 9]\nchecks:\n" + "".join(f"- {text}\n" for text in ids))
    assert {check.text: check.id for check in model.checks} == ids | {"mae <= 9": "mae_warn"}


@pytest.mark.parametrize("checks", ["bias >= -5, bias <= 5", "r2 <= 0.99, r2 >= 0.7", "mae >= 1, mae does not regress"])
def test_two_sided_bounds_are_accepted(checks):
    assert len(parse_models(f"checks: [{checks}]")[0].checks) == 2


def test_keyword_arguments_are_read_like_yaml_keys():
    settings = {"checks": ("f1 >= .5",), "positive": True, "classes": np.array([1, 0]), "margin": 0.1}
    model = read_keywords([], settings | {"bins": {"a": range(2)}}, Path())
    assert (model.input_options.positive, model.input_options.classes) == ("True", ("1", "0"))
    assert (model.margin, model.bins) == (0.1, {"a": (0, 1)})


def test_load_config_reads_a_file(tmp_path):
    path = tmp_path / "metrics.yml"
    with pytest.raises(ModelQualityError, match=r"^here\.yml") as caught:
        load_config(path, "here.yml")
    assert caught.value.code == "unreadable_config"
    path.write_text(FULL_CONFIG, encoding="utf-8")
    assert load_config(path, "here.yml") == (path, "here.yml", parse_models(FULL_CONFIG), False)


@pytest.mark.parametrize("content", [b"checks: [mae <= 1]", b'{"checks": ["mae <= 1"]}', b"'warn'\t: [mae <= 1]"])
def test_every_valid_spelling_of_the_check_keys_is_recognized(content):
    assert parse_models(content)
    assert is_plugin_config(content)
