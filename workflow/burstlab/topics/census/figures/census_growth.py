"""Growth between two censuses, by top-level directory."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from burstlab.base.units import size_unit
from burstlab.plotting.canvas import colour, starts_a_row
from burstlab.plotting.names import shortened
from burstlab.plotting.scales import name_places
from burstlab.plotting.style import ink
from burstlab.topics.census.figures.shared import census_figure

_MOST_BARS, _FEWEST_PLACES = 12, 4
_ADDED = ["files_added", "bytes_added"]


def draw(census_growth: pd.DataFrame, censuses: pd.DataFrame) -> Figure:
    growth = census_growth.astype(dict.fromkeys(_ADDED, float))
    changed = growth[(growth["directory"] != "all") & growth[_ADDED].any(axis=1)]
    figure, each = census_figure("Which directories grew?", censuses, changed, 2)
    for rows, panels in each:
        sizes = rows[_ADDED].abs()
        rows = rows.loc[(sizes / sizes.sum()).max(axis=1).nlargest(_MOST_BARS).index]
        unit_bytes, unit = size_unit(sizes["bytes_added"].max() / 2)
        amounts = {"Files": rows["files_added"], unit: rows["bytes_added"] / unit_bytes}
        places, names = range(len(rows)), list(map(shortened, rows["directory"]))
        for number, (axes, (name, added)) in enumerate(zip(panels, amounts.items(), strict=True)):
            hatches = ["" if whole else "///" for whole in rows["fully_read"]]
            axes.barh(places, added, color=colour(number), hatch=hatches)
            axes.axvline(0, color=ink(), lw=0.8)
            axes.set_yticks(places, names if starts_a_row(axes) else [""] * len(rows))
            name_places(axes.yaxis, list(rows["directory"]))
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
            axes.set_ylim(max(len(rows), _FEWEST_PLACES) - 0.4, -0.6)
            axes.set_xlabel(f"Data added ({name})" if number else "Files added")
    return figure
