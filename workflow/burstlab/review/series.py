"""Every result of a study as a row of a probe, whether or not it is long enough for a history."""

import math
from collections.abc import Callable, Iterator

import pandas as pd

from burstlab.base.units import format_size
from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.selection import LAYOUT, nominal_counts, speak_for_all
from burstlab.formats.setting_names import short_names
from burstlab.results.series import whole_history
from burstlab.review.period import Period
from burstlab.stats.workload_rates import counted

Tables = Callable[[str], pd.DataFrame]
"""Reads one by name. One that the study lacks is empty."""

COLUMNS = [
    "system",
    "probe",
    "period",
    "day",
    "start",
    "status",
    "bytes_per_s",
    "ops_per_s",
    "processes",
    "noted",
    "tested",
]
"""`period` is empty outside the two. `noted` rows are left out by a note. Only `tested` probes were
searched for shifts."""
_DAILY = "daily"
_PAIR = "median_pair_bytes_per_s"


def _of_experiments(instances: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the median pair of each job, in the largest of each experiment's usual settings."""
    instances = instances.assign(writers=nominal_counts(instances["writers"]))
    like = ["system", *EQUIVALENT, *LAYOUT]
    instances["like"] = instances.groupby(like, dropna=False).ngroup()
    instances["rate"] = instances[_PAIR].where(speak_for_all(instances))
    tried = instances[instances["rate"].notna() | (instances["status"] == "failed")]
    for (system, experiment, direction), own in tried.groupby(
        ["system", "experiment", "direction"]
    ):
        settings = own.groupby("like").agg(
            cached=("cached", "first"),
            jobs=("job", "nunique"),
            writers=("writers", "first"),
            size=("burst_bytes", "first"),
        )
        order = settings.sort_values(list(settings), ascending=[False, True, True, True])
        chosen, setting = own[own["like"] == order.index[-1]], order.iloc[-1]
        jobs = chosen.groupby("job").agg(start=("start", "min"), bytes_per_s=("rate", "median"))
        what = f"one of {setting['writers']:,} processes" if setting["writers"] > 1 else "1 process"
        what += f", {format_size(setting['size'])}{', cached' if setting['cached'] else ''}"
        status = jobs["bytes_per_s"].isna().map({True: "failed", False: "ok"})
        yield jobs.assign(system=system, probe=f"{experiment} {direction} ({what})", status=status)


def _of_workloads(results: pd.DataFrame, history: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the workloads and other tools' results that the history does not follow."""
    results = results.fillna({"setting": ""}).dropna(subset="start")
    results = results[results.index.isin(counted(results).index) | (results["status"] == "failed")]
    followed = {
        (system, probe.partition(" (")[0])
        for system, probe in history.groupby(["system", "probe"]).groups
    }
    for (system, source, *rest), own in results.groupby(
        ["system", "source", "workload", "operation"]
    ):
        name = " ".join(dict.fromkeys(["workload" if source == "burstlab" else source, *rest]))
        if (system, name) in followed:
            continue
        differences = short_names(own["setting"].unique())
        for setting, rows in own.groupby("setting"):
            differs = differences[setting]
            rates = rows[["bytes_per_s", "ops_per_s"]].astype(float)
            if rates["bytes_per_s"].notna().any():
                rates["ops_per_s"] = math.nan
            rates[rows["status"] == "failed"] = math.nan
            probe = f"{name} ({differs})" if differs else name
            yield rows[["system", "start", "status"]].assign(probe=probe, **rates)


def all_results(table: Tables, period: Period) -> pd.DataFrame:
    history = whole_history(table("observations"), table("other_observations"))
    followed = {_DAILY, *history.get("experiment", pd.Series()).dropna()}
    instances = table("instances")
    instances = instances[~instances["experiment"].isin(followed)]
    others = [
        *(_of_experiments(instances) if len(instances) else ()),
        *(_of_workloads(rows, history) if len(rows := table("workload_results")) else ()),
    ]
    parts = [rows.assign(noted=False, tested=False) for rows in others]
    rows = pd.concat([history.assign(tested=True), *parts], ignore_index=True)
    days = period.day_of(rows["start"])
    if "day" in rows:  # A daily probe that never began has its day, and no time.
        days = days.mask(rows["day"].notna() & rows["end"].isna(), rows["day"])
    names = pd.Series(index=rows.index, dtype="str")
    for name, own in period.both.items():
        names[own.holds(days)] = name
    rows = rows.assign(day=days, period=names).reindex(columns=COLUMNS)
    kinds = {"bytes_per_s": float, "ops_per_s": float, "noted": bool, "tested": bool}
    return rows.astype(kinds).sort_values(["start", "system", "probe"], ignore_index=True)
