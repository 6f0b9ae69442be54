"""Time and memory of whole processes, for files, streams and start-up: python benchmarks/large.py [GROUP ...]

The data are synthetic. Each run is a separate process, and the runs are interleaved, so that load affects all
implementations equally. This process imports nothing heavy, since a child inherits its parent's peak memory.
"""

import argparse
import compileall
import json
import math
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

BATCH_ROWS = 250_000
REGIONS = [f"region {number}" for number in range(20)]
CHECKS = ["mae <= 5", "rmse <= 6", "r2 >= 0.9"]
ROW_RETAINING_CHECKS = ["median_ae <= 5", "mae <= 5 per area", "spearman >= 0.9"]
SMALL_ROW_COUNT = 10_000
STARTUP_FILES = {
    "conftest.py": "import numpy as np, pytest\n@pytest.fixture\ndef predictions():\n"
    f"    random = np.random.default_rng(0)\n    y = random.normal(100, 20, {SMALL_ROW_COUNT})\n"
    "    return y, y + random.normal(0, 5, len(y))\n",
    "metrics.yml": "checks: [r2 >= 0.9, mae <= 5]",
    "test_numpy.py": "def test_length(predictions):\n    assert len(predictions) == 2\n",
    "test_sklearn.py": "from sklearn import metrics\ndef test_metrics(predictions):\n"
    "    assert metrics.r2_score(*predictions) >= 0.9\n    assert metrics.mean_absolute_error(*predictions) <= 5\n",
    "script.py": "import pandas as pd\nfrom sklearn import metrics\nframe = pd.read_csv('predictions.csv')\n"
    "assert metrics.r2_score(frame.y_true, frame.y_pred) >= 0.9\n"
    "assert metrics.mean_absolute_error(frame.y_true, frame.y_pred) <= 5\n",
}


def generate_batches(row_count):
    import numpy as np

    random = np.random.default_rng(0)
    for start in range(0, row_count, BATCH_ROWS):
        size = min(BATCH_ROWS, row_count - start)
        y_true = random.normal(100, 20, size)
        yield {
            "y_true": y_true,
            "y_pred": y_true + random.normal(0, 5, size),
            "store": random.integers(0, 3000, size),
            "area": random.uniform(20, 200, size).round(1),
        }


def write_files(directory, row_count, part_rows=0):
    import pyarrow as pa
    from pyarrow import csv, parquet

    table = pa.Table.from_batches(map(pa.RecordBatch.from_pydict, generate_batches(int(row_count))))
    table = table.append_column("region", pa.array(REGIONS).take(table["store"].to_numpy() % len(REGIONS)))
    csv_options = csv.WriteOptions(quoting_style="none")
    if int(part_rows):
        for index, batch in enumerate(table.to_batches(int(part_rows))):
            csv.write_csv(batch, f"{directory}/part-{index}.csv", csv_options)
    else:
        parquet.write_table(table, f"{directory}/predictions.parquet")
        csv.write_csv(table, f"{directory}/predictions.csv", csv_options)
    return lambda: []


# Each `prepare_` function imports its libraries and returns the function to time, which computes MAE, RMSE, R² and
# the MAE of the worst segment. A `lazy import` would move the imports into the timed part.


def prepare_file_evaluation(data, group_column):
    return prepare_evaluation(data, *CHECKS, f"mae <= 5 per {group_column}")


def prepare_stream_evaluation(row_count, *checks):
    return prepare_evaluation(generate_batches(int(row_count)), *checks)


def prepare_one_row_batches(row_count):
    columns = next(generate_batches(int(row_count)))
    batches = ({name: values[i : i + 1] for name, values in columns.items()} for i in range(int(row_count)))
    return prepare_evaluation(batches, *CHECKS, "mae <= 50 per store")


def prepare_evaluation(data, *checks):
    from pytest_modelquality import evaluate

    def compute_values():
        report = evaluate(data, *checks)
        assert report.passed
        return [check["value"] for check in report.to_dict()["checks"]]

    return compute_values


def prepare_pandas(path, group_column):
    import pandas as pd
    from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

    def compute_values():
        names = ["y_true", "y_pred", group_column]
        if os.path.isdir(path):
            frame = pd.concat(map(pd.read_csv, Path(path).iterdir()), ignore_index=True)
        elif path.endswith("csv"):
            frame = pd.read_csv(path)  # Faster than with `usecols`.
        else:
            frame = pd.read_parquet(path, columns=names)
        metrics = (mean_absolute_error, root_mean_squared_error, r2_score)
        worst_mae = (frame.y_pred - frame.y_true).abs().groupby(frame[group_column]).mean().max()
        return [*(metric(frame.y_true, frame.y_pred) for metric in metrics), worst_mae]

    return compute_values


def prepare_polars(path, group_column):
    import polars as pl

    def compute_values():
        frame = pl.scan_parquet(path) if path.endswith("parquet") else pl.scan_csv(path)
        error = pl.col("y_pred") - pl.col("y_true")
        mae, mse = error.abs().mean(), (error**2).mean()
        overall = frame.select(mae=mae, rmse=mse.sqrt(), r2=1 - mse / pl.col("y_true").var(ddof=0))
        worst_mae = frame.group_by(group_column).agg(mae=mae).select(pl.max("mae"))
        return [value for result in pl.collect_all([overall, worst_mae], engine="streaming") for value in result.row(0)]

    return compute_values


JOBS = {
    "write": write_files,
    "stream": prepare_stream_evaluation,
    "one-row batches": prepare_one_row_batches,
    "pytest-modelquality": prepare_file_evaluation,
    "pandas, tuned": prepare_pandas,
    "Polars scan": prepare_polars,
}


def build_command(job, *arguments):
    return [str(Path(__file__).absolute()), "--job", job, *map(str, arguments)]


def run_python(arguments, directory):
    """Run Python with `arguments`, and return its times, its peak memory and the values that a job printed."""
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, cwd=directory, env=environment
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.\n{output.decode()}")
    return {
        "wall": time.perf_counter() - start,
        "cpu": usage.ru_utime + usage.ru_stime,
        "peak": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
        "values": json.loads(output) if "--job" in arguments else None,
    }


def compare_commands(title, commands, directory, repeats, are_peers=True):
    """Print a table with a row for each command. Peers must print the values of the first, if it prints any."""
    rounds = [{label: run_python(command, directory) for label, command in commands.items()} for _ in range(repeats)]
    print(f"\n| {title} | wall, s | CPU, s | peak, MB |{' wall, relative |' * are_peers}")
    print(f"|---|{'--:|' * (3 + are_peers)}")
    first_seconds, expected_values = None, next(iter(rounds[0].values()))["values"]
    for label in commands:
        wall_seconds, cpu_seconds = (statistics.median(runs[label][key] for runs in rounds) for key in ("wall", "cpu"))
        peak_megabytes = max(runs[label]["peak"] for runs in rounds)
        first_seconds = first_seconds or wall_seconds
        ratio = f" {wall_seconds / first_seconds:.2f}× |" * are_peers
        print(f"| {label} | {wall_seconds:.2f} | {cpu_seconds:.2f} | {peak_megabytes:,.0f} |{ratio}", flush=True)
        if are_peers and expected_values:
            values = rounds[0][label]["values"]
            if not all(map(math.isclose, values, expected_values, strict=True)):
                sys.exit(f"{label} gives {values}, expected {expected_values}.")


def benchmark_startup(directory, options):
    compileall.compile_dir(find_spec("pytest_modelquality").submodule_search_locations[0], quiet=1)  # As pip does.
    run_python(build_command("write", directory, SMALL_ROW_COUNT), directory)
    for name, text in STARTUP_FILES.items():
        Path(directory, name).write_text(text)
    pytest = ["-m", "pytest", "-p", "no:cacheprovider"]
    commands = {
        "pytest-modelquality": [*pytest, "-p", "pytest_modelquality.plugin", "metrics.yml"],
        "scikit-learn and `assert`": [*pytest, "test_sklearn.py"],
        "a test that only uses NumPy": [*pytest, "test_numpy.py"],
    }
    compare_commands(f"pytest, two checks on {SMALL_ROW_COUNT:,} rows", commands, directory, 3 * options.repeats)
    commands = {
        "`modelquality check`": ["-m", "pytest_modelquality", "check", "predictions.csv", "r2 >= 0.9", "mae <= 5"],
        "pandas + scikit-learn": ["script.py"],
    }
    compare_commands(f"two checks on a CSV file of {SMALL_ROW_COUNT:,} rows", commands, directory, 3 * options.repeats)


def compare_readers(title, path, group_column, directory, repeats):
    names = ("pytest-modelquality", "pandas, tuned", "Polars scan")
    compare_commands(title, {name: build_command(name, path, group_column) for name in names}, directory, repeats)


def benchmark_files(directory, options):
    run_python(build_command("write", directory, options.file_rows), directory)
    for suffix, group_column in (("parquet", "region"), ("csv", "region"), ("csv", "store")):
        path = Path(directory, f"predictions.{suffix}")
        title = f"{path.name} ({path.stat().st_size / 1e6:.0f} MB), per {group_column}"
        compare_readers(title, path, group_column, directory, options.repeats)


def benchmark_small_inputs(directory, options):
    run_python(build_command("write", directory, 30_000, 10), directory)
    compare_readers("3,000 CSV files of ten rows", directory, "region", directory, options.repeats)
    commands = {"100,000 batches": build_command("one-row batches", 100_000)}
    compare_commands("stream of one-row batches", commands, directory, options.repeats, are_peers=False)


def benchmark_streams(directory, options):
    sizes = (options.stream_rows // 10, options.stream_rows)
    commands = {f"{size:,} rows": build_command("stream", size, *CHECKS, "mae <= 5 per store") for size in sizes}
    compare_commands("stream, per store", commands, directory, 1, are_peers=False)
    commands = {f"`{check}`": build_command("stream", options.file_rows, check) for check in ROW_RETAINING_CHECKS}
    compare_commands(f"stream of {options.file_rows:,} rows", commands, directory, 1, are_peers=False)


GROUPS = {
    "startup": benchmark_startup,
    "files": benchmark_files,
    "small": benchmark_small_inputs,
    "streams": benchmark_streams,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="the groups of jobs to run; all by default")
    parser.add_argument("--stream-rows", type=int, default=50_000_000)
    parser.add_argument("--file-rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--job", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        print(json.dumps(JOBS[options.job[0]](*options.job[1:])()))
        return
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.2f} at the start")
    for name in options.groups or GROUPS:
        with tempfile.TemporaryDirectory() as directory:
            GROUPS[name](directory, options)
    print(f"\nLoad {os.getloadavg()[0]:.2f} at the end")


if __name__ == "__main__":
    main()
