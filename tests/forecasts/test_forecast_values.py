"""Values, standard errors and the dummy of forecasts, against utilsforecast and plain pandas."""

from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from utilsforecast import losses

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from tests.forecasts.panels import COLUMNS, LEVELS, POINT_COLUMNS, make_panel, scale_errors

FRAME, HISTORY = make_panel()


def run_check(check, frame=FRAME, history=HISTORY, **settings):
    return evaluate(frame, check, **{"columns": COLUMNS, **settings}, history=history).result.checks[0]


def compute_window_values(loss, frame, history, season):
    return loss(frame, ["model"], season, history).set_index(["unique_id", "cutoff"])["model"]


@pytest.mark.parametrize("seed", range(15))
def test_ragged_panel_agrees_with_utilsforecast(seed):
    rng = np.random.default_rng(seed)
    frame, history = make_panel(rng.integers(1, 9), 60, rng.integers(2, 7), rng.integers(1, 4), seed)
    sizes = {name: 10.0 ** rng.integers(-8, 9) for name in history.unique_id.unique()}
    for table in (frame, history):
        for name in table.select_dtypes(float):
            table[name] *= table.unique_id.map(sizes)
    frame, history = frame.sample(frac=0.8, random_state=seed), history.sample(frac=0.9, random_state=seed)
    history["y"] = history.y.mask(rng.random(len(history)) < 0.05 * (seed % 2))
    columns, season = COLUMNS, int(rng.integers(1, 9))
    if seed % 3 == 0:
        history = history[history.ds <= frame.cutoff.min()]
        frame, columns = frame.drop(columns="cutoff"), {role: COLUMNS[role] for role in COLUMNS if role != "cutoff"}
    metrics, sorted_history = evaluate(frame, columns=columns, history=history).metrics, history.sort_values("ds")
    for name in ("mase", "rmsse"):
        expected = getattr(losses, name)(frame, ["model"], season, sorted_history)["model"].mean()
        assert metrics[f"{name}(season={season})"] == pytest.approx(expected, rel=1e-9)
    pooled = frame.assign(unique_id=0, cutoff=0)
    expected_wql = losses.scaled_crps(pooled, {"model": list(LEVELS.values())}, np.array(list(LEVELS)))["model"][0]
    assert metrics["wql"] == pytest.approx(expected_wql, rel=1e-9)
    assert metrics["coverage(level=0.8)"] == pytest.approx(losses.coverage(pooled, ["model"], 80)["model"][0], rel=1e-9)
    expected_score = losses.winkler_score(pooled, ["model"], 80)["model"][0]
    assert metrics["interval_score(level=0.8)"] == pytest.approx(expected_score, rel=1e-9)


def test_history_of_several_blocks_agrees_with_utilsforecast():
    frame, history = make_panel(series_count=70, length=2000, window_count=2)
    expected = compute_window_values(losses.mase, frame, history, 7).mean()
    assert run_check("mase(season=7) <= 9", frame, history).value == pytest.approx(expected, rel=1e-9)


def test_segments_and_reductions_use_their_own_rows():
    frame = FRAME.assign(step=(FRAME.ds - FRAME.cutoff).dt.days)
    by_step = [compute_window_values(losses.rmsse, rows, HISTORY, 7).mean() for _, rows in frame.groupby("step")]
    assert run_check("rmsse(season=7) <= 9 per horizon").value == pytest.approx(max(by_step))
    by_series = compute_window_values(losses.mase, FRAME, HISTORY, 1).groupby("unique_id").mean()
    assert run_check("median(mase, by=unique_id) <= 9").value == pytest.approx(by_series.median())


def test_integer_weights_equal_repeated_rows_within_a_window():
    weights = np.random.default_rng(0).integers(0, 4, len(FRAME))
    expected = compute_window_values(losses.rmsse, FRAME.loc[FRAME.index.repeat(weights)], HISTORY, 1).mean()
    assert run_check("rmsse <= 9", FRAME.assign(sample_weight=weights)).value == pytest.approx(expected)


def test_runs_are_paired_by_series_cutoff_and_time():
    runs = [FRAME.assign(seed=0), scale_errors(FRAME, 3).assign(seed=1).sample(frac=1, random_state=0)]
    for check in ("mase <= 9", "interval_score(level=80%) <= 9999"):
        expected = np.mean([run_check(check, run).value for run in runs])
        assert run_check(check, pd.concat(runs), columns={**COLUMNS, "run_id": "seed"}).value == pytest.approx(expected)


@pytest.mark.parametrize("name", ["mase", "rmsse"])
def test_paired_test_is_a_t_test_over_series(name):
    worse = FRAME.assign(model=FRAME.model + (FRAME.model - FRAME.y) * np.random.default_rng(0).uniform(-1, 1.2, 180))
    new, old = (compute_window_values(getattr(losses, name), frame, HISTORY, 1) for frame in (worse, FRAME))
    expected = stats.ttest_1samp((new - old).groupby("unique_id").mean(), 0, alternative="greater").pvalue
    check = run_check(f"{name} does not regress", worse.assign(baseline_pred=FRAME.model))
    assert check.change.p_value == pytest.approx(expected, rel=1e-4)


def test_series_without_a_scale_fails_and_is_named_unless_skipped():
    history = HISTORY[(HISTORY.unique_id != "store 3") & (HISTORY.ds <= FRAME.cutoff.min())]
    history = history.assign(y=history.y.mask(history.unique_id == "store 5", 7.0))
    report = evaluate(FRAME, "mase <= 9", "mase(undefined=skip) <= dummy", columns=COLUMNS, history=history)
    failed, skipped = report.result.checks
    assert (failed.status, failed.reason_code, skipped.status) == ("failed", "undefined_metric", "passed")
    assert "2 series" in failed.summary
    assert "store 3" in failed.details
    assert [row[0] for row in report.result.worst_rows.rows[:2]] == ["store 3", "store 5"]
    assert skipped.value == pytest.approx(
        run_check("mase <= 9", FRAME.query("~unique_id.str.contains('[35]')"), history).value
    )
    assert any("leaves out 2 of 12 series" in note for note in report.result.notes)


@pytest.mark.parametrize("freq", ["D", "MS", "B"])
@pytest.mark.parametrize("season", [1, 3])
def test_dummy_is_the_seasonal_naive_forecast(freq, season):
    frame, history = make_panel(freq=freq)
    naive, widths = [], []
    for (name, cutoff), window in frame.groupby(["unique_id", "cutoff"]):
        targets = history[(history.unique_id == name) & (history.ds <= cutoff)].y
        naive += np.resize(targets[-season:], len(window)).tolist()
        widths += [2 * NormalDist().inv_cdf(0.9) * np.sqrt((targets.diff() ** 2).mean() * h) for h in range(1, 6)]
    expected = compute_window_values(losses.mase, frame.assign(model=naive), history, season).mean()
    assert run_check(f"mase(season={season}) <= dummy", frame, history).limit == pytest.approx(expected)
    assert run_check("interval_width(level=80%) <= dummy", frame, history).limit == pytest.approx(np.mean(widths))


def test_dummy_keeps_the_season_when_steps_and_targets_are_missing():
    history = {"time": range(6), "y_true": [1, 20, 300, 4, 50, np.nan]}
    predictions = Predictions([0, 0], [1, 1], time=[7, 11], cutoff=5)  # The second and third point of the season.
    scale = (3 + 30) / 2
    assert run_check("mase(season=3) <= dummy", predictions, history, columns=None).limit == (50 + 300) / 2 / scale


def test_rows_without_weight_need_no_history():
    is_known = FRAME.unique_id != "store 3"
    check = run_check("mae <= dummy", FRAME.assign(sample_weight=is_known), HISTORY[HISTORY.unique_id != "store 3"])
    assert check.limit == pytest.approx(run_check("mae <= dummy", FRAME[is_known]).limit)


def test_dummy_of_quantile_regression_is_the_quantiles_of_the_targets():
    y = np.arange(1.0, 21)
    predictions = Predictions(y, y, y_quantiles={0.1: y - 1, 0.9: y + 1})
    assert run_check("interval_width(level=80%) <= dummy", predictions, None, columns=None).limit == 18 - 2


def test_quantile_loss_never_compares_a_quantile_with_a_point_forecast():
    with pytest.raises(ModelQualityError) as raised:
        run_check("quantile_loss(q=0.9) does not regress", FRAME.assign(baseline_pred=FRAME.model))
    assert raised.value.parameters["role"] == "baseline_quantiles"


def test_baseline_quantiles_come_from_columns_or_another_table():
    worse, old_columns = scale_errors(FRAME, 2), {level: f"old {level}" for level in LEVELS}
    joined = worse.assign(**{old_columns[level]: FRAME[name] for level, name in LEVELS.items()})
    checks = (
        run_check("wql does not regress", joined, columns={**COLUMNS, "baseline_quantiles": old_columns}),
        run_check("wql does not regress", worse, baseline=FRAME[::-1]),
    )
    expected = run_check("wql <= 1").value
    assert [(check.status, check.baseline) for check in checks] == [("failed", pytest.approx(expected))] * 2


@pytest.mark.parametrize("is_streamed", [False, True])
def test_crossing_quantiles_are_counted(is_streamed):
    frame = FRAME.assign(sample_weight=np.arange(1, 181))
    frame.loc[:6, LEVELS[0.1]] = 1e9
    source = iter([frame[:90], frame[90:]]) if is_streamed else frame
    notes = evaluate(source, "mae <= 1e3", columns={"y_true": "y", "y_quantiles": LEVELS}).result.notes
    assert sum("cross in 7 of 180 rows" in note for note in notes) == 1


def test_autocorrelated_errors_rarely_fail_and_a_fault_in_one_block_does():
    rng, y, statuses = np.random.default_rng(0), np.arange(500.0), []
    for _ in range(100):
        old, new = y + lfilter([1], [1, -0.9], rng.normal(size=(2, 500)))
        statuses.append(evaluate(Predictions(y, new, baseline_pred=old, time=y), "mae does not regress").passed)
    assert statuses.count(False) <= 5
    assert not evaluate(Predictions(y, old + 20 * (y >= 400), baseline_pred=old, time=y), "mae does not regress")


def test_few_series_give_way_to_time_blocks_and_cluster_id_takes_precedence():
    frame, _ = make_panel(series_count=3, length=100, window_count=10)
    blocks = frame.assign(block=frame.ds.rank(method="dense").sub(1) // 10)

    def compute_bounds(table, **columns):
        check = run_check("mae <= 0", table, None, columns={"y_true": "y", "y_pred": "model", **columns})
        return pytest.approx((check.low, check.high))

    assert compute_bounds(frame, **POINT_COLUMNS).expected == compute_bounds(blocks, cluster_id="block")
    assert compute_bounds(FRAME, **POINT_COLUMNS).expected == compute_bounds(FRAME, cluster_id="unique_id")
    by_cutoff = compute_bounds(frame, cluster_id="cutoff")
    assert compute_bounds(frame, **POINT_COLUMNS, cluster_id="cutoff").expected == by_cutoff
