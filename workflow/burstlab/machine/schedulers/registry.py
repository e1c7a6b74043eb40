"""The schedulers by the names of their profiles."""

from burstlab.machine.schedulers.base import Scheduler
from burstlab.machine.schedulers.pbs import Pbs
from burstlab.machine.schedulers.slurm import Slurm

SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "pbs": Pbs()}
