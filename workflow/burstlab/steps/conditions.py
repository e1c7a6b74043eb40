"""Flag the runs that shifted midway or overlapped another probe."""

from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.times import iso_times
from burstlab.bursts.conditions import flag_runs
from burstlab.bursts.pairs import read_frame
from burstlab.bursts.summary_file import keep_summary
from burstlab.ledger.inventory import Inventory
from burstlab.results.tables import write_table
from burstlab.steps.summary import read_summary


def run(**conditions: Any) -> None:
    spans = [vars(attempt) for attempt in Inventory.load(Path.cwd()).attempts]
    everything = pd.DataFrame(spans, columns=["job", "system", "start", "end"])
    summary = read_summary()
    keep_summary(summary)
    runs = flag_runs(summary, read_frame("attempts"), everything, **conditions)
    write_table("runs", runs.assign(start=iso_times(runs["start"]), end=iso_times(runs["end"])))
