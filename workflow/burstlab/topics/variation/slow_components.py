"""The finding on the components as a whole."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from burstlab.base.units import counted, listed, some_of
from burstlab.bursts.pairs import read_frame
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Severity, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.variation import evidence
from burstlab.topics.variation.all_clear import all_clear, cleared_note, compared_kinds
from burstlab.topics.variation.components import PAIR_COLUMNS, judge_components
from burstlab.topics.variation.loads import CACHE
from burstlab.topics.variation.problems import Problem
from burstlab.topics.variation.score_file import KINDS, Scores, of_reads, read_scores
from burstlab.topics.variation.suspects import ACT, Suspect, rank_suspects, suspect_table
from burstlab.topics.variation.triage_leads import with_triage
from burstlab.topics.variation.verdicts import VIEW_COLUMNS, View, judge_view

_MANY = 0.25
_CLAIMS = {
    Problem.FAILS: "fails repeatedly",
    Problem.SLOW: "{be} slow",
    Problem.SLOW_READS: "{be} slow to read",
    Problem.SLOW_LATELY: "became slow",
    Problem.SLOW_NOW: "{be} slow now",
    Problem.FAILOVER: "took over a partner's targets",
    Problem.STALLS: "stalls",
    Problem.INTERMITTENT: "{be} slow on and off",
    Problem.EPISODE: "{was} slow for a while",
    Problem.CONFOUNDED: "looks slow",
}


def _names(suspects: Sequence[Suspect], most: int = 4) -> str:
    names = [f"{one.kind}{'s' if one.members else ''} {one.name}" for one in suspects]
    return some_of(names, most)


def _counts(suspects: Sequence[Suspect]) -> str:
    kinds = Counter(one.kind for one in suspects for _ in one.members.split(";"))
    return listed([counted(kinds[kind], kind) for kind in KINDS if kinds[kind]])


def _claim(suspect: Suspect) -> str:
    """Such as `target OST0011 is slow`."""
    words = _CLAIMS[suspect.problem]
    if suspect.over and suspect.problem != Problem.FAILOVER:
        words = _CLAIMS[Problem.EPISODE]
    elif suspect.problem == Problem.SLOW and suspect.severity == ACT:
        words = "{be} persistently slow"
    elif suspect.problem == Problem.SLOW and suspect.members:
        words = "were slower than the rest"
    be, was = ("are", "were") if suspect.members else ("is", "was")
    return f"{_names([suspect])} {words.format(be=be if suspect.shown else 'may be', was=was)}"


def _on_reads(components: pd.DataFrame) -> str:
    if not (kinds := compared_kinds(of_reads(components))):
        fix = "set target_survey's directions to [write, read]"
        return f"Reads were not judged, and a degraded RAID set shows there first: {fix}."
    kind, rows = next(iter(kinds.items()))
    if (rows["held_by"] == CACHE).all():
        return "Reads may have come from a cache, so they clear nothing."
    cleared = (rows["verdict"] == "normal").sum()
    return f"For reads, {cleared:,} of {counted(len(rows), kind)} are cleared."


def _notes(components: pd.DataFrame, unused_classes: list[str]) -> Iterator[str]:
    inherited = components[(components[["verdict", "read_verdict"]] == "inherited").any(axis=1)]
    if len(inherited):
        yield f"Slow only because their server is: {counted(len(inherited), 'target')}."
    compared = compared_kinds(components)
    for kind in KINDS:
        rows = components[components["kind"] == kind]
        if rows.empty:
            yield f"The measurements name no {kind}, so nothing is said about {kind}s."
        elif kind not in compared and rows["read_effect"].count() < 2:
            yield f"No {kind} could be compared with another, so nothing is said about {kind}s."
        elif (slow := (rows["verdict"] == "slow").sum()) > max(_MANY * len(rows), 3):
            yield (
                f"With {slow:,} of {len(rows):,} {kind}s slow, their hardware may simply differ. "
                f"If so, {evidence.NAME_CLASSES}."
            )
    yield _on_reads(components)
    if unused_classes:
        yield f"No component matches these configured classes: {some_of(unused_classes)}."


def _others(suspects: Sequence[Suspect]) -> Iterator[str]:
    for problem in Problem:
        if rows := [suspect for suspect in suspects if suspect.problem == problem]:
            yield f"{problem} ({_names(rows)})"


def _of_suspects(suspects: Sequence[Suspect], notes: list[str]) -> Finding:
    """`yes` if any is shown to be slow. Leads and failures alone settle nothing."""
    shown = [suspect for suspect in suspects if suspect.shown]
    first = (shown or suspects)[0]
    claim, verdict = _claim(first), Verdict.YES if shown else Verdict.UNKNOWN
    if first.problem == Problem.CONFOUNDED and shown:
        claim = f"some pairs are slow, but the pairing cannot tell node from target; {claim}"
    if rest := list(_others([one for one in suspects if one not in (shown or [first])])):
        notes = [f"Also suspect: {listed(rest)}.", *notes]
    needs = "" if shown else first.needs or "add runs, to see whether it comes back"
    sentence = f"{claim}: {first.evidence}"
    if len(shown) > 1:
        sentence = f"{_counts(shown)} are slow ({_names(shown)}). First, {sentence}"
    acting = any(suspect.severity == ACT for suspect in suspects)
    headline = _claim(suspects[0])
    if len(suspects) > 1:
        headline += f"; {counted(len(suspects) - 1, 'more suspect')}"
    finding = answer(verdict, sentence, needs, *notes)
    finding = finding.with_figure(first.ratio.value, first.ratio.low, first.ratio.high)
    return finding.headed(headline, Severity.PROBLEM if acting else Severity.WATCH)


def judge(
    components: pd.DataFrame,
    suspects: Sequence[Suspect],
    practical_size: float,
    unused_classes: list[str],
) -> Finding:
    notes = list(_notes(components, unused_classes))
    if suspects:
        return _of_suspects(suspects, [cleared_note(components, practical_size), *notes])
    if compared_kinds(components):
        return all_clear(components, practical_size, notes)
    if compared_kinds(reads := of_reads(components)):
        return all_clear(reads, practical_size, ["This is about reads: no write had a peer."])
    return answer(
        Verdict.UNKNOWN,
        "no unstriped, unshared burst on a known node or target has a peer to be compared with",
        f"measure many_pairs or target_survey in at least {MIN_JOBS} jobs",
    )


def judge_scores(
    scores: Scores, attempts: pd.DataFrame, unusable: pd.DataFrame, practical_size: float
) -> tuple[pd.DataFrame, list[Suspect]]:
    views = [judge_view(scores, number, practical_size) for number in range(len(scores.views))]
    return _over_views(scores, views, attempts, unusable, practical_size)


def _over_views(
    scores: Scores,
    views: Sequence[View],
    attempts: pd.DataFrame,
    unusable: pd.DataFrame,
    practical_size: float,
) -> tuple[pd.DataFrame, list[Suspect]]:
    runs = attempts.groupby(["experiment", "design", "run"]).ngroup().to_numpy("i4")
    components = judge_components(scores, views, runs, practical_size)
    return components, rank_suspects(scores, views, components, unusable)


def run(
    pairs: Path,
    scores: Path,
    components: Path,
    suspects: Path,
    finding: Path,
    practical_size: float,
    classes: list[str],
    triage: list[Path],
) -> None:
    """`triage` has the latest triage's suspects, if the study has one."""
    attempts = read_frame(pairs, "attempts", ["experiment", "design", "run", "job", "start"])
    unusable = read_frame(pairs, "unusable").join(attempts[["job", "start"]], on="attempt_row")
    unusable = unusable.join(read_frame(pairs, "targets", ["name", "unusable"]), on="target")
    views = [  # Each with only its own pairs in memory.
        judge_view(read_scores(scores, *VIEW_COLUMNS, view=number), number, practical_size)
        for number in read_frame(scores, "views").index
    ]
    scored = read_scores(scores, *PAIR_COLUMNS)
    judged, ranked = _over_views(scored, views, attempts, unusable, practical_size)
    write_table(components, judged[columns_of("components")])
    table = suspect_table(ranked)
    for path in triage:
        table = with_triage(table, read_table(path), attempts["start"].max())
    write_table(suspects, table)
    unused_classes = sorted(set(classes) - set(judged["class"]))
    judge(judged, ranked, practical_size, unused_classes).write(finding)
