"""Rules that distinguish the header from titles, data and totals, shared by delimited files and worksheets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...data.options import InputOptions
from ...exceptions import ModelQualityError
from ...formatting import format_list
from ..cells import is_number
from ..column_selection import format_column_names, get_role_columns, normalize_name
from .base import build_location_error

MAX_TITLE_ROWS = 100
TOTAL_LABEL_PATTERN = "((?:grand |sub[ -]?)?totals?|sum|average|mean)"
_ROW_PROBLEMS = {
    "data_above_header": "looks like data, but is above the header. Move or delete it.",
    "repeated_header": "repeats the header. Delete it, or use a glob to read several files.",
    "total_row": "looks like a total of the rows above. Delete it and any subtotals, or move it up if it is data.",
}


class RoleIndices(NamedTuple):
    target: int
    output: int


def find_role_indices(cells: Sequence[str], options: InputOptions) -> RoleIndices | None:
    """Return the indices of the target column and of one output column, if `cells` names both."""
    target, *outputs = map(normalize_name, get_role_columns(options, "y_true", "y_pred", "y_score"))
    names = [normalize_name(cell) for cell in cells]
    output = next((name for name in outputs if name in names), None)
    return RoleIndices(names.index(target), names.index(output)) if output and target in names else None


def is_data_row(cells: Sequence[str], role_indices: RoleIndices) -> bool:
    """Return whether a row above the header contains a prediction rather than a title."""
    target, output = cells[role_indices.target].strip(), cells[role_indices.output].strip()
    is_full = len(cells) > 2 and all(cells)  # Two cells may be a name and its value.
    return bool(target) and (target == output or (is_number(output) and (is_number(target) or is_full)))


def is_subtotal_label(label: str, options: InputOptions) -> bool:
    """Return whether a match of `TOTAL_LABEL_PATTERN` marks a total even if it repeats. A class may have that name."""
    return label.casefold().startswith("sub") and options.task != "classification"


def build_row_error(location: str, code: str) -> ModelQualityError:
    return build_location_error(location, _ROW_PROBLEMS[code], code)


def build_missing_header_error(file_name: str, rows: Iterable[list[str]], options: InputOptions) -> ModelQualityError:
    widest_row = max(rows, key=lambda cells: sum(map(bool, cells)), default=[])
    expected = get_role_columns(options, "y_true", "y_score" if "y_score" in options.columns else "y_pred")
    return ModelQualityError(
        f"{file_name} has no header with the columns {format_list(expected)}. "
        "Name them with `columns: {y_true: NAME, y_pred: NAME}`.",
        details=f"The columns found are {format_column_names(widest_row)}.",
        code="missing_header",
        file=file_name,
        expected=expected,
        columns=[cell for cell in widest_row if cell],
    )
