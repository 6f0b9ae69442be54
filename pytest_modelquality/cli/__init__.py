"""`modelquality`: the adapter for the command line. It has the plugin's exit codes, and does not import pytest."""

import logging
import os
import sys
from enum import IntEnum
lazy from importlib import metadata

from ..exceptions import ModelQualityError
from ..reporting.terminal import render_model_error
from ..reporting.text_width import get_text_width
from .arguments import parse_arguments
from .console import print_lines
lazy from .commands import run_command


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    INTERRUPTED = 2
    INTERNAL_ERROR = 3
    USAGE_ERROR = 4


def main(arguments: list[str] | None = None) -> int:
    try:
        namespace = parse_arguments(arguments)
        if namespace.version:
            print(f"modelquality {metadata.version('pytest-modelquality')}")
            return ExitCode.OK
        return ExitCode.OK if run_command(namespace) else ExitCode.FAILED
    except ModelQualityError as error:
        return _report_error(ExitCode.USAGE_ERROR, f"ERROR: {error.summary}", error.details)
    except KeyboardInterrupt:
        return _report_error(ExitCode.INTERRUPTED, "Interrupted.")
    except BrokenPipeError:  # Python flushes the stream again at exit, which would print the error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.INTERRUPTED
    except Exception as error:
        logging.getLogger(__name__).debug("The command failed", exc_info=True)
        return _report_error(ExitCode.INTERNAL_ERROR, f"INTERNAL ERROR: {type(error).__name__}: {error}")


def _report_error(exit_code: ExitCode, summary: str, details: str = "") -> ExitCode:
    print_lines(render_model_error(summary, details, get_text_width()), sys.stderr)
    return exit_code
