"""Running a site's command, with scripts that print synthetic job_stats; and what is sent on."""

import shlex
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.base.units import MIB
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.masking import Secrets, masked
from burstlab.ledger.process import Process
from burstlab.machine.filesystems.mounts import Mount
from burstlab.packing.transfer import pack, unpack
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.search import PROCESS_NAME
from burstlab.telemetry import job_stats_command
from burstlab.telemetry.job_archive import JobArchive
from burstlab.telemetry.job_stats_command import snapshot
from burstlab.telemetry.kept import load_files
from burstlab.telemetry.loaders import load_on
from burstlab.topics.triage.kept import key_of
from support.job_stats import Work, listing, log
from support.studies import wait_until
from support.telemetry import T0, imported

WORKS = [Work("4711", -900, 1e9, write=MIB)]


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/config.yaml").write_text("filesystem: {name: fs}\n")
    (tmp_path / "study/printed").write_text(listing(WORKS, 0))
    return tmp_path / "study"


def kept(study, system="fs"):
    return JobArchive(study, system, print).around(0, 5e9, None)


def test_snapshots_are_stamped_and_give_the_load_between_them(study):
    times = []
    for second in (0, 60):
        (study / "printed").write_text(listing(WORKS, second))
        times.append(time.time())
        snapshot(study, "cat printed")
    start, end = kept(study).listings["time"]
    assert times[0] - 0.001 <= start < times[1] <= end + 0.001
    (job,) = load_on(study, "fs", ["OST0000"], start, end, [])["OST0000"].jobs
    assert (job.name, job.bytes_per_s * (end - start)) == ("4711", pytest.approx(60 * MIB))


def test_a_server_that_hangs_costs_the_time_limit_and_not_the_others_counts(study):
    with pytest.raises(UserError, match=r"did not finish in 1 s; the job_stats .* are kept"):
        snapshot(study, "sh -c 'cat printed; sleep 600 & echo $! > pid; wait'", 1)
    assert kept(study).jobs == ["4711"]
    child = Process.with_id(int((study / "pid").read_text()))
    wait_until(lambda: not child.is_running(), "the end of its child", 10)


def test_a_failure_shows_no_secret_and_keeps_what_was_printed(study):
    (study / "ask").write_text('cat printed; echo "error: $1 was refused" >&2; exit 3\n')
    with pytest.raises(UserError, match=r"ended with status 3: error: \*\*\* was refused; the"):
        snapshot(study, "sh ask hunter2-token")
    assert kept(study).jobs == ["4711"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("./absent", "absent: No such file"),
        ("echo $(cat printed)", "printed no job_stats that name a target"),
        ("cat printed ***", "as in a packed config"),
        ("cat 'printed", "No closing quotation"),
        (" ", "is no command"),
    ],
)
def test_a_command_that_gives_nothing_is_one_error(study, command, message):
    with pytest.raises(UserError, match=message):
        snapshot(study, command)
    assert load_files(study) == []


def test_a_pipe_in_the_config_is_refused(study):
    (study / "config.yaml").write_text("filesystem: {name: fs, job_stats_command: a | grep b}\n")
    with pytest.raises(UserError, match="but no shell runs it"):
        Study.open(study)


def test_the_mount_says_which_file_system_is_the_studys(study, monkeypatch):
    config = "filesystem: {name: a, path: /mnt/a}\nexperiments: {daily: {}}\n"
    (study / "config.yaml").write_text(config)
    (study / "home").write_text(listing([Work("5", -9, 9, MIB)], 0, name="home"))
    with pytest.raises(UserError, match="of fs, home, and the study's is not known; ask for"):
        snapshot(study, "cat printed home")
    mount = Mount("lustre", "10.0.0.1@tcp:10.0.0.2@tcp:/home/sub")
    monkeypatch.setattr(job_stats_command, "mount_above", lambda path: (path, mount))
    with pytest.raises(UserError, match="of fs, and none of home"):
        snapshot(study, "cat printed")
    snapshot(study, "cat printed home")
    assert kept(study, "a").jobs == ["5"]


def test_the_commands_arguments_are_masked_but_for_hosts_and_lctl():
    plain = "clush -w oss[1-4],mds1 'sudo lctl get_param obdfilter.*.job_stats'"
    assert masked({"job_stats_command": plain}) == {"job_stats_command": plain}
    for command, hidden in {
        "ssh alice@oss1 -i key lctl": "ssh *** *** *** lctl",
        "ldapsearch -w hunter2": "ldapsearch -w ***",
        "TOKEN=hunter2 ask": "*** ***",
    }.items():
        assert masked({"job_stats_command": command}) == {"job_stats_command": hidden}
    assert Secrets.of({"job_stats_command": "ssh oss1 ask"}).text("on oss1") == "on oss1"


@pytest.mark.parametrize("own", ["88", "88.54321.n1", "burstlab.54321", "88.pbs.exa"])
def test_a_copy_has_the_same_load_under_pseudonyms_and_runs_no_command(study, tmp_path, own):
    command = shlex.quote("ask --token hunter2")
    (study / "config.yaml").write_text(f"filesystem: {{name: fs, job_stats_command: {command}}}\n")
    names = {"4711": 9, "vasp_alice.60123": 6, "/home/bob/a b.60124": 3, own: 50}
    imported(tmp_path, log([Work(job, 0, 99, n * MIB) for job, n in names.items()], [0, 60]))
    ours = ["88.pbs.example.org" if "pbs" in own else "88", PROCESS_NAME]
    run = runfile.read(next(Path(__file__).parents[1].glob("data/format-1/**/*.h5")))
    run = replace(run, provenance={"scheduler_job": ours[0]})  # All that is asked of a triage.
    publish(key_of("main", 1).path(study / "measurements", 1), runfile.to_bytes(run))
    notes, copy, hide = [], tmp_path / "copy", Names.of_study(study)
    pack(Study.open(study), tmp_path / "study.tar.gz")
    unpack(tmp_path / "study.tar.gz", copy, notes.append)
    assert Study.open(copy).config.filesystem.job_stats_command is None
    assert "someone else's command" in notes[0]

    here = load_on(study, "fs", ["OST0000"], T0, T0 + 60, ours)["OST0000"]
    there = load_on(copy, "fs", ["OST0000"], T0, T0 + 60, ours)["OST0000"]
    assert here.bytes_per_s == there.bytes_per_s == 18 * MIB
    (shown,) = with_pseudonyms(hide, "suspects", pd.DataFrame({"why": [here.words()]}))["why"]
    assert shown == there.words() == hide.text(shown)
    assert shown.startswith('job 4711 was writing 9 MiB/s to it, job "id-')
    sent = f"{shown} {kept(copy).jobs} {(copy / 'config.yaml').read_text()}"
    for word in ("alice", "bob", "vasp", "60123", "54321", "hunter2"):
        assert word not in sent
