"""A shared file against a file per client, on one target (Xie et al. 2020, section 4.6)."""

from pathlib import Path

import pandas as pd

from burstlab.base.units import format_size, percent
from burstlab.bursts.selection import piece_bytes, usable
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.intervals import by_job
from burstlab.stats.wording import change_in, estimate_in, more_runs, not_measured

COLUMNS = columns_of("write_sharing")


def sharing_costs(instances: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """Shared over independent bandwidth for each setting, and in a last row for all together."""
    sweep = usable(instances, "write_sharing")
    differences = {
        cell: (by_job(group[group["shared"]]) - by_job(group[~group["shared"]])).dropna()
        for cell, group in sweep.groupby(["burst_bytes", "clients", piece_bytes(sweep)])
    }
    differences = {cell: logs for cell, logs in differences.items() if len(logs)}
    if len(differences) > 1:
        differences[None, None, None] = pd.DataFrame(differences).dropna().mean(axis=1)
    rows = []
    for (burst, clients, piece), logs in differences.items():
        estimate = intervals.geometric_mean(logs, tests=len(differences))
        slower = estimate.falls_short_of_one(practical_size)
        rows.append([burst, clients, *estimate.columns("ratio").values(), slower, piece])
    counts = dict.fromkeys(["burst_bytes", "clients", "piece_bytes"], "Int64")
    return pd.DataFrame(rows, columns=COLUMNS).astype(counts)


def _change(row: pd.Series) -> str:
    if pd.isna(row["clients"]):
        return f"{change_in(row)} over all settings"
    burst = format_size(row["burst_bytes"])
    how = f" in strided pieces of {format_size(row['piece_bytes'])}" if row["piece_bytes"] else ""
    return f"{change_in(row)} with {row['clients']} clients writing {burst} each{how}"


def _with_figure(finding: Finding, row: pd.Series) -> Finding:
    return finding.with_figure(row["ratio"], row["ratio_low"], row["ratio_high"])


def judge(costs: pd.DataFrame, instances: pd.DataFrame, practical_size: float) -> Finding:
    """`yes` if sharing is slower anywhere, and `no` only if that is ruled out everywhere."""
    if costs.empty:
        return not_measured("write_sharing")
    sweep = usable(instances, "write_sharing")
    notes = []
    if sweep["shared_hosts"].any():
        notes.append(
            "The clients share a host, so this is the cost of one kernel's locks, and not of "
            "locking between nodes."
        )
    if (sweep["targets"] == 0).any():
        notes.append("Placement is unknown here: separate files may have used more targets.")
    if len(slower := costs[costs["slower"] == Verdict.YES]):
        worst = slower.loc[slower["ratio"].idxmin()]
        if pd.isna(costs["clients"].iloc[-1]) and not pd.isna(worst["clients"]):
            notes.insert(0, f"The change is {_change(costs.iloc[-1])}.")
        sentence = f"a shared file is slower: bandwidth changes by {_change(worst)}"
        headline = f"A shared file is up to {percent(1 - worst['ratio'])} slower than a file each"
        return _with_figure(answer(Verdict.YES, sentence, "", *notes), worst).headed(headline)
    if (costs["slower"] == Verdict.NO).all():
        worst = costs.loc[costs["ratio"].idxmin()]
        sentence = (
            f"a shared file is not {percent(practical_size)} slower in any setting measured: at "
            f"worst, bandwidth changes by {_change(worst)}"
        )
        return _with_figure(answer(Verdict.NO, sentence, "", *notes), worst)
    undecided = costs[costs["slower"] == Verdict.UNKNOWN].dropna(subset="ratio")
    row = undecided.loc[undecided["ratio"].idxmin()] if len(undecided) else costs.iloc[0]
    sentence = "a slowdown is neither shown nor ruled out: sharing a file changes bandwidth by"
    needs = more_runs(estimate_in(row), "write_sharing")
    return _with_figure(answer(Verdict.UNKNOWN, f"{sentence} {_change(row)}", needs, *notes), row)


def run(instances: Path, table: Path, finding: Path, practical_size: float) -> None:
    rows = read_table(instances, experiments=["write_sharing"])
    costs = sharing_costs(rows, practical_size)
    write_table(table, costs)
    judge(costs, rows, practical_size).write(finding)
