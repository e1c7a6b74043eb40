"""Figures for the macro `plot`, as plotly.js reads them."""

from typing import Any

import pandas as pd

from burstlab.base.units import size_unit

_MOST_POINTS = 6_000
_MOST_IN_LEGEND = 16
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")


def _extremes(values: pd.Series, step: int) -> pd.Series:
    """Keep the lowest and the highest of every `step` values, so that no dip or peak is lost."""
    groups = values.groupby(pd.RangeIndex(len(values)) // step)
    return values.loc[sorted({*groups.idxmin(), *groups.idxmax()})]


def bandwidth_over_time(rows: pd.DataFrame, by: str, label: str) -> dict[str, Any]:
    """One series of `bytes_per_s` over `start` for each value of the column `by`."""
    rows = rows.dropna(subset="bytes_per_s").sort_values("start", ignore_index=True)
    unit_bytes, unit = size_unit(rows["bytes_per_s"].max())
    step = 1 if len(rows) <= _MOST_POINTS else -(-2 * len(rows) // _MOST_POINTS)
    traces = []
    for number, (name, own) in enumerate(rows.groupby(by)):
        rates = _extremes(own["bytes_per_s"], step) if step > 1 else own["bytes_per_s"]
        traces.append(
            {
                "name": str(name),
                "x": [start[:19] for start in own["start"].loc[rates.index]],
                "y": [float(f"{rate:.4g}") for rate in rates / unit_bytes],
                "mode": "markers",
                "marker": {"size": 5, "opacity": 0.75, "symbol": _SYMBOLS[number % len(_SYMBOLS)]},
                "hovertemplate": f"%{{x|%Y-%m-%d %H:%M:%S}}: %{{y}} {unit}/s",
            }
        )
    thinned = f"; the lowest and highest of every {step:,} results" if step > 1 else ""
    layout = {
        "xaxis": {"type": "date", "title": {"text": f"Time (UTC){thinned}"}},
        "yaxis": {"rangemode": "tozero", "title": {"text": f"{label} ({unit}/s)"}},
        "showlegend": len(traces) <= _MOST_IN_LEGEND,
    }
    if "system" in rows and len(rows):
        layout["meta"] = {"system": rows["system"].iloc[0]}
    return {"data": traces, "layout": layout}
