"""Files and bytes by stripe count."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish
from burstlab.topics.census.figures.shared import BY, census_figure
from burstlab.topics.census.tally import STRIPES

_MOST_BARS = 12


def _amounts(rows: pd.DataFrame) -> pd.DataFrame:
    """Sum files and bytes by stripe count, or up to each power of two if there are many."""
    rows = rows.sort_values("low")
    labels = []
    for count in rows["low"]:
        if pd.isna(count):
            labels.append("Unknown")
        elif len(rows) <= _MOST_BARS or count <= 2:
            labels.append(f"{count:.0f}")
        else:
            top = 1 << (int(count) - 1).bit_length()
            labels.append(f"{top // 2 + 1} to\n{top}")
    return rows[list(BY)].astype(float).groupby(np.array(labels), sort=False).sum()


def draw(census_histograms: pd.DataFrame, censuses: pd.DataFrame) -> Figure:
    every = census_histograms
    stripes = every[(every["measure"] == STRIPES) & (every["directory"] == "all")]
    figure, each = census_figure("How widely are the files striped?", censuses, stripes, 1)
    for rows, (axes,) in each:
        amounts = _amounts(rows)
        places = np.arange(len(amounts))
        for number, (column, label) in enumerate(BY.items()):
            shares = 100 * amounts[column] / (amounts[column].sum() or 1)
            axes.bar(places + 0.4 * number - 0.2, shares, 0.4, color=colour(number), label=label)
        axes.set_xticks(places, amounts.index)
        axes.set(xlabel="Stripe count", ylabel="Share of all (%)")
    return finish(figure)
