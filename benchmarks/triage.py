"""How often triage is right, on SYNTHETIC machines.

`triage.py [[FIRST:]END [NAME...]]`, by default seeds 0 to 199 of every case and ranking. The
search and the diagnosis are the real ones; the machine is `tests/support/triage_machine.py`.
The name `cases` leaves out the rankings.
"""

import multiprocessing
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.triage_cases import CASES
from support.triage_machine import BAD, HOUR, HOURS, MINUTES, Machine, Site, triage

LARGE = {"targets": 1000, "nodes": 8, "minutes": 10, "slow": {BAD: 0.5}}


def case_trial(name: str, seed: int) -> tuple[bool, bool]:
    return CASES[name].verdict(CASES[name].outcome(seed))


def rank(names: list[str]) -> int:
    return names.index(BAD) + 1 if BAD in names else len(names) + 1000


def short_spells(seed: int) -> dict[str, int]:
    return {"spells of 2 min": rank(triage(seed, **LARGE, busy=(MINUTES,)).names)}


def long_spells(seed: int) -> dict[str, int]:
    first, second = (triage(seed, **LARGE, busy=(MINUTES, HOURS), began=s) for s in (0, 4 * HOUR))
    in_both_first = sorted(second.names, key=lambda name: name not in first.names)
    return {"and of 4 h": rank(first.names), "a second triage 4 h later": rank(in_both_first)}


def true_speeds(seed: int) -> dict[str, int]:
    """Rank by the most that each target could give during the job. No probe can know more."""
    machine = Machine(seed, Site(**LARGE, busy=(MINUTES, HOURS)))

    def best(name: str) -> float:
        free = max(machine.free(name, now) for now in range(0, 481, 120))
        return float(free * machine.factor(name, "write"))

    return {"by true speeds": rank(sorted((target.name for target in machine.targets), key=best))}


RANKS = {"short spells": short_spells, "long spells": long_spells, "true speeds": true_speeds}
"""Each gives the rank of one target at half speed among 1,000."""

if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1].split(":"))) if sys.argv[1:] else range(200)
    with multiprocessing.Pool() as pool:
        for name in CASES if sys.argv[2:] == ["cases"] else sys.argv[2:] or [*CASES, *RANKS]:
            if name in CASES:
                trials = pool.starmap(case_trial, [(name, seed) for seed in seeds])
                found, wrong = map(sum, zip(*trials, strict=True))
                print(f"{name:<36} found {found:>3}  others named {wrong:>3}  of {len(seeds)}")
                continue
            ranks = pool.map(RANKS[name], seeds, 1)
            for key in ranks[0]:
                own = [trial[key] for trial in ranks]
                top, listed = sum(n <= 3 for n in own), sum(n < 1000 for n in own)
                print(
                    f"{key:<36} in the first three {top:>3}  listed {listed:>3}  of {len(own)}; "
                    f"median rank {statistics.median(own):g}"
                )
