"""Two rows that say different things of one result, in one file or across imports."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from burstlab.base.errors import Say, UserError
from burstlab.base.units import counted, format_rate, format_time, some_of
from burstlab.results.rates import format_operations
from burstlab.topics.history.format import ATTRIBUTES, COUNTS, REPEAT, SERIES
from burstlab.topics.history.twins import ROUNDING, identities, metadata_rates

_MOMENT = [*SERIES, "processes", "start"]
_RATES = {"bytes_per_s": format_rate, "ops_per_s": format_operations}
_RESULT = ["status", *_RATES]
MEASURED = [*_RESULT, "end", *COUNTS, *ATTRIBUTES]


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
    return _RATES[column](row[column]) if column in _RATES else f"`{column}` {row[column]!r}"


def _refusal(path: Path, row: pd.Series, other: pd.Series, column: str, rest: str) -> UserError:
    return UserError(
        f"{path}, line {row.name}: {row['probe']} on {row['system']} at "
        f"{format_time(row['start'])} has {_cell(row, column)} here, and was given "
        f"{_cell(other, column)} {rest}"
    )


def check_against_known(
    path: Path, rows: pd.DataFrame, before: pd.DataFrame, doubt: str, say: Say
) -> None:
    """Refuse rows with another result than those at the same place in `before`, and name other
    differences. The index is their line."""
    for column, line in differences(rows, before, _RESULT):
        fix = "correct the file, or `burstlab withdraw` the earlier import"
        if column in _RATES:
            fix = doubt or "check the unit, or give another benchmark its own name under `probe`"
        raise _refusal(path, rows.loc[line], before.loc[line], column, f"before; {fix}")
    further = [name for name in rows if name not in (*_MOMENT, *_RESULT, "empty_cells")]
    if changed := dict(differences(rows, before, further)):
        say(
            f"{path}: known rows have other values under {some_of(list(changed))}, from line "
            f"{min(changed.values())}; the earlier ones stay, unless you withdraw their import"
        )


def _with_repeats(rows: pd.DataFrame, known: pd.DataFrame) -> pd.Series:
    """Whether each row's probe has several rates at some time, as a job's iterations have."""
    every = pd.concat([known, rows], ignore_index=True)
    rates = every["bytes_per_s"].fillna(metadata_rates(every))
    counts = rates.groupby([every[name] for name in _MOMENT], dropna=False).nunique()
    probes = counts.index[counts > 1].droplevel(["processes", "start"])
    return pd.Series(rows.set_index(SERIES).index.isin(probes), rows.index)


def check_within_file(
    path: Path,
    rows: pd.DataFrame,
    new: pd.Index,
    known: pd.DataFrame,
    facts: Collection[str],
    say: Say,
) -> None:
    """Look at the rows that share a probe and a time, if any of them is among the `new` lines.

    Two rates are two results. Two statuses are refused, unless the rows are seen to be repeats.
    """
    rows = rows[rows.duplicated(_MOMENT, keep=False)]
    if rows.empty:
        return
    analysed = {*_MOMENT, *MEASURED, *facts, "empty_cells"}
    apart = [*_MOMENT, *(name for name in rows if name not in analysed)]
    groups, results = rows.groupby(apart, dropna=False).ngroup(), identities(rows)
    lines = rows.index.to_series()
    is_new, has_repeats = lines.isin(new), _with_repeats(rows, known)
    alike = lines.groupby([groups, results.where(has_repeats, -1)]).transform("first")
    suspects = rows[is_new.groupby(alike).transform("any")]
    first = rows.loc[alike[suspects.index]].set_axis(suspects.index)
    for column, line in differences(suspects, first, ["status"]):
        fix = f"remove one, or if both are results, number them in a column `{REPEAT}`"
        rest = f"on line {alike[line]}; {fix}"
        raise _refusal(path, rows.loc[line], first.loc[line], column, rest)
    remarks = {
        "kept as further results, with the probe and time of an earlier row and another rate": (
            groups.duplicated() & ~results.duplicated()
        ),
        "not counted again, with the probe, time and rate (or none) of an earlier row": (
            results.duplicated() & ~groups.duplicated()
        ),
    }
    for words, which in remarks.items():
        if len(own := lines[which & is_new]):
            say(f"{path}: {words}: {counted(len(own), 'row')}, from line {own.iloc[0]}")
