"""Pairing the named columns of a score matrix with the classes."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, product, takewhile

from ..exceptions import ModelQualityError
from ..formatting import format_list
from .columns import Level, get_sort_key
from .label_encoding import parse_declared_classes, parse_label


def match_columns(
    role: str, column_names: Sequence[str], labels: Sequence[Level], declared: Sequence[Level] | None
) -> list[Level] | None:
    """Return the class of each column, or None if the columns are not named after classes and pair by position.

    `labels` are the labels in the rows, and `declared` is the `classes` setting.
    """
    expected = sorted(labels, key=get_sort_key) if declared is None else parse_declared_classes(labels[0], declared)
    expected_set = set(expected)
    candidates = _parse_column_names(column_names, expected)
    matched = max(candidates, key=lambda candidate: len(expected_set.intersection(candidate)))
    is_complete = (
        expected_set <= set(matched)
        and len(set(matched)) == len(matched)
        and len({isinstance(label, str) for label in matched}) == 1
    )
    if is_complete and (declared is None or matched == expected):
        return matched
    is_same_width = len(matched) == len(expected)
    if not is_same_width or (not is_complete and _is_enumeration(matched)):
        return None
    if all(label == other for label, other in zip(matched, expected, strict=True) if label in expected_set):
        return None
    if declared is not None:
        raise ModelQualityError(
            f"The columns of {role} are {format_list(column_names, 20)}, but `classes` gives their order as "
            f"{format_list(declared, 20)}. Remove `classes` to pair the columns by name, or put both in one order.",
            code="score_order_conflict",
            role=role,
            columns=column_names,
            classes=declared,
        )
    raise ModelQualityError(
        f"Only some columns of {role} are named after a class: they are {format_list(column_names, 20)}. "
        "Name each column after its class.",
        details=f"The classes are {format_list(expected, 20)}.",
        code="partial_score_names",
        role=role,
        columns=column_names,
    )


def _parse_column_names(column_names: Sequence[str], labels: Sequence[Level]) -> Iterator[list[Level]]:
    """Yield the labels that the names spell, for each length of a common prefix and suffix, shortest first."""
    text_labels = [label for label in labels if isinstance(label, str)]
    by_spelling = {_normalize_name(label): label for label in text_labels} | {label: label for label in text_labels}

    def parse_name(name: str) -> Level:
        if text_labels:
            return by_spelling.get(name, by_spelling.get(_normalize_name(name), name))
        return parse_label(labels[0], {"false": "0", "true": "1"}.get(name.casefold(), name))

    prefix_lengths = _find_affix_lengths(column_names)
    suffix_lengths = _find_affix_lengths([name[::-1] for name in column_names])
    for prefix_length, suffix_length in product(prefix_lengths, suffix_lengths):
        yield [parse_name(name[prefix_length : len(name) - suffix_length]) for name in column_names]


def _find_affix_lengths(names: Sequence[str]) -> list[int]:
    """Return the lengths of the common prefixes of `names` that do not end inside a number."""
    shared = takewhile(lambda characters: len(set(characters)) == 1, zip(*names, strict=False))
    lengths = range(1, len(list(shared)) + 1)
    return [0, *(end for end in lengths if not any(re.fullmatch(r"\d\d", name[end - 1 : end + 1]) for name in names))]


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _is_enumeration(labels: Sequence[Level]) -> bool:
    """Return whether the names only number the columns, as p1, p2 and p3 do for the classes 0, 1 and 2."""
    indices = [int(text) for label in labels if (text := str(label)).isdecimal()]
    return len(indices) == len(labels) and all(later == earlier + 1 for earlier, later in pairwise(indices))
