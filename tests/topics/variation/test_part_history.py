"""Each part's history and pairings, from SYNTHETIC pairs with planted faults."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.topics.variation import part_history
from burstlab.topics.variation.part_history import against_the_median, evidence_tables
from burstlab.topics.variation.score_file import read_scores
from support.pair_tables import analysed, slowed
from support.reports import both_ways

ROWS = st.tuples(st.floats(-5, 5), st.integers(0, 3), st.integers(0, 5))


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(ROWS, min_size=1, max_size=30))
def test_peers_are_the_median_of_the_other_members(rows):
    logs, block, member = map(np.array, zip(*rows, strict=True))
    for row, level in enumerate(against_the_median(logs, block, member)):
        same = block == block[row]
        others = [logs[same & (member == n)].mean() for n in set(member[same]) - {member[row]}]
        expected = logs[row] - np.median(others) if others else np.nan
        assert level == pytest.approx(expected, abs=1e-9, nan_ok=True)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    table = both_ways(jobs=12, servers=2, rounds=2)
    table = slowed(table, "server == 's1' and direction == 'read'", 0.5)
    table = slowed(table, "target == 't2' and direction == 'write' and run > 6", 0.6)
    return analysed(tmp_path_factory.mktemp("study"), table, rules=["part_history"])


def test_a_loss_shows_at_its_size_in_its_direction_and_time(results):
    history = results.table("part_history").set_index(["name", "direction"]).sort_index()
    assert history.loc["s1", "read"]["effect"].median() == pytest.approx(-0.5, abs=0.03)
    assert history.loc["s1", "write"]["effect"].head(6).median() == pytest.approx(0, abs=0.04)
    late = history.loc["t2", "write"].sort_values("start")
    assert list(late["effect"] < -0.5) == [False] * 6 + [True] * 6
    assert late["bytes_per_s"].tail(6).median() == pytest.approx(0.4 * 2**28, rel=0.15)


def test_a_slow_server_is_slow_with_every_node(results):
    met = results.table("pairings").query("name == 's1'")
    assert set(met["direction"]) == {"read"}
    assert sorted(met["partner"]) == [f"n{number}" for number in range(8)]
    assert (met[["partners", "low_partners"]] == 8).all(axis=None)


def test_in_a_large_study_only_suspects_keep_every_job(results, monkeypatch):
    monkeypatch.setitem(part_history.MOST_ROWS, "target", 90)
    scores, suspects = read_scores(results.folder / "results/scores.h5"), results.table("suspects")
    history = evidence_tables(scores, suspects.query("name == 't2'"), 0.1)[0]
    targets = history[history["kind"] == "target"]
    assert len(targets) <= 90
    assert set(targets.query("name == 't2'")["jobs"]) == {1}
    assert set(targets.groupby(["name", "direction"])["jobs"].sum()) == {12}
