"""The components that an administrator should look at, most urgent first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from burstlab.base.units import capitalised, counted, format_time, percent, some_of
from burstlab.formats.plan import SEEN_FROM
from burstlab.machine.topology.hosts import fold
from burstlab.results.catalog import columns_of
from burstlab.stats.intervals import Estimate
from burstlab.stats.wording import PAIRING, as_change, effect_in, effect_of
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
    seen: tuple[float, float]
    """When the first and the last job in which it showed began."""
    ratio: Estimate = field(default_factory=Estimate)
    """Of its bandwidth to its peers'."""
    direction: str = ""
    members: str = ""
    weight: float = 0.0
    """Its rank among those of its severity and problem: failed jobs, or the bandwidth lost."""
    shown: bool = False
    """Whether it is shown to be slow, whatever the cause."""
    over: bool = False
    needs: str = ""
    """Of a lead: what would settle it."""


def _seen(scores: Scores, jobs: Sequence[int]) -> tuple[float, float]:
    return scores.jobs["start"][min(jobs)], scores.jobs["start"][max(jobs)]


def _behind(scores: Scores, kind: str, members: Sequence[int]) -> list[str]:
    """The targets of these parts, if they are servers."""
    return list(scores.targets["name"][np.isin(scores.server_of, members) & (kind == "server")])


def _part(scores: Scores, view: View, kind: str, member: int, sign: Sign) -> Suspect:
    table, named = view.tables[kind], scores.components(kind)
    row, lasting = pd.concat([table.loc[member], named.loc[member]]), math.isinf(sign.odds)
    over = row["recovered_jobs"] > 0 or sign.problem == Problem.EPISODE
    # Where most of a kind are slow, the rest may just be better hardware.
    most = (table["verdict"] == "slow").sum() > max((table["jobs"] > 0).sum() / 2, 3)
    certain = (row["certain"] if lasting else sign.certain) and not (over or most)
    words = evidence.of_part(row, sign, view, scores.jobs["start"].to_numpy(), lasting)
    step, needs = evidence.CHECKS[kind], ""
    if behind := _behind(scores, kind, [member]):
        words += f"; its targets are {some_of(behind)}"
    if kind == "target":
        if row["server"] and (named["server"] == row["server"]).sum() == 1:
            words += f"; it is the only target of {row['server']}, which may be the cause"
        if fuller := evidence.fuller(row["fullness"], named["fullness"]):
            words, step = f"{words}; {fuller}", evidence.REBALANCE
    if over:
        step = evidence.AFTERWARDS
    elif most:
        step += f". But most {kind}s are as slow: if they are older, {evidence.NAME_CLASSES}"
    elif not certain:
        needs = evidence.what_would_settle(sign, view)
        look = step if step == evidence.REBALANCE else evidence.LOOK[kind]
        step = f"{look}. To settle it, {needs}"
    elif kind != "node":
        step = evidence.after_one_long_job(step, scores.jobs["start"].to_numpy()[sign.low["job"]])
    ratio = effect_in(row) if lasting else Estimate(math.exp(sign.level), jobs=len(sign.low))
    slow_reads = sign.problem == Problem.SLOW and view.direction == "read"
    return Suspect(
        kind,
        row["name"],
        Problem.SLOW_READS if slow_reads else sign.problem,
        ACT if certain else WATCH,
        words,
        step,
        _seen(scores, list(sign.low["job"])),
        ratio,
        view.direction,
        weight=(1 - ratio.value) * max(len(behind), 1) * ratio.jobs / sign.jobs,
        shown=bool(certain or row["verdict"] == "slow"),
        over=over,
        needs=needs,
    )


def _group(scores: Scores, view: View, group: Group) -> Suspect:
    sign, kind = group.sign, group.kind
    names = list(scores.components(kind)["name"][group.members])
    steady, over = sign.problem == Problem.SLOW, sign.problem == Problem.EPISODE
    always = steady and (kind == "node" or sign.low["job"].min() <= len(scores.jobs) / 5)
    older = always and len(names) >= _OLDER_HARDWARE * (view.tables[kind]["jobs"] > 0).sum()
    who = some_of(names) if kind == "server" else f"{names[0]} to {names[-1]}"
    words = f"{evidence.bandwidth(view)} is {as_change(group.ratio)} against the rest"
    if not always:
        words += f", {evidence.when(sign, scores.jobs['start'].to_numpy())}"
    words += f"; {counted(len(names), kind)} that are slow together ({who}) likely share one cause"
    step = evidence.for_group(kind, always)
    needs = evidence.NAME_CLASSES if always else "check for a failover, and add runs"
    if not sign.spread:
        needs = evidence.what_would_settle(sign, view)
        step += f". To settle it, {needs}"
    lasts = sign.spread and steady
    return Suspect(
        kind,
        fold(names),
        Problem.SLOW_READS if steady and view.direction == "read" else sign.problem,
        ACT if lasts and kind == "node" else WATCH,
        words,
        evidence.AFTERWARDS if over else step,
        _seen(scores, list(sign.low["job"])),
        group.ratio,
        view.direction,
        members=";".join(names),
        weight=(1 - group.ratio.value) * len(_behind(scores, kind, group.members) or names),
        shown=lasts and (kind == "node" or not older),
        over=over,
        needs=needs,
    )


def _failovers(scores: Scores, views: Sequence[View]) -> Iterator[Suspect]:
    """Those that last, and those that cost something while they did."""
    for moved in failovers(scores.pairs):
        host, partner = scores.servers["name"][[moved.host, moved.partner]]
        costs = [view.tables["server"]["crowding_cost"][moved.host] for view in views]
        ratio = Estimate(math.exp(pd.Series(costs, dtype=float).min()))
        words = f"it also served the {counted(len(moved.targets), 'target')} of {partner} "
        words += evidence.dates(scores.jobs["start"].to_numpy()[moved.jobs], not moved.over)
        if not math.isnan(ratio.value):
            words += f"; sharing its link, each target was at {percent(ratio.value - 1, '+')}"
        elif moved.over:
            continue
        needs = f"fail the targets back to {partner}"
        step = evidence.AFTERWARDS if moved.over else capitalised(needs)
        seen = _seen(scores, moved.jobs)
        suspect = Suspect("server", host, Problem.FAILOVER, WATCH, words, step, seen, ratio)
        yield replace(suspect, over=moved.over, needs="" if moved.over else needs)


def _confounded(scores: Scores, view: View) -> Iterator[Suspect]:
    for kind, table in view.tables.items():
        for member, row in table[table["confounded_with"].isin([PAIRING, CROWDING])].iterrows():
            if paired := row["confounded_with"] == PAIRING:
                others, ratio = "targets" if kind == "node" else "nodes", effect_in(row)
                change, cause = effect_of(row), f"the {others} that it was paired with could be why"
                needs = f"measure it with other {others}"
            else:
                ratio = Estimate(math.exp(row["crowding_cost"]))
                change, cause = percent(ratio.value - 1, "+"), "it had more pairs at once than they"
                needs = "measure many_pairs with no more pairs than there are servers"
            jobs = scores.pairs["job"].to_numpy()[scores.pairs[kind].to_numpy() == member]
            yield Suspect(
                kind,
                scores.components(kind)["name"][member],
                Problem.CONFOUNDED,
                WATCH,
                f"{evidence.bandwidth(view)} is {change} against its peers, but {cause}",
                capitalised(needs),
                _seen(scores, [jobs.min(), jobs.max()]),
                ratio,
                view.direction,
                weight=1 - ratio.value,
                shown=bool(paired and row["spread"]),
                needs=needs,
            )


def _failing(scores: Scores, components: pd.DataFrame) -> Iterator[Suspect]:
    for _, row in components[components["fails_repeatedly"]].iterrows():
        kinds = {"failed": row["failed_pairs"], "timed out": row["timed_out_pairs"]}
        what = " and ".join(f"{counted(n, 'burst')} {how}" for how, n in kinds.items() if n)
        slow = f"; bandwidth is {effect_of(row)}" if row["verdict"] == "slow" else ""
        yield Suspect(
            row["kind"],
            row["name"],
            Problem.FAILS,
            ACT,
            f"{what}, in {counted(row['failed_jobs'], 'job')}{slow}",
            evidence.READ_THE_LOGS[row["kind"]],
            _seen(scores, [int(row["first_failed_job"]), int(row["last_failed_job"])]),
            effect_in(row),
            row["failed_direction"],
            weight=row["failed_jobs"],
            shown=row["verdict"] == "slow",
            needs="mend what fails, and add runs",
        )


def _refusing(unusable: pd.DataFrame) -> Iterator[Suspect]:
    """The targets that several jobs could not use. `unusable` has a row for each such `job`."""
    refused = unusable[unusable["unusable"].str.contains(SEEN_FROM, regex=False)]
    for name, rows in refused.groupby("name"):
        if (jobs := rows["job"].nunique()) > 1:
            words = f"left out of {jobs} jobs: {rows['unusable'].iloc[-1]}"
            step, seen = (
                evidence.READ_THE_LOGS["target"],
                (rows["start"].min(), rows["start"].max()),
            )
            suspect = Suspect("target", name, Problem.FAILS, ACT, words, step, seen, weight=jobs)
            yield replace(suspect, needs="mend what fails, and add runs")


def _urgency(suspect: Suspect) -> tuple[object, ...]:
    # Slow writes and slow reads go together, by the bandwidth that they lose.
    problem = Problem.SLOW if suspect.problem == Problem.SLOW_READS else suspect.problem
    return suspect.severity != ACT, suspect.over, list(Problem).index(problem), -suspect.weight


def rank_suspects(
    scores: Scores, views: Sequence[View], components: pd.DataFrame, unusable: pd.DataFrame
) -> list[Suspect]:
    """Each suspect once, with its most urgent problem. One that is slow both ways is `slow`."""
    suspects = [*_refusing(unusable), *_failing(scores, components), *_failovers(scores, views)]
    for view in views:
        for kind, signs in view.signs.items():
            suspects += [_part(scores, view, kind, *one) for one in signs.items()]
        suspects += [_group(scores, view, group) for group in view.groups]
        suspects += _confounded(scores, view)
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
    words = f"{write.evidence}; its reads are at {percent(read.ratio.value - 1, '+')}"
    return replace(write, direction="both", evidence=words)


def suspect_table(suspects: Sequence[Suspect]) -> pd.DataFrame:
    rows = [
        vars(suspect)
        | {"rank": rank, "effect": suspect.ratio.value - 1}
        | dict(zip(("first_seen", "last_seen"), map(format_time, suspect.seen), strict=True))
        for rank, suspect in enumerate(suspects, 1)
    ]
    return pd.DataFrame(rows, columns=columns_of("suspects"))
