"""One reader per setting, from a node to a validated value. metrics.yml and keyword arguments share them."""

import codecs
import re
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import pairwise, product
from typing import Any

from ..data.predictions import ALL_ROLES, EXPLICIT_ROLES, QUANTILE_ROLES
from ..formatting import correct_typo, format_literal, suggest_names
from .checks import Amount, CheckSyntaxError
from .nodes import ConfigNodeError, Node, read_items, read_mapping, read_text, to_yaml_scalar
from .numbers import parse_amount, parse_number_literal
lazy from . import references
lazy from .quantile_columns import read_quantile_columns
lazy from .time_edges import read_time_edges

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_MULTI_COLUMN_ROLES = ("row_id", "y_true", "y_pred", "y_score", "baseline_pred", "baseline_score")
_TASKS = frozendict(
    regression="regression", classification="classification", multilabel="multilabel", ranking="ranking"
)
_DECIMAL_SEPARATORS = frozendict({".": ".", ",": ",", "point": ".", "comma": ","})


@contextmanager
def locate_syntax_errors(node: Node) -> Generator[None]:
    """Re-raise an error in the text of `node` as an error at that node."""
    try:
        yield
    except CheckSyntaxError as error:
        raise ConfigNodeError(node, error.summary, error.code, error.correction) from None


def _read_list(node: Node) -> list[Node]:
    """Read a list, and reject `a, b` without brackets, which YAML reads as one scalar."""
    if isinstance(node.value, str) and "," in node.value:
        items = [to_yaml_scalar(item.strip(), is_in_flow=True) for item in node.value.split(",") if item.strip()]
        summary = "A list is written in square brackets."
        raise ConfigNodeError(node._replace(value=items), summary, "missing_brackets", f"[{', '.join(items)}]")
    return read_items(node)


def _read_choice[T](node: Node, choices: Mapping[str, T], description: str) -> T:
    text = read_text(node, allow_comment=True).casefold()
    if text not in choices:
        summary = f"The value must be {description}, got {text!r}."
        raise ConfigNodeError(node, summary, "invalid_choice", correct_typo(text, choices))
    return choices[text]


def _read_boolean(node: Node) -> bool:
    return _read_choice(node, _BOOLEANS, "true or false")


def _read_number(node: Node) -> float:
    with locate_syntax_errors(node):
        return parse_number_literal(read_text(node, allow_comment=True))


def _read_amount(node: Node) -> Amount:
    with locate_syntax_errors(node):
        return parse_amount(read_text(node, allow_comment=True))


def _read_margin(node: Node) -> float:
    margin, is_percent = _read_amount(node)
    if margin < 0:
        percentage = -margin if margin <= -1 and not is_percent else -margin * 100
        summary = f"`margin` is how much worse a metric may get, so it must not be negative, got {node.value}."
        raise ConfigNodeError(node, summary, "negative_margin", f"{percentage:.12g}%")
    if margin >= 1 and not is_percent:
        summary = f"A `margin` of {margin:g} would mean {margin:.0%}."
        raise ConfigNodeError(node, summary, "missing_percent_sign", f"{margin:.12g}%")
    return margin


def _read_min_overlap(node: Node) -> float:
    fraction, is_percent = _read_amount(node)
    if 1 < fraction <= 100 and not is_percent:
        summary = f"A `min_overlap` of {fraction:g} would mean {fraction:.0%}."
        raise ConfigNodeError(node, summary, "missing_percent_sign", f"{fraction:.12g}%")
    if not 0 <= fraction <= 1:
        summary = f"`min_overlap` is a fraction of the baseline's rows, from 0% to 100%, got {node.value}."
        raise ConfigNodeError(node, summary, "min_overlap_out_of_range")
    return fraction


def _read_min_rows(node: Node) -> int:
    if (row_count := _read_number(node)) < 1 or not row_count.is_integer():
        summary = f"`min_rows` must be an integer of 1 or more, got {row_count:g}."
        raise ConfigNodeError(node, summary, "invalid_min_rows")
    return int(row_count)


def _read_bins(node: Node) -> dict[str, tuple[float | str, ...]]:
    bins: dict[str, tuple[float | str, ...]] = {}
    for column, (_, edges_node) in read_mapping(node, "{area: [80, 120]}").items():
        if time_edges := read_time_edges(column, edges_node, _read_list(edges_node)):
            bins[column] = time_edges
            continue
        bins[column] = edges = tuple(map(_read_number, _read_list(edges_node)))
        if not edges:
            raise ConfigNodeError(edges_node, f"{column} needs at least one edge, as in [80, 120].", "no_bin_edges")
        if any(lower >= upper for lower, upper in pairwise(edges)):
            raise ConfigNodeError(
                edges_node,
                f"The edges for {column} must increase, got [{', '.join(map(format_literal, edges))}]. "
                "Commas separate edges, so write 1000 and 0.5, not 1,000 and 0,5.",
                "unsorted_bin_edges",
                _correct_bin_edges(edges_node),
            )
    return bins


def _correct_bin_edges(node: Node) -> str | None:
    """Return the edges sorted, with those rejoined that a thousands separator split: `1,000` is not 1 and 0."""
    texts = [node.value[0].value]
    for previous, edge in pairwise(node.value):
        before, after = previous.column_range, edge.column_range
        follows_bare_comma = before and after and after[0] == before[1] + 1
        if not follows_bare_comma:
            texts.append(edge.value)
        elif texts[-1].lstrip("-").isdecimal() and re.fullmatch("[0-9]{3}", edge.value):
            texts[-1] += edge.value
        else:
            return None
    edges = sorted({_read_number(node._replace(value=text)) for text in texts})
    return f"[{', '.join(map(format_literal, edges))}]" if node.column_range else None


def _read_classes(node: Node) -> tuple[str, ...]:
    names = tuple(map(read_text, _read_list(node)))
    if len(names) < 2 or len(set(names)) < len(names):
        summary = "`classes` must list two or more classes, each once, in the order of the columns of y_score."
        raise ConfigNodeError(node, summary, "invalid_classes")
    return names


def _read_columns(node: Node) -> dict[str, tuple[str, ...]]:
    columns: dict[str, tuple[str, ...]] = {}
    for role, (key, value) in read_mapping(node, "{y_true: price, y_pred: estimate}", normalize_keys=True).items():
        if role not in ALL_ROLES:
            if value.value in ALL_ROLES:
                summary = f"The role comes first, as in `{value.value}: {key.value}`."
                raise ConfigNodeError(key, summary, "reversed_role_mapping")
            summary = f"There is no role {key.value!r}. {suggest_names(role, ALL_ROLES, 'roles')}"
            raise ConfigNodeError(key, summary, "unknown_role", correct_typo(role, ALL_ROLES) if value.value else None)
        if role in QUANTILE_ROLES:
            columns[role] = tuple(read_quantile_columns(value, role).values())
            continue
        columns[role] = tuple(map(read_text, read_items(value)))
        if not columns[role] or (len(columns[role]) > 1 and role not in _MULTI_COLUMN_ROLES):
            summary = f"{role} takes one column. Only row_id, targets, predictions and scores take a list."
            raise ConfigNodeError(key, summary, "expected_one_column")
    for role, baseline_role in (("y_pred", "baseline_pred"), ("y_score", "baseline_score"), QUANTILE_ROLES):
        if set(columns.get(role, (role,))) & set(columns.get("y_true", ("y_true",))):
            summary = f"y_true and {role} are the same column, so every model would look perfect."
            raise ConfigNodeError(node, summary, "prediction_is_target")
        if role in columns and columns[role] == columns.get(baseline_role):
            summary = f"{role} and {baseline_role} are the same column, so the model would be its own baseline."
            raise ConfigNodeError(node, summary, "prediction_is_baseline")
    _validate_group_columns(node, columns)
    return columns


def read_quantile_levels(node: Node) -> dict[str, tuple[float, ...]]:
    """Return the levels in the valid setting `columns`, by role, in the order of the role's columns."""
    entries = read_mapping(node, "", normalize_keys=True)
    return {role: tuple(read_quantile_columns(entries[role].value, role)) for role in QUANTILE_ROLES if role in entries}


def _validate_group_columns(node: Node, columns: Mapping[str, tuple[str, ...]]) -> None:
    """Reject a column for one of `EXPLICIT_ROLES` that has an incompatible role too."""
    for role, other_role in (
        *product(EXPLICIT_ROLES, ("y_true", "y_pred")),
        ("run_id", "cluster_id"),
        ("time", "series_id"),
        ("run_id", "row_id"),
    ):
        other_columns = columns.get(other_role, () if other_role in EXPLICIT_ROLES else (other_role,))
        if role in columns and columns[role][0] in other_columns:
            summary = f"{columns[role][0]} cannot be both {role} and {other_role}."
            if other_role == "row_id":
                summary += " Every run has the same rows, so a row has the same id in each."
            raise ConfigNodeError(node, summary, "conflicting_roles")


def _read_fixture_name(node: Node) -> str:
    name = read_text(node, allow_comment=True)
    if not name.isidentifier():
        correction = re.sub(r"\W+", "_", name).strip("_")
        summary = f"`fixture` must be a Python identifier, got {name!r}."
        raise ConfigNodeError(node, summary, "invalid_fixture_name", correction if correction.isidentifier() else None)
    return name


def _read_date_format(node: Node) -> str:
    """Return a `strptime` format that determines the year and the month."""
    date_format, example = read_text(node), datetime(2026, 11, 30, tzinfo=UTC)
    with suppress(ValueError, re.PatternError):
        if re.search("%[YyGF]", date_format):
            parsed = datetime.strptime(example.strftime(date_format), date_format)
            if (parsed.year, parsed.month) == (example.year, example.month):
                return date_format
    summary = f'`date_format` must be a strptime format with year and month, such as "%d/%m/%Y", got {date_format!r}.'
    raise ConfigNodeError(node, summary, "invalid_date_format")


def _read_encoding(node: Node) -> str:
    """Return Python's canonical name of a text encoding."""
    encoding = read_text(node, allow_comment=True)
    try:
        "".encode(encoding)
    except LookupError, ValueError:
        summary = f"`encoding` must name a text encoding, such as cp1252 or utf-16, got {encoding!r}."
        raise ConfigNodeError(node, summary, "unknown_encoding") from None
    return codecs.lookup(encoding).name


SETTING_READERS: frozendict[str, Callable[[Node], Any]] = frozendict(
    fixture=_read_fixture_name,
    file=read_text,
    baseline_file=read_text,
    history_file=read_text,
    history_fixture=_read_fixture_name,
    columns=_read_columns,
    references=lambda node: references.read_references(node),
    task=lambda node: _read_choice(node, _TASKS, "regression, classification, multilabel or ranking"),
    positive=read_text,
    threshold=lambda node: _read_amount(node).value,
    classes=_read_classes,
    margin=_read_margin,
    keep_predictions=_read_boolean,
    min_overlap=_read_min_overlap,
    optional=_read_boolean,
    enabled=_read_boolean,
    min_rows=_read_min_rows,
    bins=_read_bins,
    date_format=_read_date_format,
    decimal=lambda node: _read_choice(node, _DECIMAL_SEPARATORS, '"." or ","'),
    encoding=_read_encoding,
)
