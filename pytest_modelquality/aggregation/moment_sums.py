"""Per-group sums of products of per-row terms, of which most metrics are a function.

A term whose variance matters is centered on a pivot, to avoid cancellation. See `scaling` for extreme magnitudes.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ..data.arrays import MAX_EXAMPLE_COUNT, Array
from ..data.batch import CANDIDATE, ModelKey
from ..data.hashing import find_representative_rows
from ..data.parallel import map_row_slices
from ..metrics.terms import SAMPLE_WEIGHT, MetricInput, Term
from .blocks import Block, GroupedBlock
from .scaling import NO_SCALING, Product, Scaling, fit_scaling, scale_values

type ModelInputs = Mapping[ModelKey, MetricInput]  # The same rows, with each model's output.

_BLOCK_ROWS = 65_536  # The terms of this many rows stay in the CPU cache.
_BLOCKS_PER_TASK = 2


class Factor(NamedTuple):
    """A term of one model's rows."""

    term: Term
    model: ModelKey = CANDIDATE
    is_centered: bool = False

    @property
    def key(self) -> str:
        return f"{self.model.name}:{'centered:' if self.is_centered else ''}{self.term.key}"


WEIGHT = Factor(SAMPLE_WEIGHT)


@dataclass
class MomentRequest:
    """The products to sum and the factors to maximize, with the definitions of their factors by key."""

    factors: dict[str, Factor] = field(default_factory=dict)
    products: set[Product] = field(default_factory=lambda: {()})
    maxima: set[str] = field(default_factory=set)

    def update(self, other: MomentRequest) -> None:
        self.factors |= other.factors
        self.products |= other.products
        self.maxima |= other.maxima

    def __or__(self, other: MomentRequest) -> MomentRequest:
        return MomentRequest(self.factors | other.factors, self.products | other.products, self.maxima | other.maxima)


class DomainViolation(NamedTuple):
    """The rows on which a term is undefined."""

    row_count: int
    examples: tuple[tuple[int, float], ...]  # The index and the offending value of the first rows.


class MomentSums(NamedTuple):
    """Arrays with one value per group. All mappings but `totals` are by factor key."""

    totals: Mapping[Product, Array]
    maxima: Mapping[str, Array]
    pivots: Mapping[str, Array] = frozendict()
    scaling: Scaling = NO_SCALING
    violations: Mapping[str, DomainViolation] = frozendict()  # Over all groups.

    @property
    def row_counts(self) -> Array:
        return self.totals[()]

    def covers(self, request: MomentRequest) -> bool:
        return self.totals.keys() >= request.products and self.maxima.keys() >= request.maxima

    def take(self, group_indices: Array) -> MomentSums:
        def take_groups[K](arrays: Mapping[K, Array]) -> dict[K, Array]:
            return {key: values[group_indices] for key, values in arrays.items()}

        scaling = Scaling(take_groups(self.scaling.exponents))
        return MomentSums(
            take_groups(self.totals), take_groups(self.maxima), take_groups(self.pivots), scaling, self.violations
        )

    def offset_rows(self, row_offset: int) -> MomentSums:
        """Add `row_offset` to the row indices of the violations' examples."""
        violations = {}
        for key, violation in self.violations.items():
            examples = tuple((row_index + row_offset, value) for row_index, value in violation.examples)
            violations[key] = DomainViolation(violation.row_count, examples)
        return self._replace(violations=violations)


def compute_moment_sums(
    inputs: ModelInputs,
    request: MomentRequest,
    codes: Array | None = None,
    group_count: int = 1,
    get_source_indices: Callable[[Array], Array] = np.asarray,
) -> MomentSums:
    """Sum the rows by their group `codes`. `get_source_indices` maps row indices to those of the whole input."""
    reducer = _BlockReducer(inputs, request, codes, group_count)
    try:
        sums = reducer.compute_sums(NO_SCALING)
    except FloatingPointError:
        violations = reducer.find_violations(request.factors, get_source_indices)
    else:
        failed_products = [product for product, total in sums.totals.items() if not np.isfinite(total).all()]
        if not failed_products:
            return sums
        violations = reducer.find_violations(set().union(*failed_products), get_source_indices)
        if all(violations.keys() & product for product in failed_products):  # No overflow remains to be explained.
            return sums._replace(violations=violations)
    return reducer.compute_sums(reducer.fit_scaling())._replace(violations=violations)


def merge_violations(parts: Iterable[Mapping[str, DomainViolation]]) -> dict[str, DomainViolation]:
    """Merge the violations of consecutive rows."""
    merged: dict[str, DomainViolation] = {}
    for violations in parts:
        for key, violation in violations.items():
            previous = merged.get(key, DomainViolation(0, ()))
            examples = (previous.examples + violation.examples)[:MAX_EXAMPLE_COUNT]
            merged[key] = DomainViolation(previous.row_count + violation.row_count, examples)
    return merged


class _BlockReducer:
    """Reduces the rows block by block, so that temporary arrays stay small."""

    def __init__(self, inputs: ModelInputs, request: MomentRequest, codes: Array | None, group_count: int) -> None:
        self._inputs, self._request, self._codes, self._group_count = inputs, request, codes, group_count
        self._row_count = len(inputs[CANDIDATE])
        self._products = sorted(request.products)
        # Each NumPy call releases the interpreter lock, which costs relatively more if there are few terms.
        block_rows = 2 * _BLOCK_ROWS if codes is None and len(request.factors) <= 3 else _BLOCK_ROWS
        # A wide score matrix needs shorter blocks. Each block also costs time per group, so many need longer ones.
        self._block_rows = max(block_rows // max(inputs[CANDIDATE].target.score_width // 8, 1), 4 * group_count)
        self._pivots = self._choose_pivots()

    def compute_sums(self, scaling: Scaling) -> MomentSums:
        """Raise FloatingPointError on overflow or underflow, unless `scaling` has exponents."""
        if self._row_count > _BLOCK_ROWS:
            # glibc returns a block's temporaries to the system and faults them in again for the next block, unless
            # it has seen a larger allocation freed. This one is never touched, so it costs nothing.
            np.empty(2_000_000)
        reduce_slice = partial(self._reduce_slice, scaling)
        parts = map_row_slices(reduce_slice, self._row_count, _BLOCKS_PER_TASK * self._block_rows)
        slice_totals, slice_maxima = zip(*parts or [reduce_slice(slice(0, 0))], strict=True)
        with np.errstate(all="ignore"):
            totals = dict(zip(self._products, reduce(operator.add, slice_totals), strict=True))
        maxima = {key: np.max([part[key] for part in slice_maxima], axis=0) for key in self._request.maxima}
        return MomentSums(totals, maxima, self._pivots, scaling)

    @np.errstate(all="ignore")
    def fit_scaling(self) -> Scaling:
        max_magnitudes = {key: np.zeros(self._group_count) for key in self._request.factors}
        for row_slice in self._iter_blocks(slice(0, self._row_count)):
            block, inputs = self._load_block(row_slice)
            for key, magnitudes in max_magnitudes.items():
                block.update_maxima(magnitudes, np.abs(self._compute_factor(key, block, inputs)))
        return fit_scaling(max_magnitudes)

    @np.errstate(all="ignore")
    def find_violations(
        self, factor_keys: Iterable[str], get_source_indices: Callable[[Array], Array]
    ) -> dict[str, DomainViolation]:
        parts = []
        for key in factor_keys:
            term, model, _ = self._request.factors[key]
            if not term.domain:
                continue
            for row_slice in self._iter_blocks(slice(0, self._row_count)):
                rows = self._inputs[model].take(row_slice)
                if len(row_indices := np.flatnonzero(~np.isfinite(rows[term]))):
                    example_indices = row_indices[:MAX_EXAMPLE_COUNT]
                    source_indices = get_source_indices(row_slice.start + example_indices).tolist()
                    values = term.example_values(rows.take(example_indices)).tolist()
                    examples = tuple(zip(source_indices, values, strict=True))
                    parts.append({key: DomainViolation(len(row_indices), examples)})
        return merge_violations(parts)

    @np.errstate(all="ignore")
    def _choose_pivots(self) -> dict[str, Array]:
        """Choose a value that occurs in each group, so that a constant column has a variance of exactly zero."""
        factors = {key: factor for key, factor in self._request.factors.items() if factor.is_centered}
        if not (factors and self._row_count):
            return {key: np.zeros(self._group_count) for key in factors}
        if self._codes is None:
            row_indices = np.array([self._row_count // 2])
        else:
            row_indices = find_representative_rows(self._codes, self._group_count)
        pivots = {key: self._inputs[factor.model].take(row_indices)[factor.term] for key, factor in factors.items()}
        return {key: np.where(np.isfinite(values), values, 0) for key, values in pivots.items()}

    def _iter_blocks(self, row_slice: slice) -> Iterator[slice]:
        for start in range(row_slice.start, row_slice.stop, self._block_rows):
            yield slice(start, min(start + self._block_rows, row_slice.stop))

    def _load_block(self, row_slice: slice) -> tuple[Block, ModelInputs]:
        inputs = {model: rows.take(row_slice) for model, rows in self._inputs.items()}
        if self._codes is None:
            return Block(row_slice.stop - row_slice.start), inputs
        return GroupedBlock(self._codes[row_slice], self._group_count), inputs

    def _compute_factor(self, key: str, block: Block, inputs: ModelInputs) -> Array:
        factor = self._request.factors[key]
        values = inputs[factor.model][factor.term]
        return values - block.broadcast(self._pivots[key]) if factor.is_centered else values

    def _reduce_slice(self, scaling: Scaling, row_slice: slice) -> tuple[Array, dict[str, Array]]:
        totals = np.zeros((len(self._products), self._group_count))
        maxima = {key: np.full(self._group_count, -np.inf) for key in self._request.maxima}
        range_errors = "ignore" if scaling.exponents else "raise"
        with np.errstate(all="ignore", over=range_errors, under=range_errors):
            for block_slice in self._iter_blocks(row_slice):
                self._add_block(block_slice, scaling, totals, maxima)
        return totals, maxima

    def _add_block(self, row_slice: slice, scaling: Scaling, totals: Array, maxima: Mapping[str, Array]) -> None:
        """Update `totals` and `maxima` in place. The next block reuses the memory of this one's temporaries."""
        block, inputs = self._load_block(row_slice)
        products: dict[Product, Array] = {}
        for key in {key for product in self._products for key in product}:
            values = self._compute_factor(key, block, inputs)
            if key in scaling.exponents:
                values = scale_values(values, block.broadcast(scaling.exponents[key]))
            products[key,] = values
        for product, product_totals in zip(self._products, totals, strict=True):
            if len(product) > 1:
                product_totals += block.sum_product(*_compute_halves(product, products))
            else:
                product_totals += block.sum(products[product]) if product else block.row_counts
        for key, group_maxima in maxima.items():
            block.update_maxima(group_maxima, self._compute_factor(key, block, inputs))


def _compute_halves(product: Product, cache: dict[Product, Array]) -> tuple[Array, Array]:
    """Return the per-row values of both halves of `product`. `cache` holds at least the single factors."""
    left, right = product[: len(product) // 2], product[len(product) // 2 :]
    for half in (left, right):
        if half not in cache:
            cache[half] = np.multiply(*_compute_halves(half, cache))
    return cache[left], cache[right]
