"""Epoch seconds as the tables' times, and back."""

import time
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.units import DAY_S

_RELEASED = 1_798_675_200
"""The end of 2026. A clock that is behind this is wrong, and no reason to refuse a file."""


def is_future(epoch_s: Any) -> Any:
    """Whether a time has not come yet, in whichever zone it was taken."""
    return epoch_s > max(time.time(), _RELEASED) + DAY_S


def epoch_seconds(times: pd.Series) -> pd.Series:
    moments = pd.to_datetime(times, format="ISO8601", utc=True)
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def iso_times(epoch_s: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(epoch_s.to_numpy(float))
    moments = (distinct * 1e6).round().astype("int64").astype("datetime64[us]")
    texts = pd.array(np.datetime_as_string(moments, timezone="UTC").tolist(), dtype="str")
    return pd.Series(texts.take(codes), index=epoch_s.index)
