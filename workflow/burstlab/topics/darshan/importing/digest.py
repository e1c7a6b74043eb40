"""What a study keeps of a log (Carns et al. 2011, sections 2.4 and 5). No file's path is in it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from burstlab.base.textfiles.text import MOST_NAME_CHARACTERS
from burstlab.base.units import MIB
from burstlab.topics.darshan.format import (
    CALL_COLUMNS,
    DAOS_MOUNT,
    INTERFACES,
    NO_TIME,
    OVERWRITES,
    SHARING,
    SMALL_CALL,
    SUSPECT,
    Row,
)
from burstlab.topics.darshan.importing.log import (
    ONE_RANK,
    REDUCED,
    Array,
    Log,
    Records,
    alike,
    busy_s,
    moved,
    slowest_rank_s,
)

_MODULES = {"posix": "POSIX", "stdio": "STDIO", "mpiio": "MPI-IO"}
_LIBRARIES = {"mpiio": "MPI-IO", "hdf5": "H5F", "pnetcdf": "PNETCDF_FILE"}
_DIRECTIONS = {"read": ("BYTES_READ", "F_READ_TIME"), "write": ("BYTES_WRITTEN", "F_WRITE_TIME")}
_LEAST_TIMED_BYTES = MIB
"""Below this, a file's speed says little about its OST."""
_FEWEST_OSTS, _REWRITTEN = 5, 1.1


def _modules(log: Log) -> Row:
    row: Row = {}
    layers = {name: log.modules.get(module, log.uses[:0]) for name, module in _MODULES.items()}
    for name, records in (layers | {"daos": log.daos}).items():
        row[f"{name}_bytes_read"] = int(records["BYTES_READ"].sum())
        row[f"{name}_bytes_written"] = int(records["BYTES_WRITTEN"].sum())
        row[f"{name}_time_slowest_s"] = float(slowest_rank_s(records).sum())
    mpiio, kinds = log.modules.get("MPI-IO"), ("INDEP", "COLL", "SPLIT", "NB")
    writes = 0 if mpiio is None else sum(int(mpiio[f"{kind}_WRITES"].sum()) for kind in kinds)
    return row | {"mpiio_writes": writes}


def _accesses(log: Log) -> Row:
    """Count the calls by kind and size, which only the POSIX module records."""
    posix = log.modules.get("POSIX")

    def total(*counters: str, where: Array | bool = True) -> int:
        return 0 if posix is None else sum(int(posix[name].sum(where=where)) for name in counters)

    known = posix is not None and posix["FILE_ALIGNMENT"] > 0
    return {
        "calls": total("READS", "WRITES"),
        "sequential_calls": total("SEQ_READS", "SEQ_WRITES"),
        "calls_of_known_alignment": total("READS", "WRITES", where=known),
        "unaligned_calls": total("FILE_NOT_ALIGNED", where=known),
        **{name: total("SIZE_" + name.replace("s_", "_").upper()) for name in CALL_COLUMNS},
    }


def _by_kind(log: Log, kinds: tuple[str, ...], kind: Array, used: Array) -> Row:
    row: Row = {}
    for number, name in enumerate(kinds):
        files = log.files[used & (kind == number)]
        row[f"files_{name}"] = len(np.unique(files["id"]))
        row[f"bytes_read_{name}"] = int(files["BYTES_READ"].sum())
        row[f"bytes_written_{name}"] = int(files["BYTES_WRITTEN"].sum())
    return row


def _files(log: Log) -> Row:
    """Count the files and their bytes, each under the highest interface that opened it. One that
    was only looked up does not count."""
    files = log.files
    used = (files["OPENS"] > 0) | (moved(files) > 0)
    ids, file = np.unique(files["id"], return_inverse=True)
    reduced = np.bincount(file, files["rank"] == REDUCED, len(ids)) > 0
    pairs = np.unique((file * log.nprocs + files["rank"].clip(0))[used])
    ranks = np.where(reduced, log.nprocs, np.bincount(pairs // log.nprocs, minlength=len(ids)))
    sharing = np.where(ranks <= 1, 0, np.where(ranks == log.nprocs, 1, 2))[file]
    highest = np.zeros(len(ids), int)
    for name in ("stdio", "daos"):
        highest[file[used & (files["interface"] == name)]] = INTERFACES.index(name)
    interface = highest[file]
    for name, module in _LIBRARIES.items():
        if module in log.modules:
            interface[np.isin(files["id"], log.modules[module]["id"])] = INTERFACES.index(name)
    return {
        "files": len(np.unique(file[used])),
        "files_written": len(np.unique(file[files["BYTES_WRITTEN"] > 0])),
        **_by_kind(log, SHARING, sharing, used),
        **_by_kind(log, INTERFACES, interface, used),
    }


def _overwrites(log: Log) -> Row:
    """Count `OVERWRITES`. Darshan 3 does not record a file's size when it was opened, so only what
    a job then did shows that the file held data."""
    files = log.files
    ids, file = np.unique(files["id"], return_inverse=True)

    def first(direction: str, counter: str) -> Array:
        times, moments = np.full(len(ids), np.inf), files[f"F_{direction}_START_TIMESTAMP"]
        timed = (files[counter] > 0) & (moments > 0)
        np.minimum.at(times, file[timed], moments[timed])
        return times

    written, extent = np.bincount(file, files["BYTES_WRITTEN"], len(ids)), np.zeros(len(ids))
    np.maximum.at(extent, file, files["MAX_BYTE_WRITTEN"] + 1)
    first_write = first("WRITE", "BYTES_WRITTEN")
    updated = (first("READ", "BYTES_READ") < first_write) & np.isfinite(first_write)
    # Libraries such as HDF5 write a file's header twice. An extent of 1 was not recorded.
    rewritten = (written > _REWRITTEN * extent) & (extent > 1)
    partly = (written > 0) & (written < extent / 2) & ~updated
    counts = (int(which.sum()) for which in (updated | rewritten, updated, rewritten, partly))
    return dict(zip(OVERWRITES, counts, strict=True))


def _busiest_rank_bytes(log: Log, files: Records, ranks: Array, size: Array) -> int:
    """`files` are some of the log's, with their effective `ranks` and the bytes that count."""
    alone = ranks < ONE_RANK
    rank = np.where(files["rank"] == REDUCED, files["SLOWEST_RANK"], files["rank"])
    own = np.bincount(rank[alone].clip(0, log.nprocs), size[alone], 1)
    return int(own.max() + (size / ranks)[~alone].sum())


def writing_ranks(log: Log, rows: Array) -> int:
    ranks = log.files["rank"][rows]
    together = log.ranks[rows][ranks == REDUCED].max(initial=0)
    return int(max(len(np.unique(ranks[ranks != REDUCED])), round(together)))


def _is_timed(log: Log) -> bool:
    return not {NO_TIME, SUSPECT} & {*log.doubts}


def _mount_type(log: Log, row: int) -> str:
    """Empty if unknown. A folder that stands for a link is not among the log's mounts."""
    mount = str(log.mount_of[row])
    if mount == DAOS_MOUNT:
        return "daos"
    return log.mounts.get(mount, "lustre" if log.stripes[row] else "")[:MOST_NAME_CHARACTERS]


def _groups(log: Log) -> Iterator[list[object]]:
    """Yield `GROUP_COLUMNS`. A burst is what a rank writes to a file up to a sync, or in all."""
    files, shared = log.files, log.writers >= ONE_RANK
    written = files["BYTES_WRITTEN"]
    bursts = np.maximum(log.ranks, files["FSYNCS"] + files["FDSYNCS"]) * (written > 0)
    size_class = np.where(written > 0, np.log2(written.clip(1) / bursts.clip(1)).round(), -99)
    reads, writes = (
        files[calls] * (files["interface"] != "stdio") for calls in ("READS", "WRITES")
    )
    small_reads = (written == 0) & (files["BYTES_READ"] < SMALL_CALL * reads)
    for rows in alike(log.mount_of, shared, log.stripes, size_class, small_reads):
        part, first = files[rows], rows[0]
        read = int(part["BYTES_READ"].sum())
        busiest = _busiest_rank_bytes(log, part, log.ranks[rows], part["BYTES_READ"])
        yield [
            str(log.mount_of[first]),
            bool(shared[first]),
            int(log.stripes[first]),
            log.layout_of[first].stripe_bytes,
            len(np.unique(part["id"])),
            writing_ranks(log, rows),
            round(float(np.median(log.writers[rows]))),
            int(written[rows].sum()),
            round(float(bursts[rows].sum())),
            *(float(seconds[rows].sum()) * _is_timed(log) for seconds in log.slowest_s),
            _mount_type(log, first),
            read,
            min(round(read / max(busiest, 1)), log.nprocs),
            int(reads[rows].sum()),
            int(writes[rows].sum()),
        ]


def _quantile(ordered: list[float], share: float) -> float:
    below, beyond = divmod(share * (len(ordered) - 1), 1)
    return ordered[int(below)] * (1 - beyond) + ordered[int(below + (beyond > 0))] * beyond


def _speeds(log: Log, rows: Array, direction: str) -> Iterator[list[object]]:
    size, seconds = (log.files[counter][rows] for counter in _DIRECTIONS[direction])
    on_ost = defaultdict(list)
    speeds, ranks = (size / seconds).tolist(), log.files["rank"][rows].tolist()
    for row, speed, rank in zip(rows.tolist(), speeds, ranks, strict=True):
        for ost in set(log.layout_of[row].osts):
            on_ost[ost].append((speed, rank))
    # Files that all span the same OSTs cannot tell them apart.
    if len(on_ost) >= _FEWEST_OSTS and len(on_ost) > log.stripes[rows[0]]:
        for ost, uses in sorted(on_ost.items()):
            speeds, ranks = sorted(speed for speed, _ in uses), {rank for _, rank in uses}
            place = [str(log.mount_of[rows[0]]), direction, int(log.stripes[rows[0]]), ost]
            quantiles = (float(f"{_quantile(speeds, share):.5g}") for share in (0.5, 0.75))
            yield [*place, len(speeds), len(ranks), *quantiles]


def _targets(log: Log) -> Iterator[list[object]]:
    """Yield `TARGET_COLUMNS`. On each file system, they are from the largest set of files of one
    rank each that agree in size, stripe count and pool: only those should be equally fast."""
    files = log.files
    file = np.unique(files["id"], return_inverse=True)[1]
    usable = (np.bincount(file, moved(files) > 0)[file] == 1) & (log.ranks < ONE_RANK)
    # OST 3 of one file system is not OST 3 of another.
    usable &= (log.mount_of != "") | (sum("lustre" in kind for kind in log.mounts.values()) < 2)
    pools = np.array([layout.pool for layout in log.layout_of], str)
    for direction, (size, seconds) in _DIRECTIONS.items():
        timed = (files[size] >= _LEAST_TIMED_BYTES) & (files[seconds] > 0)
        rows = np.flatnonzero(usable & timed & (log.stripes > 0))
        keys = (log.mount_of, log.stripes, pools, np.log2(files[size].clip(1)).round())
        sets = sorted(alike(*(key[rows] for key in keys)), key=len)
        for chosen in {log.mount_of[rows[members[0]]]: rows[members] for members in sets}.values():
            yield from _speeds(log, chosen, direction)


def digest(log: Log) -> Row:
    return {
        "uid": str(log.uid),
        "executable": "".join(log.command.split()[:1]).rpartition("/")[2],
        "job": str(log.job),
        "nprocs": log.nprocs,
        "start": log.start,
        "run_s": log.run_s,
        "has_posix": "POSIX" in log.modules,
        "partial": ";".join(log.partial),
        "doubts": ";".join(log.doubts),
        **_modules(log),
        "time_slowest_s": float(slowest_rank_s(log.uses).sum()),
        "busy_s": float(busy_s(log.uses).sum()),
        "meta_s": float(log.uses["F_META_TIME"].sum()),
        "busiest_rank_bytes": _busiest_rank_bytes(log, log.files, log.ranks, moved(log.files)),
        **_files(log),
        **_overwrites(log),
        **_accesses(log),
        "groups": list(_groups(log)),
        "targets": list(_targets(log)) if _is_timed(log) else [],
    }
