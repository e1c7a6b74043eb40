"""What the data rule out where nothing is suspect, and what they leave open."""

from collections.abc import Iterator

import pandas as pd

from burstlab.base.units import counted, format_rate, listed, percent
from burstlab.formats.decisions import Outcome
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.settling import jobs_to_narrow
from burstlab.stats.wording import effect_in, effect_of
from burstlab.topics.variation import loads
from burstlab.topics.variation.score_file import KINDS, of_reads

_MOST_CLEARED = 0.8
_MORE_LOAD = "run target_survey with more processes and clients_per_target"
_HELD_BY = {
    loads.CACHE: ("the reads may have come from a cache", "read from several nodes"),
    loads.SHARED_LIMIT: (
        "the pairs shared one full link",
        "run target_survey, which loads a few targets at a time",
    ),
    loads.CROWD: (
        "their servers had more pairs at once than others",
        "run target_survey, which takes one target of a server at a time",
    ),
    loads.WRITERS: ("their bandwidth still rose with the writers", _MORE_LOAD),
    loads.IDLE: (
        "their targets were never all busy at once",
        "run many_pairs with a pair for every target",
    ),
}


def _why_untested(rows: pd.DataFrame) -> tuple[str, str]:
    """Why most of these parts were not loaded enough, and what would load them."""
    if (rows["jobs"] == 0).mean() > 0.5:
        return "they never met a peer", "run many_pairs or target_survey on several nodes"
    held_by = rows["held_by"].fillna("").mode()[0]
    more = f"other settings got {rows['headroom'].median():.2g} times as much"
    why, needs = _HELD_BY.get(held_by, (more, _MORE_LOAD))
    if len(tested := rows["tested_bytes_per_s"].dropna()):
        why = f"they were loaded only to {format_rate(tested.median())}, and {why}"
    return why, needs


def _why_too_few(rows: pd.DataFrame, practical_size: float) -> tuple[str, str]:
    if not rows["linked"].all():
        needs = "measure targets together in groups that change, as many_pairs does"
        return "they were only ever compared within groups", needs
    if rows["fails_repeatedly"].all():
        return "their bursts failed", "mend what fails, and add runs"
    if (rows["survey"] == Outcome.PASSED).mean() > 0.5:
        settings = f"`loss: {practical_size:g}` and `least_runs: {MIN_JOBS}`"
        why = f"the survey dropped them before a loss of {percent(practical_size)} was ruled out"
        return why, f"survey them again with {settings}"
    if (rows["survey"] == Outcome.OPEN).mean() > 0.5:
        return "the survey has not settled them", "let it go on; `burstlab status` says how"
    if (rows["jobs"] < MIN_JOBS).mean() > 0.5:
        needs = f"add runs of many_pairs or target_survey until each is in {MIN_JOBS} jobs"
        return "they were seen too rarely", needs
    rows = rows[rows["jobs"] >= MIN_JOBS]
    lowest = rows.loc[rows["effect"].idxmin()]
    half_width = ((rows["effect_high"] - rows["effect_low"]) / 2).median()
    room = max(practical_size + min(rows["effect"].median(), 0), practical_size / 2)
    more = jobs_to_narrow(int(rows["jobs"].median()), half_width, room)
    needs = f"add about {more:,} runs of many_pairs or target_survey"
    return f"the lowest, {lowest['name']}, is at {effect_of(lowest)}", needs


def _why_open(rows: pd.DataFrame, practical_size: float) -> tuple[str, str]:
    # More jobs at too light a load would settle nothing.
    untested = (rows["verdict"] == "untested") | rows["light"].eq(True)
    if untested.mean() > 0.5:
        return _why_untested(rows[untested])
    return _why_too_few(rows[~untested], practical_size)


def compared_kinds(components: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each kind of which at least two were compared."""
    kinds = {kind: components[components["kind"] == kind] for kind in KINDS}
    return {kind: rows for kind, rows in kinds.items() if rows["effect"].count() > 1}


def _cleared(kind: str, rows: pd.DataFrame, practical_size: float) -> str:
    normal = rows[rows["verdict"] == "normal"]
    how_many = f"{len(normal):,} of" if len(normal) < len(rows) else "all"
    return (
        f"{how_many} {counted(len(rows), kind)} are within {percent(practical_size)} of their "
        f"peers up to {format_rate(normal['tested_bytes_per_s'].median())}"
    )


def _clauses(kinds: dict[str, pd.DataFrame], practical_size: float) -> Iterator[str]:
    for kind, rows in kinds.items():
        if (rows["verdict"] == "normal").any():
            yield _cleared(kind, rows, practical_size)
        elif (rows["verdict"] == "untested").mean() > 0.5:
            yield f"{kind}s were not loaded enough to tell"
        elif (rows["jobs"] < MIN_JOBS).mean() > 0.5:
            yield f"{kind}s were seen too rarely"
        else:
            yield f"{kind}s scatter too much to tell"


def _passed(components: pd.DataFrame) -> tuple[int, int, str]:
    """How many of how many targets an adaptive survey has found free of which loss."""
    rows = components[components["survey"].isin(list(Outcome))]
    passed = (rows["survey"] == Outcome.PASSED) & (rows["verdict"] != "untested")
    return passed.sum(), len(rows), percent(rows["loss"].max()) if len(rows) else ""


def _survey_note(components: pd.DataFrame) -> str:
    clauses, loss = [], ""
    for direction, rows in (("writes", components), ("reads", of_reads(components))):
        passed, total, own = _passed(rows)
        if passed:
            clauses.append(f"{passed:,} of {counted(total, 'target')} in {direction}")
            loss = own
    return f"The survey ruled out a loss of {loss} for {listed(clauses)}." if clauses else ""


def cleared_note(components: pd.DataFrame, practical_size: float) -> str:
    kinds = compared_kinds(components).items()
    cleared = [
        _cleared(kind, rows, practical_size)
        for kind, rows in kinds
        if (rows["verdict"] == "normal").any()
    ]
    notes = _survey_note(components), f"For writes, {listed(cleared)}." if cleared else ""
    return " ".join(filter(None, notes))


def all_clear(components: pd.DataFrame, practical_size: float, notes: list[str]) -> Finding:
    """The finding without suspects. It is `no` if most targets are cleared, or else most nodes
    where there are no targets to compare, and none of the others is shown to be slower at all."""
    kinds = compared_kinds(components)
    kind, rows = next(iter(kinds.items()))
    normal, rest = (rows[(rows["verdict"] == "normal") == which] for which in (True, False))
    # Behind a full server a target cannot be loaded further, and it kept up with its neighbours.
    crowded = (rest["verdict"] == "untested") & (rest["held_by"] == loads.CROWD)
    enough = (
        len(normal) + crowded.sum() >= _MOST_CLEARED * len(rows) and len(normal) > crowded.sum()
    )
    low = rest[(rest["effect"] < -2 * practical_size) & (rest["effect_high"] < -practical_size)]
    sentence = "; ".join(_clauses(kinds, practical_size))
    why, needs = _why_open(low if len(low) else rest, practical_size) if len(rest) else ("", "")
    if needs == _MORE_LOAD and (components["kind"] == "node").sum() == 1:
        needs = f"{_MORE_LOAD}, from several nodes: all of this came from one host"
    if not enough or len(low):
        open_parts = counted(len(rest), kind)
        headline = f"no part is shown to be slow, but {open_parts} cannot be cleared"
        sentence = f"{headline}: {why}"
        finding = answer(
            Verdict.UNKNOWN, sentence, needs, cleared_note(components, practical_size), *notes
        )
        passed, total, loss = _passed(components)
        if passed == total > 0:
            return finding.headed(f"no target is {loss} slow; smaller losses are not ruled out")
        return finding.headed(headline)
    if len(rest):
        notes = [f"Not cleared: {counted(len(rest), kind)}; {why}. To settle it, {needs}.", *notes]
    lowest = effect_in(normal.loc[normal["effect"].idxmin()])
    finding = answer(Verdict.NO, f"no part is shown to be slow: {sentence}", "", *notes)
    finding = finding.with_figure(lowest.value, lowest.low, lowest.high)
    within = f"{len(normal):,} of {counted(len(rows), kind)} are within {percent(practical_size)}"
    return finding.headed(f"no slow part: {within}")
