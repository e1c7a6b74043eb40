"""Naming a process so that another can tell later whether it still runs.

File locks would be simpler, but shared file systems often have none.
"""

import socket
from dataclasses import dataclass
from pathlib import Path


def _birth(pid: int) -> str:
    """Return the start in ticks since boot, which tells a reused id. Empty if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    return "" if fields[0] in "ZX" else fields[19]


@dataclass(frozen=True)
class Process:
    host: str
    boot: str
    namespace: str
    pid: int
    birth: str

    @classmethod
    def with_id(cls, pid: int) -> "Process":
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        namespace = str(Path("/proc/self/ns/pid").readlink())
        return cls(socket.gethostname(), boot, namespace, pid, _birth(pid))

    def is_running(self) -> bool | None:
        """Return whether it runs; None if it is on another machine, or in another container."""
        now = Process.with_id(self.pid)
        if (self.boot, self.namespace) == (now.boot, now.namespace):
            return bool(self.birth) and now.birth == self.birth
        rebooted = self.host == now.host and self.boot != now.boot
        return False if rebooted else None
