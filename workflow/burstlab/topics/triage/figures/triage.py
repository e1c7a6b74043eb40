"""Each target's speed over its peers' in the latest triage."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import counted, to_the_minute
from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.names import by_name, name_ticks

_TITLES = {"write": "Writes", "read": "Reads", "small": "Small files"}
_VERDICTS = {
    "like its peers": (colour(0), "o"),
    "not settled": (colour(1), "s"),
    "slow now": (colour(5), "v"),
}
_MOST_NAMED = 4


def draw(triage_parts: pd.DataFrame, triages: pd.DataFrame) -> Figure:
    targets = triage_parts[triage_parts["kind"] == "target"].fillna({"server": ""})
    names = by_name(targets.drop_duplicates("name")).sort_values("server", kind="stable")["name"]
    targets["place"] = targets["name"].map({name: place for place, name in enumerate(names)})
    footer = "".join(
        f"Triage of {to_the_minute(latest.start)} UTC, from {counted(latest.nodes, 'node')}: "
        f"{counted(int(targets['looks'].sum()), 'look')} at {counted(len(names), 'target')}."
        for latest in triages.tail(1).itertuples()
    )
    question, shown = (
        "Which targets are slow now?",
        [key for key in _TITLES if key in {*targets["operation"]}],
    )
    figure, panels = new_figure(question, targets, len(shown), columns=1, row_in=1.6, footer=footer)
    for axes, operation in zip(panels, shown, strict=False):
        rows = targets[targets["operation"] == operation]
        axes.axhline(100, color="#555555", linewidth=0.8)
        for verdict, (ink, marker) in _VERDICTS.items():
            if len(own := rows[rows["verdict"] == verdict]):
                size, label = 2 if len(own) > 100 else 5, verdict.capitalize()
                axes.plot(own["place"], 100 * own["ratio"], marker, c=ink, ms=size, label=label)
        if len(failing := targets[targets["operation"].isna()]):
            places = failing["place"]
            axes.plot(places, 0 * places, "kX", label="Fails or stalls", clip_on=False)
        for row in rows[rows["verdict"] == "slow now"].nsmallest(_MOST_NAMED, "ratio").itertuples():
            side, align = (-1, "right") if row.place > 0.85 * len(names) else (1, "left")
            dot, offset = (row.place, 100 * row.ratio), (5 * side, -3)
            axes.annotate(row.name[-16:], dot, offset, textcoords="offset points", ha=align, size=8)
        name_ticks(axes.xaxis, list(names))
        axes.tick_params(labelbottom=operation == shown[-1])
        axes.set(title=_TITLES[operation], ylabel="Of peers (%)")
        axes.set_xlim(-0.5 - len(names) / 100, 1.01 * len(names) - 0.5)
        axes.set_ylim(0, max(130, 110 * rows["ratio"].quantile(0.99)))
    return finish(figure)
