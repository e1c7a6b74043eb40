"""Synthetic telemetry, written as each tool writes it."""

import contextlib
import sqlite3
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from burstlab.telemetry.features import features
from burstlab.telemetry.importing import Options, import_telemetry

T0 = 1_772_366_400  # 2026-03-01T12:00:00Z
_LMT_TABLES = {
    "TIMESTAMP_INFO": "TS_ID, TIMESTAMP",
    "OST_INFO": "OST_ID, OST_NAME, OFFLINE",
    "OST_DATA": "OST_ID, TS_ID, READ_BYTES, WRITE_BYTES",
    "OSS_DATA": "OSS_ID, TS_ID, PCT_CPU",
    "MDS_INFO": "MDS_ID, MDS_NAME",
    "MDS_DATA": "MDS_ID, TS_ID, PCT_CPU",
    "MDS_OPS_DATA": "MDS_ID, TS_ID, OPERATION_ID, SAMPLES",
    "OPERATION_INFO": "OPERATION_ID, OPERATION_NAME",
}


def wall_clock(time, zone="UTC", form="%Y-%m-%d %H:%M:%S"):
    return datetime.fromtimestamp(time, ZoneInfo(zone)).strftime(form)


def lmt(path, times, zone="UTC", then="", osts=2, affinity=""):
    """Each second, every OST reads 10 bytes and writes 100, and the MDS has 2 opens and 3 stats.
    `then` is SQL that spoils it. A sample's TS_ID is its time less T0."""
    ids = [int(time - T0) for time in times]
    base, targets = 10**14, range(osts)
    rows = {
        "TIMESTAMP_INFO": [(n, wall_clock(T0 + n, zone)) for n in ids],
        "OST_INFO": [(ost, f"fs-OST{ost:04x}", 0) for ost in targets],
        "OST_DATA": ((ost, n, base + 10 * n, base + 100 * n) for n in ids for ost in targets),
        "OSS_DATA": ((ost, n, 10 + 20 * (ost % 2)) for n in ids for ost in targets),
        "MDS_INFO": [(1, "fs-MDT0000")],
        "MDS_DATA": [(1, n, 5) for n in ids],
        "MDS_OPS_DATA": [(1, n, op, base + op * n) for n in ids for op in (2, 3, 4)],
        "OPERATION_INFO": [(2, "open"), (3, "getattr"), (4, "close")],
    }
    with contextlib.closing(sqlite3.connect(path)) as database:
        for table, names in _LMT_TABLES.items():
            columns = [f"{name} {affinity}" for name in names.split(", ")]
            database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            marks = ", ".join("?" * len(columns))
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows[table])
        database.commit()
        database.executescript(then)
    return path


def ost_stats(index, time, written, started=T0 - 86400):
    """It has never been read from, so that line is not there."""
    line = f"write_bytes  {written // 100} samples [bytes] 100 100 {written} {written * 100}\n"
    return (
        f"obdfilter.fs-OST{index:04x}.stats=\n"
        f"snapshot_time             {time:.9f} secs.nsecs\n"
        f"start_time                {started:.9f} secs.nsecs\n"
        f"{line * bool(written)}"
        "write                     7 samples [usecs] 541 6988 21448 107845560\n"
    )


def mdt_stats(time, opens, stats):
    return (
        f"mdt.fs-MDT0000.md_stats=\nsnapshot_time             {time:.6f} secs.usecs\n"
        f"open                      {opens} samples [reqs]\n"
        f"getattr                   {stats} samples [usecs] 3 90 99999 999999\n"
        "getxattr                  77 samples [reqs]\n"
    )


def lfs_df(*used, name="fs", mount="/mnt/fs"):
    """Of OSTs of 1,000 blocks, beside an MDT that is fuller than any."""
    rows = [f"{name}-MDT0000_UUID 1000 999 1 100% {mount}[MDT:0]"]
    rows += [
        f"{name}-OST{n:04x}_UUID 1000 {blocks} {950 - blocks} {blocks // 9}% {mount}[OST:{n}]"
        for n, blocks in enumerate(used)
    ]
    head = "UUID                   1K-blocks        Used   Available Use% Mounted on"
    return "\n".join([head, *rows, "", f"filesystem_summary: 1 1 0 100% {mount}", "", ""])


def lctl_dl(*servers, name="fs"):
    return "".join(
        f"{n:3} UP osc {name}-OST{n:04x}-osc-ffff8b4e 04450c4e 4 10.0.0.{server}@o2ib\n"
        for n, server in enumerate(servers)
    )


def imported(folder, *contents, say=print, **options):
    """Into the study `study` in `folder`. Each content is a path, text or bytes."""
    paths = []
    for content in contents:
        path = content
        if isinstance(content, str | bytes):
            path = folder / f"{len(list(folder.iterdir()))}.txt"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        paths.append(path)
    options = Options(**{"system": "fs", **options})
    return [added for *_, added in import_telemetry(folder / "study", paths, options, say)]


def vector(folder, start, end, origin=T0, say=print, **own):
    own = {**dict.fromkeys(("bytes", "operations", "opens", "stats"), np.nan), **own}
    span = {"system": "fs", "start": origin + start, "end": origin + end, **own}
    return features(folder / "study", pd.DataFrame([span]), say).iloc[0]
