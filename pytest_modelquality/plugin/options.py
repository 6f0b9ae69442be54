"""The plugin's command-line options. Paths are made absolute before any fixture can change the working directory."""

import os
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest

from ..exceptions import ModelQualityError

_OPTIONS_WITH_VALUE = ("--model-quality-config", "--model-quality-report", "--model-quality-against")
_INI_NAMES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


class PluginOptions(NamedTuple):
    config_path: Path | None
    update: bool
    against: str | None
    accept: bool
    report_paths: tuple[Path, ...]
    init: bool


def to_absolute_path(config: pytest.Config, path: str) -> Path:
    """Return `path`, which is relative to the invocation directory, as an absolute path with its links kept."""
    return Path(os.path.abspath(config.invocation_params.dir / os.path.expanduser(path)))


def format_path(config: pytest.Config, path: Path) -> str:
    """Return `path` as reports show it: relative to the root directory, if it is inside it."""
    return (path.relative_to(config.rootpath) if path.is_relative_to(config.rootpath) else path).as_posix()


def read_options(config: pytest.Config) -> PluginOptions:
    option = config.option
    return PluginOptions(
        config_path=to_absolute_path(config, option.model_quality_config[0]) if option.model_quality_config else None,
        update=option.model_quality_update,
        against=option.model_quality_against,
        accept=option.model_quality_accept,
        report_paths=tuple(dict.fromkeys(to_absolute_path(config, path) for path in option.model_quality_report or ())),
        init=option.model_quality_init,
    )


def validate_options(config: pytest.Config, options: PluginOptions) -> None:
    if len(set(config.option.model_quality_config or ())) > 1:
        summary = "--model-quality-config takes one file, and is given twice. Check `addopts` too."
        raise ModelQualityError(summary, code="multiple_config_options")
    has_revision = options.against is not None
    if options.accept and not (options.update or has_revision):
        summary = "--model-quality-accept requires --model-quality-update or --model-quality-against."
        raise ModelQualityError(summary, code="accept_without_mode")
    if [options.update, has_revision, options.init].count(True) > 1:
        summary = "--model-quality-update, --model-quality-against and --model-quality-init are mutually exclusive."
        raise ModelQualityError(summary, code="conflicting_modes")
    for option, value in pairwise(config.invocation_params.args):
        if option in _OPTIONS_WITH_VALUE and _changes_root_directory(config, to_absolute_path(config, value)):
            raise ModelQualityError(
                f"pytest read {value} as a test path when it chose its root directory, which changes what is "
                f"checked. Write {option}={value}",
                code="option_value_changes_root",
                option=option,
            )


def _changes_root_directory(config: pytest.Config, option_value: Path) -> bool:
    """Return whether `option_value` affected the root directory, which pytest chooses before it loads plugins."""
    if not option_value.exists():
        return False
    working_directory = config.invocation_params.dir
    arguments = config.args if config.args_source == config.ArgsSource.ARGS else []
    test_paths = [to_absolute_path(config, argument.partition("::")[0]) for argument in arguments]
    actual_directory = _find_ini_directory([*test_paths, option_value])
    if actual_directory != _find_ini_directory(test_paths or [working_directory]):
        return True
    return actual_directory is None and not option_value.is_relative_to(working_directory)


def _find_ini_directory(paths: list[Path]) -> Path | None:
    """Return the nearest common ancestor of `paths` that has a pytest configuration file."""
    ancestor = Path(os.path.commonpath(paths))
    for directory in (ancestor, *ancestor.parents):
        if any((directory / name).is_file() for name in _INI_NAMES):
            return directory
    return None
