"""Seeded random combinations of task, roles, checks and settings, on synthetic rows.

Every label that starts with `PRIVATE_PREFIX` belongs to under five rows, so no public report may contain it.
"""

import random
from typing import NamedTuple

import numpy as np
import pandas as pd

PRIVATE_PREFIX = "private"
PRIVATE_ROW_COUNT = 3
CLASSES = ["cat", "dog", "fox"]

REGRESSION_METRICS = str.split(
    "mae rmse median_ae max_error abs_bias wape mape r2 spearman ccc gini huber d2_absolute_error "
    "tweedie_deviance(power=1.5) quantile_loss(q=0.9) d2_pinball(q=0.9) percent_bias shortage_cost region_cost psi"
)
CLASSIFICATION_METRICS = str.split(
    "accuracy balanced_accuracy mcc log_loss brier roc_auc hamming_loss flip_rate negative_flip_rate psi match_rate "
    "f1(average=macro) precision(average=macro) recall(average=weighted) jaccard(average=micro)"
)
BINARY_METRICS = str.split("f1 precision fpr npv selection_rate average_precision gini ks lift(top=0.2) ece")
FAIRNESS_METRICS = ["demographic_parity_ratio(by=region)", "equalized_odds_difference(by=size, undefined=skip)"]
FORECAST_METRICS = str.split(
    "mase mase(season=2) rmsse mase(undefined=skip) wql coverage(level=80%) interval_score(level=80%) "
    "interval_width(level=80%) quantile_loss(q=0.9) wape mae median_ae shortage_cost psi"
)
RANKING_METRICS = str.split("ndcg ndcg@3 map map@5 mrr recall@3 precision@2 hit_rate@1 top_relevance")
MODEL_CHECK_METRICS = str.split(
    "monotonic_violation_rate(increasing=x) invariance_violation_rate(feature=size) permutation_importance(feature=x)"
)
METRICS_BY_TASK = {
    "regression": REGRESSION_METRICS,
    "binary": [*CLASSIFICATION_METRICS, *BINARY_METRICS, *FAIRNESS_METRICS],
    "multiclass": [*CLASSIFICATION_METRICS, "recall(class=dog)", "cohen_kappa(weights=linear)", "top_k_accuracy(k=2)"],
    "forecast": FORECAST_METRICS,
    "ranking": RANKING_METRICS,
    "outputs": REGRESSION_METRICS,
    "multilabel": [*CLASSIFICATION_METRICS, *BINARY_METRICS, "f1(average=samples)", "roc_auc(average=micro)"],
}
MAIN_METRICS = {"forecast": "wql", "ranking": "ndcg", "regression": "mae", "outputs": "mae"}  # Otherwise accuracy.
COLUMNS_BY_TASK = {
    "forecast": ["horizon", "cutoff", "series_id"],
    "ranking": ["query_id"],
    "outputs": ["output", "output"],
    "multilabel": ["label", "label"],
}
CONDITIONS = [
    "region = north",
    "region != north",
    "region in (north, east)",
    "size not in (1)",
    "x > -0.5",
    "day >= 2026-02-01",
    "weekday(day) not in (Sat, Sun)",
    "sparse is not missing",
]
CONDITIONS_BY_TASK = {"forecast": ["horizon <= 2 days"], "outputs": ["output = a"], "multilabel": ["label in (a, b)"]}
REDUCTIONS = [
    "mean({}, by={}",
    "median({}, by={}",
    "quantile({}, q=0.8, by={}",
    "difference({}, by={}",
    "ratio({}, by={}",
]


class Combination(NamedTuple):
    task: str
    frame: pd.DataFrame
    settings: dict
    checks: list[str]
    # The columns of the old model, by the candidate's role that they correspond to.
    old_columns: dict


def build_combination(seed, with_row_ids=False):
    generator, rng = random.Random(seed), np.random.default_rng(seed)
    task = list(METRICS_BY_TASK)[seed % len(METRICS_BY_TASK)]
    frame, columns, settings = _build_rows(task, generator, rng)
    if with_row_ids:
        columns["row_id"] = "id"
    run_count = generator.choice([1, 1, 1, 3])
    fault = generator.choice(["none", "noise", "region", "constant", "reversed", "identical", "perfect"])
    old_frame, old_columns = _build_predictions(task, "old", frame, rng, "none")
    reference_frame, reference_columns = _build_predictions(task, "rival", frame, rng, "noise")
    runs = []
    for run_index in range(run_count):
        new_frame, new_columns = _build_predictions(task, "new", frame, rng, fault)
        if fault == "identical":
            new_frame[:] = old_frame.to_numpy()
        runs.append(pd.concat([frame, new_frame, old_frame, reference_frame], axis=1).assign(run=run_index))
    if run_count > 1:
        columns["run_id"] = "run"
    reference_columns.pop("y_quantiles", None)
    settings |= {"columns": columns | new_columns, "references": {"rival": reference_columns}}
    if generator.random() < 0.2:
        settings["bins"] = {"x": [-1, 0, 5]}
    if generator.random() < 0.2:
        settings["min_rows"] = generator.choice([4, 20])
    unused_columns = [name for name in ("signal", "run", "id", "cluster", "weight") if name not in columns.values()]
    frame = pd.concat(runs, ignore_index=True).drop(columns=[*unused_columns, *reference_frame.filter(like="_q")])
    roles = [role for role in ("cluster_id", "row_id") if role in columns]
    checks = [_build_check(task, generator, roles) for _ in range(4)]
    return Combination(task, frame, settings, checks, old_columns)


def _build_rows(task, generator, rng):
    """Return the targets, features and roles. A unit is a query, a series or a cluster, and the first one is small."""
    unit_count, unit_size = generator.choice([(1, 24), (3, 12), (12, 8), (40, 8)])
    units = np.r_[np.zeros(PRIVATE_ROW_COUNT, int), np.arange(1, unit_count + 1).repeat(unit_size)]
    row_count, positions = len(units), np.r_[np.arange(PRIVATE_ROW_COUNT), np.tile(np.arange(unit_size), unit_count)]
    frame = pd.DataFrame(
        {
            "id": [f"{PRIVATE_PREFIX}_row_{index}" for index in range(row_count)],
            "region": np.where(units, np.array(["north", "south", "east"])[units % 3], f"{PRIVATE_PREFIX}_region"),
            "size": rng.integers(1, 4, row_count),
            "x": rng.normal(size=row_count),
            "sparse": np.where(rng.random(row_count) < 0.3, None, "present"),
            "day": pd.Timestamp("2026-01-28") + pd.to_timedelta(positions, "D"),
            "cluster": np.where(units, np.char.add("c", (units // 2).astype(str)), f"{PRIVATE_PREFIX}_cluster"),
            "weight": rng.choice([0, 0.5, 1, 1, 1, 3], unit_count + 1)[units] if unit_count > 3 else 1.0 + units,
        }
    )
    frame["signal"] = frame.x + rng.normal(0, 0.5, row_count)
    unit_names = np.where(units, np.char.add("u", units.astype(str)), f"{PRIVATE_PREFIX}_unit")
    optional_roles = {"row_id": "id", "cluster_id": "cluster", "sample_weight": "weight"}
    columns = {role: name for role, name in optional_roles.items() if generator.random() < 0.4} | {"y_true": "y"}
    settings = {}
    match task:
        case "regression":
            frame["y"] = 20 + 2 * frame.signal
        case "binary":
            frame["y"] = (frame.signal > 0).astype(int)
        case "multiclass":
            frame["y"], settings["classes"] = np.array(CLASSES)[np.digitize(frame.signal, [-0.5, 0.5])], CLASSES
        case "ranking":
            frame["y"], frame["query"], columns["query_id"] = np.digitize(frame.signal, [0.5, 1.2]), unit_names, "query"
        case "outputs":
            frame["a"], frame["b"], columns["y_true"] = 20 + 2 * frame.signal, 900 - 50 * frame.signal, ["a", "b"]
        case "multilabel":
            frame["a"], frame["b"] = (frame.signal > 0).astype(int), (frame.signal < -0.7).astype(int)
            columns["y_true"], settings["task"] = ["a", "b"], "multilabel"
        case "forecast":
            frame["y"], frame["series"] = 20 + 2 * frame.signal, unit_names
            frame["origin"] = frame.day - pd.to_timedelta(positions % 4 + 1, "D")
            columns |= {"series_id": "series", "time": "day", "cutoff": "origin"}
            keys = [np.unique(unit_names), pd.date_range(end="2026-01-27", periods=10)]
            history = pd.MultiIndex.from_product(keys, names=["series", "day"]).to_frame(index=False)
            history["y"] = rng.normal(20, 2, len(history))
            if generator.random() < 0.3:  # The small series has no scale.
                history = history[~history.series.str.startswith(PRIVATE_PREFIX)]
            settings["history"] = history
    if task not in ("multiclass", "forecast") and generator.random() < 0.3:  # Some metrics are undefined there.
        frame.loc[units <= 1, columns["y_true"]] = 0
    return frame, columns, settings


def _build_predictions(task, name, frame, rng, fault):
    """Return one model's output columns, and their names by role."""
    noise = rng.normal(0, 0.4, len(frame))
    is_affected = (frame.region == "north") | frame.region.str.startswith(PRIVATE_PREFIX)
    faulty_signals = {
        "noise": frame.signal + 4 * noise,
        "region": frame.signal + noise + 3 * is_affected,
        "constant": frame.signal * 0,
        "perfect": frame.signal,
        "reversed": noise - frame.signal,
    }
    signal = faulty_signals.get(fault, frame.signal + noise)
    role = "y_pred" if task in ("regression", "forecast", "outputs") else "y_score"
    match task:
        case "regression" | "forecast" | "ranking":
            values = [20 + 2 * signal]
        case "binary":
            values = [1 / (1 + np.exp(0.1 - 3 * signal))]
        case "multiclass":
            odds = [np.exp(-2 * signal), np.e + 0 * signal, np.exp(2 * signal)]
            values = [value / sum(odds) for value in odds]
        case "outputs":
            values = [20 + 2 * signal, 900 - 50 * signal]
        case _:
            values = [1 / (1 + np.exp(0.1 - 3 * signal)), 1 / (1 + np.exp(2 + 3 * signal))]
    outputs = {f"{name}_{index}": value for index, value in enumerate(values)}
    columns = {role: list(outputs) if len(outputs) > 1 else f"{name}_0"}
    if task == "forecast":
        outputs |= {f"{name}_q1": values[0] - 1, f"{name}_q9": values[0] + 1}
        columns["y_quantiles"] = {0.1: f"{name}_q1", 0.9: f"{name}_q9"}
    return pd.DataFrame(outputs), columns


def _build_check(task, generator, roles):
    """Return a check in which `{}` stands for the operator, whose valid direction depends on the metric."""
    group_columns = ["region", "region", "size", "x", "sparse", "month(day)", "weekday(day)"]
    group_columns += [*COLUMNS_BY_TASK.get(task, ["y_true"]), generator.choice([*roles, "y_pred"])]
    generator.shuffle(group_columns)
    group_columns = list(dict.fromkeys(group_columns))
    value = generator.choice(MODEL_CHECK_METRICS if generator.random() < 0.03 else METRICS_BY_TASK[task])
    for _ in range(generator.choice([0, 0, 0, 1, 1, 2])):
        option = generator.choice(["", ", undefined=skip", ", undefined=skip", ", min_rows=5"])
        value = f"{generator.choice(REDUCTIONS).format(value, group_columns.pop())}{option})"
    limit = generator.choice(["0.3", "0.8", "dummy", "rival", "rival * 0.9", "baseline", "baseline * 1.05"])
    margin = generator.choice(["", "", " by more than 2%", " by more than 0.01"])
    comparison = generator.choice([f"{{}} {limit}", f"{{}} {limit}", f"does not regress{margin}"])
    grouping = generator.choice(["", "", "", " anywhere", " per {}", " per {}", " per {}, {}"]).format(*group_columns)
    condition = generator.choice([*CONDITIONS, *CONDITIONS_BY_TASK.get(task, [])])
    return f"{value} {comparison}{grouping}{generator.choice(['', '', f' where {condition}'])}"
