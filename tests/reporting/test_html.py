"""The markup of the HTML report and of the notebook output. test_browser.py tests how the report is displayed."""

import re
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.formatting import escape_unprintable
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting.charts.xy import format_tick_labels
from pytest_modelquality.reporting.html_report import render_html
from pytest_modelquality.reporting.notebook import render_notebook_html
from pytest_modelquality.reporting.summaries import get_run_status
from pytest_modelquality.results import ModelResult, RunProblem, RunResult, SegmentList, SegmentResult

pytestmark = pytest.mark.filterwarnings("error")

MAX_PAGE_BYTES = 1_000_000


class ParsedHtml(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text_nodes = [], [], []
        self.feed(html)
        self.text = "".join(self.text_nodes)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text_nodes.append(data)

    def get_attribute_values(self, *names):
        return [value for name, value in self.attributes if name in names]


def render_models(*models):
    return render_html(RunResult(models))


def test_notebook_shows_checks_metrics_and_worst_rows():
    report = evaluate(([3, 5, 8, 13], [2, 5, 9, 12]), "mae <= 0.5", "r2 >= 0.9")
    text_nodes = ParsedHtml(report._repr_html_()).text_nodes
    assert text_nodes[0] == "✗ failed"
    expected_nodes = {"mae <= 0.5", "✓ passed", "r2 >= 0.9", "max_error", "0.75", *report.result.worst_rows.header}
    assert expected_nodes <= set(text_nodes)


def test_notebook_without_checks_does_not_show_a_pass():
    status = get_run_status(RunResult())
    assert status.status == "skipped"
    assert ParsedHtml(evaluate(([3, 5], [2, 5]))._repr_html_()).text_nodes[0] == f"– {status.description}"


def test_only_the_html_report_needs_the_extra():
    script = (
        "import sys; sys.modules.update(jinja2=None, matplotlib=None, markupsafe=None)\n"
        "from pytest_modelquality import evaluate\n"
        "from pytest_modelquality.reporting import github, markdown, plots\n"
        "print('<table' in evaluate(([1, 2], [1, 3]), 'mae <= 0.1')._repr_html_())"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "True\n", process.stderr


def test_special_names_are_escaped_in_notebook(build_run_with_name, special_name):
    output = ParsedHtml(render_notebook_html(build_run_with_name(special_name).models[0]))
    assert set(output.tags) <= {"div", "p", "b", "br", "code", "span", "table", "thead", "tbody", "tr", "th", "td"}
    assert output.text.count(escape_unprintable(special_name)) >= 40
    assert output.text.isprintable()
    # MathJax pairs dollar signs only within one element.
    assert all(text == "$" for text in output.text_nodes if "$" in text)


def test_special_names_are_escaped_in_page(build_run_with_name, special_name):
    html = render_html(build_run_with_name(special_name))
    page = ParsedHtml(html)
    assert html.replace("\n", "").isprintable()
    assert not {"script", "img"} & set(page.tags)
    assert page.tags.count("section") == html.count("</section>") == 2
    assert page.text_nodes.count(escape_unprintable(special_name)) >= 15


@pytest.mark.parametrize(
    "name", ["</svg><img>", "$\\frac$ $x$", "a\nb\x1b[31m", "\udc80", "#fe0100", "東京", "long" * 9], ids=ascii
)
def test_special_names_are_escaped_in_plots(evaluate_classifier_with_name, name):
    html = render_models(evaluate_classifier_with_name(name))
    figure = next(figure for figure in html.split("<figure") if "Confusion matrix" in figure)
    escaped_name = escape_unprintable(name)
    text_nodes = ParsedHtml(figure.partition("</h3>")[2]).text_nodes
    if len(escaped_name) <= 14:
        assert text_nodes.count(escaped_name) == 2
    else:  # The row has the whole label, and the column its number.
        assert f"(1){escaped_name}" in "".join(text_nodes).replace(" ", "")
        assert "(1)" in text_nodes
    assert not {"script", "img"} & set(ParsedHtml(html).tags)


def test_class_with_leading_underscore_is_in_legend(evaluate_with_plots):
    predictions = Predictions(["_a", "b", "c"] * 9, y_score=np.eye(3)[np.arange(27) % 3])
    assert ParsedHtml(render_models(evaluate_with_plots(predictions))).text_nodes.count(" _a") == 2


def test_page_shows_problems_notes_errors_causes_and_checks_in_order(model):
    invalid_model = ModelResult(ModelId("churn"), error_summary="y_pred has NaN.", error_details="Rows: 7.")
    text = ParsedHtml(render_html(RunResult((model, invalid_model), (RunProblem("Loosened."),), ("Noted.",)))).text
    fragments = ["Model quality: failed", "Loosened.", "Noted.", invalid_model.error, "Likely cause", "mae = 31"]
    offsets = [text.index(fragment) for fragment in fragments]
    assert offsets == sorted(offsets)


def test_page_without_checks_does_not_show_a_pass():
    page = ParsedHtml(render_models())
    assert get_run_status(RunResult()).description in page.text
    class_names = " ".join(page.get_attribute_values("class")).split()
    assert "skipped" in class_names
    assert "passed" not in class_names


def test_gauge_shows_value_limit_and_baseline(model):
    labels = ParsedHtml(render_models(model)).get_attribute_values("aria-label")
    assert labels[1:] == ["value 31, limit 10, baseline 9", "value 0.8, limit 0.5"]


def test_page_is_independent_of_matplotlib_settings(evaluate_classifier_with_name):
    model = evaluate_classifier_with_name("a")
    expected_html = render_models(model)
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "font.size": 30}):
        assert render_models(model) == expected_html
        assert matplotlib.rcParams["font.size"] == 30


def test_ids_are_unique_and_all_references_resolve(evaluate_classifier_with_name):
    model = evaluate_classifier_with_name("a")
    page = ParsedHtml(render_models(model, model))
    ids = page.get_attribute_values("id")
    references = {value.removeprefix("url(").strip("#)") for value in page.get_attribute_values("href", "clip-path")}
    assert len(ids) == len(set(ids))
    assert references - set(ids) == {"data:,"}


def test_page_size_is_bounded_for_ten_million_rows(evaluate_with_plots):
    y = np.random.default_rng(0).normal(100, 20, 250_000)
    errors = np.random.default_rng(1).normal(0, 5, len(y))
    model = evaluate_with_plots(((y + index, y + index + errors) for index in range(40)), "mae <= 1")
    html = render_models(model)
    assert model.row_count == 10_000_000
    assert len(html.encode()) < 200_000
    assert "10,000,000" in model.plots["note"]
    assert model.plots["note"] in html


def test_page_size_is_bounded_for_many_models_and_failures_are_drawn_first(evaluate_with_plots):
    y = np.random.default_rng(0).normal(100, 20, 2000)
    passed_model, failed_model = (evaluate_with_plots((y, y + np.sin(y)), text) for text in ("mae <= 9", "mae <= 0.1"))
    models = [*[passed_model] * 30, failed_model._replace(model_id=ModelId("broken"))]
    html = render_models(*models)
    assert len(html.encode()) < MAX_PAGE_BYTES
    first_section = html.split("<section")[1]
    assert "broken" in first_section
    assert "Residuals" in first_section
    omitted_count = sum(len(model.plots["plots"]) for model in models) - html.count("<figure")
    assert f" {omitted_count} " in html.partition("<footer")[2]


def test_page_size_is_bounded_for_maximum_check_count(model, failed_check):
    segments = SegmentList(99, (SegmentResult("shop = a", 50, 31.0, 10.0),) * 99)
    checks = (failed_check._replace(segment_count=99, failed_segments=segments),) * 1000
    html = render_models(model._replace(checks=checks))
    assert len(html.encode()) < MAX_PAGE_BYTES
    assert html.count("mae = 31") == 1000


@pytest.mark.parametrize(
    ("predictions", "check", "min_plot_count"),
    [
        (([1.0], [2.0]), "mae <= 0.5", 3),
        (([5.0] * 50, [5.0] * 50), "mae <= 0", 3),
        (([0.0] * 50, [0.0] * 50), "r2 >= 0.5", 3),
        ((np.arange(50) * 1e-300, np.arange(50) * 2e-300), "mae <= 0", 3),
        (([1e308, -1e308, 0], [-1e308, 1e308, 1]), "mae <= 1", 3),
        ((1e15 + np.arange(50.0), 1e15 + np.arange(50.0) + 1), "mae <= 0.5", 3),
        (Predictions([1, 2, 3], [1, 2, 9], sample_weight=[1e-300, 0, 1e100]), "mae <= 1", 3),
        ((["a"] * 9, ["a"] * 9), "accuracy >= 0.5", 1),
        (Predictions([0] * 9, y_score=[0.0] * 9), "roc_auc >= 0.5", 2),
        (Predictions([0, 1] * 9, y_score=[0.5] * 18), "roc_auc >= 0.9", 5),
        (Predictions([0, 1] * 9, y_score=[-1e300, 1e300] * 9), "roc_auc >= 0.9", 3),
        (Predictions(["a", "b"] * 9, y_score=[[0.9, 0.1], [0.4, 0.6]] * 9), "accuracy >= 0.9", 4),
        (Predictions(np.arange(600) % 300, y_score=np.eye(300)[np.arange(600) % 7]), "accuracy >= 0.9", 4),
    ],
)
def test_degenerate_predictions_have_finite_plots(evaluate_with_plots, predictions, check, min_plot_count):
    page = ParsedHtml(render_models(evaluate_with_plots(predictions, check)))
    assert page.tags.count("figure") >= min_plot_count
    assert not [value for value in page.get_attribute_values("d", "x", "y") if "nan" in value or "inf" in value]


@pytest.mark.parametrize(
    ("ticks", "is_percent", "expected_labels"),
    [
        ([-5e4, 0, 5e4], False, ["−50k", "0", "50k"]),
        ([0.1 + 0.2 - 0.3, 0.1 + 0.2], False, ["0", "0.3"]),
        ([1e9, 1e9 + 2], False, ["1,000,000,000", "1,000,000,002"]),
        ([2.05e6, 2.1e6], False, ["2.05M", "2.1M"]),
        ([0, 0.05], True, ["0", "5%"]),
    ],
)
def test_format_tick_labels(ticks, is_percent, expected_labels):
    assert format_tick_labels(ticks, is_percent) == expected_labels


def test_long_segment_name_is_wrapped_in_charts(evaluate_with_plots):
    name, y = " ".join(f"word{index}" for index in range(20)), np.arange(200.0)
    is_affected = y % 4 == 0
    columns = {"y_true": y, "y_pred": y + 1 + 50 * is_affected, "baseline_pred": y + 1}
    result = evaluate_with_plots(columns | {"shop": np.where(is_affected, name, "b")}, "mae does not regress per shop")
    charts = re.findall("<svg.*?</svg>", render_html(RunResult((result,))), flags=re.DOTALL)
    labeled_charts = [chart for chart in charts if "word0" in chart]
    assert len(labeled_charts) >= 2  # The bars, and the legend of a scatter plot.
    assert all("…" not in chart and all(word in chart for word in name.split()) for chart in labeled_charts)
