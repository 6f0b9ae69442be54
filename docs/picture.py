"""Generate report.png, the screenshot of the HTML report: `python -m docs.picture`.

This needs Chromium, its driver, and the `benchmarks` and `test` extras. The data is Dean De Cock's Ames housing data,
from the R package modeldata. The fault is injected: one neighborhood's living areas are converted to square meters.
"""

import base64
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import models
from docs.chromium import start_browser

WIDTH_PIXELS = 1180
SQUARE_FEET_PER_M2 = 10.764
CONFIG = """\
file: predictions.csv
checks:
  - mae <= baseline + 5%
  - r2 >= 0.8
"""


def write_report(directory):
    """Run pytest on the faulty predictions in `directory`, and return the path of the HTML report."""
    dataset = models.load_split("ames")
    model = models.create_estimator("boosting", seed=0).fit(dataset.train_features, dataset.y_train)
    features = dataset.features
    areas, is_affected = features.Gr_Liv_Area, features.Neighborhood == "Northridge_Heights"
    faulty_features = features.assign(Gr_Liv_Area=areas.mask(is_affected, areas / SQUARE_FEET_PER_M2))
    predictions = features.assign(
        y_true=dataset.y, y_pred=model.predict(faulty_features), baseline_pred=model.predict(features)
    )
    predictions.to_csv(directory / "predictions.csv", index=False)
    (directory / "metrics.yml").write_text(CONFIG)
    process = subprocess.run([sys.executable, "-m", "pytest", "--model-quality-report=report.html"], cwd=directory)
    if process.returncode != 1:
        sys.exit(f"Expected pytest to exit with code 1 for a failed check, got {process.returncode}.")
    return directory / "report.html"


def take_screenshot(report_path):
    """Return a PNG of the page, down to the end of its first row of plots."""
    with start_browser(shutil.which, "--hide-scrollbars") as browser:
        viewport = {"width": WIDTH_PIXELS, "height": 2000, "deviceScaleFactor": 1.5, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", viewport)
        browser.get(report_path.as_uri())
        plot_bounds = browser.find_element("tag name", "figure").rect
        height = plot_bounds["y"] + plot_bounds["height"] + 11
        clip = {"x": 0, "y": 0, "width": WIDTH_PIXELS, "height": height, "scale": 1}
        return base64.b64decode(browser.execute_cdp_cmd("Page.captureScreenshot", {"clip": clip})["data"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        Path(__file__).with_name("report.png").write_bytes(take_screenshot(write_report(Path(directory))))
