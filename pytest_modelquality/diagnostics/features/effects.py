"""How the candidate and the reference depend on each feature, from one additive model that is fitted to both."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.columns import Column
from ...data.hashing import mix_hashes
from ..context import DiagnosticContext
from .basis import LeastSquares, build_basis, build_spline_basis
from .responses import Responses

_MAX_ROW_COUNT = 2048
_MAX_FEATURE_COUNT = 24  # In the additive model. They are screened by their marginal effects.
_MIN_ROWS_PER_COLUMN = 3
_MAX_EVIDENCE_ROW_COUNT = 1000  # Beyond this, the misfit of the additive model would count as evidence.
_RIDGE = 1e-6
_MIN_NOISE_FRACTION = 1e-4  # Of a response's variance.
_OUTPUT_KNOT_COUNT = 6


class Variances(NamedTuple):
    """Variances of the reference, the candidate and their difference: numbers, or arrays with one value per feature."""

    reference: Array
    candidate: Array
    difference: Array


class FeatureEffects:
    """An additive model with a linear spline or indicators per feature, on a bounded subset of the rows.

    Attributes:
        row_indices: The rows of the context that the model is fitted to, in a pseudorandom order.
        names: The features of the model, most informative first. Every array has one value for each.
        column_counts: The degrees of freedom of each feature.
        total: The variances of the responses.
        residual: The variances that the features leave unexplained.
        unique: The variances that each feature explains and the others do not, including chance.
    """

    def __init__(
        self,
        context: DiagnosticContext,
        responses: Responses,
        columns: Mapping[str, Column],
        required_names: Collection[str] = (),
    ) -> None:
        """Fit the model to the most informative `columns`, and to `required_names` before any other."""
        self.row_indices = row_indices = np.argsort(mix_hashes(context.batch.get_source_indices()))[:_MAX_ROW_COUNT]
        self._solver = solver = LeastSquares(context.weights.select(row_indices))
        self._raw = responses.reference[row_indices], responses.candidate[row_indices]
        reference, candidate = map(solver.whiten, self._raw)
        self._responses = Variances(reference, candidate, candidate - reference)
        self.total = Variances(*(np.square(response).sum() for response in self._responses))
        self.evidence_row_count = min(solver.row_count, _MAX_EVIDENCE_ROW_COUNT)
        self._columns = {name: column.take(row_indices) for name, column in columns.items()}
        self._bases = self._screen_features(required_names)
        self.names = list(self._bases)
        self.column_counts = np.array([basis.shape[1] for basis in self._bases.values()], np.intp)
        self._blocks = np.split(np.arange(self.column_counts.sum()), np.cumsum(self.column_counts))[:-1]

        design = np.hstack([np.empty((len(row_indices), 0)), *self._bases.values()])
        inverse = np.linalg.inv(design.T @ design + _RIDGE * np.eye(design.shape[1]))
        self._coefficients = Variances(*(inverse @ (design.T @ response) for response in self._responses))
        residual_fraction = 1 - (design.shape[1] + 1) / solver.row_count
        fits = [design @ coefficients for coefficients in self._coefficients]
        self.residual = Variances(
            *(np.square(y - fit).sum() / residual_fraction for y, fit in zip(self._responses, fits, strict=True))
        )
        precisions = [np.linalg.inv(inverse[np.ix_(block, block)]) for block in self._blocks]

        def compute_unique(coefficients: Array) -> Array:
            pairs = zip(self._blocks, precisions, strict=True)
            return np.array(
                [np.vdot(coefficients[block], precision @ coefficients[block]) for block, precision in pairs]
            )

        self.unique = Variances(*map(compute_unique, self._coefficients))

    def _screen_features(self, required_names: Collection[str]) -> dict[str, Array]:
        """Return the orthonormal bases of the features that explain most of any response on their own."""
        solver, stacked = self._solver, np.stack(self._responses)
        scores: dict[str, float] = {}
        for name, column in self._columns.items():
            if (basis := solver.orthonormalize(build_basis(column))).size:
                fractions = np.nan_to_num(np.square(basis.T @ stacked).sum(axis=(1, 2)) / np.array(self.total))
                scores[name] = fractions.max() - basis.shape[1] / solver.row_count + (name in required_names)
        bases, column_budget = {}, solver.row_count / _MIN_ROWS_PER_COLUMN
        for name in sorted(scores, key=lambda name: (-scores[name], name))[:_MAX_FEATURE_COUNT]:
            basis = solver.orthonormalize(build_basis(self._columns[name]))
            if basis.shape[1] <= column_budget:
                bases[name], column_budget = basis, column_budget - basis.shape[1]
        return bases

    @cached_property
    def chance(self) -> Variances:
        """The part of `unique` that is expected for a feature without an effect."""
        return Variances(*(residual * self.column_counts / self._solver.row_count for residual in self.residual))

    @cached_property
    def net(self) -> Variances:
        """`unique` without `chance`."""
        return Variances(*((unique - chance).clip(0) for unique, chance in zip(self.unique, self.chance, strict=True)))

    @cached_property
    def f_statistics(self) -> Variances:
        """Each feature's F statistic. It is about 1 for a response that does not depend on the feature."""
        return Variances(
            *(
                1
                + np.nan_to_num(
                    net * self.evidence_row_count / self.column_counts / (residual + _MIN_NOISE_FRACTION * total)
                )
                for net, residual, total in zip(self.net, self.residual, self.total, strict=True)
            )
        )

    @cached_property
    def slopes(self) -> Array:
        """The factor from each feature's effect on the reference to its effect on the candidate."""
        unique = self.unique
        return np.nan_to_num((unique.reference + unique.candidate - unique.difference) / (2 * unique.reference))

    @cached_property
    def correlations(self) -> Array:
        """The correlation between each feature's effects on the reference and on the candidate."""
        return np.nan_to_num(self.slopes * np.sqrt(self.unique.reference / self.unique.candidate), posinf=0, neginf=0)

    @cached_property
    def change_shares(self) -> Array:
        """Each feature's fraction of the unique effects of all features on the difference."""
        return np.nan_to_num(self.net.difference / self.net.difference.sum())

    @cached_property
    def marginal(self) -> Variances:
        """The fraction of each response's variance that each feature explains on its own."""
        compute = self._solver.compute_residual_variance
        return Variances(
            *(
                np.nan_to_num(1 - np.array([compute(basis, response) for basis in self._bases.values()]) / total).clip(
                    0
                )
                for response, total in zip(self._responses, self.total, strict=True)
            )
        )

    @cached_property
    def forward_fit(self) -> ConditionalFit:
        """The fit of the candidate on the reference."""
        return self._fit_conditional(self._raw[0], self._responses.candidate)

    @cached_property
    def backward_fit(self) -> ConditionalFit:
        """The fit of the reference on the candidate."""
        return self._fit_conditional(self._raw[1], self._responses.reference)

    def _fit_conditional(self, given: Array, response: Array) -> ConditionalFit:
        solver, output_basis = self._solver, build_output_basis(given)
        variance = solver.compute_residual_variance(solver.orthonormalize(output_basis), response)
        matrices = (add_feature_basis(output_basis, given, build_basis(self._columns[name])) for name in self.names)
        variances = np.array([solver.compute_residual_variance(solver.orthonormalize(m), response) for m in matrices])
        return ConditionalFit(variance, np.nan_to_num(1 - variances / variance).clip(0, 1))

    def compute_partial_effects(self, name: str) -> tuple[Array, Array]:
        """Return the contribution of the feature `name` to the reference and to the candidate, in `row_indices`."""
        basis, block = self._solver.unwhiten(self._bases[name]), self._blocks[self.names.index(name)]
        return basis @ self._coefficients.reference[block], basis @ self._coefficients.candidate[block]


class ConditionalFit(NamedTuple):
    """The regression of one response on a function of the other."""

    residual_variance: np.float64
    gains: Array  # The fraction of `residual_variance` that each feature explains.


def build_output_basis(response: Array) -> Array:
    """Return a basis for smooth functions of `response`."""
    knot_count = _OUTPUT_KNOT_COUNT if response.shape[1] == 1 else 3
    return np.asarray(np.hstack([build_spline_basis(values, knot_count) for values in response.T]))


def add_feature_basis(output_basis: Array, response: Array, feature_basis: Array) -> Array:
    """Extend `output_basis` by a feature and its products with `response`, because effects are often multiplicative."""
    scaled = np.nan_to_num((response[:, :1] - response[:, :1].min()) / np.ptp(response[:, :1]))
    return np.asarray(np.hstack([output_basis, feature_basis, feature_basis * scaled]))
