"""The exception that is raised for all invalid input."""

from importlib.util import find_spec
from typing import Any, override


class ModelQualityError(ValueError):
    """Input that cannot be evaluated.

    Attributes:
        summary: One line that may be posted in public.
        details: Further lines, which may show the values of single rows.
        code: A stable identifier of the kind of error, such as "length_mismatch".
        parameters: The values that the message reports, by name.
    """

    def __init__(self, summary: str, /, *, details: str = "", code: str = "", **parameters: Any) -> None:
        super().__init__(summary)
        self.summary, self.details, self.code, self.parameters = summary, details, code, parameters

    @override
    def __str__(self) -> str:
        return f"{self.summary}\n{self.details}" if self.details else self.summary

    def with_context(self, prefix: str) -> ModelQualityError:
        """Return an error with the same code and details, whose summary starts with `prefix`."""
        return ModelQualityError(prefix + self.summary, details=self.details, code=self.code, **self.parameters)


class InputModifiedError(ModelQualityError):
    """The caller's arrays were modified after they were evaluated."""


def require_extra(extra: str, feature: str, *modules: str) -> None:
    """Raise an error that names the optional dependency group `extra`, unless all `modules` are installed."""
    if missing_modules := [module for module in modules if find_spec(module) is None]:
        raise ModelQualityError(
            f"{feature} needs {' and '.join(missing_modules)}. "
            f'Install the extra: pip install "pytest-modelquality[{extra}]"',
            code="missing_extra",
            extra=extra,
        )
