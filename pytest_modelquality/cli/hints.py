"""Settings and errors in terms of the command's options."""

from collections.abc import Mapping
from typing import Any
lazy import shlex

from ..exceptions import ModelQualityError
from ..io.column_selection import format_column_names
from ..io.role_names import propose_roles
from .arguments import format_option


def describe_as_options(settings: Mapping[str, Any]) -> str:
    values = {**settings.get("columns", {}), **{key: value for key, value in settings.items() if key != "columns"}}
    if quantiles := values.get("y_quantiles"):
        values["y_quantiles"] = ",".join(f"{level}={name}" for level, name in quantiles.items())
    return " ".join(f"{format_option(key)}={shlex.quote(value)}" for key, value in values.items())


def reword_for_options(error: ModelQualityError) -> ModelQualityError:
    """Return `error`, or for a missing role or class one that shows the options to add."""
    if error.code == "positive_class_required":
        options = " or ".join(
            describe_as_options({"positive": label}) for label in error.parameters["class_labels"][:3]
        )
        summary = f"{error.parameters['required_by']} needs to know which class is the positive one."
        return ModelQualityError(summary, details=f"Add {options}", code=error.code)
    if error.code == "missing_role" and error.parameters.get("role") == "query_id":
        summary = "Ranking metrics need the column of the query or user whose rows are ranked together."
        return ModelQualityError(summary, details=f"Add {describe_as_options({'query_id': 'COLUMN'})}", code=error.code)
    if error.code == "missing_header" or (error.code == "missing_column" and error.parameters["column"][:2] == "y_"):
        column_names = error.parameters["columns"]
        roles = propose_roles(column_names, {})
        roles = {"y_true": "COLUMN"} | ({} if "y_score" in roles else {"y_pred": "COLUMN"}) | roles
        return ModelQualityError(
            f"It is not evident which columns of {error.parameters['file']} hold the targets and the predictions.",
            details=f"Its columns are {format_column_names(column_names)}. Name the two, or for scores --y-score:\n"
            f"  {describe_as_options(roles)}",
            code=error.code,
        )
    return error
