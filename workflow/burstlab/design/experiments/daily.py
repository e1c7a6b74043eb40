"""The daily probes of Lockwood et al. 2018, table II: four motifs, each as write and read."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Literal

from pydantic import Field

from burstlab.base.units import MIB
from burstlab.config.fields import Count, Directions, Pause, Size, Sweep
from burstlab.design.base import Experiment, Site, describe, unstriped
from burstlab.design.experiments.hacc_io import HACC
from burstlab.formats.aggregation import AGGREGATING_METHOD
from burstlab.formats.plan import BLOCK_BYTES, HDF5, Instance, Layout, Writer

VPIC = (4,) * 8
"""The bytes of a particle in each array: three coordinates, three momenta and two ids."""
Motif = Literal["shared", "fpp", "hacc", "vpic"]


class Settings(Experiment):
    """Four motifs on every process of every client, once a calendar day. Each day is a run, named
    like 20260301."""

    ONCE_A_DAY = True
    NODE_SWEEPS = ("clients",)
    PROCESS_SWEEPS = ("processes",)
    NOT_APPLICABLE = ("runs", "transfer_size")

    rounds: Count | None = 1
    directions: Directions = ["read", "write"]
    clients: Count | None = None
    """Clients; by default `clients.nodes`."""
    processes: Count | None = None
    """Processes on each; by default `clients.processes_per_node`."""
    burst_size: Size = Field(default=256 * MIB, ge=BLOCK_BYTES)
    """What each process moves in each motif."""
    small_transfer: Size = 4 * MIB
    """Bytes per call in `shared` and `fpp`."""
    pause: Pause = 0.0
    """Without I/O before and after each probe. Make it the telemetry's sampling interval, or a
    short probe's traffic cannot be told from that of the next."""
    motifs: Sweep[Motif] = ["fpp", "hacc", "shared", "vpic"]
    """`shared` is one file and `fpp` a file per process, in small transfers. `hacc` is nine arrays
    to a file per process. `vpic` is eight datasets of one file through parallel HDF5, which are
    read as BD-CATS does."""

    def method_version(self) -> int:
        return AGGREGATING_METHOD if "vpic" in self.motifs else 1

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        for motif in self.motifs:
            arrays = {"hacc": HACC, "vpic": VPIC}.get(motif, ())
            burst = self.burst_size - self.burst_size % (sum(arrays) or 1)
            instance = self._instance(site, random, motif, burst)
            transfer = 0 if arrays else self.small_transfer
            yield replace(instance, quiet_s=self.pause, arrays=arrays, transfer_bytes=transfer)

    def _instance(self, site: Site, random: Random, motif: Motif, burst: int) -> Instance:
        processes, targets = self.processes or site.processes_per_node, site.spread(random)
        ranks, setting = range((self.clients or site.nodes) * processes), describe(motif=motif)
        if motif in ("fpp", "hacc"):
            writers = tuple(Writer(*divmod(n, processes), n, burst) for n in ranks)
            return Instance(setting, burst, tuple(unstriped(targets, len(ranks))), writers)
        writers = tuple(Writer(*divmod(n, processes), 0, burst, n * burst) for n in ranks)
        widest = Layout(tuple(targets[: site.widest]), MIB if targets else 0)
        if motif == "shared":
            return Instance(setting, burst, (widest,), writers)
        layout = widest if site.has_one_file_for(widest) else site.any_target(random)
        return Instance(setting, burst, (layout,), writers, interface=HDF5)
