"""What notes keep from a verdict. Whoever signs it has to know."""

import pandas as pd

from burstlab.results.marks import amounts

_NOUNS = {"workload_runs_left_out": "run", "results_left_out": "imported result"}


def bearing(notes: pd.DataFrame) -> pd.DataFrame:
    return notes[notes[list(_NOUNS)].sum(axis=1) > 0]


def left_out_by(notes: pd.DataFrame) -> str:
    """Return a sentence from notes.csv; empty if nothing is left out."""
    words = amounts({noun: notes[column].sum() for column, noun in _NOUNS.items()})
    return f"Notes in the config leave {words} out of this verdict." if words else ""
