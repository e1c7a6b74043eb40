"""Axes and curves that several figures draw."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from burstlab.base.units import MIB

RATE_LABEL = "Aggregate bandwidth (MiB/s)"


def in_mib(instances: pd.DataFrame) -> pd.Series:
    return instances["aggregate_bytes_per_s"] / MIB


def plain_numbers(*log_axes: Axis, form: str = "g") -> None:
    """Label the ticks with plain numbers, in place of powers of ten."""
    for axis in log_axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: format(value, form)))
        axis.set_minor_formatter(NullFormatter())


def log_x(axes: Axes, values: Sequence[float] | pd.Series) -> None:
    """Make x logarithmic, with plain numbers at a density that suits the range."""
    span = max(values) / min(values)
    if span < 4:
        axes.locator_params(axis="x", nbins=4)
        return
    axes.set_xscale("log")
    steps = (1, 2, 5) if span < 30 else (1, 3) if span < 200 else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    plain_numbers(axes.xaxis)


def rising_steps(
    axes: Axes, values: Iterable[float], shares: Iterable[float], **style: Any
) -> None:
    """Draw a distribution from 0. `values` are in order, each with the share at or below it."""
    x = list(values)
    axes.step([x[0], *x], [0, *shares], where="post", **style)


def cdf(axes: Axes, values: pd.Series, **style: Any) -> None:
    """Draw the empirical distribution, at no more points than can be seen."""
    ranked = np.sort(values.dropna().to_numpy(float))
    if len(ranked):
        places = np.unique(np.linspace(0, len(ranked) - 1, 1000).astype(int))
        rising_steps(axes, ranked[places], (places + 1) / len(ranked), **style)
