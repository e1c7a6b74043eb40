"""Working a piece at a time must give what working on all rows at once gives."""

from unittest import mock

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from burstlab.stats import grouping, piecewise
from support.properties import seeded


@st.composite
def rows(draw):
    """Groups that follow each other, mingle with their neighbours, or lie anywhere."""
    random, count = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(0, 60))
    group = np.arange(count) // 3 + random.integers(draw(st.sampled_from([1, 2, 30])), size=count)
    return group, random.integers(-1, 3, count), random.normal(size=count)


def results(group, member, values):
    return [
        grouping.numbered(group, member),
        grouping.numbered(member, group),
        grouping.sizes(group),
        grouping.varies(member, group),
        grouping.means(values, group, weights=np.abs(values)),
        grouping.levels(values, group, 0.3),
        grouping.against_the_others(values, group, member, 0.3),
    ]


@seeded(80)
@given(rows(), st.integers(1, 9))
def test_the_size_of_pieces_changes_no_digit(columns, size):
    whole = results(*columns)
    with mock.patch.object(piecewise, "ROWS", size):
        for own, expected in zip(results(*columns), whole, strict=True):
            np.testing.assert_array_equal(own, expected, strict=True)
    frame = pd.DataFrame(dict(zip(("group", "member", "value"), columns, strict=True)))
    keys = frame[["group", "member"]]
    assert list(whole[0]) == list(frame.groupby(list(keys), sort=False).ngroup())
    assert list(grouping.first_rows(whole[0])) == list(keys.drop_duplicates().index)


@seeded(40)
@given(rows(), st.integers(1, 4))
def test_ranges_hold_every_row_once_and_split_no_value(columns, size):
    frame = pd.DataFrame({"group": columns[0] - 1})
    with mock.patch.object(piecewise, "ROWS", size):
        parts = list(piecewise.ranges_of(frame, "group"))
    assert sorted(pd.concat(parts).index) == list(frame.index)
    values = [value for part in parts for value in sorted(set(part["group"]))]
    assert values == sorted(set(frame["group"]))
