"""The kinds of value that the config holds."""

import os
from typing import Annotated, Literal, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WithJsonSchema

from burstlab.base.units import parse_duration, parse_size

T = TypeVar("T")


class Section(pydantic.BaseModel):
    """A mapping in the config. Each field's docstring is its entry in the reference."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)
    # Only for generating the reference: reading the docstrings would slow every command's start.
    model_config["use_attribute_docstrings"] = "BURSTLAB_DESCRIBE" in os.environ


def not_a_switch(value: object) -> object:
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


_IN_BYTES = BeforeValidator(lambda size: parse_size(str(size)))
_Bytes = Annotated[int, Field(gt=0, lt=2**63), _IN_BYTES]
SizeOrZero = Annotated[int, Field(lt=2**63), _IN_BYTES, _as_text("size")]
Size = Annotated[_Bytes, _as_text("size")]
_PER_SECOND = BeforeValidator(lambda rate: str(rate).strip().removesuffix("/s"))
Rate = Annotated[_Bytes, _PER_SECOND, _as_text("rate")]
Pause = Annotated[
    float,
    BeforeValidator(lambda value: parse_duration(str(value))),
    PlainSerializer(lambda seconds: f"{seconds:.3f}s"),
    _as_text("duration"),
]
Duration = Annotated[Pause, AfterValidator(_not_zero)]
Count = Annotated[int, Field(ge=1, le=100_000), BeforeValidator(not_a_switch)]
Particles = Annotated[int, Field(ge=1, le=10**10), BeforeValidator(not_a_switch)]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(listed)]
Sweep = Annotated[list[T], Field(min_length=1), BeforeValidator(listed)]
Sizes = Sweep[Size]
Counts = Sweep[Count]
Directions = Sweep[Literal["write", "read"]]
