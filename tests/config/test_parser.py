from pathlib import Path

import pytest

from pytest_modelquality.config.checks import Condition, Limit, RegressionCheck, Scope
from pytest_modelquality.config.parser import parse_check


def parse_text(text):
    return parse_check(text, Path())


@pytest.mark.parametrize(
    ("text", "key", "operator", "limit"),
    [
        ("R² ≥ 0.7", "r2", ">=", Limit(None, 0.7)),
        ("R^2>0,7", "r2", ">", Limit(None, 0.7)),
        ("r_squared > = 70%", "r2", ">=", Limit(None, 0.7, True)),
        ("r2_score >= -1", "r2", ">=", Limit(None, -1)),
        ("Mean Absolute Error ≤ 1,000,000", "mae", "<=", Limit(None, 1e6)),
        ("log-cosh < 1", "log_cosh", "<", Limit(None, 1)),
        ("mae <= 0", "mae", "<=", Limit(None, 0)),
        ("mape <= 8%", "mape", "<=", Limit(None, 0.08, True)),
        ("mape <= 150%", "mape", "<=", Limit(None, 1.5, True)),
        ("quantile_loss( Q = 0,9 ) <= 1200", "quantile_loss(q=0.9)", "<=", Limit(None, 1200)),
        ("huber(delta=1) <= 2", "huber", "<=", Limit(None, 2)),
        ("recall(class=>50K) >= .5", "recall(class=>50K)", ">=", Limit(None, 0.5)),
        ("recall(class=010) >= .5", "recall(class=010)", ">=", Limit(None, 0.5)),
        ('recall(class="a, b)") >= .5', "recall(class=a, b))", ">=", Limit(None, 0.5)),
        ("fbeta(beta=2, average=Macro) >= .5", "fbeta(average=macro, beta=2)", ">=", Limit(None, 0.5)),
        ("mae <= baseline", "mae", "<=", Limit("baseline")),
        ("mae <= Baseline + 5%", "mae", "<=", Limit("baseline", 0.05, True)),
        ("r2>=baseline-0.02", "r2", ">=", Limit("baseline", -0.02)),
        ("r2 >= baseline − 1%", "r2", ">=", Limit("baseline", -0.01, True)),
        ("mae <= dummy - 30%", "mae", "<=", Limit("dummy", -0.3, True)),
    ],
)
def test_threshold_check_is_parsed(text, key, operator, limit):
    check = parse_text(text)
    assert (check.text, check.metric.key, check.scope) == (text, key, Scope())
    assert (check.operator, check.limit) == (operator, limit)


def test_regression_check_ignores_case_and_spacing():
    check = parse_text("MAE  Does Not  Regress")
    assert (type(check), check.metric.key, check.scope) == (RegressionCheck, "mae", Scope())


@pytest.mark.parametrize(
    ("text", "per", "where"),
    [
        ("PER Region", ["Region"], []),
        ('per store id,"a, b"', ["store id", "a, b"], []),
        ("per store where y_true > 0 AND horizon ≤ 7", ["store"], [("y_true", ">", "0"), ("horizon", "<=", "7")]),
        ("where country = NO", [], [("country", "=", "NO")]),
        ("where state = OR and code == 010", [], [("state", "=", "OR"), ("code", "=", "010")]),
        ("where city≠'New York'", [], [("city", "!=", "New York")]),
        ("where name = O'Brien", [], [("name", "=", "O'Brien")]),
        ("where income = <=50K", [], [("income", "=", "<=50K")]),
        ("where `price per m2` < 3 and c = “A and B”", [], [("price per m2", "<", "3"), ("c", "=", "A and B")]),
        ("where a is missing and b is not missing", [], [("a", "=", None), ("b", "!=", None)]),
        ("where a = missing", [], [("a", "=", "missing")]),
        ("where day >= 2026-01-31", [], [("day", ">=", "2026-01-31")]),
        ("where horizon <= 7 days", [], [("horizon", "<=", "7 days")]),
        ("where day > 2026-01-31T10:30+01:00", [], [("day", ">", "2026-01-31T10:30+01:00")]),
        ("where day < 2026-01-31T10:30", [], [("day", "<", "2026-01-31T10:30")]),
    ],
)
@pytest.mark.parametrize("prefix", ["mae <= 10", "mae does not regress"])
def test_scope_is_parsed(prefix, text, per, where):
    assert parse_text(f"{prefix} {text}").scope == Scope(tuple(Condition(*parts) for parts in where), tuple(per))


def test_anywhere_combines_with_where():
    assert parse_text("mae <= 1 anywhere where a = b").scope == Scope((Condition("a", "=", "b"),), anywhere=True)
