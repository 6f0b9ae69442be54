"""Multithreaded work on slices of long arrays. NumPy releases the GIL."""

import os
from collections.abc import Callable
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np

_MAX_THREAD_COUNT = 8
_MOVED_ROWS_PER_TASK = 65_536


def map_row_slices[T](function: Callable[[slice], T], row_count: int, slice_length: int) -> list[T]:
    """Call `function` on consecutive slices of `slice_length` rows, and return the results in order.

    The slices do not depend on the number of cores, so neither do the results.
    """
    row_slices = [slice(start, min(start + slice_length, row_count)) for start in range(0, row_count, slice_length)]
    thread_count = min(os.process_cpu_count() or 1, len(row_slices), _MAX_THREAD_COUNT)
    if thread_count < 2:
        return list(map(function, row_slices))
    tasks = list(enumerate(row_slices))
    shared_iterator = iter(tasks)

    def run_tasks() -> dict[int, T]:
        try:
            return {index: function(row_slice) for index, row_slice in shared_iterator}
        finally:
            tasks.clear()  # After an exception, this stops the other threads.

    # The pool ends with the call, because idle threads would make a later fork in the user's code unsafe.
    # The calling thread runs tasks too, which is 5 to 10% faster than `executor.map`.
    with ThreadPoolExecutor(thread_count - 1) as executor:
        futures = [executor.submit(run_tasks) for _ in range(thread_count - 1)]
        results = run_tasks()
        for future in futures:
            results |= future.result()
    return [results[index] for index in range(len(row_slices))]


def move_rows(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the array whose rows at the permutation `positions` are `values`."""
    return move_blocks(values.__getitem__, positions)


def move_blocks(compute_block: Callable[[slice], np.ndarray], positions: np.ndarray) -> np.ndarray:
    """Return `move_rows` of values that are computed slice by slice, which avoids an array of all of them."""
    first_row = compute_block(slice(0, 1))
    moved = np.empty((len(positions), *first_row.shape[1:]), first_row.dtype)

    @np.errstate(all="ignore")
    def move_block(block: slice) -> None:
        moved[positions[block].astype(np.intp)] = compute_block(block)

    map_row_slices(move_block, len(positions), _MOVED_ROWS_PER_TASK)
    return moved
