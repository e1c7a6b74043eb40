"""Many clients create files in one directory at once (Carns et al. 2011, section 6)."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from pydantic import Field

from burstlab.base.units import KIB, MIB
from burstlab.config.fields import Counts, Size
from burstlab.design.base import Experiment, Site, describe, file_per_client
from burstlab.formats.plan import Instance, Layout


class Settings(Experiment):
    """After the barrier, each client creates, writes and syncs small files in one directory. One
    client, and one file each, are always measured too."""

    NODE_SWEEPS = ("clients",)

    clients: Counts = [8, 32, 128]
    """Clients, each with one process."""
    files_per_process: Counts = [1, 4, 16, 64]
    """The files that each creates."""
    file_size: Size = Field(default=4 * KIB, le=MIB)
    """What goes into each file, up to 1 MiB."""

    def obstacle(self, site: Site) -> str:
        return "files can only be created by writing" if "read" in self.directions else ""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        for clients in sorted({1, *self.clients}):
            for files in sorted({1, *self.files_per_process}):
                setting = describe(clients=clients, files_per_process=files)
                # The directories back end has a directory for each target, and one is wanted.
                layouts = [site.any_target(random) if site.emulated else Layout()] * clients
                instance = file_per_client(setting, self.file_size, files * self.file_size, layouts)
                yield replace(instance, creates=files)
