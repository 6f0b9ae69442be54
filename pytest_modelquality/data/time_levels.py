"""The dictionary of a date or duration column."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta, timezone
from functools import cached_property
from typing import Any, overload, override

import numpy as np

from .arrays import Array
from .time_parsing import TimeValue

_MICROSECOND, _EPOCH = timedelta(microseconds=1), datetime(1970, 1, 1)
_NAT = -(2**63)


class TimeLevels(Sequence[str | None]):
    """Dates or durations as NumPy arrays with one entry per level. As a sequence, it yields their labels.

    `times` holds local times (`datetime64[us]`) or durations (`timedelta64[us]`), with NaT for missing.
    `utc_offsets` is NaT where there is no time zone. `nanoseconds` holds the remainder below one microsecond.
    `labels` keeps the original spelling of values parsed from text, so two levels may have the same value.
    """

    def __init__(
        self,
        times: Array,
        utc_offsets: Array | None = None,
        nanoseconds: Array | None = None,
        labels: Sequence[str | None] | None = None,
    ) -> None:
        self.times, self.labels = times, labels
        self.utc_offsets = np.full(len(times), _NAT).view("m8[us]") if utc_offsets is None else utc_offsets
        self.nanoseconds = np.zeros(len(times), np.int16) if nanoseconds is None else nanoseconds

    @classmethod
    def from_values(cls, values: Sequence[TimeValue | None], labels: Sequence[str | None] | None = None) -> TimeLevels:
        """Build levels from values that are all dates or all durations."""
        is_duration = any(value and isinstance(value.time, timedelta) for value in values)
        times = np.array([_count_microseconds(value.time if value else None) for value in values], np.int64)
        offsets = np.array([_count_microseconds(value.utc_offset if value else None) for value in values], np.int64)
        nanoseconds = np.array([value.nanosecond if value else 0 for value in values], np.int16)
        return cls(times.view("m8[us]" if is_duration else "M8[us]"), offsets.view("m8[us]"), nanoseconds, labels)

    @property
    def is_duration(self) -> bool:
        return bool(self.times.dtype.kind == "m")

    @property
    def type_name(self) -> str:
        return "durations" if self.is_duration else "dates"

    @property
    def has_only_whole_days(self) -> bool:
        return not (self.times.astype(f"{self.times.dtype.kind}8[D]") < self.times).any()

    def take(self, indices: Array) -> TimeLevels:
        labels = None if self.labels is None else [self.labels[index] for index in indices.tolist()]
        return TimeLevels(self.times[indices], self.utc_offsets[indices], self.nanoseconds[indices], labels)

    def compute_utc_times(self) -> Array:
        """Return `times` in UTC. Times without a zone are unchanged."""
        utc_times: Array = np.where(np.isnat(self.utc_offsets), self.times, self.times - self.utc_offsets)
        return utc_times

    def rank_values(self) -> Array:
        """Return dense chronological ranks, equal for the same instant, with missing last."""
        return rank_rows([np.isnat(self.times), self.compute_utc_times(), self.nanoseconds, np.isnat(self.utc_offsets)])

    def format_literal(self, index: int) -> str | None:
        """Return the `where` value of a level. Midnight needs its time if other times of that day occur."""
        label = self[index]
        if label is None or self.is_duration or ":" in label:
            return label
        day = self.times[index].astype("M8[D]")
        return f"{day} 00:00:00" if day == self.times[index] and day in self._days_with_times else label

    @cached_property
    def _days_with_times(self) -> frozenset[Any]:
        days = self.times.astype("M8[D]")
        return frozenset(np.unique(days[days < self.times]))

    @override
    def __len__(self) -> int:
        return len(self.times)

    @override
    def __contains__(self, value: object) -> bool:
        return bool(np.isnat(self.times).any()) if value is None else super().__contains__(value)

    @override
    def __iter__(self) -> Iterator[str | None]:
        if self.labels is not None:
            return iter(self.labels)
        return map(_format_label, self.times, self.utc_offsets.tolist(), self.nanoseconds.tolist(), strict=True)

    @overload
    def __getitem__(self, index: int) -> str | None: ...
    @overload
    def __getitem__(self, index: slice) -> TimeLevels: ...
    @override
    def __getitem__(self, index: int | slice) -> str | TimeLevels | None:
        if isinstance(index, slice):
            return self.take(np.arange(len(self))[index])
        if self.labels is not None:
            return self.labels[index]
        return _format_label(self.times[index], self.utc_offsets[index].item(), int(self.nanoseconds[index]))


def _count_microseconds(value: datetime | timedelta | None) -> int:
    if value is None:
        return _NAT
    count = (value - _EPOCH if isinstance(value, datetime) else value) // _MICROSECOND
    return max(_NAT + 1, min(count, -_NAT - 1))


def _format_label(scalar: Any, utc_offset: timedelta | None, nanosecond: int) -> str | None:
    """Format one level. Fingerprints hash this text for row ids, so stored baselines depend on it."""
    value = scalar.item()
    if value is None:
        return None
    if isinstance(value, timedelta):
        return str(value)
    if not isinstance(value, datetime):  # The year is outside 1 to 9999.
        return str(scalar).replace("T", " ").removesuffix(" 00:00:00.000000")
    if value.time() == time():
        return str(value.date())
    if utc_offset is not None:
        value = value.replace(tzinfo=timezone(utc_offset))
    if not nanosecond:
        return str(value)
    text = value.isoformat(" ", "microseconds")
    return f"{text[:26]}{nanosecond:03}{text[26:]}"


def convert_time_object(value: object) -> TimeValue | None:
    """Convert a Python, pandas or NumPy date or duration. Return None for any other type."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, datetime):
        local_time = datetime.combine(value.date(), value.time())
        return TimeValue(local_time, value.utcoffset(), getattr(value, "nanosecond", 0))
    if isinstance(value, date):
        return TimeValue(datetime.combine(value, time()))
    if isinstance(value, timedelta):
        return TimeValue(
            timedelta(value.days, value.seconds, value.microseconds), None, getattr(value, "nanoseconds", 0)
        )
    return None


def rank_rows(keys: Sequence[Array]) -> Array:
    """Return the dense rank of each row of `keys`, the most significant key first."""
    keys = [key.view(np.int64) if key.dtype.kind in "Mm" else key for key in keys]
    sort_order = np.lexsort(keys[::-1])
    is_new = np.zeros(len(sort_order), bool)
    for key in keys:
        sorted_key = key[sort_order]
        is_new[1:] |= sorted_key[1:] != sorted_key[:-1]
    ranks = np.empty(len(sort_order), np.intp)
    ranks[sort_order] = np.cumsum(is_new)
    return ranks


def merge_time_levels(parts: Sequence[TimeLevels]) -> tuple[Array, TimeLevels]:
    """Return the distinct levels of `parts`, and the new code of each level of their concatenation."""
    has_labels = any(part.labels is not None for part in parts)
    merged = TimeLevels(
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.utc_offsets for part in parts]),
        np.concatenate([part.nanoseconds for part in parts]),
        [label for part in parts for label in part] if has_labels else None,
    )
    keys = [merged.times, merged.nanoseconds, merged.utc_offsets]
    if merged.labels is not None:
        label_codes: dict[str | None, int] = {}
        keys.append(np.array([label_codes.setdefault(label, len(label_codes)) for label in merged.labels], np.intp))
    codes = rank_rows(keys)
    return codes, merged.take(np.unique(codes, return_index=True)[1])
