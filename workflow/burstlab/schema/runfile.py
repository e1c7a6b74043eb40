"""The run file: one attempt at one run, in HDF5, with one dataset per column."""

import io
import json
import os
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from burstlab.errors import UserError
from burstlab.schema.plan import RunKey
from burstlab.schema.sample import FAILED

FORMAT_VERSION = 1
TEXT = "text"
NONE = -1
"""In a column of row numbers: no row."""

COLUMNS: dict[str, dict[str, str]] = {
    "nodes": {"name": TEXT},
    "targets": {
        "name": TEXT,
        "server": TEXT,
        "pool": TEXT,
        "device": TEXT,
        "unusable": TEXT,
        "fullness": "f4",
    },
    "instances": {
        "instance": "i4",
        "round": "i4",
        "setting": TEXT,
        "size_bytes": "i8",
        "direction": TEXT,
        "interface": TEXT,
        "direct": "?",
        "transfer_bytes": "i8",
        "shared": "?",
        "default_layout": "?",
        "placed_as_asked": "?",
        "stripe_count": "i4",
        "stripe_bytes": "i8",
        "targets": "i4",
        "servers": "i4",
        "most_on_a_server": "i4",
        "fewest_on_a_server": "i4",
        "rival_probe": "?",
    },
    "pairs": {
        "instance": "i4",
        "rank": "i4",
        "client": "i4",
        "node": "i4",
        "target": "i4",
        "layout": "i4",
        "client_targets": "i4",
        "burst_bytes": "i8",
        "bytes": "i8",
        "start": "f8",
        "seconds": "f4",
        "open_s": "f4",
        "write_s": "f4",
        "read_s": "f4",
        "fsync_s": "f4",
        "close_s": "f4",
        "status": "i1",
        "errno": "i2",
        "cached": "?",
    },
    "layouts": {"layout": "i4", "target": "i4"},
}

Table = dict[str, NDArray[Any]]


class UnreadableRunFile(Exception):
    """The file is truncated, corrupt or not a run file."""


@dataclass(frozen=True)
class Header:
    key: RunKey
    job: str
    system: str
    backend: str
    complete: bool
    planned_instances: int
    clients: int
    hosts: int
    stopped_because: str = ""


@dataclass(frozen=True)
class RunFile:
    header: Header
    tables: dict[str, Table]
    provenance: dict[str, Any]

    def failed_bursts(self) -> dict[str, int]:
        """How many bursts failed, by target, host and error."""
        pairs = self.tables["pairs"]
        found: Counter[str] = Counter()
        for row in np.flatnonzero(pairs["status"] == FAILED):
            target, host = pairs["target"][row], self.tables["nodes"]["name"][pairs["node"][row]]
            on = "" if target == NONE else f"target {self.tables['targets']['name'][target]}, "
            found[f"{on}host {host}: {os.strerror(pairs['errno'][row])}"] += 1
        return dict(found)


def table_from_rows(name: str, rows: list[dict[str, Any]]) -> Table:
    return {
        column: np.array([row[column] for row in rows], dtype=str if kind == TEXT else kind)
        for column, kind in COLUMNS[name].items()
    }


def put_column(group: h5py.Group, name: str, values: NDArray[Any], **options: object) -> None:
    # Text is stored at a fixed width because HDF5 does not checksum variable-length strings.
    if values.dtype.kind in "UO":
        values = np.char.encode(values.astype(str), "utf-8")
    group.create_dataset(
        name,
        data=values,
        shuffle=True,
        compression="gzip",
        compression_opts=1,
        fletcher32=True,
        **options,
    )


def get_column(group: h5py.Group, name: str) -> NDArray[Any]:
    values: NDArray[Any] = group[name][()]
    return np.char.decode(values, "utf-8").astype(str) if values.dtype.kind == "S" else values


def open_hdf5(path: Path, mode: str = "r") -> h5py.File:
    """Open without locking, which NFS, DVS and some Lustre mounts refuse."""
    return h5py.File(path, mode, locking=False)


def to_bytes(run: RunFile) -> bytes:
    """The whole file, built in memory so that HDF5 never holds it half-written on a disk."""
    image = io.BytesIO()
    # From this version of the file format on, HDF5 checksums its own metadata too.
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name, document in (("header", asdict(run.header)), ("provenance", run.provenance)):
            put_column(file, name, np.frombuffer(json.dumps(document).encode(), np.uint8))
        for name, table in run.tables.items():
            group = file.create_group(name)
            for column, values in table.items():
                put_column(group, column, values)
    return image.getvalue()


def read(path: Path, with_tables: bool = True) -> RunFile:
    """Reading all of the file verifies every checksum."""
    try:
        with open_hdf5(path) as file:
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer burstlab; upgrade this one")
            header = json.loads(get_column(file, "header").tobytes())
            header["key"] = RunKey(**header["key"])
            tables = {}
            for name, columns in COLUMNS.items() if with_tables else ():
                group = file[name]
                tables[name] = {column: get_column(group, column) for column in columns}
            provenance = json.loads(get_column(file, "provenance").tobytes())
            return RunFile(Header(**header), tables, provenance)
    except PermissionError as error:
        # The data may be perfectly good, so this must not lead to measuring it again.
        raise UserError(f"no permission to read {path}; ask its owner for access") from error
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise UnreadableRunFile(str(error)) from error
