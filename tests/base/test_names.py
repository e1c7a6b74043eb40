"""Spellings of one name, units of bandwidth, and times that cannot be."""

import pytest

from burstlab.base.errors import UserError
from burstlab.base.textfiles.names import spelled_as
from burstlab.base.textfiles.table import parse_table
from burstlab.base.units import rate_unit
from support.user_files import PATH


def test_what_looks_the_same_is_one_name():
    cells = ["ior write", "ior\xa0write", "IOR  Write", "ior\u200b write", "caf\xe9", "cafe\u0301"]
    table = parse_table(PATH, "probe,x\n" + "".join(f"{cell},1\n" for cell in cells), ["probe"])
    assert list(table.names("probe")) == ["ior write"] * 4 + ["caf\xe9"] * 2
    assert set(table.names("probe", ["IOR write"])) == {"IOR write", "caf\xe9"}


def test_paths_and_names_that_a_study_has_stay_apart():
    assert spelled_as(["a", "A"], ["A", "/X", "/x"]) == {"A": "A", "/X": "/X", "/x": "/x"}


def test_a_unit_without_an_i_is_decimal():
    units = ("GB/s", "GiB/s", "kb", "MiB", "B/s")
    assert list(map(rate_unit, units)) == [10**9, 2**30, 1000, 2**20, 1]


@pytest.mark.parametrize(
    ("start", "problem"),
    [("2126031410", "in the future"), ("2126-03-14", "in the future"), ("20260314", "in 1970")],
)
def test_nothing_was_measured_in_the_future(start, problem):
    with pytest.raises(UserError, match=f"line 2: .*{problem}"):
        parse_table(PATH, f"start,x\n{start},1\n", ["start"]).starts("UTC", print)
