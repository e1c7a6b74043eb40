"""The kinds of data that a study has, which decide its topics and figures."""

from collections import defaultdict
from typing import Any

from burstlab.base.units import DAY_S
from burstlab.design.study import Study
from burstlab.formats.plan import PROBE, WORKLOAD
from burstlab.ledger.inventory import Inventory
from burstlab.results.topic import (
    APPLICATIONS,
    CRITERIA,
    FEWEST_DAYS,
    MANY_DAYS,
    NOTES,
    RUNS,
    SEVERAL_HOSTS,
    WORKLOADS,
)

EXPERIMENTS = "runs other than the daily probes"


def kinds_of_runs(study: Study, inventory: Inventory, batch_jobs_first: bool) -> set[str]:
    """Return those of the runs on disk and in the config. Batch jobs may get several hosts."""
    selection: dict[str, Any] = study.selection | {"without": ()}  # Notes change no topic.
    every, config = inventory.attempts_of(**selection), study.config
    attempts = [attempt for attempt in every if attempt.role != WORKLOAD]
    designs = {name: own for name, own in study.designs.items() if name not in config.workloads}
    kinds = {*designs, *(attempt.key.experiment for attempt in attempts)}
    if kinds - {"daily", "daily_targets"}:
        kinds.add(EXPERIMENTS)
    if kinds:
        kinds.add(RUNS)
    if batch_jobs_first or any(attempt.hosts > 1 for attempt in attempts):
        kinds.add(SEVERAL_HOSTS)
    kinds |= {
        kind for kind, own in ((WORKLOADS, config.workloads), (CRITERIA, config.acceptance)) if own
    }
    if config.notes:
        kinds.add(NOTES)
    roles = {design.settings.ROLE for design in designs.values()}
    if (roles | {attempt.role for attempt in attempts}) - {PROBE}:
        kinds.add(APPLICATIONS)
    days = defaultdict[str, set[int]](set)
    for attempt in every:
        first, last = int(attempt.start // DAY_S), int(attempt.end // DAY_S)
        days[attempt.key.experiment].update(range(first, min(last + 1, first + FEWEST_DAYS)))
    if any(len(own) >= FEWEST_DAYS for own in days.values()):
        kinds.add(MANY_DAYS)
    return kinds
