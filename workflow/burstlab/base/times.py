"""Epoch seconds as the tables' times, and back."""

import numpy as np
import pandas as pd


def epoch_seconds(times: pd.Series) -> pd.Series:
    moments = pd.to_datetime(times, format="ISO8601", utc=True)
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def iso_times(epoch_s: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(epoch_s.to_numpy(float))
    moments = (distinct * 1e6).round().astype("int64").astype("datetime64[us]")
    texts = pd.array(np.datetime_as_string(moments, timezone="UTC").tolist(), dtype="str")
    return pd.Series(texts.take(codes), index=epoch_s.index)
