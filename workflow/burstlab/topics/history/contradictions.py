"""Two rows that say different things of one result, in one file or across imports."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.units import format_rate, format_time
from burstlab.results.rates import format_operations
from burstlab.topics.history.format import ATTRIBUTES, COUNTS, REPEAT, SERIES
from burstlab.topics.history.twins import ROUNDING, identities

_MOMENT = [*SERIES, "processes", "start"]
_RATES = {"bytes_per_s": format_rate, "ops_per_s": format_operations}
MEASURED = ["status", *_RATES, "end", *COUNTS, *ATTRIBUTES]
_FEWEST_HABITS = 3


def _differ(column: str, new: pd.Series, old: pd.Series) -> pd.Series:
    """Whether two cells both have a value, and more than rounding or letter case parts them."""
    given = new.notna() & old.notna() & (new.astype(object) != old.astype(object))
    new, old = new[given], old[given]
    if column == "end":
        alike = (new - old).abs() < 1
    elif column in MEASURED[1:]:
        alike = (new / old - 1).abs() <= ROUNDING
        for digits in range(4) if column in ATTRIBUTES else ():
            rounded = (new.round(digits) == old) | (old.round(digits) == new)
            alike |= rounded & ((old > 2) | (digits > 0))
    else:  # A spreadsheet saves the kernel 5.10 as 5.1.
        alike = pd.to_numeric(new, errors="coerce") == pd.to_numeric(old, errors="coerce")
        alike |= new.astype("str").str.casefold() == old.astype("str").str.casefold()
    return ~alike.reindex(given.index, fill_value=True)


def differences(
    rows: pd.DataFrame, before: pd.DataFrame, columns: Collection[str]
) -> Iterator[tuple[str, int]]:
    """Yield each column in which the frames differ, with the first place at which they do."""
    for column in (name for name in columns if name in rows and name in before):
        if (differs := _differ(column, rows[column], before[column])).any():
            yield column, differs.idxmax()


def _cell(row: pd.Series, column: str) -> str:
    if column in _RATES:
        return _RATES[column](row[column])
    value = format_time(row[column]) if column == "end" else row[column]
    return f"`{column}` {value:.9g}" if isinstance(value, float) else f"`{column}` {value[:80]!r}"


def _refusal(path: Path, row: pd.Series, other: pd.Series, column: str, rest: str) -> UserError:
    return UserError(
        f"{path}, line {row.name}: {row['probe']} on {row['system']} at "
        f"{format_time(row['start'])} has {_cell(row, column)} here, and was given "
        f"{_cell(other, column)} {rest}"
    )


def check_against_known(
    path: Path, rows: pd.DataFrame, before: pd.DataFrame, facts: Collection[str], doubt: str
) -> None:
    """Refuse rows that contradict those at the same place in `before`. The index is their line."""
    for column, line in differences(rows, before, [*MEASURED, *facts]):
        fix = "correct the file, or `burstlab withdraw` the earlier import"
        if column in _RATES:
            fix = doubt or "check the unit, or give another benchmark its own name under `probe`"
        raise _refusal(path, rows.loc[line], before.loc[line], column, f"before; {fix}")


def _in_the_habit(rows: pd.DataFrame, known: pd.DataFrame) -> pd.Series:
    """Whether each row's probe mostly has several results at a time, as a job's iterations."""
    every = pd.concat([known, rows], ignore_index=True)
    several = identities(every).groupby([every[n] for n in _MOMENT], dropna=False).nunique() > 1
    counts = several.groupby(level=SERIES).agg(["sum", "mean"])
    habits = counts.index[(counts["sum"] >= _FEWEST_HABITS) & (counts["mean"] > 0.5)]
    return pd.Series(rows.set_index(SERIES).index.isin(habits), rows.index)


def check_within_file(
    path: Path, rows: pd.DataFrame, new: pd.Index, known: pd.DataFrame, facts: Collection[str]
) -> None:
    """Refuse two rows of one probe and time that differ, unless they are seen to be repeats, or
    none of them is among the `new` lines."""
    analysed = {*_MOMENT, *MEASURED, *facts, "empty_cells"}
    apart = [*_MOMENT, *(name for name in rows if name not in analysed)]
    rows = rows[rows.duplicated(_MOMENT, keep=False)]
    if rows.empty:
        return
    groups = rows.groupby(apart, dropna=False).ngroup()
    lines = rows.index.to_series()
    firsts = lines.groupby(groups).transform("first")
    same_result = identities(rows).groupby(groups).transform("nunique") == 1
    suspect = lines.isin(new).groupby(groups).transform("any")
    rows = rows[suspect & (same_result | ~_in_the_habit(rows, known))]
    first = rows.loc[firsts[rows.index]].set_axis(rows.index)
    for column, line in differences(rows, first, [*MEASURED, *facts]):
        fix = f"remove one, or if both are results, number them in a column `{REPEAT}`"
        rest = f"on line {firsts[line]}; {fix}"
        raise _refusal(path, rows.loc[line], first.loc[line], column, rest)
