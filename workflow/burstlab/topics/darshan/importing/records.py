"""A log as arrays. Only child processes call this: the library may crash on a damaged log.

pydarshan's own readers take an error for the end of a module, and stop at a file name that is not
UTF-8, so the C functions that it binds are called directly.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from darshan.backend import cffi_backend as backend
from numpy.typing import NDArray

from burstlab.base.times import is_future
from burstlab.topics.darshan.format import SUSPECT
from burstlab.topics.darshan.importing import daos, doubts, header
from burstlab.topics.darshan.importing.header import Damaged
from burstlab.topics.darshan.importing.log import Component, Log, Records

ffi, library = backend.ffi, backend.libdutil

_STRUCTS = {
    "POSIX": "darshan_posix_file",
    "STDIO": "darshan_stdio_file",
    "MPI-IO": "darshan_mpiio_file",
    "H5F": "darshan_hdf5_file",
    "PNETCDF_FILE": "darshan_pnetcdf_file",
    "DFS": "darshan_dfs_file",
    "DAOS": "darshan_daos_object",
}
_CORRUPTING_FORMAT = b"3.20"
"""Only Darshan 3.2.0 wrote it, and darshan-parser warns of its counters."""
_STALE = 0x1
_NATIVE = "<" if sys.byteorder == "little" else ">"


def _text(characters: Any) -> str:
    return str(ffi.string(characters).decode(errors="replace"))


def _each(log: dict[str, Any], module: str) -> Iterator[Any]:
    """Yield pointers to the module's records, each good until the next."""
    index, count = log["modules"][module]["idx"], 0
    while True:
        place = ffi.new("void **")
        outcome = library.darshan_log_get_record(log["handle"], index, place)
        if outcome < 0 or not (outcome or count):
            raise Damaged(f"its {module} records are damaged")
        if not outcome:
            return
        count += 1
        if place[0] != ffi.NULL:  # As for a Lustre record with no component.
            yield place[0]
            library.darshan_free(place[0])


def _plausible(seconds: NDArray[np.float64]) -> int:
    return int(((seconds > 1e-10) & (seconds < 1e12)).sum())


def _records(log: dict[str, Any], module: str, swapped: bool) -> Records:
    whole, timers = backend.counter_names(module), backend.fcounter_names(module)
    fields = [(name.removeprefix(module.replace("-", "") + "_"), "i8") for name in whole]
    fields += [(name.removeprefix(module.replace("-", "") + "_"), "f8") for name in timers]
    size = 8 * (2 + len(fields))  # DAOS's records go on with their pool and container.
    content = b"".join(ffi.buffer(pointer, size)[:] for pointer in _each(log, module))
    records = np.frombuffer(content, [("id", "u8"), ("rank", "i8"), *fields]).copy()
    if module == "POSIX" and swapped:
        # Before version 4 of the module, the library leaves this timer in the file's byte order.
        given = records["F_META_TIME"]
        records["F_META_TIME"] = max(given, given.byteswap(), key=_plausible)
    return records


def _layouts(log: dict[str, Any]) -> dict[int, tuple[Component, ...]]:
    """Return each file's fullest layout. A rank that left early saw only its first components."""
    layouts: dict[int, tuple[Component, ...]] = {}
    for pointer in _each(log, "LUSTRE"):
        record, first, components = ffi.cast("struct darshan_lustre_record *", pointer), 0, []
        for number in range(record.num_comps):
            size, count, _, flags, start, end, _ = record.comps[number].counters
            # A component that was never reached has no OSTs.
            count = max(min(count, record.num_stripes - first), 0)
            osts = tuple(ffi.unpack(record.ost_ids + first, count)) if count else ()
            first += count
            if osts and min(osts) >= 0 and not max(flags, 0) & _STALE:
                pool = _text(record.comps[number].pool_name)
                components.append(Component(max(start, 0), end, max(size, 0), osts, pool))
        earlier = layouts.get(record.base_rec.id, ())
        layouts[record.base_rec.id] = max(tuple(components), earlier, key=len)
    return layouts


def _names(log: dict[str, Any]) -> dict[int, str]:
    records, count = ffi.new("struct darshan_name_record **"), ffi.new("int *", -1)
    library.darshan_log_get_name_records(log["handle"], records, count)
    if count[0] < 0:
        raise Damaged("its file names are damaged")
    names = {}
    for record in records[0][0 : count[0]]:
        names[record.id] = _text(record.name)
        library.darshan_free(record.name)
    library.darshan_free(records[0])
    return names


def _mounts(log: dict[str, Any]) -> dict[str, str]:
    """Return each mount point's type."""
    mounts, count = ffi.new("struct darshan_mnt_info **"), ffi.new("int *")
    if library.darshan_log_get_mounts(log["handle"], mounts, count) < 0:
        raise Damaged("its mount table is damaged")
    entries = [mounts[0][number] for number in range(count[0])]
    # An automounter's entry has the same path as the file system that it mounts.
    entries.sort(key=lambda entry: _text(entry.mnt_type) not in ("autofs", "rootfs"))
    types = {_text(entry.mnt_path): _text(entry.mnt_type) for entry in entries}
    library.darshan_free(mounts[0])
    return types


def read_log(path: Path) -> Log:
    """Read a log. After `Damaged` the library's state is unknown, and the process should end."""
    with path.open("rb") as file:
        swapped = header.check(file) != _NATIVE
        file.seek(0)
        suspect = file.read(8).rstrip(b"\0") == _CORRUPTING_FORMAT
    handle = library.darshan_log_open(os.fsencode(path))
    if handle == ffi.NULL:
        raise Damaged("pydarshan cannot open it: it is damaged, or of a newer Darshan")
    log = {"handle": handle, "modules": None}
    job, run_s = ffi.new("struct darshan_job *"), ffi.new("double *")
    command = ffi.new("char[]", 8192)
    if (
        library.darshan_log_get_job(handle, job) < 0
        or library.darshan_log_get_exe(handle, command) < 0
        or library.darshan_log_get_job_runtime(handle, job[0], run_s) < 0
        or not (0 < job.nprocs < 1 << 27 and 0 <= job.start_time_sec < 5e9)
    ):
        raise Damaged("its description of the job is damaged")
    if is_future(job.start_time_sec):
        raise Damaged("its job starts in the future, so it is damaged, or a clock was wrong")
    mounts, listed = _mounts(log), backend.log_get_modules(log)
    names = _names(log) if listed else {}
    modules = {name: _records(log, name, swapped) for name in _STRUCTS if name in listed}
    if any(
        ((records["rank"] < -1) | (records["rank"] >= job.nprocs)).any()
        for records in modules.values()
    ):
        raise Damaged("it has records of ranks that the job did not have")
    layouts = _layouts(log) if "LUSTRE" in listed else {}
    library.darshan_log_close(handle)
    unknown = doubts.settle(modules, job.nprocs, run_s[0])
    return Log(
        uid=job.uid,
        job=job.jobid,
        nprocs=job.nprocs,
        start=job.start_time_sec + max(job.start_time_nsec, 0) / 1e9,
        run_s=max(run_s[0], 0),  # A job that was killed has no end.
        command=_text(command),
        mounts=mounts,
        names=names,
        modules=modules,
        daos=daos.direct_uses(modules, names, mounts),
        layouts=layouts,
        doubts=[*unknown, SUSPECT] if suspect else unknown,
        # Traces that ran out of memory take nothing away from the counters.
        partial=[name for name in (*modules, "LUSTRE") if listed.get(name, {}).get("partial_flag")],
    )
