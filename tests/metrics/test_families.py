"""Every metric with a `family` against its reference, which is in the module of that name in `families/`.

Such a module defines `EXAMPLES`, a mapping from a name to `(data, settings)` for `evaluate(data, **settings)`, and
`REFERENCES`, a mapping from a metric's key to `compute_reference(data, **settings)`. That returns NaN where the metric
is undefined, and None for an example to which the metric does not apply.
"""

import math
from importlib import import_module

import pytest

from pytest_modelquality import evaluate
from pytest_modelquality.metrics import ranking
from pytest_modelquality.metrics.registry import BUILT_IN
from tests.metrics.examples import approx, compute_values
from tests.metrics.test_interpretations import INVALID_TEXT

pytestmark = pytest.mark.parametrize(
    "metric", [metric for metric in (*BUILT_IN, *ranking.METRICS) if metric.family], ids=lambda metric: metric.name
)


def list_cases(metric):
    """Return the key, data, settings and expected value of each reference of `metric` on each example."""
    family = import_module(f"tests.metrics.families.{metric.family}")
    return [
        (key, data, settings, float(expected))
        for key, compute_reference in family.REFERENCES.items()
        if key.partition("(")[0] == metric.name
        for data, settings in family.EXAMPLES.values()
        if (expected := compute_reference(data, **settings)) is not None
    ]


def test_metric_and_every_parameter_agree_with_a_reference(metric):
    cases = list_cases(metric)
    defined_keys = [key for key, _, _, expected in cases if not math.isnan(expected)]
    assert defined_keys
    assert [name for name in metric.parameters if not any(f"{name}=" in key for key in defined_keys)] == []
    for key, data, settings, expected in cases:
        assert compute_values(data, [key], **settings)[key] == approx(expected, abs=1e-15), key


def test_metric_is_interpreted_under_every_alias(metric):
    key, data, settings, expected = next(case for case in list_cases(metric) if not math.isnan(case[-1]))
    operator, limit = (">", metric.range[1]) if metric.better == "higher" else ("<", metric.range[0])
    limit = limit if math.isfinite(limit) else expected + (1 if operator == ">" else -1)
    for alias in (metric.name, *metric.aliases):
        check = f"{alias}{key.removeprefix(metric.name)} {operator} {limit * 100:.6f}%"
        if metric.unit.name in ("TARGET", "UNITLESS"):
            check = f"{alias}{key.removeprefix(metric.name)} {operator} {limit:.6f}"
        result = evaluate(data, check, **settings).result.checks[0]
        assert result.value == approx(expected, abs=1e-15)
        assert len(result.interpretation) > 10
        assert not INVALID_TEXT.search(result.interpretation)
