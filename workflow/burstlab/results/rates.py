"""A probe's rate is in bytes a second or, for metadata, in operations a second.

A table has a column for each, such as `bytes_per_s_before` and `ops_per_s_before`, and fills one.
"""

import pandas as pd


def _in_operations(column: str) -> str:
    return column.replace("bytes_per_s", "ops_per_s")


def rate_of(rows: pd.DataFrame, column: str = "bytes_per_s") -> pd.Series:
    """Return each row's rate in its own unit, for ratios within a probe."""
    rates, other = rows[column].astype(float), _in_operations(column)
    return rates.fillna(rows[other].astype(float)) if other in rows else rates


def counts_operations(rows: pd.DataFrame, column: str = "bytes_per_s") -> pd.Series:
    return rate_of(rows, column).notna() & rows[column].isna()


def in_own_units(
    table: pd.DataFrame, observations: pd.DataFrame, columns: list[str], probe: str = "probe"
) -> pd.DataFrame:
    """Move the rates of metadata probes from these columns to those of operations."""
    of_metadata = observations[counts_operations(observations)]
    probes = set(zip(of_metadata["system"], of_metadata["probe"], strict=True))
    moves = [key in probes for key in zip(table["system"], table[probe], strict=True)]
    is_moved = pd.Series(moves, table.index, dtype=bool)
    rates = table[columns].astype(float)
    return table.assign(
        **{column: rates[column].mask(is_moved) for column in columns},
        **{_in_operations(column): rates[column].where(is_moved) for column in columns},
    )


def format_operations(per_s: float) -> str:
    return f"{per_s:,.0f} operations/s" if per_s >= 100 else f"{per_s:.3g} operations/s"
