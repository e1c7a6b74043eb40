"""One seed of each synthetic study whose answer is known."""

import pytest

from support.cases import all_cases

pytestmark = pytest.mark.usefixtures("quick_run_files")

CASES = all_cases()


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_known_answer_is_given(tmp_path, name):
    results = CASES[name].analysed(tmp_path, seed=0)
    assert not CASES[name].wrong(results)
    assert CASES[name].right(results)
