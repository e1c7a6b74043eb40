"""The form that every reader gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

WHOLE = "the file system"
"""The only part of a source that has none."""

Form = Literal["counter", "amount", "level", "state"]
"""A running total; the increase since the sample before; the mean since then, per second or in
percent; or what was so at that moment."""

SAMPLE = np.dtype([("time", "f8"), ("part", "u4"), ("value", "f8")])
Samples = NDArray[Any]
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Description:
    """One metric of the parts of a file system: its targets, servers or disks."""

    source: str
    """Two sources may have seen the same traffic, so they are never added up."""
    metric: str
    form: Form
    step_s: float
    """The usual time between a part's samples; 0 if no part has two."""
    filesystem: str
    """As the source names it, if it does."""
    lists_parts: bool
    """Whether the source says that `parts` are all there are."""
    parts: list[str]


@dataclass(frozen=True)
class Series(Description):
    samples: Samples
    """By time, in epoch seconds. `part` is a place in `parts`, and an unknown value is NaN."""
    mount: str


def by_part(samples: Samples) -> NDArray[np.intp]:
    """Return the order by part and time, with only a repeated sample's last known value."""
    order = np.lexsort((~np.isnan(samples["value"]), samples["time"], samples["part"]))
    last = np.ones(len(order), bool)
    last[:-1] = (np.diff(samples["time"][order]) != 0) | (np.diff(samples["part"][order]) != 0)
    return order[last]


def usual_step(samples: Samples, form: Form) -> float:
    """Return the lower median step. `samples` are in the order of `by_part`."""
    if form == "counter":  # There NaN also marks a reset, which comes between the samples.
        samples = samples[~np.isnan(samples["value"])]
    steps = np.diff(samples["time"])[np.diff(samples["part"]) == 0]
    return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 0.0


def make_series(
    source: str,
    metric: str,
    form: Form,
    rows: pd.DataFrame,
    filesystem: str = "",
    mount: str = "",
    all_parts: Iterable[str] | None = None,
) -> list[Series]:
    """Return the series in the columns `time`, `part` and `metric`, if any value is known.

    No metric can be negative, so such a value is unknown."""
    rows = rows[rows["time"].notna() & rows["part"].notna()]
    values = rows[metric].astype(float)
    if (values := values.where((values >= 0) & (values < np.inf))).isna().all():
        return []
    parts = sorted({*rows["part"].unique(), *(() if all_parts is None else all_parts)})
    samples = np.empty(len(rows), SAMPLE)
    samples["time"], samples["value"] = rows["time"].round(3), values
    samples["part"] = pd.Categorical(rows["part"]).set_categories(parts).codes
    samples = samples[by_part(samples)]
    step = usual_step(samples, form)
    samples = samples[np.argsort(samples["time"], kind="stable")]
    listed = all_parts is not None
    return [Series(source, metric, form, step, filesystem, listed, parts, samples, mount)]
