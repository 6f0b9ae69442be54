"""What the three kinds of evidence share: the fitted effects, their attribution, and the construction of a cause."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ...data.arrays import Array
from ...data.columns import Column
from ...reasons import Reason
from ...results import CauseKind
from ..candidates import LOW_RECOVERY
from ..context import DiagnosticContext
from ..counterfactuals import Repair
from ..findings import Finding
from .attribution import Attribution, OutputFault, compute_attribution, find_changed_effects
from .basis import LeastSquares, build_basis
from .changed_columns import ColumnChanges
from .descriptions import describe_effect
from .effects import FeatureEffects, add_feature_basis, build_output_basis
from .responses import Responses

_MIN_EXPLAINED_BASELINE_FRACTION = 0.3  # Below this, the features are not the model's inputs.
_MIN_CERTAIN_PROBABILITY = 0.9
_MAX_LISTED_FEATURE_COUNT = 4
_MAX_DENOISING_FEATURE_COUNT = 12
# A feature cause reports these as its symptom.
_SYMPTOM_KINDS = frozenset({CauseKind.BIAS, CauseKind.UNITS, CauseKind.SEGMENT, CauseKind.SHRUNK, CauseKind.CONSTANT})
# The predictions alone cannot tell these from a fault in a feature.
_AMBIGUOUS_KINDS = frozenset({CauseKind.BIAS, CauseKind.SEGMENT, CauseKind.SHRUNK, CauseKind.CONSTANT})


class Examination:
    """The features in the rows of `context`.

    Attributes:
        current_columns: The supplied features.
        columns: The same, but with the baseline's values where those differ and are known.
    """

    def __init__(
        self, context: DiagnosticContext, changes: ColumnChanges, finding: Finding | None, repair: Repair | None
    ) -> None:
        """`finding` is the first cause that the detectors found in the predictions, and `repair` is its repair."""
        self.context, self.changes, self._finding, self._repair = context, changes, finding, repair
        self.responses = Responses(context)
        self.current_columns = context.batch.features.get_scalar_columns()
        self.columns: Mapping[str, Column] = {**self.current_columns, **changes.old_columns}
        self.effects = FeatureEffects(context, self.responses, self.columns, changes.names)

    @cached_property
    def output_fault(self) -> OutputFault | None:
        if self._finding is None:
            return None
        kind, columns = self._finding.kind, frozenset(condition.column for condition in self._finding.segment)
        responses, repair, evaluator = self.responses, self._repair, self.context.evaluator
        if repair is None or (repaired := responses.encode(repair.output)) is None:
            return OutputFault(kind, columns)
        before, after = (
            self.context.weights.mean(np.square(response - responses.reference).sum(axis=1))
            for response in (responses.candidate, repaired)
        )
        return OutputFault(kind, columns, after, after / before, evaluator.is_fully_repaired(repair))

    @cached_property
    def attribution(self) -> Attribution | None:
        """The evidence from the baseline's predictions, or None if there are none that the features explain."""
        effects = self.effects
        is_explained = effects.residual.reference < (1 - _MIN_EXPLAINED_BASELINE_FRACTION) * effects.total.reference
        if not (self.context.baseline and effects.names and is_explained and 0 < effects.total.difference < np.inf):
            return None
        return compute_attribution(effects, self.output_fault)

    @property
    def is_output_fault_certain(self) -> bool:
        """Whether the cause in the predictions explains the failure so well that no other evidence can matter."""
        if self.output_fault is None or self.output_fault.kind in _AMBIGUOUS_KINDS:
            return False
        if self.attribution is None:
            return self.output_fault.is_fully_repaired
        return self.attribution.output_fault > _MIN_CERTAIN_PROBABILITY

    def describe_effect(self, name: str) -> Reason:
        return describe_effect(name, self.columns[name], self.effects, self.context.weights)

    def list_features(self, scores: Array, feature_mask: Array) -> tuple[str, ...]:
        """Return the names of the few features in `feature_mask` with the highest `scores`."""
        order = np.argsort(-scores, kind="stable")
        return tuple(self.effects.names[index] for index in order[feature_mask[order]][:_MAX_LISTED_FEATURE_COUNT])

    def build_preprocessing_cause(self) -> Finding:
        is_used, is_changed = find_changed_effects(self.effects)
        feature_mask = is_changed if is_changed.sum() > 1 else is_used | (is_used.sum() < 2)
        evidence = Reason("many_effects", {"features": self.list_features(self.effects.net.difference, feature_mask)})
        return self.build_cause(Reason("changed_effects"), evidence)

    def build_cause(self, pattern: Reason, evidence: Reason | None) -> Finding:
        """Return a `feature` cause if `pattern` names a feature, and else a `preprocessing` cause.

        It has a counterfactual if a correction of that feature's effect removes most of the loss.
        """
        finding, evaluator, name = self._finding, self.context.evaluator, pattern.parameters.get("feature")
        is_symptom = finding and finding.kind in _SYMPTOM_KINDS
        symptom = Reason("symptom", {"pattern": finding.pattern}) if finding and is_symptom else None
        counterfactual = None
        if name in self.effects.names:
            output = self.responses.decode(self._correct_effect(name))
            if (recovery := evaluator.compute_recovery(output)) >= LOW_RECOVERY:
                code = "restore_effect" if self.context.baseline else "refit_effect"
                repair = Repair(Reason(code, {"feature": name, "recovery": recovery}), output)
                counterfactual = evaluator.build_counterfactual(repair)
        kind = CauseKind.PREPROCESSING if name is None else CauseKind.FEATURE
        pattern = Reason(pattern.code, {**pattern.parameters, "symptom": symptom})
        return Finding(kind, pattern, counterfactual, feature=name, evidence=evidence)

    def _correct_effect(self, name: str) -> Array:
        """Return the function of the candidate's response and the feature `name` that is closest to the reference."""
        solver, candidate = LeastSquares(self.context.weights), self.responses.candidate
        # A wrongly joined feature adds noise, which the candidate's fit on the other features does not have.
        other_bases = [
            build_basis(self.columns[other])
            for other in self.effects.names[:_MAX_DENOISING_FEATURE_COUNT]
            if other != name
        ]
        denoised = solver.predict(np.hstack([np.ones((len(candidate), 1)), *other_bases]), candidate)
        output_basis = np.hstack([build_output_basis(candidate), build_output_basis(denoised)])
        matrix = add_feature_basis(output_basis, candidate, build_basis(self.columns[name]))
        return solver.predict(matrix, self.responses.reference)
