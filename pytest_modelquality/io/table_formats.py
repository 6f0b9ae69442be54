"""Rejection of directories whose data files are not the table's current rows."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from ..exceptions import ModelQualityError

_MARKER_PATHS = {
    "Delta": ("_delta_log",),
    "Hudi": (".hoodie",),
    "Spark streaming": ("_spark_metadata",),
    "Paimon": ("snapshot", "manifest", "schema/schema-0"),
}
_ICEBERG_METADATA = re.compile(r"v?[0-9]+(?:[-.].*)?\.metadata\.json(?:\.gz)?|version-hint\.text")
_STAGING_DIRECTORY = "_temporary"


def validate_parent_directories(paths: Collection[Path], format_path: Callable[[Path], str]) -> None:
    """Raise if an ancestor of `paths` is a versioned table or the output of an unfinished job."""
    parent_names = dict.fromkeys(os.path.dirname(path) for path in paths)
    parent_names |= dict.fromkeys(os.path.dirname(os.path.realpath(path)) for path in paths if os.path.islink(path))
    parents = dict.fromkeys(
        Path(resolve(name)) for name in parent_names for resolve in (os.path.abspath, os.path.realpath)
    )
    for directory in dict.fromkeys(ancestor for parent in parents for ancestor in (parent, *parent.parents)):
        if table_format := _detect_table_format(directory):
            raise ModelQualityError(
                f"{format_path(directory)} is a versioned table ({table_format}), whose files also contain "
                "replaced or uncommitted rows. Export the table first.",
                code="versioned_table",
                directory=format_path(directory),
                table_format=table_format,
            )
    for parent in parents:
        for directory in (parent, *parent.parents):
            if os.path.isdir(directory / _STAGING_DIRECTORY):
                raise ModelQualityError(
                    f"{format_path(directory)} contains {_STAGING_DIRECTORY}, "
                    "so the job that writes it has not finished.",
                    code="unfinished_output",
                    directory=format_path(directory),
                )
            # The output directory is above the partition directories (region=north) and the staging directory.
            if "=" not in directory.name and _STAGING_DIRECTORY not in directory.parts:
                break


def _detect_table_format(directory: Path) -> str | None:
    for table_format, markers in _MARKER_PATHS.items():
        if all(os.path.exists(directory / marker) for marker in markers):
            return table_format
    with suppress(OSError):
        if any(map(_ICEBERG_METADATA.fullmatch, os.listdir(directory / "metadata"))):
            return "Iceberg"
    return None
