"""Laying out runs: everything that could pose as an effect is drawn from a recorded seed."""

import hashlib
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from burstlab.design.application import Launched
from burstlab.design.base import Adapting, Site
from burstlab.design.configured import Design
from burstlab.design.study import Study
from burstlab.formats.decisions import Decision
from burstlab.formats.plan import Instance, Plan, Run, RunKey, Storage


def derive_seed(*parts: object) -> int:
    """Return a seed of 48 bits, which survive JSON readers and spreadsheets."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:6])


def adapted_round(design: Design, site: Site, decision: Decision, random: Random) -> list[Instance]:
    """As `one_round`, but each direction goes back to its own leads."""
    settings = design.settings
    assert isinstance(settings, Adapting)
    return [
        settings.with_io(instance, way)
        for way in settings.directions
        for tier in site.tiers()
        for instance in settings.adapted_round(
            tier, random, decision.directions.get(way), design.rounds
        )
    ]


def one_round(design: Design, site: Site, random: Random) -> list[Instance]:
    """The design's sweep with the I/O settings applied, not yet shuffled."""
    return design.settings.sweep(site, random)


def shape_of(instances: Sequence[Instance]) -> tuple[int, int]:
    """The clients, and the processes on each, that these instances need."""
    writers = [writer for instance in instances for writer in instance.writers]
    return max(w.client for w in writers) + 1, max(w.process for w in writers) + 1


def rounds_of(
    design: Design, site: Site, run: int, random: Random, decision: Decision | None = None
) -> Iterator[Instance]:
    """A run's instances, each round in its own random order."""
    site = design.settings.part_for(site if design.settings.EVERY_TIER else site.tiers()[0], run)
    for number in range(1, design.rounds + 1):
        if decision:
            sweep = adapted_round(design, site, decision, random)
        else:
            sweep = one_round(design, site, random)
        if not design.settings.IN_ORDER:
            random.shuffle(sweep)
        yield from (replace(instance, round=number) for instance in sweep)


def lay_out_run(
    design: Design,
    site: Site,
    clients: int,
    seed: int,
    run: int = 1,
    decision: Decision | None = None,
) -> tuple[Instance, ...]:
    """Return a run's instances, each on its own draw of the clients."""
    random, instances = Random(seed), []
    room = shape_of(one_round(design, site, Random(0))) if design.source else ()
    for instance in rounds_of(design, site, run, random, decision):
        if design.source and any(map(operator.gt, shape_of([instance]), room)):
            raise design.source.mistake(
                "round",
                "some rounds need more clients or processes than others, and a job is sized from "
                "one round; yield the largest instance in every round",
            )
        drawn = random.sample(range(clients), shape_of([instance])[0])
        writers = tuple(replace(w, client=drawn[w.client]) for w in instance.writers)
        instances.append(replace(instance, writers=writers))
    return tuple(instances)


def planned_run(study: Study, site: Site, key: RunKey, clients: int) -> Run:
    """Lay out a run for a job with that many clients."""
    design = study.designs[key.experiment]
    seed = derive_seed(study.config.seed, key.campaign, key.experiment, key.run)
    if isinstance(design.settings, Launched):
        return Run(key, seed, (), design.settings.program(study.folder))
    if design.source and design.hash != key.design:
        problem = "the defaults differ each time that the file is run; give them fixed values"
        raise design.source.mistake("Settings", problem)
    decision = study.decision(key)
    instances = lay_out_run(design, site, clients, seed, int(key.run), decision)
    if decision and not instances:  # Its leads have gone away since. Only a run can end the survey.
        instances = lay_out_run(design, site, clients, seed, int(key.run))
    return Run(key, seed, instances)


def rehearse(study: Study, site: Site, keys: Sequence[RunKey], clients: int) -> None:
    """Lay out the custom runs of a job, so that a mistake shows before anything is measured."""
    for key in keys:
        if key.experiment in study.executed:
            planned_run(study, site, key, clients)


def scope_of(storage: Storage, site: Site) -> dict[str, str | None]:
    """Return the part of a Lustre file system that is measured, which no design hash can hold."""
    if storage.backend != "lustre":
        return {}
    medium = "flash" if site.tiers()[0].targets[0].flash else "disk"
    return {"lustre_pool": ";".join(storage.pools) or None, "lustre_medium": medium}


def freeze(
    study: Study,
    storage: Storage,
    site: Site,
    keys: Sequence[RunKey],
    job: str,
    provenance: dict[str, Any],
    clients_may_share_hosts: bool,
) -> Plan:
    """The plan for one job that measures `keys`."""
    config = study.config
    designs = [study.designs[key.experiment] for key in keys]
    clients, processes = shape_of([i for d in designs for i in one_round(d, site, Random(0))])
    runs = [planned_run(study, site, key, clients) for key in keys]
    Random(derive_seed(*(run.seed for run in runs))).shuffle(runs)
    return Plan(
        job=job,
        storage=storage,
        targets=site.targets + site.unusable,
        clients=clients,
        processes_per_client=processes,
        clients_may_share_hosts=clients_may_share_hosts,
        walltime_s=config.launch.walltime,
        runs=tuple(runs),
        provenance={
            **provenance,
            **scope_of(storage, site),
            "seed": config.seed,
            "config": study.recorded_config(),
        },
    )
