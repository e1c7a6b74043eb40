"""How often `compare` names a target wrongly, and how often it finds one, on synthetic surveys.

`compare_targets.py [SEEDS]`, by default 40 pairs of each kind. Other users take 20 to 70 % of a
server in one spell of 20. The whole is 20 % slower in B, and one target loses 40 % more.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from burstlab.topics.compare.targets import compare_targets, leads

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.target_changes import loaded, visits

TEN, THIRTY = np.arange(10.0), np.arange(30.0)
SCHEDULES = {
    "10 jobs, 25 h apart": (25 * TEN, 300 + 25 * TEN, 8),
    "the same, with spells of 3 days": (25 * TEN, 300 + 25 * TEN, 72),
    "30 jobs, 25 h apart": (25 * THIRTY, 800 + 25 * THIRTY, 8),
    "10 jobs in one sitting": (TEN / 5, 100 + TEN / 5, 8),
    "10 jobs in one sitting, in turns": (TEN / 5, 0.1 + TEN / 5, 8),
}


def trial(targets, hours_a, hours_b, spell_hours, seed):
    a, b = loaded(np.random.default_rng(seed), targets, hours_a, hours_b, spell_hours=spell_hours)
    b += np.log(0.8)
    b[:, 0] += np.log(0.6)
    table = compare_targets(visits(a, hours_a), visits(b, hours_b), 0.1, True).set_index("name")
    others = table.drop(["t0", "s0"], errors="ignore")
    return {
        "pairs with a wrong name": int((~others["verdict"].isin(["same", "unknown"])).any()),
        "with a wrong lead": int(len(leads(others)) > 0),
        "found": int(table.loc["t0", "verdict"] == "slower"),
        "a lead": int("t0" in leads(table).index),
        "wrongly same": int(table.loc["t0", "verdict"] == "same"),
        "others same": float((others.query("kind == 'target'")["verdict"] == "same").mean()),
    }


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 40)
    for targets in (12, 1008):
        for name, schedule in SCHEDULES.items():
            total = Counter()
            for seed in seeds:
                total.update(trial(targets, *schedule, seed))
            total["others same"] = f"{total['others same'] / len(seeds):.0%}"
            print(f"{targets} targets, {name}: {dict(total)}", flush=True)
