"""The HTML report in headless Chromium."""

import json

import numpy as np
import pytest

from docs.chromium import start_browser
from pytest_modelquality import Predictions
from pytest_modelquality.formatting import escape_unprintable
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting.html_report import render_html
from pytest_modelquality.results import RunResult

EXPECTED_TITLES = {
    "regression": {"Predicted against true", "Residuals", "Distribution of errors", "mae by region"},
    "classification": {"Confusion matrix", "ROC curve", "Precision and recall", "Calibration", "Scores by true class"},
}
MIN_CONTRAST_RATIO = 4.5  # WCAG level AA.
PHONE_WIDTH = 360
PAGE_WIDTH_SCRIPT = "return document.documentElement.scrollWidth"
PLOT_SIZES_SCRIPT = """return [...document.querySelectorAll("figure")].map(figure => {
    const bounds = figure.querySelector("svg > g").getBoundingClientRect();
    return [figure.querySelector("h3").firstChild.textContent.trim(), bounds.width, bounds.height];
})"""
# The color of each text, with the background color of its nearest opaque ancestor.
COLOR_PAIRS_SCRIPT = """const pairs = new Set();
for (const element of document.querySelectorAll("body *")) {
    if (![...element.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim())) continue;
    let ancestor = element;
    while (getComputedStyle(ancestor).backgroundColor == "rgba(0, 0, 0, 0)") ancestor = ancestor.parentElement;
    const style = getComputedStyle(element);
    const color = element.tagName == "text" ? style.fill : style.color;
    pairs.add(color + ";" + getComputedStyle(ancestor).backgroundColor);
}
return [...pairs]"""


@pytest.fixture(scope="module")
def browser(require_executable):
    with start_browser(require_executable) as driver:
        yield driver


@pytest.fixture
def open_page(browser, tmp_path):
    """Return a function that opens HTML, and returns the console messages and the other URLs that it requested."""

    def open_html(html, theme="light", width=1200):
        path = tmp_path / "report.html"
        path.write_text(html, "utf-8")
        browser.get("about:blank")
        browser.get_log("browser")  # Reading a log clears it.
        browser.get_log("performance")
        media_features = [{"name": "prefers-color-scheme", "value": theme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": media_features})
        viewport = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", viewport)
        browser.get(path.as_uri())
        events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
        urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
        return browser.get_log("browser"), urls - {path.as_uri(), "data:,"}

    return open_html


@pytest.fixture(scope="module")
def pages(evaluate_with_plots):
    rng = np.random.default_rng(0)
    y, features = rng.lognormal(12, 0.4, 1000), {"region": rng.choice(["north", "south"], 1000)}
    pred, score = y + rng.normal(0, 9000, 1000), rng.beta(1, 2, 1000)
    labels = rng.random(1000) < score
    biased_predictions = Predictions(y, pred + 3e4, baseline_pred=pred, features=features)
    arguments = {
        ("regression", "passed"): (Predictions(y, pred, features=features), "mae <= 10000"),
        ("regression", "failed"): (biased_predictions, "mae <= 10000 per region"),
        ("classification", "passed"): (Predictions(labels, y_score=score), "roc_auc >= 0.7"),
        ("classification", "failed"): (Predictions(labels, y_score=1 - score, baseline_score=score), "roc_auc >= 0.7"),
    }
    return {key: render_html(RunResult((evaluate_with_plots(*values),))) for key, values in arguments.items()}


def compute_luminance(color):
    """Return WCAG's relative luminance of a CSS color such as "rgb(1, 2, 3)"."""
    channels = np.array(color.removeprefix("rgb(").removesuffix(")").split(","), float) / 255
    linear_channels = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear_channels @ [0.2126, 0.7152, 0.0722]


def test_open_page_reports_console_errors_and_requests(open_page, tmp_path):
    messages, urls = open_page('<img src="missing.png">')
    assert messages
    assert urls == {(tmp_path / "missing.png").as_uri()}


@pytest.mark.parametrize(("theme", "width"), [("light", 1200), ("dark", PHONE_WIDTH)])
@pytest.mark.parametrize("status", ["passed", "failed"])
@pytest.mark.parametrize("task", EXPECTED_TITLES)
def test_page_is_self_contained_and_legible(browser, open_page, pages, task, status, theme, width):
    assert open_page(pages[task, status], theme, width) == ([], set())
    assert browser.find_element("css selector", "h1 span").text == status
    assert browser.find_element("css selector", ".check .status").text == status.upper()
    assert browser.find_element("css selector", ".gauge svg").size["width"] > 250
    plot_sizes = browser.execute_script(PLOT_SIZES_SCRIPT)
    visible_titles = {title for title, plot_width, plot_height in plot_sizes if plot_width > 250 and plot_height > 40}
    assert visible_titles >= EXPECTED_TITLES[task]
    assert browser.execute_script(PAGE_WIDTH_SCRIPT) <= width
    luminances = [list(map(compute_luminance, pair.split(";"))) for pair in browser.execute_script(COLOR_PAIRS_SCRIPT)]
    assert min((max(pair) + 0.05) / (min(pair) + 0.05) for pair in luminances) >= MIN_CONTRAST_RATIO
    background = browser.execute_script("return getComputedStyle(document.body).backgroundColor")
    assert (compute_luminance(background) < 0.5) == (theme == "dark")


def test_special_names_are_displayed_literally(browser, open_page, evaluate_with_plots, special_names):
    names = [*special_names, "long" * 100]
    labels = names * 6
    predictions = Predictions(labels, labels[1:] + labels[:1], features={"shop": labels})
    model = evaluate_with_plots(predictions, "accuracy >= 0.9 per shop")
    named_models = [model._replace(model_id=ModelId(name), plots=None, checks=(), metrics=()) for name in names]
    assert open_page(render_html(RunResult((model, *named_models))), width=PHONE_WIDTH) == ([], set())
    headings = browser.execute_script('return [...document.querySelectorAll("h2")].map(h => h.firstChild.data.trim())')
    assert headings[1:] == list(map(escape_unprintable, names))
    assert browser.execute_script('return document.querySelectorAll("script, img").length') == 0
    assert browser.execute_script(PAGE_WIDTH_SCRIPT) <= PHONE_WIDTH
