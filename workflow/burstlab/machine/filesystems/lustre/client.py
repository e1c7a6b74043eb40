"""What a Lustre client shows of one mount under /sys and /proc."""

import contextlib
import errno
import mmap
import os
import re
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from burstlab.base.apart import is_apart
from burstlab.base.errors import UserError
from burstlab.formats.plan import Target
from burstlab.machine.filesystems.lustre import ioctls
from burstlab.machine.filesystems.lustre import layout as layouts
from burstlab.machine.filesystems.lustre.names import ost_index, ost_name, plain_nid
from burstlab.machine.filesystems.mounts import mount_of

ROOT_VARIABLE = "BURSTLAB_LUSTRE_ROOT"
"""A folder to read in place of `/`: a captured tree, or a test double's."""
UNKNOWN = "unknown"

# Files move between these from one release to the next. The last is for root only.
_PLACES = ("sys/fs/lustre", "proc/fs/lustre", "sys/kernel/debug/lustre")
_RECONNECT_S = 0.2
_ASKERS, _ANSWER_S, _PLANNING_S = 32, 120, 40
_BARRING_STATES = {"R": "read-only", "N": "takes no new files", "S": "full", "I": "out of inodes"}
_INACTIVE, _NO_ANSWER = "inactive", "gave no answer"
_STOPPED, _UNREACHABLE = "stopped", "unreachable"
CLOSED = (_INACTIVE, *_BARRING_STATES.values())
"""Why an OST is unusable, where Lustre itself puts no new file on it."""

T = TypeVar("T")


def is_lustre(path: Path) -> bool:
    kind = mount_of(path).type
    return kind == "lustre" or (kind == "fuse.lustre" and ROOT_VARIABLE in os.environ)


def is_silent(target: Target) -> bool:
    """Whether an OST is unusable only because this node got no answer from it."""
    return target.unusable.startswith((_STOPPED, _UNREACHABLE, _NO_ANSWER))


def _root() -> Path:
    return Path(os.environ.get(ROOT_VARIABLE, "/"))


def _read(name: str) -> str:
    """Return the text; empty if the file is missing everywhere, or closed to this user."""
    for place in _PLACES:
        with contextlib.suppress(OSError):
            return (_root() / place / name).read_text(errors="replace").strip()
    return ""


def client_version() -> str:
    # Old clients write "lustre: 2.5.3" and more lines; new ones the bare number.
    return _read("version").partition("\n")[0].removeprefix("lustre:").strip() or UNKNOWN


def _side_by_side(
    ask: Callable[[int], T], indices: Iterable[int], patience_s: float = 0
) -> dict[int, T | None]:
    """Return each OST's answer, or None if it gives none within a time limit."""
    answers: dict[int, T | None] = dict.fromkeys(sorted(indices))
    waiting = deque(answers)

    def work() -> None:
        with contextlib.suppress(IndexError):
            while True:
                index = waiting.popleft()
                answers[index] = ask(index)

    # Daemons, since an executor's threads would block the exit if they were stuck.
    threads = [threading.Thread(target=work, daemon=True) for _ in list(answers)[:_ASKERS]]
    deadline = time.monotonic() + (patience_s or (_PLANNING_S if is_apart() else _ANSWER_S))
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive() and time.monotonic() < deadline:
            sys.audit("burstlab.waiting")  # A sign of life: one silent OST is no hung mount.
            thread.join(_RECONNECT_S)
    waiting.clear()
    return dict(answers)


def _default_of(folder: Path) -> list[layouts.Part]:
    try:
        parts = layouts.parts_of(os.getxattr(folder, layouts.ATTRIBUTE))
    except OSError:
        return []
    return [part for part in parts if not part.on_mdt]


class Client:
    def __init__(self, path: Path, system: str | None = None) -> None:
        """`system` is the file system's name, by default from the mount table."""
        self.path = path
        system = system or mount_of(path).source.rpartition(":/")[2].partition("/")[0]
        devices = (_root() / _PLACES[0] / "lov").glob("*-clilov-*")
        names = sorted(device.name for device in devices)
        asked = ioctls.device_name(path)
        of_system = [name for name in names if name.rpartition("-clilov-")[0] == system]
        mine = [asked] if asked in names else of_system
        if not mine:
            raise UserError(
                f"{path} is on Lustre, but /sys/fs/lustre/lov has nothing for {system!r}; make "
                "/sys visible, or set `filesystem.backend: posix`"
            )
        self.system, _, self.instance = mine[0].rpartition("-clilov-")

    @cached_property
    def indices(self) -> frozenset[int]:
        """The OSTs that exist. There can be gaps, so they are never counted up to a number."""
        pattern = f"{self.system}-OST????-osc-{self.instance}"
        folders = (_root() / _PLACES[0] / "osc").glob(pattern)
        return frozenset(ost_index(folder.name.rpartition("-osc-")[0]) for folder in folders)

    @cached_property
    def mdts(self) -> dict[int, bool]:
        """Each MDT's index, and whether this client has it active."""
        folders = (_root() / _PLACES[0] / "mdc").glob(f"{self.system}-MDT????-mdc-{self.instance}")
        return {
            int(name.rpartition("-mdc-")[0][-4:], 16): _read(f"mdc/{name}/active") != "0"
            for name in sorted(folder.name for folder in folders)
        }

    def _osc(self, index: int, name: str) -> str:
        return f"osc/{self.system}-OST{index:04x}-osc-{self.instance}/{name}"

    def _ask(self, index: int, name: str) -> str:
        """Read a file for which the client sends the OST a request."""
        path = _root() / _PLACES[0] / self._osc(index, name)
        try:
            return path.read_text()
        except BlockingIOError:
            time.sleep(_RECONNECT_S)
            return path.read_text()

    def _ping(self, index: int) -> None:
        try:
            self._ask(index, "ping")
        except (FileNotFoundError, PermissionError):
            self._ask(index, "kbytesavail")

    def _failure(self, index: int, request: Callable[[int], object]) -> str:
        if index not in self.indices:
            return "not known to this client"
        if _read(self._osc(index, "active")) == "0":
            return _INACTIVE
        try:
            request(index)
        except OSError as error:
            return _STOPPED if error.errno == errno.EAGAIN else f"{_UNREACHABLE} ({error.strerror})"
        return ""

    def failures(self, indices: Iterable[int]) -> dict[int, str]:
        """Ping the OSTs, and return why those that this node cannot reach fail.

        Only a request gives a stopped OST away before a write hangs on it. It also wakes an idle
        connection. A question about free space would queue with the metadata server's creates.
        """
        answers = _side_by_side(lambda index: self._failure(index, self._ping), indices)
        return {index: why or _NO_ANSWER for index, why in answers.items() if why != ""}

    @cached_property
    def idle_s(self) -> float:
        """After how long an unused connection is closed; 0 for never."""
        limits = (_read(self._osc(index, "idle_timeout")) for index in sorted(self.indices)[:1])
        return max((int(limit) for limit in limits if limit.isdecimal()), default=0)

    def most_stripes(self) -> int:
        size = _read(f"llite/{self.system}-{self.instance}/max_easize")
        return layouts.stripes_within(int(size) if size.isdecimal() else 0)

    def default_pools(self) -> list[str]:
        """The pool of each part of a new file in the directory; empty for a part that has none."""
        parts = _default_of(self.path)
        if len(parts) == 1 and not parts[0].pool:
            # A plain default takes what it leaves open from a plain one of the root.
            root = next(filter(os.path.ismount, (self.path, *self.path.parents)))
            parts = of_root if len(of_root := _default_of(root)) == 1 else parts
        existing = {pool for pools in self._pools().values() for pool in pools}
        return [part.pool if part.pool in existing else "" for part in parts]

    def _pools(self) -> dict[int, list[str]]:
        pools = defaultdict(list)
        for place in _PLACES[:2]:
            folder = _root() / place / f"lov/{self.system}-clilov-{self.instance}/pools"
            for pool in sorted(folder.glob("*")):
                for member in pool.read_text().split():
                    pools[ost_index(member)].append(pool.name)
        return pools

    def _ost(self, index: int) -> Target:
        """Return the OST's state. The client keeps one answer for a second, which serves all."""
        if failure := self._failure(index, lambda index: self._ask(index, "kbytesavail")):
            return Target(ost_name(index), unusable=failure)
        sizes = (_read(self._osc(index, f"kbytes{name}")) for name in ("total", "free", "avail"))
        total, free, available = (1024 * int(size or 0) for size in sizes)
        letters = _read(self._osc(index, "statfs_state")) or ioctls.ost_state(self.path, index)
        return Target(
            ost_name(index),
            unusable=next((why for key, why in _BARRING_STATES.items() if key in letters), ""),
            fullness=1 - free / total if total else None,
            available_bytes=available,
            total_bytes=total,
            flash="f" in letters,
            degraded="D" in letters,
        )

    def osts(self, patience_s: float = 0) -> list[Target]:
        """List the OSTs, each with its NID as its server."""
        # Asking comes first: an idle connection still names the server from before a failover.
        states, pools = _side_by_side(self._ost, self.indices, patience_s), self._pools()
        return [
            replace(
                state or Target(ost_name(index), unusable=_NO_ANSWER),
                server=plain_nid(_read(self._osc(index, "ost_conn_uuid"))),
                pool=";".join(pools[index]),
            )
            for index, state in states.items()
        ]

    def _across_osts(self, name: str, pattern: str = r"(.+)", scale: int = 1) -> str:
        """The distinct values that the OSTs have."""
        matches = (re.search(pattern, _read(self._osc(index, name))) for index in self.indices)
        values = {match[1] for match in matches if match}
        if scale != 1:
            values = {str(int(value) * scale) for value in values}
        return " | ".join(sorted(values)) or UNKNOWN

    def settings(self) -> dict[str, str]:
        hybrid_io = _read(f"llite/{self.system}-{self.instance}/hybrid_io")
        return {
            "lustre_server": self._across_osts("import", r"target_version: (\S+)"),
            "lustre_rpcs_in_flight": self._across_osts("max_rpcs_in_flight"),
            "lustre_dirty_mib": self._across_osts("max_dirty_mb"),
            "lustre_rpc_bytes": self._across_osts("max_pages_per_rpc", r"(\d+)", mmap.PAGESIZE),
            "lustre_checksums": self._across_osts("checksums"),
            "lustre_checksum_type": self._across_osts("checksum_type", r"\[(\S+)\]"),
            "lustre_hybrid_io": hybrid_io or "absent",
        }
