"""Beam search for the segment in which a per-row signal is highest: a value, a range, or two such conditions."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..aggregation.binning import find_round_number
from ..aggregation.segments import format_where_value
from ..config.checks import Condition
from ..data.arrays import MAX_EXACT_INTEGER, Array
from ..data.columns import Column
from ..data.equality import merge_equal_levels
from ..data.time_rounding import find_round_time, format_time, to_microseconds
from ..formatting import format_literal
from ..results import MIN_PUBLIC_ROW_COUNT

_BIN_COUNT = 24
_BIN_QUANTILES = np.concatenate([[0, 0.01, 0.02], np.arange(1, _BIN_COUNT) / _BIN_COUNT, [0.98, 0.99]])
_BEAM_WIDTH = 3
_MAX_SEGMENT_WEIGHT_FRACTION = 0.7
_MIN_ROUNDED_BOUND_SCORE_RATIO = 0.997  # To the score of the best bound.
# Divisors of a segment's score, which favor simple conditions.
_EXTRA_CONDITION_PENALTY = 1.12
_NEGATION_PENALTY = 1.03
_RANGE_PENALTY = 1.001


class Segment(NamedTuple):
    conditions: tuple[Condition, ...]
    row_mask: Array
    explained_variance: float  # The fraction of the signal's variance that lies between the segment and the rest.

    @property
    def score(self) -> float:
        return self.explained_variance / _EXTRA_CONDITION_PENALTY ** (len(self.conditions) - 1)


class _CategoricalFeature:
    """A column whose `codes` are the indices of its sorted categories."""

    def __init__(self, name: str, column: Column) -> None:
        column = merge_equal_levels(column)
        _, first_indices, self.codes = np.unique(
            column.rank_levels()[column.values], return_index=True, return_inverse=True
        )
        self.name, self.categories, self.code_count = name, column.take(first_indices), len(first_indices)


class _OrderedFeature:
    """A column whose `codes` are the indices of its quantile bins. The last code is for missing values.

    For dates and durations, `values` are indices into `time_categories`.
    """

    def __init__(self, name: str, values: Array, time_categories: Column | None = None) -> None:
        self.name, self.values, self._time_categories = name, values, time_categories
        missing_mask = np.isnan(values)
        ordered = np.sort(values[~missing_mask])
        self.distinct_values = ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(ordered) else ordered
        self.edges = self.distinct_values
        if len(self.edges) > _BIN_COUNT:
            self.edges = np.unique(ordered[(_BIN_QUANTILES * len(ordered)).astype(np.intp)])
        codes = np.zeros(len(values), np.int8)  # For so few edges, comparisons are faster than np.searchsorted.
        for edge in self.edges[1:]:
            codes += values >= edge
        codes[missing_mask] = len(self.edges)
        self.codes, self.code_count = codes.astype(np.intp), len(self.edges) + 1

    @property
    def is_identifier(self) -> bool:
        """Whether the values are repeated integers, such as store ids, that are too many for a bin each."""
        distinct = self.distinct_values
        is_repeated = _BIN_COUNT < len(distinct) <= len(self.values) // MIN_PUBLIC_ROW_COUNT
        return is_repeated and bool(np.all(distinct == np.round(distinct)))

    def to_categorical(self) -> _CategoricalFeature:
        levels = [*self.distinct_values.tolist(), None]
        return _CategoricalFeature(self.name, Column(np.searchsorted(self.distinct_values, self.values), levels))

    def build_condition(self, operator: str, index: int) -> Condition:
        """Return a comparison with the distinct value at `index`."""
        if self._time_categories is not None:
            return Condition(self.name, operator, format_where_value(self._time_categories, index))
        return Condition(self.name, operator, format_literal(self.distinct_values[index].item()))

    def build_bound(self, operator: str, first_index: int, last_index: int) -> tuple[Condition, int]:
        """Return the bound with the fewest digits that splits before one of the given indices, and that index."""
        low, high = self.distinct_values[[first_index - 1, last_index]].tolist()
        if self._time_categories is not None and (times := self._time_categories.times) is not None:
            counts, is_duration = to_microseconds(times[: len(self.distinct_values)]), times.dtype.kind == "m"
            # With several time zones, local times may have another order than the instants.
            if not (np.diff(counts) > 0).all():
                return self.build_condition(operator, last_index), last_index
            bound = find_round_time(is_duration, counts[first_index - 1], counts[last_index])
            return Condition(self.name, operator, format_time(is_duration, bound)), int(np.searchsorted(counts, bound))
        if not max(abs(low), abs(high)) <= MAX_EXACT_INTEGER:
            return self.build_condition(operator, last_index), last_index
        bound = find_round_number(low, high)
        return Condition(self.name, operator, format_literal(bound)), int(np.searchsorted(self.distinct_values, bound))


type _Feature = _CategoricalFeature | _OrderedFeature


def _build_features(columns: Mapping[str, Column]) -> list[_Feature]:
    """Encode each column. An ordered column of identifiers is also encoded as categories."""
    features: list[_Feature] = []
    identifiers: list[_Feature] = []
    for name, column in columns.items():
        categorical = None if column.levels is None else _CategoricalFeature(name, column)
        if categorical is None:
            ordered = _OrderedFeature(name, column.values)
        else:
            times, codes = categorical.categories.times, categorical.codes
            time_count = 0 if times is None else np.count_nonzero(~np.isnat(times))
            if time_count <= 2:
                features.append(categorical)
                continue
            ordered = _OrderedFeature(name, np.where(codes < time_count, codes, np.nan), categorical.categories)
        features.append(ordered)
        if ordered.is_identifier:
            identifiers.append(categorical or ordered.to_categorical())
    return features + identifiers


@cache
def _list_bin_ranges(bin_count: int) -> tuple[Array, Array]:
    """Return the start and the exclusive end of every range of bins."""
    return np.triu_indices(bin_count + 1, 1)


def _find_plateau(scores: Array) -> tuple[int, int]:
    """Return the first and last index of the run around the maximum whose scores are nearly as high."""
    best_index = int(scores.argmax())
    lower_indices = np.flatnonzero(scores < _MIN_ROUNDED_BOUND_SCORE_RATIO * scores[best_index])
    boundaries = np.concatenate([[-1], lower_indices, [len(scores)]])
    position = np.searchsorted(boundaries, best_index)
    return int(boundaries[position - 1]) + 1, int(boundaries[position]) - 1


def _accumulate_totals(totals: Array) -> Array:
    """Return the totals of the codes before each code. The last code, for missing values, is in none of them."""
    return np.cumulative_sum(totals[:, :-1], axis=1, include_initial=True)


def _compute_explained_variances(totals: Array) -> Array:
    """Score segments from their row counts, weights and signal sums. An ineligible segment scores 0."""
    row_counts, weights, sums = totals
    is_eligible = (row_counts >= MIN_PUBLIC_ROW_COUNT) & (weights <= _MAX_SEGMENT_WEIGHT_FRACTION) & (sums > 0)
    return np.asarray(np.where(is_eligible, sums**2 / (weights * (1 - weights)), 0))


class _SegmentSearch:
    def __init__(self, signal: Array, weights: Array) -> None:
        centered = signal - (signal * weights).sum()
        self._weighted_z_scores = weights * centered / np.sqrt((weights * centered**2).sum())
        self._weights = weights

    def iter_best_segments(
        self, features: Sequence[_Feature], parent: Segment | None = None, count: int = 1
    ) -> Iterator[tuple[_Feature, Segment]]:
        """Yield the `count` features that best split `parent`, each with the segment of its best condition alone."""
        row_indices = slice(None) if parent is None else np.flatnonzero(parent.row_mask)
        scored = [(feature, self._score_conditions(feature, row_indices)) for feature in features]
        for feature, scores in sorted(scored, key=lambda item: -item[1].max())[:count]:
            if scores.max() > 0:
                yield feature, self._decode_condition(feature, int(scores.argmax()), row_indices)

    def intersect_segments(self, first: Segment, second: Segment) -> Segment:
        return self._build_segment(first.conditions + second.conditions, first.row_mask & second.row_mask)

    def _build_segment(self, conditions: Sequence[Condition], row_mask: Array) -> Segment:
        totals = [np.count_nonzero(row_mask), self._weights[row_mask].sum(), self._weighted_z_scores[row_mask].sum()]
        return Segment(tuple(conditions), row_mask, float(_compute_explained_variances(np.array(totals))))

    def _sum_by_code(self, codes: Array, code_count: int, row_indices: Array | slice) -> Array:
        """Return the row count, the weight and the signal sum of each code, with shape (3, code_count)."""
        addends = None, self._weights[row_indices], self._weighted_z_scores[row_indices]
        return np.array([np.bincount(codes, addend, code_count) for addend in addends])

    def _score_conditions(self, feature: _Feature, row_indices: Array | slice) -> Array:
        """Score every `=`, then every `!=`, then every range. An ordered feature has `=` and `!=` only for missing."""
        totals = self._sum_by_code(feature.codes[row_indices], feature.code_count, row_indices)
        equal_totals = totals[:, -1:] if isinstance(feature, _OrderedFeature) else totals
        condition_totals = [equal_totals, totals.sum(axis=1, keepdims=True) - equal_totals]
        penalties = [np.ones(equal_totals.shape[1]), np.where(equal_totals[0] > 0, _NEGATION_PENALTY, np.inf)]
        if isinstance(feature, _OrderedFeature):
            starts, ends = _list_bin_ranges(len(feature.edges))
            cumulative = _accumulate_totals(totals)
            condition_totals.append(cumulative[:, ends] - cumulative[:, starts])
            needs_two_bounds = (starts > 0) & (ends < len(feature.edges)) & (ends > starts + 1)
            penalties.append(np.where(needs_two_bounds, _EXTRA_CONDITION_PENALTY, _RANGE_PENALTY))
        return _compute_explained_variances(np.hstack(condition_totals)) / np.concatenate(penalties)

    def _decode_condition(self, feature: _Feature, index: int, row_indices: Array | slice) -> Segment:
        """Return the segment of the condition at `index` in the result of `_score_conditions`."""
        if isinstance(feature, _CategoricalFeature):
            is_negated, code = divmod(index, feature.code_count)
            literal = format_where_value(feature.categories, code)
        elif index < 2:
            is_negated, code, literal = index, feature.code_count - 1, None
        else:
            starts, ends = _list_bin_ranges(len(feature.edges))
            return self._refine_range(feature, starts[index - 2], ends[index - 2], row_indices)
        row_mask = feature.codes != code if is_negated else feature.codes == code
        return self._build_segment([Condition(feature.name, "!=" if is_negated else "=", literal)], row_mask)

    def _refine_range(
        self, feature: _OrderedFeature, start_bin: int, end_bin: int, row_indices: Array | slice
    ) -> Segment:
        """Move each end of a range of bins to the best of all distinct values."""
        distinct, distinct_count = feature.distinct_values, len(feature.distinct_values)
        codes = np.searchsorted(distinct, feature.values[row_indices])  # NaN sorts last.
        cumulative = _accumulate_totals(self._sum_by_code(codes, distinct_count + 1, row_indices))
        start, end = np.append(np.searchsorted(distinct, feature.edges), distinct_count)[[start_bin, end_bin]]
        bounds: list[Condition] = []
        if end < distinct_count:
            first, last = _find_plateau(
                _compute_explained_variances(cumulative[:, start + 1 :] - cumulative[:, [start]])
            )
            end = start + 1 + last
            if end < distinct_count:
                upper_bound, end = feature.build_bound("<", start + 1 + first, end)
                bounds.append(upper_bound)
        if start > 0:
            start, last = _find_plateau(_compute_explained_variances(cumulative[:, [end]] - cumulative[:, :end]))
            if start > 0:
                lower_bound, start = feature.build_bound(">=", start, last)
                bounds.insert(0, lower_bound)
        if end == start + 1 and (distinct_count <= _BIN_COUNT or len(bounds) == 2):
            bounds = [feature.build_condition("=", start)]
        row_mask = (feature.values >= distinct[start]) & (feature.values <= distinct[end - 1])
        return self._build_segment(bounds or [Condition(feature.name, "!=", None)], row_mask)


@np.errstate(all="ignore")
def find_segment(columns: Mapping[str, Column], signal: Array, weights: Array) -> Segment | None:
    """Return the simplest segment that separates the rows with a high `signal`. `weights` must sum to 1."""
    features, search = _build_features(columns), _SegmentSearch(signal, weights)
    segments: list[Segment] = []
    for first_feature, first in search.iter_best_segments(features, count=_BEAM_WIDTH):
        segments.append(first)
        remaining = [
            feature for feature in features if feature is not first_feature or isinstance(feature, _CategoricalFeature)
        ]
        for second_feature, second in search.iter_best_segments(remaining, first):
            pair = search.intersect_segments(first, second)
            segments.append(pair)
            if second_feature is not first_feature and pair.explained_variance > first.explained_variance:
                # The first condition was chosen without the second, so optimize it again.
                for _, refined in search.iter_best_segments([first_feature], second):
                    segments.append(search.intersect_segments(second, refined))
    eligible = (segment for segment in segments if segment.explained_variance > 0)
    return max(eligible, key=lambda segment: segment.score, default=None)
