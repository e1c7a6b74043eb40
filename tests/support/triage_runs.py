"""A search on the SYNTHETIC machine, sealed into a run as the probe would seal it."""

import errno
import os
from dataclasses import asdict, replace

from burstlab.formats.plan import Plan, Run, Storage
from burstlab.formats.sample import FAILED, Sample
from burstlab.formats.seal import assemble, file_run
from burstlab.search.steps import target_of
from burstlab.topics.triage.answer import answer_of
from burstlab.topics.triage.kept import kept_files, key_of
from support.triage_machine import triage

T0 = 1_704_067_200


def _events(outcome, error):
    machine, events, errors = outcome.machine, [], {}
    for number, (planned, result) in enumerate(
        zip(machine.made, outcome.evidence.results, strict=True)
    ):
        kept = {timing.target for timing in result.timings}
        writers = [w for w in planned.writers if target_of(planned, w) in kept]
        files = tuple(planned.files[writer.file] for writer in writers)
        writers = tuple(replace(writer, file=n) for n, writer in enumerate(writers))
        start = T0 + machine.site.began + result.start
        samples = [
            vars(Sample(n, t.status, error * (t.status == FAILED), t.bytes, start, t.seconds))
            for n, t in enumerate(result.timings)
        ]
        errors |= {t.target: os.strerror(error) for t in result.timings if t.status == FAILED}
        events.append(
            {"event": "instance", "run": 0, "instance": number, "samples": samples}
            | {"detour": asdict(replace(planned, files=files, writers=writers))}
            | {"cut_short": False, "rival_probe": False, "layouts": list(map(asdict, files))}
        )
    begin = {"client_hosts": machine.hosts, "targets": list(map(vars, machine.targets))}
    provenance = {"nodes": {"cn0": {"mount_source": "synthetic"}}, "scheduler_job": ""}
    end = {"ended": outcome.ended, "filled": True, "unanswered": sorted(machine.unanswered())}
    end |= {"errors": list(errors.items()), "at": T0 + machine.site.began + machine.now}
    return [
        {"event": "begin", **begin, "provenance": provenance},
        *events,
        {"event": "searched", **end},
    ]


def add_triage(study, seed=0, error=errno.EIO, system="fs", joined=(), **site):
    """File one more triage, and return the study's answer."""
    outcome, number = triage(seed, **site), len(kept_files(study, "main")) + 1
    run = Run(key_of("main", number), seed, (), policy=outcome.evidence.policy)
    storage, clients = Storage("synthetic", system, ""), len(outcome.machine.hosts)
    plan = Plan(f"{number}-0", storage, (), clients, 1, False, 0, (run,), {"config": {}})
    file_run(study / "measurements", assemble(plan, 0, _events(outcome, error)))
    return answer_of(study, [study / name for name in kept_files(study, "main")], dict(joined))
