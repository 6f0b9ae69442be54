"""The roles `y_quantiles` and `baseline_quantiles`. A model's quantiles are the matrix `ModelOutput.score`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_list, format_literal
from .arrays import Array, to_float_array, to_numpy
from .batch import BASELINE, CANDIDATE, MODEL_KEYS, ModelOutput
from .predictions import Predictions
from .target import MEDIAN_LEVEL, TaskFamily, normalize_level

MAX_LEVEL_COUNT = 1000


def parse_levels(names: Sequence[str], role: str) -> list[float]:
    """Return the quantile level that each of `names`, such as "0.1" or "10%", denotes."""
    levels = []
    for name in names:
        try:
            level = float(name.removesuffix("%")) / (100 if name.endswith("%") else 1)
        except ValueError:
            level = np.nan
        if not 0 < normalize_level(level) < 1:
            raise ModelQualityError(
                f"The keys of {role} are levels between 0 and 1, as in {{0.1: q10, 0.9: q90}}, got {name!r}.",
                code="invalid_quantile_level",
                level=name,
            )
        levels.append(normalize_level(level))
    if not 0 < len(set(levels)) == len(levels) <= MAX_LEVEL_COUNT:
        raise ModelQualityError(
            f"{role} must have 1 to {MAX_LEVEL_COUNT:,} levels, each once, got {format_list(names) or 'none'}.",
            code="invalid_quantile_levels",
        )
    return levels


def read_quantiles(
    predictions: Predictions, configured_levels: Mapping[str, tuple[float, ...]], task: TaskFamily, row_count: int
) -> tuple[tuple[float, ...], dict[str, Array]]:
    """Return the sorted levels, and the arrays of the score roles and of the prediction roles that the median fills.

    `configured_levels` has, by role, the level of each column that the setting `columns` names.
    """
    if task != "regression":
        raise ModelQualityError(
            f"Quantiles are for regression, but the task is {task}.", code="quantiles_task_mismatch"
        )
    roles, shared_levels, arrays = predictions.get_roles(), tuple[float, ...](), dict[str, Array]()
    for model in MODEL_KEYS:
        if (role := model.quantile_role) not in roles:
            continue
        named_columns = roles[role].columns
        column_levels = configured_levels.get(role) or parse_levels(list(named_columns), role)
        columns = dict(zip(column_levels, named_columns.values(), strict=True))
        levels = tuple(sorted(columns))
        if model == BASELINE and levels != shared_levels:
            raise ModelQualityError(
                f"{role} has the levels {format_list(levels)}, and {CANDIDATE.quantile_role} "
                f"{format_list(shared_levels) or 'none'}. They must match.",
                code="quantile_level_mismatch",
            )
        shared_levels = levels
        vectors = [_read_vector(columns[level], f"{role} ({format_literal(level)})", row_count) for level in levels]
        arrays[model.score_role] = np.column_stack(vectors)
        if model.pred_role in roles:
            continue
        if MEDIAN_LEVEL not in levels:
            raise ModelQualityError(
                f"The predictions have no {model.pred_role}, and {role} has no level 0.5 to serve as one.",
                code="missing_role",
                role=model.pred_role,
            )
        arrays[model.pred_role] = vectors[levels.index(MEDIAN_LEVEL)].copy()
    return shared_levels, arrays


def _read_vector(values: Any, name: str, row_count: int) -> Array:
    vector = to_float_array(to_numpy(values, name), name)
    if len(vector) != row_count:
        raise ModelQualityError(
            f"y_true has {row_count:,} rows but {name} has {len(vector):,}. They must match.",
            code="length_mismatch",
            column=name,
            row_count=len(vector),
            expected_row_count=row_count,
        )
    return vector


def select_levels(output: ModelOutput, levels: Sequence[float], selected_levels: Sequence[float]) -> ModelOutput:
    """Return `output`, whose quantiles have `levels`, with `selected_levels` only; or with none if it lacks one."""
    if output.score is None or not selected_levels or not set(selected_levels) <= set(levels):
        return replace(output, score=None)
    return replace(output, score=output.score[:, [levels.index(level) for level in selected_levels]])
