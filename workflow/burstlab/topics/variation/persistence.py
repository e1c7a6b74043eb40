"""How long a target stays low, and how long normal (Xie et al. 2020, section 5.4)."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy

from burstlab.base.times import epoch_seconds
from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.pairs import pairs_of, read_frame
from burstlab.bursts.selection import equivalents, usable
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.stats.intervals import BANDWIDTH

QUANTILES = (0.05, 0.1, 0.2)
INSTANCE_COLUMNS = [*EQUIVALENT, "job", "run", "start", "counted", "targets", BANDWIDTH, "eab"]
CURVE_COLUMNS = columns_of("stretch_lengths")
_GAP = 3
"""A series is broken where it pauses for this many of its usual intervals."""


def samples_of(instances: pd.DataFrame, target_names: pd.Series) -> pd.DataFrame:
    """The time series, one after the other. `target_names` has each instance's target."""
    rows = usable(instances.assign(target=target_names), "time_series")
    rows = rows[rows["targets"] == 1].dropna(subset=["target", BANDWIDTH])
    rows = rows.assign(
        epoch_s=epoch_seconds(rows["start"]),
        equivalent=equivalents(rows),
        visit=rows.groupby([*EQUIVALENT, "job", "run", "target"], dropna=False).ngroup(),
        bytes_per_s=rows[BANDWIDTH].astype(float),
    ).sort_values(["visit", "epoch_s"])
    until_next = -rows.groupby("visit")["epoch_s"].diff(-1)
    usual = until_next.groupby(rows["visit"]).transform("median")
    last = ~(until_next <= _GAP * usual)
    series = last.shift(fill_value=False).cumsum() + 1
    rows = rows.assign(series=series, lasts_s=until_next.mask(last, usual), last=last)
    return rows.dropna(subset="lasts_s")


def stretches_of(samples: pd.DataFrame) -> pd.DataFrame:
    """Every stretch of samples below, or above, a quantile of all equivalent ones. A stretch lasts
    from its first sample to the next stretch's. One that touches either end of its series is
    censored: it lasted at least that long."""
    parts = []
    first = samples["series"].diff() != 0
    for quantile in QUANTILES:
        threshold = samples.groupby("equivalent")["bytes_per_s"].transform("quantile", quantile)
        low = samples["bytes_per_s"] < threshold
        marked = samples.assign(state=np.where(low, "low", "normal"), edge=first | samples["last"])
        stretches = marked.groupby((first | (low != low.shift())).cumsum()).agg(
            **{column: (column, "first") for column in ("series", "target", "state", "start")},
            samples=("state", "size"),
            seconds=("lasts_s", "sum"),
            censored=("edge", "any"),
            at_end=("last", "any"),
        )
        parts.append(stretches.assign(quantile=quantile))
    return pd.concat(parts, ignore_index=True)[columns_of("stretches")]


def durations(stretches: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Kaplan and Meier's distribution of each kind of stretch, as a summary and as a curve.

    `stays` is the chance that a sample's successor is in the same state.
    """
    summaries, curves = [], []
    for (quantile, state), rows in stretches.groupby(["quantile", "state"]):
        seconds, censored = rows["seconds"].round(1), rows["censored"]
        ended = scipy.stats.ecdf(scipy.stats.CensoredData.right_censored(seconds, censored)).cdf
        names = {"quantile": quantile, "state": state}
        curve = {**names, "seconds": ended.quantiles, "ended": ended.probabilities}
        curves.append(pd.DataFrame(curve))
        summary = {**names, "stretches": len(rows), "censored": censored.sum()}
        summary["median_s"] = min(ended.quantiles[ended.probabilities >= 0.5], default=np.nan)
        for minutes in (1, 2, 10):
            # Nothing is known beyond the longest stretch, unless all had ended by then.
            if 60 * minutes <= seconds.max() or ended.probabilities[-1] == 1:
                summary[f"ended_in_{minutes}_min"] = float(ended.evaluate(60 * minutes))
        if successors := rows["samples"].sum() - rows["at_end"].sum():
            summary["stays"] = (rows["samples"].sum() - len(rows)) / successors
        summaries.append(summary)
    all_curves = pd.concat(curves) if curves else pd.DataFrame(columns=CURVE_COLUMNS)
    return pd.DataFrame(summaries, columns=columns_of("persistence")), all_curves


def run(
    pairs: Path, instances: Path, summary: Path, samples: Path, stretches: Path, curves: Path
) -> None:
    rows = read_table(instances, INSTANCE_COLUMNS)
    own = rows.index[rows["experiment"] == "time_series"]
    targets = pairs_of(pairs, ["instance", "target"], own).groupby("instance")["target"]
    names = targets.first().map(read_frame(pairs, "targets", ["name"])["name"])
    series = samples_of(rows, names)
    low_and_normal = stretches_of(series)
    write_table(samples, series[columns_of("time_series")])
    write_table(stretches, low_and_normal)
    for path, table in zip((summary, curves), durations(low_and_normal), strict=True):
        write_table(path, table)
