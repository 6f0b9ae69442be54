"""The interpretations of the metrics that compare a model's output with the baseline's."""

from collections.abc import Callable, Mapping

from ...formatting import format_percent
from .context import InterpretationContext

_MIN_PSI_BY_SIZE = frozendict(large=0.25, moderate=0.1)


def _format_rate(context: InterpretationContext) -> str:
    return f"{format_percent(context.value, digits=3)} of the rows{' (by weight)' if context.is_weighted else ''}"


def _interpret_flip_rate(context: InterpretationContext) -> str:
    return f"The model and the baseline predict different classes for {_format_rate(context)}."


def _interpret_negative_flip_rate(context: InterpretationContext) -> str:
    return f"The model is wrong where the baseline was right on {_format_rate(context)}, whatever it gains elsewhere."


def _interpret_psi(context: InterpretationContext, **_: float) -> str:
    size = next((size for size, minimum in _MIN_PSI_BY_SIZE.items() if context.value >= minimum), "small")
    return (
        f"The distribution of the predictions shows a {size} shift from the baseline's. "
        "By convention, under 0.1 is small and over 0.25 is large."
    )


INTERPRETERS: Mapping[str, Callable[..., str]] = {
    "flip_rate": _interpret_flip_rate,
    "negative_flip_rate": _interpret_negative_flip_rate,
    "psi": _interpret_psi,
}
