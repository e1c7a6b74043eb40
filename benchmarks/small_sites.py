"""Whether a component's interval holds when it has very few peers. The pairs are SYNTHETIC.

`small_sites.py [SEEDS]`. In every study, the first target or server is slow by less than half the
practical size, so `slow` is a wrong verdict.
"""

import multiprocessing
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstlab.base.units import DAY_S
from burstlab.formats.sample import OK
from burstlab.topics.variation.loads import LOAD_COLUMNS
from burstlab.topics.variation.score_file import Scores
from burstlab.topics.variation.verdicts import judge_view

JOBS, BLOCKS_A_JOB = 8, 3
IN_ONE_JOB, OF_ONE_PAIR = 0.1, 0.04
SLOWDOWN, PRACTICAL_SIZE = 0.04, 0.1


@dataclass(frozen=True)
class Site:
    targets: int
    servers: int = 0
    pairs_on_each: int = 1
    """In one block, as when lone pairs are compared within a job."""


SITES = {
    "2 targets": Site(2),
    "2 targets, in turn": Site(2, pairs_on_each=4),
    "3 targets": Site(3),
    "4 targets, in turn": Site(4, pairs_on_each=4),
    "16 targets": Site(16),
    "2 servers of 2 targets": Site(4, 2),
    "4 servers of 4 targets": Site(16, 4),
}


def scores_of(site: Site, seed: int) -> Scores:
    random = np.random.default_rng(seed)
    shape = (JOBS * BLOCKS_A_JOB, site.pairs_on_each, site.targets)
    block, _, target = np.indices(shape).reshape(3, -1)
    job, server_of = block // BLOCKS_A_JOB, np.arange(site.targets) % (site.servers or site.targets)
    logs = random.normal(0, IN_ONE_JOB, (JOBS, site.targets))[job, target]
    logs += random.normal(0, OF_ONE_PAIR, len(job))
    logs += np.log(1 - SLOWDOWN) * (server_of[target] == 0)
    pairs = {
        **{"job": job, "block": block, "target": target, "node": -1},
        "server": server_of[target] if site.servers else -1,
        **{"status": OK, "bytes_per_s": np.exp(logs), "view": 0, "equivalent": 0},
    }

    def named(prefix: str, count: int) -> pd.DataFrame:
        names = pd.Series([f"{prefix}{number}" for number in range(count)], dtype="str")
        return pd.DataFrame({"name": names, "class": ""})

    servers = [f"s{server}" if site.servers else "" for server in server_of]
    targets = named("t", site.targets).assign(server=servers)
    jobs = named("j", JOBS).assign(start=DAY_S * np.arange(JOBS, dtype=float))
    view = {"direction": "write", "loaded": False, "linked": True, "nodes_linked": True}
    parts = targets, named("s", site.servers), named("n", 0)
    loads = pd.DataFrame(columns=list(LOAD_COLUMNS)).astype(LOAD_COLUMNS)
    return Scores(pd.DataFrame(pairs), jobs, *parts, pd.DataFrame([view]), loads)


def trial(site: Site, seed: int) -> tuple[float, bool, bool]:
    """The first part's effect, whether its interval holds the truth, and if any part is slow."""
    tables = judge_view(scores_of(site, seed), 0, PRACTICAL_SIZE).tables
    table, first = pd.concat(tables), tables["server" if site.servers else "target"].iloc[0]
    holds = first["effect_low"] <= -SLOWDOWN <= first["effect_high"]
    return first["effect"], holds, (table["verdict"] == "slow").any()


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 400)
    with multiprocessing.Pool() as pool:
        for name, site in SITES.items():
            effects, held, slow = np.array(pool.starmap(trial, [(site, seed) for seed in seeds])).T
            print(
                f"{name:<24} mean effect {effects.mean():+.1%}, the interval held the truth in "
                f"{held.sum():.0f} of {len(seeds)}, and {slow.sum():.0f} called a part slow",
                flush=True,
            )
