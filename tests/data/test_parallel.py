import os
import threading

import pytest

from pytest_modelquality.data.parallel import map_row_slices


@pytest.fixture(autouse=True, params=[1, 4])
def set_cpu_count(request, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: request.param)


@pytest.mark.parametrize("row_count", [0, 1, 3, 1000])
def test_slices_cover_rows_in_order_and_no_thread_remains(row_count):
    threads_before = set(threading.enumerate())
    results = map_row_slices(lambda row_slice: (row_slice.start, row_slice.stop), row_count, 3)
    assert results == [(start, min(start + 3, row_count)) for start in range(0, row_count, 3)]
    assert set(threading.enumerate()) <= threads_before


@pytest.mark.parametrize("failing_index", [0, 50, 99])
def test_exception_propagates_and_no_thread_remains(failing_index):
    threads_before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        map_row_slices(lambda row_slice: 1 / (row_slice.start - failing_index), 100, 1)
    assert set(threading.enumerate()) <= threads_before
