"""What the report says about the censuses."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from burstlab.base.units import DAY_S, GIB, MIB, counted, format_duration, format_size, percent
from burstlab.topics.census import tally
from burstlab.topics.census.contents import ALL, INTERRUPTED, LATEST, UNREADABLE

_OLD_DAYS = 64
_MOST_DIRECTORIES = 15
_NUMBERS = ["low", "high", "files", "bytes"]


def _share(part: float, whole: float) -> str:
    return percent(part / whole if whole else 0)


def _of_both(rows: pd.DataFrame, whole: pd.Series) -> str:
    files, size = (_share(rows[column].sum(), whole[column]) for column in ("files", "bytes"))
    return f"{files} of the files, with {size} of the bytes,"


def _old(bins: pd.DataFrame, measure: str) -> pd.DataFrame:
    return bins[(bins["measure"] == measure) & (bins["low"] >= _OLD_DAYS * DAY_S)]


def _statements(census: pd.Series, whole: pd.Series, bins: pd.DataFrame) -> Iterator[str]:
    yield (
        f"On {census['start'][:10]} there were {counted(int(whole['files']), 'file')} with "
        f"{format_size(whole['bytes'])}, in {counted(int(whole['directories']), 'folder')}. They "
        f"took up {format_size(whole['allocated_bytes'])}."
    )
    if not whole["files"]:
        return
    sizes = bins[bins["measure"] == tally.SIZE]
    usual = sizes.loc[sizes["files"].idxmax()]
    between = f"{format_size(usual['low'])} to {format_size(usual['high'])}"
    yield (
        f"{_of_both(sizes[sizes['high'] <= MIB], whole)} are under 1 MiB, and "
        f"{_of_both(sizes[sizes['low'] >= GIB], whole)} have 1 GiB or more. The commonest size is "
        f"{between if usual['low'] else '0'}, and the largest "
        f"{format_size(whole['largest_bytes'])}."
    )
    unchanged = _old(bins, tally.MODIFICATION)
    yield f"{_of_both(unchanged, whole)} were not written for {_OLD_DAYS} days."
    if not census["noatime"]:
        yield f"{_of_both(_old(bins, tally.ACCESS), whole)} were not read for as long."
    stripes = bins[bins["measure"] == tally.STRIPES]
    if len(known := stripes.dropna(subset="low")):
        single = _of_both(known[known["low"] == 1], known[["files", "bytes"]].sum())
        yield f"Where the stripe count is known, {single} have one stripe."


def _added(row: pd.Series, noun: str) -> str:
    """Say how many `files` or `bytes` a directory gained, as in `+3 (+50 %)`."""
    added, change = row[f"{noun}_added"], row[f"{noun}_change"]
    amount = format_size(abs(added)) if noun == "bytes" else f"{abs(added):,.0f}"
    sign = "-" if added < 0 else "+" if added else ""
    return sign + amount + (f" ({percent(change, '+')})" if pd.notna(change) and change else "")


def _growth(growth: pd.DataFrame) -> Iterator[str]:
    if growth.empty:
        yield "A second census of the same directories will show their growth."
        return
    whole, parts = growth.loc[ALL], growth.drop(ALL)
    files, size = _added(whole, "files"), _added(whole, "bytes")
    doubt = " Not all of it could be read both times, so some of that may be a change in access."
    yield (
        f"In the {format_duration(whole['seconds'])} since the census before, the files changed by "
        f"{files}, and the bytes by {size}.{'' if whole['fully_read'] else doubt}"
    )
    for noun in ("files", "bytes"):
        if len(parts) > 1 and parts[f"{noun}_added"].max() > 0:
            most = parts.loc[parts[f"{noun}_added"].idxmax()]
            yield f"{most.name} gained the most {noun}: {_added(most, noun)}."
    if len(parts) > 1 and parts["bytes_added"].min() < 0:
        least = parts.loc[parts["bytes_added"].idxmin()]
        yield f"{least.name} lost the most bytes: {_added(least, 'bytes')}."


def _remarks(census: pd.Series, whole: pd.Series, bins: pd.DataFrame) -> Iterator[str]:
    unknown = bins.loc[(bins["measure"] == tally.STRIPES) & bins["low"].isna(), "files"].sum()
    unread = f"Folders that {census['user']} could not read, so that all below them is missing"
    for number, words in (
        (whole[tally.UNREADABLE_DIRECTORY], unread),
        (whole[tally.UNREADABLE_ENTRY], f"Entries that {census['user']} could not look at"),
        (whole[tally.VANISHED], "Entries that vanished during the census"),
        (whole[tally.MOUNT], "Other mounts, which were not entered"),
        (whole[tally.SNAPSHOTS], "Folders of snapshots, which were not entered"),
        (whole["extra_links"], "Further hard links, which are not counted again"),
        (whole["future_times"], "Files with a time in the future, which count as new"),
        (unknown, "Files whose stripe count could not be read"),
    ):
        if number:
            yield f"{words}: {int(number):,}."
    if census["noatime"]:
        yield "A mount has the option noatime, so access times do not show when files were read."
    else:
        yield "Access times are as the file system keeps them: late, and moved by backups too."


def _directories(
    parts: pd.DataFrame, whole: pd.Series, bins: pd.DataFrame, growth: pd.DataFrame
) -> Iterator[list[str]]:
    """Yield the cells of the directories with the largest share of the files or the bytes."""
    shares = (parts[["files", "bytes"]] / whole[["files", "bytes"]].clip(lower=1)).max(axis=1)
    old = _old(bins, tally.MODIFICATION).groupby("directory")["bytes"].sum()
    small = bins[(bins["measure"] == tally.SIZE) & (bins["high"] <= MIB)]
    small = small.groupby("directory")["files"].sum()
    for name, row in parts.loc[shares.nlargest(_MOST_DIRECTORIES).index].iterrows():
        unread = row[tally.UNREADABLE_DIRECTORY] or row[tally.UNREADABLE_ENTRY]
        unread = unread or (len(growth) and not growth.at[name, "fully_read"])
        yield [
            f"{name} (not read in full)" if unread else name,
            f"{row['files']:,.0f}",
            format_size(row["bytes"]),
            _share(small.get(name, 0), row["files"]) if row["files"] else "",
            _share(old.get(name, 0), row["bytes"]) if row["bytes"] else "",
            *(_added(growth.loc[name], noun) for noun in ("files", "bytes") if len(growth)),
        ]


def _tree(census: pd.Series, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    directories, bins, growth = (
        tables[name][tables[name]["census"] == census["census"]].drop(columns="census")
        for name in ("census_directories", "census_histograms", "census_growth")
    )
    directories = directories.set_index("directory").astype(float)
    growth = growth.set_index("directory").astype({"files_added": float, "bytes_added": float})
    bins = bins.astype(dict.fromkeys(_NUMBERS, float))
    whole, parts, overall = directories.loc[ALL], directories.drop(ALL), bins["directory"] == ALL
    return {
        "roots": census["roots"],
        "statements": [*_statements(census, whole, bins[overall]), *_growth(growth)],
        "remarks": list(_remarks(census, whole, bins[overall])),
        "directories": list(_directories(parts, whole, bins, growth)),
        "more": max(len(parts) - _MOST_DIRECTORIES, 0),
        "has_growth": not growth.empty,
    }


def describe(tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    censuses = tables["censuses"]
    latest = censuses[censuses["status"] == LATEST]
    unused = censuses[censuses["status"].isin([INTERRUPTED, UNREADABLE])]
    summary = "No census is whole."
    if len(latest):
        day, sets = latest["start"].max()[:10], f"{counted(len(latest), 'set')} of directories"
        what = f"{sets}, last counted" if len(latest) > 1 else latest["roots"].iloc[0]
        summary = f"Contents of {what} on {day}."
    trees = [_tree(census, tables) for _, census in latest.iterrows()]
    notes = [f"Census {row.census} is not used, since {row.reason}." for row in unused.itertuples()]
    tiles = (
        [
            (
                "Stored",
                format_size(row.bytes),
                f"In {counted(int(row.files), 'file')} of {row.roots}",
            )
            for row in latest.sort_values("bytes", ascending=False)[:2].itertuples()
        ]
        if len(latest)
        else []
    )
    return {"summary": summary, "tiles": tiles, "trees": trees, "unused": notes}
