"""All of a history, the period of it that is shown, and the series that have stopped."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.units import DAY_S
from burstlab.results.notebook import Notebook

BY_NOTE = "note"
"""In `left_out` of other_observations.csv. The other rows there are outside the period."""
SILENT_S = 14 * DAY_S
_USUAL_STEPS = 3
"""A monthly probe has not stopped after two weeks."""


@dataclass(frozen=True)
class Period:
    """In epoch seconds. `before` is no longer inside it."""

    since: float = -math.inf
    before: float = math.inf

    @classmethod
    def of(cls, since: date | str | None, before: date | str | None) -> "Period":
        days = {"since": since, "before": before}
        return cls(**{k: pd.Timestamp(day, tz="UTC").timestamp() for k, day in days.items() if day})

    def meets(self, start: Any, end: Any) -> Any:
        return (end >= self.since) & (start < self.before)


def whole_history(observations: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Join observations.csv and other_observations.csv. `noted` marks what a note leaves out."""
    if others.empty:
        return observations.assign(noted=False)
    others = others.drop(columns="left_out").assign(noted=others["left_out"] == BY_NOTE)
    parts = [observations.assign(noted=False), others] if len(observations) else [others]
    return pd.concat(parts).sort_values(["start", "system", "probe"], ignore_index=True)


def have_stopped(rows: pd.DataFrame, by: list[str], notebook: Notebook) -> set[tuple[str, ...]]:
    """Return the groups, `system` first, that the rest of the history has long gone on without.

    A probe that fails has not stopped, and days that a note leaves out do not count. The clock is
    the latest row's, so that the same data always give the same answer.
    """
    latest, stopped = rows["start"].max(), set()
    for key, starts in rows[rows["status"] != "missed"].groupby(by)["start"]:
        steps = np.diff(np.unique(starts // DAY_S)) * DAY_S
        patience_s = max(SILENT_S, _USUAL_STEPS * np.median(steps) if len(steps) else 0)
        if notebook.counted_s(key[0], starts.max(), latest) > patience_s:
            stopped.add(key)
    return stopped
