"""The pages under docs/ list every metric with its defaults and aliases."""

import re
from pathlib import Path

import pytest

from pytest_modelquality.formatting import format_literal
from pytest_modelquality.metrics import ranking, registry

BUILT_IN = (*registry.BUILT_IN, *ranking.METRICS)
PAGE_TEXT = "\n".join(path.read_text(encoding="utf-8") for path in (Path(__file__).parents[2] / "docs").glob("*.md"))
METRIC_TABLES = re.findall(
    r"(?m)^\| metric \|.*\| range \| how to read it \| prefer another \|\n(?:\|.*\n)+", PAGE_TEXT
)
TABLE_ROWS = [
    [cell.strip() for cell in line.strip("|").split("|")] for line in PAGE_TEXT.splitlines() if line.startswith("| `")
]
METRIC_ROWS = [
    row for row in TABLE_ROWS if len(row) == 5 and any(f"| {row[0]} | {row[1]} |" in table for table in METRIC_TABLES)
]


def get_metric_name(row):
    return re.match(r"`(\w+)", row[0])[1]


def test_the_pages_define_exactly_the_built_in_metrics():
    assert set(map(get_metric_name, METRIC_ROWS)) == {metric.name for metric in BUILT_IN}


@pytest.mark.parametrize("metric", BUILT_IN, ids=lambda metric: metric.name)
def test_defaults_and_aliases_are_as_documented(metric):
    rows = [row for row in METRIC_ROWS if get_metric_name(row) == metric.name]
    assert all(map(all, rows))
    for name, parameter in metric.parameters.items():
        if parameter.kind is float:
            default = "" if parameter.default is None else format_literal(parameter.default)
            assert any(re.search(rf"[( ]{name}={re.escape(default)}[,)]", row[0]) for row in rows)
    if metric.aliases:
        assert [f"`{metric.name}`", ", ".join(f"`{alias}`" for alias in metric.aliases)] in TABLE_ROWS
