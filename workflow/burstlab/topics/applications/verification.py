"""Kernels and applications against what the probes predict (Xie et al. 2020, section 6)."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.units import counted, listed, percent
from burstlab.formats.aggregation import COLLECTIVE
from burstlab.formats.plan import KERNEL
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate
from burstlab.stats.wording import as_change, change_in, estimate_in
from burstlab.topics.applications.agreement import (
    AGREES,
    FASTER,
    SLOWER,
    Gap,
    can_agree,
    judge_setting,
    more_jobs,
)
from burstlab.topics.applications.behaviours import carry_over
from burstlab.topics.applications.cases import Case, cases_of

INSTANCE_COLUMNS = [
    *("experiment", "setting", "role", "job", "counted", "direction", "cached", "shared_hosts"),
    *("clients", "writers", "files", "targets", "stripe_count", "stripe_bytes", "default_layout"),
    *("interface", "direct", "transfer_bytes", "size_bytes", "burst_bytes", "seconds"),
    *("unsynced_s", "gain_drop_all", "stagger_s", "aggregation"),
]
_WORDS = {"agrees": "as predicted", "slower": "slower", "faster": "faster", "unknown": "open"}
_FURTHEST = 1.5
"""Under a `yes`, no setting's own interval shows it off by this many times the practical size."""


def _tests(cases: list[Case]) -> int:
    """Settings have half of the error rate, and the applications' averages the other half."""
    return 2 * max(sum(case.predictable for case in cases), 1)


def verify(cases: list[Case], practical_size: float) -> pd.DataFrame:
    """Each case's measured over predicted time, with intervals that hold over all together."""
    tests, rows = _tests(cases), []
    for case in cases:
        measured, predicted, gap = intervals.geometric_mean(case.measured), Estimate(), None
        if case.bounds and not case.crowded:
            predicted, gap = case.bounds.estimate(), Gap.of([case], tests)
        verdict, why, needs = judge_setting(case, gap, practical_size)
        row = vars(case.pattern) | dict(case.rows.iloc[0][["role", "setting"]])
        row |= predicted.columns("predicted_s")
        if gap:
            row |= gap.together.columns("ratio") | gap.alone.columns("alone")
        row |= measured.columns("measured_s") | {"verdict": verdict, "why": why, "needs": needs}
        row["application"], row["reaches_disk"] = case.application, case.reaches_disk
        row["collective"] = case.pattern.aggregation == COLLECTIVE
        row["error"] = measured.value / predicted.value - 1
        row["basis"] = case.sweep.experiment if case.sweep else ""
        rows.append(row | {"burst_bytes": round(case.pattern.burst), "instances": len(case.rows)})
    return pd.DataFrame(rows, columns=columns_of("applications"))


def _title(rows: pd.DataFrame) -> str:
    name = rows["application"].iloc[0]
    return f"the {name} kernel" if rows["role"].iloc[0] == KERNEL else str(name)


def _notes(table: pd.DataFrame, in_calls: dict[str, float]) -> Iterator[str]:
    for name, rows in table.groupby("application"):
        counts = rows["verdict"].value_counts()
        tally = listed([f"{counts[key]} {word}" for key, word in _WORDS.items() if key in counts])
        disk = "Only some of its times include reaching the disk."
        if rows["reaches_disk"].all():
            disk = "Its times include reaching the disk."
        elif not rows["reaches_disk"].any():
            disk = (
                "Its times do not include reaching the disk, and are held against the probes' "
                "before their fsync."
            )
        note = f"Of {counted(len(rows), 'setting')} of {_title(rows)}, {tally}. {disk}"
        if "slower" in counts and 0 < in_calls.get(name, 0) < 0.5:
            note += (
                f" Only {percent(in_calls[name])} of the time that its files were open went into "
                "writing and syncing them, so look at the application before the file system."
            )
        yield note
    if (table["role"] == KERNEL).all():
        yield "These are kernels, which only write as the applications do. No real one has run."


def _headed(finding: Finding, headline: str, ratio: Estimate) -> Finding:
    return finding.headed(headline).with_figure(ratio.value, ratio.low, ratio.high)


def _off(rows: pd.DataFrame, ratio: Estimate) -> str:
    change = f"{percent(abs(ratio.value - 1))} {'more' if ratio.value > 1 else 'less'}"
    return f"{_title(rows)} takes {change} time than predicted"


def _failed(table: pd.DataFrame, means: dict[str, Gap], practical_size: float) -> Finding | None:
    """The `no`, if a setting or an application's average is shown to differ."""
    if len(differing := table[table["verdict"].isin([SLOWER, FASTER])]):
        worst = differing.loc[[np.log(differing["ratio"]).abs().idxmax()]]
        row = worst.iloc[0]
        sentence = (
            f"in {len(differing)} of {counted(len(table), 'setting')} the prediction fails: "
            f"at worst, the output time of {_title(worst)} ({row['setting']}) is "
            f"{change_in(row)} against the {row['predicted_s']:.3g} s that "
            f"{row['basis']} predicts"
        )
        ratio = estimate_in(row)
        return _headed(answer(Verdict.NO, sentence), f"at worst, {_off(worst, ratio)}", ratio)
    for name, mean in sorted(means.items(), key=lambda item: -item[1].excess):
        if mean.verdict(practical_size) in (SLOWER, FASTER):
            rows = table[table["application"] == name]
            sentence = (
                f"the prediction fails: over its settings, the output time of {_title(rows)} is "
                f"{as_change(mean.together)} against what the probes predict"
            )
            return _headed(answer(Verdict.NO, sentence), _off(rows, mean.together), mean.together)
    return None


def _still_open(
    rows: pd.DataFrame, gaps: dict[int, Gap], mean: Gap | None, practical_size: float
) -> tuple[str, str] | None:
    """Why an application is not shown to be as predicted, and what would settle it. `gaps` has
    those of its rows that can agree."""
    name = rows["application"].iloc[0]
    if not mean or len(gaps) < len(rows) / 2:
        rest = rows.drop(list(gaps))
        usual = rest[rest["why"] == rest["why"].mode().iloc[0]]
        why = f"for {counted(len(usual), 'setting')} of {_title(rows)} {usual['why'].iloc[0]}"
        return why, usual["needs"].iloc[0]
    if mean.verdict(practical_size) != AGREES:
        why = f"for {_title(rows)} a difference is neither shown nor ruled out"
        return why, more_jobs(mean.jobs_to_settle(practical_size), name)
    for number, gap in sorted(gaps.items(), key=lambda item: -item[1].excess):
        far = gap.excess >= _FURTHEST * math.log1p(practical_size)
        if far and not gap.alone.low <= 1 <= gap.alone.high:
            row = rows.loc[number]
            return f"{_title(rows)} may differ in {row['setting']}, by {change_in(row)}", row[
                "needs"
            ]
    return None


def _not_failed(
    table: pd.DataFrame, means: dict[str, Gap], unsettled: list[tuple[str, str] | None]
) -> Finding:
    why, needs = next(filter(None, unsettled), ("", ""))
    if not means:
        return answer(Verdict.UNKNOWN, why, needs)
    averages = [
        f"{as_change(mean.alone)} for {_title(table[table['application'] == name])}"
        for name, mean in means.items()
    ]
    figure = f"on average, output times differ from the prediction by {listed(averages)}"
    if why:
        finding = answer(Verdict.UNKNOWN, f"{why}: {figure}", needs)
    else:
        finding = answer(Verdict.YES, f"{figure}, and no setting is shown to differ")
    ratio = max(means.values(), key=lambda mean: abs(math.log(mean.alone.value))).alone
    return finding.with_figure(ratio.value, ratio.low, ratio.high)


def _errors(table: pd.DataFrame, cases: list[Case]) -> str:
    errors = table["error"][[case.predictable for case in cases]]
    if errors.empty:
        return ""
    return (
        f"Over all {counted(len(errors), 'setting')} with a prediction, the median error is "
        f"{percent(errors.abs().median())} (from {percent(errors.min(), '+')} to "
        f"{percent(errors.max(), '+')})."
    )


def judge(
    cases: list[Case], table: pd.DataFrame, in_calls: dict[str, float], practical_size: float
) -> Finding:
    """`no` if a setting or an application's average is shown to differ, and `yes` if every average
    is shown to agree. `table` is what `verify` made of the cases. `in_calls` has, for each
    application, the share of its output time that was inside I/O calls."""
    if table.empty:
        needs = f"measure hacc_io, xgc_io, lammps or one of your own in at least {MIN_JOBS} jobs"
        return answer(Verdict.UNKNOWN, "no kernel or application has usable writes", needs)
    singles = {
        number: gap
        for number, case in enumerate(cases)
        if can_agree(case, practical_size) and (gap := Gap.of([case], 1)).alone.jobs >= MIN_JOBS
    }
    applications, means, unsettled = table.groupby("application"), {}, []
    for name, rows in applications:
        gaps = {number: singles[number] for number in rows.index if number in singles}
        if gaps:
            means[name] = Gap.of([cases[number] for number in gaps], 2 * len(applications))
        unsettled.append(_still_open(rows, gaps, means.get(name), practical_size))
    finding = _failed(table, means, practical_size) or _not_failed(table, means, unsettled)
    statement = f"{finding.statement} {_errors(table, cases)}".strip()
    return replace(finding, statement=statement, notes=list(_notes(table, in_calls)))


def _shares_in_calls(provenance: Path) -> dict[str, float]:
    """For each application, the median share of its outputs' time that lay inside I/O calls."""
    runs = pd.DataFrame(json.loads(provenance.read_text())["runs"])
    shares = runs.reindex(columns=["experiment", "share_in_calls"]).dropna()
    return dict(shares.groupby("experiment")["share_in_calls"].median())


def run(
    instances: Path,
    locality: Path,
    application_locality: Path,
    provenance: Path,
    table: Path,
    behaviours: Path,
    finding: Path,
    practical_size: float,
) -> None:
    cases = cases_of(read_table(instances, INSTANCE_COLUMNS))
    verified = verify(cases, practical_size)
    write_table(table, verified)
    placement = read_table(application_locality), read_table(locality)
    write_table(behaviours, carry_over(cases, *placement, practical_size))
    judge(cases, verified, _shares_in_calls(provenance) if cases else {}, practical_size).write(
        finding
    )
