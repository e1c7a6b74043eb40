"""How often the verdicts are wrong, on synthetic studies whose faults are known.

`rates.py [[FIRST:]END [NAME...]]`, by default seeds 0 to 99 of every scenario and case. A scenario
is the simulator's many-pairs experiment on 336 targets, and a case is a table from
`tests/support/cases`. Both are analysed by the workflow's own rules.
The name `cases` stands for all cases.
"""

import multiprocessing
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from burstlab.bursts.simulation.campaign import Campaign
from burstlab.bursts.simulation.machine import Machine
from burstlab.bursts.simulation.study import configure, write_runs
from burstlab.results.findings import Verdict
from support.cases import all_cases
from support.cases.parts import named
from support.workflow import findings_of, run_rules, table_of

EXPERIMENT = "  many_pairs: {{pairs: {clients}}}\n"
OF_PLACE_AND_TIME = {"nights", "weekends", "dense"}
CASES = all_cases()


@dataclass(frozen=True)
class Scenario:
    faults: tuple[str, ...] = ()
    jobs: int = 120
    nodes: int = 1344


SCENARIOS = {
    "no fault": Scenario(),
    "no fault, 6 jobs": Scenario(jobs=6, nodes=336),
    "components": Scenario(("targets", "nodes", "server"), jobs=30, nodes=336),
    "numbering": Scenario(("blocks", "first"), jobs=30, nodes=336),
    "time and place": Scenario(("nights", "weekends", "dense")),
}


@dataclass(frozen=True)
class Result:
    findings: dict[str, dict[str, str]]
    planted: set[str]
    blamed: set[str]
    """The components called slow, or marked `act`."""
    leads: set[str]
    called_slow: set[str]


def analyse(campaign: Campaign) -> None:
    write_runs(campaign)
    # Without a fault every finding is looked at, and with one only those that could take it up.
    kinds, rules = set(campaign.faults.kinds), ["components"]
    if not kinds & OF_PLACE_AND_TIME:
        rules += ["target_pattern", "predictable"]
    if kinds <= OF_PLACE_AND_TIME:
        rules += ["locality", "calendar"]
    run_rules(campaign.study.folder, *rules)


def trial(scenario: Scenario, seed: int) -> Result:
    machine = Machine(336, scenario.nodes)
    with tempfile.TemporaryDirectory() as folder:
        study = configure(Path(folder), machine, scenario.jobs, seed, EXPERIMENT)
        campaign = Campaign(study, machine, scenario.jobs, scenario.faults, slowdown=0.2)
        analyse(campaign)
        findings = findings_of(study.folder)
        verdicts = table_of(study.folder, "components").set_index("name")["verdict"]
        suspects = table_of(study.folder, "suspects")
    planted = {name for names in campaign.faults.names(machine).values() for name in names}
    slow = set(verdicts.index[verdicts == "slow"])
    acts, leads = (named(suspects[suspects["severity"] == level]) for level in ("act", "watch"))
    return Result(findings, planted, slow | acts, leads, slow)


def report(name: str, results: list[Result]) -> None:
    print(f"\n{name}: {len(results)} studies of {SCENARIOS[name].jobs} jobs")
    for key in sorted(results[0].findings):
        verdicts = Counter(result.findings[key]["verdict"] for result in results)
        print(f"  {key:<16}", *(f"{verdict} {verdicts[verdict]:>3}  " for verdict in Verdict))
    planted = Counter(name[:3] for result in results for name in result.planted)
    called_slow = Counter(
        name[:3] for result in results for name in result.planted & result.called_slow
    )
    for prefix, kind in (("OST", "targets"), ("nid", "nodes"), ("oss", "servers")):
        if planted[prefix]:
            print(f"  planted {kind} called slow: {called_slow[prefix]:,} of {planted[prefix]:,}")
    wrong = sum(bool(result.blamed - result.planted) for result in results)
    leads = sum(bool(result.leads - result.planted) for result in results)
    print(f"  studies that blame a healthy part: {wrong}; with a lead on one: {leads}", flush=True)


def case_trial(name: str, seed: int) -> tuple[bool, bool]:
    with tempfile.TemporaryDirectory() as folder:
        results = CASES[name].analysed(Path(folder), seed)
        return bool(CASES[name].right(results)), bool(CASES[name].wrong(results))


def report_case(name: str, seeds: range, outcomes: list[tuple[bool, bool]]) -> None:
    right, wrong = map(sum, zip(*outcomes, strict=True))
    missed = [seeds[at] for at, outcome in enumerate(outcomes) if outcome != (True, False)]
    which = f"  (seeds {', '.join(map(str, missed[:8]))})" if missed else ""
    print(f"{name:<34} right {right:>3}  wrong {wrong:>3}  of {len(outcomes)}{which}", flush=True)


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1].split(":"))) if sys.argv[1:] else range(100)
    # Each reading of the Snakefile leaves some memory behind.
    with multiprocessing.Pool(maxtasksperchild=50) as pool:
        for name in CASES if sys.argv[2:] == ["cases"] else sys.argv[2:] or [*CASES, *SCENARIOS]:
            if name in CASES:
                outcomes = pool.starmap(case_trial, [(name, seed) for seed in seeds], 1)
                report_case(name, seeds, outcomes)
            else:
                report(name, pool.starmap(trial, [(SCENARIOS[name], seed) for seed in seeds], 1))
