"""The outages that last, for a look by hand. Plain `status` calls this, so it needs no pandas."""

import csv
from pathlib import Path

from burstlab.results.catalog import table_in


def lasting_outages(study: Path) -> list[str]:
    """Return each in words, as of the latest analysis."""
    try:
        with table_in(study, "outages").open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        own = (row for row in rows if row["side_effect"] != "True")
        lasting = {row["outage"] for row in own if row["state"] == "open"}
        return [row["summary"] for row in rows if row["summary"] and row["outage"] in lasting]
    except (FileNotFoundError, KeyError, ValueError, csv.Error):
        return []
