"""Striped against unstriped files, from one client (Xie et al. 2020, section 4.4)."""

from pathlib import Path

import pandas as pd

from burstlab.base.units import format_size, percent
from burstlab.bursts.selection import usable
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.intervals import by_job
from burstlab.stats.wording import as_change, change_in, estimate_in, more_runs, not_measured

COLUMNS = columns_of("striping")
_OTHERS = {
    "over_default": "the default layout",
    "over_fan_out": "unstriped files on separate targets",
}


def striping_gains(instances: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """Each striped layout's bandwidth over that of one stripe, of the site's default, and of the
    widest fan-out to unstriped files, for the same total."""
    sweep, fan_out = usable(instances, "striping"), usable(instances, "fan_out")
    default = sweep["default_layout"].astype(bool)
    baselines = {
        "over_fan_out": fan_out[fan_out["writers"] == fan_out["writers"].max()],
        "over_default": sweep[default],
        "ratio": sweep[~default & (sweep["stripe_count"] == 1)],  # Last, so that `jobs` is its own.
    }
    striped = sweep[~default & (sweep["stripe_count"] > 1)]
    layouts = striped.groupby(["size_bytes", "stripe_count", "stripe_bytes"])
    rows = []
    for (total, count, size), group in layouts:
        row = {"total_bytes": total, "stripe_count": count, "stripe_bytes": size}
        own = by_job(group)
        for name, baseline in baselines.items():
            same_total = baseline[baseline["size_bytes"] == total]
            gain = intervals.ratio(own, by_job(same_total), tests=len(layouts))
            row |= gain.columns(name)
        rows.append({**row, "helps": gain.exceeds_one(practical_size)})
    return pd.DataFrame(rows, columns=COLUMNS).dropna(subset="ratio")


def judge(gains: pd.DataFrame, instances: pd.DataFrame, practical_size: float) -> Finding:
    """`yes` if any layout helps, and `no` only if that is ruled out for all."""
    sweep = usable(instances, "striping")
    if sweep.empty:
        return not_measured("striping")
    if gains.empty:
        needs = "measure a stripe count of 1 and larger ones, on at least two chosen targets"
        sentence = "no striped file was measured beside an unstriped one"
        return answer(Verdict.UNKNOWN, sentence, needs)
    helping = gains[gains["helps"] == Verdict.YES]
    undecided = gains[gains["helps"] == Verdict.UNKNOWN]
    candidates = next(rows for rows in (helping, undecided, gains) if len(rows))
    best = candidates.loc[candidates["ratio"].idxmax()]
    gain = estimate_in(best)
    size = f" of {format_size(best['stripe_bytes'])}" if best["stripe_bytes"] else ""
    figure = (
        f"{best['stripe_count']} stripes{size} change bandwidth "
        f"by {as_change(gain)} against the same files on one target, when the client writes "
        f"{format_size(best['total_bytes'])}"
    )
    notes = [
        f"Against {other}, that layout gives {change_in(best, name)}."
        for name, other in _OTHERS.items()
        if pd.notna(best[name])
    ]
    if (sweep["backend"] == "directories").any():
        where = " that share a device" if sweep["shared_device"].any() else ""
        figure += f" (emulated by spreading chunks over directories{where})"
    if len(helping):
        headline = f"Striping makes one client up to {percent(gain.value - 1)} faster"
        finding = answer(Verdict.YES, f"striping helps: {figure}", "", *notes).headed(headline)
    elif undecided.empty:
        sentence = f"no layout measured gains {percent(practical_size)}: at best, {figure}"
        finding = answer(Verdict.NO, sentence, "", *notes)
    else:
        sentence = f"a gain is neither shown nor ruled out: {figure}"
        finding = answer(Verdict.UNKNOWN, sentence, more_runs(gain, "striping"), *notes)
    return finding.with_figure(gain.value, gain.low, gain.high)


def run(instances: Path, table: Path, finding: Path, practical_size: float) -> None:
    rows = read_table(instances, experiments=["striping", "fan_out"])
    gains = striping_gains(rows, practical_size)
    write_table(table, gains)
    judge(gains, rows, practical_size).write(finding)
