"""The criteria, as the report shows them."""

import pandas as pd

from burstlab.pages.render import records
from burstlab.topics.acceptance.wording import in_words


def describe(tables: dict[str, pd.DataFrame]) -> list[dict[str, str]]:
    return list(map(in_words, records(tables["acceptance"])))
