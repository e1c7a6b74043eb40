"""The observations that are in no median of a review, and why."""

from collections.abc import Iterator

import pandas as pd

from burstlab.design.study import Study
from burstlab.results.notebook import Notebook
from burstlab.review.period import Period
from burstlab.review.series import Tables
from burstlab.topics.history.kept import kept_files
from burstlab.topics.history.observations import own_observations, sort_out, with_own
from burstlab.topics.history.settings import Year
from burstlab.topics.history.store import read_kept

COLUMNS = ["system", "period", "setting", "why", "rows"]
_Row = tuple[str, str, str, str, int]


def _by_filters(study: Study, table: Tables, period: Period) -> Iterator[_Row]:
    """The analysis counts these only for the whole study, so they are sorted out again."""
    settings = study.config.analysis.section(Year).rows
    if not table("observation_filters")["setting"].isin(reasons := settings.reasons()).any():
        return
    kept = read_kept(study.folder, kept_files(study.folder, study.imports), study.joined_names)
    rows = with_own(kept.rows, own_observations(study.folder))
    for name, own in period.both.items():
        for system, inside in rows[rows["start"].between(*own.span, "left")].groupby("system"):
            for key, count in sort_out(inside, settings, [], Notebook())[1].items():
                if key in reasons:
                    yield system, name, f"analysis.year.rows.{key}", reasons[key], count


def left_out_table(
    study: Study, table: Tables, period: Period, results: pd.DataFrame
) -> pd.DataFrame:
    """Count each row once, for the first setting that leaves it out."""
    noted = results[results["noted"]].groupby(["system", "period"]).size()
    rows = [*_by_filters(study, table, period)]
    for (system, name), count in noted.items():
        rows.append((system, name, "notes", "were of a note's days", count))
    return pd.DataFrame(rows, columns=COLUMNS)
