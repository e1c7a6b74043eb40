"""The same output of many clients in each layout that a user could choose. Advice rests on it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import cycle, islice, product
from random import Random

from burstlab.base.units import MIB
from burstlab.config.fields import Counts, Sizes
from burstlab.design.base import Experiment, Site, cut_to, describe, one_file, share_of
from burstlab.formats.aggregation import AGGREGATING_METHOD
from burstlab.formats.plan import MPI_IO, Instance, Layout, Writer


@lru_cache(maxsize=8)  # They are the same at every striping, and there may be thousands.
def _writers(clients: int, each: int, burst: int) -> tuple[Writer, ...]:
    part = share_of(burst, each)
    return tuple(Writer(*divmod(file, each), file, part) for file in range(clients * each))


class Settings(Experiment):
    """Clients write the same burst to one shared file and to files of their own, over stripe counts
    and sizes. A file per node with the site's default layout is always measured beside them."""

    NODE_SWEEPS = ("clients",)
    PROCESS_SWEEPS = ("files_per_node",)

    clients: Counts = [8, 32, 128]
    """Clients. Advice is given from the fewest to the most."""
    burst_sizes: Sizes = [4 * MIB, 32 * MIB, 384 * MIB]
    """What each client writes. Advice is given from the smallest to the largest."""
    files_per_node: Counts = [1, 16]
    """Files that a client splits its burst among, each written by a process of its own."""
    stripe_counts: Counts = [1, 4, 16, 32]
    """Targets per file, cut to the targets there are."""
    stripe_sizes: Sizes = [MIB]
    """Chunk sizes, tried at every count above 1."""
    collective: bool = True
    """Whether the shared file is also written through collective MPI-IO."""

    def method_version(self) -> int:
        return AGGREGATING_METHOD if self.collective and max(self.clients) > 1 else 1

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        stripings = [(0, 0)]
        for count in cut_to(self.stripe_counts, site.widest) if site.targets else ():
            stripings += product([count], self.stripe_sizes if count > 1 else self.stripe_sizes[:1])
        for clients, burst, (count, size) in product(self.clients, self.burst_sizes, stripings):
            yield from self._arrangements(site, random, clients, burst, count, size)

    def _arrangements(
        self, site: Site, random: Random, clients: int, burst: int, count: int, size: int
    ) -> Iterator[Instance]:
        targets = site.spread(random)

        def layout(file: int) -> Layout:
            """Each file starts where the one before ended, as Lustre's allocator goes round."""
            stripes = range(file * count, (file + 1) * count)
            return Layout(tuple(targets[stripe % len(targets)] for stripe in stripes), size)

        # After this many files the layouts repeat.
        period = len(targets) // math.gcd(len(targets), count) if count else 1

        def setting(files: object) -> str:
            stripes = describe(stripe_count=count, stripe_bytes=size) if count else "layout=default"
            return f"{describe(burst_bytes=burst, clients=clients, files=files)};{stripes}"

        for each in sorted({1, *self.files_per_node}):
            files = tuple(islice(cycle(map(layout, range(period))), clients * each))
            yield Instance(setting(each), burst, files, _writers(clients, each, burst))
        if clients > 1:
            yield one_file(setting("shared"), burst, layout(0), clients)
            if self.collective and site.has_one_file_for(layout(0)):
                together = one_file(setting("collective"), burst, layout(0), clients)
                yield replace(together, interface=MPI_IO)
