"""The verdicts of one view: what lasts, what comes and goes, and what was not tested."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstlab.formats.decisions import Outcome
from burstlab.formats.sample import AT_LEAST
from burstlab.stats.grouping import Flags, Ints
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.variation import recovery
from burstlab.topics.variation.adaptive import Screened
from burstlab.topics.variation.attribution import Attribution, Fit
from burstlab.topics.variation.groups import Group, node_groups, server_groups
from burstlab.topics.variation.lasting import Judge, lasting_verdicts
from burstlab.topics.variation.problems import Problem, Sign, cells_of_servers, signs_of
from burstlab.topics.variation.score_file import KINDS, Scores

VIEW_COLUMNS = ["view", "block", "job", *KINDS, "equivalent", "bytes_per_s", "status"]
"""What `judge_view` needs of a view's pairs."""
CROWDING, ITS_GROUP = "more pairs than its peers", "others that are as slow"
"""What else a part can be confounded with."""
_MOST_TIMED_OUT = 0.2
_GLARING = -0.75


@dataclass(frozen=True)
class View:
    direction: str
    loaded: bool
    tables: dict[str, pd.DataFrame]
    """By kind, with a row for each component."""
    signs: dict[str, dict[int, Sign]]
    """By kind, the parts to list on their own."""
    groups: list[Group]
    spacing_s: float
    """How far apart jobs have to be to rule out other users."""
    adaptive: bool = False


def _lasting_sign(fit: Fit, member: int, row: pd.Series, dip: Sign | None) -> Sign:
    """The jobs in which a part with the verdict `slow` was so."""
    cells = fit.cells[fit.cells["member"] == member].sort_values("job")
    low = cells[cells["level"] < math.log1p(row["effect"]) / 2]
    if dip and dip.problem in (Problem.EPISODE, Problem.SLOW_LATELY):
        low = dip.low
    return Sign(Problem.SLOW, math.inf, low if len(low) else cells, len(cells), fit.spread[member])


def _signs(table: pd.DataFrame, fit: Fit, dips: dict[int, Sign]) -> dict[int, Sign]:
    """The parts to list. Those in any doubt lose the verdict `normal`."""
    table.loc[table.index.isin(list(dips)) & (table["verdict"] == "normal"), "verdict"] = "too_few"
    undecided = table["verdict"] == "too_few"
    signs = {member: sign for member, sign in dips.items() if sign.listed and undecided[member]}
    for member, row in table[table["verdict"] == "slow"].iterrows():
        dip = dips.get(member)
        if row["beyond_dips"]:
            signs[member] = _lasting_sign(fit, member, row, dip)
        elif dip and dip.listed:
            signs[member] = dip
    return signs


def _keep_to_the_hours_seen(table: pd.DataFrame, fit: Fit) -> None:
    """Leave `slow` to the parts whose slowness neither chance nor other users explain. One sitting
    cannot rule out other users, but a part far below even the busiest of the rest is still slow."""
    slow = table["verdict"] == "slow"
    table["certain"] = slow & table["beyond_dips"] & fit.spread
    glaring = slow & table["beyond_dips"] & (table["effect_high"] < _GLARING)
    busiest = table["effect"][~glaring].min()
    glaring &= ~(np.log1p(table["effect"]) > 2 * np.log1p(busiest))
    table.loc[slow & ~table["certain"] & ~glaring, "verdict"] = "too_few"


def _withhold_normal(table: pd.DataFrame, loads: pd.DataFrame, practical_size: float) -> None:
    """Mark the parts that were not loaded enough to show a fault, or never met a peer."""
    for column in ("tested_bytes_per_s", "headroom", "held_by", "crowding_cost"):
        table[column] = loads[column]
    table["held_by"] = table["held_by"].fillna("")
    table["light"] = (table["held_by"] != "") | (table["headroom"] * (1 - 1.5 * practical_size) > 1)
    undecided = (table["verdict"] == "too_few") & (table["jobs"] >= MIN_JOBS) & ~table["listed"]
    looks_well = (table["verdict"] == "normal") | (undecided & (table["effect"] > -practical_size))
    if "survey" in table:
        looks_well |= table["survey"] == Outcome.PASSED
    table.loc[(looks_well & table["light"]) | (table["jobs"] == 0), "verdict"] = "untested"


def _nodes_together(
    attribution: Attribution, scores: Scores, table: pd.DataFrame, fit: Fit, judge: Judge, view: int
) -> list[Group]:
    """Find slow runs of nodes. Nodes that keep to their own are cleared only against all jobs."""
    cells = fit.cells[table["verdict"].to_numpy()[fit.cells["member"]] != "confounded"]
    if not scores.views["nodes_linked"][view] and len(cells):
        plain, detrended = attribution.nodes_across_jobs()
        cleared = judge.normal(plain.effects) & judge.normal(detrended.effects)
        table.loc[(table["verdict"] == "normal") & ~cleared, "verdict"] = "too_few"
        cells = plain.cells.assign(level=np.maximum(plain.cells["level"], detrended.cells["level"]))
    return list(node_groups(cells, list(scores.nodes["name"]), attribution.clock, judge))


def _blame_groups(view: View, bound: float) -> None:
    """List a group in place of its members, except those that are slow even for the group."""
    for group in view.groups:
        table, signs = view.tables[group.kind], view.signs[group.kind]
        for member in group.members:
            if member in signs and signs[member].level < group.sign.level + 3 * bound:
                continue
            signs.pop(member, None)
            lasts = group.sign.spread and group.sign.problem == Problem.SLOW
            if lasts or table.loc[member, "verdict"] == "slow":
                table.loc[member, ["verdict", "confounded_with"]] = "confounded", ITS_GROUP
            else:
                table.loc[member, "verdict"] = "too_few"


def _blame_servers(view: View, server: Ints, bound: float) -> None:
    """List a server in place of its targets, except those that are slow even for it."""
    targets, signs = view.tables["target"], view.signs["target"]
    for number, sign in view.signs["server"].items():
        for member in np.flatnonzero(server == number).tolist():
            own = signs.get(member)
            slow = targets.loc[member, "verdict"] == "slow"
            # A lasting level is known more closely than that of a few jobs.
            alike = own and own.level > sign.level + (1.5 if slow else 3) * bound
            if own and alike and own.low["job"].isin(sign.low["job"]).mean() > 0.5:
                del signs[member]
                targets.loc[member, "verdict"] = "inherited" if slow else "too_few"
            if targets.loc[member, "verdict"] == "normal":
                targets.loc[member, "verdict"] = "too_few"
    excused = view.tables["server"]["verdict"].reindex(server).to_numpy() != "slow"
    targets.loc[(targets["verdict"] == "inherited") & excused, "verdict"] = "too_few"


def _slow_on_their_own(targets: pd.DataFrame, server: Ints, practical_size: float) -> Flags:
    """Which slow targets say nothing about their server: all, unless they are few and every other
    target of that server is low too."""
    slow = targets["verdict"] == "slow"
    all_low = (targets["effect"] < -practical_size).groupby(server).transform("all")
    elsewhere = (slow.sum() - slow.groupby(server).transform("sum")) / len(slow)
    return np.asarray(slow & ~(all_low & (elsewhere < 0.1)), bool)


def _judge_kind(
    table: pd.DataFrame, fit: Fit, dips: dict[int, Sign], timed_out: pd.Series, size: float
) -> dict[int, Sign]:
    """Complete a kind's table, and return its parts to list. `timed_out` has each such burst's."""
    signs = _signs(table, fit, dips)
    _keep_to_the_hours_seen(table, fit)
    # A burst that timed out may have been any amount slower than its bound.
    open_ended = timed_out.value_counts().reindex(table.index) > _MOST_TIMED_OUT * table["jobs"]
    unproven = (open_ended | ~table["linked"]) & (table["verdict"] == "normal")
    table.loc[unproven, "verdict"] = "too_few"
    slow = table.index[(table["verdict"] == "slow") & ~open_ended]
    table[recovery.COLUMNS] = recovery.recoveries(fit, slow, size)
    table["spread"], table["listed"] = fit.spread, table.index.isin(list(signs))
    return signs


def judge_view(scores: Scores, number: int, practical_size: float) -> View:
    screened = Screened(scores, number, practical_size) if scores.is_adaptive(number) else None
    scores = screened.for_the_nodes() if screened else scores
    attribution, bound = Attribution(scores, number), math.log(1 - practical_size)
    described, views = scores.views.iloc[number], len(scores.views)
    tables, fits, judge = lasting_verdicts(attribution, scores.server_of, bound, views)
    cells = {kind: fit.cells for kind, fit in fits.items()}
    on_their_own = _slow_on_their_own(tables["target"], scores.server_of, practical_size)
    witnesses = cells["target"][~on_their_own[cells["target"]["member"]]]
    cells["server"] = cells_of_servers(witnesses, fits["server"], attribution.pairs)
    cut_off = scores.pairs[(scores.pairs["status"] == AT_LEAST) & (scores.pairs["view"] == number)]
    signs = {}
    for kind, table in tables.items():
        table["linked"] = described["linked"] or kind == "node"
        dips = signs_of(kind, cells[kind], fits[kind], bound, views)
        signs[kind] = _judge_kind(table, fits[kind], dips, cut_off[kind], practical_size)
    if screened:
        tables, signs = tables | screened.tables, signs | screened.signs
    groups = _nodes_together(attribution, scores, tables["node"], fits["node"], judge, number)
    groups += server_groups(signs["server"], list(scores.servers["name"]))
    spacing_s = attribution.clock.spacing_s
    direction, loaded = described["direction"], described["loaded"]
    view = View(direction, loaded, tables, signs, groups, spacing_s, adaptive=bool(screened))
    _blame_servers(view, scores.server_of, bound)
    _blame_groups(view, bound)
    loads = scores.loads[scores.loads["view"] == number]
    for kind, table in tables.items():
        _withhold_normal(table, loads[loads["kind"] == kind].set_index("member"), practical_size)
    servers = tables["server"]
    alone = (servers["crowding_cost"] < bound) & (servers["jobs"] == 0)
    servers.loc[alone, ["verdict", "confounded_with"]] = "confounded", CROWDING
    return view
