"""The error for a metric whose history or quantiles are missing."""

from collections.abc import Sequence

from ..data.predictions import QUANTILE_ROLES
from ..exceptions import ModelQualityError
from ..formatting import format_list, format_literal
from ..metrics.definition import BoundMetric


def build_forecast_input_error(metric: BoundMetric, role: str, given_levels: Sequence[float]) -> ModelQualityError:
    """`role` is "history" or a model's quantiles, of which the input has `given_levels`."""
    levels = [format_literal(level) for level in sorted(metric.quantile_levels) or (0.1, 0.9)]
    if role == "history":
        problem = (
            "each series' earlier targets. Give `history_file` or `history_fixture`, or history= to `evaluate`, "
            "with the roles time and, for several series, series_id"
        )
    elif role not in QUANTILE_ROLES:
        problem = "quantiles, and a reference has only point predictions. Compare with `baseline` or `dummy` instead"
    elif given_levels:
        problem = f"the quantiles {format_list(levels)}, but {role} has {format_list(given_levels, 20)}"
    else:
        problem = f"{role}. Name them with `columns: {{{role}: {{{', '.join(f'{q}: NAME' for q in levels)}}}}}`"
    return ModelQualityError(f"{metric.key} needs {problem}.", code="missing_role", metric=metric.key, role=role)
