"""The tables' own CSV writer, against the standard library's reader."""

import csv
import io
import math

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from burstlab.results.csv_text import csv_text
from support.properties import seeded

TEXTS = st.none() | st.text("ab é,\"'\n\r\t=+-@", max_size=4)
ROWS = st.lists(st.tuples(TEXTS, st.floats(), st.integers(-(2**63), 2**63 - 1), st.booleans()))


def as_written(text):
    return "'" * bool(text and text.lstrip("'").startswith(tuple("=+-@\t\r"))) + (text or "")


@seeded(60)
@given(ROWS, st.sampled_from(["str", object]))
def test_every_cell_is_read_back(rows, kind):
    frame = pd.DataFrame(rows, columns=['a "text"', "bytes_per_s", "count", "flag"])
    written = csv_text(frame.astype({'a "text"': kind}))
    expected = [
        [as_written(text), "" if math.isnan(rate) else f"{rate:.9g}", str(count), str(flag)]
        for text, rate, count, flag in rows
    ]
    assert list(csv.reader(io.StringIO(written, newline=""))) == [list(frame), *expected]


def test_counts_with_gaps_mixed_kinds_and_a_lone_column():
    frame = pd.DataFrame({"bytes": [2.0**40, None, 0.0], "mixed": [1, True, 1.0]})
    assert csv_text(frame) == "bytes,mixed\n1099511627776,1\n,True\n0,1.0\n"
    assert csv_text(frame[["bytes"]], header=False) == '1099511627776\n""\n0\n'
