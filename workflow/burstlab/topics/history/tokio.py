"""The summary files of the TOKIO year (Lockwood et al. 2018): a row for every benchmark run."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles.table import read_csv
from burstlab.base.textfiles.text import check_names, decode, read_bytes
from burstlab.base.units import GIB, MIB, counted
from burstlab.bursts.importing.rows import Source

_NAMES = ("_file_system", "darshan_app")
_BUSIEST = [f"darshan_biggest_{a}_api_{b}" for a in ("read", "write") for b in ("bytes", "files")]
_NEEDED = (
    *("darshan_start_time", "darshan_nprocs", "darshan_agg_perf_by_slowest_posix"),
    *("darshan_total_gibs_posix", *_BUSIEST),
)
_COVERAGE = {
    "coverage_bandwidth": (("bytes_read", "bytes_written"), ("bytes_read", "bytes_written")),
    "coverage_iops": (("reads", "writes"), ("read_ops", "write_ops")),
    "coverage_opens": (("opens",), ("open_ops",)),
    "coverage_stats": (("stats",), ("getattr_ops",)),
}
"""The job's counters, and the file system's."""
_AS_GIVEN = {
    "start": "darshan_start_time",  # `_datetime_start` is hours off, and differently at each site.
    "end": "darshan_end_time",
    "processes": "darshan_nprocs",
    "opens": "darshan_tot_opens_posix",
    "stats": "darshan_tot_stats_posix",
    "mds_cpu": "fs_ave_mds_cpu",
    "oss_cpu": "fs_ave_oss_cpu",
    "overloaded_servers": "fshealth_ost_overloaded_oss_count",
    "job_radius": "topology_job_max_radius",
}
_MOST_STRAY_FILES = 0.05


def summary_files(paths: Sequence[Path]) -> list[Path]:
    """List the files.  A folder stands for the CSV files in it."""
    files = []
    for path in paths:
        inside = sorted([*path.glob("[!.]*.csv"), *path.glob("[!.]*.csv.gz")])
        if path.is_dir() and not inside:
            raise UserError(f"{path} holds no .csv or .csv.gz file; name the summary files")
        files += inside or [path]
    return files


def _cells(path: Path, text: str) -> pd.DataFrame:
    """Return the cells, indexed by line."""
    header = text.partition("\n")[0].replace('"', "").split(",")
    if missing := [name for name in (*_NAMES, *_NEEDED) if name not in header]:
        raise UserError(
            f"{path}: its first line names no column `{missing[0]}`, so it is not a TOKIO summary "
            "as published; `burstlab import observations` reads other histories"
        )
    # In two of the files each row begins with a number that has no heading. pandas takes that for
    # the index, which is why this is no job for `parse_table`.
    cells = read_csv(path, text, 1, len(header), dtype=dict.fromkeys(_NAMES, "str"))
    check_names(path, (name for column in _NAMES for name in cells[column].dropna()))
    if not header[-1]:  # Every line ends in a comma.
        cells = cells.iloc[:, :-1]
    return cells.set_axis(range(2, len(cells) + 2)).dropna(how="all")


def _numbers(path: Path, cells: pd.DataFrame, column: str) -> pd.Series:
    """Return a column's numbers, all NaN if the file lacks it, as each site lacks some."""
    given = cells.get(column, pd.Series(np.nan, cells.index))
    numbers = pd.to_numeric(given, errors="coerce").astype(float)
    most = 5e9 if column.endswith("_time") else 1e30
    if (bad := given.notna() & ~numbers.between(-most, most)).any():
        line = bad.idxmax()
        raise UserError(
            f"{path}, line {line}: `{column}` is {str(given[line])[:80]!r}, which it cannot be; "
            "copy the file again"
        )
    return numbers


def _probes(cells: pd.DataFrame, number: Callable[[str], pd.Series]) -> pd.Series:
    """Name each probe by executable, layout and direction, as in `hacc_io_write_fpp_write`."""
    read_bytes, read_files, written_bytes, written_files = map(number, _BUSIEST)
    writes = written_bytes > read_bytes
    files = written_files.where(writes, read_files)
    own_files = files % number("darshan_nprocs") / files < _MOST_STRAY_FILES
    return (
        cells["darshan_app"].str.rpartition("/")[2]
        + np.where(own_files, "_fpp", "_shared")
        + np.where(writes, "_write", "_read")
    )


def _observations(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    def number(column: str) -> pd.Series:
        return _numbers(path, cells, column)

    rows = pd.DataFrame({name: number(column) for name, column in _AS_GIVEN.items()})
    for name, (of_job, of_all) in _COVERAGE.items():
        job = sum(number(f"darshan_tot_{counter}_posix") for counter in of_job)
        whole = pd.Series(sum(number(f"fs_tot_{counter}") for counter in of_all))
        rows[name] = job / whole.where(whole > 0)
    fullest = number("fshealth_ost_most_full_pct")
    rates = (number("darshan_agg_perf_by_slowest_posix") * MIB).where(lambda rate: rate > 0)
    return rows.assign(
        system=cells["_file_system"],
        probe=_probes(cells, number),
        bytes_per_s=rates,
        status=np.where(rates.notna(), "ok", "failed"),
        bytes=(number("darshan_total_gibs_posix") * GIB).round(),
        operations=number("darshan_tot_reads_posix") + number("darshan_tot_writes_posix"),
        # Despite its name, Mira's column holds fractions.
        fullness=fullest / (100 if fullest.max() > 1 else 1),
        empty_cells=cells.isna().sum(axis="columns"),
        synthetic=False,
        line=cells.index,
    )


def read_tokio(path: Path, say: Say) -> Source:
    content = read_bytes(path)
    cells = _cells(path, decode(path, content))
    known = cells.dropna(subset=[*_NAMES, "darshan_start_time", "darshan_nprocs", *_BUSIEST])
    if known.empty:
        raise UserError(f"{path} has no row that names a file system, a benchmark and a start")
    if skipped := len(cells) - len(known):
        say(f"{path}: left out, for want of a file system or a run: {counted(skipped, 'row')}")
    return Source(path, content, _observations(path, known))
