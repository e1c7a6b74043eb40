"""The run file: one attempt at one run, in HDF5, with one dataset per column."""

import contextlib
import io
import json
import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from burstlab.base.errors import UserError
from burstlab.formats.aggregation import COLLECTIVE, PLAIN, UNVERIFIED, of_interface, true_setting
from burstlab.formats.plan import IMPORTED, PROBE, SYNTHETIC, RunKey, Target
from burstlab.formats.sample import FAILED
from burstlab.formats.versions import refuse_newer

FORMAT_VERSION = 1
TEXT = "text"
NONE = -1
"""In a column of row numbers: no row."""

_DECLARED = {
    "nodes": "name:text",
    "targets": "name:text server:text pool:text device:text unusable:text fullness:f4 tier:text",
    "instances": "instance:i4 round:i4 setting:text size_bytes:i8 writers:i4 direction:text "
    "interface:text direct:bool transfer_bytes:i8 shared:bool default_layout:bool "
    "placed_as_asked:bool stripe_count:i4 stripe_bytes:i8 targets:i4 servers:i4 "
    "most_on_a_server:i4 fewest_on_a_server:i4 rival_probe:bool role:text files:i4 device_bytes:i8 "
    "aggregation:text io_ranks:i4 half_seen:bool",
    "pairs": "instance:i4 rank:i4 client:i4 node:i4 target:i4 layout:i4 client_targets:i4 "
    "burst_bytes:i8 bytes:i8 start:f8 seconds:f4 open_s:f4 write_s:f4 read_s:f4 fsync_s:f4 "
    "close_s:f4 status:i1 errno:i2 cached:bool create_s:f4 calls:i4 io_bytes:i8",
    "layouts": "layout:i4 target:i4",
}


def _columns(declared: str) -> dict[str, str]:
    return dict(re.findall(r"(\w+):(\w+)", declared))


COLUMNS = {name: _columns(columns) for name, columns in _DECLARED.items()}
"""For each table, its columns with their NumPy types."""
_OF_WORKLOADS = {
    "phases": "duration_s:f8 step_s:f8 written_bytes:i8 servers_evicted:bool metadata_targets:text",
    "processes": "planned_calls:i8 calls_s:f8 longest_call_s:f4 metadata_target:text",
    "latencies": "instance:i4 rank:i4 bucket:i2 calls:i8",
    "progress": "instance:i4 calls:i8",
}
"""Only in a workload's run; see `formats.phase_tables`."""
_ALL_COLUMNS = COLUMNS | {name: _columns(columns) for name, columns in _OF_WORKLOADS.items()}
_ADDED = {
    *("instances/aggregation", "instances/io_ranks", "instances/half_seen"),
    *("pairs/io_bytes", "targets/tier"),
}
"""What the first release did not write."""

CHUNK_ROWS = 65_536
_LONG_ROWS = 256
_STAMP_BYTES = 512
"""HDF5's user block, which holds a checksum of all that follows."""
_OUTLINE = {"instances": ("instance", "role"), "pairs": ("start", "seconds", "status")}
_OF_FAILURES = _OUTLINE | {"nodes": ("name",), "targets": ("name",)}
_OF_FAILURES["pairs"] += ("node", "target", "errno")

Table = dict[str, NDArray[Any]]
Placed = tuple[int, tuple[int, ...], Collection[int]]
"""A burst's client, its file's targets, and those of them that it reached, as rows of `targets`."""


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
        failures: Counter[str] = Counter()
        for row in np.flatnonzero(pairs["status"] == FAILED):
            places = [
                f"{word} {self.tables[f'{column}s']['name'][pairs[column][row]]}"
                for word, column in (("target", "target"), ("host", "node"))
                if pairs[column][row] != NONE
            ]
            error = f": {os.strerror(pairs['errno'][row])}" if pairs["errno"][row] else ""
            failures[(", ".join(places) or "an unknown host") + error] += 1
        return dict(failures)


def placement(
    instances: Iterable[Sequence[Placed]], servers: Sequence[str]
) -> tuple[dict[str, list[int]], dict[str, list[int]], Table]:
    """Return the columns that say where instances lie, those for pairs, and the table `layouts`."""
    spread, pairs = defaultdict(list), defaultdict(list)
    layouts: dict[tuple[int, ...], int] = {}
    for bursts in instances:
        used: dict[int, set[int]] = defaultdict(set)
        for client, _, reached in bursts:
            used[client].update(reached)
        for client, stripes, _ in bursts:
            striped = len(stripes) > 1
            pairs["target"].append(stripes[0] if len(stripes) == 1 else NONE)
            pairs["layout"].append(layouts.setdefault(stripes, len(layouts)) if striped else NONE)
            pairs["client_targets"].append(len(used[client]))
        targets = set().union(*used.values())
        loads = Counter(servers[target] for target in targets if servers[target]).values()
        spread["targets"].append(len(targets))
        spread["servers"].append(len(loads))
        spread["most_on_a_server"].append(max(loads, default=0))
        spread["fewest_on_a_server"].append(min(loads, default=0))
    rows = [{"layout": n, "target": row} for n, stripes in enumerate(layouts) for row in stripes]
    return spread, pairs, table_from_rows("layouts", rows)


def table_from_rows(name: str, rows: Sequence[Mapping[str, Any]], **whole_columns: Any) -> Table:
    columns = _ALL_COLUMNS[name].keys() - whole_columns.keys()
    gathered = {column: [row[column] for row in rows] for column in columns}
    return table_from_columns(name, len(rows), **gathered, **whole_columns)


def table_of_targets(targets: Sequence[Target]) -> Table:
    """The main tier is left blank, as it is where tiers are unknown."""
    tiers = [str(target.tier or "") for target in targets]
    return table_from_rows("targets", list(map(vars, targets)), tier=tiers)


def table_from_columns(name: str, length: int, /, **given: Any) -> Table:
    """Build a table. One value fills its column; a missing one is 0, empty or the probe's role."""
    table, given = {}, {"role": PROBE, **given}
    for column, kind in _ALL_COLUMNS[name].items():
        blank, dtype = ("", "str") if kind == TEXT else (0, kind)
        values = np.asarray(given.get(column, blank), dtype)
        table[column] = values if values.ndim else np.full(length, values)
    return table


@cache
def _memory_type(kind: str) -> h5py.h5t.TypeID:
    return h5py.h5t.py_create(np.dtype(kind))


@lru_cache(256)
def _storage(chunk_rows: int, compressed: bool) -> h5py.h5p.PropDCID:
    storage = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    storage.set_obj_track_times(False)  # So that the same data gives the same bytes.
    storage.set_chunk((chunk_rows,))
    if compressed:
        storage.set_shuffle()
        storage.set_deflate(1)
    storage.set_fletcher32()
    return storage


@lru_cache(256)
def _filled(chunk_rows: int, kind: str, value: bytes) -> h5py.h5p.PropDCID:
    filled = _storage(chunk_rows, True).copy()
    filled.set_fill_value(np.frombuffer(value, kind).copy())
    return filled


def _encoded(texts: NDArray[np.str_]) -> NDArray[np.bytes_]:
    characters = np.ascontiguousarray(texts).view(np.uint32)
    if characters.max(initial=0) >= 128:
        return np.char.encode(texts, "utf-8")
    ascii_texts = characters.astype(np.uint8).view(f"S{texts.itemsize // 4}")
    return ascii_texts.astype(f"S{np.strings.str_len(ascii_texts).max(initial=1)}")


def _is_one_number(values: NDArray[Any]) -> bool:
    if values.dtype.kind not in "biuf":
        return False
    bits = values.view(f"u{values.itemsize}")
    return bool(bits[0] == bits[-1] and (bits == bits[0]).all())


def put_column(group: h5py.Group, name: str, values: NDArray[Any], compressed: bool = True) -> None:
    """Write a column through h5py's low level, for the reason given in `get_column`."""
    # Text is stored at a fixed width because HDF5 does not checksum variable-length strings.
    if values.dtype.kind in "UO":
        values = _encoded(values.astype(str))
    kind, space = _memory_type(values.dtype.str), h5py.h5s.create_simple(values.shape)
    storage = _storage(min(len(values) or 1, CHUNK_ROWS), compressed)
    # A long column of one number is stored as HDF5's fill value, which any reader gets back.
    if is_constant := len(values) >= _LONG_ROWS and _is_one_number(values):
        storage = _filled(min(len(values), CHUNK_ROWS), values.dtype.str, values[:1].tobytes())
    dataset = h5py.h5d.create(group.id, name.encode(), kind, space, storage)
    if not is_constant:
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ascontiguousarray(values), kind)


def get_column(group: h5py.Group, name: str, kind: str = "") -> NDArray[Any]:
    """Read a column, of `kind` if that is known.

    A year has 100,000 small columns, and h5py's high level takes four times as long for each."""
    dataset = h5py.h5d.open(group.id, name.encode())
    if kind in ("", TEXT):
        stored = dataset.get_type()
        is_text = stored.get_class() == h5py.h5t.STRING and not stored.is_variable_str()
        kind = f"S{stored.get_size()}" if is_text else stored.dtype.str
    values = np.empty(dataset.shape, kind)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values, _memory_type(kind))
    if values.dtype.kind != "S":
        return values
    characters = values.view(np.uint8)
    if characters.max(initial=0) < 128:
        return characters.astype(np.uint32).view(f"U{values.itemsize}")
    return np.char.decode(values, "utf-8").astype(str)


def open_hdf5(path: Path, mode: str = "r") -> h5py.File:
    """Open without locking, which NFS, DVS and some Lustre mounts refuse."""
    return h5py.File(path, mode, locking=False)


def _stamp(body: bytes) -> bytes:
    return f"burstlab run file, CRC-32 {zlib.crc32(body):08x}\n".encode().ljust(_STAMP_BYTES, b"\0")


def to_bytes(run: RunFile) -> bytes:
    """The whole file, built in memory so that HDF5 never holds it half-written on a disk."""
    image = io.BytesIO()
    # From this version of the file format on, HDF5 checksums its own metadata too.
    with h5py.File(image, "w", libver=("v110", "v110"), userblock_size=_STAMP_BYTES) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name, document in (("header", asdict(run.header)), ("provenance", run.provenance)):
            put_column(file, name, np.frombuffer(json.dumps(document).encode(), np.uint8))
        for name, table in run.tables.items():
            group = file.create_group(name)
            for column, values in table.items():
                put_column(group, column, values)
    body = image.getvalue()[_STAMP_BYTES:]
    return _stamp(body) + body


def with_true_names(instances: Table, unless_given: str) -> Table:
    """Give each instance through MPI-IO or HDF5 an `aggregation`, and the setting that fits it."""
    interfaces, given = instances["interface"].tolist(), instances["aggregation"].tolist()
    kinds = list(map(of_interface, interfaces, (kind or unless_given for kind in given)))
    settings = list(map(true_setting, instances["setting"].tolist(), interfaces, kinds))
    return instances | {"aggregation": np.array(kinds, str), "setting": np.array(settings, str)}


def _read_table(file: h5py.File, name: str, wanted: Iterable[str], header: Header) -> Table:
    wanted = list(wanted)
    lacking = [key for key in wanted if f"{name}/{key}" in _ADDED and f"{name}/{key}" not in file]
    there = (key for key in wanted if key not in lacking)
    table = {key: get_column(file, f"{name}/{key}", _ALL_COLUMNS[name][key]) for key in there}
    if lacking:
        blank = table_from_columns(name, len(file[name][next(iter(COLUMNS[name]))]))
        table |= {key: blank[key] for key in lacking}
    if "aggregation" in lacking:
        kind = UNVERIFIED if header.key.design == IMPORTED else PLAIN
        table = with_true_names(table, COLLECTIVE if header.backend == SYNTHETIC else kind)
    return table


def read(
    path: Path, columns: Mapping[str, Iterable[str]] | None = None, with_provenance: bool = True
) -> RunFile:
    """Read the run file. With all the columns, that verifies every checksum in it."""
    try:
        with open_hdf5(path) as file:
            refuse_newer(path, file.attrs["format_version"], FORMAT_VERSION)
            header = json.loads(get_column(file, "header", "u1").tobytes())
            header = Header(**{**header, "key": RunKey(**header["key"])})
            if columns is None:
                columns = _ALL_COLUMNS if "phases" in file else COLUMNS
            tables = {name: _read_table(file, name, columns[name], header) for name in columns}
            provenance = get_column(file, "provenance", "u1").tobytes()
        return RunFile(header, tables, json.loads(provenance) if with_provenance else {})
    except PermissionError as error:
        # The data may be perfectly good, so this must not lead to measuring it again.
        raise UserError(f"no permission to read {path}; ask its owner for access") from error
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise UnreadableRunFile(str(error)) from error


def _is_as_stamped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(_STAMP_BYTES) == _stamp(file.read())


def verify(path: Path) -> RunFile:
    """Check the file, and return at least its times and its failed bursts.

    A file that is intact to the last byte, as nearly all are, need not be unpacked whole."""
    with contextlib.suppress(OSError):
        if _is_as_stamped(path):
            run = read(path, _OUTLINE, with_provenance=False)
            if FAILED not in run.tables["pairs"]["status"]:
                return run
            return read(path, _OF_FAILURES, with_provenance=False)
    return read(path, with_provenance=False)
