"""Find the metrics.yml files that a run covers."""

import fnmatch
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from ..exceptions import ModelQualityError
from ..metrics.registry import CONFIG_NAMES
from .options import format_path, to_absolute_path


def resolve_arguments(config: pytest.Config, arguments: Iterable[str]) -> list[Path]:
    """Return the path of each of pytest's positional arguments: a path, a node id or, with --pyargs, a module."""
    paths = []
    for argument in arguments:
        name = argument.partition("::")[0]
        with suppress(ImportError, ValueError, AttributeError):
            if config.option.pyargs and (spec := find_spec(name)) and spec.origin:
                name = spec.origin.removesuffix("__init__.py")
        paths.append(to_absolute_path(config, name))
    return paths


def find_configs(session: pytest.Session, is_explicit: bool) -> list[Path]:
    """Return the configs to run, and raise if some were expected and there are none.

    If only the ini setting enabled the plugin (`is_explicit` is False), a config runs if its directory is collected.
    """
    config = session.config
    has_arguments = config.args_source == config.ArgsSource.ARGS
    arguments = resolve_arguments(config, config.args)
    if not has_arguments and (is_explicit or config.invocation_params.dir == config.rootpath):
        search_paths = [config.rootpath]
    else:
        search_paths = [path for path in arguments if path.name not in CONFIG_NAMES]
    test_paths = [config.rootpath / path for path in config.getini("testpaths")]
    config_paths = {path for path in arguments if path.name in CONFIG_NAMES and path.is_file()}
    for search_path in search_paths:
        for directory, file_names in walk_directories(session, search_path):
            config_paths.update(_list_configs(config, directory, file_names))
        if is_explicit or search_path in test_paths:
            config_paths.update(find_ancestor_configs(config, search_path))
    if not config_paths and (is_explicit or search_paths == [config.rootpath]):
        location = "in or above the given paths, up to" if has_arguments else "under"
        raise ModelQualityError(
            f"There is no metrics.yml {location} the root directory, {config.rootpath}. "
            "Write one with pytest --model-quality-init, or name it with --model-quality-config=PATH.",
            code="config_not_found",
        )
    _validate_config_paths(config, config_paths)
    return sorted(config_paths)


def _validate_config_paths(config: pytest.Config, paths: Collection[Path]) -> None:
    for path in sorted(paths):
        if path.name == CONFIG_NAMES[0] and path.with_name(CONFIG_NAMES[1]) in paths:
            summary = f"{format_path(config, path)} and {CONFIG_NAMES[1]} would share one baseline. Merge the two."
            raise ModelQualityError(summary, code="duplicate_config", path=path)
        if len(paths) > 1 and not path.is_relative_to(config.rootpath):
            raise ModelQualityError(
                f"{path} is outside pytest's root directory, {config.rootpath}, where pytest cannot separate the "
                "fixtures of several projects. Add --rootdir=DIRECTORY with a directory that contains them all.",
                code="config_outside_root",
                path=path,
            )


def find_ancestor_configs(config: pytest.Config, path: Path) -> list[Path]:
    """Return the configs in the ancestors of `path`, from the nearest up to the root directory."""
    return [
        config_path
        for directory in path.parents
        if directory.is_relative_to(config.rootpath)
        for config_path in _list_configs(config, directory, CONFIG_NAMES)
        if config_path.is_file()
    ]


def walk_directories(session: pytest.Session, start_directory: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each directory that pytest would enter, with its file names."""
    visited_paths = set()
    for directory_name, child_names, file_names in os.walk(start_directory, followlinks=True):
        if (real_path := os.path.realpath(directory_name)) in visited_paths:
            child_names.clear()
            continue
        visited_paths.add(real_path)
        directory = Path(directory_name)
        child_names[:] = sorted(name for name in child_names if not _is_directory_ignored(session, directory / name))
        yield directory, file_names


def _is_directory_ignored(session: pytest.Session, directory: Path) -> bool:
    hooks = session.gethookproxy(directory.parent)
    return bool(hooks.pytest_ignore_collect(collection_path=directory, config=session.config))


def _list_configs(config: pytest.Config, directory: Path, file_names: Collection[str]) -> list[Path]:
    paths = [directory / name for name in CONFIG_NAMES if name in file_names]
    return [path for path in paths if not _is_config_ignored(config, path)]


def _is_config_ignored(config: pytest.Config, path: Path) -> bool:
    """Apply only --ignore and --ignore-glob: a conftest.py that ignores all but Python files must disable no check."""
    ignored_paths = [to_absolute_path(config, name) for name in config.option.ignore or ()]
    patterns = [str(to_absolute_path(config, pattern)) for pattern in config.option.ignore_glob or ()]
    return path in ignored_paths or any(fnmatch.fnmatch(str(path), pattern) for pattern in patterns)
