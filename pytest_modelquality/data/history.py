"""The earlier targets of each window, and what follows from them: the scales of the errors, and the naive forecast.

A window is the forecasts of one series from one cutoff. Each row's window index is the key `WINDOW_KEY`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..formatting import format_literal
from .arrays import Array
from .columns import Column
from .hashing import mix_hashes
from .parallel import map_row_slices
lazy from .row_ids import combine_id_parts
lazy from .sketch import compute_sketch

_BLOCKS_PER_TASK = 4
_BLOCK_ROW_COUNT = 131_072  # The differences of this many targets stay in the CPU cache.


@dataclass(frozen=True, eq=False)
class History:
    """Window `i` has the `targets` from `starts[i]` up to `ends[i]`, in time order. That range may be empty."""

    targets: Array
    times: Array  # Only for plots. It may share memory with the input.
    starts: Array
    ends: Array
    window_columns: Mapping[str, Column]  # Each window's `series_id` and `cutoff`, where the input has them.
    last_times: Array  # Per window, the time of the last target.
    time_steps: Array  # Per window, the distance of the times if it is constant, and otherwise 0.
    row_windows: Array  # Of all evaluated rows.
    row_times: Array
    _scales: dict[tuple[int, int], Array] = field(default_factory=dict)

    def get_scales(self, season: int, power: int) -> Array:
        """Return each window's mean of |y[t] - y[t - season]| ** power, or NaN if it has no such pair."""
        if (season, power) not in self._scales:
            self._scales[season, power] = self._compute_scales(season, power)
        return self._scales[season, power]

    def _compute_scales(self, season: int, power: int) -> Array:
        scales = np.full(len(self.starts), np.nan)
        windows = np.flatnonzero(self.ends - self.starts > season)
        windows = windows[np.argsort(self.starts[windows], kind="stable")]
        block_starts = np.flatnonzero(np.diff(self.starts[windows] // _BLOCK_ROW_COUNT)) + 1
        blocks = np.split(windows, block_starts) if len(windows) else []

        def fill_scales(block_slice: slice) -> None:
            for block in blocks[block_slice]:
                scales[block] = self._compute_block_scales(block, season, power)

        map_row_slices(fill_scales, len(blocks), _BLOCKS_PER_TASK)
        return scales

    @np.errstate(all="ignore")
    def _compute_block_scales(self, windows: Array, season: int, power: int) -> Array:
        """`windows` are sorted by their start, and are longer than `season`."""
        starts, ends = self.starts[windows], self.ends[windows]
        targets = self.targets[starts[0] : ends.max()]
        losses = np.empty(len(targets) - season + 1)
        losses[-1] = 0  # `reduceat` needs an element at the last bound.
        differences = np.subtract(targets[season:], targets[:-season], out=losses[:-1])
        (np.abs if power == 1 else np.square)(differences, out=differences)
        # A cumulative sum would lose the digits of a small series that follows a large one.
        bounds = np.column_stack([starts, ends - season]).ravel() - starts[0]
        sums, counts = np.add.reduceat(losses, bounds)[::2], ends - starts - season
        if np.isnan(sums).any():
            is_known = ~np.isnan(losses)
            sums = np.add.reduceat(np.where(is_known, losses, 0), bounds)[::2]
            counts = np.add.reduceat(is_known, bounds, dtype=np.intp)[::2]
        return np.asarray(sums / counts)

    def count_steps(self, windows: Array, times: Array) -> Array:
        """Return how many steps ahead each row is. With irregular times, a window's rows count as consecutive."""
        time_steps = self.time_steps[windows]
        steps = np.rint((times - self.last_times[windows]) / np.where(time_steps > 0, time_steps, 1))
        if not time_steps.all():
            distinct_times, sorted_keys = self._sorted_rows
            first_keys = windows.astype(np.int64) * len(distinct_times)
            keys = first_keys + np.searchsorted(distinct_times, times)
            ranks = np.searchsorted(sorted_keys, keys) - np.searchsorted(sorted_keys, first_keys)
            steps = np.where(time_steps > 0, steps, ranks + 1)
        return np.asarray(np.maximum(steps, 1).astype(np.int64))

    @cached_property
    def _sorted_rows(self) -> tuple[Array, Array]:
        distinct_times, time_ranks = np.unique(self.row_times, return_inverse=True)
        return distinct_times, np.sort(self.row_windows.astype(np.int64) * len(distinct_times) + time_ranks)

    def predict_naive(self, windows: Array, steps: Array, season: int) -> Array:
        """Return, for each row, the last known target at the same point of the season, or NaN if there is none."""
        indices, predictions = self.ends[windows] - season + (steps - 1) % season, np.full(len(windows), np.nan)
        row_indices = np.arange(len(windows))
        while len(row_indices := row_indices[indices[row_indices] >= self.starts[windows[row_indices]]]):
            predictions[row_indices] = self.targets[indices[row_indices]]
            row_indices = row_indices[np.isnan(predictions[row_indices])]
            indices[row_indices] -= season
        return predictions

    def name_windows(self, windows: Array, max_count: int) -> tuple[int, list[str]]:
        """Return the number of series among `windows`, and the conditions that select the first few of them."""
        columns = {role: column.take(windows) for role, column in self.window_columns.items()}
        if not columns:
            return 1, ["the only series"]
        ranks = [column.compute_sort_keys() for column in columns.values()]
        names = [
            " and ".join(f"{role} = {format_literal(column.get_value(index))}" for role, column in columns.items())
            for index in np.lexsort(ranks[::-1])[:max_count].tolist()
        ]
        return len(np.unique(ranks[0])) if "series_id" in columns else 1, names

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the targets that some window uses, with their number. Stored baselines hold it."""
        order = np.lexsort((-self.ends, self.starts))
        windows = order[self.ends[order] > self.starts[order]]
        windows = windows[np.unique(self.starts[windows], return_index=True)[1]]  # The longest of each series.
        lengths = self.ends[windows] - self.starts[windows]
        series = self.window_columns.get("series_id", Column(np.zeros(len(self.starts), np.int64)))
        series_hashes = combine_id_parts([series], None).values[windows].repeat(lengths)
        positions = np.arange(lengths.sum()) - (np.cumsum(lengths) - lengths).repeat(lengths)
        targets = self.targets[self.starts[windows].repeat(lengths) + positions]
        is_known = ~np.isnan(targets)
        keys = mix_hashes(series_hashes + positions)[is_known]
        return f"{len(keys)}:{int(keys.sum()):016x}-{compute_sketch(targets[is_known], keys)}"
