"""`Predictions`, and the separation of any supported input into roles and features."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_list, suggest_names
from .arrays import Array, get_series_library, has_method, to_numpy
from .columns import Column, build_numeric_column
from .precision import is_bfloat16
lazy from .index_alignment import validate_indexes

# A column that is named after one of `ROLES` has that role. Only `columns` or a keyword assigns `EXPLICIT_ROLES`.
ROLES = ("y_true", "y_pred", "y_score", "sample_weight", "row_id", "baseline_pred", "baseline_score")
KEY_ROLES = ("series_id", "time", "cutoff", "query_id")  # Held in `PredictionBatch.keys`.
EXPLICIT_ROLES = ("cluster_id", "run_id", *KEY_ROLES)
QUANTILE_ROLES = ("y_quantiles", "baseline_quantiles")  # Explicit too, with one column per level.
ALL_ROLES = (*ROLES, *EXPLICIT_ROLES, *QUANTILE_ROLES)
_SCORE_ROLES = ("y_score", "baseline_score")
_OUTPUT_ROLES = ("y_pred", "baseline_pred", *_SCORE_ROLES)


class NamedColumns(NamedTuple):
    """The columns of a matrix, or of a `row_id` that has several, by name."""

    columns: dict[str, Any]


class Predictions:
    """A model's outputs and their targets. Each argument is a list, array, series or tensor.

    For several outputs or labels, `y_true` and the model's outputs are matrices or frames with one column for each.
    `features` is a mapping, data frame or matrix of further columns, for segments and causes.
    `row_id` may have several columns: a data frame, a mapping or a list of arrays.
    `cluster_id` marks rows that are not independent, and `run_id` the training run that produced a row. Either may be
    a single value for all rows, as may a forecast's `series_id`, `time` and `cutoff`, and a ranking's `query_id`.
    `y_quantiles` maps each level to that quantile's predictions: `{0.1: low, 0.9: high}`.
    `classes` gives the order of the columns of a `y_score` matrix, unless they are named after the classes.
    `predict` maps a table like `features` to the predictions or scores, for model checks and the search for a cause.
    """

    def __init__(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        y_quantiles: Any = None,
        sample_weight: Any = None,
        row_id: Any = None,
        cluster_id: Any = None,
        run_id: Any = None,
        series_id: Any = None,
        time: Any = None,
        cutoff: Any = None,
        query_id: Any = None,
        baseline_pred: Any = None,
        baseline_score: Any = None,
        baseline_quantiles: Any = None,
        features: Any = None,
        classes: Any = None,
        predict: Callable[[Any], Any] | None = None,
    ) -> None:
        self.y_true = y_true
        self.y_pred = y_pred
        self.y_score = y_score
        self.y_quantiles = y_quantiles
        self.sample_weight = sample_weight
        self.row_id = row_id
        self.cluster_id = cluster_id
        self.run_id = run_id
        self.series_id = series_id
        self.time = time
        self.cutoff = cutoff
        self.query_id = query_id
        self.baseline_pred = baseline_pred
        self.baseline_score = baseline_score
        self.baseline_quantiles = baseline_quantiles
        self.features = features
        self.classes = classes
        self.predict = predict

    def get_roles(self) -> dict[str, Any]:
        """Return the values of the roles that are set."""
        return {role: values for role in ALL_ROLES if (values := getattr(self, role)) is not None}


def unpack_predictions(data: Any, columns: Mapping[str, tuple[str, ...]]) -> Predictions:
    """Return `data` as Predictions whose features are a dict. `columns` names the column, or columns, of a role."""
    table, classes = _flatten_input(data)
    keywords = data.get_roles() if isinstance(data, Predictions) else {}
    explicit_roles = {role: keywords[role] for role in EXPLICIT_ROLES if role in keywords}
    quantiles = {role: _split_quantile_columns(keywords[role]) for role in QUANTILE_ROLES if role in keywords}
    _validate_index_alignment(
        table
        | {f"{role}=": values for role, values in explicit_roles.items()}
        | {f"{role}[{name}]": values for role, named in quantiles.items() for name, values in named.columns.items()}
    )
    table = {name: values for name, values in table.items() if values is not None}
    roles = {role: _select_role(table, role, columns.get(role)) for role in ROLES}
    roles |= explicit_roles | quantiles
    for role in filter(columns.__contains__, QUANTILE_ROLES):
        roles[role] = NamedColumns({name: _select_role(table, role, (name,)) for name in columns[role]})
    roles |= {role: _select_role(table, role, columns[role]) for role in EXPLICIT_ROLES if role in columns}
    # With `columns: {y_score: y_pred}`, the column y_pred holds scores, and is not the role y_pred as well.
    output_columns = {name for role in _OUTPUT_ROLES for name in columns.get(role, ())}
    roles |= {role: None for role in _OUTPUT_ROLES if role in output_columns and role not in columns}
    # The columns of a composite `row_id`, such as a store and a date, remain features.
    id_parts = roles["row_id"].columns if isinstance(roles["row_id"], NamedColumns) else {}
    if id_parts and "row_id" not in columns:
        _validate_index_alignment(table | {f"row_id[{name!r}]": values for name, values in id_parts.items()})
        table = id_parts | table
    role_columns = {
        *ROLES,
        *(name for role, names in columns.items() if role != "row_id" or len(names) == 1 for name in names),
    }
    features = {name: values for name, values in table.items() if name not in role_columns}
    for name in features:
        role = name.strip().casefold().removesuffix("s")
        if role in ROLES and roles[role] is None:
            raise ModelQualityError(
                f"The column {name!r} would be read as a feature. Rename it to {role}.",
                code="misspelled_role",
                column=name,
                role=role,
            )
    for role in ("y_true", "y_pred"):
        if roles[role] is None and (role == "y_true" or (roles["y_score"] is None and "y_quantiles" not in roles)):
            raise ModelQualityError(
                f"The predictions have no {role}; their columns are {format_list(table, 30) or 'none'}. "
                f"Rename one, or say which it is with `columns: {{{role}: NAME}}`.",
                code="missing_role",
                role=role,
                available=list(table),
            )
    return Predictions(**roles, features=features, classes=classes)


def _flatten_input(data: Any) -> tuple[dict[str, Any], Any]:
    """Return all columns of `data` by name, whether roles or features, and its `classes`."""
    if isinstance(data, tuple) and "y_true" in (fields := getattr(data, "_fields", ())):
        data = dict(zip(fields, data, strict=True))
    if isinstance(data, (tuple, list)) and len(data) == 2:
        data = Predictions(data[0], data[1])
    if isinstance(data, Predictions):
        roles = {role: values for role, values in data.get_roles().items() if role in ROLES}
        return _split_features(data.features) | roles, data.classes
    table = split_table(data)
    if table is None:
        raise ModelQualityError(
            f"The predictions are {_describe_input(data)}. Return a pair (y_true, y_pred), a mapping or data frame "
            "with those columns, a Predictions, or an iterator of these.",
            code="unsupported_predictions",
            type=type(data).__name__,
        )
    if not isinstance(data, Mapping):  # In a frame, "features" and "classes" are ordinary columns.
        return table, None
    features, classes = _split_features(table.pop("features", None)), table.pop("classes", None)
    return features | table, classes


def _select_role(table: Mapping[str, Any], role: str, column_names: tuple[str, ...] | None) -> Any:
    """Return the values of `role`, or None. `column_names` is its entry in the setting `columns`."""
    for name in column_names or ():
        if name not in table:
            hint = suggest_names(name, list(table), "columns")
            raise ModelQualityError(
                f"`columns` takes {role} from {name!r}, but there is no such column. {hint}",
                code="unknown_column",
                column=name,
                available=list(table),
            )
    if column_names is None or len(column_names) == 1:
        values = table.get(column_names[0] if column_names else role)
        if role == "row_id":
            return _split_id_columns(values)
        return split_named_columns(values) if role in _SCORE_ROLES else values
    if len(set(column_names)) < len(column_names):
        raise ModelQualityError(
            f"`columns` lists a column of {role} more than once: {format_list(column_names, 20)}.",
            code="duplicate_role_columns",
            role=role,
        )
    return NamedColumns({name: table[name] for name in column_names})


def split_named_columns(scores: Any) -> Any:
    """Return a frame, mapping or struct column as NamedColumns, unless its names are a library's defaults."""
    if get_series_library(scores) == "polars" and has_method(scores.dtype, "to_schema"):  # A struct.
        scores = scores.struct.unnest()
    if not isinstance(scores, Mapping):
        names: Any = getattr(scores, "columns", None)
        if type(names).__name__ == "RangeIndex" and names.start == 0 and names.step == 1:
            return scores
    is_pandas_series = has_method(scores, "iloc") and getattr(scores, "ndim", None) == 1
    columns = None if is_pandas_series else split_table(scores)
    if not columns or list(columns) == [f"column_{index}" for index in range(len(columns))]:
        return scores
    return NamedColumns(columns) if len(columns) > 1 else next(iter(columns.values()))


def _split_quantile_columns(quantiles: Any) -> NamedColumns:
    if (columns := split_table(quantiles)) is None:
        raise ModelQualityError(
            f"Quantiles must map each level to its values, as in {{0.1: low, 0.9: high}}, "
            f"got {type(quantiles).__name__}.",
            code="expected_quantile_mapping",
        )
    return NamedColumns(columns)


def _split_id_columns(ids: Any) -> Any:
    """Return a table, a matrix, a list of tuples or a list of columns as NamedColumns, and one column unchanged."""
    if get_series_library(ids) == "polars" and has_method(ids.dtype, "to_schema"):  # A struct.
        ids = ids.struct.unnest()
    if ids is None or isinstance(ids, Column) or get_series_library(ids):
        return ids
    if columns := split_table(ids):
        return NamedColumns(columns) if len(columns) > 1 else next(iter(columns.values()))
    parts: list[Any] = []
    if isinstance(ids, np.ndarray) and ids.ndim == 2:
        parts = list(ids.T)
    elif isinstance(ids, (list, tuple)) and ids and all(isinstance(row, tuple) for row in ids):
        parts = [list(part) for part in zip_longest(*ids)]
    elif isinstance(ids, (list, tuple)) and all((count_rows(part) or 0) > 1 for part in ids):
        parts = list(ids)
    if len(parts) < 2:
        return ids
    names = [getattr(part, "name", None) for part in parts]
    if not all(isinstance(name, str) and name for name in names) or len(set(names)) < len(names):
        names = [f"row_id_{index}" for index in range(len(parts))]
    return NamedColumns(dict(zip(map(str, names), parts, strict=True)))


def count_rows(values: Any) -> int | None:
    """Return the number of rows of a column of any type, or None for a scalar."""
    if isinstance(values, Column):
        return len(values.values)
    if hasattr(values, "shape"):
        return int(values.shape[0]) if len(values.shape) else None
    return len(values) if hasattr(values, "__len__") and not isinstance(values, str | bytes) else None


def is_matrix(values: Any) -> bool:
    """Return whether a role of any type has several columns, without converting it."""
    if isinstance(values, (NamedColumns, Mapping)):
        return isinstance(values, NamedColumns) or (
            len(values) > 1 and count_rows(next(iter(values.values()))) is not None
        )
    if len(shape := getattr(values, "shape", ())) > 1:
        return len(shape) == 2 and shape[1] > 1
    if isinstance(values, Column) or not (count_rows(values) and has_method(values, "__getitem__")):
        return False
    if isinstance(values, (list, tuple)):
        return (count_rows(values[0]) or 0) > 1
    if getattr(getattr(values, "dtype", None), "kind", "O") != "O":
        return False
    first = values.iloc[0] if has_method(values, "iloc") else next(iter(values))
    first = first.as_py() if has_method(first, "as_py") else first
    return not isinstance(first, (tuple, Mapping)) and (count_rows(first) or 0) > 1


def split_table(data: Any) -> dict[str, Any] | None:
    """Return the columns of a mapping, eager frame or structured array by name. Other types give None."""
    if isinstance(data, Mapping):
        keys = data
    elif has_method(data, "collect") or has_method(data, "__dask_graph__"):
        return None
    elif has_method(data, "column_names"):
        keys = data.column_names
    else:
        field_names = getattr(getattr(data, "dtype", None), "names", None)
        keys = getattr(data, "columns", field_names)
    if keys is None:
        return None
    if len(set(map(str, keys))) < len(keys):
        duplicates = [name for name, count in Counter(map(str, keys)).items() if count > 1]
        raise ModelQualityError(
            f"More than one column is named {format_list(duplicates)}. Rename or drop the copies.",
            code="duplicate_columns",
            columns=duplicates,
        )
    return {str(key): data[key] for key in keys}


def _split_features(features: Any) -> dict[str, Any]:
    """Return the columns of a table, matrix or single column by name, without those that are named after a role."""
    if features is None:
        return {}
    table = split_table(features)
    if table is None:
        matrix = to_numpy(features, "features")
        if matrix.ndim == 1:
            return {str(getattr(features, "name", None) or "x0"): features}
        columns = [matrix[:, index] for index in range(matrix.shape[1])]
        if is_bfloat16(features):
            columns = [convert_bfloat16(column) for column in columns]
        table = {f"x{index}": column for index, column in enumerate(columns)}
    return {name: values for name, values in table.items() if name not in (*ROLES, "classes")}


def convert_bfloat16(array: Array) -> Column | Array:
    """Return the NumPy conversion of a bfloat16 feature as a column, which records the original dtype.

    An array of several columns is unchanged, as it is an error only if a check names it.
    """
    if array.shape[1:] not in ((), (1,)):
        return array
    return build_numeric_column(array.ravel().astype(np.float64), ["bfloat16"])


def _describe_input(data: Any) -> str:
    if data is None:
        return "None, as when a fixture lacks its `return`"
    if has_method(data, "collect"):
        return "a lazy frame, which needs .collect() or .collect_batches()"
    if isinstance(data, (tuple, list)):
        return f"a {type(data).__name__} of {len(data)} items (for batches, wrap it in iter())"
    return f"of type {type(data).__name__}"


def _validate_index_alignment(table: Mapping[str, Any]) -> None:
    """Reject pandas objects that would pair differently by index label, because rows pair by position."""
    columns = dict(table)
    for role in ("y_true", *_OUTPUT_ROLES):
        if isinstance(scores := table.get(role), Mapping):
            columns |= {f"{role}[{name!r}]": values for name, values in scores.items()}
    distinct_indexes: dict[str, Any] = {}
    for name, values in columns.items():
        if has_method(values, "iloc") and not any(map(values.index.equals, distinct_indexes.values())):
            distinct_indexes[name] = values.index
    if len(distinct_indexes) > 1:
        validate_indexes(distinct_indexes)
