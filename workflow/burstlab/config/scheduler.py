"""The config's `scheduler` section."""

import math
import re
import shlex
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from burstlab.base.units import parse_size
from burstlab.config.fields import Count, Duration, Pause, Section, Size, Text, Texts


def _check_flags(flags: list[str]) -> list[str]:
    for flag in flags:
        shlex.split(flag)
    return flags


def _check_names(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"{name!r} cannot name a variable; use letters, digits and `_`")
    return variables


def _check_memory(memory: object) -> object:
    if memory not in ("auto", "default") and parse_size(str(memory)) < 2**20:
        raise ValueError("should be `auto`, `default` or a size with its unit, such as 200GiB")
    return memory


def _as_written(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


Flags = Annotated[Texts, AfterValidator(_check_flags)]


class Queue(Section):
    """A list. A job goes to the first queue that takes its nodes and its time."""

    name: Text | None = None
    """The Slurm partition or PBS queue; by default the site's."""
    min_nodes: Count = 1
    """A smaller job that no other queue takes asks for this many, if `idle_node_hours` allows."""
    max_nodes: Count | None = None
    """The most nodes of a job."""
    min_walltime: Pause = 0.0
    """A shorter job asks for this long, and ends when it is done."""
    max_walltime: Duration | None = None
    """The longest job. Runs are packed into jobs up to half of it."""
    flags: Flags = []
    """Further arguments for jobs in this queue, such as `--qos=debug`."""

    @property
    def longest_s(self) -> float:
        return self.max_walltime or math.inf

    @model_validator(mode="after")
    def _takes_some_job(self) -> Self:
        if self.min_nodes > (self.max_nodes or math.inf) or self.min_walltime > self.longest_s:
            raise ValueError(f"{self.name or 'a queue'} has a minimum above its maximum")
        return self


class Scheduling(Section):
    """Batch jobs, under `--profile slurm` and `--profile pbs`."""

    account: Text | None = None
    """The account or project to charge."""
    queue: Text | None = None
    """The Slurm partition or PBS queue of every job. If `queues` lists it, those limits hold."""
    queues: Annotated[list[Queue], BeforeValidator(lambda queues: queues or [])] = []
    exclusive: bool = True
    """Whether probes have their nodes to themselves."""
    cores_per_node: Count | None = None
    """A node's cores. Under PBS, a job that has its nodes to itself then asks for all of them."""
    memory: Annotated[Literal["auto", "default"] | Size, BeforeValidator(_check_memory)] = "auto"
    """What a probe asks for on each node; the page cache counts against it. `auto` is all of an
    exclusive node under Slurm. With `default`, no job asks for any amount."""
    flags: Flags = []
    """Further arguments for `sbatch` or `qsub`, such as `--constraint=cpu`. `{nodes}`, `{ranks}`,
    `{ranks_per_node}`, `{cores}`, `{memory_mb}` and `{account}` are filled in."""
    setup: Texts = []
    """Lines of Bash that each job runs first, such as `module use /soft/modulefiles`."""
    modules: Texts = []
    """Environment modules that each job loads, after `setup`."""
    environment: Annotated[
        dict[str, Annotated[str, BeforeValidator(_as_written)]], AfterValidator(_check_names)
    ] = {}
    """Variables that each job sets, after `modules`. The values are taken as they stand."""
    inherit_environment: bool = True
    """Whether jobs get the variables of the command that submits them (`-V`, `--export=ALL`)."""
    spacing: Pause = 0.0
    """The least time from the end of one job to the start of the next, under any profile. No
    nodes are held meanwhile."""
    retries: Annotated[int, Field(ge=0, le=20)] = 2
    """Further tries that one command gives the runs of a failed job."""
    max_wait: Duration = 7 * 86400.0
    """A job that has queued this long is cancelled, and counts as failed."""
    idle_node_hours: Annotated[float, Field(ge=0)] = 0.25
    """What a run may leave idle by joining a larger job, and a job by asking for a queue's
    `min_nodes`. More means fewer waits in the queue."""
    expected_wait: Pause = 600.0
    """The usual wait in the queue, for the estimate of calendar time."""
    analysis: Literal["login", "jobs"] = "login"
    """Whether analysis steps run where the command does, or as batch jobs."""

    @property
    def prepares_jobs(self) -> bool:
        """Whether a job may find programs and libraries that cannot be seen from here."""
        return bool(self.setup or self.modules or self.environment)
