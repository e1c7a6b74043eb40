"""Running a custom experiment's file, so that each mistake in it is one message with its line."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from types import ModuleType
from typing import Any, cast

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
        raise source.mistake(source.line_of(""), "the file needs a `class Settings(Experiment)`")
    if kind.round is Experiment.round:
        raise source.mistake(source.line_of(""), "`Settings` needs a method `round`")
    if kind.ROLE not in (PROBE, KERNEL):
        raise source.mistake(source.line_of("ROLE"), f"ROLE should be {PROBE!r} or {KERNEL!r}")
    for trait in ("NODE_SWEEPS", "PROCESS_SWEEPS", "NOT_APPLICABLE"):
        names = getattr(kind, trait)
        if not isinstance(names, tuple | list) or any(
            str(n) not in kind.model_fields for n in names
        ):
            problem = f'{trait} should name settings, like ("clients",), and is {names!r}'
            raise source.mistake(source.line_of(trait), problem)
    return kind


def _checked_round(source: Source, instances: Iterator[object], site: Site) -> Iterator[Instance]:
    line = source.line_of("round")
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
    lines = {name: source.line_of(name) for name in ("obstacle", "part_for", "round")}

    def obstacle(self: Experiment, site: Site) -> str:
        with source.blamed(lines["obstacle"]):
            return str(kind.obstacle(self, site) or "")

    def part_for(self: Experiment, site: Site, run: int) -> Site:
        with source.blamed(lines["part_for"]):
            if not isinstance(part := kind.part_for(self, site, run), Site):
                raise TypeError("`part_for` should return a Site")
            return part

    def round(self: Experiment, site: Site, random: Random) -> Iterator[Instance]:
        with source.blamed(lines["round"]):
            return iter([*_checked_round(source, iter(kind.round(self, site, random)), site)])

    methods = {"obstacle": obstacle, "part_for": part_for, "round": round}
    return cast(type[Experiment], type("Settings", (kind,), methods))


def _is_text(default: object) -> bool:
    return any(isinstance(v, str) for v in (default if isinstance(default, list) else [default]))


def execute(source: Source, config: Path, name: str, written: dict[str, Any]) -> Executed:
    """Run the file, and give its `Settings` the config's section `written`, which has no `runs`."""
    kind = _settings_class(source)
    # pydantic takes a default as it stands, and would leave "4MiB" a text.
    defaults = {
        k: field.default for k, field in kind.model_fields.items() if _is_text(field.default)
    }
    with source.blamed(source.line_of("")):
        try:
            settings = _guarded(source, kind).model_validate(defaults | written)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            if error["loc"] and (key := str(error["loc"][0])) in defaults.keys() - written.keys():
                problem = f"the default of `{key}`: {error['msg'].removeprefix('Value error, ')}"
                raise source.mistake(source.line_of(key), problem) from None
            raise invalid_section(config, ("experiments", name), invalid, kind) from None
        for key in (*kind.NODE_SWEEPS, *kind.PROCESS_SWEEPS):
            value = getattr(settings, key)
            if not all(
                isinstance(n, int) for n in (value if type(value) is list else [value or 1])
            ):
                raise source.mistake(source.line_of(key), f"`{key}` should be a Count or Counts")
        record = Record(
            written=written,
            code=source.code,
            values=settings.model_dump(mode="json", exclude={"runs"}, warnings=False),
            default_runs=settings.runs,
            traits={trait: getattr(kind, trait) for trait in TRAITS},
            site_limits=[
                key for key in ("nodes", "processes_per_node") if source.reads_attribute(key)
            ],
        )
    return Executed(source, settings, record)
