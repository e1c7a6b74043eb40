"""The alerts that have been given, in `measurements/_alerts/<campaign>/`.

They are kept with the measurements because nothing can work out again what a person was told. Each
change adds a file with the whole state, so only the latest is read.
"""

import contextlib
import json
import time
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from burstlab.base.publish import publish
from burstlab.base.units import format_time
from burstlab.formats.versions import refuse_newer

FOLDER = Path("measurements/_alerts")
FORMAT_VERSION = 1


class Alert(BaseModel):
    model_config = ConfigDict(frozen=True)

    problem: str
    """`regression`, or the problem of a suspect or of an outage."""
    system: str
    kind: str
    """`probe`, `filesystem`, or a kind of component."""
    name: str
    group: bool = False
    """Whether `name` lists several components."""
    text: str
    seen_until: float | None
    """When the latest job or observation then known began, in epoch seconds."""
    start: float = 0.0
    """Of a regression or an outage, as last estimated."""
    ratio: float = 0.0
    """Of a regression, as it was told."""
    state: str = ""
    """Of an outage: `open` until it has been told as `over`. Empty for any other alert."""


class _Record(BaseModel):
    format_version: int
    written: str
    told: list[Alert]


def _latest(study: Path, campaign: str) -> Path | None:
    return max((study / FOLDER / campaign).glob(f"{'[0-9]' * 6}.json"), default=None)


def read_told(study: Path, campaign: str) -> tuple[list[Alert], str]:
    """The alerts given so far, and a warning if their record is damaged: then none counts."""
    if not (path := _latest(study, campaign)):
        return [], ""
    try:
        document = json.loads(path.read_bytes())
        refuse_newer(path, document["format_version"], FORMAT_VERSION)
        return _Record.model_validate(document).told, ""
    except (ValueError, KeyError, TypeError):
        return [], f"{path} is damaged, so earlier alerts are given once more"


def record_told(study: Path, campaign: str, told: Sequence[Alert]) -> None:
    latest = _latest(study, campaign)
    record = _Record(format_version=FORMAT_VERSION, written=format_time(time.time()), told=[*told])
    path = study / FOLDER / campaign / f"{int(latest.stem) + 1 if latest else 1:06d}.json"
    with contextlib.suppress(FileExistsError):  # Another command is recording the same just now.
        publish(path, record.model_dump_json(indent=1).encode())
