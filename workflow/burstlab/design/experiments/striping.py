"""One client writes striped files (Xie et al. 2020, section 4.4, figure 13)."""

from collections.abc import Iterator
from random import Random

from pydantic import Field

from burstlab.base.units import GIB, MIB
from burstlab.config.fields import Count, Counts, Size, Sizes
from burstlab.design.base import Experiment, Site, cut_to, describe, file_per_process, share_of
from burstlab.formats.plan import Instance, Layout


class Settings(Experiment):
    """One client writes files striped over the same targets. Unstriped files and the site's
    default layout are always measured beside them."""

    PROCESS_SWEEPS = ("processes",)

    processes: Count = 16
    """Processes on the client, each with its own file."""
    total_sizes: Sizes = Field(default=[960 * MIB, 3840 * MIB, 15 * GIB])
    """What the processes write between them."""
    stripe_counts: Counts = Field(default=[1, 2, 4, 8, 16, 32, 64])
    """Targets per file, cut to the targets there are."""
    stripe_size: Size = MIB
    """The chunk size while the count is swept."""
    other_stripe_sizes: list[Size] = Field(default=[4 * MIB, 32 * MIB, 128 * MIB])
    """Further chunk sizes, tried at one count."""
    count_for_sizes: Count = 16
    """That count."""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        layouts = {describe(layout="default"): Layout()}
        if targets := site.spread(random):
            for count in cut_to([1, *self.stripe_counts], len(targets)):
                layouts |= _layouts(targets[:count], {self.stripe_size})
            wide = targets[: self.count_for_sizes]
            if len(wide) > 1 and self.other_stripe_sizes:
                layouts |= _layouts(wide, {self.stripe_size, *self.other_stripe_sizes})
        for total in self.total_sizes:
            for name, layout in layouts.items():
                setting = f"{describe(total_bytes=total)};{name}"
                burst = share_of(total, self.processes)
                yield file_per_process(setting, total, burst, [layout] * self.processes)


def _layouts(targets: list[str], sizes: set[int]) -> dict[str, Layout]:
    return {
        describe(stripe_count=len(targets), stripe_bytes=size): Layout(tuple(targets), size)
        for size in sorted(sizes)
    }
