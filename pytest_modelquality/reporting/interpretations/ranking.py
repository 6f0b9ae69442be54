"""The interpretations of the ranking metrics. Each ends with the value of a random order."""

from collections.abc import Callable, Mapping
from functools import partial

from ...aggregation.requests import DUMMY
from ...formatting import format_number, format_percent, format_value
from ...metrics.ranking import bind_metric
from .context import InterpretationContext


def _describe_ranks(k: float | None) -> str:
    return "its whole list" if k is None else f"its top {format_number(k)}"


def _describe_ndcg(value: float, k: float | None) -> str:
    scope = "" if k is None else f" in {_describe_ranks(k)}"
    return f"On average, a query gets {format_percent(value)} of the ideal order's discounted gain{scope}"


def _describe_map(value: float, k: float | None) -> str:
    suffix = "" if k is None else f", or 0 outside the top {format_number(k)}"
    return f"The precision at the rank of a relevant row{suffix}{suffix and ','} averages {format_percent(value)}"


def _describe_mrr(value: float, k: float | None) -> str:
    if not value:
        return f"No query has a relevant row in {_describe_ranks(k)}"
    return f"This equals having the first relevant row at rank {format_number(1 / value, 2)} in every query"


def _describe_recall(value: float, k: float | None) -> str:
    return f"On average, a query has {format_percent(value)} of its relevant rows in {_describe_ranks(k)}"


def _describe_precision(value: float, k: float | None) -> str:
    if k is None:
        return f"On average, {format_percent(value)} of a query's rows are relevant"
    return f"On average, a query's top {format_number(k)} has {format_number(value * k, 2)} relevant rows"


def _describe_hit_rate(value: float, k: float | None) -> str:
    ranks = "" if k is None else f" in their top {format_number(k)}"
    return f"{format_percent(value)} of the queries have a relevant row{ranks}"


def _interpret_metric(
    name: str, describe: Callable[[float, float | None], str], context: InterpretationContext, k: float | None = None
) -> str:
    dummy_value = context.compute(bind_metric(name, k), DUMMY)
    return f"{describe(context.value, k)}; a random order scores {format_value(dummy_value, False, 3)}."


_DESCRIBERS = frozendict(
    ndcg=_describe_ndcg,
    map=_describe_map,
    mrr=_describe_mrr,
    recall=_describe_recall,
    precision=_describe_precision,
    hit_rate=_describe_hit_rate,
)
INTERPRETERS: Mapping[str, Callable[..., str]] = {
    name: partial(_interpret_metric, name, describe) for name, describe in _DESCRIBERS.items()
}
