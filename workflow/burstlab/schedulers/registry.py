"""The schedulers by the names of their profiles."""

from burstlab.schedulers.base import Scheduler
from burstlab.schedulers.pbs import Pbs
from burstlab.schedulers.slurm import Slurm

SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "pbs": Pbs()}
