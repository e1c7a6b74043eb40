"""Bandwidth against the density of a job's nodes, and whether load could pose as that.

A busy machine is slow, and it also scatters its jobs. A client that writes alone meets its job's
load but none of its placement, so it serves as a control.
"""

import math

import numpy as np
import pandas as pd

from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.selection import LAYOUT, counted_writes
from burstlab.results.catalog import columns_of
from burstlab.stats import contrasts, grouping, intervals
from burstlab.stats.intervals import BANDWIDTH, MIN_JOBS

MEASURES = {"aggregate": BANDWIDTH, "median pair": "median_pair_bytes_per_s"}
UNITS = {"distance": "hops apart on average", "routers": "routers"}
BUSY, DRIFT = "busy days", "drift"
_SMALLEST_CONTROL = 1 / 4
"""Of the wide writes' burst. Smaller ones are mostly fixed cost, and may not feel the load."""


def lone_writes(instances: pd.DataFrame) -> pd.DataFrame:
    """The writes of one client, each with its log bandwidth against its equivalents'."""
    rows = counted_writes(instances)
    rows = rows[(rows["clients"] == 1) & ~rows["cached"].astype(bool) & (rows[BANDWIDTH] > 0)]
    logs = np.log(rows[BANDWIDTH].astype(float))
    alike = logs.groupby([rows[column] for column in (*EQUIVALENT, *LAYOUT)], dropna=False)
    return rows.assign(load=logs - alike.transform("median"))[alike.transform("size") >= MIN_JOBS]


def _slope(cells: pd.DataFrame, logs: pd.Series) -> tuple[float, float, int, int]:
    """The slope on the cells' `density`, with its error, degrees of freedom and jobs."""
    cells = cells[logs.notna()]
    places = cells.groupby("set")["density"].first()
    if len(places) < MIN_JOBS or places.nunique() < 2:
        return math.nan, math.nan, 1, 0
    cluster, stratum = (pd.factorize(cells[name])[0] for name in ("set", "alike"))
    x, weights = cells["density"].to_numpy(float), 1 / grouping.sizes(cluster)
    # Where nearly all sets are alike, the slope rests on the few that are not.
    spread = (places - places.mean()) ** 2
    dof = min(round(2 * spread.sum() ** 2 / (spread**2).sum()), len(places) - 2)
    value, error = contrasts.slope(logs.dropna().to_numpy(float), x, weights, cluster, stratum)
    return value, error, dof, cells["job"].nunique()


def _test(cells: pd.DataFrame, column: str, drifts: bool) -> contrasts.Test:
    """The slope of one measure: against the lone writes where load is a suspect, if there are any.

    Without a drift, load can only make scattered jobs look slow, and never dense ones.
    """
    logs = np.log(cells[column].astype(float))
    raw, lone = _slope(cells, logs), _slope(cells, cells["load"])
    scattered_slower = any(intervals.from_logs(*slope, 1).low > 1 for slope in (raw, lone))
    names = {"raw_ratio": math.exp(raw[0]), "lone_ratio": math.exp(lone[0])}
    suspect = DRIFT if drifts else BUSY if scattered_slower else ""
    controlled = _slope(cells, logs - cells["load"]) if suspect else raw
    if not suspect or math.isnan(controlled[0]):
        return {**names, "controlled": False, "confounded_with": suspect}, raw
    # Lone writes may feel the load less, so what is left of an effect that they share is no proof.
    shared = lone[0] * raw[0] > raw[0] ** 2 / 3 and controlled[0] * raw[0] > 0
    return {**names, "controlled": True, "confounded_with": suspect if shared else ""}, controlled


def density_effects(samples: pd.DataFrame, lone: pd.DataFrame) -> pd.DataFrame:
    """The bandwidth of the densest third of sets over that of the sparsest, from a straight line
    through all. There is a row for each burst size, measure of density and of bandwidth."""
    tests: list[contrasts.Test] = []
    for burst, rows in samples.groupby("burst_bytes"):
        alike = rows.groupby(["experiment", "setting", *LAYOUT], dropna=False).ngroup()
        # Sorted, since pandas takes the least of texts one group at a time.
        by_job = rows.assign(alike=alike).sort_values("start").groupby(["set", "alike", "job"])
        cells = by_job[[*MEASURES.values(), *UNITS]].median().assign(start=by_job["start"].first())
        large = lone[lone["burst_bytes"] >= _SMALLEST_CONTROL * burst]
        cells = cells.reset_index().join(large.groupby("job")["load"].median(), on="job")
        for by in UNITS:
            known = cells.dropna(subset=[by, *MEASURES.values()])
            places = known.groupby("set")[by].first().sort_values()
            third = math.ceil(len(places) / 3)
            dense, sparse = places.iloc[:third].mean(), places.iloc[len(places) - third :].mean()
            if len(places) < MIN_JOBS or not sparse > 1.02 * dense:
                continue
            with_time = abs(known[by].rank().corr(known["start"].rank()))
            drifts = with_time > min(0.7, 3 / math.sqrt(len(places)))
            known = known.assign(density=known[by] / (dense - sparse))
            names = {"burst_bytes": burst, "by": by, "dense": dense, "sparse": sparse}
            names |= {"sets": len(places), "drifts": drifts}
            for of, column in MEASURES.items():
                own, slope = _test(known, column, drifts)
                tests.append(({**names, **own, "of": of}, slope))
    return contrasts.ratio_table(tests, columns_of("locality"))
