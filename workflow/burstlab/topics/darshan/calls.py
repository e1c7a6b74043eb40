"""Whom to call: jobs by user and program, ranked by the hours that a change could save."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from burstlab.base.units import percent
from burstlab.results.catalog import columns_of
from burstlab.topics.darshan.jobs import NODE, hours_unit, unit_of, widths
from burstlab.topics.darshan.mail import Call, mail, weightiest_first
from burstlab.topics.darshan.parts import Met, Saving, saving_of

MEASURED, BOUND = "probes within reach", "an upper bound from the log"
GUESSED = "guessed from other jobs"
_CALLER = ["user", "executable"]
_MOST_IDS = 1000
"""A spreadsheet's cell holds 32,767 characters, and an id has at most 20."""
_HOURS = {
    "saving": "seconds",
    "saving_measured": "measured_s",
    "saving_measured_low": "low_s",
    "saving_measured_high": "high_s",
    "io_hours": "in_io_s",
}


def _sized(jobs: pd.DataFrame) -> pd.DataFrame:
    """Return each log's `width` and `nodes_from`. Nobody drops off the list for want of nodes."""
    width = widths(jobs)
    if unit_of(jobs) != NODE:
        return pd.DataFrame({"width": width, "nodes_from": "unknown, so processes count"})
    known = jobs[jobs["nodes"].notna()]
    guess = np.ceil(jobs["nprocs"] * known["nodes"].sum() / known["nprocs"].sum())
    source = jobs["nodes_from"].where(width.notna(), GUESSED)
    return pd.DataFrame({"width": width.fillna(guess), "nodes_from": source})


def _logs(met: Met, jobs: pd.DataFrame) -> pd.DataFrame:
    """Return the logs that could save anything, with `_HOURS`."""
    savings = [saving_of(parts) for _, parts in met.values()]
    logs = pd.DataFrame(savings, list(met), list(Saving._fields), dtype=float)
    in_io_s = jobs["time_slowest_s"].clip(upper=jobs["run_s"])
    owned = jobs[[*_CALLER, "project", "job"]].assign(in_io_s=in_io_s, **_sized(jobs))
    logs = logs[logs["seconds"] > 0].join(owned)
    return logs.assign(**{name: logs[own] * logs["width"] / 3600 for name, own in _HOURS.items()})


def _rests_on(saving: float, measured: float) -> str:
    if measured < 0.005 * saving:
        return BOUND
    if measured >= 0.995 * saving:
        return MEASURED
    return f"{MEASURED} for {percent(measured / saving)}, and {BOUND} for the rest"


def _ids(ids: Sequence[str]) -> str:
    more = f";and {len(ids) - _MOST_IDS:,} more" if len(ids) > _MOST_IDS else ""
    return ";".join(ids[:_MOST_IDS]) + more


def _distinct_in_order(logs: pd.DataFrame, column: str) -> dict[int, list[str]]:
    values: dict[int, list[str]] = {}
    for call, value in logs[["call", column]].drop_duplicates().itertuples(index=False):
        values.setdefault(call, []).append(value)
    return values


def call_list(met: Met, jobs: pd.DataFrame, mounts: Mapping[str, str]) -> pd.DataFrame:
    """Return a row for each user and program. The advice names no mount point but `mounts`."""
    logs, unit = _logs(met, jobs), hours_unit(jobs)
    logs["call"] = logs.groupby(_CALLER).ngroup()
    logs["of_job"] = logs.groupby(["call", "job"])["saving"].transform("sum")
    # Logs are kept in the order in which their parsing ended, which must decide nothing.
    logs = logs.join(jobs["start"]).sort_values(
        ["of_job", "job", "saving", "start"], ascending=[False, True, False, True]
    )
    table = logs.drop_duplicates("call").reset_index(names="row").set_index("call")
    of_call = logs.groupby("call")
    table = table.assign(**of_call[list(_HOURS)].sum(), logs=of_call.size())
    table = table.sort_values("saving", ascending=False, kind="stable")
    ids, sources = (_distinct_in_order(logs, column) for column in ("job", "nodes_from"))
    rows = []
    for rank, call in enumerate(table.itertuples(), 1):
        job, parts = met[call.row]
        own, exact = ids[call.Index], {*sources[call.Index]} <= {"sacct", "map"}
        rough = unit.startswith(NODE) and not exact
        about = Call(
            call.executable, own, call.logs, call.saving, call.saving_measured, unit, rough
        )
        rows.append(
            call._asdict()
            | {
                "rank": rank,
                "unit": unit,
                "rests_on": _rests_on(call.saving, call.saving_measured),
                "harm": weightiest_first(parts)[0][0].harm,
                "jobs": len(own),
                "nodes_from": ";".join(sources[call.Index]),
                "job_ids": _ids(own),
                "advice": mail(about, job, parts, mounts),
            }
        )
    table = pd.DataFrame(rows, columns=columns_of("call_list"))
    measured = [name for name in _HOURS if "measured" in name]
    table[measured] = table[measured].where(table["saving_measured_high"] > 0).astype(float)
    return table
