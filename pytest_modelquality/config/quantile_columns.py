"""The entries `y_quantiles` and `baseline_quantiles` of the setting `columns`."""

from ..data.quantiles import parse_levels
from ..exceptions import ModelQualityError
from .nodes import ConfigNodeError, Node, read_mapping, read_text


def read_quantile_columns(node: Node, role: str) -> dict[float, str]:
    """Return the name of each level's column, in the order of the levels."""
    entries = read_mapping(node, "{0.1: q10, 0.5: q50, 0.9: q90}")
    try:
        levels = parse_levels(list(entries), role)
    except ModelQualityError as error:
        raise ConfigNodeError(node, error.summary, error.code) from None
    names = [read_text(entry.value) for entry in entries.values()]
    if len(set(names)) < len(names):
        raise ConfigNodeError(node, f"{role} needs another column for each level.", "duplicate_role_columns")
    return dict(sorted(zip(levels, names, strict=True)))
