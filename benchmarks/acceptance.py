"""How often acceptance gives a wrong verdict, on SYNTHETIC results.

    .venv/bin/python benchmarks/acceptance.py [--seeds N]

The truth lies just on the wrong side of the requirement, which is the hardest case, or well on the
right side. "Looking again" adds five jobs each time that a criterion is undecided, up to twenty.
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd

from burstlab.design.criteria import Criterion
from burstlab.topics.acceptance.rates import judge_rate
from burstlab.topics.acceptance.spread import judge_spread
from burstlab.topics.workloads.targets import effects_by_job, with_intervals

JOBS, MOST_JOBS, SCATTER = 5, 20, 0.03
NO_RESULTS = pd.DataFrame(columns=["workload", "operation", "setting", "source", "status"])
NAMES = {"workload": "w", "operation": "write"}


def steady(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return random.normal(0, SCATTER, shape)


def with_dips(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """One result in ten loses a third. The truth includes that."""
    return steady(random, shape) - 0.4 * ((random.random(shape) < 0.1) - 0.1)


def drifting(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Each job keeps 0.7 of the one before."""
    noise = steady(random, shape)
    for job in range(1, len(noise)):
        noise[job] = 0.7 * noise[job - 1] + noise[job] * (1 - 0.7**2) ** 0.5
    return noise


def of_rate(logs: np.ndarray) -> str:
    """`logs` has a row for each job and a column for each setting, against the requirement."""
    job, setting = np.indices(logs.shape).reshape(2, -1).astype(str)
    rates = 1e9 * np.exp(logs.ravel())
    usual = {"system": "s", "seconds": 60, "cached": False, "status": "ok", "late_ratio": np.nan}
    usual |= {"whole_ratio": 1.0, "source": "burstlab"}
    rows = pd.DataFrame({"job": job, "setting": setting, "bytes_per_s": rates, **usual, **NAMES})
    return judge_rate(Criterion(workload="w", bandwidth=10**9).model_dump(), rows, []).verdict


def of_targets(logs: np.ndarray) -> str:
    job, name = np.indices(logs.shape).reshape(2, -1)
    visits = {
        "phase": job,
        "job": job,
        "name": name,
        "processes": 1,
        "ops_per_s": np.exp(logs.ravel()),
    }
    table = with_intervals(effects_by_job(pd.DataFrame(visits))).reset_index()
    usual = {"setting": "", "kind": "target", "cached": False, "unusable": ""}
    table = table.assign(**NAMES, **usual, bytes_per_s=1.0, ops_per_s=1.0)
    return judge_spread(Criterion(targets_within=0.1).model_dump(), NO_RESULTS, table, []).verdict


def one_slow(targets: int, share: float) -> np.ndarray:
    return np.log([share] + [1] * (targets - 1))


CASES = {
    "rate 0.1 % short": (of_rate, np.log([0.999])),
    "rate 0.1 % short, 4 settings": (of_rate, np.log([0.999] * 4)),
    "rate 5 % short": (of_rate, np.log([0.95])),
    "rate 0.1 % over": (of_rate, np.log([1.001])),
    "rate 10 % over": (of_rate, np.log([1.1])),
    "8 targets, one 10.1 % slow": (of_targets, one_slow(8, 0.899)),
    "8 targets, one 9.9 % slow": (of_targets, one_slow(8, 0.901)),
    "1,008 equal targets": (of_targets, one_slow(1008, 1)),
    "1,008 targets, one 25 % slow": (of_targets, one_slow(1008, 0.75)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    seeds = parser.parse_args().seeds
    print(f"pass/fail/undecided of {seeds}: with {JOBS} jobs, and looking again")
    for name, (judge, truth) in CASES.items():
        cells = []
        for noise in (steady, with_dips, drifting):
            first, last = Counter(), Counter()
            for seed in range(seeds):
                logs = truth + noise(np.random.default_rng(seed), (MOST_JOBS, len(truth)))
                for jobs in range(JOBS, MOST_JOBS + 1, JOBS):
                    verdict = judge(logs[:jobs])
                    first[verdict] += jobs == JOBS
                    if verdict != "undecided":
                        break
                last[verdict] += 1
            counts = (
                "/".join(str(own[v]) for v in ("pass", "fail", "undecided"))
                for own in (first, last)
            )
            cells.append(f"{noise.__name__} {' '.join(counts)}")
        print(f"{name:<30}", "   ".join(cells), flush=True)


if __name__ == "__main__":
    main()
