"""What every scheduler offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from burstlab.base.commands import CommandFailed, run_command

TIMEOUT_S = 60
LOG_NAME = "scheduler.log"


@dataclass(frozen=True)
class Request:
    name: str
    script: Path
    """The job's output goes beside it."""
    nodes: int
    ranks_per_node: int
    walltime_s: float
    exclusive: bool
    delay_s: float = 0
    account: str | None = None
    queue: str | None = None
    flags: Sequence[str] = ()
    log: str = LOG_NAME

    def send(self, command: list[str], id_pattern: str) -> str:
        """Submit the script, and return the job's id. A site's filter may print other lines."""
        output = run_command([*command, self.script.name], TIMEOUT_S, folder=self.script.parent)
        if ids := re.findall(id_pattern, output, re.MULTILINE):
            return str(ids[-1])
        raise CommandFailed(f"{command[0]} gave no job id: {output.strip()!r}")


@dataclass(frozen=True)
class State:
    phase: str
    """`queued`, `running` or `over`."""
    detail: str = ""
    """Why it waits, or what ended it if it did not end by itself."""
    failed: bool = False
    blocked: bool = False
    """Queued for a reason that waiting will not mend."""


FORGOTTEN = State("over", "the scheduler no longer knows the job")


class Scheduler(ABC):
    """Every method raises CommandFailed if the scheduler refuses or does not answer."""

    NAME: ClassVar[str]
    SUBMIT_PROGRAM: ClassVar[str]
    ID_VARIABLE: ClassVar[str]
    LAUNCHER: ClassVar[str]
    PREAMBLE: ClassVar[tuple[str, ...]] = ()
    """The first lines of a job script."""

    @abstractmethod
    def submit(self, request: Request) -> str:
        """Submit the job, and return its id."""

    @abstractmethod
    def state(self, job_id: str, name: str, folder: str) -> State:
        """Return the state of the job, if it has our name or was submitted from our folder.

        The id may have gone to another job since, and a site may rename jobs."""

    @abstractmethod
    def cancel(self, job_id: str) -> None: ...

    def topology(self) -> str:
        """The scheduler's own description of the network; empty if it has none."""
        return ""
