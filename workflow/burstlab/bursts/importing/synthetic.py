"""Keeping synthetic data and measurements apart."""

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.bursts.importing.rows import Sources, origin
from burstlab.design.study import Study


def all_synthetic(
    rows: pd.DataFrame,
    marked: pd.Series,
    study: Study | None,
    sources: Sources,
    how_to_mark: str = "",
) -> bool:
    """Whether all rows are, as the study is. A mix is refused.

    A file system's name tells too, since a table is often cut down to the required columns.
    """
    made_up = marked | rows["system"].str.startswith("SYNTHETIC")
    expected = study.config.synthetic if study else bool(made_up.iloc[0])
    if (odd := made_up != expected).any():
        given, wanted = ("measured", "synthetic") if expected else ("synthetic", "measured")
        raise UserError(
            f"{origin(sources, rows[odd].iloc[0])}: this row is {given} and the "
            f"{'study' if study else 'first'} is {wanted}; the two never mix, so import it into "
            f"another study{how_to_mark if expected else ''}"
        )
    return expected
