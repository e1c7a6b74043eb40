"""Refusing a plan that is too long to lay out, from its settings alone."""

from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.design.base import Experiment
from burstlab.formats.plan import MOST_RUNS

MOST_INSTANCES = 1_000_000
MOST_BURSTS = 20_000_000
"""These two are of one run."""


def check_run(config: Path, name: str, settings: Experiment, rounds: int) -> None:
    """Count a run as if every value of each sweep met every value of the others."""
    instances = bursts = rounds
    for field, value in settings:
        values = value if isinstance(value, list) else [value]
        counts_writers = field in (*settings.NODE_SWEEPS, *settings.PROCESS_SWEEPS)
        instances *= len(values) or 1
        bursts *= sum(values) if counts_writers else len(values) or 1
    limits = (instances, MOST_INSTANCES, "instances"), (bursts, MOST_BURSTS, "bursts")
    for count, most, what in limits:
        if count > most:
            raise UserError(
                f"{config}: one run of {name} would have about {count:,} {what}, and the limit is "
                f"{most:,}; lower `rounds`, or shorten its sweeps"
            )


def check_runs(config: Path, total: int) -> None:
    if total > MOST_RUNS:
        raise UserError(
            f"{config}: the experiments have {total:,} runs between them, and the limit is "
            f"{MOST_RUNS:,}; lower `runs`, and measure the rest as another campaign"
        )
