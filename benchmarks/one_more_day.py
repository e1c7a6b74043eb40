"""The CPU time of `analyse` after one more day, in long and in week-old SYNTHETIC studies.

    one_more_day.py [DAYS] [TRIALS] [TARGETS]     1,100 days, 3 trials and 16 targets by default

`daily` is the daily preset, with two run files and a job's folder a day. `imported` has one
imported run a day, with 16 pairs for each target.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from burstlab.base.units import DAY_S, MIB
from support.daily_study import daily_study, file_day
from support.synthetic import Model
from trials import BURSTLAB, cost, in_turn, ratios, show_over_libraries, spread

WEEK, NODES = 7, 8
Filer = Callable[[range], None]
"""Adds the days with these numbers to a study."""


def daily(folder: Path, first: date, targets: int) -> Filer:
    study, model = daily_study(folder), Model(servers=max(targets // 4, 1))

    def file(days: range) -> None:
        for day in days:
            file_day(study, first + timedelta(day), model, day + 1)

    return file


def imported(folder: Path, first: date, targets: int) -> Filer:
    def file(days: range) -> None:
        day, pair = (axis.ravel() for axis in np.meshgrid(days, range(16 * targets), indexing="ij"))
        instance, random = pair // NODES, np.random.default_rng(days.start)
        rows = {
            "experiment": "probe",
            "run": day + 1,
            "instance": instance,
            "node": [f"n{number}" for number in (pair + instance + day) % NODES],
            "target": [f"t{number}" for number in (pair + day) % targets],
            "bytes": 64 * MIB,
            "seconds": random.lognormal(-1, 0.1, len(day)),
            "start": pd.Timestamp(first).timestamp() + DAY_S * day + 2 * instance,
        }
        pd.DataFrame(rows).to_csv(table := folder.with_suffix(".csv"), index=False)
        cost(*BURSTLAB, "import", "pairs", folder, table)

    return file


def growing(folder: Path, kind: str, days: int, trials: int, targets: int) -> Callable[[], float]:
    """Write and analyse a study, and return a call that adds a day and times its analysis."""
    first = date.today() - timedelta(days + trials + 1)
    file = {"daily": daily, "imported": imported}[kind](folder, first, targets)
    file(range(days))
    cost(*BURSTLAB, "analyse", folder)
    further = iter(range(days, days + trials))

    def one_more() -> float:
        file(range(day := next(further), day + 1))
        return cost(*BURSTLAB, "analyse", folder).cpu_s

    return one_more


def main(folder: Path, days: int = 1100, trials: int = 3, targets: int = 16) -> None:
    names = {
        (kind, n): f"{kind}, {n:,} days" for kind in ("daily", "imported") for n in (WEEK, days)
    }
    studies = {
        name: growing(folder / f"{kind}-{length}", kind, length, trials, targets)
        for (kind, length), name in names.items()
    }
    seconds: dict[str, list[float]] = defaultdict(list)

    def trial() -> dict[str, float]:
        for name, own in in_turn(studies, 1).items():
            seconds[name] += own
        return {name: seconds[name][-1] for name in studies}

    print(f"One more day, in SYNTHETIC studies of {targets:,} targets", flush=True)
    show_over_libraries(trial, trials)
    for kind in ("daily", "imported"):
        long, short = (seconds[names[kind, length]] for length in (days, WEEK))
        print(f"{names[kind, days]}: {spread(ratios(long, short))} times the week-old study's")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(int, sys.argv[1:]))
