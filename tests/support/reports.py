"""Reports of SYNTHETIC studies, made in this process."""

from pathlib import Path
from unittest import mock

import pandas as pd

from burstlab.plotting.canvas import EMPTY
from support.pair_tables import import_table, pair_table
from support.workflow import run_rules


def both_ways(**shape):
    """A pair table with writes, and as many reads."""
    writes = pair_table(**shape)
    reads = pair_table(**shape, seed=1)
    reads = reads.assign(instance=reads["instance"] + 100, start=reads["start"] + 600)
    tables = [writes.assign(direction="write"), reads.assign(direction="read")]
    return pd.concat(tables, ignore_index=True)


def report_without_figures(folder, pairs=None):
    """Figures take most of a small study's time."""

    def run(png, pdf, values, **_):
        png.parent.mkdir(exist_ok=True)
        png.write_text(EMPTY)
        values.write_text("")

    if pairs is not None:
        import_table(folder, pairs)
    run.__annotations__ = dict.fromkeys(("png", "pdf", "values"), Path)
    run.__annotations__ |= dict.fromkeys(("tables", "looks"), list[Path])
    with mock.patch("burstlab.report.figure.run", run):
        run_rules(folder, "report")
    return folder / "results/report.html"
