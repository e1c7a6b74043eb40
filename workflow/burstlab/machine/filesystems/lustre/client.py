"""What a Lustre client shows of one mount under /sys and /proc."""

import contextlib
import errno
import mmap
import os
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.formats.plan import Target
from burstlab.machine.filesystems.lustre import ioctls
from burstlab.machine.filesystems.lustre.names import ost_index, ost_name, plain_nid
from burstlab.machine.filesystems.mounts import mount_of

ROOT_VARIABLE = "BURSTLAB_LUSTRE_ROOT"
"""A folder to read in place of `/`: a captured tree, or a test double's."""
UNKNOWN = "unknown"

# Files move between these from one release to the next. The last is for root only.
_PLACES = ("sys/fs/lustre", "proc/fs/lustre", "sys/kernel/debug/lustre")
_RECONNECT_S = 0.2
_ASKERS, _ANSWER_S = 32, 120
_BARRING_STATES = {"R": "read-only", "N": "takes no new files", "S": "full", "I": "out of inodes"}


def is_lustre(path: Path) -> bool:
    kind = mount_of(path).type
    return kind == "lustre" or (kind == "fuse.lustre" and ROOT_VARIABLE in os.environ)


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

    def _osc(self, index: int, name: str) -> str:
        return f"osc/{self.system}-OST{index:04x}-osc-{self.instance}/{name}"

    def _available_bytes(self, index: int) -> int:
        path = _root() / _PLACES[0] / self._osc(index, "kbytesavail")
        try:
            return 1024 * int(path.read_text())
        except BlockingIOError:
            time.sleep(_RECONNECT_S)
            return 1024 * int(path.read_text())

    def failure(self, index: int) -> str:
        """Why the OST cannot be reached from this node; empty if it can.

        Asking for its free space is the only thing that gives a stopped OST away before a write
        hangs on it. It also wakes a connection that has gone idle, and then waits for that.
        """
        if index not in self.indices:
            return "not known to this client"
        if _read(self._osc(index, "active")) == "0":
            return "inactive"
        try:
            self._available_bytes(index)
        except OSError as error:
            return "stopped" if error.errno == errno.EAGAIN else f"unreachable ({error.strerror})"
        return ""

    def failures(self, indices: Iterable[int]) -> dict[int, str]:
        """`failure` for many OSTs side by side, within a time limit."""
        reasons = dict.fromkeys(sorted(indices), "gave no answer")
        waiting = deque(reasons)

        def ask() -> None:
            with contextlib.suppress(IndexError):
                while True:
                    index = waiting.popleft()
                    reasons[index] = self.failure(index)

        # Daemons, since an executor's threads would block the exit if they were stuck.
        threads = [threading.Thread(target=ask, daemon=True) for _ in list(reasons)[:_ASKERS]]
        deadline = time.monotonic() + _ANSWER_S
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        waiting.clear()
        return dict(reasons)

    def _pools(self) -> dict[int, list[str]]:
        pools = defaultdict(list)
        for place in _PLACES[:2]:
            folder = _root() / place / f"lov/{self.system}-clilov-{self.instance}/pools"
            for pool in sorted(folder.glob("*")):
                for member in pool.read_text().split():
                    pools[ost_index(member)].append(pool.name)
        return pools

    def _ost(self, index: int, pools: list[str], failure: str) -> Target:
        nid = plain_nid(_read(self._osc(index, "ost_conn_uuid")))
        ost = Target(ost_name(index), nid, ";".join(pools), unusable=failure)
        if failure:
            return ost
        sizes = (_read(self._osc(index, f"kbytes{name}")) for name in ("total", "free", "avail"))
        total, free, available = (int(size or 0) for size in sizes)
        letters = _read(self._osc(index, "statfs_state")) or ioctls.ost_state(self.path, index)
        barred = next((why for letter, why in _BARRING_STATES.items() if letter in letters), "")
        fullness = 1 - free / total if total else None
        return replace(ost, unusable=barred, fullness=fullness, available_bytes=1024 * available)

    def osts(self) -> list[Target]:
        """List the OSTs, each with its NID as its server."""
        # Waking comes first: an idle connection still names the server from before a failover.
        failures, pools = self.failures(self.indices), self._pools()
        return [self._ost(index, pools[index], why) for index, why in failures.items()]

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
