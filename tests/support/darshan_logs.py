"""The real logs in pydarshan's wheel, and SYNTHETIC ones in Darshan's format 3.41."""

import contextlib
import json
import struct
import zlib
from pathlib import Path

import darshan
from darshan.backend import cffi_backend as backend

from burstlab.results.catalog import table_in
from burstlab.topics.darshan import TOPIC
from support.workflow import findings_of, run_rules, table_of

WHEEL = Path(darshan.__file__).parent
INPUT = WHEEL / "tests/input"
START = 1_770_000_000  # 2026-02-02T02:40:00Z
_MODULES = {"POSIX": (1, 4), "MPI-IO": (2, 3), "LUSTRE": (8, 2), "STDIO": (9, 2)}
_MODULES |= {"DFS": (16, 1), "DAOS": (17, 1)}
_AFTER_THE_COUNTERS = {"DFS": 32, "DAOS": 48}
"""Each one's place in the header, and its version."""
_SINCE_4 = ("FILENOS", "DUPS", "RENAME")


def use(path, rank=0, written=0, seconds=0.0, module="POSIX", osts=(), layout=(), **counters):
    """A record. `layout` has (start, end, OSTs) for each component. Rank -1 is a reduced one."""
    defaults = {
        **{"OPENS": 1, "BYTES_WRITTEN": written, "MAX_BYTE_WRITTEN": max(written - 1, 0)},
        **{"F_WRITE_TIME": seconds, "F_SLOWEST_RANK_TIME": seconds * (rank < 0)},
        **{"F_WRITE_START_TIMESTAMP": 1.0, "F_WRITE_END_TIMESTAMP": 1 + seconds},
    }
    layout = layout or ([(0, -1, osts)] if osts else [])
    return {"path": path, "rank": rank, "module": module, "layout": layout, **defaults, **counters}


def file_per_process(nprocs, size, seconds, folder="/fs/out", osts=8, **counters):
    """`seconds` may be a function of the OST."""
    time = seconds if callable(seconds) else lambda ost: seconds
    return [
        use(f"{folder}/{n}", n, size, time(n % osts), osts=[n % osts], **counters)
        for n in range(nprocs)
    ]


def _record(entry, number, order):
    module = entry["module"]
    prefix = module.replace("-", "") + "_"
    names = [name.removeprefix(prefix) for name in backend.counter_names(module)]
    whole = [entry.get(name, 0) for name in names if order == "<" or not name.startswith(_SINCE_4)]
    timers = [entry.get(name.removeprefix(prefix), 0) for name in backend.fcounter_names(module)]
    return struct.pack(
        f"{order}Qq{len(whole)}q{len(timers)}d", number, entry["rank"], *whole, *timers
    ) + bytes(_AFTER_THE_COUNTERS.get(module, 0))


def _layout(components, number):
    osts = [ost for *_, own in components for ost in own]
    content = struct.pack("<Qqqq", number, -1, len(components), len(osts))
    for start, end, own in components:
        content += struct.pack("<7q16s", 1 << 20, len(own), 0, 0, start, end, 0, b"")
    return content + struct.pack(f"<{len(osts)}q", *osts)


def write_log(
    path,
    uses,
    nprocs,
    job=1,
    uid=5001,
    program="/home/alice/sim",
    run_s=100,
    day=0,
    partial=False,
    old_big_endian=False,
    mounts="lustre\t/fs\nnfs\t/home\next4\t/",
):
    """`old_big_endian` has only POSIX records, in version 3 of that module."""
    order, modules = (">", _MODULES | {"POSIX": (1, 3)}) if old_big_endian else ("<", _MODULES)
    ids = {name: n for n, name in enumerate(dict.fromkeys(entry["path"] for entry in uses), 1)}
    parts = dict.fromkeys(_MODULES, b"")
    for entry in uses:
        parts[entry["module"]] += _record(entry, ids[entry["path"]], order)
    for name, layout in {
        entry["path"]: entry["layout"] for entry in uses if entry["layout"]
    }.items():
        parts["LUSTRE"] += _layout(layout, ids[name])
    start = START + round(86400 * day)
    described = struct.pack(f"{order}7q1024s", uid, start, 0, start + run_s, 0, nprocs, job, b"")
    described += f"{program} --secret\n{mounts}".encode()
    names = b"".join(
        struct.pack(f"{order}Q", number) + name.encode(errors="surrogateescape") + b"\0"
        for name, number in ids.items()
    )
    header = struct.Struct(f"{order}8sqB7xQ130Q64I")
    body, maps, versions = zlib.compress(described), [0] * 130, [0] * 64
    for place, version, content in (
        (-1, 0, names),
        *((*modules[name], parts[name]) for name in parts),
    ):
        if content:
            packed = zlib.compress(content, 1)
            maps[2 * place + 2 : 2 * place + 4] = header.size + len(body), len(packed)
            versions[place], body = version, body + packed
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.pack(b"3.41", 6567223, 0, 2 * partial, *maps, *versions) + body)
    return path


def configure(folder, **darshan):
    path = folder / "config.yaml"
    config = {"filesystem": {"name": "fs"}}
    with contextlib.suppress(OSError, ValueError):
        config = json.loads(path.read_text())
    folder.mkdir(exist_ok=True)
    path.write_text(json.dumps(config | {"analysis": {"darshan": darshan}}))


def analyse(folder, harms=False):
    """The topic's tables and findings by name."""
    run_rules(folder, "darshan_jobs", *(["darshan_harms"] if harms else []))
    names = [name for name in (*TOPIC.tables, "instances") if table_in(folder, name).exists()]
    return {name: table_of(folder, name) for name in names} | {"findings": findings_of(folder)}
