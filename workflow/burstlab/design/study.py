"""A study: its folder, its config, and the designs and runs that the config asks for."""

import hashlib
import json
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from burstlab.config.load import read_config
from burstlab.config.model import check_campaign
from burstlab.design.application import Launched
from burstlab.design.base import Experiment, cut_to
from burstlab.design.length import check_run, check_runs
from burstlab.design.registry import Config
from burstlab.errors import UserError
from burstlab.schema.plan import IMPORTED, SYNTHETIC, RunKey

_ESTIMATES = {"duration", "output_size", "launcher"}
"""Settings that change how a run is planned and started, and not what it measures."""


@dataclass(frozen=True)
class Design:
    """An experiment as configured, with its sweeps cut to the clients there are."""

    name: str
    settings: Experiment
    runs: int
    rounds: int
    hash: str


@dataclass(frozen=True)
class Study:
    folder: Path
    config: Config

    @classmethod
    def open(cls, folder: Path, campaign: str | None = None) -> "Study":
        if not (folder / "config.yaml").exists():
            raise UserError(f"{folder} has no config.yaml; `burstlab init {folder}` writes one")
        config = read_config(folder / "config.yaml", Config)
        if campaign is not None:
            try:
                config = config.model_copy(update={"campaign": check_campaign(campaign)})
            except ValueError as error:
                raise UserError(str(error)) from None
        return cls(folder.resolve(), config)

    @classmethod
    def find(cls, folder: Path) -> "Study | None":
        return cls.open(folder) if (folder / "config.yaml").exists() else None

    @property
    def measurements(self) -> Path:
        return self.folder / "measurements"

    @property
    def work(self) -> Path:
        return self.folder / "work"

    @property
    def imports(self) -> str:
        """What this study's imported runs are filed under, in place of a design hash."""
        return SYNTHETIC if self.config.synthetic else IMPORTED

    @property
    def selection(self) -> dict[str, Any]:
        """The runs that an analysis covers, for `Inventory.attempts_of`."""
        designs = {name: design.hash for name, design in self.designs.items()}
        return {"campaign": self.config.campaign, "designs": designs, "imports": self.imports}

    @cached_property
    def designs(self) -> dict[str, Design]:
        found = {name: _design(name, it, self.config) for name, it in self.config.chosen().items()}
        path = self.folder / "config.yaml"
        for name, design in found.items():
            check_run(path, name, design.settings, design.rounds)
        check_runs(
            path, {name: it.runs for name, it in found.items() if not it.settings.ONCE_A_DAY}
        )
        return found

    def programs(self) -> list[str]:
        """The first word of each application's command."""
        every = (design.settings for design in self.designs.values())
        return [it.program(self.folder).command[0] for it in every if isinstance(it, Launched)]

    def key(self, experiment: str, run: int) -> RunKey:
        return RunKey(self.config.campaign, experiment, self.designs[experiment].hash, run)

    @cached_property
    def today(self) -> date:
        """At the site, when it was first asked."""
        zone = self.config.analysis.timezone
        return datetime.now(ZoneInfo(zone) if zone else None).date()

    def run_numbers(self, experiment: str) -> range:
        design = self.designs[experiment]
        if design.settings.ONCE_A_DAY:
            return range(run_of(self.today), run_of(self.today) + 1)
        return range(1, design.runs + 1)

    def wanted(self) -> list[RunKey]:
        return [self.key(name, run) for name in self.designs for run in self.run_numbers(name)]


def run_of(day: date) -> int:
    """A day as the number of its run."""
    return int(day.strftime("%Y%m%d"))


def _design(name: str, settings: Experiment, config: Config) -> Design:
    limits = dict.fromkeys(settings.NODE_SWEEPS, config.clients.nodes)
    limits |= dict.fromkeys(settings.PROCESS_SWEEPS, config.clients.processes_per_node)
    fields: dict[str, Any] = {"runs": None, "rounds": None}
    for field, value in settings:
        if isinstance(value, list):
            fields[field] = cut_to(value, limits[field]) if field in limits else sorted(set(value))
        elif field in limits:
            fields[field] = min(value or limits[field], limits[field])
    fitted = settings.model_copy(update=fields)
    rounds = 1 if "rounds" in settings.NOT_APPLICABLE else settings.rounds or config.rounds
    identity: dict[str, Any] = {
        "system": config.filesystem.system,
        "directories": bool(config.filesystem.directories),
        "rounds": rounds,
        # Without the defaults, so that a later release can add a setting and keep the hash.
        "settings": fitted.model_dump(mode="json", exclude_defaults=True, exclude=_ESTIMATES),
    }
    if settings.USES_SERVERS and config.filesystem.directories:
        identity["servers"] = sorted(map(sorted, config.filesystem.servers.values()))
    if config.filesystem.pools:
        identity["pools"] = sorted(config.filesystem.pools)
    if config.synthetic:
        identity["synthetic"] = True
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return Design(name, fitted, settings.runs or config.runs, rounds, digest[:10])
