"""How much a daily study grows in a year. The sizes below are those of real files."""

from collections.abc import Mapping
from dataclasses import dataclass

from burstlab.design.base import Site
from burstlab.design.cost import RunCost, schedule
from burstlab.design.study import Study

DAYS = 365


@dataclass(frozen=True)
class _Bytes:
    each: int
    of_burst: int
    of_instance: int
    of_target: int

    def of(self, cost: RunCost, targets: int) -> int:
        rounds = cost.instances // len(cost.sweep)
        bursts = rounds * sum(len(instance.writers) for instance in cost.sweep)
        parts = self.of_burst * bursts + self.of_instance * cost.instances
        return self.each + parts + self.of_target * targets


_RUN_FILE = _Bytes(24_000, 17, 4, 12)
"""HDF5's own structures are most of a small one."""
_PLAN = _Bytes(200, 6, 0, 8)
_DERIVED = _Bytes(8_000, 185, 1_070, 30)
"""What a run adds to the tables and the caches."""
_JOB_BYTES, _JOB_FILES = 3_000, 8
"""With the folder itself."""
BATCH_JOB_FILES = 6
"""What a job leaves beyond that if it goes through a queue."""


@dataclass(frozen=True)
class Growth:
    """In a year."""

    jobs: int
    measurement_bytes: int
    files: int
    """Under `measurements/`, with folders. Nothing else gains files without bound."""
    derived_bytes: int
    """Under `results/` and `work/`."""


def yearly_growth(study: Study, site: Site, skipped: Mapping[str, str]) -> Growth | None:
    """Return None if no experiment is measured daily."""
    daily = (name for name, design in study.designs.items() if design.settings.ONCE_A_DAY)
    keys = [study.key(name, study.run_numbers(name)[0]) for name in daily if name not in skipped]
    if not keys:
        return None
    day, targets = schedule(study, site, keys), len(site.targets) + len(site.unusable)
    runs, plans, derived = (
        sum(sizes.of(cost, targets) for cost in day.costs.values())
        for sizes in (_RUN_FILE, _PLAN, _DERIVED)
    )
    jobs = len(day.jobs)
    kept, files = runs + plans + _JOB_BYTES * jobs, len(keys) + _JOB_FILES * jobs
    return Growth(DAYS * jobs, DAYS * kept, DAYS * files, DAYS * derived)
