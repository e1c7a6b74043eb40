"""Draw one figure from saved tables, as PNG and PDF."""

import importlib
from pathlib import Path

import pandas as pd

from burstlab.plotting.canvas import FOOTER_COLUMNS, save
from burstlab.results.pseudonyms import Names
from burstlab.results.tables import read_table
from burstlab.store.subjects import with_pseudonyms


def _read(table: str, experiment: str) -> pd.DataFrame:
    if table != "instances":
        return read_table(table)
    if experiment:
        return read_table(table, experiments=[experiment])
    return read_table(table, FOOTER_COLUMNS)


def run(
    name: str, tables: list[str], experiment: str, dpi: int, synthetic: bool, names: bool = False
) -> None:
    draw = importlib.import_module(f"burstlab.figures.{name}").draw
    frames = {table: _read(table, experiment) for table in tables}
    if not names:  # The report embeds the figure.
        hidden = Names.of_study(Path.cwd())
        frames = {table: with_pseudonyms(hidden, table, frame) for table, frame in frames.items()}
    figure = draw(**frames)
    save(figure, Path("results/figures", name), dpi, synthetic)
