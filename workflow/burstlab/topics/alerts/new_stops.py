"""Which series have newly stopped."""

from collections.abc import Sequence

import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.base.units import format_date, some_of
from burstlab.bursts.selection import as_asked
from burstlab.topics.alerts.kept import Alert
from burstlab.topics.alerts.new_alerts import NewAndKnown

STOPPED = "stopped"
_FEWEST_DAYS = 3
"""A benchmark that was tried once or twice was never expected to go on."""


def _stopped_series(histories: pd.DataFrame) -> pd.DataFrame:
    """Return those rows of histories.csv. A daily read that is no longer cached has not stopped."""
    rows = histories.assign(asked=as_asked(histories["probe"]))
    goes_on = (~rows["stopped"].eq(True)).groupby([rows["system"], rows["asked"]]).transform("any")
    return rows[~goes_on.astype(bool)]


def stopped_names(histories: pd.DataFrame) -> set[tuple[str, str]]:
    """Return them as outages.csv names them, where a whole file system has its own name."""
    rows = _stopped_series(histories)
    whole = set(rows["system"]) - set(histories["system"].drop(rows.index))
    names = {(row.system, name) for row in rows.itertuples() for name in (row.probe, row.asked)}
    return names | {(system, system) for system in whole}


def new_stops(histories: pd.DataFrame, told: Sequence[Alert]) -> NewAndKnown:
    """Return a line for each file system, and a record for each series until it resumes."""
    rows = _stopped_series(histories)
    rows = rows[rows["days_in_all"] >= _FEWEST_DAYS]
    rows = rows.assign(last=epoch_seconds(rows["last_result"].fillna(rows["end"])))
    earlier = {(alert.system, alert.name) for alert in told if alert.problem == STOPPED}
    new, known = [], []
    for system, own in rows.groupby("system"):
        records = [
            Alert(problem=STOPPED, system=system, kind="probe", name=name, text="", seen_until=last)
            for name, last in zip(own["probe"], own["last"], strict=True)
        ]
        known += records
        if not (untold := [alert for alert in records if (system, alert.name) not in earlier]):
            continue
        day = format_date(max(alert.seen_until or 0 for alert in untold))
        text = (
            f"there is no result of {some_of([alert.name for alert in untold])} on {system} after "
            f"{day}, while the rest of the history goes on."
        )
        if len(own) == (histories["system"] == system).sum() < len(histories):
            text += " If the file system has a new name, join the two under `same_system`."
        new.append(untold[0].model_copy(update={"text": text}))
    return new, known
