"""How often `compare` is wrong, and how often it finds a change, on pairs of synthetic studies.

`compare_rates.py [SEEDS]`, by default 100 pairs of each kind. The two studies of a pair come from
the same model of a machine, with independent noise. Sides that take turns are the odd and the even
jobs of one study. A change scales all of B's bandwidths.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd

from burstlab.bursts import pairs
from burstlab.bursts.conditions import summary_and_runs
from burstlab.bursts.simulation.campaign import Campaign
from burstlab.bursts.simulation.machine import Machine
from burstlab.bursts.simulation.study import configure
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.stats.intervals import BANDWIDTH
from burstlab.topics.compare.comparison import compare

EXPERIMENTS = """\
  single_pipeline: {{burst_sizes: [16MiB, 256MiB, 1GiB], processes: [1, 4]}}
  target_saturation: {{clients: [1, 2, 4, 8], burst_sizes: [256MiB]}}
  many_pairs: {{pairs: [4, 14]}}
"""
SIDES = {
    "6 jobs in 30 days": (6, 30, False),
    "30 jobs in 120 days": (30, 120, False),
    "30 jobs in one sitting": (30, 0, False),
    "30 jobs in one sitting, in turns": (30, 0, True),
}
FACTORS = (1.0, 0.9, 0.8, 0.5)
PRACTICAL_SIZE = 0.1
YEAR_S = 365 * 86400


def instances(jobs: int, days: float, seed: int) -> pd.DataFrame:
    machine = Machine(28, 112)
    with tempfile.TemporaryDirectory() as folder:
        study = configure(Path(folder), machine, jobs, seed, EXPERIMENTS)
        campaign, joined = Campaign(study, machine, days, (), 0.2), Path(folder, "pairs.h5")
        runs = [(Attempt.of(run, 1), run) for run in campaign.runs()]
        attempts = [attempt for attempt, _ in runs]
        pairs.collect(joined, runs, pairs.first_instance_numbers(attempts))
        conditions = study.config.analysis.conditions.model_dump()
        return summary_and_runs(joined, Inventory(attempts, {}, []), **conditions)[0]


def trial(jobs: int, days: float, in_turns: bool, seed: int) -> dict[float, pd.DataFrame]:
    if in_turns:
        both = instances(2 * jobs, days, seed)
        odd = both.groupby("job")["start"].transform("min").rank(method="dense") % 2 == 1
        a, b = both[odd], both[~odd]
    else:
        a, b = (instances(jobs, days, 2 * seed + side) for side in (0, 1))
        b = b.assign(start=b["start"] + YEAR_S)
    changed = {factor: b.assign(**{BANDWIDTH: b[BANDWIDTH] * factor}) for factor in FACTORS}
    return {factor: compare(a, after, PRACTICAL_SIZE) for factor, after in changed.items()}


def report(name: str, trials: list[dict[float, pd.DataFrame]]) -> None:
    unchanged = [tables[1.0] for tables in trials]
    alarms = sum(table["verdict"].isin(["faster", "slower"]).any() for table in unchanged)
    misses = sum(
        ((table["ratio_low"] > 1) | (table["ratio_high"] < 1)).any() for table in unchanged
    )
    print(f"\n{name}: {len(trials)} pairs, with {len(unchanged[0])} rows each")
    print(f"  no change: any false verdict in {alarms}, any interval that misses in {misses}")
    for factor in FACTORS:
        rows = pd.concat(tables[factor] for tables in trials)
        verdicts = Counter(rows.loc[rows["level"] == "experiment", "verdict"])
        print(f"  experiments at {factor:.0%}: {dict(sorted(verdicts.items()))}", flush=True)


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 100)
    for name, sides in SIDES.items():
        report(name, [trial(*sides, seed) for seed in seeds])
