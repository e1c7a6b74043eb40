"""Every section of the config but the experiments, whose settings live beside their designs."""

import difflib
import re
import shlex
import zoneinfo
from collections import Counter
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from burstlab.base.units import MIB
from burstlab.config.fields import Count, Duration, Pause, Rate, Section, Size, Text, Texts, listed

S = TypeVar("S", bound=Section)
PLACEHOLDERS = ("ranks", "nodes", "ranks_per_node", "pbs_shell")


def check_campaign(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise ValueError(
            f"{name!r} cannot name a campaign; use up to 64 letters, digits, dots, dashes and "
            "underscores, starting with a letter or digit"
        )
    return name


def check_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        close = difflib.get_close_matches(name, zoneinfo.available_timezones(), n=1)
        fix = f"did you mean {close[0]}?" if close else "write it like Europe/Berlin or UTC"
        raise ValueError(f"{name!r} is not a time zone; {fix}") from None
    return name


def _check_launcher(launcher: str) -> str:
    if not shlex.split(launcher):
        raise ValueError("is blank; write it like `mpiexec -n {ranks}`")
    for name in re.findall(r"\{(\w*)\}", launcher):
        if name not in PLACEHOLDERS:
            known = ", ".join(f"{{{placeholder}}}" for placeholder in PLACEHOLDERS)
            raise ValueError(f"{{{name}}} is not a placeholder; there are {known}")
    return launcher


Launcher = Annotated[str, AfterValidator(_check_launcher)]


class Filesystem(Section):
    """The file system under test."""

    path: Text | None = None
    """A directory on it that you may write to. A relative path starts at the study folder. Only a
    study that measures nothing can do without."""
    name: Text | None = None
    """Its name in tables and in the report; by default `path` as written. A new name starts new
    measurements, so set one if `path` may move."""
    backend: Literal["auto", "lustre", "directories", "posix"] = "auto"
    """`auto` is `directories` if there are any, `lustre` on a Lustre mount, and else `posix`."""
    directories: Texts = []
    """Directories that each stand for one target. Relative ones are created under `path`."""
    servers: dict[str, Texts] = {}
    """For each server, the directories behind it. On Lustre, its OSTs or its NIDs, in place of
    what the client shows."""
    server_map: Text | None = None
    """Lustre: a file that gives each OST's server, as a table or as `lctl dl -t` prints it."""
    include: Texts = []
    """Lustre: use only these OSTs, written like `16`, `0x10`, `OST0010` or `0-47`."""
    exclude: Texts = []
    """Lustre: choose none of these OSTs. Files with the site's default layout may still land on
    them."""
    pools: Texts = []
    """Lustre: use only the OSTs in these pools. Changing it starts new measurements."""
    max_fullness: Annotated[float, Field(gt=0, le=1)] = 0.9
    """Lustre: skip OSTs of which more than this share is used."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.backend == "directories" and not self.directories:
            raise ValueError("the directories back end needs a list under `directories`")
        if self.backend in ("posix", "lustre") and self.directories:
            raise ValueError(f"the {self.backend} back end takes no `directories`; remove them")
        served = [name for names in self.servers.values() for name in names]
        for key, names in (("directories", self.directories), ("servers", served)):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{twice[0]!r} stands twice under `{key}`; remove one")
        if self.directories and (unknown := [n for n in served if n not in self.directories]):
            raise ValueError(f"`servers` names {unknown[0]!r}; add it to `directories` too")
        return self

    @property
    def system(self) -> str:
        return self.name or (self.path or "").rstrip("/") or "/"


class Clients(Section):
    """The most that a job may use. Sweeps are cut to fit."""

    nodes: Count = 1
    """Client nodes. The local profile lets groups of processes on one host stand in for them."""
    processes_per_node: Count = 1
    """Processes on one node, for the experiments that use several."""


class Launch(Section):
    """How a job is started."""

    launcher: Launcher | None = None
    """The MPI launcher, with `{ranks}`, `{nodes}` and `{ranks_per_node}` filled in. The default
    depends on the profile."""
    binds: Texts = []
    """Further `--bind` arguments for Apptainer, such as a site's MPI libraries."""
    walltime: Duration = 3600.0
    """The longest that one job may take. Runs are packed into jobs up to half of it."""


def _check_flags(flags: list[str]) -> list[str]:
    for flag in flags:
        shlex.split(flag)
    return flags


class Scheduling(Section):
    """Batch jobs, under `--profile slurm` and `--profile pbs`."""

    account: Text | None = None
    """The account or project to charge."""
    queue: Text | None = None
    """The Slurm partition or PBS queue."""
    exclusive: bool = True
    """Whether probes have their nodes to themselves."""
    flags: Annotated[Texts, AfterValidator(_check_flags)] = []
    """Further arguments for `sbatch` or `qsub`, such as `--constraint=cpu`."""
    modules: Texts = []
    """Environment modules that each job loads."""
    spacing: Pause = 0.0
    """The least time from the end of one job to the start of the next, under any profile. No
    nodes are held meanwhile."""
    retries: Annotated[int, Field(ge=0, le=20)] = 2
    """Further tries that one command gives the runs of a failed job."""
    max_wait: Duration = 7 * 86400.0
    """A job that has queued this long is cancelled, and counts as failed."""
    idle_node_hours: Annotated[float, Field(ge=0)] = 0.25
    """What a run may leave idle by joining a larger job. More means fewer waits in the queue."""
    expected_wait: Pause = 600.0
    """The usual wait in the queue, for the estimate of calendar time."""
    analysis: Literal["login", "jobs"] = "login"
    """Whether analysis steps run where the command does, or as batch jobs."""


class Budget(Section):
    """A plan that needs more than this is refused before anything starts."""

    bytes_written: Size | None = None
    """Written by all the runs still to measure."""
    peak_space: Size | None = None
    """On the file system at one time."""
    node_hours: Annotated[float, Field(gt=0)] | None = None
    """Estimated, for all the runs still to measure."""
    assumed_bandwidth: Rate = 200 * MIB
    """What one target or one client is taken to move, for estimates of time."""


class Conditions(Section):
    """Runs whose conditions were doubtful."""

    shift: Annotated[float, Field(gt=1)] = 1.5
    """A run is flagged if its bandwidth changed midway by this factor or more."""
    count_shifted: bool = True
    """Whether such runs count. Instances run in random order, so a shift adds noise, not bias."""
    count_overlapped: bool = False
    """Whether runs count that overlapped another probe."""


class Peak(Section):
    """The bandwidth of one target, on which EB and EAB rest."""

    percentile: Annotated[float, Field(gt=0, le=100)] = 97.3
    """The peak is this percentile of the target saturation instances."""
    bandwidth: Rate | None = None
    """A known peak for writes, used in place of the measured one."""


class Topology(Section):
    """Where the nodes are."""

    file: Text | None = None
    """Slurm's `topology.conf` or `scontrol show topology`, Cray's `xtdb2proc`, or a table of
    coordinates and routers. The study keeps a copy."""
    shape: Literal["auto", "mesh", "torus", "dragonfly"] = "auto"
    """What coordinates mean. `auto` is a mesh for a table, and for `xtdb2proc` a torus on Gemini
    and a dragonfly on Aries."""
    size: Annotated[list[Count], BeforeValidator(listed)] = []
    """A torus's length in each dimension; by default what the file's nodes span."""


class Figures(Section):
    """The figures' files."""

    dpi: Annotated[int, Field(ge=50, le=600)] = 130
    """The resolution of the PNG files."""


class Analysis(Section):
    """Changing these reruns only the steps that use them, and never measures."""

    practical_size: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The smallest effect that matters: 0.1 is 10 %."""
    timezone: Annotated[str, AfterValidator(check_timezone)] | None = None
    """The site's, such as `America/New_York`, for hours and weekdays. By default that of the
    machine from which the latest job was started, or else UTC."""
    conditions: Conditions = Conditions()
    peak: Peak = Peak()
    topology: Topology = Topology()
    figures: Figures = Figures()

    def section(self, kind: type[S]) -> S:
        """Return the settings of a topic, whose section `design.registry` adds to this one."""
        return next(value for _, value in self if isinstance(value, kind))


class Report(Section):
    """The report, which is made to be sent to others."""

    names: bool = False
    """Whether it gives the real names of people, projects and folders, in place of pseudonyms."""


_FALSE_IS_NEVER = BeforeValidator(lambda value: "never" if value is False else value)


class BaseConfig(Section):
    filesystem: Filesystem
    clients: Clients = Clients()
    campaign: Annotated[str, AfterValidator(check_campaign)] = "main"
    """The pass of the study that is measured and analysed, unless `--campaign` names another."""
    runs: Count = 10
    """Runs of each experiment. Raising it measures only the new ones; verdicts need five."""
    rounds: Count = 3
    """Times that a run goes through its sweep."""
    seed: int = 0
    """Fixes the order of instances and the pairing of nodes with targets."""
    container: Annotated[Literal["auto", "required", "never"], _FALSE_IS_NEVER] = "auto"
    """`auto` runs probes in Apptainer where it can and natively elsewhere; `required` refuses to
    run natively."""
    image: Text | None = None
    """A prebuilt image (SIF file or sandbox folder), in place of the one burstlab builds."""
    synthetic: bool = False
    """Set by `burstlab simulate`. Such a study takes no measurements, and no other study analyses
    its runs."""
    launch: Launch = Launch()
    scheduler: Scheduling = Scheduling()
    budget: Budget = Budget()
    analysis: Analysis = Analysis()
    report: Report = Report()
    packed_designs: dict[str, str] = {}
    """Set by `burstlab pack`. For each design hash that masks or pseudonyms changed, the hash under
    which its runs are filed."""
    custom_rules: list[str] = []
    """Snakemake files with rules of your own. A relative path starts at the study folder."""
    custom_experiments: list[str] = []
    """Python files with experiments of your own. A relative path starts at the study folder."""
