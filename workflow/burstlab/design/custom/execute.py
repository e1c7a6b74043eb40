"""Running a custom experiment's file, so that each mistake in it is one message with its line."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from types import ModuleType
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from burstlab.config.load import invalid_section
from burstlab.design.base import MOST_BURSTS, MOST_INSTANCES, Experiment, Site
from burstlab.design.custom.kept import TRAITS, Record
from burstlab.design.custom.source import Source
from burstlab.formats.aggregation import AGGREGATING_METHOD
from burstlab.formats.plan import HDF5, INTERFACES, KERNEL, MPI_IO, POSIX, PROBE, Instance

_STRICT = ConfigDict(revalidate_instances="always", allow_inf_nan=False)
_TYPED = TypeAdapter(tuple[Instance], config=_STRICT)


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


def _checked(instance: object, site: Site) -> Instance:
    """Return the instance with the types that a plan stores, or raise ValueError."""
    if not isinstance(instance, Instance):
        raise ValueError(f"it is a {type(instance).__name__}, not an Instance")
    try:
        (typed,) = _TYPED.validate_python((instance,))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        field = ".".join(map(str, error["loc"][1:]))
        expected = error["msg"].removeprefix("Input ")
        raise ValueError(f"`{field}` {expected}, not {error['input']!r}") from None
    for problem in _problems(typed, site):
        raise ValueError(problem)
    return typed


def _problems(instance: Instance, site: Site) -> Iterator[str]:
    """Yield each reason why the probe could not measure the instance as it is written."""
    if not (writers := instance.writers):
        yield "it has no writers"
    if instance.direction != "write" or instance.direct:
        yield "it sets `direction` or `direct`; use the settings `directions` and `direct`"
    if instance.interface not in INTERFACES:
        yield f"its interface is none of {', '.join(INTERFACES)}"
    if min(instance.size_bytes, *(writer.bytes for writer in writers), *instance.arrays) < 1:
        yield "it has a size of less than one byte"
    for field in ("transfer_bytes", "lasts_s", "compute_s", "quiet_s", "creates", "piece_bytes"):
        if getattr(instance, field) < 0:
            yield f"`{field}` is negative"
    for writer in writers:
        if min(writer.client, writer.process, writer.offset) < 0:
            yield f"{writer} has a negative number"
        if writer.client >= site.nodes:
            yield f"it needs more clients than the {site.nodes} of `clients.nodes`; see NODE_SWEEPS"
        if writer.process >= site.processes_per_node:
            limit = f"the {site.processes_per_node} of `clients.processes_per_node`"
            yield f"it needs more processes than {limit}; see PROCESS_SWEEPS"
    if len({(writer.client, writer.process) for writer in writers}) < len(writers):
        yield "two of its writers are the same process of the same client"
    if {writer.file for writer in writers} != set(range(len(instance.files))):
        yield "each file needs a writer, and each writer the number of a file, from 0"
    usable = {target.name for target in site.targets}
    for layout in instance.files:
        if unknown := set(layout.targets) - usable:
            yield f"{min(unknown)!r} is not among `site.targets`"
        if layout.stripe_bytes < 0 or (len(layout.targets) > 1 and not layout.stripe_bytes):
            yield "a file on several targets needs `stripe_bytes` above 0"
        if layout.components:
            yield "a layout's `components` can be read back, but not asked for"
        if 0 < site.most_stripes < len(layout.targets):
            yield f"a file has more stripes than the {site.most_stripes} allowed; see `site.widest`"
        if instance.interface != POSIX and not site.has_one_file_for(layout):
            yield "MPI-IO and HDF5 cannot open a file that is striped over directories"
    striped = any(len(layout.targets) > 1 for layout in instance.files)
    plain = instance.interface == POSIX and not (instance.arrays or instance.creates or striped)
    if instance.piece_bytes and not plain:
        yield "`piece_bytes` needs POSIX and unstriped files, without `arrays` or `creates`"
    if instance.interface == HDF5 and not (instance.arrays and {*instance.arrays} <= {1, 2, 4, 8}):
        yield "HDF5 needs `arrays`, each of 1, 2, 4 or 8 bytes a particle"
    for field, unit in (("arrays", sum(instance.arrays)), ("creates", instance.creates)):
        if unit and any(writer.bytes % unit for writer in writers):
            yield f"with these `{field}`, each burst should be a multiple of {unit} bytes"
    if instance.interface != POSIX and (len(instance.files) > 1 or instance.creates):
        yield "through MPI-IO and HDF5, all writers share one file"


def _checked_round(source: Source, instances: Iterator[object], site: Site) -> Iterator[Instance]:
    line: int | str = "round"
    count = bursts = 0
    for count, yielded in enumerate(instances, 1):
        frame = getattr(instances, "gi_frame", None)
        if frame and frame.f_code.co_filename == source.path:
            line = frame.f_lineno
        try:
            instance = _checked(yielded, site)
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


def _method_version(source: Source) -> int:
    """Return that of MPI-IO and HDF5 if the file names either. No site is at hand to try it on."""
    fields = (field for node in ast.walk(source.tree) for _, field in ast.iter_fields(node))
    words = {field for field in fields if isinstance(field, str)}
    return AGGREGATING_METHOD if words & {"MPI_IO", "HDF5", MPI_IO, HDF5} else 1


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
        used = {node.attr for node in ast.walk(source.tree) if isinstance(node, ast.Attribute)}
        record = Record(
            written=written,
            code=source.code,
            values=settings.model_dump(mode="json", exclude={"runs"}, warnings=False),
            default_runs=settings.runs,
            traits={trait: getattr(kind, trait) for trait in TRAITS},
            site_limits=sorted(used & {"nodes", "processes_per_node"}),
            method_version=max(settings.method_version(), _method_version(source)),
        )
    return Executed(source, settings, record)
