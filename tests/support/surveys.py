"""SYNTHETIC adaptive surveys: the real policy, layout and analysis, on made-up physics.

It is that of `cases/tables`, which draws a whole study at once. Here a job is drawn only once the
policy has laid it out.
"""

from dataclasses import dataclass, field
from random import Random

import numpy as np
import pandas as pd

from burstlab.design.base import Site
from burstlab.design.configured import Design
from burstlab.design.cost import LAUNCH_S
from burstlab.design.experiments.target_survey import Settings
from burstlab.design.planner import lay_out_run
from burstlab.formats import runfile
from burstlab.formats.plan import RunKey, Target
from burstlab.launch.policy import decide
from burstlab.topics.variation.scores import score_pairs
from burstlab.topics.variation.slow_components import judge, judge_scores
from burstlab.topics.variation.suspects import suspect_table
from support.cases import tables
from support.cases.tables import DAY, HOUR, MIB, T0

INSTANCE_S = 1.5
"""As in `cases/tables`."""


def ost(number):
    return f"OST{number:04x}"


@dataclass
class Machine:
    """Each fault gives a factor for the rows of a job."""

    site: tables.Site
    seed: int
    target: object = None
    burst: object = None
    lasting: float = 0.02
    # What `cases/tables` lacks.
    open_ended: tuple = ()  # Share of targets, and the mean of exponential lengths.
    busy_servers: tuple = ()
    instance_jitter: float = 0
    job_jitter: float = 0  # Of each target in each job.
    drawn: dict = field(default_factory=dict)

    def __post_init__(self):
        self.rng = np.random.default_rng(self.seed)
        self.speed = self.rng.lognormal(0, self.lasting, self.site.targets)
        self.servers = self.site.targets // self.site.per_server
        self.targets = tuple(
            Target(ost(n), f"oss{n % self.servers:02d}") for n in range(self.site.targets)
        )

    def _factors(self, share):
        count = self.site.targets
        return np.where(self.rng.random(count) < share, self.rng.uniform(0.3, 0.8, count), 1)

    def _once(self, key, draw):
        if key not in self.drawn:
            self.drawn[key] = draw()
        return self.drawn[key]

    def _spells(self, rows, by, share, seconds):
        member = rows[by].to_numpy()
        phase = self._once((by, seconds), lambda: self.rng.random(self.site.targets))
        slots, factor = (rows.start / seconds + phase[member]).astype(int), np.ones(len(rows))
        for slot in np.unique(slots):
            of_slot = self._once((by, seconds, slot), lambda: self._factors(share))
            factor = np.where(slots == slot, of_slot[member], factor)
        return factor

    def _open_ended(self, now, share, seconds):
        then, factors = self._once("open", lambda: (now, self._factors(share)))
        ended = self.rng.random(len(factors)) > np.exp((then - now) / seconds)
        self.drawn["open"] = now, np.where(ended, self._factors(share), factors)
        return self.drawn["open"][1]

    def seconds(self, rows):
        site, rng, count = self.site, self.rng, len(rows)
        free = (self.speed * rng.lognormal(0, self.job_jitter, site.targets))[rows.target]
        free *= rng.lognormal(0, 0.1) * (self.target(rows) if self.target else 1)
        for spells in site.busy:
            free *= self._spells(rows, "target", *spells)
        if self.busy_servers:
            free *= self._spells(rows, "server", *self.busy_servers)
        if self.open_ended:
            free *= self._open_ended(rows.start.min(), *self.open_ended)[rows.target]
        rate = np.full(count, site.process)
        stages = (rows.node, site.client), (rows.target, site.target * free)
        for by, capacity in (*stages, (rows.server, site.server)):
            shares = rows.duplicated(["instance", by.name]).any()
            rate = (
                tables._shared(rows, rate, by, capacity) if shares else np.minimum(rate, capacity)
            )
        rate = rate * rng.lognormal(0, site.jitter, count) * (self.burst(rows) if self.burst else 1)
        rate *= rng.lognormal(0, self.instance_jitter, rows.instance.max() + 1)[rows.instance]
        stall = np.where(rng.random(count) < site.hiccups, rng.exponential(0.4, count), 0)
        return np.asarray(0.01 + rows.mib / rate + stall)

    def measure(self, key, instances):
        site = self.site
        begin = T0 + site.spacing * (key.run - 1 + self.rng.uniform(0, 0.3))
        held = self.rng.choice(site.nodes, site.width, replace=False)
        bursts = [
            (n, one.direction, w.client, int(one.files[w.file].targets[0][3:], 16), w.bytes / MIB)
            for n, one in enumerate(instances)
            for w in one.writers
        ]
        rows = pd.DataFrame(bursts, columns=["instance", "direction", "client", "target", "mib"])
        rows = rows.assign(run=key.run, node=held[rows.client], server=rows.target % self.servers)
        rows["start"] = begin + INSTANCE_S * rows.instance
        rows["day"] = (rows.start - T0) / DAY
        pairs = {name: rows[name] for name in ("instance", "client", "node", "target", "start")}
        pairs |= {"burst_bytes": rows.mib * MIB, "seconds": self.seconds(rows), "layout": -1}
        described = {
            "instance": range(len(instances)),
            "writers": [len(one.writers) for one in instances],
            **{
                name: [getattr(one, name) for one in instances] for name in ("setting", "direction")
            },
        }
        content = {
            "nodes": {"name": np.array([f"cn{n:04d}" for n in range(site.nodes)])},
            "targets": self._once("targets", lambda: runfile.table_of_targets(self.targets)),
            "instances": runfile.table_from_columns("instances", len(instances), **described),
            "pairs": runfile.table_from_columns("pairs", len(rows), **pairs),
        }
        size = len(instances), site.width, site.width
        header = runfile.Header(key, f"job{key.run}", "SYNTHETIC", "synthetic", True, *size)
        return runfile.RunFile(header, content, {})


@dataclass
class Surveyed:
    runs: list
    decisions: list

    def __post_init__(self):
        pairs, instances, attempts, first = [], [], [], 0
        for row, run in enumerate(self.runs):
            own = pd.DataFrame(run.tables["pairs"])
            pairs.append(own.assign(instance=own["instance"] + first))
            instances.append(pd.DataFrame(run.tables["instances"]).assign(attempt_row=row))
            attempts.append(
                vars(run.header.key) | {"job": run.header.job, "start": own.start.min()}
            )
            first += len(instances[-1])
        attempts, last = pd.DataFrame(attempts), self.runs[-1].tables
        joined = {
            "pairs": pd.concat(pairs, ignore_index=True),
            "instances": pd.concat(instances, ignore_index=True),
            "attempts": attempts,
            **{name: pd.DataFrame(last[name]) for name in ("targets", "nodes")},
        }
        self.scores = score_pairs(joined, pd.Series(True, attempts.index), {})
        unusable = pd.DataFrame(columns=["name", "unusable", "job", "start"], dtype="str")
        components, suspects = judge_scores(self.scores, attempts, unusable, 0.1)
        self.finding = judge(components, suspects, 0.1, [])
        self.components, self.suspects = components.set_index("name"), suspect_table(suspects)
        self.node_hours = (
            self.runs[0].header.clients * (LAUNCH_S * len(self.runs) + INSTANCE_S * first) / HOUR
        )

    def named(self, severity):
        rows = self.suspects[self.suspects["severity"] == severity]
        return set(
            ";".join(rows["members"].mask(rows["members"] == "", rows["name"])).split(";")
        ) - {""}

    @property
    def blamed(self):
        """The parts that are called slow, or marked `act`."""
        slow = (self.components[["verdict", "read_verdict"]] == "slow").any(axis=1)
        return self.named("act") | set(self.components.index[slow])


def surveyed(machine, runs=20, **settings):
    """Go on until the policy stops, or for `runs` jobs."""
    settings = Settings(**{"adaptive": True, "clients": machine.site.width} | settings)
    design = Design("target_survey", settings, runs, 1, "design")
    site, random = Site(machine.targets, machine.site.width, 8), Random(machine.seed)
    done, decisions = [], [None]
    for number in range(1, runs + 1):
        seed = random.getrandbits(48)
        instances = lay_out_run(design, site, site.nodes, seed, number, decisions[-1])
        done.append(machine.measure(RunKey("main", design.name, design.hash, number), instances))
        if design.policy:
            decisions.append(decide(number + 1, done, design.policy, settings.directions))
            if decisions[-1].stop:
                break
    return Surveyed(done, decisions[1:])


def machine_of(seed, **changes):
    """400 targets, and jobs seven hours apart."""
    site = {"targets": 400, "spacing": 7 * HOUR}
    site |= {
        name: changes.pop(name)
        for name in vars(tables.Site())
        if name in changes and name != "target"
    }
    return Machine(tables.Site(**site), seed, **changes)


def slowed(factor, query):
    return lambda rows: np.where(rows.eval(query), factor, 1.0)
