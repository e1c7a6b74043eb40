"""The config's `analysis.darshan`."""

from typing import Annotated, Literal

from pydantic import Field

from burstlab.base.units import GIB, MIB
from burstlab.config.fields import Count, Section, Size, Texts

Share = Annotated[float, Field(ge=0, le=1)]


class Harms(Section):
    """When a job has met a harm, and when a probe may say what that cost."""

    least_share: Share = 0.01
    """A harm that took less of a job's run time is `minor` for it. Totals count it all the same."""
    small_burst: Size = 16 * MIB
    """A burst below this is small."""
    large_file: Size = GIB
    """A file of this size should not lie on few targets."""
    slow_read: Size = 100 * MIB
    """A process that gets less than this in a second of reading reads slowly."""
    reach: Annotated[float, Field(ge=1)] = 4.0
    """A probe's setting stands for jobs within this factor of its nodes, processes and sizes."""


class Darshan(Section):
    """Imported Darshan logs."""

    processes_per_node: Count | None = None
    """For the logs whose nodes neither `sacct` nor a map gives."""
    group_by: Literal["user", "executable"] = "user"
    """What stands for the project of a job that has none."""
    mounts: Texts = Field(default=[])
    """Where the jobs had the probed file system mounted; by default the mount point that holds
    `filesystem.path`. Only I/O there is costed."""
    anonymise: bool = False
    """Whether `results/` has numbers in place of users, programs, logs and mount points."""
    least_processes: Count = 1
    """Smaller jobs are left out of a project's spread and averages. Carns et al. used 1024."""
    least_size: Size = 500 * MIB
    """So are jobs that moved less than this."""
    harms: Harms = Harms()
