"""Knowing a study's own observations in an export that is imported into it."""

import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.design.study import Study
from burstlab.ledger.scan import take_inventory
from burstlab.results.catalog import table_in
from burstlab.results.tables import read_table
from burstlab.topics.history.observations import own_observations, without_own

_JOB = ["system", "job"]


def _jobs(study: Study) -> pd.DataFrame:
    """Return when each attempt ran, and when each of other tools' results began."""
    attempts = take_inventory(study.folder).named(study.joined_names).attempts
    jobs = [(own.system, own.job, own.start, own.end) for own in attempts]
    if (path := table_in(study.folder, "tool_results")).exists():
        results = read_table(path, [*_JOB, "start"]).dropna()
        starts = epoch_seconds(results["start"])
        jobs += zip(results["system"], results["job"], starts, starts, strict=True)
    return pd.DataFrame(jobs, columns=[*_JOB, "first", "last"]).astype(dict.fromkeys(_JOB, "str"))


def of_others(rows: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Return the rows that are not of the study's runs, nor of other tools' results in it."""
    rows = without_own(rows, own_observations(study.folder))
    if not study.spans_left_out or "job" not in rows:
        return rows
    # What a note leaves out is in no table of observations, so it is known by its job.
    met = rows[[*_JOB, "start"]].reset_index(names="row").merge(_jobs(study))
    return rows.drop(met.loc[met["start"].between(met["first"] - 1, met["last"] + 1), "row"])
