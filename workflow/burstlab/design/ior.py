"""An instance as IOR would run it, for those who want a second opinion."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path

from burstlab.base.units import counted
from burstlab.formats.plan import POSIX, Instance, Storage, Writer
from burstlab.machine.filesystems.lustre.names import ost_index
from burstlab.probe.payload import MAX_BYTES

FILE_NAME = "burstlab-ior"
_WORD_BYTES = 8


def obstacle(instance: Instance, storage: Storage) -> str:
    """Why IOR cannot do this. Empty if it can."""
    if instance.creates:
        return "IOR creates no files inside its timer; mdtest does"
    if instance.shared and len(instance.files) > 1:
        return "IOR writes one file, or a file per process"
    if instance.piece_bytes not in (0, instance.transfer_bytes):
        return "each piece takes several calls, or less than one"
    if storage.directories and any(len(file.targets) > 1 for file in instance.files):
        return "IOR cannot stripe a file over directories"
    if any("@" in path for path in storage.directories.values() or [storage.path]):
        return "IOR splits a path at each @"
    return ""


def _sizes(instance: Instance) -> tuple[int, int]:
    """IOR's block and transfer: the same for all, and a whole number of words and of transfers."""
    block = max(instance.bytes // len(instance.writers) // _WORD_BYTES, 1) * _WORD_BYTES
    most = max(min(instance.transfer_bytes or block, block, MAX_BYTES), _WORD_BYTES)
    if instance.transfer_bytes:
        transfer = most - most % _WORD_BYTES
    else:
        transfer = block // math.ceil(block / most) // _WORD_BYTES * _WORD_BYTES
    return block - block % transfer, transfer


def _by_rank(instance: Instance) -> list[Writer]:
    return sorted(instance.writers, key=lambda writer: (writer.client, writer.process))


def _stems(instance: Instance, storage: Storage) -> list[str]:
    """Each file's path, to which IOR adds the rank if there is a file per process."""
    folders = storage.directories
    usual = next(iter(folders.values()), storage.path)
    targets = (instance.files[writer.file].targets for writer in _by_rank(instance))
    return [str(Path(folders[own[0]] if folders and own else usual, FILE_NAME)) for own in targets]


def _placing(instance: Instance, storage: Storage) -> Iterator[list[str]]:
    if storage.backend != "lustre":
        return
    for rank, writer in enumerate(_by_rank(instance)[: len(instance.files)]):
        if (file := instance.files[writer.file]).targets:
            osts = ",".join(str(ost_index(name)) for name in file.targets)
            size = ["-S", str(file.stripe_bytes)] if file.stripe_bytes else []
            name = FILE_NAME if instance.shared else f"{FILE_NAME}.{rank:08d}"
            yield ["lfs", "setstripe", "-o", osts, *size, str(Path(storage.path, name))]


def arguments(instance: Instance, storage: Storage) -> list[str]:
    """Return IOR's arguments. Barriers keep open and close out of `wr/rd(s)`, as of `seconds`."""
    block, transfer = _sizes(instance)
    reads = instance.direction == "read"
    switches = {"-c": instance.interface != POSIX, "-w": True, "-r": reads, "-C": reads}
    switches |= {"-e": True, "-g": True, "-F": not instance.shared}
    switches |= {"--posix.odirect": instance.direct, "-E": any(_placing(instance, storage))}
    words = ["-a", instance.interface.upper(), *(switch for switch, on in switches.items() if on)]
    stems = _stems(instance, storage)
    output = "@".join(stems) if len(set(stems)) > 1 else stems[0]
    sizes = ["-b", str(block), "-t", str(transfer)]
    if instance.piece_bytes:
        sizes = ["-b", str(transfer), "-t", str(transfer), "-s", str(block // transfer)]
    # What IOR calls `incompressible` repeats itself, and zstd shrinks it ten-thousandfold.
    return [*words, *sizes, "-l", "random", "-o", output]


def script(instance: Instance, storage: Storage) -> Iterator[str]:
    """Lines for a shell: the commands, and comments on what they leave out."""
    if reason := obstacle(instance, storage):
        yield f"# No equivalent: {reason}."
        return
    ranks, clients = len(instance.writers), len({writer.client for writer in instance.writers})
    yield f"# Start {counted(ranks, 'rank')} on {counted(clients, 'node')}, filling each in turn."
    block, _ = _sizes(instance)
    if any(writer.bytes != block for writer in instance.writers):
        yield f"# IOR's sizes are equal and whole: {block * ranks:,} bytes, for {instance.bytes:,}."
    if instance.arrays:
        yield f"# IOR writes one array, where the kernel writes {len(instance.arrays)}."
    if instance.interface != POSIX:
        yield "# IOR aggregates only if its MPI library does."
    yield "# `-l random` needs IOR 4.0 or later; the data of earlier ones can be compressed."
    yield from map(shlex.join, _placing(instance, storage))
    yield shlex.join(["mpiexec", "-n", str(ranks), "ior", *arguments(instance, storage)])
