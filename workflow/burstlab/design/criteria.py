"""What a contract requires: the entries under `acceptance`."""

import re
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    WithJsonSchema,
    model_validator,
)

from burstlab.base.units import parse_duration, rate_unit
from burstlab.config.fields import Section, Text
from burstlab.design.workload import SETTING_KEYS
from burstlab.formats.plan import METADATA_OPERATIONS
from burstlab.formats.setting_names import parts_of, plain_value

_NUMBER = r"([1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+(?:\.\d+)?(?:[eE]\+?\d{1,2})?)\s*"
_BANDWIDTH = re.compile(_NUMBER + r"(?:(?:([kKMGTP])(i?))?B\s*(?:/\s*s(?:ec)?|ps)?)?")
_RATE = re.compile(_NUMBER + r"([kKM]?)\s*(?:/\s*s|IOPS|iops)?")
_LEAST_BARE_BYTES = 10**7
"""A smaller number without a unit was more likely meant as MB/s or GB/s."""
_REQUIREMENTS = ("bandwidth", "rate", "targets_within")


def _number(text: str) -> Decimal:
    return Decimal(re.sub("[,_ ]", "", text))


def _bandwidth(value: object) -> int:
    match = _BANDWIDTH.fullmatch(str(value).strip())
    lacks_unit = match and "B" not in match[0] and _number(match[1]) < _LEAST_BARE_BYTES
    # 1,500 GB/s is 1.5 in half of the world.
    if not match or lacks_unit or ("," in match[1] and match[2]):
        raise ValueError(
            f"{value!r} is not a bandwidth in bytes; write it like 500GB/s (10^9 bytes a second) "
            "or 1.5GiB/s (2^30), with a capital B and no comma"
        )
    return int(_number(match[1]) * rate_unit(f"{match[2] or ''}{match[3] or ''}B"))


def _with_unit(bytes_per_s: int) -> str:
    power = max(n for n in range(6) if bytes_per_s % 1000**n == 0)
    return f"{bytes_per_s // 1000**power}{' kMGTP'[power].strip()}B/s"


def _rate(value: object) -> float:
    match = _RATE.fullmatch(str(value).strip())
    if (
        not match
        or ("," in match[1] and match[2])
        or re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", match[0])
    ):
        raise ValueError(f"{value!r} is not a plain number a second; write it like 100000 or 100k")
    return float(_number(match[1]) * {"": 1, "K": 10**3, "M": 10**6}[match[2].upper()])


def _seconds(value: object) -> float:
    return parse_duration(str(value))


def _share(value: object) -> float:
    match = re.fullmatch(r"(\d*\.?\d+)\s*(%?)", str(value).strip())
    if not match or not 0 < (share := float(Decimal(match[1]) / (100 if match[2] else 1))) < 1:
        raise ValueError(f"{value!r} is not a share; write it like 10% or 0.1")
    return share


def _as_mapping(value: object) -> object:
    if isinstance(value, dict):
        return {
            key: str(own).lower() if isinstance(own, bool) else own for key, own in value.items()
        }
    return parts_of(value) if isinstance(value, str) else value


def _plain_values(setting: dict[str, str]) -> dict[str, str]:
    return {key: plain_value(key, value) for key, value in setting.items()}


_IN_SECONDS = PlainSerializer(lambda seconds: f"{seconds:.10g}s", when_used="json")
_WITH_UNIT = PlainSerializer(_with_unit, when_used="json")
_AS_TEXT = WithJsonSchema({"type": ["string", "number"]})


class Criterion(Section):
    """One requirement of a contract. `acceptance` is a list of these, each with one of `bandwidth`,
    `rate` and `targets_within`."""

    workload: Text | None = None
    """One under `workloads`, or an imported one. `targets_within` needs none."""
    operation: Text | None = None
    """It may be left out if the workload has only one."""
    setting: Annotated[
        dict[str, str], BeforeValidator(_as_mapping), AfterValidator(_plain_values)
    ] = {}
    """Such as `{transfer_size: 1MiB}`. The best of the settings that fit it counts."""
    bandwidth: (
        Annotated[int, Field(gt=0, lt=2**63), BeforeValidator(_bandwidth), _WITH_UNIT, _AS_TEXT]
        | None
    ) = None
    """The least for all processes together. Here GB/s is 10^9 bytes a second, and GiB/s is 2^30."""
    rate: Annotated[float, Field(gt=0), BeforeValidator(_rate), _AS_TEXT] | None = None
    """The fewest operations a second, for all processes together."""
    targets_within: Annotated[float, BeforeValidator(_share), _AS_TEXT] | None = None
    """How far the slowest target may be below the fastest, such as `10%`."""
    lasting: (
        Annotated[float, Field(gt=0), BeforeValidator(_seconds), _IN_SECONDS, _AS_TEXT] | None
    ) = None
    """How long each run has to have kept up the `bandwidth` or the `rate`, such as `5m`."""

    @model_validator(mode="before")
    @classmethod
    def _with_its_setting(cls, given: Any) -> Any:
        """Let a setting's keys stand beside the others."""
        if not isinstance(given, dict) or "setting" in given:
            return given
        setting = {key: value for key, value in given.items() if key in SETTING_KEYS}
        return {key: value for key, value in given.items() if key not in setting} | {
            "setting": setting
        }

    @model_validator(mode="after")
    def _requires_one_thing(self) -> Self:
        if sum(getattr(self, key) is not None for key in _REQUIREMENTS) != 1:
            raise ValueError("a criterion has one of `bandwidth`, `rate` and `targets_within`")
        if not (self.workload or self.targets_within):
            raise ValueError("the criterion names no workload; add `workload`")
        if self.lasting and self.targets_within:
            raise ValueError("`lasting` goes with a `bandwidth` or a `rate`")
        if self.bandwidth and self.operation in METADATA_OPERATIONS:
            raise ValueError(f"{self.operation} has a `rate`, and no `bandwidth`")
        return self
