"""Going through millions of rows a piece at a time, so that what is made on the way stays small."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ROWS = 250_000
_RANGE_IN_PIECES = 4

Array = NDArray[Any]


def pieces(count: int) -> list[slice]:
    """Return slices that cover so many rows. There is always one."""
    return [slice(first, first + ROWS) for first in range(0, count or 1, ROWS)]


def whole_groups(group: Array) -> list[slice]:
    """Return pieces that split no group. Where the groups' rows mingle, they are larger."""
    if len(group) <= ROWS:
        return [slice(None)]
    apart = np.maximum.accumulate(group[:-1]) < np.minimum.accumulate(group[:0:-1])[::-1]
    nexts = (rows.start + int(apart[rows].argmax()) for rows in pieces(len(apart))[1:])
    cuts = [row + 1 for row in nexts if apart[row]]
    return [slice(*ends) for ends in pairwise([0, *cuts, len(group)])]


def by_groups(function: Callable[..., Array], group: Array, *columns: Array) -> Array:
    """Return `function(group, *columns)`, whose value in a row depends only on that row's group."""
    first, *rest = whole_groups(group)
    result = function(group[first], *(column[first] for column in columns))
    if rest:
        result = np.concatenate([result, np.empty(len(group) - len(result), result.dtype)])
    for rows in rest:
        result[rows] = function(group[rows] - group[rows].min(), *(own[rows] for own in columns))
    return result


def ranges_of(frame: pd.DataFrame, column: str) -> Iterator[pd.DataFrame]:
    """Yield the rows for one range of the column's values after the other. There is always one."""
    values, step = frame[column].to_numpy(), _RANGE_IN_PIECES * ROWS
    if len(values) <= step:
        yield frame
        return
    edges = np.unique(np.sort(values)[: -step // 2 : step]).tolist()
    for low, high in pairwise([*edges, int(values.max()) + 1]):
        yield frame[(values >= low) & (values < high)]
