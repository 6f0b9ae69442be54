"""Stop a worse model from being merged, and say why it is worse.

pytest imports this package in every run, so its names load on first use. They are not `lazy import`s, which cache:
after an in-process pytester run has unloaded the submodules, `metric` would register into a discarded registry.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["ModelQualityError", "Predictions", "Report", "evaluate", "metric"]

if TYPE_CHECKING:
    from .api import Report, evaluate
    from .data.predictions import Predictions
    from .exceptions import ModelQualityError
    from .metrics.custom import metric
else:
    _MODULE_NAMES = frozendict(
        ModelQualityError=".exceptions",
        Predictions=".data.predictions",
        Report=".api",
        evaluate=".api",
        metric=".metrics.custom",
    )

    def __getattr__(name):
        if name not in _MODULE_NAMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULE_NAMES[name], __name__), name)
