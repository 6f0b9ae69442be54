"""The interpretations of the metrics that call the user's `predict`."""

from string.templatelib import Template

from ...formatting import format_percent
from .context import InterpretationContext


def _interpret_monotonic_violation_rate(
    context: InterpretationContext, increasing: str = "", decreasing: str = ""
) -> Template:
    return (
        t"For {format_percent(context.value)} of the rows, the prediction {'falls' if increasing else 'rises'} "
        t"somewhere as {increasing or decreasing} grows over its observed range, with the other features held fixed."
    )


def _interpret_invariance_violation_rate(context: InterpretationContext, feature: str, tolerance: float) -> Template:
    subject = "the predicted class or its score" if tolerance else "the predicted class"
    return (
        t"For {format_percent(context.value)} of the rows, another observed value of {feature} alone changes "
        t"{subject if context.target.is_classification else 'the prediction'}"
        t"{f' by more than {tolerance:g}' if tolerance else ''}."
    )


def _interpret_permutation_importance(context: InterpretationContext, feature: str) -> Template:
    if context.value == 0:
        return t"Shuffling {feature} leaves the loss as it is: the model does not use that feature."
    change = f"{'raises' if context.value > 0 else 'lowers'} the loss by {format_percent(abs(context.value))}"
    return t"Shuffling {feature} {change}. A correlated feature can carry the same information and lower this figure."


INTERPRETERS = frozendict(
    monotonic_violation_rate=_interpret_monotonic_violation_rate,
    invariance_violation_rate=_interpret_invariance_violation_rate,
    permutation_importance=_interpret_permutation_importance,
)
