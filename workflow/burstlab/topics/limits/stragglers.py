"""What the slowest pairs cost the many-pairs experiment (Xie et al. 2020, sections 4.5 and 5)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.units import percent
from burstlab.bursts.selection import nominal_counts, stand_ins, usable
from burstlab.formats.plan import PROBE
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.wording import as_change, change_in, estimate_in, more_runs, not_measured


def many_pairs(instances: pd.DataFrame) -> pd.DataFrame:
    """The writes of many_pairs; or without it, any in which each client had its own target."""
    if (instances["experiment"] == "many_pairs").any():
        return usable(instances, "many_pairs")
    writers = instances["writers"]
    apart = (instances["clients"] == writers) & (instances["targets"] == writers) & (writers > 1)
    apart &= (instances["stripe_count"] == 1) & (instances["experiment"] != "server_saturation")
    apart &= (instances["role"] == PROBE) & (instances["files"] == writers)
    return usable(instances[apart].assign(experiment=""), "")


def straggler_costs(instances: pd.DataFrame) -> pd.DataFrame:
    """The typical instance's bandwidth without its stragglers over that with, by pair count."""
    rows = []
    sweep = many_pairs(instances)
    for pairs, group in sweep.groupby(nominal_counts(sweep["writers"])):
        for dropped in ("1", "2", "all"):
            ratios = group.assign(ratio=1 + group[f"gain_drop_{dropped}"]).dropna(subset="ratio")
            if len(ratios):
                estimate = intervals.geometric_mean(intervals.by_job(ratios, "ratio"))
                # No instance can lose by dropping a straggler, whatever Student's interval says.
                estimate = replace(estimate, low=float(np.maximum(estimate.low, 1)))
                names = {"pairs": pairs, "dropped": dropped, "instances": len(ratios)}
                rows.append({**names, **estimate.columns("ratio")})
    return pd.DataFrame(rows, columns=columns_of("stragglers"))


def judge(costs: pd.DataFrame, instances: pd.DataFrame, practical_size: float) -> Finding:
    """Whether stragglers cost a practical amount at the largest pair count."""
    sweep = many_pairs(instances)
    if sweep.empty:
        return not_measured("many_pairs")
    if costs.empty:
        needs = "measure many_pairs with at least two clients and two healthy targets"
        return answer(Verdict.UNKNOWN, "no instance with more than one pair is usable", needs)
    pairs = costs["pairs"].max()
    largest = costs[costs["pairs"] == pairs].set_index("dropped")
    gain = estimate_in(largest.loc["all"])
    note = f"Dropping only the slowest pair gives {change_in(largest.loc['1'])}."
    verdict = gain.exceeds_one(practical_size)
    figure = (
        f"with {pairs} pairs, aggregate bandwidth would change by {as_change(gain)} if every pair "
        "kept up with the fastest"
    )
    if verdict == Verdict.NO:
        sentence = f"stragglers cost less than {percent(practical_size)}: {figure}"
        return answer(Verdict.NO, sentence, "", note)
    if emulated := stand_ins(sweep):
        # Where pairs draw on one device or one host, the gain is only an upper bound.
        sentence = (
            f"{figure}, but {' and '.join(emulated)}, so an early finisher may only have taken "
            "the others' share"
        )
        return answer(Verdict.UNKNOWN, sentence, "use separate nodes and targets", note)
    widest = sweep[nominal_counts(sweep["writers"]) == pairs]
    imbalance = (widest["most_on_a_server"] / widest["fewest_on_a_server"]).median()
    if imbalance > 1 and not gain.low > imbalance * (1 + practical_size):
        sentence = (
            f"{figure}, but some servers had {imbalance:.2g} times as many pairs as others, which "
            "could explain that"
        )
        needs = "end the many_pairs sweep at a count that loads the servers evenly"
        return answer(Verdict.UNKNOWN, sentence, needs, note)
    if (sweep["targets"] == 0).any():
        note += (
            " Placement is unknown here, so pairs may have shared a target, and the gain is an "
            "upper bound."
        )
    if verdict == Verdict.YES:
        return answer(Verdict.YES, f"stragglers hold the others up: {figure}", "", note)
    return answer(Verdict.UNKNOWN, figure, more_runs(gain, "many_pairs"), note)


def run(instances: Path, table: Path, finding: Path, practical_size: float) -> None:
    rows = read_table(instances)
    costs = straggler_costs(rows)
    write_table(table, costs)
    judge(costs, rows, practical_size).write(finding)
