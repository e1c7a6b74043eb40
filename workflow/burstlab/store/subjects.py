"""The kinds of data that hold names, and any table with pseudonyms."""

import pandas as pd

from burstlab.store.census_names import CENSUS
from burstlab.store.darshan_names import DARSHAN
from burstlab.store.pseudonyms import Names, hide_columns

SUBJECTS = (DARSHAN, CENSUS)


def with_pseudonyms(names: Names, name: str, table: pd.DataFrame) -> pd.DataFrame:
    columns = next((subject.columns for subject in SUBJECTS if name in subject.tables), {})
    return hide_columns(names, table, columns)
