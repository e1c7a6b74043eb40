"""SYNTHETIC runs of workloads: the real plan and the real run files, with made-up rates."""

import json
from dataclasses import asdict
from random import Random

import numpy as np

from burstlab.design.base import Site
from burstlab.design.planner import freeze
from burstlab.formats import phases
from burstlab.formats.plan import Storage, Target
from burstlab.formats.sample import OK, Sample
from burstlab.formats.seal import assemble, file_run

START = 1_780_000_000


def site_of(targets, nodes=4, processes=2, unusable=()):
    every = [Target(f"OST{n:04x}", f"oss{n // 4}") for n in range(targets)]
    down = [
        Target(own.name, own.server, unusable="stopped") for own in every if own.name in unusable
    ]
    return Site(
        tuple(own for own in every if own.name not in unusable), nodes, processes, tuple(down)
    )


def _event(run, number, instance, operation, calls_per_s, start):
    """Each process makes its calls at its own steady rate."""
    work, size = instance.work, instance.transfer_bytes
    seconds = np.minimum(work.calls / calls_per_s, work.duration_s or np.inf)
    calls = np.minimum(np.ceil(seconds * calls_per_s), work.calls).astype(int)
    seconds = calls / calls_per_s
    step_s = seconds.max() / 255
    done = np.minimum(np.outer(np.arange(257) * step_s, calls_per_s), calls).astype(int).sum(axis=1)
    buckets = phases.bucket_of((1e9 / calls_per_s).astype(np.int64)).tolist()
    each = list(zip(calls.tolist(), seconds.tolist(), buckets, strict=True))
    clients = [writer.client for writer in instance.writers]
    phase = phases.Phase(operation, work.duration_s, step_s, np.diff(done).tolist(), clients)
    phase.processes = [phases.Process(work.calls, s, s / n, [bucket], [n]) for n, s, bucket in each]
    phase.is_last = operation == work.operations[-1]
    samples = [
        Sample(rank, OK, 0, n * size, start, s, calls=n) for rank, (n, s, _) in enumerate(each)
    ]
    return {
        **{"event": "instance", "run": run, "instance": number},
        **{"cut_short": False, "rival_probe": False, "phase": vars(phase)},
        "layouts": [asdict(layout) for layout in instance.files],
        "samples": list(map(vars, samples)),
    }


def add_runs(study, site, slow=None, noise=0.01, bytes_per_s=1e8):
    """File the config's runs. A process gets `bytes_per_s`, times its target's share in `slow`."""
    storage, random = Storage("posix", study.config.filesystem.system, "/SYNTHETIC"), Random(0)
    wanted = [key for key in study.wanted() if key.experiment in study.config.workloads]
    for job in sorted({key.run for key in wanted}):
        keys = [key for key in wanted if key.run == job]
        plan = freeze(study, storage, site, keys, f"{job}-synthetic", {}, False)
        hosts = [f"n{n}" for n in range(plan.clients)]
        begin = {"targets": list(map(vars, plan.targets)), "client_hosts": hosts}
        events = [
            {"event": "begin", "provenance": {"nodes": {host: {} for host in hosts}}, **begin}
        ]
        for index, run in enumerate(plan.runs):
            for number, instance in enumerate(run.instances):
                on = [instance.files[writer.file].targets for writer in instance.writers]
                shares = np.array([min((slow or {}).get(t, 1) for t in own or [""]) for own in on])
                for operation in instance.work.operations:
                    rates = shares * [random.lognormvariate(0, noise) for _ in on]
                    rates *= 1000 if instance.work.entry else bytes_per_s / instance.transfer_bytes
                    start = START + 3600 * job + len(events)
                    events.append(_event(index, number, instance, operation, rates, start))
        events = json.loads(json.dumps(events, default=vars))
        for index in range(len(plan.runs)):
            file_run(study.measurements, assemble(plan, index, events))
