"""The finding `job_harms`. It begins with the call list's first job, and names the first harm."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from burstlab.base.units import counted, listed, percent
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.darshan.calls import MEASURED
from burstlab.topics.darshan.costs import Probes
from burstlab.topics.darshan.jobs import widths
from burstlab.topics.darshan.needs import what_settles
from burstlab.topics.darshan.patterns import HARMS
from burstlab.topics.darshan.probed import mounts_in_words
from burstlab.topics.darshan.wording import hours

_SLIGHT = 0.001
"""Of all time in I/O."""


@dataclass(frozen=True)
class Evidence:
    """The tables of these names."""

    harms: pd.DataFrame
    job_harms: pd.DataFrame
    call_list: pd.DataFrame
    job_mounts: pd.DataFrame
    jobs: pd.DataFrame
    unseen: pd.Series
    """Whether each log may have met a harm that it cannot show."""


def first_call(calls: pd.DataFrame) -> str:
    """Say which job to look at first, by its id alone: a finding gets no pseudonyms for names."""
    if calls.empty:
        return ""
    call = calls.iloc[0]
    others, who = call["jobs"] - 1, f"job {call['job_ids'].partition(';')[0]}"
    who += f" and {others:,} more of the same user and program have" if others else " has"
    saving = hours(call["saving"])
    reach = "" if "under" in saving else "about " if call["rests_on"] == MEASURED else "at most "
    return f"{who} the most to gain, {reach}{saving} {call['unit']}"


def _notes(evidence: Evidence, probes: Probes) -> Iterator[str]:
    harms = evidence.harms
    if harms["at_stake"].notna().any():
        yield (
            "A stake is the jobs' own time, times the share that the better way saved in the "
            "nearest probe; its interval is the probe's. Harms overlap, so stakes do not add up."
        )
    if (harms["hours_met"] > harms["hours_costed"]).any():
        yield "Where no probe is within reach, all the time in such I/O counts, as an upper bound."
    if probes.stand_ins and harms["logs_costed"].any():
        yield f"In the probes, {listed(probes.stand_ins)}."
    if without_nodes := widths(evidence.jobs).isna().sum():
        yield (
            f"Left out of the harms' hours, for want of their nodes: "
            f"{counted(without_nodes, 'log')}. The call list guesses them from the other jobs."
        )
    if unseen := evidence.unseen.sum():
        yield (
            f"Some harms cannot be seen in {counted(unseen, 'log')}: they are partial or in "
            "doubt, or have large files of unknown striping."
        )


def _stake(harm: Any, of_all: str) -> str:
    return (
        f"{hours(harm['at_stake'])} {of_all} at stake (95 % interval {hours(harm['at_stake_low'])} "
        f"to {hours(harm['at_stake_high'])}, {counted(harm['logs_costed'], 'log')})"
    )


def _is_mostly_costed(harm: Any) -> bool:
    return bool(harm["at_stake"] >= harm["could_save"] / 2)


def _largest(top: Any, of_all: str) -> str:
    if not top["could_save"] > 0:
        return "the jobs meet no harm that a change would lessen"
    name = HARMS[top["harm"]]
    if _is_mostly_costed(top):
        return f"the jobs' largest harm is {name}, with {_stake(top, of_all)}"
    uncosted = hours(top["hours_met"] - top["hours_costed"])
    return (
        f"the jobs' largest harm is {name}, met in {hours(top['hours_met'])} {of_all}, of which "
        f"{f'{uncosted} are not' if top['logs_costed'] else 'none are'} costed, as "
        f"{top['not_costed_because']}"
    )


def judge(evidence: Evidence, probes: Probes, practical_size: float, mounts_note: str) -> Finding:
    """Answer `yes` if one harm's stake is a practical share of all I/O time. `no` if all of them
    together are not, even with every hour that could not be costed or, in the jobs marked
    `unseen`, not even looked at."""
    harms, met, jobs = evidence.harms, evidence.job_harms, evidence.jobs
    unit, width = harms["unit"].iloc[0], widths(jobs)
    in_io = width * jobs["time_slowest_s"].clip(upper=jobs["run_s"]) / 3600
    total = in_io.sum()
    if not total > 0:
        needs = "import logs of jobs that read or wrote files"
        return answer(Verdict.UNKNOWN, "the logs have no time in I/O", needs, mounts_note)
    of_all, notes = (
        f"of their {hours(total)} {unit} in I/O",
        [mounts_note, *_notes(evidence, probes)],
    )

    def said(verdict: Verdict, sentence: str, needs: str = "") -> Finding:
        whole = "; ".join(filter(None, [first_call(evidence.call_list), sentence]))
        return answer(verdict, whole, needs, *notes)

    top, costliest = harms.iloc[0], harms.loc[harms["at_stake"].fillna(0).idxmax()]
    shares = [costliest[f"at_stake{bound}"] / total for bound in ("", "_low", "_high")]
    is_top = costliest["harm"] == top["harm"]
    costed = ""
    if shares[0] >= min(_SLIGHT, practical_size) and not (is_top and _is_mostly_costed(top)):
        costed = f"what is costed, the most is {HARMS[costliest['harm']]}, with "
        costed += _stake(costliest, of_all)
    if costliest["at_stake_low"] > 0 and shares[0] >= practical_size:
        finding = said(Verdict.YES, _largest(top, of_all) + (costed and f"; of {costed}"))
        headline = f"jobs lose {percent(shares[0])} of I/O time to {HARMS[top['harm']]}"
        return finding.headed(headline if is_top else "").with_figure(*shares)
    most = met["at_stake_high"].sum() + (met["hours_met"] - met["hours_costed"]).sum()
    # Where the time in I/O is unknown, it may have been the whole run.
    at_most = in_io.fillna(width * jobs["run_s"] / 3600)
    most += at_most[evidence.unseen].sum()
    if probes.measured and width.count() >= MIN_JOBS and most < practical_size * total:
        sentence = (
            f"in {counted(width.count(), 'log')}, all harms together put at most "
            f"{percent(most / total)} {of_all} at stake"
        )
        share, low = met[["at_stake", "at_stake_low"]].sum() / total
        return said(Verdict.NO, sentence).with_figure(share, low, most / total)
    logs = jobs[["nodes"]].assign(hours=at_most, unseen=evidence.unseen)
    mounts = mounts_in_words(evidence.job_mounts)
    needs = what_settles(met, logs, bool(probes.measured), practical_size, mounts)
    notes.insert(0, costed and f"Of {costed}.")
    sentence = _largest(top, of_all)
    if _is_mostly_costed(top):
        sentence += f", and none is shown to cost {percent(practical_size)} of that time"
    return said(Verdict.UNKNOWN, sentence, needs).with_figure(*shares)
