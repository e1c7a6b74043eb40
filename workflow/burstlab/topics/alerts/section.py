"""What the report says about the outages."""

from typing import Any

import pandas as pd

from burstlab.base.units import capitalised, format_duration
from burstlab.topics.alerts.wording import FAILS, WHOLE, State

_ORDER = [State.OPEN, State.UNSEEN, State.OVER]


def _outage(rows: pd.DataFrame) -> dict[str, Any]:
    own = rows[~rows["side_effect"]]
    main = own[own["kind"] == WHOLE] if (own["kind"] == WHOLE).any() else own
    seen = pd.Timestamp(own["last_seen"].max()) - pd.Timestamp(own["start"].min())
    summary = rows["summary"].dropna().iloc[0]
    return {
        "state": min(own["state"], key=_ORDER.index),
        "start": own["start"].min(),
        "span": format_duration(seen.total_seconds()) if seen else "one result",
        "names": list(dict.fromkeys(zip(main["kind"], main["name"], strict=True))),
        "failed": (main["problem"] == FAILS).any() or main["ratio"].isna().all(),
        "ratio": main["ratio"].min(),
        "summary": summary if (own["kind"] == WHOLE).any() else capitalised(summary),
    }


def describe(tables: dict[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """Return the outages that last, and then the others, each the latest first."""
    outages = [_outage(rows) for _, rows in tables["outages"].groupby("outage")]
    outages.reverse()
    return sorted(outages, key=lambda outage: outage["state"] != State.OPEN)
