"""SYNTHETIC measurements from a model of a file system, filed through the real ledger."""

from collections import Counter
from dataclasses import asdict, dataclass

import numpy as np

from burstlab.base.units import MIB
from burstlab.design.base import Site
from burstlab.design.cost import schedule
from burstlab.design.planner import freeze
from burstlab.formats.plan import POSIX, Storage, Target
from burstlab.formats.sample import OK, Sample
from burstlab.formats.seal import assemble, file_run
from burstlab.ledger.scan import take_inventory
from support.studies import make_study
from support.workflow import findings_of, run_rules

EXPERIMENTS = {
    "target_survey": {"clients": 4},
    "single_pipeline": {"burst_sizes": "1G", "processes": 1},
    "target_saturation": {"clients": [1, 2, 4, 8], "burst_sizes": "256M"},
    "server_saturation": {"clients": [1, 4, 8, 16], "total_sizes": "4G"},
    "fan_out": {"processes": [1, 2, 4, 8], "total_sizes": "1G"},
    "many_pairs": {"pairs": [4, 16]},
    "striping": {"total_sizes": "1G", "stripe_counts": [1, 4], "other_stripe_sizes": []},
    "write_sharing": {"clients": [2, 8], "burst_sizes": "16M"},
}


@dataclass
class Model:
    """Limits in MiB/s. A pair gets its fair share of the tightest stage on its path."""

    pipeline: float = 400
    node: float = 1e6
    target: float = 300
    server: float = 1e6
    network: float = 1e6
    servers: int = 4
    targets_per_server: int = 4
    shared_file: float = 1.0
    straggler_share: float = 0.0
    job_noise: float = 0.03
    pair_noise: float = 0.01
    extra_on_first_server: int = 0
    one_host: bool = False
    kernel: str = "synthetic"

    def targets(self):
        count = self.servers * self.targets_per_server
        extra = [Target(f"x{n}", "s0") for n in range(self.extra_on_first_server)]
        return (*(Target(f"t{n}", f"s{n % self.servers}") for n in range(count)), *extra)

    def seconds(self, instance, layouts, server_of, random):
        on_target, on_server, on_node = Counter(), Counter(), Counter()
        for writer in instance.writers:
            on_node[writer.client] += 1
            for target in (targets := layouts[writer.file].targets):
                on_target[target] += 1 / len(targets)
                on_server[server_of[target]] += 1 / len(targets)
        for writer in instance.writers:
            targets = layouts[writer.file].targets
            rate = min(
                self.pipeline * len(targets),
                self.node / on_node[writer.client],
                self.network / len(instance.writers),
                *(self.target / on_target[target] for target in targets),
                *(self.server / on_server[server_of[target]] for target in targets),
            )
            rate *= self.shared_file if instance.shared else 1
            rate *= random.lognormal(0, self.pair_noise)
            if random.random() < self.straggler_share:
                rate /= 2 + random.pareto(2)
            yield 0.005 + writer.bytes / (rate * MIB)


def job_events(plan, model, random, clock):
    hosts = ["host" if model.one_host else f"n{n}" for n in range(plan.clients)]
    nodes = {host: {"kernel": model.kernel} for host in hosts}
    targets = [asdict(target) for target in plan.targets]
    yield {
        "event": "begin",
        "client_hosts": hosts,
        "targets": targets,
        "provenance": {"nodes": nodes},
    }
    server_of = {target.name: target.server for target in plan.targets}
    load = random.lognormal(0, model.job_noise)
    for index, run in enumerate(plan.runs):
        for number, instance in enumerate(run.instances):
            default = type(instance.files[0])((plan.targets[0].name,))
            layouts = [layout if layout.targets else default for layout in instance.files]
            times = [
                load * seconds for seconds in model.seconds(instance, layouts, server_of, random)
            ]
            samples = [
                vars(Sample(rank, OK, 0, writer.bytes, clock[0], times[rank]))
                for rank, writer in enumerate(instance.writers)
            ]
            if instance.interface != POSIX:
                way = {"exchange": "library", "driver": None, "hints": {}}
                samples[0]["together"] = {"aggregation": "collective", "io_bytes": [], **way}
            clock[0] += max(times) + 1
            yield {
                "event": "instance",
                "run": index,
                "instance": number,
                "cut_short": False,
                "rival_probe": False,
                "layouts": [asdict(layout) for layout in layouts],
                "samples": samples,
            }


def fill(study, model, seed=0, tamper=lambda plan, events: None, hours=1):
    """File the runs that the study lacks. `tamper` may change each job's events first."""
    random = np.random.default_rng(seed)
    clients = study.config.clients
    site = Site(model.targets(), clients.nodes, clients.processes_per_node)
    storage = Storage("synthetic", study.config.filesystem.system, "/synthetic")
    inventory = take_inventory(study.folder)
    missing = [key for key in study.wanted() if key not in inventory.satisfied()]
    clock = [max((attempt.end + 1 for attempt in inventory.attempts), default=1.7e9)]
    first = len({attempt.job for attempt in inventory.attempts}) + 1
    for number, job in enumerate(schedule(study, site, missing).jobs, first):
        provenance = {"native_because": ""}
        plan = freeze(study, storage, site, job.keys, f"{number}-synthetic", provenance, True)
        events = list(job_events(plan, model, random, clock))
        clock[0] += 3600 * hours
        tamper(plan, events)
        for index in range(len(plan.runs)):
            if run := assemble(plan, index, events):
                file_run(study.measurements, run)
    return study


def synthetic_study(folder, model=None, **changes):
    config = {
        "filesystem": {"path": "/synthetic", "name": "SYNTHETIC"},
        "clients": {"nodes": 16, "processes_per_node": 8},
        "runs": 6,
        "rounds": 1,
        "experiments": EXPERIMENTS,
    }
    study = make_study(folder, **config | changes)
    return fill(study, model) if model else study


def analyse(study):
    """The findings on what limits writes."""
    run_rules(study.folder, "bottleneck", "stragglers", "striping", "write_sharing")
    return findings_of(study.folder)
