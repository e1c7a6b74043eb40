"""A user's own workload: its settings, and the instances that they stand for."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import product
from random import Random
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from burstlab.base.units import GIB, MIB, listed
from burstlab.config.fields import Counts, Duration, Size, SizeOrZero, Sweep, Text, not_a_switch
from burstlab.config.model import Clients
from burstlab.design.base import Measurable, Site, describe
from burstlab.formats.plan import (
    BLOCK_BYTES,
    DATA_OPERATIONS,
    METADATA_OPERATIONS,
    POSIX,
    RANDOM,
    SEQUENTIAL,
    WORKLOAD,
    Instance,
    Layout,
    Work,
    Writer,
)
from burstlab.formats.setting_names import size_text, value_text

MOST_SETTINGS, MOST_CALLS = 1000, 2 * 10**9
_BEYOND_ONE_PROCESS = 2 * GIB
"""In a second. It bounds the file of a workload that gives only a duration."""
_MOST_SMALL_FILE = 16 * MIB
_OF_DATA = ("access", "file", "interface", "direct", "transfer_size", "read_share")
_OF_LAYOUT = ("stripe_count", "stripe_size", "pool")
_OF_METADATA = ("files_per_process", "directory", "kind")


def _stripes(value: object) -> object:
    word = str(value).lower()
    if word not in ("all", "-1", "default") and not (word.isdecimal() and 0 < int(word) <= 2000):
        raise ValueError(f"{value!r} is no stripe count; give 1 to 2000, `all` or `default`")
    return word.replace("-1", "all").lstrip("0")


_Operation = Literal["write", "read", "mixed", "create", "stat", "open", "delete"]
_Stripes = Annotated[str, BeforeValidator(_stripes)]
_Files = Annotated[int, Field(ge=1, le=10**9), BeforeValidator(not_a_switch)]
_Share = Annotated[float, Field(gt=0, lt=1)]


@dataclass(frozen=True)
class Point:
    """One point of a workload's sweep. What does not apply, or was left out, is None."""

    clients: int
    processes: int
    file: str | None
    access: str | None
    interface: str | None
    direct: bool | None
    transfer_size: int | None
    read_share: float | None
    kind: str | None
    directory: str | None
    files_per_process: int | None
    file_size: int | None
    duration: float | None
    stripe_count: str | None
    stripe_size: int | None
    pool: str | None

    @property
    def name(self) -> str:
        given = {key: value for key, value in vars(self).items() if value is not None}
        return describe(**{key: value_text(key, value) for key, value in given.items()})

    @property
    def pool_name(self) -> str:
        """Without the file system's name, which `lfs pool_list` puts before it."""
        return (self.pool or "").rpartition(".")[2]

    @property
    def calls(self) -> int:
        if self.files_per_process or not self.transfer_size:
            return self.files_per_process or 0
        if self.file_size:
            return self.file_size // self.transfer_size
        most = math.ceil((self.duration or 0) * _BEYOND_ONE_PROCESS / self.transfer_size)
        return min(most, MOST_CALLS)

    def impossible(self) -> str:
        """Return why this cannot be measured anywhere; empty if it can."""
        transfer, size = self.transfer_size or 0, self.file_size or 0
        if self.direct and self.interface != POSIX:
            return f"`direct` needs `interface: posix`, not {self.interface}; make it two workloads"
        if self.direct and transfer % BLOCK_BYTES:
            return f"`direct` needs a `transfer_size` that is a multiple of 4KiB, not {transfer:,}"
        if transfer > GIB:
            return "one call moves at most 1GiB; lower `transfer_size`"
        if 0 < size < transfer:
            sizes = size_text(size), size_text(transfer)
            return "`file_size` ({}) is less than `transfer_size` ({}); raise it".format(*sizes)
        if self.calls * (self.clients * self.processes if self.kind else 1) > MOST_CALLS:
            return f"a phase would have over {MOST_CALLS:,} calls; make it smaller"
        if self.kind == "directory" and size:
            return "a directory has no `file_size`; make it two workloads"
        if self.kind and size > _MOST_SMALL_FILE:
            return "files that are created hold at most 16MiB; for more, use `operation: write`"
        if self.stripe_count == "default" and (self.pool or self.stripe_size):
            return "`stripe_count: default` takes no `pool` and no `stripe_size`; remove them"
        return ""


SETTING_KEYS = tuple(field.name for field in fields(Point))


class Workload(Measurable):
    """A workload of your own, under a name of your choice. Any list is a sweep."""

    ROLE = WORKLOAD
    EVERY_TIER = True

    operation: Sweep[_Operation]
    """Any of `write`, `read` and `mixed`; or any of `create`, `stat`, `open` and `delete`."""
    clients: Counts | None = None
    """Nodes; by default `clients.nodes`."""
    processes: Counts | None = None
    """On each node; by default `clients.processes_per_node`."""
    file_size: Sweep[SizeOrZero] | None = None
    """What each process moves, also in a shared file. For metadata, what each file holds; by
    default nothing."""
    duration: Sweep[Duration] | None = None
    """Each operation ends after this time, if it has not reached its size or its count."""
    transfer_size: Sweep[Size] = [MIB]
    """Of one call."""
    access: Sweep[Literal["sequential", "strided", "random"]] = ["sequential"]
    """`strided`: the processes take turns in a shared file, or go round their own in steps of about
    16 calls. `random`: each block once, in random order."""
    file: Sweep[Literal["own", "shared"]] = ["own"]
    """A file for each process, or one for all."""
    interface: Sweep[Literal["posix", "mpiio", "hdf5"]] = ["posix"]
    """Calls through `mpiio` and `hdf5` are independent, not collective."""
    direct: Sweep[bool] = [False]
    """Use O_DIRECT."""
    read_share: Sweep[_Share] = [0.5]
    """Of the calls of `mixed`."""
    stripe_count: Sweep[_Stripes] | None = None
    """On Lustre: a number, `all`, or `default` for the site's layout. By default 1, or `all` for a
    shared file. Files go round the targets evenly."""
    stripe_size: Sweep[Size] | None = None
    """On Lustre; by default 1MiB."""
    pool: Sweep[Text] | None = None
    """On Lustre: use the OSTs of this pool. By default those of the main kind of hardware."""
    files_per_process: Sweep[_Files] | None = None
    """For metadata, which requires it."""
    directory: Sweep[Literal["own", "shared"]] = ["own"]
    """For metadata: a directory for each process, or one for all."""
    kind: Sweep[Literal["file", "directory"]] = ["file"]
    """For metadata: what is created."""

    @property
    def on_metadata(self) -> bool:
        return self.operation[0] in METADATA_OPERATIONS

    def _changed(self, *keys: str) -> list[str]:
        return [key for key in keys if getattr(self, key) != Workload.model_fields[key].default]

    @model_validator(mode="after")
    def _can_be_measured(self) -> Self:
        family = METADATA_OPERATIONS if self.on_metadata else DATA_OPERATIONS
        if other := [name for name in self.operation if name not in family]:
            raise ValueError(
                f"{self.operation[0]} and {other[0]} need two workloads; split this one"
            )
        idle = self._changed(*(_OF_DATA + _OF_LAYOUT if self.on_metadata else _OF_METADATA))
        idle += [] if "mixed" in self.operation else self._changed("read_share")
        if idle:
            raise ValueError(f"`{idle[0]}` has no effect on {listed(self.operation)}; remove it")
        if self.on_metadata and not self.files_per_process:
            raise ValueError("`files_per_process` is missing; add it")
        if not self.on_metadata and 0 in (self.file_size or ()):
            raise ValueError("a `file_size` of 0 leaves nothing to move; raise it")
        if not (self.on_metadata or self.duration or self.file_size):
            raise ValueError("nothing ends it; add `file_size`, `duration` or both")
        if (count := math.prod(len(self._values(key)) for key in SETTING_KEYS)) > MOST_SETTINGS:
            raise ValueError(
                f"its lists make {count:,} settings, and the limit is {MOST_SETTINGS:,}"
            )
        if reason := next(filter(None, map(Point.impossible, self.points())), ""):
            raise ValueError(reason)
        return self

    def with_clients(self, clients: Clients) -> Self:
        """Return it as it is measured and hashed. It is never cut down to fit."""
        usual = {"clients": [clients.nodes], "processes": [clients.processes_per_node]}
        lists = {
            key: value or usual.get(key) for key, value in self if key not in ("runs", "rounds")
        }
        tidy = {key: own and sorted(set(own), key=_size_first) for key, own in lists.items()}
        return self.model_copy(update=tidy | {"runs": None, "rounds": None})

    def _values(self, key: str) -> list[Any]:
        if key in (_OF_DATA if self.on_metadata else _OF_METADATA):
            return [None]
        if key == "file_size":
            return [size or None for size in self.file_size or [0]]
        return getattr(self, key) or [1 if key in ("clients", "processes") else None]

    def points(self) -> Iterator[Point]:
        return (Point(*values) for values in product(*map(self._values, SETTING_KEYS)))

    def settings(self) -> list[tuple[Point, tuple[str, ...]]]:
        """List the instances' points, each with its operations. A read uses what the write wrote,
        and `mixed` has files of its own."""
        family = METADATA_OPERATIONS if self.on_metadata else DATA_OPERATIONS[:2]
        together: tuple[str, ...] = tuple(name for name in family if name in self.operation)
        points = list(self.points())
        plain = dict.fromkeys(replace(point, read_share=None) for point in points if together)
        mixed = points if "mixed" in self.operation else []
        return [(point, together) for point in plain] + [(point, ("mixed",)) for point in mixed]

    def sweep(self, site: Site, random: Random) -> list[Instance]:
        return [
            instance_of(point, operations, site, random) for point, operations in self.settings()
        ]


def _size_first(value: object) -> tuple[bool, float, str]:
    is_number = isinstance(value, int | float)
    return not is_number, value if isinstance(value, int | float) else 0, str(value)


def site_for(point: Point, site: Site) -> Site:
    """Return the site with only the targets that the point may use."""
    if not point.pool:
        return site.tiers()[0]
    name = point.pool_name
    return replace(site, targets=tuple(t for t in site.targets if name in t.pool.split(";")))


def _layouts(point: Point, files: int, site: Site, random: Random) -> list[Layout]:
    """Go round the targets, so that none has two stripes more than another."""
    targets = (site := site_for(point, site)).spread(random)
    if point.stripe_count == "default" or not targets or (point.kind and not site.emulated):
        return [Layout()] * files
    asked = point.stripe_count or ("all" if point.file == "shared" else "1")
    width = 1 if site.emulated else min(site.widest if asked == "all" else int(asked), site.widest)
    size = point.stripe_size or (MIB if width > 1 else 0)
    layouts, begun_on = [], Counter[str]()
    for start in range(0, files * width, width):
        stripes = [targets[n % len(targets)] for n in range(start, start + width)]
        # Files that began on the same target would go from one to the next in lockstep.
        first = stripes.index(min(stripes, key=begun_on.__getitem__))
        begun_on[stripes[first]] += 1
        layouts.append(Layout((*stripes[first:], *stripes[:first]), size))
    return layouts


def instance_of(point: Point, operations: tuple[str, ...], site: Site, random: Random) -> Instance:
    ranks, shared = point.clients * point.processes, "shared" in (point.file, point.directory)
    call_bytes = point.transfer_size or point.file_size or 0
    size, access = point.calls * call_bytes, point.access or SEQUENTIAL
    # Random reads keep to a region each, which can be filled without fighting over locks.
    in_turns = point.file == "shared" and access != SEQUENTIAL
    in_turns &= (access, operations) != (RANDOM, ("read",))
    region = size if point.file == "shared" and not in_turns else 0
    writers = tuple(
        Writer(*divmod(n, point.processes), 0 if shared else n, size, n * region)
        for n in range(ranks)
    )
    duration_s = point.duration or 0
    fill_s = 0 if point.file_size or point.kind else duration_s
    shares = point.read_share or 0, fill_s, point.kind or "", random.getrandbits(32)
    return Instance(
        point.name,
        size,
        tuple(_layouts(point, 1 if shared else ranks, site, random)),
        writers,
        direction="read" if {"read", "mixed"} & set(operations) else "write",
        interface=point.interface or POSIX,
        direct=bool(point.direct),
        transfer_bytes=call_bytes,
        role=WORKLOAD,
        piece_bytes=call_bytes if in_turns else 0,
        work=Work(operations, point.calls, duration_s, access, *shares, point.pool_name),
    )
