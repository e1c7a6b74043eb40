"""Workloads' results, our own and other tools', in the shape in which bursts are compared."""

import numpy as np
import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.bursts.workloads import TARGET, Workloads
from burstlab.formats.setting_names import parts_of
from burstlab.results.workload_results import METADATA_OPERATIONS
from burstlab.stats import workload_rates
from burstlab.stats.intervals import BANDWIDTH
from burstlab.topics.compare.comparison import BYTES, OPERATIONS
from burstlab.topics.compare.visits import CELL, LEVELS, Visits

UNDATED = 0.0
"""The start of a result whose tool gave none."""
_IN_THE_SETTING = {
    **dict.fromkeys(("burst_bytes", "stripe_count", "stripe_bytes", "transfer_bytes"), 0),
    **dict.fromkeys(("shared", "direct", "default_layout", "shared_hosts", "shared_device"), False),
    **{"pool": "", "interface": "posix", "backend": ""},
}
"""What a burst has columns for. A workload's setting names all of it."""
_LIKE = ["system", "experiment", "direction", "setting", "cached", "clients", "writers", "unit"]


def _counted(results: pd.DataFrame) -> pd.DataFrame:
    """The results that count, with `_LIKE`. Cached ones stay: the other side may have no others."""
    kinds = results.groupby(results["cached"].astype(bool))
    rows = pd.concat(workload_rates.counted(own) for _, own in kinds)
    of_data = rows["bytes_per_s"].notna() & ~rows["operation"].isin(METADATA_OPERATIONS)
    tool = (rows["source"] + " ").mask(rows["source"] == "burstlab", "")
    rows = rows.assign(
        experiment=tool + rows["workload"],
        direction=rows["operation"],
        clients=rows["nodes"].astype(float).fillna(0).astype(int),
        writers=rows["processes"].astype(float).fillna(0).astype(int),
        unit=np.where(of_data, BYTES, OPERATIONS),
        rate=rows["bytes_per_s"].where(of_data, rows["ops_per_s"]).astype(float),
        start=epoch_seconds(rows["start"]),
    )
    return rows[rows["rate"] > 0]


def as_instances(results: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each job and setting of a table with `RESULT_COLUMNS`."""
    if results.empty:
        return pd.DataFrame()
    jobs = []
    for like, rows in _counted(results).groupby(_LIKE):
        columns = {BANDWIDTH: np.exp(workload_rates.by_job(rows, "rate"))}
        columns["start"] = rows.groupby("job")["start"].min()
        jobs.append(pd.DataFrame(columns).assign(**dict(zip(_LIKE, like, strict=True))))
    if not jobs:
        return pd.DataFrame()
    table = pd.concat(jobs).reset_index(names="job")
    # Without times, nothing shows that they were more than one sitting.
    first = table.groupby("experiment")["start"].transform("min")
    return table.assign(start=table["start"].fillna(first).fillna(UNDATED), **_IN_THE_SETTING)


def as_visits(workloads: Workloads) -> Visits:
    """Return what each target gave to the processes that had their files on it alone."""
    visits = workloads.visits[workloads.visits["kind"] == TARGET]
    if visits.empty:
        return Visits()
    phases = _counted(workloads.results)
    phases = phases[
        (phases["unit"] == BYTES) & ~(phases["cached"] & (phases["direction"] != "read"))
    ]
    phases = phases.assign(call_bytes=phases["rate"] / phases["ops_per_s"], emulated=False)
    phases = phases.drop(columns=["ops_per_s", "writers", "processes"]).assign(**_IN_THE_SETTING)
    rows = visits.rename(columns={"processes": "writers", "name": "target"})
    rows = rows.join(phases, on="phase", how="inner")
    if rows.empty:
        return Visits()
    rows = rows.assign(
        cell=rows.groupby(CELL).ngroup(),
        level=np.log(rows["ops_per_s"] * rows["call_bytes"]),
        start=rows.groupby("job")["start"].transform("min"),
        pool=rows["setting"].map(lambda setting: parts_of(setting).get("pool", "")),
    )
    levels = rows.groupby(["cell", "job", "start", "target"], as_index=False)["level"].median()
    latest = workloads.targets.groupby("name").last()
    why = "it was unusable in the latest run: " + latest["unusable"]
    targets = pd.DataFrame(
        {"server": latest["server"], "out": why.mask(latest["unusable"] == "", "")}
    )
    targets = targets.join(rows.groupby("target")["pool"].max().rename("class"), how="outer")
    cells = rows.groupby("cell")[CELL].first()
    return Visits(cells, levels.assign(node=-1)[LEVELS], targets.fillna(""))
