"""The finding on the components as a whole."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from burstlab.base.units import counted, listed, percent, some_of
from burstlab.bursts.pairs import read_frame
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import write_table
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.wording import PAIRING, effect_of
from burstlab.topics.variation.components import LONE_TARGET, PAIR_COLUMNS, judge_components
from burstlab.topics.variation.score_file import KINDS, read_scores
from burstlab.topics.variation.suspects import rank_suspects, recovery_of

_MANY = 0.25


def _counts(rows: pd.DataFrame) -> str:
    numbers = rows["kind"].value_counts()
    return listed([counted(numbers[kind], kind) for kind in KINDS if kind in numbers])


def _names(rows: pd.DataFrame, most: int = 4) -> str:
    return some_of([f"{row.kind} {row.name}" for row in rows.itertuples()], most)


def _failing_or_slow_lately(suspects: pd.DataFrame) -> Iterator[str]:
    for problem, words in (("fails", "Failing repeatedly"), ("slow lately", "Slow lately")):
        if len(rows := suspects[suspects["problem"] == problem]):
            yield f"{words}: {_names(rows)}."


def _notes(
    components: pd.DataFrame, suspects: pd.DataFrame, unused_classes: list[str]
) -> Iterator[str]:
    yield from _failing_or_slow_lately(suspects)
    if len(inherited := components[components["verdict"] == "inherited"]):
        yield f"Slow only because their server is: {_counts(inherited)}."
    for kind in KINDS:
        rows = components[components["kind"] == kind]
        if len(rows) == 1 or (len(rows) and rows["effect"].isna().all()):
            yield f"No {kind} could be compared with another, so nothing is said about {kind}s."
        elif rows.empty:
            yield f"The measurements name no {kind}, so nothing is said about {kind}s."
        elif (slow := (rows["verdict"] == "slow").sum()) > max(_MANY * len(rows), 3):
            yield (
                f"With {slow:,} of {len(rows):,} {kind}s slow, their hardware may simply differ. "
                "If so, set analysis.components.classes."
            )
    if unused_classes:
        yield f"No component matches these configured classes: {some_of(unused_classes)}."


def _slow_parts(slow: pd.DataFrame) -> str:
    """The sentence on the slow components, of which `slow` has the worst first."""
    recovered, still = slow[slow["recovered_jobs"] > 0], slow[slow["recovered_jobs"] == 0]
    named = still if len(still) else recovered
    worst, several = named.iloc[0], len(named) > 1
    verb = ("are" if several else "is") if len(still) else ("were" if several else "was")
    sentence = f"{_names(named)} {verb} persistently slow: its bandwidth is"
    if several:
        sentence = (
            f"{_counts(named)} {verb} persistently slow ({_names(named)}): the bandwidth of the "
            f"worst, {worst['name']}, is"
        )
    sentence += f" {effect_of(worst)} against its peers"
    if still.empty:
        who, whose = ("all have", "the worst's") if several else ("it has", "its")
        return f"{sentence} over the study, but {who} since recovered: {recovery_of(worst, whose)}"
    if len(recovered):
        sentence += f"; slow too, but since recovered: {_names(recovered)}"
    return sentence


def _undecided(rows: pd.DataFrame) -> tuple[str, str]:
    sentence = f"no part is shown to be slow, but the data are too few to clear {_counts(rows)}"
    if len(judged := rows[rows["jobs"] >= MIN_JOBS]):
        row = judged.loc[judged["effect"].idxmin()]
        sentence += f": the lowest, {row['kind']} {row['name']}, is at {effect_of(row)}"
    if not rows["linked"].all():
        return sentence, "measure targets together in groups that change, as many_pairs does"
    if rows["fails_repeatedly"].all():
        return sentence, "mend what fails, and add runs"
    if (rows["jobs"] < MIN_JOBS).mean() > 0.5:
        return sentence, f"add runs of many_pairs or target_survey until each is in {MIN_JOBS} jobs"
    return sentence, "narrow the intervals with more runs of many_pairs or target_survey"


def judge(
    components: pd.DataFrame,
    suspects: pd.DataFrame,
    practical_size: float,
    unused_classes: list[str],
) -> Finding:
    """`no` needs every component that has peers to be `normal`."""
    if components["effect"].isna().all():
        return answer(
            Verdict.UNKNOWN,
            "no unstriped, unshared write on a known node or target has a peer to be compared with",
            f"measure many_pairs or target_survey in at least {MIN_JOBS} jobs",
            *_failing_or_slow_lately(suspects),
        )
    notes = list(_notes(components, suspects, unused_classes))
    ordered = components.sort_values("effect")
    slow = ordered[ordered["verdict"] == "slow"]
    paired = ordered[ordered["confounded_with"] == PAIRING]
    if len(slow):
        if len(paired):
            notes.append(f"Slow too, but the pairing hides which is the cause: {_names(paired)}.")
        return answer(Verdict.YES, _slow_parts(slow), "", *notes)
    if len(paired):
        sentence = (
            f"some pairs are persistently slow, at worst {effect_of(paired.iloc[0])} against their "
            f"peers, but the pairing cannot tell node from target ({_names(paired)})"
        )
        return answer(Verdict.YES, sentence, "", *notes)
    if len(doubtful := suspects[suspects["problem"] != "fails"]):
        first = doubtful.iloc[0]
        name = _names(doubtful[:1])
        sentence = f"no part is shown to be slow, but for {name}, {first['evidence']}"
        needs = "add runs" if first["problem"] == "slow lately" else first["next_step"].lower()
        return answer(Verdict.UNKNOWN, sentence, needs, *notes)
    has_peers = components.groupby("kind")["effect"].transform("count") > 1
    rows = ordered[has_peers.reindex(ordered.index) & (ordered["confounded_with"] != LONE_TARGET)]
    normal = rows[rows["verdict"] == "normal"]
    if len(normal) < len(rows) or normal.empty:
        rest = rows.drop(normal.index) if len(rows) else components
        if len(normal):
            cleared = _counts(normal)
            notes.insert(0, f"Not {percent(practical_size)} slower than their peers: {cleared}.")
        return answer(Verdict.UNKNOWN, *_undecided(rest), *notes)
    faster = rows["effect_low"] > practical_size
    if (shares := faster.groupby(rows["kind"]).mean()).max() >= _MANY and faster.sum() > 1:
        sentence = (
            f"no part is slower than most of its peers, but {_counts(rows[faster])} are clearly "
            f"faster, so the other {shares.idxmax()}s may all be slow"
        )
        needs = "set analysis.components.classes if their hardware differs"
        return answer(Verdict.UNKNOWN, sentence, needs, *notes)
    sentence = (
        f"none of {_counts(normal)} is {percent(practical_size)} slower than its peers: the "
        f"lowest, {_names(normal[:1])}, is at {effect_of(normal.iloc[0])}"
    )
    return answer(Verdict.NO, sentence, "", *notes)


def run(
    pairs: Path,
    scores: Path,
    components: Path,
    suspects: Path,
    finding: Path,
    practical_size: float,
    classes: list[str],
) -> None:
    attempts = read_frame(pairs, "attempts", ["experiment", "design", "run", "job"])
    runs = attempts.groupby(["experiment", "design", "run"]).ngroup().to_numpy("i4")
    judged = judge_components(read_scores(scores, *PAIR_COLUMNS), runs, practical_size)
    unusable = read_frame(pairs, "unusable").join(attempts["job"], on="attempt_row")
    unusable = unusable.join(read_frame(pairs, "targets", ["name", "unusable"]), on="target")
    ranked = rank_suspects(judged, unusable)
    write_table(components, judged)
    write_table(suspects, ranked)
    unused_classes = sorted(set(classes) - set(judged["class"]))
    judge(judged, ranked, practical_size, unused_classes).write(finding)
