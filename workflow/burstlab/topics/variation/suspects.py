"""The components that an administrator should look at, most urgent first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from burstlab.base.units import counted, format_time, percent, some_of
from burstlab.formats.plan import SEEN_FROM
from burstlab.machine.topology.hosts import fold
from burstlab.results.catalog import columns_of
from burstlab.stats.intervals import Estimate
from burstlab.stats.wording import PAIRING, as_change, effect_of
from burstlab.topics.variation import evidence
from burstlab.topics.variation.failover import failovers
from burstlab.topics.variation.groups import Group
from burstlab.topics.variation.problems import Problem, Sign
from burstlab.topics.variation.score_file import Scores
from burstlab.topics.variation.verdicts import CROWDING, View

ACT, WATCH = "act", "watch"
_OLDER_HARDWARE = 0.25
"""A group that is this share of its kind is more likely a class than a fault."""


@dataclass(frozen=True)
class Suspect:
    kind: str
    name: str
    problem: Problem
    severity: str
    evidence: str
    next_step: str
    effect: float = math.nan
    direction: str = ""
    first_seen: str = ""
    last_seen: str = ""
    members: str = ""
    weight: float = 0.0
    """Its rank among those of its severity and problem: failed jobs, or the bandwidth lost."""
    ratio: Estimate = field(default_factory=Estimate)
    shown: bool = False
    """Whether it is shown to be slow, whatever the cause."""
    over: bool = False
    needs: str = ""
    """Of a lead: what would settle it."""


class _Lister:
    def __init__(self, scores: Scores, components: pd.DataFrame) -> None:
        self.scores, self.components = scores, components
        self.start = scores.jobs["start"].to_numpy()

    def seen(self, jobs: Sequence[int]) -> dict[str, str]:
        first, last = (format_time(self.start[job]) for job in (min(jobs), max(jobs)))
        return {"first_seen": first, "last_seen": last}

    def behind(self, servers: Sequence[int]) -> list[str]:
        return list(self.scores.targets["name"][np.isin(self.scores.server_of, servers)])

    def part(self, view: View, kind: str, member: int, sign: Sign) -> Suspect:
        table, named = view.tables[kind], self.scores.components(kind)
        row, lasting = pd.concat([table.loc[member], named.loc[member]]), math.isinf(sign.odds)
        over = row["recovered_jobs"] > 0 or sign.problem == Problem.EPISODE
        # Where most of a kind are slow, the rest may just be better hardware.
        most = (table["verdict"] == "slow").sum() > max((table["jobs"] > 0).sum() / 2, 3)
        certain = (row["certain"] if lasting else sign.certain) and not (over or most)
        words = evidence.of_part(row, sign, view, self.start, lasting)
        step, needs = evidence.CHECKS[kind], ""
        behind = self.behind([member]) if kind == "server" else []
        if behind:
            words += f"; its targets are {some_of(behind)}"
        if kind == "target":
            if row["server"] and (named["server"] == row["server"]).sum() == 1:
                words += f"; it is the only target of {row['server']}, which may be the cause"
            if fuller := evidence.fuller(row["fullness"], named["fullness"]):
                words, step = f"{words}; {fuller}", evidence.REBALANCE
        if over:
            step = evidence.AFTERWARDS
        elif most:
            needs = evidence.NAME_CLASSES
            step = f"Most {kind}s are as slow. If their hardware differs, {needs}. If not: {step}"
        elif not certain:
            needs = evidence.what_would_settle(sign, view)
            step = f"{evidence.LOOK[kind]}. To settle it, {needs}"
        effect = row["effect"] if lasting else math.expm1(sign.level)
        ends = (row["effect_low"], row["effect_high"]) if lasting else (math.nan, math.nan)
        slow_reads = sign.problem == Problem.SLOW and view.direction == "read"
        return Suspect(
            *(kind, row["name"], Problem.SLOW_READS if slow_reads else sign.problem),
            *(ACT if certain else WATCH, words, step, effect, view.direction),
            **self.seen(list(sign.low["job"])),
            weight=-effect * max(len(behind), 1) * (1 if lasting else len(sign.low) / sign.jobs),
            ratio=Estimate(1 + effect, 1 + ends[0], 1 + ends[1], sign.jobs),
            shown=bool(certain or row["verdict"] == "slow"),
            over=over,
            needs=needs,
        )

    def group(self, view: View, group: Group) -> Suspect:
        named, sign, kind = self.scores.components(group.kind), group.sign, group.kind
        names, effect = list(named["name"][group.members]), group.ratio.value - 1
        steady, over = sign.problem == Problem.SLOW, sign.problem == Problem.EPISODE
        began = steady and sign.low["job"].min() > len(self.start) / 5 and kind == "server"
        many = len(names) >= _OLDER_HARDWARE * (view.tables[kind]["jobs"] > 0).sum()
        who = some_of(names) if kind == "server" else f"{names[0]} to {names[-1]}"
        words = (
            f"{counted(len(names), kind)} ({who}) are slow together, so they likely share one "
            f"cause: {evidence.bandwidth(view)} is {as_change(group.ratio)} against the rest"
        )
        if began or not steady:
            words += f", {evidence.when(sign, self.start)}"
        step, needs = evidence.for_group(kind, always=steady and not began), evidence.NAME_CLASSES
        if not sign.spread:
            needs = evidence.what_would_settle(sign, view)
            step += f". To settle it, {needs}"
        lasts = sign.spread and steady
        return Suspect(
            *(kind, fold(names), sign.problem, ACT if lasts and kind == "node" else WATCH),
            *(words, evidence.AFTERWARDS if over else step, effect, view.direction),
            **self.seen(list(sign.low["job"])),
            members=";".join(names),
            weight=-effect * len(self.behind(group.members) if kind == "server" else names),
            ratio=group.ratio,
            shown=lasts and (kind == "node" or began or not many),
            over=over,
            needs=needs if steady and not began else "check for a failover, and add runs",
        )

    def failovers(self, views: Sequence[View]) -> Iterator[Suspect]:
        servers = self.scores.servers["name"]
        for moved in failovers(self.scores.pairs):
            costs = [view.tables["server"]["crowding_cost"][moved.host] for view in views]
            effect = math.expm1(pd.Series(costs, dtype=float).min())
            seen, partner = self.seen(moved.jobs), servers[moved.partner]
            words = f"it also served the {counted(len(moved.targets), 'target')} of {partner} "
            words += evidence.dates(self.start[moved.jobs], ongoing=not moved.over)
            if not math.isnan(effect):
                words += f"; sharing its link, each target was at {percent(effect, '+')}"
            step = evidence.AFTERWARDS if moved.over else f"Fail the targets back to {partner}"
            if not (moved.over and math.isnan(effect)):
                yield Suspect(
                    *("server", servers[moved.host], Problem.FAILOVER, WATCH, words, step, effect),
                    **seen,
                    over=moved.over,
                    needs=f"fail the targets back to {partner}",
                )

    def confounded(self, view: View) -> Iterator[Suspect]:
        for kind, table in view.tables.items():
            names = self.scores.components(kind)["name"]
            for member, row in table[table["confounded_with"].isin([PAIRING, CROWDING])].iterrows():
                if paired := row["confounded_with"] == PAIRING:
                    others, effect = "targets" if kind == "node" else "nodes", row["effect"]
                    words = f"{effect_of(row)} against its peers, but the {others} that it was "
                    words += "paired with could be the cause"
                    needs = f"measure it with other {others}"
                else:
                    effect = math.expm1(row["crowding_cost"])
                    words = f"{percent(effect, '+')} against its peers, but it had more pairs at "
                    words += "once than they did"
                    needs = "measure many_pairs with no more pairs than there are servers"
                yield Suspect(
                    *(kind, names[member], Problem.CONFOUNDED, WATCH),
                    *(f"{evidence.bandwidth(view)} is {words}", needs.capitalize(), effect),
                    direction=view.direction,
                    weight=-effect,
                    ratio=Estimate(*(1 + row[f"effect{end}"] for end in ("", "_low", "_high"))),
                    shown=bool(paired and row["spread"]),
                    needs=needs,
                )

    def failing(self) -> Iterator[Suspect]:
        for _, row in self.components[self.components["fails_repeatedly"]].iterrows():
            kinds = {"failed": row["failed_pairs"], "timed out": row["timed_out_pairs"]}
            what = " and ".join(f"{counted(n, 'burst')} {how}" for how, n in kinds.items() if n)
            slow = f"; bandwidth is {effect_of(row)}" if row["verdict"] == "slow" else ""
            yield Suspect(
                *(row["kind"], row["name"], Problem.FAILS, ACT),
                f"{what}, in {counted(row['failed_jobs'], 'job')}{slow}",
                *(evidence.READ_THE_LOGS[row["kind"]], row["effect"], row["failed_direction"]),
                **self.seen([int(row["first_failed_job"]), int(row["last_failed_job"])]),
                weight=row["failed_jobs"],
            )


def _refusing(unusable: pd.DataFrame) -> Iterator[Suspect]:
    """The targets that several jobs could not use. `unusable` has a row for each such `job`."""
    refused = unusable[unusable["unusable"].str.contains(SEEN_FROM, regex=False)]
    for name, rows in refused.groupby("name"):
        if (jobs := rows["job"].nunique()) > 1:
            yield Suspect(
                *("target", name, Problem.FAILS, ACT),
                f"left out of {jobs} jobs: {rows['unusable'].iloc[-1]}",
                evidence.READ_THE_LOGS["target"],
                first_seen=format_time(rows["start"].min()),
                last_seen=format_time(rows["start"].max()),
                weight=jobs,
            )


def _urgency(suspect: Suspect) -> tuple[object, ...]:
    # Slow writes and slow reads go together, by the bandwidth that they lose.
    problem = Problem.SLOW if suspect.problem == Problem.SLOW_READS else suspect.problem
    return suspect.severity != ACT, suspect.over, list(Problem).index(problem), -suspect.weight


def rank_suspects(
    scores: Scores, views: Sequence[View], components: pd.DataFrame, unusable: pd.DataFrame
) -> list[Suspect]:
    """Each suspect once, with its most urgent problem. One that is slow both ways is `slow`."""
    lister = _Lister(scores, components)
    suspects = [*_refusing(unusable), *lister.failing(), *lister.failovers(views)]
    for view in views:
        for kind, signs in view.signs.items():
            suspects += [lister.part(view, kind, *one) for one in signs.items()]
        suspects += [
            *(lister.group(view, group) for group in view.groups),
            *lister.confounded(view),
        ]
    by_part: dict[tuple[str, str], list[Suspect]] = {}
    for suspect in sorted(suspects, key=_urgency):
        by_part.setdefault((suspect.kind, suspect.name), []).append(suspect)
    return [_joined(own) for own in by_part.values()]


def _joined(own: list[Suspect]) -> Suspect:
    """One row from those of a part's views, most urgent first."""
    first = own[0]
    alike = [one for one in own if _urgency(one)[:3] == _urgency(first)[:3]]
    by_direction = {one.direction: one for one in reversed(alike)}
    if not {"write", "read"} <= by_direction.keys():
        return first
    write, read = by_direction["write"], by_direction["read"]
    words = f"{write.evidence}; its reads are at {percent(read.effect, '+')}"
    return replace(write, direction="both", evidence=words)


def suspect_table(suspects: Sequence[Suspect]) -> pd.DataFrame:
    rows = [{"rank": rank, **vars(suspect)} for rank, suspect in enumerate(suspects, 1)]
    return pd.DataFrame(rows, columns=columns_of("suspects"))
