"""Each look at a part, against the looks at its peers at about the same time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_WINDOW, _LATELY_S = 16, 10
_LEAST_NOISE, _APART = 0.03, 0.2
_SD_PER_MAD, _SD_IN_UPPER_TAIL = 1.4826, 0.607


class Look(NamedTuple):
    part: str
    start: float
    log_rate: float
    clients: frozenset[int]
    chosen: bool = False
    """Whether it was taken because the part had looked slow. Such a look is nobody's peer."""
    target: str = ""
    """In a look at a node: the one target that it used."""


def _nearest(place: NDArray[np.intp], count: int, width: int) -> NDArray[np.intp]:
    width = min(width, count)
    return np.clip(place - width // 2, 0, count - width)[:, None] + np.arange(width)


def levels_of(looks: Sequence[Look]) -> tuple[NDArray[np.float64], float]:
    """Return the log of each look's speed over its peers', or NaN, and the noise of one look.

    The looks are in order and of one load. The peers' upper quartile stands for the moment, so
    half of them may be slow.
    """
    value = np.array([look.log_rate for look in looks])
    chosen = np.array([look.chosen for look in looks])
    part = np.unique([look.part for look in looks], return_inverse=True)[1]
    if not len(plain := np.flatnonzero(~chosen)):
        return np.full(len(looks), np.nan), np.inf
    place, rows = np.searchsorted(plain, np.arange(len(looks))), np.arange(len(looks))
    window = plain[_nearest(place, len(plain), _WINDOW)]
    peers = np.sort(np.where(part[window] == part[:, None], np.nan, value[window]))
    usual = peers[rows, np.ceil(0.75 * (np.isfinite(peers).sum(axis=1) - 1)).astype(int)]
    raw = (value - usual)[plain]
    if not len(raw := raw[np.isfinite(raw)]):
        return np.full(len(looks), np.nan), np.inf
    upper, top = np.quantile(raw, [0.75, 0.9])
    well = raw[raw >= upper - max(_APART, 3 * (top - upper) / _SD_IN_UPPER_TAIL)]
    centre = min(float(np.median(well)), 0)
    noise = max(_SD_PER_MAD * float(np.median(np.abs(well - np.median(well)))), _LEAST_NOISE)
    # A return may come after a pause, in which the whole file system has slowed down.
    start = np.array([look.start for look in looks])
    lately = np.where(np.abs(start[window] - start[:, None]) < _LATELY_S, value[window], -np.inf)
    beside = np.maximum(
        value[plain[_nearest(place, len(plain), 2)]].max(axis=1), lately.max(axis=1)
    )
    return value - np.where(chosen, np.minimum(usual + centre, beside), usual + centre), noise
