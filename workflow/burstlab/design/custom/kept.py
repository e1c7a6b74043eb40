"""Custom experiments as `measurements/_experiments/<name>/` keeps them.

Each file that was run is there as `<code>.py`. A numbered record says what running it gave, so
that analysis can work out the design hash without the file.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.config.fields import Count
from burstlab.design.base import Experiment, Site
from burstlab.design.custom.source import Source
from burstlab.formats.plan import Instance

FOLDER = Path("measurements/_experiments")
TRAITS = ("NODE_SWEEPS", "PROCESS_SWEEPS", "USES_SERVERS", "ONCE_A_DAY", "NOT_APPLICABLE", "ROLE")


class _StandIn(Experiment):
    model_config = ConfigDict(extra="allow")

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        raise RuntimeError("a custom experiment is laid out only after `Study.for_measuring`")


class Record(BaseModel):
    """What one version of a file made of one section of the config. By default: not yet run."""

    written: dict[str, Any]
    """The section, less `runs`."""
    code: str = ""
    values: dict[str, Any] = {}
    """Every setting but `runs`, with the defaults."""
    default_runs: Count | None = None
    traits: dict[str, bool | str | tuple[str, ...]] = {}
    """The class's TRAITS."""
    site_limits: list[str] = []
    """The keys of `clients` that the code reads from the site."""
    method_version: int = 1

    def stand_in(self, runs: int | None) -> Experiment:
        """Return the settings without their code."""
        kind: type[Experiment] = type("StandIn", (_StandIn,), {})
        for name in self.traits.keys() & TRAITS:
            setattr(kind, name, self.traits[name])
        return kind.model_construct(runs=runs or self.default_runs, **self.values)


def records(study: Path, name: str) -> dict[int, Record]:
    """Return the experiment's records by number, the latest last."""
    numbered = {}
    for path in sorted((study / FOLDER / name).glob(f"{'[0-9]' * 6}.json")):
        try:
            numbered[int(path.stem)] = Record.model_validate_json(path.read_bytes())
        except ValidationError:
            raise UserError(f"{path} is not as burstlab wrote it; restore or remove it") from None
    return numbered


def recall(study: Path, name: str, written: dict[str, Any], file: Path | None) -> Record:
    """Return the latest record of these settings, and of this code if the file can be parsed."""
    code = None
    if file and file.is_file():
        with contextlib.suppress(UserError, OSError):
            code = Source.read(file).code
    earlier = (old for old in reversed(records(study, name).values()) if old.written == written)
    return next((old for old in earlier if code in (None, old.code)), Record(written=written))


def copy_hint(study: Path, name: str) -> str:
    """Return a sentence on where the file that was last run is kept, if there is one."""
    earlier = records(study, name)
    copy = earlier and study / FOLDER / name / f"{earlier[max(earlier)].code}.py"
    return f". The file that was last run is kept as {copy}, to copy back" if copy else ""


def store(study: Path, name: str, source: Source, record: Record) -> None:
    """Store the file, and make `record` the latest. Nothing is overwritten."""
    folder = study / FOLDER / name
    if not (copy := folder / f"{record.code}.py").exists():
        with contextlib.suppress(FileExistsError):
            publish(copy, source.text.encode())
    earlier = records(study, name)
    if earlier.get(last := max(earlier, default=0)) != record:
        try:
            publish(folder / f"{last + 1:06d}.json", record.model_dump_json(indent=1).encode())
        except FileExistsError:  # Another command took the number.
            store(study, name, source, record)
