"""Evaluation of a formula on moment sums: for the sums that it reads, its value and its standard error."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelKey
from ..inference.delta_method import compute_moment_errors
from ..metrics.terms import Term
from ..reasons import Reason
from .moment_sums import WEIGHT, Factor, MomentRequest, MomentSums
from .scaling import Product

type MomentStatistic = Callable[[Callable[[ModelKey], Moments]], Array]  # Receives a getter of each model's moments.

_WEIGHT_KEY = WEIGHT.key


class Moments:
    """Implements `MomentSource` for one model, and records the sums that are read in `reads`."""

    def __init__(
        self, sums: MomentSums, is_weighted: bool, model: ModelKey = CANDIDATE, reads: MomentRequest | None = None
    ) -> None:
        self._sums, self._is_weighted, self._model = sums, is_weighted, model
        self._reads = reads or MomentRequest()
        self._undefined_segments: list[tuple[Array, Reason]] = []
        if is_weighted:
            self._reads.factors[_WEIGHT_KEY] = WEIGHT

    def mean(self, term: Term) -> Array:
        key = self._register(term)
        return self._sums.scaling.unscale(key, self._compute_mean(key))

    def mean_square(self, term: Term) -> Array:
        key = self._register(term)
        return self._sums.scaling.unscale(key, self._compute_mean(key, key), power=2)

    def root_mean_square(self, term: Term) -> Array:
        key = self._register(term)
        return self._sums.scaling.unscale(key, np.sqrt(self._compute_mean(key, key)))

    def std(self, term: Term) -> Array:
        key = self._register(term, is_centered=True)
        return self._sums.scaling.unscale(key, np.sqrt(np.maximum(self._compute_covariance(key, key), 0)))

    def correlation(self, first: Term, second: Term) -> Array:
        x, y = self._register(first, is_centered=True), self._register(second, is_centered=True)
        covariance = self._compute_covariance
        return covariance(x, y) / np.sqrt(covariance(x, x)) / np.sqrt(covariance(y, y))

    def max(self, term: Term) -> Array:
        key = self._register(term)
        self._reads.maxima.add(key)
        return self._sums.maxima[key]

    def require_nonzero(self, values: Array, reason: Reason) -> Array:
        is_zero = values == 0
        self._undefined_segments.append((is_zero, reason))
        return np.where(is_zero, np.nan, values)

    def get_reason(self, segment_index: int) -> Reason:
        """Return why the formula that was evaluated on this object has no finite value in a segment."""
        for product in sorted(self._reads.products):
            for key in product:
                violation, domain = self._sums.violations.get(key), self._reads.factors[key].term.domain
                if violation and domain and not np.isfinite(self._sums.totals[product][segment_index]):
                    if len(self._sums.row_counts) > 1:  # Violations are not counted per segment.
                        return domain
                    return Reason(domain.code, {**domain.parameters, **violation._asdict()})
        reasons = (reason for segment_mask, reason in self._undefined_segments if segment_mask[segment_index])
        return next(reasons, Reason("overflow"))

    def _register(self, term: Term, is_centered: bool = False) -> str:
        """Record that this model's `term` is read, and return the factor's key."""
        factor = Factor(term, self._model, is_centered)
        self._reads.factors[key := factor.key] = factor
        return key

    def _get_total(self, *keys: str) -> Array:
        product = tuple(sorted((*keys, _WEIGHT_KEY) if self._is_weighted else keys))
        self._reads.products.add(product)
        return self._sums.totals[product]

    def _compute_mean(self, *keys: str) -> Array:
        return self._get_total(*keys) / self._get_total()

    def _compute_covariance(self, first: str, second: str) -> Array:
        return self._compute_mean(first, second) - self._compute_mean(first) * self._compute_mean(second)


@np.errstate(all="ignore")
def trace_statistic(statistic: MomentStatistic, is_weighted: bool, with_standard_error: bool) -> MomentRequest:
    """Return the sums that `statistic` needs, by evaluating it on sums that are all 1."""
    one, request = np.ones(1), MomentRequest()
    sums = MomentSums(defaultdict(lambda: one), defaultdict(lambda: one))
    statistic(partial(Moments, sums, is_weighted, reads=request))
    if with_standard_error:
        pairs = combinations_with_replacement(_list_random_products(request, is_weighted), 2)
        request.products |= {tuple(sorted(first + second)) for first, second in pairs}
    return request


def estimate_standard_errors(statistic: MomentStatistic, sums: MomentSums, is_weighted: bool) -> Array:
    """Return the standard error of `statistic` per segment, with the row as the sampling unit."""
    products, evaluate_totals = bind_totals(statistic, sums, is_weighted)
    totals = np.array([sums.totals[product] for product in products])
    cross_products = np.array([[sums.totals[tuple(sorted(a + b))] for a in products] for b in products])
    return compute_moment_errors(evaluate_totals, totals, cross_products, sums.row_counts)


def bind_totals(
    statistic: MomentStatistic, sums: MomentSums, is_weighted: bool
) -> tuple[list[Product], Callable[[Array], Array]]:
    """Return the products whose totals `statistic` reads, and `statistic` as a function of those totals."""
    products = _list_random_products(trace_statistic(statistic, is_weighted, with_standard_error=False), is_weighted)

    def evaluate_totals(totals: Array) -> Array:
        perturbed_sums = sums._replace(totals={**sums.totals, **dict(zip(products, totals, strict=True))})
        return statistic(partial(Moments, perturbed_sums, is_weighted))

    return products, evaluate_totals


def _list_random_products(request: MomentRequest, is_weighted: bool) -> list[Product]:
    """Return the products whose sums a formula reads. A weighted formula does not read the row count."""
    return sorted(product for product in request.products if product or not is_weighted)
