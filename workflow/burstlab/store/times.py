"""The tables' times as numbers again."""

import pandas as pd


def epoch_seconds(iso_times: pd.Series) -> pd.Series:
    moments = pd.to_datetime(iso_times, format="ISO8601", utc=True)
    return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
