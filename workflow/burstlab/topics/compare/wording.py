"""A comparison's rows in words, the same for the terminal and for the page."""

import math
from collections.abc import Callable, Iterator

import pandas as pd

from burstlab.base.units import counted, format_rate, format_size, percent, some_of
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.compare.comparison import ALIKE, LOAD, WHOLE
from burstlab.topics.compare.workloads import UNDATED

_NAMED = [*WHOLE, "setting"]
_DAYS = f"measure each side on {MIN_JOBS} days or more, or in turns"


def experiment_name(row: pd.Series) -> str:
    kind = ["cached"] if row["cached"] else []
    kind += [] if row["direction"] == "write" else [row["direction"]]
    return f"{row['experiment']} ({' '.join(kind)})" if kind else str(row["experiment"])


def whole_name(row: pd.Series, settings: pd.DataFrame) -> str:
    there = (settings[WHOLE] == row[WHOLE]).all(axis=1).sum()
    part = f", {row['settings']} of {there} settings" if row["settings"] < there else ""
    return experiment_name(row) + part


def _part(key: str, value: str) -> str:
    if key.endswith("_bytes") and value.isdecimal():
        return f"{key.removesuffix('_bytes')}={format_size(int(value)).replace(' ', '')}"
    return f"{key}={value}" if value else key


def rate_of(row: pd.Series, side: str) -> str:
    """A side's bandwidth, or its operations a second; empty if it has neither."""
    if not math.isnan(rate := row[f"bytes_per_s_{side}"]):
        return format_rate(rate)
    if math.isnan(rate := row.get(f"ops_per_s_{side}", math.nan)):
        return ""
    return f"{rate:,.0f} op/s" if rate >= 100 else f"{rate:.3g} op/s"


def jobs_and_dates(instances: pd.DataFrame, dated: Callable[[float], str]) -> str:
    starts = instances["start"][instances["start"] != UNDATED]
    ends = dict.fromkeys(map(dated, (starts.min(), starts.max()))) if len(starts) else ["undated"]
    return f"{counted(instances['job'].nunique(), 'job')}, {' to '.join(ends)}"


def in_short(setting: str) -> str:
    return " ".join(_part(*part.partition("=")[::2]) for part in setting.split(";") if part)


def setting_name(row: pd.Series, settings: pd.DataFrame) -> str:
    """A setting's name, with whatever tells it from others of its name."""
    namesakes = settings[(settings[_NAMED] == row[_NAMED]).all(axis=1)]
    unlike = [column for column in ALIKE if len(namesakes) > 1 and namesakes[column].nunique() > 1]
    return in_short(";".join([row["setting"], *(f"{column}={row[column]}" for column in unlike)]))


def setting_names(table: pd.DataFrame) -> pd.Series:
    """The name of each of the table's settings, after its experiment's."""
    names = {
        label: f"{experiment_name(row)} {setting_name(row, namesakes)}"
        for _, namesakes in table[table["level"] == "setting"].groupby(_NAMED, dropna=False)
        for label, row in namesakes.iterrows()
    }
    return pd.Series(names, dtype="str")


def interval(low: float, high: float) -> str:
    if math.isnan(low):
        return "none"
    upper = percent(high - 1, "+") if high < 11 else "over +1,000 %"
    return f"{percent(low - 1, '+').removesuffix(' %')} to {upper}"


def target_notes(targets: pd.DataFrame) -> Iterator[str]:
    """Which targets no longer work, and why others have no verdict."""
    own = targets[targets["kind"] == "target"]
    for reason, rows in own[own["verdict"] == "lost"].groupby("reason"):
        yield f"Lost in B: {some_of(list(rows['name']))}: {reason}."
    for reason, rows in own[own["verdict"] == "unknown"].groupby("reason"):
        names = list(rows["name"].unique())
        who = some_of(names) if len(names) <= 3 else counted(len(names), "target")
        step = f"; {_DAYS}" if reason == LOAD else ""
        step = step or ("; add runs of target_survey" if reason.endswith(" jobs") else "")
        yield f"Unknown for {who}: {reason}{step}."
