"""What all figures share: style, panels, title, and the line that says what the data is."""

import math
import textwrap
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from burstlab.base.publish import replacing
from burstlab.base.units import counted

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
LINES = ("-", "--", "-.", ":")
EMPTY = "No usable measurements."
"""What a figure with nothing to draw says, on its face and in its PNG's metadata."""
WIDTH_IN = 8.5
MOST_COLUMNS = 4
FOOTER_COLUMNS = [
    *("job", "system", "backend", "status", "counted", "direction", "shared", "stripe_count"),
    *("burst_bytes", "clients", "targets", "shared_hosts", "shared_device", "role"),
    *("experiment", "cached"),
]
"""What a figure of no single experiment gets of the instance table."""

matplotlib.rcParams.update(
    {
        "axes.axisbelow": True,
        "axes.grid": True,
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "font.size": 9.5,
        "grid.color": "#e4e4e4",
        "legend.frameon": False,
        "text.parse_math": False,  # A file system named $x$ stays text.
    }
)


def colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]


def _footer(instances: pd.DataFrame) -> str:
    parts = [
        f"{counted(len(instances), 'instance')} in {counted(instances['job'].nunique(), 'job')} "
        f"on {instances['system'].iloc[0]}."
    ]
    if unfinished := int((instances["status"] == "at_least").sum()):
        parts.append(f"{unfinished:,} did not finish, and are shown at their upper bound.")
    if instances["shared_hosts"].any():
        parts.append("Clients are processes that share a host.")
    if instances["shared_device"].any():
        parts.append("Targets are directories that share a device.")
    elif (instances["backend"] == "directories").any():
        parts.append("Targets are directories.")
    if (instances["targets"] == 0).all():
        parts.append("Placement on targets is unknown.")
    return textwrap.fill(" ".join(parts), 140)


def new_figure(
    question: str,
    instances: pd.DataFrame,
    panels: int = 1,
    share_y: bool = False,
    columns: int = 0,
    row_in: float = 2.8,
    footer: str = "",
) -> tuple[Figure, list[Axes]]:
    """A figure about `instances`, or about other rows that `footer` describes.

    With nothing to draw, it says so and has no panels.
    """
    empty = instances.empty or not panels
    rows = max(math.ceil(panels / (columns or MOST_COLUMNS)), 1)
    columns = columns or math.ceil(panels / rows)
    figure = Figure(figsize=(WIDTH_IN, 1.6 if empty else 1.3 + row_in * rows), layout="constrained")
    figure.suptitle(question, fontsize=12, fontweight="bold", x=0.01, ha="left")
    if empty:
        figure.text(0.5, 0.4, EMPTY, ha="center", color="#555555")
        return figure, []
    figure.supxlabel(footer or _footer(instances), fontsize=8, color="#555555", x=0.01, ha="left")
    axes: list[Axes] = []
    for place in range(panels):
        shared = axes[0] if axes and share_y else None
        axes.append(figure.add_subplot(rows, columns, place + 1, sharey=shared))
        if shared and place % columns:
            axes[-1].tick_params(labelleft=False)
    return figure, axes


def finish(
    figure: Figure, legend_title: str | None = None, shared_y_label: str = "", legend: bool = True
) -> Figure:
    """Add one legend to the right of the panels, and one label to each row that shares an axis."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
        place = axes.get_subplotspec()
        if shared_y_label and place and place.is_first_col():
            axes.set_ylabel(shared_y_label)
    if entries and legend:
        box = figure.legend(entries.values(), entries, loc="outside right center", alignment="left")
        box.set_title(legend_title or "")
        for handle in box.legend_handles:
            if isinstance(handle, Line2D):
                handle.set_markersize(5)
    return figure


def save(figure: Figure, png: Path, pdf: Path, dpi: int, synthetic: bool = False) -> None:
    if synthetic:
        box = {"facecolor": "#a33500", "edgecolor": "none", "pad": 2}
        top = 1 - 0.06 / figure.get_figheight()
        stamp = figure.text(0.99, top, "SYNTHETIC DATA", ha="right", va="top", fontsize=8)
        stamp.set(color="white", weight="bold", bbox=box)
    applies = {"SYNTHETIC DATA.": synthetic, EMPTY: not figure.axes}
    remarks = " ".join(remark for remark in applies if applies[remark])
    # Without dates, the same data gives the same bytes.
    for path, kind, metadata in (
        (png, "png", {"Comment": remarks}),
        (pdf, "pdf", {"Subject": remarks, "CreationDate": None}),
    ):
        with replacing(path) as draft:
            figure.savefig(draft, format=kind, dpi=dpi, metadata=metadata)
        figure.set_layout_engine(None)  # Laid out once is enough, and it is half of the work.
