"""Putting the latest triage's suspects among the others. It changes no verdict."""

import pandas as pd

from burstlab.base.units import DAY_S, format_time
from burstlab.topics.variation.problems import Problem
from burstlab.topics.variation.suspects import ACT


def with_triage(suspects: pd.DataFrame, triage: pd.DataFrame, last_job: float) -> pd.DataFrame:
    """What fails now heads the list, and what is slow now comes first among the leads. Once the
    study has measured on a later day, the triage no longer says how things are."""
    if triage.empty or (last_job > 0 and triage["last_seen"].max() < format_time(last_job - DAY_S)):
        return suspects
    failing, acting = triage["problem"] == Problem.FAILS, suspects["severity"] == ACT
    parts = triage[failing], suspects[acting], triage[~failing], suspects[~acting]
    table = pd.concat(parts).drop_duplicates(["kind", "name"])[suspects.columns]
    return table.assign(rank=range(1, len(table) + 1))
