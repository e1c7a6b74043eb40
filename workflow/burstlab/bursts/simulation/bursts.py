"""A run's instances as arrays, and the time that each burst would take on a quiet machine."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from burstlab.base.units import MIB
from burstlab.bursts.simulation.machine import Machine
from burstlab.formats import runfile
from burstlab.formats.plan import POSIX, Instance

PIPELINE, NODE, TARGET, SERVER = (rate * MIB for rate in (260, 1400, 300, 1600))
LATENCY_S = 0.01
_DEFAULT_STRIPES = 4
_SHARED_FILE, _COLLECTIVE = 0.6, 0.85
_CREATES_PER_S = 4000
_AS_PLANNED = ("round", "setting", "size_bytes", "direction", "interface", "shared", "role")

Ints = NDArray[np.int_]


def _sharing(instance: Ints, member: Ints, weight: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each row, the summed weight of its instance's rows on the same member."""
    group = np.unique(instance * (member.max() + 1) + member, return_inverse=True)[1]
    return np.asarray(np.bincount(group, weight)[group], float)


def _kept_by_sharing(instance: Instance) -> float:
    kept = _SHARED_FILE if instance.interface == POSIX else _COLLECTIVE
    return kept if instance.shared else 1


@dataclass(frozen=True)
class Bursts:
    instances: list[Instance]
    instance: Ints
    client: Ints
    size: Ints
    stripes: Ints
    stripe_target: Ints
    """The targets of every burst, one burst after the other."""

    @classmethod
    def of(
        cls, instances: list[Instance], clients: int, machine: Machine, random: np.random.Generator
    ) -> "Bursts":
        """Return the bursts. Each instance gets its own draw of the clients, as in a real run."""
        number_of = {name: number for number, name in enumerate(machine.names["target"])}
        drawn, sizes, stripes, targets = [], [], [], []
        for instance in instances:
            files = [
                [number_of[name] for name in file.targets]
                or list(random.choice(machine.targets, _DEFAULT_STRIPES, replace=False))
                for file in instance.files
            ]
            drawn.append(random.permutation(clients)[[w.client for w in instance.writers]])
            for writer in instance.writers:
                sizes.append(writer.bytes)
                stripes.append(len(files[writer.file]))
                targets += files[writer.file]
        numbers = np.repeat(np.arange(len(instances)), [len(each) for each in drawn])
        columns = map(np.array, (sizes, stripes, targets))
        return cls(instances, numbers, np.concatenate(drawn), *columns)

    @property
    def first_stripe(self) -> Ints:
        return np.cumsum(self.stripes) - self.stripes

    def quiet_seconds(self, machine: Machine) -> NDArray[np.float64]:
        """Return each burst's time, at its fair share of the tightest stage on its path."""
        burst, target = np.repeat(np.arange(len(self.size)), self.stripes), self.stripe_target
        instance, part = self.instance[burst], 1 / self.stripes[burst]
        by_target = TARGET / _sharing(instance, target, part)
        by_server = SERVER / _sharing(instance, machine.server_of[target], part)
        rate = np.minimum.reduceat(np.minimum(by_target, by_server), self.first_stripe)
        rate = np.minimum(rate, PIPELINE * np.sqrt(self.stripes))
        rate = np.minimum(rate, NODE / _sharing(self.instance, self.client, np.ones(len(rate))))
        kept = np.array([_kept_by_sharing(plan) for plan in self.instances])[self.instance]
        syncs = np.array([plan.creates or 1 for plan in self.instances])[self.instance]
        return np.asarray(syncs * LATENCY_S + self.size / (rate * kept) + self.quiet_creation_s)

    @property
    def quiet_creation_s(self) -> NDArray[np.float64]:
        """One metadata server creates all the files, one after the other."""
        files = np.array([plan.creates * len(plan.writers) for plan in self.instances])
        return np.asarray(files[self.instance] / _CREATES_PER_S, float)

    def tables(self, machine: Machine, **timings: NDArray[np.float64]) -> dict[str, runfile.Table]:
        """The instances, pairs and layouts of a run file, with the clients as its nodes."""
        count, plans = len(self.instances), self.instances
        targets, ends = self.stripe_target.tolist(), np.cumsum(self.stripes).tolist()
        stripes = [tuple(targets[start:end]) for start, end in pairwise([0, *ends])]
        bursts = list(zip(self.client.tolist(), stripes, stripes, strict=True))
        first = np.searchsorted(self.instance, np.arange(count))
        by_instance = (bursts[start:end] for start, end in pairwise([*first, len(bursts)]))
        servers = [target.server for target in machine.site.targets]
        spread, places, layouts = runfile.placement(by_instance, servers)
        create_s = timings["seconds"] * self.quiet_creation_s / self.quiet_seconds(machine)
        instances = runfile.table_from_columns(
            "instances",
            count,
            **{name: [getattr(plan, name) for plan in plans] for name in _AS_PLANNED},
            **spread,
            instance=np.arange(count),
            writers=np.bincount(self.instance),
            default_layout=[not plan.files[0].targets for plan in plans],
            placed_as_asked=True,
            files=[plan.file_count for plan in plans],
            stripe_count=self.stripes[first],
            stripe_bytes=[plan.files[0].stripe_bytes or MIB for plan in plans],
        )
        rank = np.arange(len(bursts)) - first[self.instance]
        who = {"instance": self.instance, "rank": rank, "client": self.client, "node": self.client}
        timings |= {"write_s": timings["seconds"] - create_s, "create_s": create_s}
        pairs = {**who, **places, **timings, "burst_bytes": self.size, "bytes": self.size}
        table = runfile.table_from_columns("pairs", len(bursts), **pairs)
        return {"instances": instances, "pairs": table, "layouts": layouts}
