"""The identity of a model in reports and baselines."""

from typing import NamedTuple, Self


class ModelId(NamedTuple):
    """A model's name in metrics.yml and, if its fixture is parametrized, pytest's id of the parameter."""

    name: str
    parameter_id: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse the stored form, `name` or `name[parameter_id]`. A name never contains a bracket."""
        name, bracket, parameter_id = text.partition("[")
        return cls(name, parameter_id.removesuffix("]") if bracket else None)

    def __str__(self) -> str:
        return self.name if self.parameter_id is None else f"{self.name}[{self.parameter_id}]"
