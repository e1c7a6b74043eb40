"""What the slowest pairs cost the many-pairs experiment (Xie et al. 2020, sections 4.5 and 5).

The paper's slowest over fastest is no measure of that cost. It grows with the number of pairs under
any jitter, and on a full fabric the slow pairs only take up what the fast ones free. So the cost is
held between two bounds: how late the slowest pair is beyond jitter, and the gain that the instance
itself proves to be possible.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from burstlab.base.units import percent
from burstlab.bursts.selection import nominal_counts, stand_ins, usable
from burstlab.formats.plan import PROBE
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.intervals import BANDWIDTH, Estimate, by_job
from burstlab.stats.wording import as_change, change_in, estimate_in, more_runs, not_measured

_MEDIAN_PAIR = "median_pair_bytes_per_s"


def many_pairs(instances: pd.DataFrame) -> pd.DataFrame:
    """The writes of many_pairs; or without it, any in which each client had its own target."""
    if (instances["experiment"] == "many_pairs").any():
        return usable(instances, "many_pairs")
    writers = instances["writers"]
    apart = (instances["clients"] == writers) & (instances["targets"] == writers) & (writers > 1)
    apart &= (instances["stripe_count"] == 1) & (instances["experiment"] != "server_saturation")
    apart &= (instances["role"] == PROBE) & (instances["files"] == writers)
    return usable(instances[apart].assign(experiment=""), "")


def _beyond_jitter(instances: pd.DataFrame, practical_size: float) -> pd.Series:
    """The slowest pair's time over what jitter alone would make it.

    Jitter puts the slowest as far behind the median as the fastest is ahead. It is granted no more
    than a standard deviation of the practical size would give among that many pairs.
    """
    pairs = instances["writers"].astype(float)
    behind = pairs * instances[_MEDIAN_PAIR] / instances[BANDWIDTH]
    ahead = (1 + instances["gain_drop_all"]) / behind
    extreme = special.ndtri((pairs - 0.375) / (pairs + 0.25))  # Blom's expected maximum.
    return pd.Series(behind / np.minimum(ahead, np.exp(extreme * practical_size)))


def straggler_costs(instances: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """Bandwidth without the stragglers over that with, by pair count and by who is dropped."""
    sweep = many_pairs(instances).dropna(subset="gain_drop_all")
    ratios = {dropped: 1 + sweep[f"gain_drop_{dropped}"] for dropped in ("1", "2", "all")}
    proven = 1 + sweep["gain_proven"]
    late = _beyond_jitter(sweep, practical_size).clip(lower=proven)
    bounds = {"beyond_jitter": late, "proven": proven}
    rows = []
    for pairs, group in sweep.groupby(nominal_counts(sweep["writers"])):
        for dropped, ratio in (ratios | bounds).items():
            if len(own := ratio[group.index].dropna().astype(float)):
                # A rare stall costs time too, and a job's median would not show it.
                of_jobs = own.groupby(group["job"]).agg("mean" if dropped in bounds else "median")
                estimate = intervals.geometric_mean(np.log(of_jobs))
                # No instance can lose by dropping a straggler, whatever Student's interval says.
                estimate = replace(estimate, low=float(np.maximum(estimate.low, 1)))
                names = {"pairs": pairs, "dropped": dropped, "instances": len(own)}
                rows.append({**names, **estimate.columns("ratio")})
    return pd.DataFrame(rows, columns=columns_of("stragglers"))


def _competition(
    sweep: pd.DataFrame, widest: pd.DataFrame, practical_size: float
) -> tuple[Verdict, str]:
    """Whether the pairs slow each other down, and a sweep that would show their stragglers."""
    lone = sweep[(sweep["writers"] == 1) & sweep["burst_bytes"].isin(widest["burst_bytes"])]
    if lone.empty:
        return Verdict.UNKNOWN, "measure many_pairs, which times a lone pair beside the many"
    kept = intervals.ratio(by_job(widest, _MEDIAN_PAIR), by_job(lone, _MEDIAN_PAIR))
    if (verdict := kept.falls_short_of_one(practical_size)) != Verdict.YES:
        return verdict, more_runs(kept, "many_pairs")
    fewer = max(int(widest["writers"].max() * kept.low / 2), 2)
    return verdict, f"end the many_pairs sweep at {fewer} pairs, which leave each other room"


def _uneven_servers(widest: pd.DataFrame, gain: Estimate, practical_size: float) -> Finding | None:
    """The answer where fuller servers could explain the gain."""
    imbalance = (widest["most_on_a_server"] / widest["fewest_on_a_server"]).median()
    if not imbalance > 1 or gain.low > imbalance * (1 + practical_size):
        return None
    sentence = (
        f"stragglers seem to cost {as_change(gain)}, but some servers had {imbalance:.2g} times as "
        "many pairs as others, which could explain that"
    )
    even = int((widest["servers"] * widest["fewest_on_a_server"]).median())
    needs = f"end the many_pairs sweep at {even} pairs, which load the servers evenly"
    return answer(Verdict.UNKNOWN, sentence, needs)


def _decide(
    largest: pd.DataFrame, sweep: pd.DataFrame, practical_size: float
) -> tuple[Finding, Estimate]:
    """The answer, and the bound on which it rests. `largest` has the widest instances' costs."""
    pairs = largest["pairs"].max()
    widest = sweep[nominal_counts(sweep["writers"]) == pairs]
    at_most, at_least = (estimate_in(largest.loc[row]) for row in ("beyond_jitter", "proven"))
    change = f"with {pairs} pairs, ending them would change aggregate bandwidth by"
    upper = f"{change} at most {as_change(at_most)}, not counting ordinary jitter"
    if at_most.exceeds_one(practical_size) == Verdict.NO:
        sentence = f"stragglers cost less than {percent(practical_size)}: {upper}"
        return answer(Verdict.NO, sentence), at_most
    upper = f"stragglers may hold the others up: {upper}"
    if emulated := stand_ins(sweep):
        sentence = (
            f"{upper}, but {' and '.join(emulated)}, so an early finisher may only have taken "
            "the others' share"
        )
        return answer(Verdict.UNKNOWN, sentence, "use separate nodes and targets"), at_most
    compete, needs = _competition(sweep, widest, practical_size)
    proven = at_least.exceeds_one(practical_size)
    if compete == Verdict.NO and proven != Verdict.YES:
        gain, figure = at_most, f"{change} {as_change(at_most)}"
    else:
        gain, figure = at_least, f"{change} at least {as_change(at_least)}"
    if uneven := _uneven_servers(widest, gain, practical_size):
        return uneven, gain
    if gain.exceeds_one(practical_size) == Verdict.YES:
        finding = answer(Verdict.YES, f"stragglers hold the others up: {figure}")
        headline = f"Without stragglers, wide writes would be {percent(gain.value - 1)} faster"
        return finding.headed(headline), gain
    if (proven, at_most.exceeds_one(practical_size)) == (Verdict.NO, Verdict.YES):
        sentence = f"{upper}, and by nothing if the pairs only divide up a full network"
        return answer(Verdict.UNKNOWN, sentence, needs), at_most
    return answer(Verdict.UNKNOWN, upper, more_runs(at_most, "many_pairs")), at_most


def judge(costs: pd.DataFrame, instances: pd.DataFrame, practical_size: float) -> Finding:
    """Whether stragglers cost a practical amount at the largest pair count."""
    sweep = many_pairs(instances)
    if sweep.empty:
        return not_measured("many_pairs")
    if costs.empty:
        needs = "measure many_pairs with at least two clients and two healthy targets"
        return answer(Verdict.UNKNOWN, "no instance with more than one pair is usable", needs)
    largest = costs[costs["pairs"] == costs["pairs"].max()].set_index("dropped")
    finding, gain = _decide(largest, sweep, practical_size)
    notes = [
        "A straggler is later than ordinary jitter explains. Jitter alone also puts some pair "
        "last, so simply dropping the slowest is another measure: it gives "
        f"{change_in(largest.loc['1'])}."
    ]
    if (sweep["targets"] == 0).any():
        notes.append("Placement is unknown here, so the stragglers may have shared a target.")
    return replace(finding, notes=notes).with_figure(gain.value, gain.low, gain.high)


def run(instances: Path, table: Path, finding: Path, practical_size: float) -> None:
    rows = read_table(instances)
    costs = straggler_costs(rows, practical_size)
    write_table(table, costs)
    judge(costs, rows, practical_size).write(finding)
