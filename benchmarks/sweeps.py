"""How often the verdicts on sharing and striping are wrong, on SYNTHETIC sweeps.

The practical size is 10 %. Exits 1 if any verdict is wrong in more than 5 % of the sweeps.
"""

import sys

import numpy as np
import pandas as pd

from burstlab.base.units import MIB
from burstlab.topics.limits import striping, write_sharing


def noisy_sweep(random, experiment, settings, effect):
    """Six jobs, with heavy low tails, and a disturbance that each job has for each setting."""
    rows = pd.DataFrame(
        {**setting, "job": job, "level": level * (effect if setting["treated"] else 1)}
        for job in range(6)
        for setting in settings
        for level in [random.lognormal(0, 0.15)] * 3
    )
    rates = rows["level"] / (1 + 0.2 * random.pareto(2, len(rows)))
    fixed = {"direction": "write", "counted": True, "shared_hosts": False, "targets": 1}
    fixed |= {"writers": 1, "cached": False, "setting": ""}
    return rows.assign(experiment=experiment, aggregate_bytes_per_s=rates, backend="", **fixed)


SHARING = [
    {"burst_bytes": MIB, "clients": n, "shared": shared, "treated": shared}
    for n in (2, 4, 8)
    for shared in (True, False)
]
STRIPES = [
    {
        "size_bytes": 1,
        "stripe_count": n,
        "stripe_bytes": 1,
        "default_layout": False,
        "treated": n > 1,
    }
    for n in (1, 2, 4, 8, 16)
]


_SHARING = write_sharing, write_sharing.sharing_costs, SHARING
_STRIPING = striping, striping.striping_gains, STRIPES
CASES = {
    "sharing costs nothing": (*_SHARING, 1, "yes"),
    "sharing costs 11 %": (*_SHARING, 0.89, "no"),
    "striping gains nothing": (*_STRIPING, 1, "yes"),
    "striping gains 11 %": (*_STRIPING, 1.11, "no"),
}


def wrong_verdicts(name, sweeps):
    module, tabulate, settings, effect, wrong = CASES[name]
    random, verdicts = np.random.default_rng(4), []
    for _ in range(sweeps):
        sweep = noisy_sweep(random, module.__name__.rpartition(".")[2], settings, effect)
        verdicts.append(module.judge(tabulate(sweep, 0.1), sweep, 0.1).verdict)
    return verdicts.count(wrong)


if __name__ == "__main__":
    sweeps = int(sys.argv[1]) if sys.argv[1:] else 200
    counts = {name: wrong_verdicts(name, sweeps) for name in CASES}
    for name, count in counts.items():
        print(f"{name}: wrong in {count} of {sweeps}")
    sys.exit(max(counts.values()) > 0.05 * sweeps)
