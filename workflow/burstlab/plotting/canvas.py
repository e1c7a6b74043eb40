"""What all figures share: panels, title, legend, a line about the data, and saving."""

import math
import re
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from burstlab.base.publish import replacing
from burstlab.base.units import counted
from burstlab.plotting.embedding import quick_to_embed
from burstlab.plotting.fitting import FOOTER, STAMP, TITLE, lay_out, text_width
from burstlab.plotting.style import GREY, PALETTE, em_in, is_narrow, width_in

LINES = ("-", "--", "-.", ":")
EMPTY = "No usable measurements."
"""What a figure with nothing to draw says, on its face and in its PNG's metadata."""
FAILED = "This figure could not be drawn"
"""Likewise, the start of what a failed one says."""
MOST_COLUMNS = 4
FOOTER_COLUMNS = [
    *("job", "system", "backend", "status", "counted", "direction", "shared", "stripe_count"),
    *("burst_bytes", "clients", "targets", "shared_hosts", "shared_device", "role"),
    *("experiment", "cached"),
]
"""What a figure of no single experiment gets of the instance table."""


def colour(number: int) -> str:
    """The style's colour for a series."""
    return f"C{number % len(PALETTE)}"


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
    return " ".join(parts)


def _titled(title: str, height_in: float) -> Figure:
    figure = Figure(figsize=(width_in(), height_in), layout="constrained")
    FigureCanvasAgg(figure)
    figure.suptitle(title, ha="left", va="top", gid=TITLE, in_layout=False)
    return figure


def notice(title: str, remark: str) -> Figure:
    """A figure without panels, and why it has none."""
    figure = _titled(title, 0.2)
    figure.set_label(remark)
    figure.text(0, 0, remark, color=GREY, va="bottom", gid=FOOTER)
    return figure


def new_figure(
    question: str,
    instances: pd.DataFrame,
    panels: int = 1,
    share_y: bool = False,
    columns: int = 0,
    row_in: float = 2.8,
    footer: str = "",
    wide: int = 0,
) -> tuple[Figure, list[Axes]]:
    """A figure about `instances`, or about other rows that `footer` describes.

    With nothing to draw, it says so and has no panels. `row_in` is for a font of 10 points. The
    first `wide` panels have a row each. A narrow figure has one column, or two if many share y.
    """
    if instances.empty or not panels:
        return notice(question, EMPTY), []
    rest = max(panels - wide, 1)
    columns = columns or math.ceil(rest / math.ceil(rest / MOST_COLUMNS))
    if is_narrow() and columns > 1:
        columns, row_in = 2 if share_y and rest > 3 else 1, min(row_in, max(0.75 * row_in, 1.9))
    elif rest > columns > 2:
        row_in = min(row_in, 2.3)
    rows = wide + math.ceil((panels - wide) / columns)
    figure = _titled(question, (0.4 + row_in * rows) * em_in() * 7.2)
    figure.text(
        0, 0, footer or _footer(instances), size="small", color=GREY, va="bottom", gid=FOOTER
    )
    grid = figure.add_gridspec(rows, columns)
    axes = [figure.add_subplot(grid[row, :]) for row in range(wide)]
    for place in range(panels - wide):
        shared = axes[wide] if place and share_y else None
        axes.append(figure.add_subplot(grid[wide * columns + place], sharey=shared))
        if shared and place % columns:
            axes[-1].tick_params(labelleft=False)
    for each in axes:  # Ticks are most of the work of drawing, and a few are enough.
        each.locator_params(nbins=5)
    return figure, axes


def starts_a_row(axes: Axes) -> bool:
    cell = axes.get_subplotspec()
    return bool(cell and cell.is_first_col())


def _add_legend(figure: Figure, entries: dict[str, Artist], title: str) -> None:
    """Put it in as few rows as fit."""
    place: dict[str, Any] = {
        "loc": "upper left",
        "borderpad": 0,
        "borderaxespad": 0,
        "alignment": "left",
    }
    box = figure.legend(entries.values(), entries, **place)
    sample, room = box.get_texts()[0], 0.97 * figure.bbox.width
    em = float(sample.get_fontsize()) * figure.dpi / 72
    beside = (box.handlelength + box.handletextpad + box.columnspacing) * em
    widths = [text_width(figure, label, sample) + beside for label in entries]
    box.remove()
    rows = 1 if sum(widths) <= room else math.ceil(len(entries) / max(room // max(widths), 1))
    columns = math.ceil(len(entries) / rows)
    box = figure.legend(entries.values(), entries, ncols=columns, title=title or None, **place)
    for handle in box.legend_handles:
        if isinstance(handle, Line2D):
            handle.set_markersize(4.5)


def finish(
    figure: Figure, legend_title: str | None = None, shared_y_label: str = "", legend: bool = True
) -> Figure:
    """Add one legend above the panels, and one label to each row that shares an axis."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
        if shared_y_label and starts_a_row(axes):
            axes.set_ylabel(shared_y_label)
    if entries and legend:
        _add_legend(figure, entries, legend_title or "")
    return figure


def arrange(figure: Figure, dpi: int, synthetic: bool = False, titles: bool = True) -> None:
    """Stamp the figure and lay it out, ready to be saved."""
    figure.set_dpi(dpi)
    if figure.axes and not titles:
        for text in figure.texts:
            text.set_visible(text.get_gid() not in (TITLE, FOOTER))
    if synthetic:
        box = {"facecolor": "#a33500", "edgecolor": "none", "pad": 2}
        stamp = figure.text(0, 0, "SYNTHETIC DATA", ha="right", va="top", size="small", gid=STAMP)
        stamp.set(color="white", bbox=box)
    lay_out(figure)


def save(
    figure: Figure, png: Path, pdf: Path, dpi: int, synthetic: bool = False, titles: bool = True
) -> None:
    arrange(figure, dpi, synthetic, titles)
    remarks = f"{'SYNTHETIC DATA.' if synthetic else ''} {figure.get_label()}".strip()
    with replacing(png) as draft:
        quick = {"compress_level": 3}  # With so few colours, the file is no larger for it.
        figure.savefig(
            draft, format="png", dpi=dpi, metadata={"Comment": remarks}, pil_kwargs=quick
        )
    with replacing(pdf) as draft, quick_to_embed(figure):
        # Without a date, the same data gives the same bytes.
        metadata = {"Subject": remarks, "CreationDate": None}
        figure.savefig(draft, format="pdf", dpi=dpi, metadata=metadata)


def failure_of(png: bytes) -> str:
    """Return what a failed figure says, and nothing for any other."""
    said = re.search(rf"{FAILED} .*?\.log\.".encode(), png[:4096])
    return said[0].decode() if said else ""
