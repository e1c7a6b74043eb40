"""The workloads' rows, as the report shows them."""

from typing import Any

import pandas as pd

from burstlab.formats.setting_names import common_name, short_names
from burstlab.pages.render import records


def describe(tables: dict[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """Return each workload with what all its settings share, and its rows with what they do not."""
    described = []
    for name, rows in tables["workloads"].fillna({"setting": ""}).groupby("workload", sort=False):
        short = short_names(rows["setting"].unique())
        common = common_name(short)
        own = records(rows.assign(short=rows["setting"].map(short)))
        described.append({"name": name, "common": common, "source": own[0]["source"], "rows": own})
    return described
