"""Headless Chromium, for the tests of the HTML report and for its screenshot in the docs."""

import os

from selenium import webdriver


def start_browser(find_executable, *arguments):
    """Return a WebDriver. `find_executable` maps a program's name to its path; `arguments` are passed to Chromium."""
    options = webdriver.ChromeOptions()
    options.binary_location = find_executable("chromium")
    for argument in ("--headless=new", "--disable-dev-shm-usage", "--disable-background-networking", *arguments):
        options.add_argument(argument)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox does not start as root.
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(find_executable("chromedriver")))
