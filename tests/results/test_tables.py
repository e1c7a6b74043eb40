"""How numbers are spelt in CSV tables."""

import io

import pandas as pd
import pytest

from burstlab.results.tables import to_csv


@pytest.mark.parametrize(
    ("column", "values", "cells"),
    [
        ("bytes", [123_456_789_012, None, 0], ["123456789012", "", "0"]),
        ("opens", [2.0**53, 7.0], ["9007199254740992", "7"]),
        ("bytes_per_s", [2**31, None], ["2.14748365e+09", ""]),
        ("mean_bytes", [2**31, 1 / 3], ["2.14748365e+09", "0.333333333"]),
        ("ratio", [float("inf"), 1e300], ["inf", "1e+300"]),
    ],
)
def test_counts_have_every_digit_and_other_numbers_nine(column, values, cells):
    to_csv(pd.DataFrame({"name": "a", column: values}), file := io.StringIO(), header=False)
    assert file.getvalue().split() == [f"a,{cell}" for cell in cells]
