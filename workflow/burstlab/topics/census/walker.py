"""One process's share of the walk. It lists directories and asks for metadata, and opens no file.

It goes depth first, and lists a batch of names at a time, so its memory does not grow with the
size of a directory. It changes its working directory, so no path is too long for it.
"""

import errno
import os
import stat
import struct
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from burstlab.machine.filesystems.lustre import layout
from burstlab.topics.census import tally
from burstlab.topics.census.roots import Identity, Root
from burstlab.topics.census.tally import Inode, Tally

MOST_EXAMPLES = 100
"""Of each kind of problem. All are counted."""
_LONGEST_PATH = 4000
_NAMES_A_REQUEST = 100
_GONE = {errno.ENOENT, errno.ENOTDIR}
_AS_INODE = attrgetter(*Inode._fields)
Example = tuple[bytes, str]


class Place(NamedTuple):
    path: bytes
    identity: Identity
    top: bytes
    """The top-level directory that it counts towards; or the root, for the root itself."""
    is_root: bool
    stripes: bool


class Task(NamedTuple):
    place: Place
    names: list[bytes] | None = None
    """Some of its entries, or None to list it."""
    listed: int = 0
    """The names that an earlier listing gave."""
    last: bytes = b""
    """The last of them."""


@dataclass
class _Listing:
    place: Place
    entries: Iterator[os.DirEntry[bytes]]
    listed: int
    last: bytes


@dataclass
class WalkResult:
    tallies: defaultdict[bytes, Tally] = field(default_factory=lambda: defaultdict(Tally))
    linked: list[tuple[int, bytes, int, Inode]] = field(default_factory=list)
    """Inodes with several names, not yet counted: key, top-level directory, stripes, metadata."""
    examples: defaultdict[str, list[Example]] = field(default_factory=lambda: defaultdict(list))
    entries: int = 0
    requests: int = 0
    waited_s: float = 0
    """For the answers to those requests."""


def first_task(root: Root, stripes: bool) -> Task:
    with_stripes = stripes and root.mount["type"].endswith("lustre")
    return Task(Place(root.path, root.identity, root.path, True, with_stripes))


def stripe_count(name: bytes) -> int:
    """Return the stripes of the last component in use; 0 without an object on any OST."""
    try:
        decoded = layout.decode(os.getxattr(name, layout.ATTRIBUTE, follow_symlinks=False))
    except OSError as error:
        return 0 if error.errno == errno.ENODATA else tally.UNKNOWN_STRIPES
    except struct.error:
        return tally.UNKNOWN_STRIPES
    if set(decoded.targets) <= {layout.METADATA_TARGET}:
        return 0
    return decoded.components[-1].stripe_count if decoded.components else len(decoded.targets)


def _enter(place: Place) -> None:
    rest = place.path
    while len(rest) > _LONGEST_PATH:
        cut = rest.rindex(b"/", 0, _LONGEST_PATH)
        os.chdir(rest[:cut])
        rest = rest[cut + 1 :]
    os.chdir(rest)
    here = os.lstat(b".")
    # Since it was listed, a symbolic link may have taken the place of any part of the path.
    if (here.st_dev, here.st_ino) != place.identity:
        raise OSError(errno.ENOENT, "Replaced during the census")


class Walker:
    def __init__(
        self,
        roots: list[Root],
        mounts: dict[bytes, set[bytes]],
        start: float,
        pace: Callable[[int], float],
        sign_of_life: Callable[[], None],
    ) -> None:
        """`pace` returns once that many more entries may be looked at, with the seconds it took."""
        self._roots = {root.identity for root in roots}
        self._root_paths = {root.path for root in roots}
        self._mounts, self._start, self._pace = mounts, start, pace
        self._sign_of_life = sign_of_life
        self._here: Place | None = None
        self.batch = 1
        self.stack: list[Task | _Listing] = []
        self.result = WalkResult()

    def step(self) -> None:
        """Deal with one batch of names."""
        began = time.monotonic()
        self._take(self.stack.pop())
        self.result.waited_s += time.monotonic() - began

    def unfinished(self) -> list[Task]:
        return [
            item if isinstance(item, Task) else Task(item.place, None, item.listed, item.last)
            for item in self.stack
        ]

    def _wait_turn(self, entries: int, requests: int) -> None:
        self.result.waited_s -= self._pace(entries)
        self.result.requests += requests
        self._sign_of_life()

    def _list(self, task: Task) -> _Listing:
        """Open a listing where an earlier one ended: after its last name, or if that has gone,
        after as many names."""
        entries = os.scandir(b".")
        if task.listed and not self._skip(entries, task.last):
            self._skip(islice(entries := os.scandir(b"."), task.listed - 1), task.last)
        return _Listing(task.place, entries, task.listed, task.last)

    def _skip(self, entries: Iterator[os.DirEntry[bytes]], last: bytes) -> bool:
        for number, entry in enumerate(entries, 1):
            if entry.name == last:
                return True
            if number % _NAMES_A_REQUEST == 0:
                self._wait_turn(1, 1)
        return False

    def _take(self, item: Task | _Listing) -> None:
        place = item.place
        try:
            if place != self._here:
                self._here = None
                self._wait_turn(1, 2)
                _enter(place)
                self._here = place
            if isinstance(item, Task) and item.names is None:
                self.result.requests += 2
                item = self._list(item)
        except OSError as error:
            names = item.names if isinstance(item, Task) else None
            kind = tally.UNREADABLE_ENTRY if names else tally.UNREADABLE_DIRECTORY
            self._failed(place, place.path, kind, error, len(names) if names else 1)
            return
        names = self._read(item) if isinstance(item, _Listing) else item.names or []
        if rest := names[self.batch :]:  # They were listed at a higher rate.
            self.stack.append(Task(place, rest))
        self._look_at(place, names[: self.batch])

    def spare(self, takers: int) -> list[Task]:
        """Give up the older half of the stack, or more of a long listing, to idle processes."""
        older, self.stack = self.stack[: len(self.stack) // 2], self.stack[len(self.stack) // 2 :]
        tasks = [item for item in older if isinstance(item, Task)]
        self.stack[:0] = [item for item in older if isinstance(item, _Listing)]
        while len(tasks) < 4 * takers and self.stack and isinstance(self.stack[-1], _Listing):
            listing = self.stack[-1]
            self.stack.pop()
            tasks.append(Task(listing.place, self._read(listing)))
        return tasks

    def _read(self, listing: _Listing) -> list[bytes]:
        """Return the next names. If there may be more, the listing goes back on the stack."""
        names: list[bytes] = []
        try:
            names.extend(entry.name for entry in islice(listing.entries, self.batch))
        except OSError as error:
            self._failed(listing.place, listing.place.path, tally.UNREADABLE_DIRECTORY, error)
        else:
            if len(names) == self.batch:
                listing.listed, listing.last = listing.listed + len(names), names[-1]
                self.stack.append(listing)
        return names

    def _note(self, place: Place, path: bytes, kind: str, reason: str, number: int = 1) -> None:
        self.result.tallies[place.top].counts[kind] += number
        if len(self.result.examples[kind]) < MOST_EXAMPLES:
            self.result.examples[kind].append((path, reason))

    def _failed(
        self, place: Place, path: bytes, kind: str, error: OSError, number: int = 1
    ) -> None:
        kind = tally.VANISHED if error.errno in _GONE else kind
        self._note(place, path, kind, error.strerror or "", number)

    def _without_mounts(self, place: Place, names: list[bytes]) -> list[bytes]:
        if not (points := self._mounts.get(place.path)):
            return names
        for name in points.intersection(names):
            if (path := os.path.join(place.path, name)) not in self._root_paths:  # noqa: PTH118
                self._note(place, path, tally.MOUNT, "Another mount")
        return [name for name in names if name not in points]

    def _look_at(self, place: Place, names: list[bytes]) -> None:
        names = self._without_mounts(place, names)
        self._wait_turn(len(names), len(names) * (2 if place.stripes else 1))
        self.result.entries += len(names)
        counted, files = self.result.tallies[place.top], []
        folder, lstat, is_file = place.path.rstrip(b"/") + b"/", os.lstat, stat.S_ISREG
        with_stripes, sign_of_life = place.stripes, self._sign_of_life
        for name in names:
            sign_of_life()
            try:
                status = lstat(name)
            except OSError as error:
                self._failed(place, folder + name, tally.UNREADABLE_ENTRY, error)
                continue
            if is_file(status.st_mode) and status.st_nlink < 2:
                files.append(status)
                if with_stripes:
                    counted.add_to_bin(tally.STRIPES, stripe_count(name), 1, status.st_size)
            elif stat.S_ISDIR(status.st_mode):
                self._descend(place, folder + name, (status.st_dev, status.st_ino))
            elif status.st_nlink > 1:
                self._set_aside(place, name, status)
            else:
                counted.add_special(status.st_mode)
        counted.add_files(files, self._start)

    def _descend(self, parent: Place, path: bytes, identity: Identity) -> None:
        if identity in self._roots:  # One root inside another is walked as itself.
            return
        if path.rpartition(b"/")[2] in tally.SNAPSHOT_FOLDERS:
            self._note(parent, path, tally.SNAPSHOTS, "Snapshots")
        else:
            top = path if parent.is_root else parent.top
            self.result.tallies[top].counts["directories"] += 1
            self.stack.append(Task(Place(path, identity, top, False, parent.stripes)))

    def _set_aside(self, place: Place, name: bytes, status: os.stat_result) -> None:
        asked = place.stripes and stat.S_ISREG(status.st_mode)
        stripes = stripe_count(name) if asked else tally.NOT_ASKED
        key = status.st_dev << 64 | status.st_ino
        self.result.linked.append((key, place.top, stripes, Inode(*_AS_INODE(status))))
