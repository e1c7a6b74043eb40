"""The step that draws one figure from saved tables, as PNG and PDF."""

import importlib
from pathlib import Path

import pandas as pd

from burstlab.plotting.canvas import FOOTER_COLUMNS, save
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.results.tables import read_table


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
    module: str,
    experiment: str,
    dpi: int,
    synthetic: bool,
    names: bool,
) -> None:
    frames = {path.stem: _read(path, experiment) for path in tables}
    if not names:  # The report embeds the figure.
        hidden = Names.of_study(study)
        frames = {name: with_pseudonyms(hidden, name, frame) for name, frame in frames.items()}
    save(importlib.import_module(module).draw(**frames), png, pdf, dpi, synthetic)
