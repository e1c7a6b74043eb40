"""A run's instances as arrays, and the time that each burst takes at its share of the machine."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from burstlab.base.units import MIB
from burstlab.bursts.simulation.machine import Machine
from burstlab.bursts.simulation.sharing import Floats, Ints, fair_rates
from burstlab.formats import runfile
from burstlab.formats.aggregation import COLLECTIVE, of_interface
from burstlab.formats.plan import POSIX, Instance

PIPELINE, NODE, TARGET, SERVER = (rate * MIB for rate in (260, 1400, 300, 1600))
FABRIC = 1.5
"""What the fabric carries, over what all servers do. It fills only when other users are on it."""
LATENCY_S = 0.01
_DEFAULT_STRIPES = 4
_SHARED_FILE, _COLLECTIVE = 0.6, 0.85
_CREATES_PER_S = 4000
_AS_PLANNED = ("round", "setting", "size_bytes", "direction", "interface", "shared", "role")


@dataclass(frozen=True)
class Speeds:
    """What faults and other users leave of each part's bandwidth."""

    target: Floats
    server: Floats
    client: Floats
    fabric: float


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

    def _rates(self, machine: Machine, speeds: Speeds) -> Floats:
        """A slow part has less to share out, and its bursts also get less of whatever else they
        share. Others take up what they leave."""
        every, target = np.arange(len(self.size)), self.stripe_target
        of_stripe = np.repeat(every, self.stripes)
        of_target = speeds.target * speeds.server[machine.server_of]
        weight = np.minimum.reduceat(of_target[target], self.first_stripe)
        weight *= speeds.client[self.client]
        fabric = np.array([FABRIC * SERVER * machine.servers * speeds.fabric])
        whole, striped = np.ones(len(every)), 1 / self.stripes[of_stripe]
        bursts, parts, loads, capacities, count = [], [], [], [], 0
        for burst, member, load, capacity in (
            (every, self.client, whole, NODE * speeds.client),
            (of_stripe, target, striped, TARGET * of_target),
            (of_stripe, machine.server_of[target], striped, SERVER * speeds.server),
            (every, np.zeros_like(every), whole, fabric),
        ):
            # Instances run in turn, so each has all of the part to itself.
            part, used = pd.factorize(self.instance[burst] * len(capacity) + member)
            parts.append(part + count)
            count += len(used)
            capacities.append(capacity[used % len(capacity)])
            bursts.append(burst)
            loads.append(load)
        most = PIPELINE * np.sqrt(self.stripes) * weight
        return fair_rates(most, weight, *map(np.concatenate, (bursts, parts, loads, capacities)))

    def seconds(self, machine: Machine, speeds: Speeds) -> Floats:
        """Return each burst's time, before any chance of its own."""
        rate = self._rates(machine, speeds)
        kept = np.array([_kept_by_sharing(plan) for plan in self.instances])[self.instance]
        syncs = np.array([plan.creates or 1 for plan in self.instances])[self.instance]
        return np.asarray(syncs * LATENCY_S + self.size / (rate * kept) + self.creation_s)

    @property
    def creation_s(self) -> Floats:
        """One metadata server creates all the files, one after the other."""
        files = np.array([plan.creates * len(plan.writers) for plan in self.instances])
        return np.asarray(files[self.instance] / _CREATES_PER_S, float)

    def tables(self, machine: Machine, **timings: Floats) -> dict[str, runfile.Table]:
        """The instances, pairs and layouts of a run file, with the clients as its nodes."""
        count, plans = len(self.instances), self.instances
        targets, ends = self.stripe_target.tolist(), np.cumsum(self.stripes).tolist()
        stripes = [tuple(targets[start:end]) for start, end in pairwise([0, *ends])]
        bursts = list(zip(self.client.tolist(), stripes, stripes, strict=True))
        first = np.searchsorted(self.instance, np.arange(count))
        by_instance = (bursts[start:end] for start, end in pairwise([*first, len(bursts)]))
        servers = [target.server for target in machine.site.targets]
        spread, places, layouts = runfile.placement(by_instance, servers)
        instances = runfile.table_from_columns(
            "instances",
            count,
            **{name: [getattr(plan, name) for plan in plans] for name in _AS_PLANNED},
            **spread,
            instance=np.arange(count),
            writers=np.bincount(self.instance),
            default_layout=[not plan.files[0].targets for plan in plans],
            placed_as_asked=True,
            aggregation=[of_interface(plan.interface, COLLECTIVE) for plan in plans],
            files=[plan.file_count for plan in plans],
            stripe_count=self.stripes[first],
            stripe_bytes=[plan.files[0].stripe_bytes or MIB for plan in plans],
        )
        rank = np.arange(len(bursts)) - first[self.instance]
        who = {"instance": self.instance, "rank": rank, "client": self.client, "node": self.client}
        timings["write_s"] = timings["seconds"] - timings["create_s"]
        pairs = {**who, **places, **timings, "burst_bytes": self.size, "bytes": self.size}
        table = runfile.table_from_columns("pairs", len(bursts), **pairs)
        return {"instances": instances, "pairs": table, "layouts": layouts}
