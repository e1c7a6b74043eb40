"""The distribution of file sizes."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator

from burstlab.base.units import format_size
from burstlab.plotting.canvas import LINES, colour, finish
from burstlab.plotting.names import shortened
from burstlab.topics.census.figures.shared import BY, by_upper_end, census_figure, cumulative


def draw(census_histograms: pd.DataFrame, censuses: pd.DataFrame) -> Figure:
    sizes = census_histograms[census_histograms["measure"] == "size"]
    figure, each = census_figure("How large are the files?", censuses, sizes, 1)
    for rows, (axes,) in each:
        whole, parts = rows[rows["directory"] == "all"], rows[rows["directory"] != "all"]
        for number, (column, label) in enumerate(BY.items()):
            style = {"color": colour(number), "ls": LINES[number], "label": label}
            cumulative(axes, by_upper_end(whole, column), **style)
        files = parts.groupby("directory")["files"].sum()
        if len(files) > 1 and files.max() >= files.sum() / 3:
            rest = by_upper_end(parts[parts["directory"] != files.idxmax()], "files")
            label = f"By files, without {shortened(files.idxmax(), 26)}"
            cumulative(axes, rest, color=colour(2), ls=":", label=label)
        span = whole["high"].astype(float).max() / whole["high"].astype(float).min()
        axes.xaxis.set_major_locator(LogLocator(2 if span < 2**9 else 32, numticks=9))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: format_size(size)))
        axes.minorticks_off()
        axes.set(xlabel="File size", ylabel="Share in files up to this size (%)")
    return finish(figure)
