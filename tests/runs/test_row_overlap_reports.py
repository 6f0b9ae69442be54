"""Every report shows how the rows differ from the baseline's."""

import pytest

from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting.html_report import render_html
from pytest_modelquality.reporting.json_report import serialize_model_result
from pytest_modelquality.reporting.markdown import render_markdown
from pytest_modelquality.reporting.notebook import render_notebook_html
from pytest_modelquality.reporting.terminal import render_model_text
from pytest_modelquality.results import MetricValue, ModelResult, RowOverlap, RunResult


def create_model(added_count):
    overlap = RowOverlap(950, added_count, 20, (MetricValue("mae", False, 731, 700, 770),))
    return ModelResult(ModelId("price"), task="regression", row_count=950 + added_count, row_overlap=overlap)


@pytest.mark.parametrize(
    "render",
    [
        lambda model: render_model_text(model, 200),
        lambda model: render_markdown(RunResult((model,))),
        lambda model: render_html(RunResult((model,))),
        render_notebook_html,
    ],
)
def test_report_shows_counts_and_added_metrics(render):
    text = render(create_model(50))
    assert all(part in text for part in ("950 rows shared", "50 added, 20 removed", "mae = 731"))


def test_json_has_counts_and_added_metrics():
    assert serialize_model_result(create_model(50))["row_overlap"] == {
        "shared": 950,
        "added": 50,
        "removed": 20,
        "added_metrics": {"mae": {"value": 731, "low": 700, "high": 770}},
    }


def test_public_report_omits_metrics_of_one_added_row():
    assert "731" not in render_markdown(RunResult((create_model(1),)))
