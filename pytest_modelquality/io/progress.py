"""A progress indicator that shares its terminal line with pytest's output.

tqdm does not fit: it redraws from the start of the line, which would erase that output.
"""

import math
import os
import sys
import time
from collections.abc import Callable
from typing import Self
lazy import shutil

_INITIAL_DELAY_SECONDS = 1.0
_REFRESH_INTERVAL_SECONDS = 0.2
_BAR_WIDTH = 20


class Progress:
    """Displays the row count and rate through `write`, and erases them on exit. Without `write`, it is silent."""

    def __init__(self, write: Callable[[str], object] | None = None, has_own_line: bool = False) -> None:
        """With `has_own_line`, there is room for a bar and the remaining time if the fraction done is known."""
        self._write, self._has_own_line = write, has_own_line
        self._displayed_width = 0
        self.reset()

    def __enter__(self) -> Self:
        self.reset()
        return self

    def __exit__(self, *_: object) -> None:
        self._render("")

    def advance(self, row_count: int, fraction_done: float | None) -> None:
        self._row_count += row_count
        if self._write and (now := time.monotonic()) >= self._next_refresh_time:
            self._next_refresh_time = now + _REFRESH_INTERVAL_SECONDS
            rate = self._row_count / (now - self._start_time)
            text = f" {self._row_count:,} rows, {rate:,.0f} rows/s"
            if fraction_done is not None:
                text = f" {fraction_done:.0%},{text}"
                if self._has_own_line:
                    text = _prepend_bar(text, fraction_done, now - self._start_time)
            self._render(text[: shutil.get_terminal_size().columns - 1])  # A backspace cannot undo a line wrap.

    def reset(self) -> None:
        self._row_count = 0
        self._start_time = time.monotonic()
        self._next_refresh_time = self._start_time + _INITIAL_DELAY_SECONDS

    def _render(self, text: str) -> None:
        # Backspaces restore the cursor position.
        if self._write and (width := max(len(text), self._displayed_width)):
            self._write(text.ljust(width) + "\b" * width)
            self._displayed_width = len(text)


def _prepend_bar(text: str, fraction_done: float, elapsed_seconds: float) -> str:
    filled_width = int(fraction_done * _BAR_WIDTH)
    remaining_time = f", {math.ceil(elapsed_seconds * (1 / fraction_done - 1)):,} s left" if fraction_done else ""
    return f"[{'#' * filled_width:-<{_BAR_WIDTH}}]{text}{remaining_time}"


def is_interactive(isatty: bool) -> bool:
    """Return whether a person watches the stream. Some CI systems allocate a pseudo-terminal."""
    return isatty and not os.environ.get("CI") and os.environ.get("TERM") != "dumb"


def create_stderr_progress(has_own_line: bool = False) -> Progress:
    if sys.stderr and is_interactive(sys.stderr.isatty()):
        return Progress(lambda text: print(text, end="", file=sys.stderr, flush=True), has_own_line)
    return Progress()
