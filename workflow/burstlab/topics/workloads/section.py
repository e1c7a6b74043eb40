"""The workloads' rows, as the report shows them."""

from typing import Any

import pandas as pd

from burstlab.formats.setting_names import parts_of, short_names
from burstlab.pages.render import records


def describe(tables: dict[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """Return each workload with what all its settings share, and its rows with what they do not."""
    described = []
    for name, rows in tables["workloads"].fillna({"setting": ""}).groupby("workload", sort=False):
        short = short_names(rows["setting"].unique())
        shared = set.intersection(*(set(parts_of(own).items()) for own in short))
        first = parts_of(rows["setting"].iloc[0]).items()
        common = ", ".join(f"{key}={value}" for key, value in first if (key, value) in shared)
        own = records(rows.assign(short=rows["setting"].map(short)))
        described.append({"name": name, "common": common, "source": own[0]["source"], "rows": own})
    return described
