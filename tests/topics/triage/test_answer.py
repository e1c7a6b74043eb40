"""What a triage says, from the run files of SYNTHETIC searches."""

import errno
from functools import partial

from support.triage_cases import after, only
from support.triage_machine import BAD, HOUR
from support.triage_runs import add_triage

QUIET = {"targets": 18, "per_server": 3, "nodes": 2, "minutes": 3, "busy": (), "hiccups": 0}
add = partial(add_triage, **QUIET)


def rows(given):
    return [(suspect.kind, suspect.name, suspect.problem) for suspect in given.suspects]


def test_an_outage_stays_one_however_often_it_is_triaged(tmp_path):
    assert add(tmp_path).finding().verdict == "no"
    for hour in (1, 2, 3):
        given = add(tmp_path, began=hour * HOUR, fabric=2000)
        assert rows(given) == [("system", "fs", "slow now")]
    assert add(tmp_path, began=4 * HOUR).finding().verdict == "no"


def test_triages_under_a_file_systems_old_name_count_once_the_names_are_joined(tmp_path):
    add(tmp_path, system="old")
    assert len(add(tmp_path, began=HOUR).triages) == 1
    joined = add(tmp_path, began=2 * HOUR, joined={"old": "fs"})
    assert len(joined.triages) == 3


def test_a_low_total_with_little_history_is_no_all_clear(tmp_path):
    add(tmp_path)
    given = add(tmp_path, began=HOUR, fabric=7000)
    assert (rows(given), given.finding().verdict) == ([], "unknown")


def test_bursts_that_lacked_room_are_not_held_against_larger_ones(tmp_path):
    add(tmp_path)
    given = add(tmp_path, began=HOUR, stream_bytes=32 << 10)
    assert (given.compared, given.suspects) == ([], [])
    assert "too brief" in " ".join(given.notes())


def test_when_nearly_all_targets_are_slow_the_fast_ones_show_it(tmp_path):
    given = add(tmp_path, slow={f"OST{n:04x}": 0.2 for n in range(16)})
    assert given.finding().verdict != "no"


def test_a_lead_of_two_triages_comes_before_a_slower_one_that_is_new(tmp_path):
    add(tmp_path, slow={BAD: 0.6})
    given = add(tmp_path, began=5 * HOUR, slow={BAD: 0.6, "OST0002": 0.3})
    assert [suspect.name for suspect in given.suspects] == [BAD, "OST0002"]
    assert "also slow at 2024-01-01 00:00 UTC" in given.suspects[0].evidence


def test_a_server_that_hangs_is_one_suspect(tmp_path):
    assert rows(add(tmp_path, hangs={"oss03": 20})) == [("server", "oss03", "fails")]


def test_a_fabric_that_collapses_blames_no_node_or_server(tmp_path):
    given = add(tmp_path, fabric=20_000, slow={"all": after(20, 0.002)})
    assert [suspect.kind for suspect in given.suspects] == ["system"]


def test_a_full_quota_is_no_fault(tmp_path):
    (suspect,) = add(tmp_path, fails={"all": 20}, error=errno.EDQUOT).suspects
    assert (suspect.kind, suspect.severity) == ("system", "watch")
    assert "your own quota" in suspect.next_step


def test_small_files_that_lose_only_milliseconds_name_nothing(tmp_path):
    assert rows(add(tmp_path, slow={BAD: only("small", factor=0.4)}, jitter=0.01)) == []


def test_a_target_with_an_error_of_its_own_is_not_lost_among_those_that_hang(tmp_path):
    given = add(tmp_path, fails={BAD: 0}, hangs={f"oss0{n}": 20 for n in range(4)})
    assert {("target", BAD, "fails"), ("system", "fs", "fails")} == set(rows(given))
