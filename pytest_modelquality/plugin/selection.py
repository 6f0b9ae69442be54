"""What the command line alone selects, without the project's `addopts`, ini settings and conftest.py files.

Under --model-quality-against, only the command line may exclude a check, since the branch controls the rest.
pytest merges all sources of options, so this module parses the command line again.
"""

import copy
import fnmatch
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from ..exceptions import ModelQualityError
from ..metrics.registry import CONFIG_NAMES
from .discovery import resolve_arguments
from .options import to_absolute_path

# Options that turn a failing comparison into exit code 0, by their `dest`.
_BYPASS_OPTIONS = {
    "model_quality_accept": "--model-quality-accept",
    "collectonly": "--collect-only",
    "setupplan": "--setup-plan",
    "setuponly": "--setup-only",
    "showfixtures": "--fixtures",
    "show_fixtures_per_test": "--fixtures-per-test",
    "cacheshow": "--cache-show",
}


class CommandLineSelection:
    def __init__(self, config: pytest.Config, parser: pytest.Parser) -> None:
        self._config = config
        arguments = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *config.invocation_params.args]
        self._options = parser.parse_known_args(arguments)

    def reject_bypass_options(self) -> None:
        """Raise if `addopts` accepts the branch's changes, runs no test, or collects only a part of a config."""
        offending_arguments = [
            flag
            for name, flag in _BYPASS_OPTIONS.items()
            if getattr(self._config.option, name, None) and not getattr(self._options, name, None)
        ]
        if getattr(self._options, "setupplan", False):  # It implies --setup-only.
            return
        for argument in self._config.args:
            path, separator, _ = argument.partition("::")
            if separator and path.endswith((".yml", ".yaml")) and argument not in self._options.file_or_dir:
                offending_arguments.append(argument)
        if offending_arguments:
            raise ModelQualityError(
                f"With --model-quality-against, {offending_arguments[0]} is allowed only on the command line. "
                "Remove it from the project's pytest settings.",
                code="bypass_option_in_settings",
                argument=offending_arguments[0],
            )

    def includes_path(self, path: Path) -> bool:
        """Return whether the command line requests the config, or the directory, at the resolved `path`."""
        options = self._options
        if options.model_quality_config:
            return self._resolve_path(options.model_quality_config[0]).is_relative_to(path)
        root = self._config.rootpath.resolve()
        arguments = [argument.resolve() for argument in resolve_arguments(self._config, options.file_or_dir)]
        for argument in arguments or [root]:
            is_ancestor_config = (
                path.name in CONFIG_NAMES
                and argument.name not in CONFIG_NAMES
                and argument.is_relative_to(path.parent)
                and path.is_relative_to(root)
            )
            if is_ancestor_config or path.is_relative_to(argument):
                intermediate_directories = [parent for parent in path.parents if argument in parent.parents]
                if not any(map(self._is_ignored, [path, *intermediate_directories])):
                    return True
        return False

    def _resolve_path(self, path: str) -> Path:
        return to_absolute_path(self._config, path).resolve()

    def _is_ignored(self, path: Path) -> bool:
        options = self._options
        overrides = dict(override.split("=", 1) for override in options.override_ini or ())
        patterns = [str(self._resolve_path(pattern)) for pattern in options.ignore_glob or ()]
        if path.name not in CONFIG_NAMES:
            patterns += [f"*/{pattern}" for pattern in shlex.split(overrides.get("norecursedirs", ""))]
        is_listed = any(self._resolve_path(ignored) == path for ignored in options.ignore or ())
        return is_listed or any(fnmatch.fnmatch(str(path), pattern) for pattern in patterns)

    def filter_items(self, items: Sequence[pytest.Item]) -> list[pytest.Item]:
        """Return the items that the command line's -k, -m and --deselect keep."""
        if any(getattr(self._options, name, False) for name in ("lf", "stepwise", "stepwise_skip")):
            return []
        # pytest's own filters run on a copy of the config that has these options and reports no deselection.
        config = copy.copy(self._config)
        vars(config).update(option=self._options, hook=SimpleNamespace(pytest_deselected=lambda items: None))
        remaining_items = list(items)
        for name in ("main", "mark"):
            plugin: Any = config.pluginmanager.get_plugin(name)
            plugin.pytest_collection_modifyitems(items=remaining_items, config=config)
        return remaining_items
