"""Reason codes. Lower layers return them, and `reporting` formats them as text."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Reason(NamedTuple):
    """A stable `code`, such as "constant_column", with the values that its message reports."""

    code: str
    parameters: Mapping[str, Any] = frozendict()
