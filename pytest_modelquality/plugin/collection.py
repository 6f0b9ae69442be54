"""Collect checks as ordinary test items.

Each config becomes a generated module with one function per check, and one class per model under `models`.
pytest's own collection then expands parametrized fixtures, and marks, -k, --lf and JUnit work as for any test.
"""

from collections.abc import Callable, Generator, Iterable, Mapping
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import Any, override

import pytest

from ..application.project import Project
from ..application.revision_comparison import requires_same_rows
from ..config.model_config import ModelConfig
from ..model_id import ModelId
from ..results import encode_record
from .discovery import resolve_arguments
from .fixture_lookup import FixtureLocator
from .items import ITEM_KEY, TRANSPORT_KEY, CollectionSummary, ItemKey, ItemKind
from .options import PluginOptions
lazy from .selection import CommandLineSelection


class ConfigFile(pytest.Module):
    """The node of a metrics.yml. Its parent is the node of the fixture's directory."""

    generated_module: ModuleType

    @override
    def _getobj(self) -> ModuleType:
        return self.generated_module

    @property
    @override
    def ihook(self) -> Any:
        """Return the hooks of the fixture's conftest.py, which may be below the config's directory."""
        return self.session.gethookproxy((self.parent or self).path)


class CheckCollector:
    """A plugin that adds the items of each project to the session."""

    def __init__(
        self,
        config: pytest.Config,
        options: PluginOptions,
        projects: Mapping[str, Project],
        locator: FixtureLocator,
        selection: CommandLineSelection | None,
    ) -> None:
        self.summary = CollectionSummary()
        self._options, self._projects, self._locator, self._selection = options, projects, locator, selection
        self._argument_paths = set(resolve_arguments(config, config.args))
        self._nodes_by_path: dict[Path, list[ConfigFile]] = {}
        self._keys: list[ItemKey] = []
        self._unfiltered_items: list[pytest.Item] = []

    def pytest_ignore_collect(self) -> bool | None:
        return self._options.init or None

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(self, file_path: Path) -> Generator[None, list[Any], list[Any]]:
        """Pass a config among the arguments through pytest's own search, so that `metrics.yml::mae` selects."""
        nodes = yield
        if file_path in self._argument_paths:
            for project in self._projects.values():
                if project.config.path == file_path:
                    return self._get_nodes(project)
        return nodes

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> Generator[None, Any, Any]:
        items = yield
        if not (items and collector.getparent(ConfigFile) and hasattr(obj, "item_key")):
            return items
        # The function requests the model's fixture so that its parameters are expanded. But only the first check to
        # run should set up that fixture and its dependencies, so each item gets the fixtures of one without it.
        key: ItemKey = obj.item_key
        function = _create_function(key, is_method=isinstance(collector, pytest.Class))
        fixture_names = pytest.Function.from_parent(collector, name=name, callobj=function).fixturenames
        for item in items:
            item.fixturenames = fixture_names
            item.location = (key.config_display_path, None if obj.line is None else obj.line - 1, "")
            has_parameter = item.name != name and key.kind is not ItemKind.NOT_LOOSENED
            model_id = ModelId(key.model_id.name, item.callspec.id if has_parameter else None)
            item.stash[ITEM_KEY] = key._replace(model_id=model_id)
            self._keys.append(item.stash[ITEM_KEY])
        return items

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> Generator[None]:
        if self._options.init:
            items.clear()
        for project in self._projects.values():
            if project.config.path not in self._argument_paths:
                items += [item for node in self._get_nodes(project) for item in session.genitems(node)]
        self._unfiltered_items = [item for item in items if ITEM_KEY in item.stash]
        return (yield)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        selected_keys = {item.nodeid: item.stash[ITEM_KEY] for item in session.items if ITEM_KEY in item.stash}
        requested_items = self._selection.filter_items(self._unfiltered_items) if self._selection else []
        suppressed_keys = {
            item.nodeid: item.stash[ITEM_KEY] for item in requested_items if item.nodeid not in selected_keys
        }
        self.summary = CollectionSummary(tuple(self._keys), tuple(selected_keys.values()), suppressed_keys)
        if (worker_output := getattr(session.config, "workeroutput", None)) is not None:
            worker_output[TRANSPORT_KEY] = encode_record(self.summary)

    def find_uncollected_models(self) -> list[str]:
        """Return the models that have no items although no argument excluded them, which another plugin can cause."""
        collected_models = {(key.config_display_path, key.model_id.name) for key in self.summary.keys}
        return [
            f"{config_display_path}::{model.name}"
            for config_display_path, project in self._projects.items()
            for model in project.config.models
            if (config_display_path, model.name) not in collected_models
            and project.config.path not in self._argument_paths
        ]

    def _get_nodes(self, project: Project) -> list[ConfigFile]:
        if project.config.path not in self._nodes_by_path:
            self._nodes_by_path[project.config.path] = self._create_nodes(project)
        return self._nodes_by_path[project.config.path]

    def _create_nodes(self, project: Project) -> list[ConfigFile]:
        """Create one node for each group of consecutive models whose fixtures share a directory."""
        config, nodes = project.config, []
        for directory, models in groupby(
            config.models, lambda model: self._locator.find_model_directory(model, config.path)
        ):
            node = ConfigFile.from_parent(self._locator.load_node(directory), path=config.path)
            node.generated_module = self._create_module(project, models)
            nodes.append(node)
        if project.comparison and not self._options.accept:
            name = ItemKind.NOT_LOOSENED.value
            while any(model.name == name for model in config.models):
                name += "_"
            setattr(
                nodes[-1].generated_module, name, _create_function(ItemKey(ItemKind.NOT_LOOSENED, config.display_path))
            )
        return nodes

    def _create_module(self, project: Project, models: Iterable[ModelConfig]) -> ModuleType:
        config = project.config
        module = ModuleType(__name__)  # The functions' `__module__`, or pytest may skip them as imported.
        module.__file__ = str(config.path)
        for model in models:
            uses_fixture = model.enabled and not model.file and self._locator.find_model_fixture(model, config.path)
            functions = {}
            for kind, name, line in self._list_items(project, model):
                key = ItemKey(kind, config.display_path, ModelId(model.name), name)
                function = _create_function(key, line, is_method=config.has_named_models)
                functions[name] = pytest.mark.usefixtures(model.fixture)(function) if uses_fixture else function
            if config.has_named_models:
                setattr(module, model.name, type(model.name, (), {"__test__": True, **functions}))
            else:
                vars(module).update(functions)
        return module

    def _list_items(self, project: Project, model: ModelConfig) -> list[tuple[ItemKind, str, int | None]]:
        """Return the kind, name and config line of each of the model's items."""
        if self._options.init:
            return [(ItemKind.INIT, ItemKind.INIT.value, None)]
        items = [(ItemKind.CHECK, check.id, check.line) for check in model.checks]
        if requires_same_rows(project, model, self._options.accept):
            items.append((ItemKind.SAME_ROWS, ItemKind.SAME_ROWS.value, None))
        return items


def _create_function(key: ItemKey, line: int | None = None, is_method: bool = False) -> Callable[..., None]:
    """Return a test function that calls the `_model_quality_outcome` fixture's value. `ItemRunner` provides it."""

    def report_outcome(_model_quality_outcome: Callable[[], None]) -> None:
        _model_quality_outcome()

    def report_outcome_as_method(self: object, _model_quality_outcome: Callable[[], None]) -> None:
        _model_quality_outcome()

    function: Callable[..., None] = pytest.mark.model_quality(report_outcome_as_method if is_method else report_outcome)
    vars(function).update(__test__=True, item_key=key, line=line)
    return function
