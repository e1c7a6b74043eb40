"""What the figures of censuses share: a row of panels for each set of roots."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import counted
from burstlab.plotting.canvas import new_figure
from burstlab.plotting.names import shortened

MOST_CENSUSES = 4
BY = {"files": "By files", "bytes": "By bytes"}


def census_figure(
    question: str, censuses: pd.DataFrame, rows: pd.DataFrame, columns: int, **layout: Any
) -> tuple[Figure, Iterator[tuple[pd.DataFrame, list[Axes]]]]:
    """Return a figure, and the rows and panels of each census that has some of `rows`."""
    having = censuses[censuses["census"].isin(rows["census"])]
    shown = having.head(MOST_CENSUSES)
    parts = [
        f"{counted(int(row.files), 'file')} in {shortened(row.roots, 60)} on {row.start[:10]}."
        for row in shown.itertuples()
    ]
    if more := len(having) - len(shown):
        parts.append(f"The tables have {more} more.")
    footer = " ".join(parts)
    panels = columns * len(shown)
    figure, axes = new_figure(question, shown, panels, columns=columns, footer=footer, **layout)
    if len(shown) > 1:
        for first, roots in zip(axes[::columns], shown["roots"], strict=True):
            first.set_title(shortened(roots, 45), loc="left")
    own = (
        (rows[rows["census"] == name], axes[number * columns : (number + 1) * columns])
        for number, name in enumerate(shown["census"])
    )
    return figure, own


def cumulative(axes: Axes, amounts: pd.Series, **style: Any) -> None:
    """Draw the cumulative share of `amounts`, by their bins' upper ends: powers of two."""
    if whole := amounts.sum():
        lowest, highest = int(amounts.index.min()), int(amounts.index.max())
        ends = [float(1 << bits) for bits in range(lowest.bit_length() - 1, highest.bit_length())]
        shares = amounts.reindex(ends, fill_value=0).cumsum() / whole
        axes.plot(ends, 100 * shares, marker="o", ms=3, **style)
    axes.set_xscale("log", base=2)
    axes.set_ylim(-2, 102)


def by_upper_end(rows: pd.DataFrame, column: str, unit: int = 1) -> pd.Series:
    return rows[column].astype(float).groupby(rows["high"].astype(float) / unit).sum()
