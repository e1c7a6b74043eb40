"""Draw one figure from saved tables, as PNG and PDF."""

import importlib
from pathlib import Path

from burstlab.figures.canvas import save
from burstlab.store.tables import read_table


def run(name: str, tables: list[str], dpi: int, synthetic: bool) -> None:
    draw = importlib.import_module(f"burstlab.figures.{name}").draw
    figure = draw(**{table: read_table(table) for table in tables})
    save(figure, Path("results/figures", name), dpi, synthetic)
