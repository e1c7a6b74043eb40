"""Each part against its peers over time, and with each part that it was paired with.

This is evidence to look at, so no model lies between it and the bursts: a node that drew a slow
target has a low point, which its pairings explain. The verdicts take that share off.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.times import iso_times
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints
from burstlab.stats.piecewise import by_groups, ranges_of
from burstlab.topics.variation.adaptive import survey_of
from burstlab.topics.variation.score_file import KINDS, Scores, read_scores

MOST_ROWS = {"target": 350_000, "server": 50_000, "node": 150_000}
"""Beyond these, jobs that follow each other share a row, so that a page can hold the table."""
MOST_SUSPECTS = 300
_PARTNER_OF = {"target": "node", "server": "node", "node": "target"}
_MOST_PARTNERS, _FEWEST_PARTNERS, _PAIRING_ROWS = 50, 3, 20_000
_COLUMNS = ("view", "block", "job", *KINDS, "bytes_per_s", "status")
_VIEW = ["direction", "loaded"]


def against_the_median(logs: Floats, block: Ints, member: Ints) -> Floats:
    """Return each value minus the median of its block's other members; NaN without any."""
    cell = grouping.numbered(block, member)
    levels, blocks = grouping.means(logs, cell), grouping.of_group(block, cell)
    order = np.lexsort((levels, blocks))
    first, others = np.searchsorted(blocks[order], blocks[order]), grouping.sizes(blocks)[order] - 1
    rank, middle = np.arange(len(order)) - first, np.zeros(len(order))
    for place in ((others - 1) // 2, others // 2):
        middle += levels[order].take(first + place + (place >= rank), mode="clip") / 2
    levels[order] = np.where(others > 0, middle, np.nan)
    return np.asarray(logs - levels[cell])


def _level(block: Ints, member: Ints, rate: Floats) -> Floats:
    return against_the_median(np.log(rate.astype(float)), block, member).astype(np.float32)


def _levels(scores: Scores, kind: str) -> Iterator[pd.DataFrame]:
    """Yield each view's pairs that have a peer of this kind, with their log `level`."""
    alike = scores.views.groupby(_VIEW)["direction"].transform(lambda own: own.index[0])
    stored = {name: scores.pairs[name].to_numpy() for name in _COLUMNS}
    for view, series in alike.items():
        own = (stored["view"] == view) & (stored[kind] >= 0)
        if not own.any():
            continue
        if scores.is_adaptive(view) and kind != "node":
            # It returns to the slow targets together, so only its controls are fair peers.
            columns = {name: values[own] for name, values in stored.items()}
            level = survey_of(scores, view).relative(columns | {"instance": columns["block"]})
            level = level.astype(np.float32)
        else:
            level = by_groups(
                _level, *(stored[name][own] for name in ("block", kind, "bytes_per_s"))
            )
        own[own.copy()] = known = ~np.isnan(level)
        names = {"job": "job", "bytes_per_s": "bytes_per_s", "member": kind}
        names["partner"] = _PARTNER_OF[kind]
        pairs = {new: stored[name][own] for new, name in names.items()}
        yield pd.DataFrame(pairs | {"view": np.int8(series), "level": level[known]}, copy=False)


def _cells(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs.groupby(["member", "view", "job"], as_index=False).agg(
        pairs=("level", "size"), level=("level", "median"), bytes_per_s=("bytes_per_s", "median")
    )


def _history(pairs: pd.DataFrame, suspect: Flags, most_rows: int) -> pd.DataFrame:
    cells = pd.concat(map(_cells, ranges_of(pairs, "member")), ignore_index=True)
    member, view, job = (cells[name].to_numpy() for name in ("member", "view", "job"))
    for step in range(-(-len(cells) // most_rows), job.max() + 2):
        first = np.where(suspect[member], job, job - job % step)
        rows = (np.diff(member) != 0) | (np.diff(view) != 0) | (np.diff(first) != 0)
        if rows.sum() < most_rows:
            break
    totals = {"jobs": ("pairs", "size"), "pairs": ("pairs", "sum")}
    medians = {name: (name, "median") for name in ("level", "bytes_per_s")}
    groups = cells.assign(job=first).groupby(["member", "view", "job"], as_index=False)
    return groups.agg(**totals, **medians)


def _pairings(pairs: pd.DataFrame, suspect: Flags, practical_size: float) -> pd.DataFrame:
    """Each member's most frequent partners, in the view in which it was slowest."""
    means = pairs.groupby(["member", "view"], as_index=False)["level"].mean()
    worst = means.sort_values("level").drop_duplicates("member").set_index("member")["view"]
    pairs = pairs[(pairs["view"] == pairs["member"].map(worst)) & (pairs["partner"] >= 0)]
    met = pairs.groupby(["member", "view", "partner"], as_index=False).agg(
        pairs=("level", "size"), level=("level", "median")
    )
    low = (met["level"] < np.log1p(-practical_size)).groupby(met["member"])
    met = met.assign(partners=low.transform("size"), low_partners=low.transform("sum"))
    met = met.sort_values(["member", "pairs"], ascending=[True, False], kind="stable")
    usual = np.clip(_PAIRING_ROWS // len(suspect), _FEWEST_PARTNERS, _MOST_PARTNERS)
    most = np.where(suspect[met["member"]], _MOST_PARTNERS, usual)
    return met[met.groupby("member").cumcount() < most]


def _named(rows: pd.DataFrame, scores: Scores, kind: str) -> pd.DataFrame:
    return rows.join(scores.views[_VIEW], on="view").assign(
        kind=kind,
        name=scores.components(kind)["name"].to_numpy()[rows["member"]],
        effect=np.expm1(rows["level"].astype(float)).round(3),
    )


def evidence_tables(
    scores: Scores, suspects: pd.DataFrame, practical_size: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return part_history.csv and pairings.csv."""
    histories, pairings = [], []
    for kind in KINDS:
        if not (views := [pairs for pairs in _levels(scores, kind) if len(pairs)]):
            continue
        pairs, own = pd.concat(views, ignore_index=True), suspects[suspects["kind"] == kind]
        del views
        names = own["members"].astype("str").fillna(own["name"]).str.split(";").explode()
        suspect = scores.components(kind)["name"].isin(names[:MOST_SUSPECTS]).to_numpy()
        history = _named(_history(pairs, suspect, MOST_ROWS[kind]), scores, kind)
        starts = iso_times(history["job"].map(scores.jobs["start"].round()))
        histories.append(history.assign(start=starts, bytes_per_s=history["bytes_per_s"].round()))
        every = (_pairings(own, suspect, practical_size) for own in ranges_of(pairs, "member"))
        met = _named(pd.concat(every), scores, kind)
        del pairs  # Before the next kind's are made.
        partners = scores.components(_PARTNER_OF[kind])["name"].to_numpy()
        pairings.append(met.assign(partner=partners[met["partner"]]))
    history, met = (
        pd.concat(parts or [pd.DataFrame()]).reindex(columns=columns_of(name))
        for name, parts in (("part_history", histories), ("pairings", pairings))
    )
    return history, met


def run(scores: Path, suspects: Path, history: Path, pairings: Path, practical_size: float) -> None:
    tables = evidence_tables(read_scores(scores, *_COLUMNS), read_table(suspects), practical_size)
    for path, table in zip((history, pairings), tables, strict=True):
        write_table(path, table)
