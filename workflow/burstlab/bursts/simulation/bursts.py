"""A run's instances as arrays, and the time that each burst would take on a quiet machine."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    if not instance.shared:
        return 1
    return _SHARED_FILE if instance.interface == POSIX else _COLLECTIVE


def _distinct(outer: Ints, inner: Ints) -> tuple[Ints, Ints]:
    size = inner.max() + 1
    return np.divmod(np.unique(outer * size + inner), size)


@dataclass(frozen=True)
class Bursts:
    instances: Sequence[Instance]
    instance: Ints
    client: Ints
    size: Ints
    stripes: Ints
    stripe_target: Ints
    """The targets of every burst, one burst after the other."""

    @classmethod
    def of(
        cls,
        instances: Sequence[Instance],
        clients: int,
        machine: Machine,
        random: np.random.Generator,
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

    @property
    def burst_of_stripe(self) -> Ints:
        return np.repeat(np.arange(len(self.size)), self.stripes)

    def quiet_seconds(self, machine: Machine) -> NDArray[np.float64]:
        """Return each burst's time, at its fair share of the tightest stage on its path."""
        burst, target = self.burst_of_stripe, self.stripe_target
        instance, part = self.instance[burst], 1 / self.stripes[burst]
        by_stripe = np.minimum(
            TARGET / _sharing(instance, target, part),
            SERVER / _sharing(instance, machine.server_of[target], part),
        )
        rate = np.minimum.reduceat(by_stripe, self.first_stripe)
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
        count, burst = len(self.instances), self.burst_of_stripe
        used_in, used = _distinct(self.instance[burst], self.stripe_target)
        on_server = np.zeros((count, machine.servers), int)
        np.add.at(on_server, (used_in, machine.server_of[used]), 1)
        seat = self.instance * (self.client.max() + 1) + self.client
        striped = self.stripes > 1
        layout = np.where(striped, np.cumsum(striped) - 1, runfile.NONE)
        first = np.searchsorted(self.instance, np.arange(count))
        create_s = timings["seconds"] * self.quiet_creation_s / self.quiet_seconds(machine)
        described = {name: [getattr(plan, name) for plan in self.instances] for name in _AS_PLANNED}
        return {
            "instances": runfile.table_from_columns(
                "instances",
                count,
                **described,
                instance=np.arange(count),
                writers=np.bincount(self.instance),
                default_layout=[not plan.files[0].targets for plan in self.instances],
                placed_as_asked=True,
                files=[plan.file_count for plan in self.instances],
                stripe_count=self.stripes[first],
                stripe_bytes=[plan.files[0].stripe_bytes or MIB for plan in self.instances],
                targets=on_server.sum(axis=1),
                servers=(on_server > 0).sum(axis=1),
                most_on_a_server=on_server.max(axis=1),
                fewest_on_a_server=on_server.min(axis=1, where=on_server > 0, initial=len(used)),
            ),
            "pairs": runfile.table_from_columns(
                "pairs",
                len(self.size),
                **timings,
                instance=self.instance,
                rank=np.arange(len(self.size)) - first[self.instance],
                client=self.client,
                node=self.client,
                target=np.where(striped, runfile.NONE, self.stripe_target[self.first_stripe]),
                layout=layout,
                client_targets=np.bincount(_distinct(seat[burst], self.stripe_target)[0])[seat],
                burst_bytes=self.size,
                bytes=self.size,
                write_s=timings["seconds"] - create_s,
                create_s=create_s,
            ),
            "layouts": {
                "layout": layout[burst][striped[burst]].astype("i4"),
                "target": self.stripe_target[striped[burst]].astype("i4"),
            },
        }
