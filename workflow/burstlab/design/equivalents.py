"""A workload's instance as IOR, mdtest or fio would run it, for a second opinion."""

import math
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from burstlab.base.units import counted
from burstlab.formats.plan import POSIX, RANDOM, SEQUENTIAL, Instance, Storage, Work
from burstlab.formats.setting_names import size_text
from burstlab.probe.work.order import STRIDE

FOLDER = "burstlab-peer"
_MDTEST_PHASES = {"create": "-C", "stat": "-T", "open": "-E", "delete": "-r"}


def _size(size: int) -> str:
    return size_text(size).removesuffix("iB").lower()


def _switched_on(switches: Mapping[str, object]) -> list[str]:
    return [word for words, on in switches.items() if on for word in words.split()]


def _mdtest(instance: Instance, work: Work, folder: Path, processes: int) -> list[str]:
    size, timed = instance.transfer_bytes, {"create", *work.operations, "delete"}
    phases = [flag for name, flag in _MDTEST_PHASES.items() if name in timed]
    kind = "-D" if work.entry == "directory" else "-F"
    switches = {
        "-u": not instance.shared,
        f"-w {size} -e {size} -Y --dataPacketType=random": size,
        f"-N {processes}": processes < len(instance.writers),
        f"-W {math.ceil(work.duration_s)}": work.duration_s,
    }
    return [
        "mdtest",
        "-n",
        str(work.calls),
        kind,
        *phases,
        *_switched_on(switches),
        "-d",
        str(folder),
    ]


def _ior(instance: Instance, work: Work, folder: Path) -> list[str]:
    transfer, reads = _size(instance.transfer_bytes), "read" in work.operations
    sizes = ["-t", transfer, "-b", _size(instance.size_bytes)]
    if instance.shared and work.access not in (SEQUENTIAL, RANDOM):
        sizes = ["-t", transfer, "-b", transfer, "-s", str(work.calls)]
    stonewall = work.duration_s and "write" in work.operations and reads
    switches = {
        "-r": reads,
        "-C": reads and not (instance.shared and work.access == RANDOM),
        "-F": not instance.shared,
        "-z": work.access == RANDOM,
        "--posix.odirect": instance.direct,
        f"-D {math.ceil(work.duration_s)}": work.duration_s and "write" in work.operations,
        "-O stoneWallingWearOut=1": stonewall,  # Or it would read what it never wrote.
    }
    words = ["ior", "-a", instance.interface.upper(), "-w", "-e", *_switched_on(switches), *sizes]
    return [*words, "-l", "random", "-o", str(folder / "data")]


def _fio(instance: Instance, work: Work, folder: Path, processes: int) -> list[str]:
    size = instance.size_bytes
    words = ["fio", f"--directory={folder}".replace(":", r"\:"), f"--numjobs={processes}"]
    words += [f"--bs={_size(instance.transfer_bytes)}", f"--size={_size(size)}"]
    switches = {
        f"--filename=data --offset_increment={_size(size)}": instance.shared,
        "--filename_format=data.$jobnum": not instance.shared,
        "--direct=1": instance.direct,
        f"--runtime={math.ceil(work.duration_s)}": work.duration_s,
        f"--rwmixread={round(100 * work.read_share)}": work.read_share,
    }
    words += ["--ioengine=psync", "--fallocate=none", "--refill_buffers=1", "--end_fsync=1"]
    words += [*_switched_on(switches), "--group_reporting"]
    for operation in work.operations:
        way = ("rand" if work.access == RANDOM else "") + operation.replace("mixed", "rw")
        if work.access not in (SEQUENTIAL, RANDOM):
            way += f":{_size((STRIDE - 1) * instance.transfer_bytes)}"
        words += [f"--name={operation}", "--stonewall", f"--rw={way}"]
    return words


def script(instance: Instance, storage: Storage) -> Iterator[str]:
    """Lines for a shell: the commands, and comments on what they leave out."""
    work = instance.work
    assert work
    folder = Path(next(iter(storage.directories.values()), storage.path), FOLDER)
    ranks, clients = len(instance.writers), len({writer.client for writer in instance.writers})
    processes, launcher = ranks // clients, ["mpiexec", "-n", str(ranks)]
    own_strides = not instance.shared and work.access not in (SEQUENTIAL, RANDOM)
    timed_read = work.duration_s and work.operations == ("read",)
    needs_fio = work.read_share or own_strides
    if work.entry:
        yield shlex.join([*launcher, *_mdtest(instance, work, folder, processes)])
        return
    if needs_fio and instance.interface != POSIX:
        yield "# No equivalent: IOR has no such pattern, and fio no such interface."
        return
    yield shlex.join(["mkdir", "-p", str(folder)])
    if storage.backend == "lustre" and (layout := instance.files[0]).targets:
        size = ["-S", _size(layout.stripe_bytes)] if layout.stripe_bytes else []
        yield shlex.join(["lfs", "setstripe", "-c", str(len(layout.targets)), *size, str(folder)])
    if needs_fio or (timed_read and instance.interface == POSIX):
        if clients > 1:
            yield f"# On each of {counted(clients, 'node')} at once, in a directory each:"
        yield shlex.join(_fio(instance, work, folder, processes))
    else:
        if instance.shared and work.access == RANDOM and "read" in work.operations:
            yield "# IOR cannot read this from another node, so its reads may be cached."
        yield shlex.join([*launcher, *_ior(instance, work, folder)])
