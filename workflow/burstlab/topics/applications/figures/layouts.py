"""Bandwidth by layout, at the largest scale."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.bursts.selection import aggregations
from burstlab.formats.aggregation import IN_WORDS
from burstlab.plotting.axes import aggregate
from burstlab.plotting.boxes import draw_boxes, stripe_counts
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in

_PLACES = {way: -place for place, way in enumerate(IN_WORDS, 1)}
"""In place of the files per node, of which one for all has 0."""
_ONE_FILE = {0: "One, POSIX", **{_PLACES[way]: f"One, {IN_WORDS[way]}" for way in IN_WORDS}}


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "layouts")
    sweep = sweep[(sweep["direction"] == "write") & (sweep["clients"] == sweep["clients"].max())]
    files = aggregations(sweep).map(_PLACES).fillna(sweep["files"] // sweep["clients"]).astype(int)
    legend = {count: _ONE_FILE.get(count, f"{count} per node") for count in sorted(files.unique())}
    panels = list(sweep.groupby("size_bytes"))
    figure, all_axes = new_figure("Which layout writes fastest?", sweep, len(panels), columns=2)
    for axes, (size, rows) in zip(all_axes, panels, strict=True):
        rates = aggregate(rows)
        draw_boxes(axes, stripe_counts(rows), rates.values, files[rows.index], legend)
        title = f"{rows['clients'].iloc[0]} clients, {format_size(size)} each"
        axes.set(title=title, xlabel="Stripe count", ylabel=rates.label)
    return finish(figure, "Files")
