"""Kernels and applications against what the probes predict (Xie et al. 2020, section 6)."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.units import counted, format_size, listed, percent
from burstlab.formats.plan import KERNEL
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate
from burstlab.stats.wording import change_in
from burstlab.topics.applications import prediction
from burstlab.topics.applications.behaviours import carry_over
from burstlab.topics.applications.cases import Case, cases_of
from burstlab.topics.applications.prediction import WIDEST, Pattern

INSTANCE_COLUMNS = [
    *("experiment", "setting", "role", "job", "counted", "direction", "cached", "shared_hosts"),
    *("clients", "writers", "files", "targets", "stripe_count", "stripe_bytes", "default_layout"),
    *("interface", "direct", "transfer_bytes", "size_bytes", "burst_bytes", "seconds"),
    *("unsynced_s", "gain_drop_all", "stagger_s"),
]
_WORDS = {"agrees": "as predicted", "slower": "slower", "faster": "faster", "unknown": "open"}
_MOST_UNSETTLED = 1 / 3
"""The share of predicted settings that noise may leave open under a `yes`."""


def _probe_to_add(pattern: Pattern) -> str:
    if pattern.sharing == "some":
        return "have it write one file, or a file per rank"
    if pattern.files > 1 and 1 < pattern.targets <= pattern.stripe_count:
        return "spread its files over the targets, as the probes do"
    if pattern.targets == 1 and pattern.writers == pattern.clients and not pattern.collective:
        name = "write_sharing" if pattern.sharing == "one" else "target_saturation"
        return f"add {pattern.clients} clients and bursts of {format_size(pattern.burst)} to {name}"
    each = math.ceil(pattern.writers / max(pattern.clients, 1))
    wanted = [counted(pattern.clients, "client"), f"bursts of {format_size(pattern.burst * each)}"]
    if each > 1 and pattern.sharing == "own":
        wanted.append(f"{each} files per node")
    if pattern.stripe_count > 0:
        wanted.append(f"a stripe count of {pattern.stripe_count}")
    return f"add {listed(wanted)} to layouts"


def _judge(
    case: Case, predicted: Estimate, measured: Estimate, ratio: Estimate, practical_size: float
) -> tuple[str, str, str]:
    """The verdict and, of an unknown, why and what would settle it."""
    more = f"add runs of {case.application} and of the probes"
    if case.crowded:
        why = "ranks that share a host wait for its cores in every collective call"
        return Verdict.UNKNOWN, why, "use separate nodes"
    if case.staggered:
        why = "its hosts did not begin together: they take turns, or their clocks differ"
        needs = "have its ranks write at once, and synchronise the nodes' clocks"
        return Verdict.UNKNOWN, why, needs
    if not case.predictable:
        return Verdict.UNKNOWN, "no probe is enough like it", _probe_to_add(case.pattern)
    if min(predicted.jobs, measured.jobs) < MIN_JOBS:
        return Verdict.UNKNOWN, f"fewer than {MIN_JOBS} jobs count", more
    if not predicted.high <= WIDEST * predicted.low:
        return Verdict.UNKNOWN, "the prediction's interval is wider than a factor of two", more
    margin = 1 + practical_size
    if ratio.low > 1 and measured.value > predicted.high and ratio.value >= margin:
        return "slower", "", ""
    if ratio.high < 1 and measured.value < predicted.low and ratio.value <= 1 / margin:
        return "faster", "", ""
    if not measured.high <= WIDEST * measured.low:
        return Verdict.UNKNOWN, "the measurement's interval is wider than a factor of two", more
    if predicted.low / margin <= measured.value <= predicted.high * margin:
        return "agrees", "", ""
    return Verdict.UNKNOWN, "it lies outside the prediction, by no more than chance allows", more


def verify(cases: list[Case], practical_size: float) -> pd.DataFrame:
    """Each case's measured over predicted time, with intervals that hold over all together."""
    tests, rows = max(sum(case.predictable for case in cases), 1), []
    for case in cases:
        measured, predicted, ratio = intervals.geometric_mean(case.measured), Estimate(), Estimate()
        if case.bounds and not case.crowded:
            predicted = case.bounds.estimate()
            ratio = intervals.ratio(case.measured, case.bounds.centre, tests)
            ratio = prediction.widened(ratio, case.bounds.slack)
        verdict, why, needs = _judge(case, predicted, measured, ratio, practical_size)
        row = vars(case.pattern) | dict(case.rows.iloc[0][["role", "setting"]])
        row |= predicted.columns("predicted_s") | ratio.columns("ratio")
        row |= measured.columns("measured_s") | {"verdict": verdict, "why": why, "needs": needs}
        row["application"], row["reaches_disk"] = case.application, case.reaches_disk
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


def judge(table: pd.DataFrame, in_calls: dict[str, float]) -> Finding:
    """`no` if any setting is shown to differ. `yes` takes a prediction for at least half of each
    application's settings, and two thirds of those met. `in_calls` has, for each application, the
    share of its output time that was inside I/O calls."""
    if table.empty:
        needs = f"measure hacc_io, xgc_io, lammps or one of your own in at least {MIN_JOBS} jobs"
        return answer(Verdict.UNKNOWN, "no kernel or application has usable writes", needs)
    notes = list(_notes(table, in_calls))
    if len(differing := table[table["verdict"].isin(["slower", "faster"])]):
        worst = differing.loc[[np.log(differing["ratio"]).abs().idxmax()]]
        row = worst.iloc[0]
        sentence = (
            f"in {len(differing)} of {counted(len(table), 'setting')} the prediction fails: "
            f"at worst, the output time of {_title(worst)} ({row['setting']}) is "
            f"{change_in(row)} against the {row['predicted_s']:.3g} s that "
            f"{row['basis']} predicts"
        )
        return answer(Verdict.NO, sentence, "", *notes)
    agrees, name = table["verdict"] == "agrees", table["application"]
    predicted = table["predicted_s_high"] <= WIDEST * table["predicted_s_low"]
    enough = predicted.groupby(name).mean() >= 0.5
    enough &= agrees.groupby(name).sum() >= (1 - _MOST_UNSETTLED) * predicted.groupby(name).sum()
    met = f"{agrees.sum()} of {counted(len(table), 'setting')} took as long as the probes predict"
    if agrees.any():
        errors = table["error"][agrees]
        met += (
            f", with a median error of {percent(errors.abs().median())} (from "
            f"{percent(errors.min(), '+')} to {percent(errors.max(), '+')})"
        )
    if enough.all():
        return answer(Verdict.YES, f"{met}, and none is shown to differ", "", *notes)
    open_rows = table[~agrees & name.isin(enough.index[~enough])]
    usual = open_rows[open_rows["why"] == open_rows["why"].mode().iloc[0]]
    sentence = f"{met}, but for {len(usual)} {usual['why'].iloc[0]}"
    return answer(Verdict.UNKNOWN, sentence, usual["needs"].iloc[0], *notes)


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
    judge(verified, _shares_in_calls(provenance) if cases else {}).write(finding)
