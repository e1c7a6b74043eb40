"""What parts.js shows of each part, as one document."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.units import MIB
from burstlab.report.parts import URGENCY, Parts, Row

_PART = ["kind", "name"]


def _series(rows: pd.DataFrame) -> pd.Series:
    """Return such as `writes under load`."""
    return rows["direction"] + np.where(rows["loaded"].astype(bool), "s under load", "s")


def _whole(numbers: pd.Series) -> pd.Series:
    return numbers.round().astype("int64")


def _columns_by(rows: pd.DataFrame, keys: list[str]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield each group's other columns as lists. A frame for each would take seconds."""
    columns = {name: column.to_numpy() for name, column in rows.items() if name not in keys}
    for key, places in rows.groupby(keys, sort=False).indices.items():
        yield key, {name: column[places].tolist() for name, column in columns.items()}


def evidence_of(parts: Parts, tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    """Effects are whole percentages, and times are places in `times`."""
    described: dict[tuple[str, str], Row] = {key: dict(vars(part)) for key, part in parts.items()}
    for part in described.values():
        part["history"] = {}
        for name in ("write", "read", "fullness"):
            part[name] = None if part[name] is None else round(100 * part[name], 1)
    history, pairings, times = tables["part_history"], tables["pairings"], []
    if len(history):
        place, times = pd.factorize(history["start"], sort=True)
        points = history[_PART].assign(
            series=_series(history),
            at=place,
            effect=_whole(100 * history["effect"]),
            mib_per_s=(history["bytes_per_s"] / MIB).round(1),
            jobs=history["jobs"],
        )
        for (kind, name, series), own in _columns_by(points, [*_PART, "series"]):
            if parts[kind, name].severity not in URGENCY[:2]:
                del own["mib_per_s"]  # For every part, they would double the document.
            own["jobs"], own["at"] = max(own["jobs"]), np.diff(own["at"], prepend=0).tolist()
            described[kind, name]["history"][series] = own
    if len(pairings):
        met = pairings[[*_PART, "partner", "pairs", "partners", "low_partners"]]
        met = met.assign(series=_series(pairings), effect=_whole(100 * pairings["effect"]))
        for key, own in _columns_by(met, _PART):
            same = {name: own[name][0] for name in ("series", "partners", "low_partners")}
            described[key]["pairings"] = own | same
    return {"times": [time[:19] for time in times], "parts": list(described.values())}
