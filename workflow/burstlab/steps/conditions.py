"""Flag the runs that shifted midway or overlapped another probe."""

from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.analysis.conditions import flag_runs
from burstlab.ledger.inventory import Inventory
from burstlab.steps.summary import read_summary
from burstlab.store.pairs import read_frame
from burstlab.store.summary import keep_summary
from burstlab.store.tables import write_table
from burstlab.store.times import iso_times


def run(**conditions: Any) -> None:
    spans = [vars(attempt) for attempt in Inventory.load(Path.cwd()).attempts]
    everything = pd.DataFrame(spans, columns=["job", "system", "start", "end"])
    summary = read_summary()
    keep_summary(summary)
    runs = flag_runs(summary, read_frame("attempts"), everything, **conditions)
    write_table("runs", runs.assign(start=iso_times(runs["start"]), end=iso_times(runs["end"])))
