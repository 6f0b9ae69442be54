"""Matching of role and feature names to the columns of a file's header."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import count, product

from ..data.date_parts import parse_date_part
from ..data.options import InputOptions
from ..data.predictions import ALL_ROLES, EXPLICIT_ROLES, QUANTILE_ROLES, ROLES
from ..data.target import HORIZON_KEY
from ..exceptions import ModelQualityError
from ..formatting import escape_unprintable, find_close_matches, format_list

LABEL_ROLES = ("y_true", "y_pred", "baseline_pred")  # Class labels in classification, numbers in regression.
NUMERIC_ROLES = ("y_score", "baseline_score", "sample_weight", *QUANTILE_ROLES)
_OUTPUT_ROLES = ("y_pred", "y_score", "baseline_pred", "baseline_score")
_INDEX_COLUMN_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__|__null_dask_index__")


@lru_cache(4096)
def normalize_name(name: str) -> str:
    """Return a form of `name` that ignores case and word separators."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def strip_comment_prefix(name: str) -> str:
    """Remove the "# " that `np.savetxt` writes before the first column name."""
    return name.removeprefix("#").lstrip()


def is_index_column(name: str) -> bool:
    """Return whether `name` is one that pandas or Dask writes for an unnamed index."""
    return _INDEX_COLUMN_NAME.fullmatch(name.strip()) is not None


def get_role_columns(options: InputOptions, *roles: str) -> list[str]:
    """Return the column names of `roles`. With `columns: {y_score: y_pred}`, the role y_pred has no column."""
    output_columns = {normalize_name(name) for role in _OUTPUT_ROLES for name in options.columns.get(role, ())}
    reassigned_roles = output_columns.intersection(_OUTPUT_ROLES)
    unnamed_roles = reassigned_roles.union(QUANTILE_ROLES)
    return [name for role in roles for name in options.columns.get(role, () if role in unnamed_roles else (role,))]


def get_explicit_role_columns(options: InputOptions) -> list[str]:
    """Return the columns that `columns` assigns to `EXPLICIT_ROLES`. No name implies these roles."""
    return [name for role in EXPLICIT_ROLES for name in options.columns.get(role, ())]


def format_column_names(names: Sequence[str]) -> str:
    return format_list([escape_unprintable(name.strip()[:60]) for name in names if name.strip()], 30) or "none"


class _ColumnSelector:
    """Accumulates the header indices of the selected columns, by the names that the user gave."""

    _NAME_FORMS: Sequence[Callable[[str], str]] = (  # From the strictest to the most tolerant.
        str,
        str.strip,
        normalize_name,
        lambda name: normalize_name(strip_comment_prefix(name)),
    )

    def __init__(self, file_name: str, header: Sequence[str]) -> None:
        self.indices: dict[str, int] = {}
        self._file_name, self._header = file_name, header
        self._indices_by_form: dict[tuple[Callable[[str], str], str], list[int]] = defaultdict(list)
        for (index, name), form in product(enumerate(header), self._NAME_FORMS):
            self._indices_by_form[form, form(name)].append(index)

    def select(self, name: str) -> bool:
        """Select the column that matches `name` under the strictest form, and return whether there is one."""
        for form in self._NAME_FORMS:
            if indices := self._indices_by_form[form, form(name)]:
                if len(indices) > 1:
                    raise build_duplicate_column_error(self._file_name, name, [self._header[i] for i in indices])
                self.indices[name] = indices[0]
                return True
        return False

    def build_missing_column_error(self, name: str, advice: str = "") -> ModelQualityError:
        unselected_names = [other for index, other in enumerate(self._header) if index not in self.indices.values()]
        matches = find_close_matches(name, unselected_names)
        suggestion = escape_unprintable(matches[0].strip()) if matches else None
        question = f" Did you mean {suggestion}?" if matches else ""
        return ModelQualityError(
            f"{self._file_name} has no column {name!r}; its columns are {format_column_names(self._header)}."
            f"{question}{advice}",
            code="missing_column",
            file=self._file_name,
            column=name,
            columns=list(self._header),
            suggestion=suggestion,
        )


def build_duplicate_column_error(file_name: str, name: str, matches: list[str]) -> ModelQualityError:
    return ModelQualityError(
        f"{file_name} has more than one column that matches {name}: {format_list(map(repr, matches))}. "
        "Rename all but one.",
        code="duplicate_column",
        column=name,
        matches=matches,
    )


def select_columns(
    file_name: str,
    header: Sequence[str],
    options: InputOptions,
    required_columns: Collection[str],
    read_all_features: bool,
) -> dict[str, int]:
    """Return the index in `header` of each column to read, by the name that the user gave."""
    selector = _ColumnSelector(file_name, header)
    _select_role_columns(selector, file_name, options)
    output_key = "label" if options.declared_task == "multilabel" else "output"  # No file has this column.
    for name in required_columns:
        if (part := parse_date_part(name)) and not selector.select(name):
            name = part.source
        is_derived = name == output_key or (name == HORIZON_KEY and "cutoff" in options.columns)
        if name not in ROLES and not selector.select(name) and name not in options.columns and not is_derived:
            raise selector.build_missing_column_error(name)

    indices = selector.indices
    selected_indices = set(indices.values())
    for index, name in enumerate(map(str.strip, header)):
        if index in selected_indices or is_index_column(name) or normalize_name(name) in ROLES:
            continue
        role = normalize_name(name).removesuffix("s")
        if role in ROLES and role not in indices and role not in options.columns:
            raise ModelQualityError(
                f"In {file_name}, {name!r} would be read as a feature. Rename it to {role}.",
                code="misspelled_role",
                column=name,
                role=role,
            )
        if read_all_features:
            candidates = (f"{name} ({number})" if number > 1 else name for number in count(1))
            indices[next(candidate for candidate in candidates if candidate not in indices)] = index
    # The column order breaks ties in reports.
    return {name: indices[name] for name in sorted(indices, key=lambda name: (indices[name], name))}


def _select_role_columns(selector: _ColumnSelector, file_name: str, options: InputOptions) -> None:
    for role in ALL_ROLES:
        for name in get_role_columns(options, role) if role in ROLES else options.columns.get(role, ()):
            if not selector.select(name) and role in options.columns:
                raise selector.build_missing_column_error(name, f" `columns` assigns it to {role}.")
    target_indices, *output_indices = (
        {selector.indices[name] for name in get_role_columns(options, role) if name in selector.indices}
        for role in ("y_true", "y_pred", "y_score", "y_quantiles")
    )
    if not target_indices or (options.has_outputs and not any(output_indices)):
        role = "y_pred" if target_indices else "y_true"
        raise selector.build_missing_column_error(role, f" Name it with `columns: {{{role}: NAME}}`.")
    if any(target_indices & indices for indices in output_indices):
        raise ModelQualityError(
            f"In {file_name}, the target and the prediction are the same column, so every model would look perfect.",
            code="target_is_prediction",
        )
