"""The scheduler's jobs from all imports, each run once."""

import pandas as pd

ZONE_STEP_S = 900
"""All zones' offsets are multiples of this."""
_ZONES_APART_S = 26 * 3600
_RUN = ["job", "step", "start"]


def _merged(rows: pd.DataFrame) -> pd.DataFrame:
    """A later import's cells win, as for a job that was still running."""
    return rows.groupby(_RUN, dropna=False, sort=False).last().reset_index()


def _by_raw_id(rows: pd.DataFrame) -> pd.DataFrame:
    """Give a part of an array or of a heterogeneous job its own id, if any import has that."""
    named = rows.dropna(subset="alias").drop_duplicates("alias", keep="last")
    raw = rows["job"].map(named.set_index("alias")["job"]).astype("str")
    alias = rows["alias"].fillna(rows["job"].where(rows["job"].str.contains("+", regex=False)))
    return rows.assign(job=raw.fillna(rows["job"]), alias=alias)


def _in_one_zone(rows: pd.DataFrame) -> pd.DataFrame:
    """Merge the rows. A run moves to the start that a later import in another zone has for it."""
    own = rows[rows["step"] == ""]
    agreeing = own.groupby(["file", own.groupby(_RUN)["file"].transform("last")]).size()
    rows = _merged(rows)
    jobs = rows.loc[rows["step"] == "", ["job", "start", "seconds", "file", "zoned"]]
    jobs = jobs[jobs.groupby("job")["file"].transform("nunique") > 1].reset_index(names="row")
    pairs = jobs.merge(jobs, on="job", suffixes=("", "_later"))
    pairs["apart"] = pairs["start_later"] - pairs["start"]
    pairs = pairs[
        (pairs["file"] < pairs["file_later"])
        & ~(pairs["zoned"] & pairs["zoned_later"])
        & (pairs["apart"] % ZONE_STEP_S == 0)
        & (pairs["apart"].abs() <= _ZONES_APART_S)
    ]
    # A job that was still running is told by the others that are as far apart.
    alike = ~((pairs["seconds"] - pairs["seconds_later"]).abs() > 0)
    votes = alike.groupby([pairs["file"], pairs["file_later"], pairs["apart"]]).transform("sum")
    files = pd.MultiIndex.from_frame(pairs[["file", "file_later"]])
    twins = pairs[votes > agreeing.reindex(files, fill_value=0).to_numpy()]
    twins = twins.sort_values("file_later").drop_duplicates("row", keep="last")
    if twins.empty:
        return rows
    rows.loc[twins["row"], "start"] = twins["start_later"].to_numpy()
    return _merged(rows.sort_values("file", kind="stable"))


def _with_parts_joined(rows: pd.DataFrame) -> pd.DataFrame:
    """Make one job of a heterogeneous job's parts, under the id that its programs log."""
    is_part = rows["alias"].str.contains("+", regex=False).fillna(False)
    if not is_part.any():
        return rows
    parts = rows[is_part].sort_values("start", kind="stable")
    ids = parts["alias"].str.partition("+")
    parts = parts.assign(job=ids[0], step=parts["step"].str.partition("+")[0])
    parts["attempt"] = parts.groupby(["alias", "step"]).cumcount()
    runs = parts.groupby(["job", "step", "attempt"])
    whole = runs.first().assign(seconds=runs["seconds"].max())
    whole[["nodes", "tasks", "cores"]] = runs[["nodes", "tasks", "cores"]].sum(min_count=1)
    # The parts of a step may also be programs of their own, each with a log.
    steps = parts[parts["step"] != ""]
    steps = steps.assign(step=steps["step"] + "+" + ids[2][steps.index])
    return pd.concat([rows[~is_part], whole.reset_index(), steps], ignore_index=True)[rows.columns]


def each_run_once(rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` are in the order of import, each with the number of its `file`."""
    rows = _by_raw_id(rows)
    rows["start"] = rows["start"].fillna(rows.groupby(["job", "step"])["start"].transform("last"))
    return _with_parts_joined(_in_one_zone(rows))
