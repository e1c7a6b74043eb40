"""A study: its folder, its config, and the designs and runs that the config asks for."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from burstlab.base.errors import UserError, as_user_error
from burstlab.base.spans import Span
from burstlab.config import notes
from burstlab.config.load import place_of
from burstlab.config.model import check_campaign
from burstlab.design import naming
from burstlab.design.application import Launched
from burstlab.design.base import (
    MOST_BURSTS,
    MOST_INSTANCES,
    Adapting,
    Experiment,
    Measurable,
    cut_to,
)
from burstlab.design.custom import kept, listing
from burstlab.design.custom.execute import Executed, execute
from burstlab.design.custom.source import Source
from burstlab.design.registry import Config
from burstlab.design.workload import Workload
from burstlab.formats import decisions
from burstlab.formats.decisions import Decision, Policy, Stop
from burstlab.formats.plan import IMPORTED, MOST_RUNS, SYNTHETIC, RunKey, run_of
from burstlab.machine.filesystems.hung import unless_hung

_ESTIMATES = {"duration", "output_size", "launcher"}
"""Settings that change how a run is planned and started, and not what it measures."""


@dataclass(frozen=True)
class Design:
    """An experiment as configured, with its sweeps cut to the clients there are."""

    name: str
    settings: Measurable
    runs: int
    rounds: int
    hash: str
    source: Source | None = None
    """The file of a custom experiment that has been run."""
    earlier: tuple[str, ...] = ()
    """Its hashes under earlier methods. Those runs are analysed, and never measured again."""

    @property
    def directions(self) -> list[str]:
        """Of its bursts; none for a workload."""
        return list(self.settings.directions) if isinstance(self.settings, Experiment) else []

    @property
    def policy(self) -> Policy | None:
        return self.settings.policy() if isinstance(self.settings, Adapting) else None


@dataclass(frozen=True)
class Study:
    folder: Path
    config: Config
    executed: dict[str, Executed] = field(default_factory=dict)
    """The custom experiments, in a study that is opened for measuring."""
    filed_as: str = ""
    """`filed_name`, where that is settled and the run files are not to be asked."""

    @classmethod
    def open(cls, folder: Path, campaign: str | None = None) -> "Study":
        """Read the study. This runs none of its code, and writes nothing."""
        if not (folder / "config.yaml").exists():
            raise UserError(f"{folder} has no config.yaml; `burstlab init {folder}` writes one")
        return cls.of(folder, listing.read_study_config(folder), campaign)

    @classmethod
    def open_midway(cls, folder: Path, campaign: str | None = None) -> "Study":
        """Read the study for work that has begun, which a mistake in a new note must not stop."""
        try:
            return cls.open(folder, campaign)
        except UserError:
            if not (folder / "config.yaml").exists():
                raise
            return cls.of(folder, listing.read_study_config(folder, notes.KEYS), campaign)

    @classmethod
    def of(cls, folder: Path, config: Config, campaign: str | None) -> "Study":
        if campaign is not None:
            with as_user_error():
                config = config.model_copy(update={"campaign": check_campaign(campaign)})
        return cls(folder.resolve(), config)

    @classmethod
    def find(cls, folder: Path) -> "Study | None":
        return cls.open(folder) if (folder / "config.yaml").exists() else None

    def for_measuring(self) -> "Study":
        """Return the study with its custom experiments' files run, so that it can lay out runs."""
        study = self._executing(listing.read_sources(self.folder, self.config))
        settings, earlier = self.config.filesystem, study._earlier
        if earlier and earlier.name != settings.system and settings.path:
            # A new name at the old path may also be a new file system, which only the mount shows.
            paths = self.probed_paths
            roots = paths[1 : 1 + len(settings.directories)] or paths[:1]
            if not unless_hung(roots, lambda: earlier.is_mounted_at(roots)):
                return replace(study, filed_as=settings.system)
        return study

    def _executing(self, sources: dict[str, Source]) -> "Study":
        path, sections, executed = self.folder / "config.yaml", listing.sections(self.config), {}
        for name, source in sources.items():
            executed[name] = execute(source, path, name, sections[name].settings())
        return replace(self, executed=executed) if executed else self

    def snapshot(self) -> dict[str, Any]:
        """Return the config and the custom experiments' code as JSON, safe from later edits."""
        sources = {name: asdict(custom.source) for name, custom in self.executed.items()}
        config = self.config.model_dump(mode="json") | {"filed_as": self.filed_name}
        return config | ({"sources": sources} if sources else {})

    @classmethod
    def from_snapshot(cls, folder: Path, snapshot: dict[str, Any]) -> "Study":
        """Return the study of `snapshot`, ready for measuring."""
        config = dict(snapshot)
        sources = {name: Source(**source) for name, source in config.pop("sources", {}).items()}
        model = listing.config_model(frozenset(sources))
        filed_as = config.pop("filed_as", "")
        return cls(folder, model.model_validate(config), filed_as=filed_as)._executing(sources)

    def recorded_config(self) -> dict[str, Any]:
        """Return the config for provenance, with custom experiments' defaults and code hashes."""
        config = self.config.model_dump(mode="json")
        for name, custom in self.executed.items():
            config["experiments"][name] |= {**custom.record.values, "code hash": custom.record.code}
        return config

    def keep_custom_experiments(self) -> None:
        """Put their files and records with the measurements, where analysis looks for them."""
        for name, custom in self.executed.items():
            kept.store(self.folder, name, custom.source, custom.record)

    @property
    def measurements(self) -> Path:
        return self.folder / "measurements"

    @property
    def work(self) -> Path:
        return self.folder / "work"

    def path_of(self, written: str) -> Path:
        """Return where a path in the config leads, without touching it."""
        return self.folder / os.path.expanduser(written)  # noqa: PTH111 (It needs no home.)

    @property
    def probed_paths(self) -> list[Path]:
        """What planning touches of the file system under test."""
        settings = self.config.filesystem
        if not settings.path:
            return []
        path = self.path_of(settings.path)
        directories = [path / os.path.expanduser(name) for name in settings.directories]  # noqa: PTH111
        return [path, *directories, *map(self.path_of, filter(None, [settings.server_map]))]

    @property
    def imports(self) -> str:
        """What this study's imported runs are filed under, in place of a design hash."""
        return SYNTHETIC if self.config.synthetic else IMPORTED

    @property
    def selection(self) -> dict[str, Any]:
        """The runs that an analysis covers, for `Inventory.attempts_of`."""
        designs = {name: design.hash for name, design in self.designs.items()}
        selection = {"campaign": self.config.campaign, "designs": designs, "imports": self.imports}
        earlier = {name: list(own.earlier) for name, own in self.designs.items() if own.earlier}
        further = {
            "earlier": earlier,
            "joined": self._joined_designs,
            "without": self.spans_left_out,
        }
        return selection | {key: value for key, value in further.items() if value}

    @cached_property
    def _joined_designs(self) -> dict[str, list[str]]:
        """Each experiment's hashes under the file system's other names in `same_system`."""
        hashes: dict[str, list[str]] = {}
        for other, shown in self.joined_names.items():
            if self.config.same_system and shown == self.system and other != self.filed_name:
                for name, design in self._designs(other).items():
                    hashes.setdefault(name, []).extend([*design.earlier, design.hash])
        return hashes

    @cached_property
    def _earlier(self) -> naming.Earlier | None:
        """A run of the same file system, unless there are some under its present name."""
        if self.filed_as or not self.measurements.is_dir():
            return None
        designs = self._designs(self.config.filesystem.system).values()
        hashes = {own for design in designs for own in (design.hash, *design.earlier)}
        if any(next(self.measurements.glob(f"*/*-{own}/*.h5"), None) for own in hashes):
            return None
        return naming.same_filesystem(self.measurements, self.config.filesystem)

    @property
    def filed_name(self) -> str:
        """The file system's name in design hashes and kept files: the one it was measured under."""
        earlier = self._earlier
        return self.filed_as or (earlier.filed_name if earlier else self.config.filesystem.system)

    @property
    def renamed(self) -> dict[str, str]:
        """From the filed name to the present one, if they differ."""
        name = self.config.filesystem.system
        return {} if self.filed_name == name else {self.filed_name: name}

    @property
    def joined_names(self) -> dict[str, str]:
        """From each name of a file system that has had several, to the one that is shown."""
        joined = notes.joined_names(self.config.same_system)
        return {old: joined.get(new, new) for old, new in self.renamed.items()} | joined

    @property
    def system(self) -> str:
        """The name under which the analysis shows the study's own file system."""
        name = self.config.filesystem.system
        return notes.joined_names(self.config.same_system).get(name, name)

    @property
    def notes(self) -> list[dict[str, Any]]:
        """The config's notes for a recipe, which `config.notes.from_settings` reads."""
        joined = self.joined_names if any(note.systems for note in self.config.notes) else {}
        return notes.as_settings(self.config.notes, joined)

    @cached_property
    def timezone(self) -> str:
        """The config's, or else that of the machine which started the latest job, or else UTC."""
        return self.config.analysis.timezone or naming.latest_timezone(self.measurements) or "UTC"

    @property
    def noted(self) -> dict[str, Any]:
        """The settings of a step that uses the notes. Without any, no zone is looked for."""
        return {"notes": self.notes, "timezone": self.timezone if self.config.notes else "UTC"}

    @cached_property
    def spans_left_out(self) -> list[Span]:
        if not any(note.exclude for note in self.config.notes):
            return []
        return notes.spans_left_out(
            notes.from_settings(self.notes), self.timezone, self.joined_names
        )

    @property
    def days_left_out(self) -> list[list[int]]:
        """The first and last daily run of each note that leaves out the study's file system."""
        own = (note for note in notes.from_settings(self.notes) if note.is_about(self.system))
        return [[run_of(note.first), run_of(note.last)] for note in own if note.exclude]

    def filed(self, system: str) -> str:
        """Return the name under which a file system's data is kept."""
        return self.filed_name if system == self.config.filesystem.system else system

    def _designs(self, system: str) -> dict[str, Design]:
        return {name: self._design(name, own, system) for name, own in self.config.chosen().items()}

    @cached_property
    def designs(self) -> dict[str, Design]:
        designs = self._designs(self.filed_name)
        _check_length(self.folder / "config.yaml", list(designs.values()))
        return designs

    def _design(self, name: str, section: Measurable | listing.Written, system: str) -> Design:
        if isinstance(section, Measurable):
            return _design(name, section, self.config, system)
        # A custom hash always comes from a record, so that measuring and analysis agree on it.
        custom, file = self.executed.get(name), listing.files(self.folder, self.config).get(name)
        written = section.settings()
        record = custom.record if custom else kept.recall(self.folder, name, written, file)
        design = _design(name, record.stand_in(section.runs), self.config, system, record)
        if section.runs and "runs" in design.settings.NOT_APPLICABLE:
            place = place_of(self.folder / "config.yaml", ("experiments", name, "runs"))
            raise UserError(f"{place}: `runs` has no effect here; remove it")
        if not custom:
            return design
        settings = _fitted(custom.settings, self.config, is_custom=True)
        return replace(design, settings=settings, source=custom.source)

    def programs(self) -> list[str]:
        """The first word of each application's command."""
        every = (design.settings for design in self.designs.values())
        return [own.program(self.folder).command[0] for own in every if isinstance(own, Launched)]

    def key(self, experiment: str, run: int) -> RunKey:
        return RunKey(self.config.campaign, experiment, self.designs[experiment].hash, run)

    @cached_property
    def today(self) -> date:
        """The date at the site, when it was first asked for."""
        zone = self.config.analysis.timezone
        return datetime.now(ZoneInfo(zone) if zone else None).date()

    def run_numbers(self, experiment: str) -> range:
        design = self.designs[experiment]
        if design.settings.ONCE_A_DAY:
            return range(run_of(self.today), run_of(self.today) + 1)
        return range(1, design.runs + 1)

    def decision(self, key: RunKey) -> Decision | None:
        """Return what is journalled for a run of an adaptive experiment."""
        adapts = self.designs[key.experiment].policy
        return decisions.decision_for(self.measurements, key) if adapts else None

    @property
    def limits(self) -> dict[str, float | None]:
        """The parts of the budget that can be spent."""
        return self.config.budget.model_dump(include={"node_hours", "bytes_written"})

    def stop_of(self, experiment: str) -> Decision | None:
        """Return the decision that has stopped an adaptive experiment, while it holds."""
        if not self.designs[experiment].policy:
            return None
        last = decisions.latest(self.measurements, self.key(experiment, 1))
        holds = last and (last.stop == Stop.SETTLED or (last.stop and last.budget == self.limits))
        return last if holds else None

    def wanted(self) -> list[RunKey]:
        """List the config's runs, without those that an adaptive experiment found needless."""
        ends = {name: stop.run for name in self.designs if (stop := self.stop_of(name))}
        return [
            self.key(name, run)
            for name in self.designs
            for run in self.run_numbers(name)
            if name not in ends or run < ends[name]
        ]


def _fitted(settings: Measurable, config: Config, is_custom: bool) -> Measurable:
    """Return the settings with their sweeps cut. A user's other lists keep their order."""
    if isinstance(settings, Workload):
        return settings.with_clients(config.clients)
    limits = dict.fromkeys(settings.NODE_SWEEPS, config.clients.nodes)
    limits |= dict.fromkeys(settings.PROCESS_SWEEPS, config.clients.processes_per_node)
    fields: dict[str, Any] = {"runs": None, "rounds": None}
    for key, value in settings:
        if key in limits and isinstance(value, list):
            fields[key] = cut_to(value, limits[key])
        elif key in limits:
            fields[key] = min(value or limits[key], limits[key])
        elif isinstance(value, list) and (key == "directions" or not is_custom):
            fields[key] = sorted(set(value))
    return settings.model_copy(update=fields)


def _design(
    name: str, settings: Measurable, config: Config, system: str, record: kept.Record | None = None
) -> Design:
    fitted = _fitted(settings, config, is_custom=record is not None)
    rounds = 1 if "rounds" in settings.NOT_APPLICABLE else settings.rounds or config.rounds
    # Without our own defaults, so that a later release can add a setting and keep the hash.
    is_estimated = not (record or isinstance(settings, Workload))
    estimates, filesystem = _ESTIMATES if is_estimated else None, config.filesystem
    own = fitted.model_dump(mode="json", exclude_defaults=True, exclude=estimates, warnings=False)
    identity: dict[str, Any] = {"settings": own, "rounds": rounds, "system": system}
    identity["directories"] = bool(filesystem.directories)
    if record:
        identity["code"] = record.code
        identity["clients"] = config.clients.model_dump(include=set(record.site_limits))
    if settings.USES_SERVERS and filesystem.directories:
        identity["servers"] = sorted(map(sorted, filesystem.servers.values()))
    if filesystem.pools:
        identity["pools"] = sorted(filesystem.pools)
    if filesystem.max_stripes and (settings.ONCE_A_DAY or record or isinstance(settings, Workload)):
        # Elsewhere it only cuts a sweep, whose settings name their stripe counts.
        identity["max_stripes"] = filesystem.max_stripes
    if config.synthetic:
        identity["synthetic"] = True
    method = record.method_version if record else fitted.method_version()
    versions = range(1, 2 if config.synthetic else method + 1)  # The simulator has had one method.
    *earlier, filed = (_hash(identity, version, config) for version in versions)
    runs = settings.runs or config.runs
    return Design(name, fitted, runs, rounds, filed, earlier=tuple(earlier))


def _hash(identity: dict[str, Any], method: int, config: Config) -> str:
    hashed = identity | {"method": method} if method > 1 else identity
    digest = hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:10]
    return config.packed_designs.get(digest, digest)


def _check_length(config: Path, designs: list[Design]) -> None:
    """Refuse a plan that is too long to lay out, as if each sweep's values met all the others'."""
    for design in designs:
        settings, instances, bursts = design.settings, design.rounds, design.rounds
        for key, value in settings:
            values = value if isinstance(value, list) else [value]
            counts_writers = key in (*settings.NODE_SWEEPS, *settings.PROCESS_SWEEPS)
            instances *= len(values) or 1
            bursts *= sum(values) if counts_writers else len(values) or 1
        if isinstance(settings, Workload):
            sizes = [point.clients * point.processes for point, _ in settings.settings()]
            instances, bursts = design.rounds * len(sizes), design.rounds * sum(sizes)
        limits = (instances, MOST_INSTANCES, "instances"), (bursts, MOST_BURSTS, "bursts")
        for count, most, what in limits:
            if count > most:
                raise UserError(
                    f"{config}: one run of {design.name} would have about {count:,} {what}, and "
                    f"the limit is {most:,}; lower `rounds`, or shorten its sweeps"
                )
    if (total := sum(own.runs for own in designs if not own.settings.ONCE_A_DAY)) > MOST_RUNS:
        raise UserError(
            f"{config}: the experiments have {total:,} runs between them, and the limit is "
            f"{MOST_RUNS:,}; lower `runs`, and measure the rest as another campaign"
        )
