"""The step that draws one figure from saved tables, as PNG and PDF, with its values as CSV."""

import importlib
import json
import os
import traceback
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.messages import say
from burstlab.plotting.canvas import FAILED, FOOTER_COLUMNS, notice, save
from burstlab.plotting.dates import add_notes
from burstlab.plotting.style import styled
from burstlab.plotting.values import write_values
from burstlab.results.marks import marks_of
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.results.tables import read_table

STRICT = "BURSTLAB_STRICT_FIGURES"
"""With this variable set, a figure that fails is an error."""


def _read(path: Path, experiment: str) -> pd.DataFrame:
    if path.stem != "instances":
        return read_table(path)
    if experiment:
        return read_table(path, experiments=[experiment])
    return read_table(path, FOOTER_COLUMNS)


def run(
    study: Path,
    tables: list[Path],
    png: Path,
    pdf: Path,
    values: Path,
    module: str,
    experiment: str,
    dpi: int,
    synthetic: bool,
    names: bool,
    width_in: float,
    titles: bool,
    looks: list[Path],
    noted: dict[str, Any] | None = None,
) -> None:
    """`looks` has the checked style's file, if the config names a style.

    `noted` is `Study.noted` with the study's `system`, for a figure over time."""
    frames = {path.stem: _read(path, experiment) for path in tables}
    if not names:  # The report embeds the figure.
        hidden = Names.of_study(study)
        frames = {name: with_pseudonyms(hidden, name, frame) for name, frame in frames.items()}
        noted = hidden.document(noted)
    try:
        with styled(width_in, json.loads(looks[0].read_bytes()) if looks else {}):
            figure = importlib.import_module(module).draw(**frames)
            write_values(values, figure, synthetic)
            if noted:
                add_notes(figure, marks_of(noted["notes"], noted["timezone"]), noted["system"])
            save(figure, png, pdf, dpi, synthetic, titles)
    except Exception as error:
        # Trouble with the disk is not this figure's, and the next analysis should try again.
        if isinstance(error, OSError) or os.environ.get(STRICT):
            raise
        traceback.print_exc()
        # The error's own words may hold a name, and the report is sent to others.
        kind, log = type(error).__name__, f"work/logs/figure-{png.stem}.log"
        with styled(width_in, {}):
            remark = f"{FAILED} ({kind}). The cause is in {log}."
            write_values(values, figure := notice(png.stem, remark), synthetic)
            save(figure, png, pdf, dpi, synthetic)
        say(
            f"the figure {png.stem} could not be drawn, so the report lacks it (log: {study / log})"
        )
