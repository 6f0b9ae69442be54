"""The identity of the plugin's test items, and the data that their reports carry to the controller."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple

import pytest

from ..application.project import ModelRecord
from ..model_id import ModelId

# The name of the plugin's entry in a test report's attributes and in xdist's `workerinput` and `workeroutput`.
TRANSPORT_KEY = "model_quality"


class ItemKind(StrEnum):
    """What an item verifies. For all but CHECK, the value is also the item's name."""

    CHECK = auto()  # A check that the config declares.
    INIT = auto()  # That the predictions can be evaluated, for --model-quality-init.
    SAME_ROWS = auto()  # That a model's evaluation rows are those of the revision.
    NOT_LOOSENED = auto()  # That a config is at least as strict as at the revision.


class QualifiedModelId(NamedTuple):
    """The identity of a model among all configs of a run."""

    config_display_path: str
    model_id: ModelId


class ItemKey(NamedTuple):
    kind: ItemKind
    config_display_path: str
    model_id: ModelId = ModelId("")  # Empty for NOT_LOOSENED, which belongs to the config.
    check_id: str = ""  # The `id` of the item's `CheckResult`.

    @property
    def qualified_id(self) -> QualifiedModelId:
        return QualifiedModelId(self.config_display_path, self.model_id)


ITEM_KEY = pytest.StashKey[ItemKey]()


class ItemPayload(NamedTuple):
    """What a test report carries, as JSON."""

    key: ItemKey
    record: ModelRecord | None = None  # Each process sends a model's record only once.
    loosenings: tuple[str, ...] = ()  # The messages of a failed NOT_LOOSENED item.


# The payloads that this process has encoded, by their JSON. Decoding them would import msgspec in every run.
LOCAL_PAYLOADS = pytest.StashKey[dict[str, ItemPayload]]()


class CollectionSummary(NamedTuple):
    """The plugin's items. An xdist worker sends this to the controller, which collects nothing itself."""

    keys: tuple[ItemKey, ...] = ()  # All collected items, selected or not.
    selected_keys: tuple[ItemKey, ...] = ()
    # The items that the command line selects and the project's settings deselect, by node id.
    suppressed_keys: Mapping[str, ItemKey] = frozendict()
