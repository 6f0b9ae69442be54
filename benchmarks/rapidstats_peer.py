"""rapidstats as a peer. It has no build for Python 3.15, so it runs and is timed in a Python 3.14 subprocess.

The environment is created on first use, from the interpreter in RAPIDSTATS_PYTHON (default: python3.14).
"""

import os
import pickle
import subprocess
from functools import cache
from pathlib import Path

from timing import TimedResult

ENVIRONMENT_DIRECTORY = Path(__file__).parent / ".cache" / "rapidstats"


class Worker:
    def __init__(self):
        python = ENVIRONMENT_DIRECTORY / "bin" / "python"
        if not any(ENVIRONMENT_DIRECTORY.glob("lib/*/site-packages/rapidstats")):
            subprocess.run(
                [os.environ.get("RAPIDSTATS_PYTHON", "python3.14"), "-m", "venv", ENVIRONMENT_DIRECTORY], check=True
            )
            subprocess.run([python, "-m", "pip", "install", "--quiet", "rapidstats", "numpy", "pyarrow"], check=True)
        command = [python, Path(__file__).with_name("rapidstats_worker.py")]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._last_request = "", ()

    def call(self, name, arguments):
        """Send the arguments only when they change, so that a repeated call reads memory that is already mapped."""
        is_repeat = name == self._last_request[0] and [*map(id, arguments)] == [*map(id, self._last_request[1])]
        self._last_request = name, arguments
        pickle.dump(None if is_repeat else self._last_request, self._process.stdin)
        self._process.stdin.flush()
        return TimedResult(*pickle.load(self._process.stdout))


get_worker = cache(Worker)


def bind_function(name, *leading_arguments):
    """Return a callable that runs the worker's function `name`. Its time excludes the transfer of the data."""
    return lambda *arguments: get_worker().call(name, (*leading_arguments, *arguments))
