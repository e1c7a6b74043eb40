"""IOR's output as archives have it. tests/data/README.md says which files are synthetic."""

import json
import re
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, MIB
from burstlab.bursts.importing.filing import import_sources
from burstlab.bursts.importing.ior import read_ior
from burstlab.bursts.importing.logs import command_options, lasting_folder
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.cli.imports import import_ior, import_pairs
from burstlab.design.study import Study
from burstlab.formats.sample import FAILED, OK
from support.machine import DATA
from support.properties import seeded, with_slips
from support.studies import measurements, pairs_of
from support.user_files import saved
from support.workflow import findings_of, run_rules, table_of

CASES = DATA / "ior-cases"
PLAIN = (CASES / "folder-with-empty-log/job-101.out").read_text()


def rows_in(path):
    sources = read_ior([CASES / path], "ior", "UTC", print)
    return pd.concat([source.rows for source in sources], ignore_index=True)


def edited(folder, *changes, text=PLAIN):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return rows_in(saved(folder, text, "job.out"))


def setting_of(rows, name):
    return [dict(part.split("=") for part in own.split(";")).get(name) for own in rows["setting"]]


@pytest.mark.parametrize(
    ("name", "size", "seconds"),
    [
        ("2.10-summary-only.txt", 8 * MIB, [8 / 376.61, 8 / 1471.43]),
        ("2.10-verbose.txt", 8 * MIB, [0.020931, 0.005319, 0.021616, 0.005606]),
        ("label-hydra.txt", 8 * MIB, [0.021627, 0.000533]),
        ("label-open-mpi.txt", 32 * GIB, [8, 4]),
        ("label-pals.txt", 32 * GIB, [8, 4]),
        ("csv-without-numtasks.csv", 4 * GIB, [8]),
        ("json-remove.json", 2 * MIB, [0.007664, 0.0001249, 0.01112, 0.0001521]),
        ("47008.txt", 4_700_800, [0.018391]),
        ("ior-wearout.txt", 536_870_912, [5, 5.5, 6, 8]),
        ("close-holds-the-write.txt", 32 * GIB, [20]),
    ],
)
def test_bytes_and_seconds(name, size, seconds):
    rows = rows_in(name)
    assert (set(rows["bytes"]), set(rows["status"])) == ({size}, {OK})
    assert list(rows["seconds"]) == pytest.approx(seconds, rel=5e-4)


def test_what_else_those_files_say(capsys):
    assert setting_of(rows_in("47008.txt"), "transfer_bytes") == ["47008"]
    assert list(rows_in("csv-without-numtasks.csv")["writers"]) == [4]
    assert rows_in("2.10-verbose.txt")["start"][0] == 1798288760  # Its data signature.
    assert setting_of(rows_in("2.10-summary-only.txt"), "mean_of") == ["2", "2"]
    rows_in("close-holds-the-write.txt")
    assert "with them IOR gives 30.01 s and 1,092 MiB/s" in capsys.readouterr().out
    rows_in("label-pals.txt")
    assert "closing" not in capsys.readouterr().out


def test_a_banner_after_other_text_begins_a_run_and_two_paths_are_two_settings():
    for name in ("banner-after-other-text.txt", "two-file-systems.txt"):
        rows = rows_in(name)
        assert rows["run"].nunique() == 2
        assert setting_of(rows, "path") == ["/flash/demo", "/campaign/demo"]


@pytest.mark.parametrize(
    ("path", "lasting"),
    [
        ("/scratch/snx11025/ann/ior.4711002/", "/scratch/snx11025/ann/ior.*"),
        ("/lus/fs2/2026.03.01-02.00.07/striped", "/lus/fs2/*/striped"),
        ("/work/job_77/tmp.x81hZq0Lw3", "/work/*/*"),
        ("/mnt/a/stripe_32/run20260301", "/mnt/a/stripe_32/*"),
    ],
)
def test_a_jobs_own_folder_is_no_new_setting(path, lasting):
    assert lasting_folder(path) == lasting


def test_options_in_every_spelling():
    command = "ior -wre -t1m '-b' 4g -s=5 -O a=1,useO_DIRECT=1 --posix.odirect -o /x-e -G -3"
    assert command_options(command, "wre") == {
        **dict.fromkeys(("w", "r", "e", "a", "useo_direct"), "1"),
        **{"t": "1m", "b": "4g", "s": "5", "posix.odirect": "", "o": "/x-e", "G": "-3"},
    }


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("-F", "-F --posix.lustre.stripecount=8 --posix.lustre.stripesize 4m"),
        ("-F", "-F -O lustreStripeCount=8,lustreStripeSize=4m"),
        ("Results:", "Lustre stripe size : 4 MiB\nLustre stripe count : 8\nResults:"),
        ("Results:", "\tstriping_factor = 2\n\tstriping_factor = 8\n\tstriping_unit = 4194304"),
        ("IOR-3", "/scratch/demo\nstripe_count:  8 stripe_size:   4194304 pattern: 0\nIOR-3"),
        ("Finished", "lmm_stripe_count:  8\nlmm_stripe_size:   4194304\nFinished"),
    ],
)
def test_the_layout_wherever_it_is_said(tmp_path, old, new):
    rows = edited(tmp_path, old, new)
    layouts = rows[["stripe_count", "stripe_bytes", "default_layout"]].to_numpy().tolist()
    assert layouts == [[8, 4 * MIB, False]] * 2


def test_a_listed_layout_belongs_to_its_own_start(tmp_path):
    later = PLAIN.replace("10:00:00", "11:00:00")
    one, many = "stripe_count: 1\n", "stripe_count: -1\n"
    for text in (one + PLAIN + many + later, PLAIN + one + later + many):
        assert setting_of(edited(tmp_path, text=text), "stripe_count") == ["1", "1", "all", "all"]


@pytest.mark.parametrize("words", ["not supported in selected backend", "only available in POSIX"])
def test_a_dropped_fsync_is_none_and_spares_the_next_start(tmp_path, words):
    text = (CASES / "fsync-switched-off.txt").read_text()
    later = text.partition("\n")[2].replace("10:00:00", "11:00:00")
    rows = edited(tmp_path, "not supported in selected backend", words, text=text + later)
    assert (setting_of(rows, "fsync"), list(rows["cached"])) == (["no", "yes"], [True, False])


def test_only_posix_is_direct(tmp_path):
    direct = ("-e", "--posix.odirect")
    assert not edited(tmp_path, *direct)["cached"][0]
    assert edited(tmp_path, *direct, ": POSIX", ": MPIIO")["cached"][0]


def test_a_script_hides_its_syncing_but_not_its_interface():
    rows = rows_in("script-fsync.txt")
    assert set(setting_of(rows, "fsync")) == {"unknown"}
    assert list(rows["interface"]) == ["posix"] * 8 + ["mpiio"] * 4


def test_version_3_2_has_its_nodes():
    rows = rows_in("3.2-no-nodes-line.txt")
    assert (setting_of(rows, "nodes"), list(rows["cached"])) == (["4", "4"], [False, False])


def test_a_shift_round_all_nodes_reads_from_the_cache(tmp_path):
    assert [edited(tmp_path, "-F", f"-F -Q {n}")["cached"][1] for n in (3, 4)] == [False, True]


def test_delays_move_the_starts(tmp_path):
    assert list(rows_in("delay.txt")["start"] % 60 // 1) == [26, 31, 35]
    assert list(edited(tmp_path, "-F", "-F -d 5")["start"] % 60) == pytest.approx([5, 18.02])


def test_wrong_data_is_a_failure(tmp_path):
    assert list(rows_in("wrong-data.txt")["status"]) == [FAILED]
    after_the_write = "WARNING: Incorrect data on write (2 errors found).\nread  "
    assert list(edited(tmp_path, "read  ", after_the_write)["status"]) == [FAILED, OK]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ((": POSIX", ": DUMMY"), "`-a DUMMY` moves no data"),
        ((PLAIN, (CASES / "dry-run.txt").read_text()), "a dry run moves no data"),
        (("2026", "2126"), "line 29: this result is dated in the future"),
        (("4085.79", "8085.79"), "line 29: .* give 63.3 GiB, but the test had only 32 GiB"),
        (("8.00 ", "9.00 "), "line 29: this result is cut short or garbled"),
        (("4085.79", "4085790000"), "line 29: no storage gives 32 tasks"),
    ],
)
def test_what_is_impossible_is_refused(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        edited(tmp_path, *changes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("slips")


@seeded(80)
@given(
    st.sampled_from(["2.10-summary-only.txt", "2.10-verbose.txt", "json-remove.json", "delay.txt"]),
    st.randoms(use_true_random=True),
)
def test_a_damaged_log_is_read_or_refused_by_name(folder, name, random):
    path = saved(folder, with_slips((CASES / name).read_bytes(), random), name)
    try:
        rows = rows_in(path)
    except UserError as error:
        assert name in str(error)
    else:
        assert ((rows["seconds"] > 0) & (rows["bytes"] > 0)).all()


def test_a_bad_file_is_named_and_the_rest_go_in(tmp_path, capsys):
    logs = sorted((CASES / "folder-with-empty-log").iterdir())
    import_ior(tmp_path / "study", [*logs, DATA / "tools/mdtest.txt"], "ior", None, None)
    out, err = capsys.readouterr()
    assert "Imported 2 rows in 1 run. Read 1 file, skipped 2." in out
    assert re.search(r"skipped: \S*job-102.out is empty", err)
    assert "give it to `burstlab import mdtest`" in err
    import_ior(tmp_path / "study", [logs[0].parent], "ior", None, None)
    assert "all of this already. Read 1 file, skipped 1." in capsys.readouterr().out


def test_the_ranks_of_a_refused_start_do_not_count_alone(tmp_path):
    saved(tmp_path, (CASES / "ior-wearout.ranks.csv").read_text(), "ior-wearout.ranks.csv")
    with pytest.raises(UserError, match="DUMMY"):
        edited(tmp_path, ": POSIX", ": DUMMY", text=(CASES / "ior-wearout.txt").read_text())


def test_an_earlier_reading_is_pointed_out_and_replaced(tmp_path, capfd):
    """The earlier release took the two starts in this file for one, and kept no path."""
    study, path = tmp_path / "study", CASES / "banner-after-other-text.txt"
    first, second = read_ior([path], "ior", "UTC", print)
    rows = pd.concat([first.rows, second.rows]).assign(run="old", instance=[0, 1], setting="")
    facts = {name: first.facts[name] for name in ("tool", "command")}
    import_sources(study, [replace(first, rows=rows, facts=facts)])
    stored, request = measurements(study), f"Give {path.name} to `burstlab import ior` again"
    run_rules(study, "provenance")
    assert request in capfd.readouterr().out
    (run,) = json.loads((study / "work/provenance.json").read_text())["runs"]
    assert request in run["cautions"][0]
    assert "as a dry run is, its runs are no measurements" in run["cautions"][0]
    for closing_line in ("2 runs. They replace 1 run", "Nothing is new"):
        import_ior(study, [path], "ior", None, None)
        assert closing_line in capfd.readouterr().out
    assert sorted(setting_of(pairs_of(Study.open(study)), "path")) == [
        "/campaign/demo",
        "/flash/demo",
    ]
    assert stored.items() < measurements(study).items()


@pytest.mark.usefixtures("quick_run_files")
@pytest.mark.parametrize("is_printed", [True, False])
def test_a_stripe_count_does_not_pose_as_a_weekday(tmp_path, is_printed):
    text = (CASES / "stripe-count-as-weekday.txt").read_text()
    text = text if is_printed else text.replace("striping_factor", "another_hint")
    import_ior(tmp_path / "study", [saved(tmp_path, text)], "ior", None, None)
    run_rules(tmp_path / "study", "calendar")
    finding = findings_of(tmp_path / "study")["day_of_week"]
    if is_printed:
        assert set(table_of(tmp_path / "study", "instances")["stripe_count"]) == {1, 32}
        assert finding["verdict"] != "yes"
        assert "goes with the time of the week" in finding["statement"]
    else:
        assert "The layout of the imported writes is unknown" in finding["statement"]


@pytest.mark.usefixtures("quick_run_files")
def test_an_unknown_stripe_size_is_not_zero_bytes(tmp_path):
    import_pairs(tmp_path, [DATA / "tables/pairs-striping-no-stripe-size.csv"], None, None)
    run_rules(tmp_path, "striping")
    assert "8 stripes change bandwidth by +286 %" in findings_of(tmp_path)["striping"]["statement"]


def test_impossible_pairs_are_refused(tmp_path):
    text = (DATA / "tables/pairs-start-yyyymmddhh.csv").read_text()
    for start, seconds, message in (
        ("2026031410", "0.25", "in the future"),
        ("20260314", "0.25", "in 1970"),
        ("1772366400", "1e-11", "no storage moves"),
    ):
        path = saved(tmp_path, text.replace("0.25,2026031410", f"{seconds},{start}"))
        with pytest.raises(UserError, match=f"line 2: .*{message}"):
            read_pairs(path, "UTC", print)
