"""A study: its folder, its config, and the designs and runs that the config asks for."""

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
from burstlab.design.base import Measurable
from burstlab.design.configured import Design, check_length, design_of, fitted
from burstlab.design.custom import kept, listing
from burstlab.design.custom.execute import Executed, execute
from burstlab.design.custom.source import Source
from burstlab.design.registry import Config
from burstlab.formats import decisions
from burstlab.formats.decisions import Decision, Stop
from burstlab.formats.plan import IMPORTED, SYNTHETIC, RunKey, run_of
from burstlab.machine.filesystems.hung import unless_hung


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
        check_length(self.folder / "config.yaml", list(designs.values()))
        return designs

    def _design(self, name: str, section: Measurable | listing.Written, system: str) -> Design:
        if isinstance(section, Measurable):
            return design_of(name, section, self.config, system)
        # A custom hash always comes from a record, so that measuring and analysis agree on it.
        custom, file = self.executed.get(name), listing.files(self.folder, self.config).get(name)
        written = section.settings()
        record = custom.record if custom else kept.recall(self.folder, name, written, file)
        design = design_of(name, record.stand_in(section.runs), self.config, system, record)
        if section.runs and "runs" in design.settings.NOT_APPLICABLE:
            place = place_of(self.folder / "config.yaml", ("experiments", name, "runs"))
            raise UserError(f"{place}: `runs` has no effect here; remove it")
        if not custom:
            return design
        settings = fitted(custom.settings, self.config, is_custom=True)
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
