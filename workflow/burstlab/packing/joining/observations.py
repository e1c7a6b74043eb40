"""The other study's imported observations that we lack."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from burstlab.base.units import format_time
from burstlab.bursts.facts import FACTS
from burstlab.packing.joining.join import Addition, Join, changed, is_zone_apart
from burstlab.topics.history import store
from burstlab.topics.history.contradictions import MEASURED, differences
from burstlab.topics.history.kept import FOLDER, kept_files
from burstlab.topics.history.twins import IDENTITY, as_known, identities, pairs_of, twins_in
from burstlab.topics.history.unlike import spelled_alike

_FEWEST_SHIFTED = 3


def _refuse_other_zone(
    join: Join, new: pd.DataFrame, known: pd.DataFrame, files: pd.Series
) -> None:
    """A rate may come again by chance, but not most such rates, each the same time later."""
    same = [column for column in IDENTITY if column != "start"]
    one, other = (
        rows[IDENTITY].dropna(subset="bytes_per_s").drop_duplicates(same, keep=False)
        for rows in (new, known)
    )
    both = one.reset_index(names="row").merge(other, on=same)
    shifts = (both["start_x"] - both["start_y"]).round()
    shifted = both[shifts.isin(shifts.mode()[:1])]
    is_most = len(shifted) >= max(_FEWEST_SHIFTED, len(both) / 2)
    if is_most and is_zone_apart(shift_s := shifts.mode()[0]):
        what = f"{len(shifted):,} observations are in both, but {abs(shift_s) / 3600:g} h apart"
        origin = files[shifted["row"].iloc[0]]
        raise join.contradiction(f"{what}, as if read in two zones", origin)


def _twins(join: Join, rows: pd.DataFrame, known: pd.DataFrame, files: pd.Series) -> pd.Series:
    """Return the known row that each of these repeats, or refuse one with other values."""
    twins = twins_in(pairs := pairs_of(rows, known))
    clashes = pairs[~pairs["row"].isin(twins.index) & ~pairs["twin"].isin(twins)]
    met = pd.concat([twins, clashes.drop_duplicates("row").set_index("row")["twin"]])
    before = known.loc[met].set_axis(met.index)
    for column, place in differences(rows.loc[met.index], before, [*MEASURED, *FACTS]):
        row = rows.loc[place]
        what = f"{row['probe']} on {row['system']} at {format_time(row['start'])}"
        values = f"{before.loc[place, column]} in this one, and {row[column]} in the other"
        raise join.contradiction(f"{what} has `{column}` {values}", files[place])
    _refuse_other_zone(join, rows.drop(twins.index), known.drop(twins), files)
    return twins


def _sources(file: Path) -> list[dict[str, str]]:
    with gzip.open(file) as lines:
        return list(json.loads(lines.readline())["sources"])


def new_observations(join: Join) -> Iterator[Addition]:
    ours, theirs, joined = join.ours, join.theirs, join.ours.joined_names
    parts = {}
    for name in kept_files(theirs.folder, theirs.imports):
        if (kept := store.read_kept(theirs.folder, [name])).files["problem"].any():
            join.damaged.append(name)
        else:
            parts[name] = kept.rows
    if not parts:
        return
    known = store.read_kept(ours.folder, kept_files(ours.folder, ours.imports), joined).rows
    barred = store.read_kept(ours.folder, [*map(str, join.barred(FOLDER))], joined).rows
    # All at once, since a history that gives only dates may have one day in several files.
    stored = pd.concat(parts, names=["file", "line"])
    files = pd.Series(stored.index.get_level_values("file"))
    filed = stored.reset_index(drop=True).replace({"system": join.systems})
    filed = spelled_alike(store.with_all_columns(filed), known, joined)
    rows = filed.replace({"system": joined})
    result = identities(rows)
    distinct = rows.groupby(result).first()
    is_barred = result.isin(twins_in(pairs_of(distinct, barred)).index)
    is_barred &= ~result.isin(twins_in(pairs_of(distinct, known)).index)
    held_back = files[is_barred.groupby(files).transform("all")].unique()
    distinct = distinct.loc[result[~files.isin(held_back)].unique()]
    twins = _twins(join, distinct, known, files.groupby(result).first())
    is_new, again = ~result.isin(twins.index), rows[result.isin(twins.index)]
    before = known.loc[result[again.index].map(twins)].reindex(columns=rows.columns)
    before = before.set_axis(again.index)
    fuller = as_known(again, before)[(again.notna() & before.isna()).any(axis="columns")]
    fuller = fuller.assign(system=filed["system"][fuller.index])
    for name, kept_rows in parts.items():
        new, fills = filed[is_new & (files == name)], fuller[files[fuller.index] == name]
        if not join.brings(name, [*new.index, *fills.index], {*rows.index[is_barred]}):
            continue
        if new["system"].tolist() == kept_rows["system"].tolist():
            yield join.as_it_is(name)
        else:
            content = store.encode(pd.concat([new, fills]), _sources(theirs.folder / name))
            yield changed(name, name, content)
