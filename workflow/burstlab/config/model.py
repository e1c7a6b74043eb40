"""The config, but for the experiments, whose settings live beside their designs."""

import difflib
import re
import zoneinfo
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from burstlab.base.units import MIB
from burstlab.base.widths import check_width
from burstlab.config.fields import Count, Rate, Section, Size, Text, listed
from burstlab.config.filesystem import Filesystem
from burstlab.config.launch import Launch
from burstlab.config.notes import Note, SameSystem
from burstlab.config.scheduler import Scheduling

S = TypeVar("S", bound=Section)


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


class Clients(Section):
    """The most that a job may use. Sweeps are cut to fit."""

    nodes: Count = 1
    """Client nodes. The local profile lets groups of processes on one host stand in for them."""
    processes_per_node: Count = 1
    """Processes on one node, for the experiments that use several."""


class Budget(Section):
    """For a campaign, or for one day of daily probes. What its jobs have spent counts, failed ones
    too. A plan that needs more than is left is refused, and so is each later job."""

    bytes_written: Size | None = None
    """Written so far, and by all the runs still to measure."""
    peak_space: Size | None = None
    """On the file system at one time."""
    node_hours: Annotated[float, Field(gt=0)] | None = None
    """Used so far, and estimated for the runs still to measure. No job runs on beyond it."""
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
    """Slurm's `topology.conf`, `topology.yaml` or `scontrol show topology`, Cray's `xtdb2proc`, or
    a table of coordinates and routers. The study keeps a copy."""
    shape: Literal["auto", "mesh", "torus", "dragonfly"] = "auto"
    """What coordinates mean. `auto` is a mesh for a table, and for `xtdb2proc` a torus on Gemini
    and a dragonfly on Aries."""
    size: Annotated[list[Count], BeforeValidator(listed)] = []
    """A torus's length in each dimension; by default what the file's nodes span."""


class Figures(Section):
    """The figures' files."""

    dpi: Annotated[int, Field(ge=50, le=600)] = 150
    """The resolution of the PNG files."""
    width: Annotated[str, AfterValidator(check_width)] = "double"
    """A journal's `double` column (7 in), a `single` one (3.33 in), or such as `89mm`."""
    titles: bool = True
    """Whether each has its question above it and its data under it. A paper's caption says both."""
    style: Text | None = None
    """A matplotlib style: a file, or the name of one of matplotlib's own. A relative path starts at
    the study folder."""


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
    """`auto` runs probes in a container where it can and natively elsewhere; `required` refuses to
    run natively."""
    image: Text | None = None
    """A prebuilt image (SIF file or sandbox folder), in place of the one burstlab builds. For
    Shifter and podman-hpc, the image's name."""
    synthetic: bool = False
    """Set by `burstlab simulate`. Such a study takes no measurements, and no other study analyses
    its runs."""
    launch: Launch = Launch()
    scheduler: Scheduling = Scheduling()
    budget: Budget = Budget()
    analysis: Analysis = Analysis()
    report: Report = Report()
    # Neither is dumped, so that no plan and no measurement holds them.
    notes: list[Note] = Field(default=[], exclude=True)
    same_system: SameSystem = Field(default={}, exclude=True)
    """For a file system that has had several names: the name to show, and a list of the others."""
    packed_designs: dict[str, str] = {}
    """Set by `burstlab pack`. For each design hash that masks or pseudonyms changed, the hash under
    which its runs are filed."""
    custom_rules: list[str] = []
    """Snakemake files with rules of your own. A relative path starts at the study folder."""
    custom_experiments: list[str] = []
    """Python files with experiments of your own. A relative path starts at the study folder."""
