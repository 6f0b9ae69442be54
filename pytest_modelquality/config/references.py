"""Read the setting `references`."""

import re

from ..data.options import ReferenceColumns
from ..data.predictions import ALL_ROLES
from ..formatting import correct_typo
from ..metrics import registry
from .nodes import ConfigNodeError, Node, read_items, read_mapping, read_text

MAX_REFERENCE_COUNT = 20
_NAME = re.compile(r"[^\W\d]\w{0,59}")
_RESERVED_NAMES = frozenset(
    {"baseline", "dummy", "candidate", "per", "anywhere", "where", "by", "for", "each", "if", "when", "and", "or"}
    | {"in", "is", "not", "nan", "inf", *ALL_ROLES}
)
_OUTPUT_ROLES = ("y_pred", "y_score")


def read_references(node: Node) -> dict[str, ReferenceColumns]:
    references: dict[str, ReferenceColumns] = {}
    for name, (key, value) in read_mapping(node, "{naive: seasonal_naive}").items():
        if len(references) == MAX_REFERENCE_COUNT:
            summary = f"This is over the limit of {MAX_REFERENCE_COUNT} references."
            raise ConfigNodeError(key, summary, "too_many_references")
        if not _NAME.fullmatch(name):
            summary = "A reference's name is a word in checks: use up to 60 letters, digits and _, with no digit first."
            correction = re.sub(r"\W+", "_", name).strip("_")
            raise ConfigNodeError(
                key, summary, "invalid_reference_name", correction if _NAME.fullmatch(correction) else None
            )
        if name.casefold() in _RESERVED_NAMES or registry.find_builtin(name):
            summary = f"{name} already has a meaning in checks. Give the reference another name."
            raise ConfigNodeError(key, summary, "reserved_reference_name")
        if other_name := next((other for other in references if other.casefold() == name.casefold()), None):
            summary = f"{name} and {other_name} are the same name, because checks ignore the case of a reference."
            raise ConfigNodeError(key, summary, "duplicate_key")
        references[name] = _read_roles(value) if value.is_mapping else ReferenceColumns(_read_column_names(value))
    return references


def _read_roles(node: Node) -> ReferenceColumns:
    entries = read_mapping(node, "{y_pred: old_label, y_score: old_score}", normalize_keys=True)
    unknown_role = next((role for role in entries if role not in _OUTPUT_ROLES), None)
    if unknown_role or not entries:
        raise ConfigNodeError(
            entries[unknown_role].key if unknown_role else node,
            "A reference is a column, a list of score columns, or a mapping of y_pred and y_score to their columns.",
            "unknown_role",
            unknown_role and correct_typo(unknown_role, _OUTPUT_ROLES),
        )
    return ReferenceColumns(**{role: _read_column_names(entry.value) for role, entry in entries.items()})


def _read_column_names(node: Node) -> tuple[str, ...]:
    return tuple(map(read_text, read_items(node) or [node._replace(value=None, column_range=None)]))
