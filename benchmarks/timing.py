"""Timing of a job and of the equivalent code for other libraries (its peers)."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

lazy import numpy as np

TIME_BUDGET_SECONDS = 1.5  # Per job, once each implementation has run five times.


class Job(NamedTuple):
    name: str
    size: str
    run: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    compare_values: bool = False  # Assert that all implementations return the same numbers.
    is_process: bool = False  # If true, `run` returns its peak memory in MB.


class Measurement(NamedTuple):
    seconds: float
    peer_seconds: dict[str, float]
    peak_megabytes: float


class TimedResult(NamedTuple):
    """The return value of an implementation that measures its own time."""

    value: object
    seconds: float


def time_call(function):
    start = time.perf_counter()
    value = function()
    return value if isinstance(value, TimedResult) else TimedResult(value, time.perf_counter() - start)


def measure_job(job):
    """Return the median times. The runs are interleaved, so that load affects all implementations equally."""
    implementations = {"": job.run, **job.peers}
    values = {name: time_call(function).value for name, function in implementations.items()}  # Warm-up.
    for name in job.peers if job.compare_values else ():
        np.testing.assert_allclose(values[""], values[name], rtol=1e-6, err_msg=f"{job.name}: {name}")
    times = {name: [] for name in implementations}
    start = time.perf_counter()
    while len(times[""]) < 5 or (time.perf_counter() - start < TIME_BUDGET_SECONDS and len(times[""]) < 100):
        for name, function in implementations.items():
            times[name].append(time_call(function).seconds)
    medians = {name: statistics.median(durations) for name, durations in times.items()}
    return Measurement(medians.pop(""), medians, values[""] if job.is_process else _measure_peak_memory(job.run))


def _measure_peak_memory(function):
    """Return the peak that Python and NumPy allocate beyond the inputs, in MB."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def format_milliseconds(seconds):
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 0}f}"


def format_row(job, result):
    peers = sorted(result.peer_seconds.items(), key=lambda peer: peer[1])
    comparisons = [
        f"{name} {format_milliseconds(seconds)} (**{seconds / result.seconds:.1f}×**)" for name, seconds in peers
    ]
    cells = job.name, job.size, format_milliseconds(result.seconds), f"{result.peak_megabytes:,.0f}"
    return f"| {' | '.join(cells)} | {'; '.join(comparisons) or 'no peer'} |"
