"""The frozen plan: everything that one MPI launch does, and all that the probe reads."""

import gzip
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from burstlab.errors import UserError

FORMAT_VERSION = 1
FILE_NAME = "plan.json.gz"


@dataclass(frozen=True)
class Target:
    name: str
    server: str = ""
    pool: str = ""
    device: str = ""
    """Equal for targets known to be on the same device."""


@dataclass(frozen=True)
class Layout:
    """Where a file's chunks go. No targets means the site's default, or placement unknown."""

    targets: tuple[str, ...] = ()
    stripe_bytes: int = 0

    def targets_holding(self, offset: int, length: int) -> set[str]:
        if len(self.targets) < 2:
            return set(self.targets)
        first, last = offset // self.stripe_bytes, (offset + length - 1) // self.stripe_bytes
        chunks = range(first, min(last + 1, first + len(self.targets)))
        return {self.targets[chunk % len(self.targets)] for chunk in chunks}


@dataclass(frozen=True)
class Writer:
    """One process's burst. Clients become hosts only once the job runs."""

    client: int
    process: int
    file: int
    bytes: int
    offset: int = 0


@dataclass(frozen=True)
class Instance:
    """One synchronised set of bursts."""

    setting: str
    """The swept parameters as `key=value;key=value`: equal for equivalent instances."""
    size_bytes: int
    """The size as configured: a burst's, or the total that the writers split."""
    files: tuple[Layout, ...]
    writers: tuple[Writer, ...]
    round: int = 0
    direction: str = "write"
    interface: str = "posix"
    direct: bool = False
    transfer_bytes: int = 0
    """Bytes per system call; 0 is the whole burst."""

    @property
    def shared(self) -> bool:
        return len(self.files) < len(self.writers)

    @property
    def bytes(self) -> int:
        return sum(writer.bytes for writer in self.writers)


@dataclass(frozen=True)
class RunKey:
    """What a measurement is filed under."""

    campaign: str
    experiment: str
    design: str
    run: int

    def path(self, measurements: Path, attempt: int) -> Path:
        folder = measurements / self.campaign / f"{self.experiment}-{self.design}"
        return folder / f"{self.run}.{attempt}.h5"


@dataclass(frozen=True)
class Run:
    key: RunKey
    seed: int
    instances: tuple[Instance, ...]


@dataclass(frozen=True)
class Storage:
    """Enough to open the file-system back end. Paths are absolute."""

    backend: str
    system: str
    path: str
    directories: dict[str, str] = field(default_factory=dict)
    servers: dict[str, str] = field(default_factory=dict)
    """The server of each target, where the config gives it."""


@dataclass(frozen=True)
class Plan:
    job: str
    storage: Storage
    targets: tuple[Target, ...]
    clients: int
    processes_per_client: int
    clients_may_share_hosts: bool
    walltime_s: float
    runs: tuple[Run, ...]
    provenance: dict[str, Any]

    @property
    def ranks(self) -> int:
        return self.clients * self.processes_per_client

    def to_bytes(self) -> bytes:
        document = {"format_version": FORMAT_VERSION, **asdict(self)}
        return gzip.compress(json.dumps(document).encode(), compresslevel=3, mtime=0)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Plan":
        plan = json.loads(gzip.decompress(data))
        if plan.pop("format_version") > FORMAT_VERSION:
            raise UserError(f"job {plan['job']} was planned by a newer burstlab; upgrade this one")
        plan["storage"] = Storage(**plan["storage"])
        plan["targets"] = tuple(Target(**target) for target in plan["targets"])
        plan["runs"] = tuple(
            Run(RunKey(**run["key"]), run["seed"], tuple(map(_instance, run["instances"])))
            for run in plan["runs"]
        )
        return cls(**plan)


def _instance(fields: dict[str, Any]) -> Instance:
    fields["files"] = tuple(Layout(tuple(f["targets"]), f["stripe_bytes"]) for f in fields["files"])
    fields["writers"] = tuple(Writer(**writer) for writer in fields["writers"])
    return Instance(**fields)
