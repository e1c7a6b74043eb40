"""What the report says about the censuses."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from burstlab.base.units import DAY_S, GIB, MIB, counted, format_duration, format_size, percent
from burstlab.topics.census import tally
from burstlab.topics.census.contents import ALL, INTERRUPTED, LATEST, UNREADABLE

_OLD_DAYS = 64
_MOST_DIRECTORIES = 15
_NUMBERS = ["low", "high", "files", "bytes"]


@dataclass(frozen=True)
class Tree:
    roots: str
    statements: list[str]
    remarks: list[str]
    directories: list[list[str]]
    more: int
    has_growth: bool


@dataclass(frozen=True)
class Contents:
    summary: str
    trees: list[Tree]
    unused: list[str]


def _share(part: float, whole: float) -> str:
    return percent(part / whole if whole else 0)


def _of_both(rows: pd.DataFrame, whole: pd.Series) -> str:
    files, size = (_share(rows[it].sum(), whole[it]) for it in ("files", "bytes"))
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


def _signed(text: str, number: float) -> str:
    return f"{'-' if number < 0 else '+'}{text}" if number else text


def _added(row: pd.Series) -> tuple[str, str]:
    """Files and bytes."""
    files, size = row["files_added"], row["bytes_added"]
    amounts = _signed(f"{abs(files):,.0f}", files), _signed(format_size(abs(size)), size)
    files_text, bytes_text = (
        amount if pd.isna(change) or not change else f"{amount} ({percent(change, '+')})"
        for amount, change in zip(amounts, row[["files_change", "bytes_change"]], strict=True)
    )
    return files_text, bytes_text


def _growth(growth: pd.DataFrame) -> Iterator[str]:
    if growth.empty:
        yield "A second census of the same directories will show their growth."
        return
    whole, parts = growth.loc[ALL], growth.drop(ALL)
    files, size = _added(whole)
    doubt = " Not all of it could be read both times, so some of that may be a change in access."
    yield (
        f"In the {format_duration(whole['seconds'])} since the census before, the files changed by "
        f"{files}, and the bytes by {size}.{doubt * (not whole['fully_read'])}"
    )
    for noun in ("files", "bytes"):
        if len(parts) > 1 and parts[f"{noun}_added"].max() > 0:
            most = parts.loc[parts[f"{noun}_added"].idxmax()]
            yield f"{most.name} gained the most {noun}: {_added(most)[noun == 'bytes']}."
    if len(parts) > 1 and parts["bytes_added"].min() < 0:
        least = parts.loc[parts["bytes_added"].idxmin()]
        yield f"{least.name} lost the most bytes: {_added(least)[1]}."


def _remarks(census: pd.Series, whole: pd.Series, bins: pd.DataFrame) -> Iterator[str]:
    unknown = bins.loc[(bins["measure"] == tally.STRIPES) & bins["low"].isna(), "files"].sum()
    user = census["user"]
    for number, words in (
        (
            whole[tally.UNREADABLE_DIRECTORY],
            f"Folders that {user} could not read, so that all below them is missing",
        ),
        (whole[tally.UNREADABLE_ENTRY], f"Entries that {user} could not look at"),
        (whole[tally.VANISHED], "Entries that vanished during the census"),
        (whole[tally.MOUNT], "Other mounts, which were not entered"),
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
    """The largest by their share of the files or of the bytes."""
    shares = (parts[["files", "bytes"]] / whole[["files", "bytes"]].clip(lower=1)).max(axis=1)
    old = _old(bins, tally.MODIFICATION).groupby("directory")["bytes"].sum()
    small = bins[(bins["measure"] == tally.SIZE) & (bins["high"] <= MIB)]
    small = small.groupby("directory")["files"].sum()
    for name, row in parts.loc[shares.nlargest(_MOST_DIRECTORIES).index].iterrows():
        unread = row[tally.UNREADABLE_DIRECTORY] or row[tally.UNREADABLE_ENTRY]
        unread = unread or (len(growth) and not growth.at[name, "fully_read"])
        yield [
            f"{name}{' (not read in full)' * bool(unread)}",
            f"{row['files']:,.0f}",
            format_size(row["bytes"]),
            _share(small.get(name, 0), row["files"]) if row["files"] else "",
            _share(old.get(name, 0), row["bytes"]) if row["bytes"] else "",
            *(_added(growth.loc[name]) if len(growth) else ()),
        ]


def _tree(census: pd.Series, tables: dict[str, pd.DataFrame]) -> Tree:
    directories, bins, growth = (
        tables[name][tables[name]["census"] == census["census"]].drop(columns="census")
        for name in ("census_directories", "census_histograms", "census_growth")
    )
    directories = directories.set_index("directory").astype(float)
    growth = growth.set_index("directory").astype({"files_added": float, "bytes_added": float})
    bins = bins.astype(dict.fromkeys(_NUMBERS, float))
    whole, parts, overall = directories.loc[ALL], directories.drop(ALL), bins["directory"] == ALL
    return Tree(
        roots=census["roots"],
        statements=[*_statements(census, whole, bins[overall]), *_growth(growth)],
        remarks=list(_remarks(census, whole, bins[overall])),
        directories=list(_directories(parts, whole, bins, growth)),
        more=max(len(parts) - _MOST_DIRECTORIES, 0),
        has_growth=not growth.empty,
    )


def describe(tables: dict[str, pd.DataFrame]) -> Contents:
    censuses = tables["censuses"]
    latest = censuses[censuses["status"] == LATEST]
    unused = censuses[censuses["status"].isin([INTERRUPTED, UNREADABLE])]
    summary = "No census is whole."
    if len(latest):
        summary = (
            f"Contents of {counted(len(latest), 'set')} of directories, last counted on "
            f"{latest['start'].max()[:10]}."
            if len(latest) > 1
            else f"Contents of {latest['roots'].iloc[0]} on {latest['start'].iloc[0][:10]}."
        )
    return Contents(
        summary=summary,
        trees=[_tree(census, tables) for _, census in latest.iterrows()],
        unused=[
            f"Census {it.census} is not used, since {it.reason}." for it in unused.itertuples()
        ],
    )
