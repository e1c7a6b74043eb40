"""What an experiment is, and the pieces that designs are built from."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from burstlab.config.fields import Count, Section, Size, listed
from burstlab.schema.plan import Instance, Layout, Target, Writer

BLOCK_BYTES = 4096


@dataclass(frozen=True)
class Site:
    """What there is to measure with. No targets means that placement is unknown."""

    targets: tuple[Target, ...]
    nodes: int
    processes_per_node: int
    unusable: tuple[Target, ...] = ()

    def servers(self) -> dict[str, list[str]]:
        behind = defaultdict(list)
        for target in self.targets:
            behind[target.server].append(target.name)
        return dict(behind)

    def spread(self, random: Random) -> list[str]:
        """All targets in random order, with no server twice until each has had its turn."""
        groups = [random.sample(names, len(names)) for names in self.servers().values()]
        random.shuffle(groups)
        turns = itertools.chain.from_iterable(itertools.zip_longest(*groups))
        return [name for name in turns if name is not None]

    def any_target(self, random: Random) -> Layout:
        return Layout((random.choice(self.targets).name,) if self.targets else ())


class Experiment(Section):
    """An experiment's settings and its design.

    Defaults are part of the design hash by their absence, so a released default never changes.
    """

    NODE_SWEEPS: ClassVar[tuple[str, ...]] = ()
    """The fields that count nodes, and are cut to `clients.nodes`."""
    PROCESS_SWEEPS: ClassVar[tuple[str, ...]] = ()
    """The fields that count processes on a node, and are cut to `clients.processes_per_node`."""

    USES_SERVERS: ClassVar[bool] = False
    """Whether the configured grouping of directories into servers is part of the design."""

    IN_ORDER: ClassVar[bool] = False
    """Whether a round's instances run as listed, and are not shuffled."""

    runs: Count | None = None
    """In place of the study's `runs`."""
    rounds: Count | None = None
    """In place of the study's `rounds`."""
    directions: Annotated[
        list[Literal["write", "read"]], Field(min_length=1), BeforeValidator(listed)
    ] = Field(default=["write"])
    """`write`, `read` or both."""
    direct: bool = False
    """Use O_DIRECT. Every size must then be a multiple of 4 KiB."""
    transfer_size: Size | None = None
    """Bytes per system call; by default the whole burst, up to 1 GiB."""

    def obstacle(self, site: Site) -> str:
        """Why the experiment cannot be done at this site; empty if it can."""
        return ""

    def part_for(self, site: Site, run: int) -> Site:
        """What run number `run` keeps to."""
        return site

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        """One instance for each point of the sweep. The planner shuffles them and the clients."""
        raise NotImplementedError


def cut_to(values: Iterable[int], limit: int) -> list[int]:
    """The sweep with the limit in place of the values beyond it. A limit of 0 is no limit."""
    return sorted({min(value, limit or value) for value in values})


def share_of(total: int, writers: int) -> int:
    """Each writer's part of `total`, in whole blocks where there is enough."""
    share = max(total // writers, 1)
    return share - share % BLOCK_BYTES or share


def unstriped(targets: Sequence[str], count: int) -> list[Layout]:
    """`count` files that go round the targets, or wherever they land if those are unknown."""
    return [Layout((targets[n % len(targets)],) if targets else ()) for n in range(count)]


def describe(**setting: object) -> str:
    return ";".join(f"{name}={value}" for name, value in setting.items())


def file_per_client(setting: str, size: int, burst: int, files: Sequence[Layout]) -> Instance:
    writers = tuple(Writer(n, 0, n, burst) for n in range(len(files)))
    return Instance(setting, size, tuple(files), writers)


def file_per_process(setting: str, size: int, burst: int, files: Sequence[Layout]) -> Instance:
    """Several processes of one client."""
    writers = tuple(Writer(0, n, n, burst) for n in range(len(files)))
    return Instance(setting, size, tuple(files), writers)
