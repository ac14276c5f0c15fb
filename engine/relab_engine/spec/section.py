"""What all tables of the spec have in common."""

from collections.abc import Callable
from enum import Enum
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

_Item = TypeVar("_Item")


class Holds(Enum):
    """What a key's text stands for, which tells a form what to offer."""

    PATH = "path"
    COLUMN = "column"


def _listed(value: object) -> object:
    return value if isinstance(value, list | dict) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    folded = [value.casefold() if isinstance(value, str) else value for value in values]
    for place, value in enumerate(folded):
        if value in folded[:place]:
            raise ValueError(f"{values[place]!r} is listed twice")
    return values


Several = Annotated[list[_Item], BeforeValidator(_listed), AfterValidator(_distinct)]
RARE = "rare"
Rare = Annotated[_Item, RARE]  # forms fold such a key away while it has its default
Text = Annotated[str, Field(min_length=1, pattern="^[^\x00]*$")]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """A copy with every path changed, in nested tables too."""

        def changed(value: Any, is_path: bool) -> Any:
            if isinstance(value, Section):
                return value.with_paths(change)
            if isinstance(value, dict):
                return {name: changed(item, is_path) for name, item in value.items()}
            if isinstance(value, list):
                return [changed(item, is_path) for item in value]
            return change(value) if is_path and value is not None else value

        copy = self.model_copy()
        for name, field in type(self).model_fields.items():
            copy.__dict__[name] = changed(getattr(self, name), Holds.PATH in field.metadata)
        return copy
