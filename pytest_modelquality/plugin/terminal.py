"""Write failures, the summary and progress to pytest's terminal."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, override

import pytest

from ..io.progress import Progress, is_interactive
from ..reporting.terminal_lines import StyledLine, sanitize_line
from ..reporting.text_width import MAX_WIDTH


class FailureRepr:
    """A report's `longrepr` without a traceback. pytest reads its short summary from `reprcrash`."""

    def __init__(self, render_lines: Callable[[int], Iterable[StyledLine]], headline: str, location: str) -> None:
        """Create a failure whose text is `render_lines(width)`."""
        self._render_lines = render_lines
        self.reprcrash = _CrashLocation(location, sanitize_line(headline, get_stdout_encoding()))

    def toterminal(self, writer: Any) -> None:
        write_lines(writer.line, self._render_lines(min(writer.fullwidth, MAX_WIDTH)))

    @override
    def __str__(self) -> str:
        return "\n".join(sanitize_line(line.text) for line in self._render_lines(MAX_WIDTH))


class _CrashLocation(NamedTuple):
    path: str
    message: str
    lineno: int = 0

    @override
    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


def get_stdout_encoding() -> str:
    return getattr(sys.stdout, "encoding", None) or "utf-8"


def write_lines(write_line: Callable[..., None], lines: Iterable[StyledLine]) -> None:
    for line in lines:
        markup = {line.style: True} if line.style else {}
        write_line(sanitize_line(line.text, get_stdout_encoding()), **markup)


def create_progress(config: pytest.Config) -> Progress:
    """Return a progress line that bypasses output capture, or a silent one without an interactive terminal."""
    reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
    capture_manager: Any = config.pluginmanager.get_plugin("capturemanager")
    if hasattr(config, "workerinput") or not (reporter and capture_manager and is_interactive(bool(reporter.isatty))):
        return Progress()

    def write_uncaptured(text: str) -> None:
        with capture_manager.global_and_fixture_disabled():
            print(text, end="", flush=True)

    return Progress(write_uncaptured)
