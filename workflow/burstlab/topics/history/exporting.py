"""A study's whole history, as `import observations` reads it."""

import gzip
from pathlib import Path

import pandas as pd

from burstlab.base.publish import replacing
from burstlab.base.times import iso_times
from burstlab.results.notebook import Notebook
from burstlab.results.tables import to_csv
from burstlab.topics.history.format import ANALYSED_AS, COUNTS, REPEAT, SERIES
from burstlab.topics.history.observations import sort_out, with_own
from burstlab.topics.history.settings import Rows

_FIRST = ["start", *SERIES, ANALYSED_AS, "status", "bytes_per_s", "ops_per_s", "end", *COUNTS]
_LAST = [REPEAT, "empty_cells", "synthetic"]


def _digits(number: float) -> str:
    """With exactly three decimals, a reader could take the point for a mark of thousands."""
    text = repr(number).removesuffix(".0")
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text


def _analysed_as(rows: pd.DataFrame, settings: Rows, notebook: Notebook) -> pd.Series:
    history, _ = sort_out(rows.assign(place=rows.index), settings, ["place"], notebook)
    return (
        history[history["left_out"] == ""]
        .reindex(columns=["place", "probe"])
        .set_index("place")["probe"]
    )


def exported(
    rows: pd.DataFrame, noted: pd.DataFrame, settings: Rows, notebook: Notebook, synthetic: bool
) -> pd.DataFrame:
    """Return each observation once, in the order of time, with numbers as text of every digit.

    The analysis is given the `rows`, and never sees those that are `noted`.
    """
    rows = rows.sort_values(["start", *SERIES], ignore_index=True)
    rows[ANALYSED_AS] = _analysed_as(rows, settings, notebook)
    rows = with_own(rows, noted).sort_values(["start", *SERIES], ignore_index=True)
    moments = rows.groupby([*SERIES, "processes", "start"], dropna=False)["start"]
    rows[REPEAT] = (moments.cumcount() + 1.0).where(moments.transform("size") > 1)
    rows = rows.assign(
        start=iso_times(rows["start"]),
        end=iso_times(rows["end"].dropna()),
        empty_cells=rows["empty_cells"].fillna(0),
        synthetic=str(synthetic).lower(),
    )
    for name in rows.select_dtypes("float"):
        rows[name] = rows[name].map(_digits, na_action="ignore").astype("str")
    order = [*_FIRST, *(name for name in rows if name not in (*_FIRST, *_LAST)), *_LAST]
    return rows[
        [name for name in order if name in ("bytes_per_s", ANALYSED_AS) or rows[name].notna().any()]
    ]


def write_export(path: Path, rows: pd.DataFrame) -> None:
    """A heading is a user's text too."""
    open_text = gzip.open if path.suffix == ".gz" else open
    with replacing(path) as draft, open_text(draft, "wt", encoding="utf-8", newline="") as file:
        to_csv(pd.DataFrame([list(rows)]), file, header=False)
        to_csv(rows, file, header=False)
