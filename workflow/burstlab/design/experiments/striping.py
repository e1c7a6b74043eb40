"""One client writes striped files (Xie et al. 2020, section 4.4, figure 13)."""

from collections.abc import Iterator
from random import Random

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
    total_sizes: Sizes = [960 * MIB, 3840 * MIB, 15 * GIB]
    """What the processes write between them."""
    stripe_counts: Counts = [1, 2, 4, 8, 16, 32, 64]
    """Targets per file, cut to the targets there are."""
    stripe_size: Size = MIB
    """The chunk size while the count is swept."""
    other_stripe_sizes: list[Size] = [4 * MIB, 32 * MIB, 128 * MIB]
    """Further chunk sizes, tried at one count."""
    count_for_sizes: Count = 16
    """That count."""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        targets = site.spread(random)
        counts = cut_to([1, *self.stripe_counts], site.widest) if targets else []
        stripings = [(count, self.stripe_size) for count in counts]
        if (wide := min(self.count_for_sizes, site.widest)) > 1 and self.other_stripe_sizes:
            sizes = sorted({self.stripe_size, *self.other_stripe_sizes})
            stripings += [(wide, size) for size in sizes]
        layouts = {describe(layout="default"): Layout()}
        for count, size in stripings:
            name = describe(stripe_count=count, stripe_bytes=size)
            layouts[name] = Layout(tuple(targets[:count]), size)
        for total in self.total_sizes:
            for name, layout in layouts.items():
                setting = f"{describe(total_bytes=total)};{name}"
                burst = share_of(total, self.processes)
                yield file_per_process(setting, total, burst, [layout] * self.processes)
