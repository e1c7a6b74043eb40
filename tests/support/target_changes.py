"""SYNTHETIC surveys of two sides, as `compare` reduces them, with other users' load on servers."""

import numpy as np
import pandas as pd

from burstlab.topics.compare.visits import CELL, Visits

PER_SERVER = 4
DESCRIBED = dict.fromkeys(CELL, 0) | {
    **{"experiment": "survey", "setting": "", "direction": "write"},
    **{"system": "fs", "cached": False},
}


def visits(logs, hours, nodes=None, **described):
    """`logs` has a row for each job, which began at `hours`, and a column for each target."""
    jobs, count = logs.shape
    names = [f"t{number}" for number in range(count)]
    levels = {"cell": 0, "job": np.repeat(np.arange(jobs), count).astype(str)}
    levels |= {"start": np.repeat(3600.0 * np.asarray(hours), count), "target": names * jobs}
    levels |= {"level": logs.ravel(), "node": -1 if nodes is None else np.tile(nodes, jobs)}
    targets = {"server": [f"s{n // PER_SERVER}" for n in range(count)], "class": "", "out": ""}
    cells = pd.DataFrame([DESCRIBED | described])
    return Visits(cells, pd.DataFrame(levels).dropna(), pd.DataFrame(targets, names))


def loaded(random, targets, hours_a, hours_b, noise=0.04, spell_hours=8, busy=0.05):
    """Both sides' logs. Targets differ for good, the whole varies by job, noise has heavy tails,
    and a server loses 20 to 70 % during a share `busy` of all spells."""
    own, servers = random.normal(20, 0.1, targets), np.arange(targets) // PER_SERVER
    shape = int(max(*hours_a, *hours_b) / spell_hours) + 2, servers.max() + 1
    losses = np.log(random.uniform(0.3, 0.8, shape)) * (random.random(shape) < busy)
    phase = random.random(shape[1])
    return [
        own
        + random.normal(0, 0.15, (len(hours), 1))
        + noise * 0.8 * random.standard_t(5, (len(hours), targets))
        + losses[(hours[:, None] / spell_hours + phase).astype(int)[:, servers], servers]
        for hours in (hours_a, hours_b)
    ]
