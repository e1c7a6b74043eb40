"""Running a custom experiment's file, so that each mistake in it is one message with its line."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from burstlab.config.load import invalid_section
from burstlab.design.base import Experiment, Site
from burstlab.design.custom.instances import checked
from burstlab.design.custom.kept import TRAITS, Record
from burstlab.design.custom.source import Source
from burstlab.design.length import MOST_BURSTS, MOST_INSTANCES
from burstlab.formats.plan import KERNEL, PROBE, Instance


@dataclass(frozen=True)
class Executed:
    source: Source
    settings: Experiment
    record: Record


def _settings_class(source: Source) -> type[Experiment]:
    module = ModuleType(f"burstlab_custom_{source.code}")
    module.__file__ = source.path
    sys.modules[module.__name__] = module  # Where pydantic and dataclasses look up annotations.
    with source.blamed():
        exec(compile(source.tree, source.path, "exec"), vars(module))
    kind = getattr(module, "Settings", None)
    if not (isinstance(kind, type) and issubclass(kind, Experiment)):
        raise source.mistake("Settings", "the file needs a `class Settings(Experiment)`")
    if kind.round is Experiment.round:
        raise source.mistake("Settings", "`Settings` needs a method `round`")
    if kind.ROLE not in (PROBE, KERNEL):
        raise source.mistake("ROLE", f"ROLE should be {PROBE!r} or {KERNEL!r}")
    for trait in ("NODE_SWEEPS", "PROCESS_SWEEPS", "NOT_APPLICABLE"):
        names = getattr(kind, trait)
        if not isinstance(names, tuple | list) or {*map(str, names)} - kind.model_fields.keys():
            problem = f'{trait} should name settings, like ("clients",), and is {names!r}'
            raise source.mistake(trait, problem)
    return kind


def _checked_round(source: Source, instances: Iterator[object], site: Site) -> Iterator[Instance]:
    line: int | str = "round"
    count = bursts = 0
    for count, yielded in enumerate(instances, 1):
        frame = getattr(instances, "gi_frame", None)
        if frame and frame.f_code.co_filename == source.path:
            line = frame.f_lineno
        try:
            instance = checked(yielded, site)
        except ValueError as error:
            raise source.mistake(line, f"this instance cannot be measured: {error}") from None
        if count > MOST_INSTANCES or (bursts := bursts + len(instance.writers)) > MOST_BURSTS:
            limits = f"{MOST_INSTANCES:,} instances and {MOST_BURSTS:,} bursts"
            raise source.mistake(line, f"`round` goes beyond the limit of {limits}")
        yield instance
    if not count:
        raise source.mistake(line, "`round` yields no instance; to skip a site, use `obstacle`")


def _guarded(source: Source, kind: type[Experiment]) -> type[Experiment]:
    """Return a subclass whose methods blame the file for what they raise or return."""

    class Settings(kind):  # type: ignore[valid-type, misc]
        @source.blamed("obstacle")
        def obstacle(self, site: Site) -> str:
            return str(super().obstacle(site) or "")

        @source.blamed("part_for")
        def part_for(self, site: Site, run: int) -> Site:
            if not isinstance(part := super().part_for(site, run), Site):
                raise TypeError("`part_for` should return a Site")
            return part

        @source.blamed("round")
        def round(self, site: Site, random: Random) -> Iterator[Instance]:
            return iter([*_checked_round(source, iter(super().round(site, random)), site)])

    return Settings


def _values(setting: object) -> list[object]:
    return setting if isinstance(setting, list) else [setting]


def execute(source: Source, config: Path, name: str, written: dict[str, Any]) -> Executed:
    """Run the file, and give its `Settings` the config's section `written`, which has no `runs`."""
    kind = _settings_class(source)
    # pydantic takes a default as it stands, and would leave "4MiB" a text.
    defaults = {
        key: field.default
        for key, field in kind.model_fields.items()
        if any(isinstance(value, str) for value in _values(field.default))
    }
    with source.blamed("Settings"):
        try:
            settings = _guarded(source, kind).model_validate(defaults | written)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            if error["loc"] and (key := str(error["loc"][0])) in defaults.keys() - written.keys():
                problem = f"the default of `{key}`: {error['msg'].removeprefix('Value error, ')}"
                raise source.mistake(key, problem) from None
            raise invalid_section(config, ("experiments", name), invalid, kind) from None
        for key in (*kind.NODE_SWEEPS, *kind.PROCESS_SWEEPS):
            if not all(isinstance(count, int) for count in _values(getattr(settings, key) or 1)):
                raise source.mistake(key, f"`{key}` should be a Count or Counts")
        record = Record(
            written=written,
            code=source.code,
            values=settings.model_dump(mode="json", exclude={"runs"}, warnings=False),
            default_runs=settings.runs,
            traits={trait: getattr(kind, trait) for trait in TRAITS},
            site_limits=sorted(source.attributes() & {"nodes", "processes_per_node"}),
        )
    return Executed(source, settings, record)
