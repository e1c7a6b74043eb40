"""What the report says about the notes."""

from typing import Any

import pandas as pd

from burstlab.pages.render import records
from burstlab.results.marks import COUNTS, amounts


def describe(tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    observations = tables["noted_observations"].groupby("note")["left_out"].sum()
    notes = tables["notes"].rename(columns=COUNTS)
    notes["observation"] = notes["note"].map(observations).fillna(0)
    counts = notes[[*COUNTS.values(), "observation"]]
    notes["left_out"] = [amounts(row) for row in counts.to_dict("records")]
    kinds = ("instances", "observations", "other_observations", "workload_results", "triages")
    left = {name: tables[name] for name in kinds if name in tables}
    left["other_observations"] = left["other_observations"].query("left_out != 'note'")
    return {
        "notes": records(notes),
        "left_out": amounts(counts.sum().to_dict()),
        "nothing_is_left": all(rows.empty for rows in left.values()),
    }
