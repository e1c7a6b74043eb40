"""Naming a process so that another can tell later whether it still runs.

File locks would be simpler, but shared file systems often have none.
"""

import socket
from dataclasses import dataclass
from pathlib import Path


def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def _namespace() -> str:
    return str(Path("/proc/self/ns/pid").readlink())


def _birth(pid: int) -> str:
    """When the process started, in ticks since boot, which tells a reused id. Empty if it ended."""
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
        return cls(socket.gethostname(), _boot(), _namespace(), pid, _birth(pid))

    def is_running(self) -> bool | None:
        """None if the process is on another machine, or in a container, out of our sight."""
        if (self.boot, self.namespace) == (_boot(), _namespace()):
            return bool(self.birth) and _birth(self.pid) == self.birth
        rebooted = self.host == socket.gethostname() and self.boot != _boot()
        return False if rebooted else None
