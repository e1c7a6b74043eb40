"""The programs with the most time in I/O, variant by variant."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import MIB, counted, format_size
from burstlab.plotting.canvas import colour, finish
from burstlab.topics.darshan.figures.shared import job_figure, name_rows, short
from burstlab.topics.darshan.format import INTERFACE_NAMES
from burstlab.topics.darshan.programs import PROGRAM, main_variants

_MOST_PROGRAMS, _MOST_VARIANTS = 3, 8


def _label(row: Any) -> str:
    size, verb = max((row.bytes_read, "read"), (row.bytes_written, "written"))
    ranks, files = counted(row.nprocs, "rank"), counted(int(row.files), "file")
    how = f"{INTERFACE_NAMES[row.interface]}, {files} ({counted(row.logs, 'log')})"
    return f"{ranks}, {format_size(size)} {verb}\n{how}"


def draw(programs: pd.DataFrame, jobs: pd.DataFrame) -> Figure:
    known = programs.dropna(subset="bytes_per_s")
    varied = [own for _, own in known.groupby(PROGRAM, sort=False) if len(own) > 1]
    shown = [main_variants(own, _MOST_VARIANTS) for own in varied[:_MOST_PROGRAMS]]
    height_in = 0.8 + 0.34 * max(map(len, shown), default=0)
    question = "Which way of doing a program's I/O is fastest?"
    figure, all_axes = job_figure(question, jobs, len(shown), columns=1, row_in=height_in)
    for axes, own in zip(all_axes, shown, strict=True):
        rate, low, high = (own[f"bytes_per_s{end}"] / MIB for end in ("", "_min", "_max"))
        spread = [rate - low, high - rate]
        bars = axes.barh(range(len(own)), rate, 0.6, color=colour(4), xerr=spread)
        labels = [f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in rate]
        axes.bar_label(bars, labels, padding=3, size="small")
        axes.margins(x=0.12)
        name_rows(axes, list(map(_label, own.itertuples())))
        first = own.iloc[0]
        axes.set_title(f"{short(first['executable'])} of {short(first['project'])}", loc="left")
        axes.set_xlabel(f"Bandwidth per {first['per']} (MiB/s)")
    return finish(figure)
