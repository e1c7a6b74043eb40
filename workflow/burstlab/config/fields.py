"""The kinds of value that the config holds."""

import os
from typing import Annotated, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WithJsonSchema,
)

from burstlab.base.units import parse_duration, parse_size

T = TypeVar("T")
_DESCRIBING = "BURSTLAB_DESCRIBE" in os.environ
"""Only for generating the reference: reading the docstrings would slow every command's start."""


class Section(BaseModel):
    """A mapping in the config. Each field's docstring is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=_DESCRIBING,
        coerce_numbers_to_str=True,
    )


def _size(value: object) -> int:
    return parse_size(str(value))


def _rate(value: object) -> int:
    return parse_size(str(value).strip().removesuffix("/s"))


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _not_zero(seconds: float) -> float:
    if not seconds:
        raise ValueError("should be longer than nothing")
    return seconds


def listed(value: object) -> object:
    """Let a single value stand for a list of one."""
    return [value] if isinstance(value, str | int | float) else value


def _as_text(kind: str) -> WithJsonSchema:
    return WithJsonSchema({"type": ["string", "integer"], "format": kind})


Size = Annotated[int, Field(gt=0, lt=2**63), BeforeValidator(_size), _as_text("size")]
Rate = Annotated[int, Field(gt=0, lt=2**63), BeforeValidator(_rate), _as_text("rate")]
Pause = Annotated[
    float,
    BeforeValidator(lambda value: parse_duration(str(value))),
    PlainSerializer(lambda seconds: f"{seconds:.3f}s"),
    _as_text("duration"),
]
Duration = Annotated[Pause, AfterValidator(_not_zero)]
Count = Annotated[int, Field(ge=1, le=100_000), BeforeValidator(_not_a_switch)]
Particles = Annotated[int, Field(ge=1, le=10**10), BeforeValidator(_not_a_switch)]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(listed)]
Sweep = Annotated[list[T], Field(min_length=1), BeforeValidator(listed)]
Sizes = Sweep[Size]
Counts = Sweep[Count]
Directions = Sweep[Literal["write", "read"]]
