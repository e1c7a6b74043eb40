"""Between the jobs of an adaptive survey: journal what comes next, and hold back what does not."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from burstlab.base.errors import UserError
from burstlab.design.base import Site
from burstlab.design.cost import schedule
from burstlab.design.forecast import next_only
from burstlab.design.refusals import over_budget
from burstlab.design.study import Study
from burstlab.formats import decisions, runfile
from burstlab.formats.decisions import Decision, Stop
from burstlab.formats.plan import RunKey
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.ledger.spending import spent_by


def _counted_runs(study: Study, attempts: Sequence[Attempt]) -> list[runfile.RunFile]:
    """Read the attempts, and keep those that the analysis counts too."""
    try:
        runs = [runfile.read(study.folder / own.path, with_provenance=False) for own in attempts]
    except runfile.UnreadableRunFile as error:
        raise UserError(f"a run file has become unreadable ({error}); try again") from None
    if not study.config.analysis.conditions.count_overlapped:
        runs = [run for run in runs if not run.tables["instances"]["rival_probe"].any()]
    on_real_nodes = [run for run in runs if 1 < run.header.clients <= run.header.hosts]
    return on_real_nodes or runs


def _is_affordable(study: Study, inventory: Inventory, key: RunKey, last: Attempt) -> bool:
    from burstlab.launch.policy import usable_targets

    targets = usable_targets(runfile.read(study.folder / last.path, with_provenance=False))
    site = Site(tuple(targets), study.config.clients.nodes, study.config.clients.processes_per_node)
    cost = next_only(study, site, schedule(study, site, [key]))
    cost = replace(cost, costs={name: replace(c, peak_bytes=0) for name, c in cost.costs.items()})
    return not any(over_budget(study, cost, spent_by(study, inventory)))


def _catch_up_with(study: Study, inventory: Inventory, name: str) -> None:
    design, done = study.designs[name], inventory.satisfied()
    number = next(n for n in range(1, len(done) + 2) if study.key(name, n) not in done)
    key = study.key(name, number)
    attempts = [a for a in inventory.attempts if replace(a.key, run=number) == key]

    def add(decision: Decision) -> None:
        place = max(decisions.read_decisions(study.measurements, key), default=0) + 1
        decisions.add_decision(study.measurements, key, place, decision)

    last = decisions.latest(study.measurements, key)
    if last and last.run > number:  # An earlier run's file was lost. Its own decision stands.
        return
    if not last or last.run < number:
        from burstlab.launch.policy import decide  # Its libraries would slow every job's start.

        assert design.policy
        runs = _counted_runs(study, [own for own in attempts if int(own.key.run) < number])
        add(last := decide(number, runs, design.policy, design.directions))
    if last.stop == Stop.SETTLED or number == 1 or number > design.runs:
        return
    if any(job.running for job in inventory.jobs) or study.stop_of(name):
        return
    if not _is_affordable(study, inventory, key, max(attempts, key=lambda own: own.start)):
        add(replace(last, stop=Stop.BUDGET.value, budget=study.limits))
    elif last.stop:
        add(replace(last, stop="", budget={}))


def catch_up(study: Study, inventory: Inventory, begin: bool = False) -> None:
    """Journal the decision that each adaptive experiment is waiting for. Without `begin`, leave
    alone those that have measured nothing, and a study that is someone else's."""
    begun = {(a.key.campaign, a.key.experiment, a.key.design) for a in inventory.attempts}
    for name, design in study.designs.items():
        ours = (study.config.campaign, name, design.hash) in begun
        if design.policy and (begin or (ours and os.access(study.measurements, os.W_OK))):
            with contextlib.suppress(FileExistsError):  # Another command decided the same.
                _catch_up_with(study, inventory, name)


def due(study: Study, inventory: Inventory, keys: Sequence[RunKey]) -> list[RunKey]:
    """Leave out the adaptive runs that are needless, or that wait for an earlier one."""
    adaptive = {name for name, design in study.designs.items() if design.policy}
    if not any(key.experiment in adaptive for key in keys):
        return list(keys)
    catch_up(study, inventory, begin=True)
    wanted = set(study.wanted())

    def is_due(key: RunKey) -> bool:
        return key in wanted and decisions.decision_for(study.measurements, key) is not None

    return [key for key in keys if key.experiment not in adaptive or is_due(key)]


def frozen_policies(study: Study, keys: Sequence[RunKey]) -> dict[str, Any]:
    """Return what a plan records of the policies behind its runs."""
    frozen = {}
    for key in keys:
        if (policy := study.designs[key.experiment].policy) and (decision := study.decision(key)):
            leads = {way: len(own.leads) for way, own in decision.directions.items()}
            frozen[key.experiment] = {
                **{"policy": decision.policy, **vars(policy), "seed": study.config.seed},
                **{"after_jobs": decision.jobs, "leads": leads},
            }
    return {"adaptive": frozen} if frozen else {}
