"""What an experiment is, and the pieces that designs are built from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import ClassVar, Self

from pydantic import model_validator

from burstlab.base.turns import in_turns
from burstlab.config.fields import Count, Directions, Section, Size
from burstlab.formats.decisions import Policy, Standing
from burstlab.formats.plan import BLOCK_BYTES, PROBE, Instance, Layout, Target, Writer

MOST_INSTANCES, MOST_BURSTS = 1_000_000, 20_000_000
"""Of one run."""


@dataclass(frozen=True)
class Site:
    """What there is to measure with. No targets means that placement is unknown."""

    targets: tuple[Target, ...]
    nodes: int
    processes_per_node: int
    unusable: tuple[Target, ...] = ()
    most_stripes: int = 0

    @property
    def widest(self) -> int:
        """The most targets that one file may have."""
        return min(len(self.targets), self.most_stripes or len(self.targets))

    def tiers(self) -> list["Site"]:
        """A site for each kind of hardware, the main one first."""
        numbers = sorted({target.tier for target in self.targets})
        parts = (tuple(target for target in self.targets if target.tier == n) for n in numbers)
        return [replace(self, targets=targets) for targets in parts] or [self]

    def servers(self) -> dict[str, list[str]]:
        behind = defaultdict(list)
        for target in self.targets:
            behind[target.server].append(target.name)
        return dict(behind)

    def spread(self, random: Random) -> list[str]:
        """All targets in random order, with no server twice until each has had its turn."""
        return in_turns(self.servers().values(), random)

    @property
    def emulated(self) -> bool:
        """Whether directories stand for the targets."""
        return any(target.device for target in self.targets)

    def has_one_file_for(self, layout: Layout) -> bool:
        """Whether MPI-IO and HDF5 can open the file. Emulated stripes are separate files."""
        return len(layout.targets) < 2 or not self.emulated

    def any_target(self, random: Random) -> Layout:
        return Layout((random.choice(self.targets).name,) if self.targets else ())


class Measurable(Section):
    """The settings of an experiment or a workload, and its design.

    Defaults are part of the design hash by their absence, so a released default never changes.
    """

    NODE_SWEEPS: ClassVar[tuple[str, ...]] = ()
    """The fields that count nodes, and are cut to `clients.nodes`."""
    PROCESS_SWEEPS: ClassVar[tuple[str, ...]] = ()
    """The fields that count processes on a node, and are cut to `clients.processes_per_node`."""

    USES_SERVERS: ClassVar[bool] = False
    """Whether the configured grouping of directories into servers is part of the design."""

    EVERY_TIER: ClassVar[bool] = False
    """Whether each kind of hardware gets the sweep in turn. Otherwise only the main one does."""

    IN_ORDER: ClassVar[bool] = False
    """Whether a round's instances run as listed, and are not shuffled."""

    ONCE_A_DAY: ClassVar[bool] = False
    """Whether each calendar day wants one run, in place of a number of runs."""
    ROLE: ClassVar[str] = PROBE
    NOT_APPLICABLE: ClassVar[tuple[str, ...]] = ()
    """Those of the settings below that would have no effect, and are refused."""

    runs: Count | None = None
    """In place of the study's `runs`."""
    rounds: Count | None = None
    """In place of the study's `rounds`."""

    @model_validator(mode="after")
    def _all_apply(self) -> Self:
        for name in self.NOT_APPLICABLE:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` has no effect here; remove it")
        return self

    def method_version(self) -> int:
        """Raised when the same settings come to be measured in another way. Above 1, it is part
        of the design hash."""
        return 1

    def obstacle(self, site: Site) -> str:
        """Why the experiment cannot be done at this site; empty if it can."""
        return ""

    def part_for(self, site: Site, run: int) -> Site:
        """Return the part of the site that run number `run` uses."""
        return site

    def sweep(self, site: Site, random: Random) -> list[Instance]:
        """One instance for each point of the sweep, as it is to be measured."""
        raise NotImplementedError


class Experiment(Measurable):
    """An experiment's settings, and the bursts that it is made of."""

    directions: Directions = ["write"]
    """`write`, `read` or both."""
    direct: bool = False
    """Use O_DIRECT. Every size must then be a multiple of 4 KiB."""
    transfer_size: Size | None = None
    """Bytes per system call; by default the whole burst, up to 1 GiB."""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        """One instance for each point of the sweep. The planner shuffles them and the clients."""
        raise NotImplementedError

    def with_io(self, instance: Instance, direction: str) -> Instance:
        transfer = self.transfer_size or instance.transfer_bytes
        own = replace(instance, direct=self.direct, transfer_bytes=transfer, role=self.ROLE)
        return replace(own, direction=direction)

    def sweep(self, site: Site, random: Random) -> list[Instance]:
        tiers = site.tiers()[: None if self.EVERY_TIER else 1]
        instances = (instance for tier in tiers for instance in self.round(tier, random))
        return [self.with_io(instance, way) for instance in instances for way in self.directions]


class Adapting(Experiment):
    """An experiment whose runs can follow from the earlier ones."""

    def policy(self) -> Policy | None:
        """None if it is set not to adapt."""
        raise NotImplementedError

    def adapted_round(
        self, site: Site, random: Random, standing: Standing | None, rounds: int
    ) -> Iterator[Instance]:
        """One of a run's `rounds` in one direction. It is never larger than `round`, by which jobs
        are sized."""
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
    """Return an instance in which each process of one client has its own file."""
    writers = tuple(Writer(0, n, n, burst) for n in range(len(files)))
    return Instance(setting, size, tuple(files), writers)


def one_file(setting: str, burst: int, layout: Layout, clients: int) -> Instance:
    """Return an instance in which each client has its own region of one file."""
    regions = tuple(Writer(n, 0, 0, burst, offset=n * burst) for n in range(clients))
    return Instance(setting, burst, (layout,), regions)
