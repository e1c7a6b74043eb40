"""The observations that count, each as a fraction of its probe's peak (section IV-A)."""

from collections.abc import Iterator, Sequence

import pandas as pd

from burstlab.topics.history.format import ATTRIBUTES, COUNTS
from burstlab.topics.history.settings import Rows

SERIES = ["system", "probe"]
_FIRST = [*SERIES, "start", "bytes_per_s", "fraction_of_peak", *ATTRIBUTES, "end", "status"]


def _of_other_kind(rows: pd.DataFrame, settings: Rows) -> Iterator[tuple[str, pd.Series]]:
    """Rows that have no part in the peak either."""
    if settings.complete_only:
        yield "complete_only", rows["empty_cells"] > 0
    if settings.above_processes:
        yield "above_processes", rows["processes"] <= settings.above_processes
    yield "exclude_probes", rows["probe"].isin(settings.exclude_probes)


def _out_of_range(rows: pd.DataFrame, settings: Rows) -> Iterator[tuple[str, pd.Series]]:
    if settings.since:
        yield "since", rows["start"] < pd.Timestamp(settings.since, tz="UTC").timestamp()
    if settings.before:
        yield "before", rows["start"] >= pd.Timestamp(settings.before, tz="UTC").timestamp()
    if settings.above_size:
        yield "above_size", rows["bytes"] <= settings.above_size


def _without(
    rows: pd.DataFrame, filters: Iterator[tuple[str, pd.Series]], dropped: dict[str, int]
) -> pd.DataFrame:
    gone = pd.Series(False, rows.index)
    for key, which in filters:
        if number := int((which & ~gone).sum()):
            dropped[key] = number
        gone |= which
    return rows[~gone]


def _by_size(rows: pd.DataFrame) -> pd.Series:
    """A benchmark on fewer processes is another probe, and no regression. The first size keeps the
    plain name, so that a later one renames nothing."""
    first = rows.sort_values("start", kind="stable").groupby(SERIES)["processes"].transform("first")
    sizes = rows["processes"].map(" ({:.0f} processes)".format, na_action="ignore")
    later = sizes.where(rows["processes"] != first.sort_index())
    return rows["probe"] + later.astype("str").fillna("")


def select(
    rows: pd.DataFrame, settings: Rows, facts: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """In order of time, and how many rows each setting left out. Failed results stay."""
    dropped: dict[str, int] = {}
    rows = _without(rows, _of_other_kind(rows, settings), dropped).reset_index(drop=True)
    rows = rows.assign(probe=_by_size(rows))
    peaks = rows.groupby(SERIES)["bytes_per_s"].transform("max")
    rows = rows.assign(
        fraction_of_peak=rows["bytes_per_s"] / peaks,
        coverage_bandwidth=rows["coverage_bandwidth"].where(lambda it: it <= settings.max_coverage),
    )
    rows = _without(rows, _out_of_range(rows, settings), dropped)
    further = [name for name in ("day", "job", *facts) if name in rows and rows[name].notna().any()]
    columns = list(dict.fromkeys([*_FIRST, *COUNTS, *further]))
    return rows.sort_values(["start", *SERIES], ignore_index=True)[columns], dropped
