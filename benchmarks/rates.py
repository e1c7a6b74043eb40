"""How often the verdicts are wrong, on synthetic studies whose faults are known.

`rates.py [SEEDS [SCENARIO...]]`, by default seeds 0 to 199 of every scenario. Each study is the
simulator's many-pairs experiment on 336 targets, analysed by the workflow's own steps. Only the run
files are left out: the runs go straight into pairs.h5.
"""

import contextlib
import json
import multiprocessing
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from burstlab.bursts import pairs
from burstlab.bursts.simulation.campaign import Campaign
from burstlab.bursts.simulation.machine import Machine
from burstlab.bursts.simulation.study import configure
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.results.tables import read_table
from burstlab.steps import (
    calendar,
    components,
    conditions,
    instances,
    locality,
    persistence,
    predictable,
    scores,
    target_pattern,
)

EXPERIMENT = "  many_pairs: {{pairs: {clients}}}\n"
OF_PLACE_AND_TIME = {"nights", "weekends", "dense"}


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
    """The components called slow or confounded, or listed as suspects."""
    called_slow: set[str]


def analyse(campaign: Campaign) -> None:
    settings, size = campaign.study.config.analysis, campaign.study.config.analysis.practical_size
    runs = [(Attempt.of(run, 1), run) for run in campaign.runs()]
    attempts = [attempt for attempt, _ in runs]
    Inventory(attempts, {}, []).save(Path.cwd())
    Path("nodes.csv").write_text(campaign.machine.topology_table())
    pairs.collect(runs, pairs.first_instance_numbers(attempts))
    conditions.run(**settings.conditions.model_dump())
    instances.run(**settings.peak.model_dump())
    scores.run(classes={})
    components.run(size, classes=[])
    # Without a fault every finding is looked at, and with one only those that could take it up.
    kinds = set(campaign.faults.kinds)
    if not kinds & OF_PLACE_AND_TIME:
        target_pattern.run(size)
        persistence.run()
        predictable.run(size)
    if kinds <= OF_PLACE_AND_TIME:
        locality.run(size, ["nodes.csv"], **settings.topology.model_dump())
        calendar.run(size, settings.timezone)


def trial(scenario: Scenario, seed: int) -> Result:
    machine = Machine(336, scenario.nodes)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        study = configure(Path(folder), machine, scenario.jobs, seed, EXPERIMENT)
        campaign = Campaign(study, machine, scenario.jobs, scenario.faults, slowdown=0.2)
        analyse(campaign)
        findings = {it.stem: json.loads(it.read_text()) for it in Path("work/findings").iterdir()}
        verdicts = read_table("components").set_index("name")["verdict"]
        suspects = set(read_table("suspects")["name"])
    planted = {name for names in campaign.faults.names(machine).values() for name in names}
    blamed = set(verdicts.index[verdicts.isin(["slow", "confounded"])]) | suspects
    return Result(findings, planted, blamed, set(verdicts.index[verdicts == "slow"]))


def report(name: str, results: list[Result]) -> None:
    print(f"\n{name}: {len(results)} studies of {SCENARIOS[name].jobs} jobs")
    for key in sorted(results[0].findings):
        verdicts = Counter(result.findings[key]["verdict"] for result in results)
        print(f"  {key:<16}", *(f"{it} {verdicts[it]:>3}  " for it in ("yes", "no", "unknown")))
    planted = Counter(name[:3] for it in results for name in it.planted)
    found = Counter(name[:3] for it in results for name in it.planted & it.called_slow)
    for prefix, kind in (("OST", "targets"), ("nid", "nodes"), ("oss", "servers")):
        if planted[prefix]:
            print(f"  planted {kind} called slow: {found[prefix]:,} of {planted[prefix]:,}")
    wrong = sum(bool(it.blamed - it.planted) for it in results)
    print(f"  studies that blame a healthy part: {wrong}", flush=True)


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 200)
    with multiprocessing.Pool() as pool:
        for name in sys.argv[2:] or SCENARIOS:
            report(name, pool.starmap(trial, [(SCENARIOS[name], seed) for seed in seeds], 1))
