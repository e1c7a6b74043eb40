"""The call list, the harms' totals, reach and mount points. Logs and probes are SYNTHETIC."""

import gzip
import json
import re
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.base.units import GIB, KIB, MIB
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.topics.darshan import calls, pack
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.cli import import_darshan, import_projects
from burstlab.topics.darshan.costs import Cost, Probes
from burstlab.topics.darshan.importing.digest import digest
from burstlab.topics.darshan.importing.records import read_log
from burstlab.topics.darshan.kept import kept_files
from burstlab.topics.darshan.parts import Part, saving_of
from burstlab.topics.darshan.patterns import HARMS
from burstlab.topics.darshan.probed import of_another_type, of_system
from burstlab.topics.darshan.speed import expected_s
from burstlab.topics.darshan.wording import quoted
from support.darshan_logs import analyse, configure, file_per_process, use, write_log
from support.quick_run_files import without_hdf5
from support.synthetic import Model, synthetic_study
from support.workflow import run_rules, table_of

RANKS = 65536
GATHERED = use(
    *("/fs/all", -1, 40 * GIB, 264),
    osts=[0],
    F_META_TIME=RANKS / 2,
    F_SLOWEST_RANK_TIME=264.5,
    SLOWEST_RANK_BYTES=40 * GIB,
)
"""Every rank opens the file for half a second, and one writes it."""


def reading(nprocs, size, seconds, calls, folder="/fs"):
    counters = {"BYTES_READ": size, "F_READ_TIME": seconds, "READS": calls}
    return [use(f"{folder}/in{n}", n, **counters) for n in range(nprocs)]


def study_of(study, logs, **settings):
    """`logs` has each one's records, processes and further arguments."""
    configure(study, **settings)
    for number, (uses, nprocs, options) in enumerate(logs, 1):
        options = {"job": number, "program": f"code{number}"} | options
        write_log(study.parent / f"logs/{number}.darshan", uses, nprocs, **options)
    import_darshan(study, [study.parent / "logs"], processes=1)
    return study


def as_an_earlier_release_kept_it(study):
    """It divided a shared file's time as all ranks together spent theirs."""
    header, rows = schema.read(kept := study / kept_files(study)[0])
    for row in rows:
        row["groups"] = [group[:12] for group in row["groups"]]
        if row["nprocs"] == RANKS:
            row["groups"][0][-2:] = [264.5 * own / (264 + RANKS / 2) for own in (264, RANKS / 2)]
    kept.unlink()
    lines = map(json.dumps, [header | {"reading": 2}, *rows])
    kept.write_bytes(gzip.compress("\n".join(lines).encode()))


SIEVED = [
    use("/fs/out", 0, 4 * GIB, 5, WRITES=4096, READS=4096, F_READ_TIME=20, SIZE_READ_0_100=4096),
    use("/fs/out", 0, GIB, 25, module="MPI-IO"),
]
SITE = [
    ([GATHERED], RANKS, {"run_s": 36000, "program": 'zq"prog'}),
    (reading(64, GIB, 50, 256), 64, {}),
    (reading(32, 4 * MIB, 40, 4096, "/zqdir,one"), 32, {"mounts": "gpfs\t/zqdir,one"}),
    (reading(16, 20 * GIB, 30, 1024), 16, {}),
    (SIEVED, 1, {}),
    (file_per_process(16, 64 * MIB, 10, WRITES=16384, F_META_TIME=1), 16, {}),
    (reading(16, 2 * GIB, 2, 1024), 16, {}),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls") / "s"
    return study_of(folder, SITE, processes_per_node=16, mounts=["/fs", "/lustre"])


@pytest.fixture(scope="module")
def tables(site):
    return analyse(site, harms=True)


def test_the_list_the_harms_and_the_statement_agree(tables):
    listed, harms = tables["call_list"], tables["harms"].set_index("harm")
    seconds = [4096 * 264.5, 4 * 50, 2 * 40, 30, 20, 11]
    assert list(listed["saving"] * 3600) == pytest.approx(seconds)
    assert list(listed["job_ids"]) == list("123456")
    assert list(listed["harm"]) == [
        *("one_rank", "slow_reads", "small_reads"),
        *("long_reads", "read_before_write", "small_writes"),
    ]
    assert {*listed["rests_on"], *listed["nodes_from"]} == {calls.BOUND, "config"}
    assert harms.loc["one_rank", ["rank", "logs", "logs_minor"]].tolist() == [1, 1, 1]
    assert harms.loc["one_rank", "hours_met"] * 3600 == pytest.approx(4096 * 264)
    assert harms.loc["metadata", "hours_met"] * 3600 == pytest.approx(4096 * 0.5 + 1)
    statement = tables["findings"]["job_harms"]["statement"]
    assert statement.startswith("Job 1 has the most to gain, at most 301 node-hours; the jobs' ")
    assert [harm for harm, name in HARMS.items() if name in statement] == ["one_rank"]


def test_a_mail_has_the_jobs_numbers_and_none_of_our_words(tables):
    mails = list(tables["call_list"]["advice"])
    for mail, words in zip(
        mails,
        [
            ("65,536 processes on about 4,096 nodes", "40 GiB in 264 s", "setstripe -c 8"),
            ("64 GiB from 64 files", "may be on our side"),
            ("131,072 calls of 1 KiB", 'under "/zqdir,one"'),
            ("nothing wrong in how it reads",),
            ("asked to write only 1 GiB", "romio_ds_write"),
            ("262,144 calls of 4 KiB", "at most 11 s"),
        ],
        strict=True,
    ):
        assert [own for own in words if own not in mail] == []
        assert not re.search(r"\b(harm|probe|burst|stake|darshan|ost|rank|nan)s?\b", mail, re.I)


def test_mount_points(tables):
    mounts = tables["job_mounts"].set_index("mount")
    assert mounts.loc["/zqdir,one", ["type", "included", "jobs"]].tolist() == ["gpfs", False, 1]
    assert mounts.loc["/fs", ["type", "included", "jobs"]].tolist() == ["lustre", True, 6]
    assert list(mounts["read_bytes"]) == [(64 + 320 + 32) * GIB, 128 * MIB]
    assert mounts["io_hours"].sum() * 3600 == pytest.approx(4096 * 264.5 + 200 + 80 + 30 + 25 + 13)
    note = "No log has /lustre of `analysis.darshan.mounts`. They have /fs, /zqdir,one."
    assert note in tables["findings"]["job_harms"]["notes"]


@pytest.mark.slow
def test_the_report_shows_the_head_and_no_name(site, tables, tmp_path, blank_figures):
    run_rules(study := shutil.copytree(site, tmp_path / "s"), "report")
    page = (study / "results/report.html").read_text()
    assert "Job 1 has the most to gain" in page
    assert "Mail 1, about job 1" in page
    assert not re.search("zqdir|prog&|code2", page)
    hidden = with_pseudonyms(Names.of_study(study), "call_list", tables["call_list"])
    assert all(row.executable in row.advice for row in hidden.itertuples())
    assert 'zq"prog' in set(table_of(study, "call_list")["executable"])


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text('"\\ \n/,underé', max_size=8))
def test_no_name_breaks_out_of_its_quotes(odd):
    name = f"{odd}zq{odd}zq"
    advice = f"Hello, program {quoted(name)} and files under {quoted('/' + name)}."
    hidden = with_pseudonyms(Names(b"key"), "call_list", pd.DataFrame({"advice": [advice]}))
    assert "zq" not in hidden["advice"][0]


def test_logs_of_an_earlier_release_give_the_same_list(site, tables, tmp_path, capsys):
    as_an_earlier_release_kept_it(study := shutil.copytree(site, tmp_path / "s"))
    older = analyse(study, harms=True)
    assert older["jobs"]["import_again"].all()
    assert older["job_mounts"]["type"].isna().all()
    assert list(older["job_mounts"]["read_bytes"]) == list(tables["job_mounts"]["read_bytes"])
    first, wanted = (own["harms"].iloc[0] for own in (older, tables))
    assert (first["harm"], first["hours_met"]) == ("one_rank", pytest.approx(wanted["hours_met"]))
    assert list(older["call_list"]["job_ids"][:4]) == list("1234")
    import_darshan(study, [site.parent / "logs"], processes=1)
    assert "earlier release's reading: 7 logs" in capsys.readouterr().out
    pd.testing.assert_frame_equal(analyse(study, harms=True)["call_list"], tables["call_list"])


def test_a_rank_that_waits_in_close_is_still_metadata(tmp_path):
    closing = GATHERED | {"F_WRITE_TIME": 2, "F_META_TIME": 100, "F_SLOWEST_RANK_TIME": 102}
    (group,) = digest(read_log(write_log(tmp_path / "a", [closing], RANKS)))["groups"]
    assert group[9:12] == pytest.approx([0, 2, 100])


def test_metadata_counts_as_a_small_share_and_outside_the_slowest_rank(tmp_path):
    opened = use("/fs/in", -1, F_META_TIME=RANKS * 200, F_SLOWEST_RANK_TIME=264)
    beside = [use("/fs/out", 0, 2 * GIB, 300), *reading(64, 0, 0, 0)[1:]]
    beside[1:] = [own | {"F_META_TIME": 256} for own in beside[1:]]
    logs = [([opened], RANKS, {"run_s": 36000}), (beside, 64, {"run_s": 36000})]
    tables = analyse(study_of(tmp_path / "s", logs, processes_per_node=16), harms=True)
    metadata = tables["harms"].iloc[0]
    assert metadata[["harm", "logs", "logs_minor"]].tolist() == ["metadata", 2, 2]
    assert metadata["hours_met"] * 3600 == pytest.approx(4096 * 264 + 4 * 252)
    call = tables["call_list"].iloc[1]
    assert call["saving"] == pytest.approx(call["io_hours"]) == 4 * 300 / 3600
    assert "each of its processes spent 252 s" in call["advice"]


@pytest.mark.parametrize("anonymise", [False, True])
def test_a_converted_log_counts_once(tmp_path, anonymise):
    uses = reading(4, GIB, 50, 256)
    write_log(tmp_path / "logs/a/run.darshan", uses, 4, old_big_endian=True)
    write_log(tmp_path / "logs/b/run.darshan", uses, 4, run_s=99)
    write_log(tmp_path / "logs/sibling.darshan", reading(4, GIB, 50.000001, 256), 4)
    for name in "cd":  # Nothing tells these two apart, and they may well be two.
        write_log(tmp_path / f"logs/{name}.darshan", [use(f"/fs/{name}")], 4)
    tables = analyse(study_of(tmp_path / "s", [], anonymise=anonymise), harms=True)
    assert (len(tables["jobs"]), tables["jobs"]["copy_of"].count()) == (5, 1)
    assert tables["call_list"]["saving"].sum() * 3600 == pytest.approx(2 * 4 * 50)


def test_the_mails_of_a_pack_have_no_pseudonyms(site, tables, tmp_path):
    study = shutil.copytree(site, tmp_path / "s")
    for name in kept_files(study):
        (study / name).unlink()
        (study / name).write_bytes(pack.with_pseudonyms(Names(b"key"), site, site / name))
    listed = analyse(study, harms=True)["call_list"]
    assert list(listed["saving"]) == list(tables["call_list"]["saving"])
    assert listed["advice"].str.contains("a program of yours").all()
    assert not listed["advice"].str.contains("zq|program-|folder-").any()
    assert 'under "/fs"' in listed["advice"][0]


def test_a_job_of_many_logs_counts_once_and_one_without_nodes_is_listed(tmp_path, monkeypatch):
    farm = [
        (reading(1, GIB + n, 50, 256), 1, {"job": 1, "program": "farm", "day": n // 8})
        for n in range(16)
    ]
    threads = [own | {"rank": 0} for own in reading(8, MIB, 90, 1)]
    others = [(threads, 64, {"job": n, "program": "threads"}) for n in (2, 3, 4)]
    study = study_of(tmp_path / "s", [*farm, *others])
    (tmp_path / "map").write_text("job,project,nodes\n1,a,2\n2,b,4\n3,b,8\n")
    import_projects(study, [tmp_path / "map"])
    monkeypatch.setattr(calls, "_MOST_IDS", 2)
    threaded, farmed = analyse(study, harms=True)["call_list"].itertuples()
    assert (farmed.saving * 3600, farmed.jobs, farmed.logs) == (pytest.approx(2 * 2 * 50), 1, 16)
    guess = 13  # 64 processes, at 28 nodes for 144.
    assert threaded.saving * 3600 == pytest.approx((4 + 8 + guess) * 100)
    assert (threaded.job_ids, threaded.nodes_from) == ("4;3;and 1 more", f"{calls.GUESSED};map")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.none() | st.floats(0, 1)), min_size=1, max_size=6))
def test_overlapping_harms_save_no_second_twice(harms):
    parts = [
        Part(
            "", SimpleNamespace(Index=n), "write_s", 10, Cost() if own is None else Cost(own, 0, 1)
        )
        for n, own in harms
    ]
    saving = saving_of(parts)
    assert max(part.could_save_s for part in parts) <= saving.seconds
    assert saving.measured_s <= saving.seconds + 1e-9 <= 10 * len({n for n, _ in harms}) + 1e-8


PROBES = {
    "single_pipeline": {"burst_sizes": ["1M", "64M"], "processes": 1},
    "write_sharing": {"clients": 8, "burst_sizes": "16M", "piece_sizes": ["4K"]},
    "many_pairs": {"pairs": [4], "burst_size": "16M"},
    "striping": {"processes": 1, "total_sizes": "1G", "stripe_counts": [1, 4]},
    "file_creation": {"clients": 8, "files_per_process": 16, "file_size": "1M"},
}


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    """The study, and its instances."""
    filesystem = {"path": "/fs/probes", "name": "SYNTHETIC"}
    model, folder = Model(shared_file=0.4, job_noise=0.001), tmp_path_factory.mktemp("p") / "s"
    logs = [
        ([use("/fs/one", -1, 128 * MIB, 1.5, osts=range(8))], 8, {}),
        ([use("/fs/one", -1, 128 * MIB, 0.75, osts=range(8), WRITES=1 << 20)], 8, {}),
        ([use("/fs/log", 0, 100 * MIB, 1, FSYNCS=100), use("/fs/b", 1, 100 * MIB, 0.1)], 4096, {}),
        ([use("/fs/one", -1, 128 * MIB, 50, osts=range(8))], 8, {}),
        ([use("/fs/one", -1, 128 * MIB, 0.01, osts=range(8))], 8, {}),
    ]
    with without_hdf5():
        synthetic_study(folder, model, experiments=PROBES, filesystem=filesystem, runs=5)
        return analyse(study_of(folder, logs, processes_per_node=1), harms=True)


def test_a_saving_says_what_it_rests_on(probed):
    wide, _, measured, mixed, _ = probed["call_list"].itertuples()
    assert (wide.job_ids, wide.rests_on, wide.saving * 3600) == (
        "3",
        calls.BOUND,
        pytest.approx(4096),
    )
    assert measured.rests_on == calls.MEASURED
    assert measured.saving * 3600 == pytest.approx(8 * 1.5 * 0.6, rel=0.03)
    assert measured.saving_measured_low < measured.saving < measured.saving_measured_high
    assert "Going by our own tests" in measured.advice
    assert mixed.saving * 3600 == pytest.approx(8 * 0.75)
    assert mixed.saving_measured / mixed.saving == pytest.approx(0.6, rel=0.03)
    assert calls.MEASURED in mixed.rests_on and calls.BOUND in mixed.rests_on


def test_a_job_far_from_its_probes_speed_is_not_costed(probed):
    sharing = probed["job_harms"].query("harm == 'write_sharing'").set_index("job")
    assert list(sharing["at_stake"].dropna().index) == ["1", "2"]
    assert "much slower" in sharing.loc["4", "not_costed_because"]
    assert "much faster" in sharing.loc["5", "not_costed_because"]
    assert "our own tests" not in probed["call_list"].set_index("job_ids").loc["4", "advice"]


def test_reads_are_held_against_the_probes_speed_in_bytes_and_in_calls():
    probe = {"clients": 8, "piece": 4 * KIB}
    compared = SimpleNamespace(own_setting=probe, own_bytes_per_s=100 * MIB)
    group = SimpleNamespace(bytes=0, writes=0, bytes_read=200 * MIB, reads=200 * KIB)
    assert expected_s("small_reads", group, "read_s", 4, compared) == [2, 4, 8, 16]


@pytest.mark.parametrize(
    ("method", "near", "beyond"),
    [
        ("small_bursts", ((4, 4), MIB, GIB), [((5, 5), MIB, GIB), ((1, 5), MIB, GIB)]),
        ("small_bursts", ((1, 1), MIB / 4, GIB), [((1, 1), MIB / 5, GIB)]),
        ("write_sharing", ((32, 32), 64 * MIB), [((33, 33), 16 * MIB), ((8, 33), 16 * MIB)]),
        ("one_rank", ("write", 16, 64 * MIB), [("write", 17, 64 * MIB), ("write", 4, GIB)]),
        ("one_rank", ("write", 4, 64 * MIB), [("read", 4, 64 * MIB)]),
        (
            "stripe_count",
            (False, (1, 4), GIB, 1),
            [(False, (1, 5), GIB, 1), (True, (1, 1), GIB, 1)],
        ),
        ("metadata", ((8, 8), 16, MIB), [((8, 33), 16, MIB), ((8, 8), 16, 5 * MIB)]),
        (
            "small_calls",
            ("write", True, (8, 8), KIB, GIB),
            [("read", True, (8, 8), KIB, GIB), ("write", True, (8, 8), 1000, GIB)],
        ),
    ],
)
def test_no_cost_comes_from_beyond_the_reach(probed, method, near, beyond):
    cost = getattr(Probes(probed["instances"], 4), method)
    assert cost(*near).compared
    assert not any(cost(*wanted).compared for wanted in beyond)


def test_stand_ins_and_other_file_systems_cost_nothing(probed, tmp_path):
    instances = probed["instances"]
    local = Probes(instances.assign(shared_hosts=True, backend="directories"), 4)
    assert "one host" in local.write_sharing((2, 2), 16 * MIB).basis
    assert "one host" in local.one_rank("write", 4, 64 * MIB).basis
    assert "directories" in local.stripe_count(False, (1, 1), GIB, 1).basis
    assert local.metadata((1, 8), 16, MIB).compared
    assert not local.metadata((2, 8), 16, MIB).compared
    both = pd.concat([instances, instances.assign(system="other")])
    assert set(of_system(both, "SYNTHETIC")["system"]) == {"SYNTHETIC"}
    facts = {"filesystem_type": [{"value": "ext4"}]}
    (provenance := tmp_path / "provenance").write_text(json.dumps({"facts": facts}))
    groups = pd.DataFrame({"mount": ["/home", "/a", "/b"], "mount_type": ["nfs", "ext4", None]})
    assert of_another_type(groups, provenance) == {"/home"}


def test_logs_without_files_and_of_killed_jobs(tmp_path):
    tables = analyse(study_of(tmp_path / "s", [([], 4, {})], mounts=["/fs"]), harms=True)
    assert tables["call_list"].empty and tables["job_mounts"].empty
    killed = (reading(4, GIB, 50, 256), 4, {"run_s": -1_770_000_000, "program": " "})
    tables = analyse(study_of(tmp_path / "s", [([], 4, {}), killed], anonymise=True), harms=True)
    (call,) = tables["call_list"].itertuples()
    assert (call.saving * 3600, call.unit) == (pytest.approx(4 * 50), "process-hours")
    assert "until it was stopped" in call.advice and "/fs" not in call.advice
    assert list(tables["job_mounts"]["mount"]) == ["mount-1"]
