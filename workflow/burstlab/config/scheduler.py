"""The config's `scheduler` section."""

import shlex
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from burstlab.config.fields import Duration, Pause, Section, Text, Texts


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
