"""An experiment as a config asks for it, and the hash that its runs are filed under."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.design.base import (
    MOST_BURSTS,
    MOST_INSTANCES,
    Adapting,
    Experiment,
    Measurable,
    cut_to,
)
from burstlab.design.custom import kept
from burstlab.design.custom.source import Source
from burstlab.design.registry import Config
from burstlab.design.workload import Workload
from burstlab.formats.decisions import Policy
from burstlab.formats.plan import MOST_RUNS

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


def fitted(settings: Measurable, config: Config, is_custom: bool) -> Measurable:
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


def design_of(
    name: str, settings: Measurable, config: Config, system: str, record: kept.Record | None = None
) -> Design:
    cut = fitted(settings, config, is_custom=record is not None)
    rounds = 1 if "rounds" in settings.NOT_APPLICABLE else settings.rounds or config.rounds
    # Without our own defaults, so that a later release can add a setting and keep the hash.
    is_estimated = not (record or isinstance(settings, Workload))
    estimates, filesystem = _ESTIMATES if is_estimated else None, config.filesystem
    own = cut.model_dump(mode="json", exclude_defaults=True, exclude=estimates, warnings=False)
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
    method = record.method_version if record else cut.method_version()
    versions = range(1, 2 if config.synthetic else method + 1)  # The simulator has had one method.
    *earlier, filed = (_hash(identity, version, config) for version in versions)
    runs = settings.runs or config.runs
    return Design(name, cut, runs, rounds, filed, earlier=tuple(earlier))


def _hash(identity: dict[str, Any], method: int, config: Config) -> str:
    hashed = identity | {"method": method} if method > 1 else identity
    digest = hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:10]
    return config.packed_designs.get(digest, digest)


def check_length(config: Path, designs: list[Design]) -> None:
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
