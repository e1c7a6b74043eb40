"""What every scheduler offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from burstlab.base.commands import Answer, CommandFailed, without_colours

TIMEOUT_S = 60
LOG_NAME = "scheduler.log"
ALL_MEMORY = 0
WALLTIME_REACHED = "the job reached its walltime"

FIT_THE_QUEUE = "ask for less, or list the queues' limits under `scheduler.queues`"
ASK_ABOUT_THE_HOLD = "ask the site's staff why it was held"

_MAYBE_TAKEN = re.compile(
    r"timed out|did not finish|gave no job id|zero bytes|end of file|connection reset"
    r"|(send|receive|shutdown|communication|protocol) failure",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"unable to contact|cannot connect|temporarily|rate limit|standby mode|SubmitJob"
    r"|would exceed .*limit|maximum number of jobs",
    re.IGNORECASE,
)


def may_have_been_taken(error: CommandFailed) -> bool:
    """Whether a submission's answer was lost, so that the job may be in the queue all the same."""
    return bool(_MAYBE_TAKEN.search(str(error)))


def will_pass(error: CommandFailed) -> bool:
    """Whether a submission met an outage, or a limit on the jobs in the queue."""
    return bool(_PASSING.search(str(error)))


def accepted(answer: Answer) -> str:
    """Return a submission's output. A refusal keeps every line: a site's own may come anywhere."""
    if answer.code:
        words = without_colours(answer.errors + answer.output).split()
        raise CommandFailed(" ".join(words) or "it printed nothing")
    return answer.output


def job_id_in(answer: Answer, pattern: str) -> str:
    """Return a submitted job's id. A site's filter may print other lines."""
    if ids := re.findall(pattern, accepted(answer), re.MULTILINE):
        return str(ids[-1])
    raise CommandFailed(f"the scheduler gave no job id: {answer.output.strip()!r}")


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
    cores_per_node: int | None = None
    memory_mb: int | None = None
    """On each node, or ALL_MEMORY. None leaves it to the site."""
    inherits: bool = True
    """Whether the job gets this process's environment."""


@dataclass(frozen=True)
class State:
    phase: str
    """`queued`, `running`, `suspended`, `unknown` or `over`."""
    detail: str = ""
    """Why it waits, or what ended it if it did not end by itself."""
    failed: bool = False
    fix: str = ""
    """What to do, if it is queued for a reason that waiting will not mend."""


UNKNOWN = State("unknown", "the scheduler does not list the job")
"""No proof of its end: a site may answer from a cache that has not yet seen the job."""
FORGOTTEN = State("over", "the scheduler no longer knows the job")


class Scheduler(ABC):
    """Every method raises CommandFailed if the scheduler refuses or does not answer."""

    NAME: ClassVar[str]
    SUBMIT_PROGRAM: ClassVar[str]
    ID_VARIABLE: ClassVar[str]
    LAUNCHER: ClassVar[str]
    KILL_LINE: ClassVar[re.Pattern[str]]
    """Finds the cause in the line that the scheduler writes to the log of a job that it kills."""

    @abstractmethod
    def command(self, request: Request) -> list[str]:
        """Return the words that submit the job, from its script's folder."""

    @abstractmethod
    def preamble(self, request: Request) -> list[str]:
        """Return the first lines of the job's script."""

    @abstractmethod
    def submit(self, request: Request) -> str:
        """Submit the job, and return its id."""

    @abstractmethod
    def dry_run(self, request: Request) -> str:
        """Have the job judged without running it, and return what that showed."""

    @abstractmethod
    def state(self, job_id: str, name: str, folder: str) -> State:
        """Return the state of the job, if it has our name or was submitted from our folder.

        The id may have gone to another job since, and a site may rename jobs."""

    @abstractmethod
    def find(self, name: str, folder: str) -> str:
        """Return the id of such a job that is queued or running; empty if there is none."""

    @abstractmethod
    def cancel(self, job_id: str) -> None:
        """Cancel the job, if the scheduler has it. No cache answers this."""

    def topology(self) -> str:
        """The scheduler's own description of the network; empty if it has none."""
        return ""
