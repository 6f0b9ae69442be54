"""Detection of pandas indexes by whose labels the rows would pair differently than by position."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ..exceptions import ModelQualityError


def validate_indexes(distinct_indexes: Mapping[str, Any]) -> None:
    """Raise an error if two of the indexes, by column name, conflict."""
    for (first_name, first_index), (second_name, second_index) in combinations(distinct_indexes.items(), 2):
        if len(first_index) == len(second_index) and first_index.nlevels == second_index.nlevels:
            _validate_index_pair(first_name, first_index, second_name, second_index)


def _validate_index_pair(first_name: str, first_index: Any, second_name: str, second_index: Any) -> None:
    shared_mask = first_index.isin(second_index)
    shared_count = int(shared_mask.sum())
    if shared_mask.all() and second_index.isin(first_index).all():
        code, problem = "reordered_index", "hold the same index labels in a different order"
        aligned_expression = f"{second_name}.loc[{first_name}.index]"
    elif shared_count and not (_is_default_index(first_index) or _is_default_index(second_index)):
        code = "overlapping_index"
        problem = f"have indexes that share only some labels ({shared_count:,} of {len(first_index):,} rows)"
        aligned_expression = f'{first_name}.align({second_name}, join="inner", axis=0)'
    else:
        return
    for row_index, labels in enumerate(zip(first_index, second_index, strict=True)):
        if len(set(labels)) > 1:
            raise ModelQualityError(
                f"{first_name} and {second_name} {problem}, so it is unclear which rows belong together. "
                f"To pair them by label, use {aligned_expression}; by position, {second_name}.to_numpy().",
                details=f"They first differ at row {row_index}: label {labels[0]} against {labels[1]}.",
                code=code,
                columns=(first_name, second_name),
                shared_count=shared_count,
                row_index=row_index,
            )


def _is_default_index(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
