"""Imported observations as they are kept, and `observations.csv` as later steps read it.

A kept file is gzipped: a line of JSON, with the format's version and the files that the rows came
from, and then CSV with every digit. A later file may repeat a row to fill in its empty cells.
"""

import gzip
import io
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from burstlab import __version__
from burstlab.base.errors import UserError
from burstlab.base.times import epoch_seconds, iso_times
from burstlab.formats.versions import refuse_newer
from burstlab.ledger.kept import DAMAGE, next_number
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.topics.history.format import NUMBERS, SERIES
from burstlab.topics.history.kept import FOLDER
from burstlab.topics.history.twins import as_known, identities, pairs_of, twins_in
from burstlab.topics.history.unlike import spelled_alike, told_apart

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Kept:
    rows: pd.DataFrame
    files: pd.DataFrame
    """`path`, `imported_from`, `rows`, and the `problem` of one that was left out."""
    read_as_binary: dict[tuple[str, str], list[str]]
    """By file system and probe, the user's files in which an earlier release took GB for GiB."""


def with_all_columns(rows: pd.DataFrame) -> pd.DataFrame:
    kinds = {**dict.fromkeys(("system", "probe", "status"), "str"), **dict.fromkeys(NUMBERS, float)}
    rows = rows.reindex(columns=list(dict.fromkeys([*kinds, "ops_per_s", *rows]))).astype(kinds)
    # An earlier release kept this column as any other text.
    is_number = pd.to_numeric(rows["ops_per_s"], errors="coerce").notna()
    return rows.assign(ops_per_s=rows["ops_per_s"].where(is_number).astype(float))


def encode(rows: pd.DataFrame, sources: Sequence[dict[str, str]]) -> bytes:
    head = {"format_version": FORMAT_VERSION, "burstlab": __version__, "sources": sources}
    table = rows.dropna(axis="columns", how="all").to_csv(index=False, lineterminator="\n")
    return gzip.compress(f"{json.dumps(head)}\n{table}".encode(), 6, mtime=0)


def save(study: Path, kind: str, known: list[str], content: bytes) -> None:
    """Add a file. `known` are the files that the content was checked against."""
    number = next_number([*known, *FOLDER.withdrawn(study)])
    try:
        FOLDER.add(study, f"{number:06d}-{kind}.csv.gz", content)
    except FileExistsError:
        raise UserError(
            f"another import added to {study} just now, so this one added nothing; run it again"
        ) from None


def _decode(path: Path) -> tuple[pd.DataFrame, list[dict[str, str]]]:
    content = io.BytesIO(gzip.decompress(path.read_bytes()))
    head = json.loads(content.readline())
    refuse_newer(path, head["format_version"], FORMAT_VERSION)
    rows = pd.read_csv(content, dtype="str", keep_default_na=False, na_values=[""])
    return told_apart(with_all_columns(rows)), head["sources"]


def merged(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return each observation once, with the first value that was given for each of its cells."""
    rows = with_all_columns(pd.concat(parts, ignore_index=True) if parts else pd.DataFrame())
    if len(parts) < 2:
        return rows
    return with_all_columns(rows.groupby(identities(rows)).first().reset_index(drop=True))


def _under_joined_names(rows: pd.DataFrame, joined: Mapping[str, str]) -> pd.DataFrame:
    """A result that is kept under two names of its file system counts once."""
    known = rows[:0]
    for name, own in rows.groupby("system", sort=False):
        renamed = own.assign(system=joined.get(name, name))
        twins = twins_in(pairs_of(renamed, known))
        again = as_known(renamed.loc[twins.index], known.loc[twins].set_axis(twins.index))
        known = merged([known, again, renamed.drop(twins.index)])
    return known


def read_kept(study: Path, paths: Sequence[str], joined: Mapping[str, str] = {}) -> Kept:
    """`joined` is the study's `joined_names`."""
    parts: list[pd.DataFrame] = []
    binary: dict[tuple[str, str], list[str]] = {}
    files, seen = [], pd.DataFrame(columns=SERIES, dtype="str")
    for path in paths:
        try:
            rows, sources = _decode(study / path)
            names = [source["file"] for source in sources]
        except DAMAGE as error:
            files.append((path, "", 0, f"it cannot be read ({error})"))
        else:
            rows = spelled_alike(rows, seen, joined)
            parts.append(rows)
            series = rows[SERIES].drop_duplicates()
            seen = pd.concat([seen, series]).drop_duplicates()
            files.append((path, ", ".join(names), len(rows), ""))
            if not any("units" in source for source in sources):
                for system, probe in series.to_numpy().tolist():
                    binary.setdefault((joined.get(system, system), probe), []).extend(names)
    listing = pd.DataFrame(files, columns=columns_of("observation_files"))
    rows = merged(parts)
    return Kept(_under_joined_names(rows, joined) if joined else rows, listing, binary)


def read_observations(path: Path, facts: Collection[str] = ()) -> pd.DataFrame:
    """Read the table, `start` in epoch seconds. `facts` stay text: kernel 5.10 is not 5.1."""
    rows = read_table(path, text=facts)
    return rows.assign(start=epoch_seconds(rows["start"]))


def without_experiments(observations: pd.DataFrame) -> pd.DataFrame:
    """Return the daily and the imported observations, which alone can have attributes."""
    if "experiment" not in observations:
        return observations
    return observations[observations["experiment"].isna()]


def write_timed(path: Path, table: pd.DataFrame, times: Collection[str] = ("start", "end")) -> None:
    """Write a table whose `times` are epoch seconds, some of them perhaps missing."""
    texts = {column: iso_times(table[column].dropna()) for column in times if column in table}
    write_table(path, table.assign(**texts))
