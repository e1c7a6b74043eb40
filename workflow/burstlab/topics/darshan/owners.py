"""Whose each log is, and how many nodes it had. A log itself gives neither project nor nodes."""

import numpy as np
import pandas as pd

from burstlab.base.units import DAY_S
from burstlab.topics.darshan.scheduled import ZONE_STEP_S

_SLACK_S, _CLOCKS_APART_S = DAY_S, 60
_OFFSETS_S = np.arange(-14 * 3600, 12 * 3600 + 1, ZONE_STEP_S)
"""What may have to be added to a local time that was read as UTC."""


def _offset_s(late: pd.Series, seconds: pd.Series) -> float:
    """Return the offset that puts the most logs within a run of their job. Of equals, it is none,
    or else the one with which the logs begin soonest after their runs."""
    low = np.sort((late - seconds).to_numpy()) - _CLOCKS_APART_S
    high = np.sort(late.to_numpy()) + _CLOCKS_APART_S
    within = low.searchsorted(_OFFSETS_S, "right") - high.searchsorted(_OFFSETS_S)
    best = _OFFSETS_S[within == within.max()]
    return 0.0 if 0 in best else float(best[-1])


def matches(logs: pd.DataFrame, sacct: pd.DataFrame) -> pd.Series:
    """Return each log's row of `sacct`, or -1. Job ids come round again, so dates count."""
    jobs = sacct[sacct["step"] == ""].reset_index(names="sacct_row")
    own = logs[["job", "start"]].astype({"job": "str"}).reset_index(names="log_row")
    pairs = own.merge(jobs, on="job", suffixes=("", "_of_job"))
    late = pairs["start"] - pairs["start_of_job"]
    seconds = pairs["seconds"].fillna(30 * DAY_S)
    # sacct prints local time, and a requeued job's runs may be only hours apart.
    for rows in pairs[~pairs["zoned"] & late.notna()].groupby("file").groups.values():
        late[rows] -= _offset_s(late[rows], seconds[rows])
    away = np.maximum(-late, late - seconds).clip(lower=0)
    pairs = pairs.assign(away=away)[~(away > _SLACK_S)].sort_values("away", kind="stable")
    nearest = pairs.drop_duplicates("log_row").set_index("log_row")["sacct_row"]
    return nearest.reindex(logs.index, fill_value=-1)


def _of_job(logs: pd.DataFrame, sacct: pd.DataFrame) -> pd.DataFrame:
    return sacct.reindex(matches(logs, sacct)).set_axis(logs.index)


def _mapped(names: pd.Series, mapped: pd.DataFrame, by: str, column: str) -> pd.Series:
    values = mapped[mapped["by"] == by].set_index("name")[column]
    return values.reindex(names.to_numpy(object)).set_axis(names.index)


def node_counts(
    logs: pd.DataFrame, sacct: pd.DataFrame, mapped: pd.DataFrame, processes_per_node: int | None
) -> pd.DataFrame:
    """Return  `nodes`, and `nodes_from`: the first source that has them."""
    job = _of_job(logs, sacct)
    steps = sacct[sacct["step"] != ""].groupby(["job", "tasks"])["nodes"].agg(["min", "max"])
    of_step = steps["min"].where(steps["min"] == steps["max"])
    own = pd.MultiIndex.from_arrays([job["job"], logs["nprocs"].astype(float)])
    sources = {
        "map": _mapped(logs["job"], mapped, "job", "nodes"),
        # One allocation may run several programs side by side.
        "sacct": of_step.reindex(own).set_axis(logs.index).fillna(job["nodes"]),
        "config": np.ceil(logs["nprocs"] / (processes_per_node or np.nan)),
        "one process": logs["nprocs"].where(logs["nprocs"] == 1),
    }
    table = pd.DataFrame({"nodes": np.nan, "nodes_from": ""}, logs.index)
    for name, counts in sources.items():
        new = table["nodes"].isna() & (counts > 0)
        table.loc[new, "nodes"] = np.minimum(counts, logs["nprocs"])[new].astype(float)
        table.loc[new, "nodes_from"] = name
    return table


def numbered(names: pd.Series, kind: str) -> pd.Series:
    """Number names by first appearance, so that a later import changes no number."""
    numbers = {name: f"{kind}-{n}" for n, name in enumerate(names.dropna().unique(), 1)}
    return names.map(numbers).astype("str")


def owners(
    logs: pd.DataFrame, sacct: pd.DataFrame, mapped: pd.DataFrame, group_by: str, anonymise: bool
) -> pd.DataFrame:
    """Return each log's  `user`, `executable`, `project` and `project_from`."""
    job = _of_job(logs, sacct)
    known = job["user"].fillna(logs["user"].astype("str"))
    # Logs are kept in the order in which their parsing ended, which must decide nothing.
    earliest_first = known.loc[logs.sort_values(["start", "job"]).index]
    user = earliest_first.groupby(logs["uid"]).transform("first").loc[logs.index]
    user = user.fillna(logs["uid"])
    executable = logs["executable"].replace("", "unknown")
    keys = [("job", logs["job"]), ("user", user), ("user", logs["uid"]), ("executable", executable)]
    given = [("map", _mapped(names, mapped, by, "project")) for by, names in keys]
    given.append(("sacct", job["project"]))
    if anonymise:
        aliases = dict(zip(user, numbered(logs["uid"], "user"), strict=True))
        # Some sites give each user an account of the same name.
        aliases = dict.fromkeys(sacct["user"].dropna(), "another user") | aliases
        given = [(name, projects.replace(aliases)) for name, projects in given]
        user, executable = numbered(logs["uid"], "user"), numbered(executable, "program")
    stand_in = user if group_by == "user" else executable
    word = "user" if group_by == "user" else "program"
    labelled = stand_in.where(stand_in.str.startswith(f"{word}-"), f"{word} " + stand_in)
    table = pd.DataFrame(
        {"user": user, "executable": executable, "project": labelled, "project_from": group_by}
    )
    for name, projects in reversed(given):
        table.loc[projects.notna(), "project_from"] = name
        table["project"] = projects.fillna(table["project"])
    return table


def without_user_accounts(sacct: pd.DataFrame, logs: pd.DataFrame) -> pd.DataFrame:
    """Return `sacct` with numbers for the accounts that bear a user's name."""
    personal = sacct["project"].isin({*sacct["user"].dropna(), *logs["user"].dropna()})
    hidden = numbered(sacct["project"].where(personal), "account")
    return sacct.assign(project=hidden.fillna(sacct["project"]))


def coverage(jobs: pd.DataFrame, sacct: pd.DataFrame) -> pd.DataFrame:
    """Return the share of the scheduler's jobs and core-hours that have a log (table II). `jobs`
    has the column `sacct_row`. The first row, without a project, is for all."""
    listed = sacct[sacct["step"] == ""]
    logged = jobs[jobs["sacct_row"] >= 0].groupby("sacct_row")["project"].first()
    hours, has_log = listed["cores"] * listed["seconds"] / 3600, listed.index.isin(logged.index)
    # Where a map renames accounts, a job without a log goes where its account's logs went.
    own = logged.reindex(listed.index)
    by_account = own.groupby(listed["project"])
    renamed = by_account.first()[by_account.nunique() == 1]
    project = own.fillna(listed["project"].map(renamed)).fillna(listed["project"])
    rows = pd.DataFrame({"project": project, "scheduler_jobs": 1}).assign(
        jobs_with_logs=has_log.astype(int), core_hours=hours, core_hours_with_logs=hours * has_log
    )
    whole = rows.assign(project="").groupby("project").sum(min_count=1)
    # Without accounts, there is no telling whose the jobs without a log were.
    parts = rows[listed["project"].notna()].groupby("project").sum(min_count=1)
    table = pd.concat([whole, parts.sort_values("core_hours", ascending=False)]).reset_index()
    return table.assign(
        job_coverage=table["jobs_with_logs"] / table["scheduler_jobs"],
        core_hour_coverage=table["core_hours_with_logs"] / table["core_hours"],
    )


def _shares_side_by_side(logs: pd.DataFrame, job_nodes: pd.Series) -> pd.Series:
    """Return each log's share of its nodes, among the logs of its job that overlap in time.

    Where `job_nodes` does not say what the job had, they are taken to fill as few as they can.
    """
    own = logs[["job", "uid", "start", "run_s", "nodes", "nprocs"]].assign(had=job_nodes)
    own = own[logs["copy_of"].isna() & (own["run_s"] > 0) & own["nodes"].notna()]
    if own.empty:
        return pd.Series(np.nan, logs.index)
    own = own.assign(end=own["start"] + own["run_s"], job=own.groupby(["job", "uid"]).ngroup())
    own = own.sort_values(["job", "start"])
    busy_until = own.groupby("job")["end"].cummax().groupby(own["job"]).shift()
    own = own.assign(claimed=own["nodes"] * own["run_s"], filled=logs["filled"] * own["run_s"])
    together = own.groupby((~(own["start"] < busy_until)).cumsum())
    span_s = together["end"].transform("max") - together["start"].transform("min")
    fewest = np.ceil((together["filled"].transform("sum") / span_s).round(3))
    nodes = np.maximum(
        together["had"].transform("max").fillna(fewest), together["nodes"].transform("max")
    )
    shares = (nodes * span_s / together["claimed"].transform("sum")).where(
        together["job"].transform("size") > 1
    )
    return shares.reindex(logs.index)


def node_shares(
    logs: pd.DataFrame, sacct: pd.DataFrame, mapped: pd.DataFrame, processes_per_node: int | None
) -> pd.Series:
    """Return the part of its nodes that is a log's own: the programs of a task farm share theirs,
    and together cannot have used more than their job had. `logs` has `nodes` and `sacct_row`."""
    job = _of_job(logs, sacct)
    filled = logs["nprocs"] / (processes_per_node or np.inf)
    had = _mapped(logs["job"], mapped, "job", "nodes").fillna(job["nodes"])
    at_once = _shares_side_by_side(logs.assign(filled=filled), had)
    claimed = (logs["nodes"] * logs["run_s"]).where(logs["copy_of"].isna())
    by_job = claimed.groupby(logs["sacct_row"])
    shares = (job["nodes"] * job["seconds"] / by_job.transform("sum")).astype(float)
    shares = shares.where((by_job.transform("count") > 1) & (shares > 0))
    return np.fmin(shares, at_once).clip(upper=1).fillna(1)
