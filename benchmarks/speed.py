"""Time each feature and its fastest peers: python benchmarks/speed.py [GROUP ...]

The data are synthetic. Each job ends by reading its outcome or its value.
"""

import compileall
import os
import platform
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import polars as pl
from timing import Job, format_row, measure_job

import pytest_modelquality
from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.reporting import html_report, json_report, markdown
from pytest_modelquality.results import RunResult

SMALL_ROW_COUNT, LARGE_ROW_COUNT = 1000, 1_000_000
TWO_CHECKS = "r2 >= 0.7", "mae <= 10000"
NINE_LIMITS = dict(
    zip(
        ["mse", "rmse", "mae", "mape", "r2", "max_error", "quantile_loss(q=0.9)", "rmsle", "pearson"],
        ["<= 1e9", "<= 1e5", "<= 1e5", "<= 50%", ">= 0.5", "<= 1e6", "<= 1e5", "<= 1", ">= 0.5"],
        strict=True,
    )
)
PRICES_SOURCE = """
def generate_prices(row_count, offset=0):
    random = np.random.default_rng(1)
    y = random.uniform(100_000, 400_000, row_count)
    return y, y + random.normal(offset, 9000, row_count)
"""
exec(PRICES_SOURCE, namespace := {"np": np})  # The pytest processes need its source.
generate_prices = namespace["generate_prices"]


def generate_classification(row_count, class_count=2):
    random = np.random.default_rng(2)
    y = random.integers(0, class_count, row_count)
    logits = random.normal(size=(row_count, class_count))
    logits[np.arange(row_count), y] += 2
    scores = np.exp(logits, out=logits)
    scores /= scores.sum(axis=1, keepdims=True)
    return y, scores.argmax(axis=1), np.ascontiguousarray(scores[:, 1]) if class_count == 2 else scores


def compute_values(data, checks, **settings):
    """Assert that `checks`, a mapping from metric to limit, pass, and return each metric's value."""
    report = evaluate(data, *(f"{name} {limit}" for name, limit in checks.items()), **settings)
    assert report.passed
    return [report.metrics[name] for name in checks]


def assert_passes(data, *checks, **settings):
    assert evaluate(data, *checks, **settings).passed


def _run_pytest(directory, expected_exit_code, *arguments):
    plugin = ["-p", "pytest_modelquality.plugin"] if arguments != ("test_peer.py",) else []
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *plugin, *arguments]
    completed = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, check=False)
    assert completed.returncode == expected_exit_code, completed.stdout + completed.stderr
    return float((directory / "peak").read_text())


def iter_process_jobs():
    """Yield jobs that time a whole pytest process without other plugins, for each entry point."""
    compileall.compile_dir(Path(pytest_modelquality.__file__).parent, quiet=1)  # As pip does.
    for row_count, offset in [
        (row_count, offset) for row_count in (100, 10_000, 100_000, 10_000_000) for offset in (0, 30_000)
    ]:
        with tempfile.TemporaryDirectory() as directory_name:
            directory = Path(directory_name)
            files = {
                "conftest.py": f"import numpy as np, pytest\n{PRICES_SOURCE}\n@pytest.fixture\n"
                f"def predictions():\n    return generate_prices({row_count}, {offset})\n\n"
                "def pytest_unconfigure():\n"
                "    status = open('/proc/self/status').read()\n"
                "    open('peak', 'w').write(str(int(status.split('VmHWM:')[1].split()[0]) / 1000))\n",
                "metrics.yml": f"checks: [{', '.join(TWO_CHECKS)}]",
                "test_peer.py": "from sklearn import metrics\ndef test_it(predictions):\n"
                "    assert metrics.r2_score(*predictions) >= 0.7\n"
                "    assert metrics.mean_absolute_error(*predictions) <= 10000\n",
                "test_quality.py": "def test_it(model_quality, predictions):\n"
                f"    model_quality(predictions, *{TWO_CHECKS})",
                "test_metrics.py": "def test_it(model_metrics):\n"
                "    assert model_metrics['r2'] >= 0.7\n    assert model_metrics['mae'] <= 10000",
            }
            for file_name, text in files.items():
                (directory / file_name).write_text(text)
            run = partial(_run_pytest, directory, int(offset > 0))
            entry_points = {"pytest --model-quality": "metrics.yml"}
            if row_count != 10_000 and not offset:
                entry_points |= {
                    "`model_quality` fixture": "test_quality.py",
                    "`model_metrics` fixture": "test_metrics.py",
                }
            for entry_point, file_name in entry_points.items():
                peer_functions = {"scikit-learn": partial(run, "test_peer.py")}
                yield Job(
                    f"{entry_point}, {'red' if offset else 'green'}",
                    f"{row_count:,}",
                    partial(run, file_name),
                    peer_functions,
                    is_process=True,
                )


def iter_two_check_jobs():
    converters = {"lists": np.ndarray.tolist, "arrays": np.asarray, "pandas": pd.Series, "Polars": pl.Series}
    for row_count in (100, 100_000, 10_000_000):
        for input_type, convert in converters.items():
            arrays = tuple(map(convert, generate_prices(row_count)))
            peer_functions = {
                "scikit-learn": partial(peers.compute_r2_mae_sklearn, *arrays),
                "Polars": partial(peers.compute_r2_mae_polars, *arrays),
            }
            yield Job(
                f"`evaluate`, two checks, {input_type}",
                f"{row_count:,}",
                partial(assert_passes, arrays, *TWO_CHECKS),
                peer_functions,
            )
        arrays = generate_prices(row_count, 30_000)
        yield Job(
            "the same, red, with the full report",
            f"{row_count:,}",
            lambda arrays=arrays: str(evaluate(arrays, *TWO_CHECKS)),
            {},
        )


def iter_nine_metric_jobs():
    for row_count in (SMALL_ROW_COUNT, 10_000_000):
        arrays = generate_prices(row_count)
        peer_functions = {
            "scikit-learn": partial(peers.compute_nine_metrics_sklearn, *arrays),
            "Polars": partial(peers.compute_nine_metrics_polars, *arrays),
        }
        yield Job(
            "nine metrics",
            f"{row_count:,}",
            partial(compute_values, arrays, NINE_LIMITS),
            peer_functions,
            compare_values=True,
        )


def iter_segment_jobs():
    checks = "mae <= 1e5", "rmse <= 1e5", "r2 >= 0"
    for row_count, segment_count, key_type in (
        (SMALL_ROW_COUNT, 50, int),
        (LARGE_ROW_COUNT, 50, int),
        (LARGE_ROW_COUNT, 50, str),
        (LARGE_ROW_COUNT, 3000, int),
    ):
        y, pred = generate_prices(row_count)
        shop = np.random.default_rng(3).integers(0, segment_count, row_count)
        frame = pl.DataFrame({"y_true": y, "y_pred": pred, "shop": shop}).cast({"shop": key_type})
        run = partial(assert_passes, frame, *(f"{check} per shop" for check in checks))
        name = f"three metrics in {segment_count:,} segments{' of text' if key_type is str else ''}"
        yield Job(name, f"{row_count:,}", run, {"Polars": partial(peers.compute_segment_metrics_polars, frame)})
        if (segment_count, key_type) == (50, int):
            frame = frame.with_columns(baseline_pred=pred + 100)
            run = partial(assert_passes, frame, "mae does not regress per shop")
            yield Job(
                "`does not regress` in 50 segments",
                f"{row_count:,}",
                run,
                {"Polars": partial(peers.compute_segment_maes_polars, frame)},
            )


def run_guard(data, **settings):
    assert_passes(data, "mae does not regress", **settings)


def iter_guard_jobs():
    """Yield `does not regress` on plain rows, and with each feature that changes how the two models are paired."""
    for row_count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
        y, pred = generate_prices(row_count)
        ids = np.arange(row_count)
        paired = partial(Predictions, y, baseline_pred=pred + 100)
        runs = [paired(pred + seed, run_id=seed) for seed in range(5)]
        newer, older = (Predictions(y[rows], pred[rows], row_id=ids[rows]) for rows in (np.s_[50:], np.s_[:-50]))
        jobs = {
            "`does not regress`": partial(run_guard, paired(pred)),
            "the same, clusters of 20 rows": partial(run_guard, paired(pred, cluster_id=ids // 20)),
            "the same, five runs": lambda runs=runs: run_guard(iter(runs)),
            "the same, on shared rows": partial(run_guard, newer, baseline=older, min_overlap="80%"),
        }
        for name, run in jobs.items():
            yield Job(name, f"{row_count:,}", run, {})


def iter_interval_jobs():
    for row_count in (SMALL_ROW_COUNT, 100_000):
        arrays = generate_prices(row_count)
        run = partial(lambda arrays: evaluate(arrays).to_dict(), arrays)
        yield Job(
            "all 24 metrics with intervals",
            f"{row_count:,}",
            run,
            {"rapidstats, two": partial(peers.compute_bootstrap_rapidstats, *arrays)},
        )


def iter_classifier_jobs():
    limits = dict.fromkeys(("accuracy", "precision", "recall", "f1"), ">= 0.5")
    for row_count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
        y, pred, score = generate_classification(row_count)
        peer_functions = {
            "scikit-learn": partial(peers.compute_label_metrics_sklearn, y, pred, 1),
            "rapidstats": partial(peers.compute_label_metrics_rapidstats, y, pred),
        }
        yield Job(
            "four metrics of labels",
            f"{row_count:,}",
            partial(compute_values, (y, pred), limits),
            peer_functions,
            compare_values=True,
        )
        for input_type, convert in (("NumPy", np.asarray), ("pandas", pd.Series)):
            arrays = tuple(convert(np.array(["ok", "fraud"])[labels]) for labels in (y, pred))
            peer_functions = {"scikit-learn": partial(peers.compute_label_metrics_sklearn, *arrays, "fraud")}
            run = partial(compute_values, arrays, limits, positive="fraud")
            yield Job(
                f"the same, text labels in {input_type}", f"{row_count:,}", run, peer_functions, compare_values=True
            )
    y, _, score = generate_classification(50_000, 1000)
    run = partial(compute_values, Predictions(y, y_score=score), {"log_loss": "<= 9"})
    peer_functions = {"scikit-learn": lambda: [peers.metrics.log_loss(y, score)]}
    yield Job("log loss, 1,000 classes (400 MB)", "50,000", run, peer_functions, compare_values=True)


def iter_weighted_jobs():
    for row_count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
        weight = np.random.default_rng(4).uniform(0.5, 2, row_count)
        arrays, (y, _, score) = generate_prices(row_count), generate_classification(row_count)
        run = partial(compute_values, Predictions(*arrays, sample_weight=weight), {"r2": ">= 0.7", "mae": "<= 1e4"})
        peer_functions = {"scikit-learn": partial(peers.compute_r2_mae_sklearn, *arrays, weight)}
        yield Job("two checks with weights", f"{row_count:,}", run, peer_functions, compare_values=True)
        run = partial(compute_values, Predictions(y, y_score=score, sample_weight=weight), {"roc_auc": ">= 0.5"})
        peer_functions = {"rapidstats": partial(peers.bind_function("roc_auc"), y, score, weight)}
        yield Job("ROC AUC with weights", f"{row_count:,}", run, peer_functions, compare_values=True)


def iter_metric_jobs():
    for row_count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
        arrays, (y, pred, score), matrix = (
            generate_prices(row_count),
            generate_classification(row_count),
            generate_classification(row_count, 5),
        )
        inputs = {"regression": arrays, "labels": (y, pred), "scores": (y, score), "matrix": matrix[::2]}
        for name, (input_type, peer_functions) in peers.PEERS_BY_METRIC.items():
            y_true, output = inputs[input_type]
            data = Predictions(y_true, y_score=output) if input_type in ("scores", "matrix") else (y_true, output)
            is_loss = name in peers.CLASSIFICATION_LOSSES or (
                input_type == "regression" and name not in peers.REGRESSION_SCORES
            )
            limit = "<= 1" if name in peers.CLASSIFICATION_LOSSES else "<= 1e12" if is_loss else ">= 0"
            run = partial(compute_values, data, {name: "<= 100%" if name.endswith("ape") else limit})
            peer_functions = {peer: partial(function, y_true, output) for peer, function in peer_functions.items()}
            yield Job(f"`{name}`", f"{row_count:,}", run, peer_functions, compare_values=True)


def iter_report_jobs():
    for row_count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
        y, pred = generate_prices(row_count, 30_000)
        features = {f"x{index}": np.random.default_rng(index).integers(0, 9 + index, row_count) for index in range(20)}
        data, model = Predictions(y, pred, features=features), read_keywords(TWO_CHECKS, {}, Path.cwd())
        yield Job(
            "summary and cause, 20 features", f"{row_count:,}", lambda data=data: evaluate(data, *TWO_CHECKS).result, {}
        )
        run = RunResult((run_model(model, data, options=RunOptions(plots=True)).result,))
        for name, render in (
            ("JSON", json_report.render_json),
            ("Markdown", markdown.render_markdown),
            ("HTML", html_report.render_html),
        ):
            yield Job(f"writing {name}", f"{row_count:,}", partial(render, run), {})


def iter_file_jobs():
    for row_count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
        frame = pl.DataFrame(dict(zip(("y_true", "y_pred"), generate_prices(row_count), strict=True)))
        with tempfile.TemporaryDirectory() as directory:
            for file_format in ("parquet", "csv"):
                getattr(frame, f"write_{file_format}")(path := f"{directory}/predictions.{file_format}")
                peer_functions = {name: partial(read, file_format, path) for name, read in peers.FILE_PEERS.items()}
                yield Job(
                    f"two checks on a .{file_format} file",
                    f"{row_count:,}",
                    partial(assert_passes, path, *TWO_CHECKS),
                    peer_functions,
                )


GROUPS = {
    "process": iter_process_jobs,
    "two_checks": iter_two_check_jobs,
    "nine": iter_nine_metric_jobs,
    "segments": iter_segment_jobs,
    "guard": iter_guard_jobs,
    "intervals": iter_interval_jobs,
    "classifiers": iter_classifier_jobs,
    "weights": iter_weighted_jobs,
    "each_metric": iter_metric_jobs,
    "files": iter_file_jobs,
    "reports": iter_report_jobs,
}

if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, NumPy {np.__version__}")
    print("\n| job | rows | ms | peak MB | peers: ms (times ours) |\n|---|--:|--:|--:|---|")
    for group_name, iter_jobs in GROUPS.items():
        if group_name in (sys.argv[1:] or GROUPS):
            for job in iter_jobs():
                print(format_row(job, measure_job(job)), flush=True)
