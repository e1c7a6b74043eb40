"""Each target's speed over its peers' in the latest triage."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import counted, to_the_minute
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.names import by_server, name_points, name_ticks, server_edges, server_ticks
from burstlab.plotting.scales import name_places
from burstlab.plotting.style import BLUE, GREEN, GREY, ORANGE, RED, ink, is_narrow
from burstlab.topics.triage.standing import Standing

_TITLES = {"write": "Writes", "read": "Reads", "small": "Small files"}
_MARKS = {
    Standing.LIKE_PEERS: (BLUE, "o"),
    Standing.WITHIN_NOISE: (GREY, "D"),
    Standing.RECOVERED: (GREEN, "^"),
    Standing.NOT_SETTLED: (ORANGE, "s"),
    Standing.SLOW: (RED, "v"),
}
_MOST_NAMED, _FEW = 4, 16


def _name_places(axes: Axes, targets: pd.DataFrame, slow_servers: set[str]) -> str:
    """Return what the places are named by."""
    names, servers = list(targets["name"]), list(targets["server"])
    name_places(axes.xaxis, names)
    if 0 < len(edges := server_edges(servers)) < 40:
        axes.vlines(edges, 0, 1, "#d4d4d4", lw=0.6, transform=axes.get_xaxis_transform(), zorder=1)
    if edges and len(names) > _FEW:
        server_ticks(axes.xaxis, servers, 8 if is_narrow() else 16, slow_servers)
        return "Targets, by server"
    name_ticks(axes.xaxis, names)
    if edges:
        shown = targets.iloc[axes.get_xticks().astype(int)]
        ticks = [label.get_text() for label in axes.get_xticklabels()]
        axes.set_xticklabels(map("{}\n{:.16}".format, ticks, shown["server"]))
    return "Target and server" if edges else "Target"


def draw(triage_parts: pd.DataFrame, triages: pd.DataFrame) -> Figure:
    targets = triage_parts[triage_parts["kind"] == "target"]
    ordered = by_server(targets.drop_duplicates("name"))
    targets = targets.assign(place=ordered.index.get_indexer(targets["name"]))
    slow = triage_parts[triage_parts["verdict"] == Standing.SLOW]
    footer = "".join(
        f"Triage of {to_the_minute(latest.start)} UTC, from {counted(latest.nodes, 'node')}: "
        f"{counted(int(targets['looks'].sum()), 'look')} at {counted(len(ordered), 'target')}."
        for latest in triages.tail(1).itertuples()
    )
    question = "Which targets are slow now?"
    shown = [key for key in _TITLES if key in {*targets["operation"]}]
    figure, panels = new_figure(question, targets, len(shown), columns=1, row_in=1.7, footer=footer)
    for axes, operation in zip(panels, shown, strict=False):
        rows = targets[targets["operation"] == operation]
        axes.axhline(100, color=GREY, linewidth=0.8)
        for verdict, (shade, marker) in _MARKS.items():
            if len(own := rows[rows["verdict"] == verdict]):
                size, label = 1.6 if len(own) > 100 else 4.5, verdict.capitalize()
                axes.plot(own["place"], 100 * own["ratio"], marker, c=shade, ms=size, label=label)
        failing = targets[targets["operation"].isna()]
        if len(places := failing["place"]):
            axes.plot(places, 0 * places, "X", c=ink(), label="Fails or stalls", clip_on=False)
        worst = rows[rows["verdict"] == Standing.SLOW].nsmallest(_MOST_NAMED, "ratio")
        name_points(axes, zip(worst["name"], worst["place"], 100 * worst["ratio"], strict=True))
        name_points(axes, ((row.name, row.place, 0) for row in failing[:_MOST_NAMED].itertuples()))
        named_by = _name_places(axes, ordered, set(slow.loc[slow["kind"] == "server", "name"]))
        axes.tick_params(labelbottom=operation == shown[-1])
        axes.set(title=_TITLES[operation], ylabel="Speed (% of its peers')")
        axes.set_xlabel(named_by if operation == shown[-1] else "")
        axes.set_xlim(-0.5 - len(ordered) / 100, 1.01 * len(ordered) - 0.5)
        axes.set_ylim(0, max(130, 110 * rows["ratio"].quantile(0.99)))
    return finish(figure)
