import os
import subprocess
import sys

import pytest

from pytest_modelquality.io import progress

SLOW_CONFTEST = """
import time, pytest

@pytest.fixture
def predictions():
    def batches():
        for _ in range(3):
            time.sleep(0.5)
            yield [1, 2], [1, 2]
    return batches()
"""


def test_progress_is_delayed_throttled_and_erased(monkeypatch):
    written, now = [], [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.Progress(written.append) as indicator:
        indicator.advance(1000, None)
        assert written == []
        now[0] = 2
        indicator.advance(3000, 0.25)
        indicator.advance(1, 0.25)
    line = " 25%, 4,000 rows, 2,000 rows/s"
    assert written == [line + "\b" * len(line), " " * len(line) + "\b" * len(line)]


@pytest.mark.parametrize(
    ("terminal_width", "fraction_done", "expected"),
    [
        (80, 0.25, "[#####---------------] 25%, 4,000 rows, 2,000 rows/s, 6 s left"),
        (80, 0.0, "[--------------------] 0%, 4,000 rows, 2,000 rows/s"),
        (80, None, " 4,000 rows, 2,000 rows/s"),
        (27, 0.25, "[#####---------------] 25%"),
    ],
)
def test_own_line_has_a_bar_if_the_fraction_is_known(monkeypatch, terminal_width, fraction_done, expected):
    written, now = [], [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    monkeypatch.setenv("COLUMNS", str(terminal_width))
    indicator = progress.Progress(written.append, has_own_line=True)
    now[0] = 2
    indicator.advance(4000, fraction_done)
    assert written == [expected + "\b" * len(expected)]


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("is_terminal", "ci", "is_displayed"), [(True, "", True), (True, "true", False), (False, "", False)]
)
def test_progress_is_displayed_only_in_an_interactive_terminal(tmp_path, is_terminal, ci, is_displayed):
    (tmp_path / "conftest.py").write_text(SLOW_CONFTEST)
    (tmp_path / "metrics.yml").write_text("checks: [mae <= 1]")
    reader, writer = os.openpty() if is_terminal else os.pipe()
    environment = {**os.environ, "CI": ci, "TERM": "xterm", "GITHUB_ACTIONS": ""}
    command = [sys.executable, "-m", "pytest", "--model-quality", "-q", "--no-summary"]
    subprocess.run(command, cwd=tmp_path, env=environment, stdout=writer, check=True)
    output = os.read(reader, 65_536)
    os.close(reader)
    os.close(writer)
    assert (b" rows/s" in output) is is_displayed
