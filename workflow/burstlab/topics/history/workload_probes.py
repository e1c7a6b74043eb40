"""Workloads and other tools' results as probes: one for each setting, with a row for each job."""

import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S
from burstlab.formats.setting_names import difference, parts_of
from burstlab.results.rates import rate_of
from burstlab.stats.workload_rates import LIKE, counted
from burstlab.topics.history.daily import facts_by_job
from burstlab.topics.history.store import with_all_columns

_SERIES = [*LIKE, "source"]
_FEWEST_DAYS = 3
"""A setting that was tried once or twice would only keep the verdict unsettled."""
_LONGEST_DIFFERENCE = 60


def _plain_name(source: str, workload: str, operation: str) -> str:
    """The tool's name comes first, so that no other kind of probe has the same."""
    words = ["workload" if source == "burstlab" else source, workload, operation]
    return " ".join(dict.fromkeys(words))


def _names(series: pd.DataFrame) -> list[str]:
    """Name the series, which are in order of their start. A later one renames none before it."""
    firsts: dict[tuple[str, str], str] = {}
    taken, names = set(), []
    for row in series.itertuples():
        name = _plain_name(row.source, row.workload, row.operation)
        first = firsts.setdefault((row.system, name), row.setting)
        differs = difference(row.setting, parts_of(first).items())
        own = f"{name} ({differs})" if 0 < len(differs) <= _LONGEST_DIFFERENCE else name
        number = 1
        while (row.system, own) in taken:
            own = f"{name} (series {(number := number + 1)})"
        taken.add((row.system, own))
        names.append(own)
    return names


def as_observations(results: pd.DataFrame, provenance: pd.DataFrame) -> pd.DataFrame:
    """Return each probe's jobs, day by day. A job that got no result at all is a failed one."""
    results = results.dropna(subset="start").fillna({"setting": ""})
    rows = pd.concat([counted(results), results[results["status"] == "failed"]])
    rate = rate_of(rows).where(rows["status"] != "failed")
    # Some tools give only the rate.
    seconds = rows["seconds"].astype(float).where(lambda s: s > 0, 1).where(rate > 0)
    start = epoch_seconds(rows["start"])
    rows = rows.assign(start=start, day=start // DAY_S, seconds=seconds, moved=rate * seconds)
    jobs = rows.groupby([*_SERIES, "job", "day"], as_index=False).agg(
        start=("start", "min"),
        **{name: (name, "sum") for name in ("seconds", "moved")},
        has_bytes=("bytes_per_s", "count"),
    )
    series = jobs.groupby(_SERIES, as_index=False).agg(
        first=("start", "min"), days=("day", "nunique"), moves_data=("has_bytes", "any")
    )
    series = series.sort_values(["first", *_SERIES])
    series = series.assign(probe=_names(series))[series["days"] >= _FEWEST_DAYS]
    jobs = jobs.merge(series, on=_SERIES).sort_values(["start", "probe"], ignore_index=True)
    rate = jobs["moved"] / jobs["seconds"].where(jobs["seconds"] > 0)
    jobs = jobs[["system", "probe", "start", "job"]].assign(
        bytes_per_s=rate.where(jobs["moves_data"]),
        ops_per_s=rate.mask(jobs["moves_data"]),
        status=rate.notna().map({True: "ok", False: "failed"}),
    )
    return with_all_columns(jobs.astype({"job": "str"}).join(facts_by_job(provenance), on="job"))
