"""What the report is made from, with pseudonyms."""

from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.results.pseudonyms import Names
from burstlab.store.subjects import with_pseudonyms

_QUOTED = ("mount", "system", "target")
"""The columns whose paths a finding may quote."""


def without_names(
    tables: dict[str, pd.DataFrame], documents: list[Any]
) -> tuple[dict[str, pd.DataFrame], list[Any]]:
    quoted = [
        list(table[it].unique()) for table in tables.values() for it in _QUOTED if it in table
    ]
    names = Names.of_study(Path.cwd()).knowing([quoted, [it.get("configs") for it in documents]])
    hidden = {name: with_pseudonyms(names, name, table) for name, table in tables.items()}
    return hidden, names.document(documents)
