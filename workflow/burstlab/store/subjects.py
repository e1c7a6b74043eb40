"""The kinds of data that hold names, and any table with pseudonyms."""

import pandas as pd

from burstlab.results.pseudonyms import Names, hide_columns
from burstlab.topics.census.names import CENSUS
from burstlab.topics.darshan.names import DARSHAN

SUBJECTS = (DARSHAN, CENSUS)


def with_pseudonyms(names: Names, name: str, table: pd.DataFrame) -> pd.DataFrame:
    columns = next((subject.columns for subject in SUBJECTS if name in subject.tables), {})
    return hide_columns(names, table, columns)
