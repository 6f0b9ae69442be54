"""`modelquality check`, `compare` and `init`, on synthetic files."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn import metrics

from pytest_modelquality.io.role_names import propose_roles


def make_prices(north_offset=0.0):
    rng = np.random.default_rng(0)
    price, region = rng.uniform(100, 500, 600).round(), rng.choice(["north", "south", "east"], 600)
    estimate = price + rng.normal(0, 10, 600) + north_offset * (region == "north")
    return pd.DataFrame({"House ID": np.arange(600), "Region": region, "Price": price, "Predicted price": estimate})


def make_defaults(sign=1):
    rng = np.random.default_rng(0)
    is_bad = rng.random(600) < 0.3
    probability = 1 / (1 + np.exp(-sign * (2 * is_bad - 1 + rng.normal(size=600))))
    return pd.DataFrame({"label": np.where(is_bad, "bad", "good"), "prediction": probability})


def test_check_gives_the_plugins_verdicts_and_json(pytester, run_with_report):
    make_prices(40).to_csv("new.csv", index=False)
    checks = ["r2 >= 0.9", "mae <= 12 per Region"]
    pytester.makefile(
        ".yml",
        metrics=json.dumps(
            {
                "file": "new.csv",
                "columns": {"y_true": "Price", "y_pred": "Predicted price", "row_id": "House ID"},
                "checks": checks,
            }
        ),
    )
    plugin_run = pytester.runpytest_subprocess("--model-quality-report=plugin.json")
    outcome, actual = run_with_report("check", "new.csv", *checks)
    (expected,) = json.loads((pytester.path / "plugin.json").read_text())["models"]
    assert outcome.exit_code == plugin_run.ret == 1
    assert [check["status"] for check in actual["checks"]] == ["passed", "failed"]
    for model in (actual, expected):  # The command has no config to point to.
        del model["config"]
        for check in model["checks"]:
            del check["line"]
    assert actual == expected


@pytest.mark.parametrize(("north_offset", "exit_code"), [(0, 0), (40, 1)])
def test_compare_pairs_shuffled_rows_with_own_column_names(pytester, run_with_report, north_offset, exit_code):
    old, new = make_prices(), make_prices(north_offset).sample(frac=1, random_state=0)
    old.to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    outcome, model = run_with_report("compare", "old.csv", "new.csv", "--report=page.html")
    (check,) = model["checks"]
    assert (outcome.exit_code, check["check"]) == (exit_code, "mae does not regress anywhere")
    assert model["metrics"]["mae"]["baseline"] == pytest.approx(
        metrics.mean_absolute_error(old["Price"], old["Predicted price"])
    )
    assert "--row-id='House ID'" in outcome.output
    assert ("Region = north" in outcome.output) == bool(north_offset)
    assert "<svg" in (pytester.path / "page.html").read_text()


def test_compare_takes_the_positive_class_from_the_old_model(run_with_report):
    old = make_defaults()
    old.to_csv("old.csv", index=False)
    make_defaults(sign=-1).to_csv("new.csv", index=False)
    outcome, model = run_with_report("compare", "old.csv", "new.csv")
    assert outcome.exit_code == 1
    assert model["checks"][0]["value"] == pytest.approx(1 - metrics.roc_auc_score(old.label == "bad", old.prediction))


@pytest.mark.parametrize(
    ("column", "statuses"), [("score", ["passed", "failed", "passed"]), ("pred", ["passed", "passed", "failed"])]
)
def test_compare_checks_the_outputs_that_the_main_metric_ignores(run_with_report, column, statuses):
    scores, labels = make_defaults().prediction, make_defaults().label == "bad"
    old = pd.DataFrame({"label": labels * 1, "score": scores, "pred": (scores > 0.5) * 1})
    old.to_csv("old.csv", index=False)
    old.assign(**{column: scores / 20 if column == "score" else 1 - old.pred}).to_csv("new.csv", index=False)
    _, model = run_with_report("compare", "old.csv", "new.csv")
    assert [check["metric"] for check in model["checks"]] == ["roc_auc", "log_loss", "balanced_accuracy"]
    assert [check["status"] for check in model["checks"]] == statuses


def test_check_does_not_choose_the_class_that_flatters_the_model(run_command):
    make_defaults(sign=-1).to_csv("new.csv", index=False)
    outcome = run_command("check", "new.csv", "roc_auc >= 0.7")
    assert outcome.exit_code == 1
    assert "--positive=bad or --positive=good" in outcome.output


def test_integer_labels_are_classes_unless_a_check_says_otherwise(run_with_report):
    pd.DataFrame({"actual": [0, 1, 1, 0], "predicted": [0, 1, 0, 0]}).to_csv("labels.csv", index=False)
    outcome, model = run_with_report("check", "labels.csv")
    assert (outcome.exit_code, model["passed"], model["metrics"]["recall"]["value"]) == (0, None, 0.5)
    assert run_with_report("check", "labels.csv", "mae <= 1")[1]["task"] == "regression"


@pytest.mark.parametrize("command", ["check", "init"])
def test_unclear_roles_list_the_columns_and_the_options(pytester, run_command, command):
    pd.DataFrame({"sales": [1, 2], "model\x1b[2J": [1, 3]}).to_csv("sales.csv", index=False)
    outcome = run_command(command, "sales.csv")
    assert outcome.exit_code == 1
    assert "sales" in outcome.output.partition("columns are")[2]
    assert "--y-true=COLUMN --y-pred=COLUMN" in outcome.output
    assert "\x1b" not in outcome.output
    assert not (pytester.path / "metrics.yml").exists()
    assert run_command(command, "sales.csv", "--y-true=sales", "--y-pred=model\x1b[2J").exit_code == 0


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("actual predicted", {"y_true": "actual", "y_pred": "predicted"}),
        ("SalePrice PredictedSalePrice area", {"y_true": "SalePrice", "y_pred": "PredictedSalePrice"}),
        ("truth .pred", {"y_true": "truth", "y_pred": ".pred"}),
        ("label pred credit_score", {"y_true": "label", "y_pred": "pred"}),
        ("label pred_proba", {"y_true": "label", "y_score": "pred_proba"}),
        ("y_true pred_a pred_b", {}),
        (
            "unique_id ds cutoff y AutoETS",
            {"series_id": "unique_id", "time": "ds", "cutoff": "cutoff", "y_true": "y", "y_pred": "AutoETS"},
        ),
        ("ds yhat yhat_lower yhat_upper y", {"time": "ds", "y_true": "y", "y_pred": "yhat"}),
        ("user_id item_id relevance score", {"y_true": "relevance", "y_score": "score", "query_id": "user_id"}),
        ("user_id label score", {"y_true": "label", "y_score": "score"}),
    ],
)
def test_roles_from_usual_names(names, expected):
    assert propose_roles(names.split(), {}) == expected


@pytest.mark.parametrize("make_frame", [make_prices, make_defaults])
def test_init_gives_a_green_gate_that_a_worse_model_fails(pytester, run_command, make_frame):
    pytester.mkdir("ci")
    make_frame().to_csv("scores: 1.csv", index=False)
    assert run_command("init", "scores: 1.csv", "--config=ci/metrics.yml", "--min-rows=5").exit_code == 0
    text = (pytester.path / "ci/metrics.yml").read_text()
    pytester.runpytest_subprocess("--model-quality").assert_outcomes(passed=3)
    make_frame(-1 if make_frame is make_defaults else 40).to_csv("scores: 1.csv", index=False)
    pytester.runpytest_subprocess("--model-quality").assert_outcomes(failed=3)
    assert run_command("init", "scores: 1.csv", "--config=ci/metrics.yml").exit_code == 4
    assert (pytester.path / "ci/metrics.yml").read_text() == text


def test_init_infers_the_roles_that_no_option_gives(pytester, run_command):
    make_prices().rename(columns={"Price": "actual", "Predicted price": "ETS"}).to_csv("p.csv", index=False)
    assert run_command("init", "p.csv", "--y-pred=ETS").exit_code == 0
    columns = yaml.safe_load((pytester.path / "metrics.yml").read_text())["columns"]
    assert columns == {"y_true": "actual", "y_pred": "ETS", "row_id": "House ID"}


@pytest.mark.parametrize("module", ["my_metrics", "my_metrics.py"])
def test_import_loads_users_metrics_without_pytest(pytester, module):
    pd.DataFrame({"y_true": [1, 2], "y_pred": [1.5, 4]}).to_csv("p.csv", index=False)
    pytester.makepyfile(
        my_metrics="""
        import sys
        from pytest_modelquality import metric

        @metric(better="lower")
        def total_error(y_true, y_pred):
            return abs(y_true - y_pred).sum() + 100 * ("pytest" in sys.modules)
        """
    )
    command = [sys.executable, "-m", "pytest_modelquality", "check", "p.csv", f"--import={module}"]
    exit_codes = [
        subprocess.run([*command, f"total_error {op} 2.5"], capture_output=True).returncode for op in ("<=", "<")
    ]
    assert exit_codes == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected_text"),
    [
        ("", 4, "a command is required"),
        ("check", 4, "FILE"),
        ("check p.csv --y_true=a", 4, "--y_true=a"),
        ("init p.csv mae<=1", 4, "mae<=1"),
        ("check p.csv mea<=1", 4, "mae"),
        ("check p.csv --task=regression --task=classification", 4, "more than once"),
        ("check p.csv --bins=80", 4, "NAME=VALUE"),
        ("check p.csv --import=absent_module", 4, "absent_module"),
        ("check p.csv --report=out.txt", 4, ".html"),
        ("check p.json --report=./p.json", 4, "overwrite"),
        ("compare p.csv ./p.csv", 4, "same file"),
        ("check absent.csv", 1, "absent.csv"),
        ("check p.csv --y-true=Prise", 1, "Price"),
        ("check p.csv mae<=baseline", 1, "baseline"),
        ("history", 4, "metrics.yml"),
    ],
)
def test_invalid_input_is_reported_without_a_traceback(run_command, arguments, exit_code, expected_text):
    make_prices().to_csv("p.csv", index=False)
    outcome = run_command(*arguments.split())
    assert outcome.exit_code == exit_code
    assert expected_text in outcome.output


def test_invalid_check_leaves_no_earlier_green_report(pytester, run_command):
    make_prices().to_csv("p.csv", index=False)
    assert run_command("check", "p.csv", "--report=out.json", "mae <= 20").exit_code == 0
    assert run_command("check", "p.csv", "--report=out.json", "mae <=").exit_code == 4
    assert json.loads((pytester.path / "out.json").read_text())["passed"] is False


def test_options_with_lists_and_mappings(run_with_report):
    make_prices().assign(area=np.arange(600) + 0.5).to_csv("p.csv", index=False)
    _, model = run_with_report("check", "p.csv", "mae <= 0 per area", "--bins=area=100,250", "--row-id=Region,House ID")
    assert sorted(segment["rows"] for segment in model["checks"][0]["failed_segments"]) == [100, 150, 350]


@pytest.mark.parametrize("command", ["check", "compare", "init", "history"])
def test_help_lists_the_options(run_command, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        run_command(command, "--help")
    assert ("--y-true" in capsys.readouterr().out) == (command != "history")
