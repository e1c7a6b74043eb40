"""A rank's place in the job, and what an instance gives back."""

from dataclasses import dataclass, field
from pathlib import Path

from burstlab.formats.phases import Phase
from burstlab.formats.plan import Instance, Layout
from burstlab.formats.sample import Sample
from burstlab.machine.filesystems.base import Backend
from burstlab.probe.health import Health, Reasons
from burstlab.probe.payload import Payload
from burstlab.probe.team import Team
from burstlab.probe.watch import Watch


@dataclass(frozen=True)
class Problem:
    """Why the job has to stop or, if only some targets refuse, to go round them."""

    reason: str
    full: bool = False
    refusing: Reasons = field(default_factory=dict)
    out_of_bounds: bool = False
    """Whether only this instance cannot be measured."""


SUSPENDED = Problem("The job was suspended in the middle of a burst, which was then made again")


@dataclass
class Measured:
    problem: Problem | None = None
    samples: list[Sample] = field(default_factory=list)
    """On rank 0, in the order of the writers. Empty if the burst never started."""
    layouts: list[Layout] = field(default_factory=list)
    device_bytes: int = 0
    """What rank 0's local disks moved meanwhile, for anyone; 0 if the files are not on one."""
    unwoken: bool = False
    """Whether a node may have had to open connections inside the burst."""
    phase: Phase | None = None
    """Of an instance that has several, each is measured apart."""


@dataclass(frozen=True)
class Member:
    """This rank's place in the job."""

    team: Team
    watch: Watch
    backend: Backend
    hosts: list[str]
    client_ranks: list[list[int]]
    epoch_offset: float
    """Added to this rank's monotonic clock, gives rank 0's wall clock."""
    devices: list[Path]
    """On rank 0, the counters of the local disks that hold the files."""
    health: Health
    payload: Payload = field(default_factory=Payload)

    def host_of(self, client: int) -> str:
        return self.hosts[self.client_ranks[client][0]]

    def users(self, instance: Instance, client: int) -> list[str]:
        """Return the hosts that touch a client's file: its own, and that which fills it."""
        clients = [client, (client + 1) % len(self.client_ranks)]
        return list(map(self.host_of, clients[: 1 + (instance.direction == "read")]))
