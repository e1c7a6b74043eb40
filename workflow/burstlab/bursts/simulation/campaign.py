"""The runs that a study's real designs would measure on the synthetic machine."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from random import Random

import numpy as np

from burstlab import __version__
from burstlab.base.units import DAY_S
from burstlab.bursts.simulation import noise
from burstlab.bursts.simulation.bursts import Bursts, Speeds
from burstlab.bursts.simulation.faults import TIMEZONE, plant
from burstlab.bursts.simulation.machine import Machine
from burstlab.bursts.simulation.sharing import Floats, Ints
from burstlab.design.cost import JobCost, schedule
from burstlab.design.planner import derive_seed, rounds_of
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import SYNTHETIC

BEGINNING = datetime(2013, 1, 1, 5, tzinfo=UTC).timestamp()
_BETWEEN_INSTANCES_S = 1.0
_NODE_FACTS = (
    *("kernel", "os", "architecture", "filesystem_type", "mount_source", "mount_options"),
    *("lustre_client", "lustre_server", "mpi_library", "python", "mpi4py", "numpy", "container"),
)


class Campaign:
    def __init__(
        self, study: Study, machine: Machine, days: float, kinds: Collection[str], slowdown: float
    ) -> None:
        self.study, self.machine = study, machine
        seeds = np.random.SeedSequence(derive_seed(study.config.seed)).spawn(3)
        self._random, planting, daily = map(np.random.default_rng, seeds)
        self._days = noise.Days(daily)
        self.jobs = schedule(study, machine.site, study.wanted()).jobs
        self._pause_s = days * DAY_S / len(self.jobs)
        self._densities = self._random.random(len(self.jobs))
        self._allocations = [
            machine.allocate(job.clients, density, self._random)
            for job, density in zip(self.jobs, self._densities, strict=True)
        ]
        widest = max(job.clients for job in self.jobs)
        wide = np.concatenate([nodes for nodes in self._allocations if len(nodes) == widest])
        jobs_of_node = np.bincount(wide, minlength=machine.nodes)
        self.faults = plant(kinds, slowdown, machine, jobs_of_node, planting)
        self._lasting = {"router": np.ones(machine.router_of.max() + 1), "fabric": np.ones(1)}
        for kind, names in machine.names.items():
            unevenness = self._random.lognormal(0, noise.LASTING_SPREAD, len(names))
            self._lasting[kind] = self.faults.speeds(kind, len(names)) * unevenness
        self._spells = {
            kind: noise.Spells(kind, len(parts), self._random)
            for kind, parts in self._lasting.items()
        }
        self._targets = runfile.table_of_targets(machine.site.targets)
        self._clock = BEGINNING

    def runs(self) -> Iterator[runfile.RunFile]:
        for number, job in enumerate(self.jobs):
            self._clock += self._random.exponential(self._pause_s)
            yield from self._job(number, job)

    def _job(self, number: int, job: JobCost) -> Iterator[runfile.RunFile]:
        machine, random, nodes = self.machine, self._random, self._allocations[number]
        in_job = {
            kind: lasting * random.lognormal(0, noise.IN_ONE_JOB[kind], len(lasting))
            for kind, lasting in self._lasting.items()
        }
        overall = random.lognormal(0, noise.JOB_SPREAD)
        overall *= self._days.speed(int(self._clock - BEGINNING) // DAY_S)
        hosts = [machine.names["node"][node] for node in nodes]
        config, name = self.study.config, f"{number + 1}-{SYNTHETIC}"
        provenance = {"burstlab": __version__, "timezone": TIMEZONE, "seed": config.seed}
        facts = dict.fromkeys(hosts, dict.fromkeys(_NODE_FACTS, SYNTHETIC))
        recorded = {"config": config.model_dump(mode="json"), "nodes": facts}
        for key in job.keys:
            seed = derive_seed(config.seed, key.experiment, key.run)
            design = self.study.designs[key.experiment]
            instances = list(rounds_of(design, machine.site, int(key.run), Random(seed)))
            bursts = Bursts.of(instances, job.clients, machine, random)
            speed = self.faults.for_density(self._densities[number], bursts.size)
            speed *= overall * self.faults.at(self._clock)
            shared_s = bursts.seconds(machine, self._speeds(in_job, nodes))
            start, seconds = self._timings(bursts, shared_s / speed)
            create_s = bursts.creation_s * seconds / shared_s
            tables = bursts.tables(machine, start=start, seconds=seconds, create_s=create_s)
            tables |= {"nodes": {"name": np.array(hosts)}, "targets": self._targets}
            complete, size = True, (len(instances), job.clients, job.clients)
            header = runfile.Header(key, name, config.filesystem.system, SYNTHETIC, complete, *size)
            yield runfile.RunFile(header, tables, {**provenance, "run_seed": seed, **recorded})

    def _speeds(self, in_job: dict[str, Floats], nodes: Ints) -> Speeds:
        now = {kind: own * self._spells[kind].speeds(self._clock) for kind, own in in_job.items()}
        client = now["node"][nodes] * now["router"][self.machine.router_of[nodes]]
        return Speeds(now["target"], now["server"], client, now["fabric"].item())

    def _timings(self, bursts: Bursts, seconds: Floats) -> tuple[Floats, Floats]:
        random, instance = self._random, bursts.instance
        first = np.searchsorted(instance, np.arange(len(bursts.instances)))
        least_s = np.array([planned.lasts_s for planned in bursts.instances])

        def ends(times: Floats) -> Floats:
            lengths = np.maximum.reduceat(times, first) + _BETWEEN_INSTANCES_S
            return np.cumsum([self._clock, *np.maximum(lengths, least_s)])

        minute = (ends(seconds)[instance] - self._clock).astype(int) // 60
        spell = minute * self.machine.targets + bursts.stripe_target[bursts.first_stripe]
        spells, spell = np.unique(spell, return_inverse=True)
        speed = noise.setbacks(len(spells), noise.BUSY_MINUTES, random)[spell]
        speed *= noise.setbacks(len(seconds), noise.STRAGGLERS, random)
        speed *= random.lognormal(0, noise.INSTANCE_SPREAD, len(first))[instance]
        seconds = seconds / (speed * random.lognormal(0, noise.PAIR_SPREAD, len(seconds)))
        moments = ends(seconds)
        self._clock = float(moments[-1])
        return moments[instance], seconds
