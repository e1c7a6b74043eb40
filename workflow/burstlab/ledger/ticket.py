"""A job's place in a scheduler's queue."""

from dataclasses import dataclass

from burstlab.machine.schedulers.base import State
from burstlab.machine.schedulers.registry import SCHEDULERS


@dataclass(frozen=True)
class Ticket:
    scheduler: str
    id: str
    name: str
    folder: str
    eligible_at: float
    """From when, in epoch seconds, it may start."""

    def __str__(self) -> str:
        return f"{SCHEDULERS[self.scheduler].NAME} job {self.id}"

    def state(self) -> State:
        return SCHEDULERS[self.scheduler].state(self.id, self.name, self.folder)

    def cancel(self) -> None:
        SCHEDULERS[self.scheduler].cancel(self.id)
