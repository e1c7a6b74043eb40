"""Axes and curves that several figures draw."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from burstlab.base.units import KIB, size_unit

EAB_LABEL = "Aggregate bandwidth (% of the targets' peak)"


class Rates(NamedTuple):
    """Bandwidths in the unit that suits them, and their axis's label."""

    values: pd.Series
    label: str
    unit_bytes: int


def rate_unit(highest: float) -> tuple[int, str]:
    """Return the unit that suits a rate: its bytes a second, and its name."""
    unit_bytes, name = size_unit(max(KIB, highest / 2))
    return unit_bytes, f"{name}/s"


def in_rate_unit(bytes_per_s: pd.Series, what: str) -> Rates:
    values = bytes_per_s.astype(float)
    unit_bytes, unit = rate_unit(values.max())
    return Rates(values / unit_bytes, f"{what} ({unit})", unit_bytes)


def aggregate(instances: pd.DataFrame) -> Rates:
    return in_rate_unit(instances["aggregate_bytes_per_s"], "Aggregate bandwidth")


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
    """Draw a distribution in percent. `values` are in order, each with the share at or below it."""
    x = list(values)
    axes.step([x[0], *x], 100 * np.array([0, *shares]), where="post", **style)


def cdf(axes: Axes, values: pd.Series, **style: Any) -> None:
    """Draw the empirical distribution, at no more points than can be seen."""
    ranked = np.sort(values.dropna().to_numpy(float))
    if len(ranked):
        places = np.unique(np.linspace(0, len(ranked) - 1, 1000).astype(int))
        rising_steps(axes, ranked[places], (places + 1) / len(ranked), **style)
