"""The frozen plan: everything that one MPI launch does, and all that the probe reads."""

import gzip
import json
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote

from burstlab.base.errors import UserError

FORMAT_VERSION = 1
FILE_NAME = "plan.json.gz"
JOBS_FOLDER = "_jobs"
"""Under `measurements/`. Each job has a folder in it, with its plan."""
JOB_RECORD = "job.json"
BLOCK_BYTES = 4096
"""What O_DIRECT aligns to, and the least that a file system deduplicates."""
NOT_CHOSEN = "left out by the config"
SEEN_FROM = ", seen from "
"""In the reason why a target is unusable: it refused a file of the host that follows."""
IMPORTED, SYNTHETIC = "imported", "synthetic"
"""In place of a back end's name, and of an imported run's design hash."""
PROBE, KERNEL, APPLICATION, TRIAGE = ROLES = ("probe", "kernel", "application", "triage")
"""What made an instance. Only probes predict; kernels and applications are held against them.
A triage chooses what looks slow, so nothing is pooled with it."""
WORKLOAD = "workload"
"""The role of a user's workload, whose phases are not bursts, and are kept out of pair tables."""
SEARCH = "search"
"""In place of the design hash of a run that chooses its own instances."""
INSTALLED_LAMMPS = "{lammps}"
"""In place of a program: the LAMMPS that burstlab installs."""
POSIX, MPI_IO, HDF5 = INTERFACES = ("posix", "mpiio", "hdf5")
SEQUENTIAL, STRIDED, RANDOM = "sequential", "strided", "random"
DATA_OPERATIONS = ("write", "read", "mixed")
METADATA_OPERATIONS = ("create", "stat", "open", "delete")


@dataclass(frozen=True)
class Target:
    name: str
    server: str = ""
    pool: str = ""
    device: str = ""
    """Equal for targets known to be on the same device."""
    unusable: str = ""
    """Why no file goes there; empty if files do."""
    fullness: float | None = None
    available_bytes: int | None = None
    total_bytes: int | None = None
    flash: bool = False
    """Whether it says that it does not rotate."""
    tier: int = 0
    """Equal for targets of like hardware. 0 is the tier that holds the most."""
    for_default: bool = False
    """Whether a file with the site's default layout may go there, although it is `unusable`."""
    degraded: bool = False
    """Whether it says that its RAID set is degraded or rebuilding."""


@dataclass(frozen=True)
class Component:
    """A range of a file that has stripes of its own, as in Lustre's progressive layouts."""

    start: int
    end: int
    stripe_count: int
    stripe_bytes: int


@dataclass(frozen=True)
class Layout:
    """Where a file's chunks go. No targets means the site's default, or placement unknown."""

    targets: tuple[str, ...] = ()
    stripe_bytes: int = 0
    components: tuple[Component, ...] = ()
    """If there are any, `targets` lists theirs one after the other."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Layout":
        components = tuple(Component(**component) for component in fields["components"])
        return cls(tuple(fields["targets"]), fields["stripe_bytes"], components)

    def targets_holding(self, offset: int, length: int) -> set[str]:
        whole = Component(0, offset + length, len(self.targets), self.stripe_bytes)
        holding: set[str] = set()
        before = 0
        for part in self.components or (whole,):
            start, end = max(offset, part.start), min(offset + length, part.end)
            if start < end and part.stripe_count:
                size = part.stripe_bytes or end
                chunks = range(start // size, (end - 1) // size + 1)[: part.stripe_count]
                holding.update(self.targets[before + chunk % part.stripe_count] for chunk in chunks)
            before += part.stripe_count
        return holding


@dataclass(frozen=True)
class Writer:
    """One process's burst. Clients become hosts only once the job runs."""

    client: int
    process: int
    file: int
    bytes: int
    offset: int = 0


@dataclass(frozen=True)
class Work:
    """Operations that an instance times one after the other, each as a phase, on the same files."""

    operations: tuple[str, ...]
    calls: int
    """The most that each process makes in a phase: transfers, or else files or directories."""
    duration_s: float = 0.0
    """After which a phase starts no more calls; 0 for never."""
    access: str = SEQUENTIAL
    read_share: float = 0.0
    """Of the calls of a mixed phase."""
    fill_s: float = 0.0
    """Like `duration_s`, for making what is read where that is not one of the phases."""
    entry: str = ""
    """`file` or `directory`, if the operations are on metadata. The instance's files are then the
    directories that hold those."""
    seed: int = 0
    pool: str = ""
    """Its files stay in this one, if a target has to be replaced."""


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
    interface: str = POSIX
    direct: bool = False
    transfer_bytes: int = 0
    """Bytes per system call; 0 is the whole burst."""
    lasts_s: float = 0.0
    """The least time from its beginning to that of the run's next instance."""
    evict_from_servers: bool = False
    """Whether a read's file is first dropped from the servers' caches too."""
    role: str = PROBE
    arrays: tuple[int, ...] = ()
    """The bytes that one particle has in each array, where a burst is such arrays in turn."""
    compute_s: float = 0.0
    """How long the writers keep their cores busy beforehand."""
    quiet_s: float = 0.0
    """How long the job does no I/O just before the burst, and again just after it."""
    creates: int = 0
    """The files that each writer creates after the barrier, and splits its burst among."""
    piece_bytes: int = 0
    """If not 0, each burst is strided: the file's writers take turns, with pieces of this size."""
    work: Work | None = None
    """If there is some, it takes the burst's place."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Instance":
        fields = dict(fields)
        fields["files"] = tuple(map(Layout.from_dict, fields["files"]))
        fields["writers"] = tuple(Writer(**writer) for writer in fields["writers"])
        fields["arrays"] = tuple(fields.get("arrays", ()))
        if work := fields.get("work"):
            fields["work"] = Work(**{**work, "operations": tuple(work["operations"])})
        return cls(**fields)

    @property
    def file_count(self) -> int:
        if self.work and self.work.entry:
            return len(self.files) + len(self.writers) * self.work.calls
        return len(self.files) * (self.creates or 1)

    def array_bytes(self, writer: Writer) -> list[int]:
        """The length of each of the writer's arrays. A plain burst is one."""
        if not self.arrays:
            return [writer.bytes]
        return [width * (writer.bytes // sum(self.arrays)) for width in self.arrays]

    def stride_bytes(self, writer: Writer) -> int:
        """From the start of one of the writer's pieces to that of its next; 0 unless strided."""
        if not self.piece_bytes:
            return 0
        return self.piece_bytes * sum(other.file == writer.file for other in self.writers)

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
    run: int | str
    """A number, unless it was imported under a name."""

    def path(self, measurements: Path, attempt: int) -> Path:
        folder = measurements / self.campaign / f"{_file_name(self.experiment)}-{self.design}"
        return folder / f"{_file_name(str(self.run))}.{attempt}.h5"

    @property
    def imported(self) -> bool:
        return self.design in (IMPORTED, SYNTHETIC)

    def order(self) -> tuple[object, ...]:
        return self.campaign, self.experiment, self.design, isinstance(self.run, str), self.run


def _file_name(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E")


@dataclass(frozen=True)
class Program:
    """An application to launch. `{output}` in its words stands for a fresh folder."""

    command: list[str]
    directory: str
    watch: dict[str, str]
    """For each kind of output, the pattern of its files."""
    sync: bool
    nodes: int
    ranks_per_node: int
    launcher: str
    """Empty for the default."""
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Usual:
    """A shape of instance that the study has a history of."""

    experiment: str
    clients: int
    streams: int
    stream_bytes: int
    bytes_per_s: list[float]
    """One for each job."""


@dataclass(frozen=True)
class Policy:
    """The limits within which a run chooses its own instances."""

    deadline_s: float
    """The most that a part which hangs may cost."""
    practical_size: float
    streams: int
    """That each client writes side by side, each to a file of its own."""
    stream_bytes: int
    """The most that one of them writes."""
    most_bytes: int = 0
    """In all; 0 if there is no limit."""
    classes: list[list[str]] = field(default_factory=list)
    """Targets that are compared only with each other."""
    usual: Usual | None = None

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Policy":
        fields = dict(fields)
        fields["usual"] = fields["usual"] and Usual(**fields["usual"])
        return cls(**fields)


@dataclass(frozen=True)
class Run:
    key: RunKey
    seed: int
    instances: tuple[Instance, ...]
    program: Program | None = None
    """If there is one, it runs in place of the probe, and its outputs are the instances."""
    policy: Policy | None = None
    """If there is one, it chooses the instances as the job goes, and the journal has them."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Run":
        instances = tuple(map(Instance.from_dict, fields["instances"]))
        program = Program(**fields["program"]) if fields.get("program") else None
        policy = Policy.from_dict(fields["policy"]) if fields.get("policy") else None
        return cls(RunKey(**fields["key"]), fields["seed"], instances, program, policy)


@dataclass(frozen=True)
class Storage:
    """Enough to open the file-system back end. Paths are absolute."""

    backend: str
    system: str
    path: str
    directories: dict[str, str] = field(default_factory=dict)
    servers: dict[str, str] = field(default_factory=dict)
    """The server of each target or Lustre NID, where the config gives it."""
    pools: list[str] = field(default_factory=list)
    """The Lustre pools that files are placed in: the config's, or else the directory's."""
    most_stripes: int = 0
    """Of one file; 0 if there is no limit."""
    patience_s: float = 0
    """For a target's answer to a question about its state; 0 for the back end's own."""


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

    @property
    def searches(self) -> bool:
        return any(run.policy for run in self.runs)

    def to_bytes(self) -> bytes:
        document: dict[str, Any] = {"format_version": FORMAT_VERSION, **asdict(self)}
        for instance in (instance for run in document["runs"] for instance in run["instances"]):
            for key in ("piece_bytes", "work"):
                if not instance[key]:  # So that an older probe can read the plan.
                    del instance[key]
        return gzip.compress(json.dumps(document).encode(), compresslevel=3, mtime=0)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Plan":
        plan = json.loads(gzip.decompress(data))
        if plan.pop("format_version") > FORMAT_VERSION:
            raise UserError(f"job {plan['job']} was planned by a newer burstlab; upgrade this one")
        plan["storage"] = Storage(**plan["storage"])
        plan["targets"] = tuple(Target(**target) for target in plan["targets"])
        plan["runs"] = tuple(map(Run.from_dict, plan["runs"]))
        return cls(**plan)


MOST_RUNS = 100_000
"""Of all a study's experiments together."""


def run_of(day: date) -> int:
    """A day as the number of its run."""
    return int(day.strftime("%Y%m%d"))
