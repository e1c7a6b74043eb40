"""Real programs under the watcher: LAMMPS, and stand-ins for a site's own."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.formats import trace
from burstlab.launch import cache
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger.outputs import outputs_of
from burstlab.ledger.scan import take_inventory
from support.machine import need_program
from support.mounts import small_tmpfs, throttled
from support.studies import (
    BIN,
    COMMAND,
    PAIRS,
    burstlab,
    edit_config,
    make_study,
    pairs_of,
    probe,
    probe_files,
    run_files,
    until,
    wait_until,
    write_config,
)

WRITER = ROOT / "tests/support/writer.py"
LAUNCHER = f"{BIN / 'mpiexec'} -n {{ranks}}"


def writer(path="out.{rank}.{number}", size=65536, outputs=2, flags=(), **settings):
    command = shlex.join(map(str, [sys.executable, WRITER, path, size, outputs, *flags]))
    return {"command": command, "watch": "out.*", "launcher": LAUNCHER, **settings}


def study_of(folder, application, **changes):
    return make_study(folder, **{"experiments": {}, "applications": {"own": application}} | changes)


@pytest.mark.slow
def test_lammps_with_one_switch(lammps, tmp_path):
    study = make_study(tmp_path, clients={"nodes": 4}, experiments={"lammps": True})
    assert probe(study) == ""
    pairs = pairs_of(study)
    outputs = pairs.groupby(["setting", "instance"]).size().groupby("setting").agg(list).to_dict()
    assert outputs == {
        f"{kind}, {atoms} atoms a rank": [ranks] * 3
        for kind, ranks in (("per rank", 4), ("one file", 1))
        for atoms in (4000, 20000)
    }
    ranks = trace.read_ranks(tmp_path / "measurements/_jobs/000001/application-0")
    sizes = [file.file_bytes for _, files in ranks for file in files if file.pattern >= 0]
    assert sorted(pairs["bytes"]) == sorted(sizes)
    assert pairs["write_s"].nunique() == len(pairs)  # Each rank has its own time.
    assert (pairs["fsync_s"] > 0).all() and not pairs["cached"].any()
    assert probe_files(tmp_path) == []


@pytest.mark.slow
def test_lammps_bytes_equal_the_files_that_it_leaves(lammps, tmp_path):
    (kept := tmp_path / "scratch/a/kept").mkdir(parents=True)
    (kept / "notes.txt").write_text("mine")
    options = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,sm"
    application = {
        "command": f"{lammps} -in {ROOT / 'resources/lammps/liquid.lmp'} -var outputs 1",
        "directory": "scratch/a/kept",
        "watch": {"ranks": "ranks-*.[0-9]", "one": "one-*", "text": "log.lammps"},
        "launcher": f"{lammps.with_name('mpiexec')} {options} -n {{ranks}}",
    }
    study = study_of(tmp_path, application, clients={"nodes": 4})
    assert probe(study) == ""
    found = pairs_of(study).set_index(["setting", "rank"])["bytes"].to_dict()
    names = {("ranks", rank): f"ranks-10.1.{rank}" for rank in range(4)}
    names |= {("one", 0): "one-10.1", ("text", 0): "log.lammps"}
    assert found == {key: (kept / name).stat().st_size for key, name in names.items()}
    assert set(pairs_of(study)["target"]) == {"a"}
    assert (kept / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_lammps_under_a_launcher_that_does_not_fit(lammps, tmp_path):
    settings = {"launcher": LAUNCHER, "outputs": 1, "atoms": 500}
    study = make_study(tmp_path, experiments={"lammps": settings})
    assert probe(study).startswith("lammps ")
    assert run_files(study) == []


@pytest.mark.slow
def test_an_application_shares_its_job_with_the_probes(tmp_path):
    study = study_of(tmp_path / "a b[1]$(c)", writer(), experiments=PAIRS)
    assert probe(study) == ""
    pairs = pairs_of(study)
    assert pairs["job"].nunique() == 1
    own = pairs[pairs["experiment"] == "own"]
    assert own[["instance", "rank", "bytes", "calls"]].values.tolist() == [
        [instance, rank, 65536, 2] for instance in (0, 1) for rank in (0, 1)
    ]
    assert set(own["role"]) == {"application"}
    assert probe(study) == "" and len(run_files(study)) == 2
    assert probe_files(study.folder) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sync", "flags", "cached"), [(True, [], False), (False, [], True), (False, ["fsync"], False)]
)
def test_it_is_known_whether_the_times_reach_the_disk(tmp_path, sync, flags, cached):
    study = study_of(tmp_path, writer(flags=flags, sync=sync))
    assert probe(study) == ""
    pairs = pairs_of(study)
    assert set(pairs["cached"]) == {cached}
    assert set(pairs["fsync_s"] == 0) == {cached}


@pytest.mark.slow
def test_ranks_that_share_a_file(tmp_path):
    study = study_of(tmp_path, writer("out.{number}", flags=["regions"]))
    assert probe(study) == ""
    assert pairs_of(study)[["shared", "files", "bytes"]].values.tolist() == [[True, 1, 65536]] * 4


PROGRAM = r"""
#include <cstdio>
#include <fstream>
#include <string>
#include <unistd.h>
int main() {
    FILE *text = fopen("out.text", "w");
    for (int n = 0; n < 5000; n++) fprintf(text, "%d\n", n);
    fseek(text, 0, SEEK_SET);
    fputs("#", text);
    fclose(text);
    std::ofstream stream("out.stream");
    stream << std::string(70000, 'x') << 42;
    stream.close();
    fputs("left open", fopen("out.open", "w"));
    fclose(fopen("out.text", "r"));
    char line[80];
    text = fopen("out.text", "r+");
    while (fgets(line, sizeof line, text)) {}
    fclose(text);
    text = fopen("out.text", "a+");
    fputs("more", text);
    fclose(text);
    FILE *mixed = fopen("out.mixed", "w");
    if (write(fileno(mixed), "12345", 5) < 0) return 1;
    fputs("678", mixed);
    fflush(mixed);
    if (write(fileno(mixed), "90", 2) < 0) return 1;
    fputs("!", mixed);
    fsync(fileno(mixed));
    fclose(mixed);
}
"""


@pytest.mark.slow
def test_stdio_and_streams_are_counted(tmp_path):
    compiler = [need_program("g++"), "-O2", "-D_FORTIFY_SOURCE=2", "-x", "c++", "-o"]
    subprocess.run([*compiler, tmp_path / "program", "-"], input=PROGRAM.encode(), check=True)
    watch = ["out.text", "out.stream", "out.open", "out.mixed"]
    own = {"command": "./program", "watch": watch, "nodes": 1, "sync": False}
    study = study_of(tmp_path, writer() | own)
    assert probe(study) == ""
    text, pairs = sum(len(f"{n}\n") for n in range(5000)) + 1, pairs_of(study)
    assert list(pairs["bytes"]) == [text, 70002, 9, 4, 11]
    assert pairs["cached"].all()  # The fsync came before the last byte had left its buffer.


@pytest.mark.slow
def test_the_watcher_allocates_nothing():
    """Or a checkpoint that is written from a signal handler could deadlock."""
    symbols = subprocess.check_output([need_program("nm"), "-Du", cache.watcher()], text=True)
    assert " dlsym" in symbols and not re.search(r" (malloc|calloc|realloc|free)\b", symbols)


@pytest.mark.parametrize("paths", [("a", "b"), ("a", "a")])
def test_a_header_belongs_to_its_output(paths):
    def written(rank, at, size, path):
        times = {"start_ns": at, "began_ns": at, "ended_ns": at + 1}
        blank = dict.fromkeys(trace.Written.__annotations__, 0)
        return trace.Written(**blank | times | {"rank": rank, "bytes": size, "path": path})

    files = [
        written(rank, 100 * number + at, size, path)
        for number, path in enumerate(paths)
        for rank, at, size in ((0, 0, 1), (1, 10, 50), (0, 11, 50), (2, 12, 50))
    ]
    found = [{it.rank: it.bytes for it in output} for output in outputs_of(files)]
    assert found == [{0: 51, 1: 50, 2: 50}] * 2


@pytest.mark.slow
def test_paths_from_home_and_from_the_study(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "scratch/a"))
    for executable, path in (("~/lmp", "scratch/a/lmp"), ("./lmp", "lmp")):
        study = make_study(tmp_path, experiments={"lammps": {"executable": executable}})
        assert study.programs() == [str(tmp_path / path)]
    study = study_of(tmp_path, writer(tmp_path / "scratch/a/out.{rank}", watch="~/out.*"))
    assert probe(study) == "" and len(pairs_of(study)) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"watch": "other.*"}, "own was not seen to write any file like 'other.*'"),
        ({"path": "out.{number}"}, "own had every rank write the whole of"),
        ({"launcher": f"{BIN / 'mpiexec'} -n 1"}, "own needs 2 ranks, and its launcher started 1"),
    ],
)
def test_what_was_not_asked_for_is_not_filed(tmp_path, settings, message):
    study = study_of(tmp_path, writer(**settings))
    assert probe(study).startswith(message)
    assert (run_files(study), probe_files(tmp_path)) == ([], [])


@pytest.mark.slow
def test_output_on_another_file_system_is_refused(tmp_path):
    with small_tmpfs(tmp_path / "elsewhere", "size=1m"):
        study = study_of(tmp_path, writer(directory="elsewhere"))
        assert "which is not on the file system under test" in probe(study)


@pytest.mark.slow
def test_a_full_disk_is_a_failed_burst(tmp_path):
    with small_tmpfs(tmp_path / "small", "size=64k") as small:
        command = f"{shutil.which('bash')} -c 'head -c 1M /dev/zero | tee out.0 > /dev/null'"
        application = {**writer(nodes=1), "command": command}
        study = study_of(tmp_path, application, filesystem={"path": str(small)})
        assert probe(study).startswith("own ended with code 1")
        assert pairs_of(study)[["status", "errno"]].values.tolist() == [["failed", 28]]


@pytest.mark.slow
def test_a_failed_application_keeps_its_outputs_and_the_probes(tmp_path):
    study = study_of(tmp_path, writer(flags=["die"], nodes=1), experiments=PAIRS)
    message = probe(study)
    assert message.startswith("own ended with code 1: fatal: the solver diverged")
    assert message.endswith("output.log)")
    runs = {run.header.key.experiment: run for run in run_files(study)}
    assert (runs["many_pairs"].header.complete, runs["own"].header.complete) == (True, False)
    assert list(runs["own"].tables["pairs"]["bytes"]) == [65536]


@pytest.mark.slow
def test_an_interrupted_application_keeps_its_outputs(tmp_path):
    application = writer(flags=["hang"], nodes=1, environment={"MARKER": str(tmp_path / "hanging")})
    study = study_of(tmp_path / "study", application)
    with subprocess.Popen([*COMMAND, "run", study.folder], stderr=subprocess.DEVNULL) as driver:
        wait_until((tmp_path / "hanging").exists, "the application to hang")
        driver.terminate()
    wait_until(lambda: not take_inventory(study.folder).jobs[0].running, "the job to end")
    (run,) = run_files(study)
    assert (run.header.complete, len(run.tables["pairs"]["bytes"])) == (False, 1)
    assert probe_files(study.folder) == []


@pytest.mark.parametrize(
    ("applications", "message"),
    [
        ({"own": {**writer(), "wacth": "x"}}, "`applications.own.wacth`; did you mean `watch`?"),
        ({"own": {"command": "x"}}, "`applications.own.watch` is missing"),
        ({"own": {**writer(), "command": "srun ./x"}}, "leave the launcher out"),
        ({"own": {**writer(), "command": "./x > log"}}, "no shell reads it"),
        ({"own": writer(direct=True)}, "`direct` has no effect here"),
        ({"many-pairs": writer()}, "choose another name"),
        ({"../x": writer()}, "a name takes up to 40"),
    ],
)
def test_mistakes_in_the_config(tmp_path, applications, message):
    with pytest.raises(UserError) as error:
        make_study(tmp_path, applications=applications)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": "./absent"}, "no program that can be found"),
        ({"directory": "absent"}, "does not exist"),
    ],
)
def test_what_is_not_there_is_refused_before_any_job(tmp_path, settings, message):
    study = study_of(tmp_path, writer() | settings)
    assert message in remaining_work(study, take_inventory(tmp_path)).refusals[0]


def test_estimates_are_not_part_of_the_design(tmp_path):
    def design(**settings):
        return study_of(tmp_path, writer(**settings)).designs["own"].hash

    assert design() == design(duration="5m", output_size="1G") != design(sync=False)


@pytest.mark.slow
def test_the_watcher_needs_a_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("BURSTLAB_CACHE", str(tmp_path / "a cache"))
    study = study_of(tmp_path / "study", writer())
    with monkeypatch.context() as bare, pytest.raises(UserError, match="PATH has no C compiler"):
        bare.setenv("PATH", str(tmp_path))
        probe(study)
    assert probe(study) == ""
    assert cache.watcher().is_relative_to(tmp_path)


@pytest.mark.slow
def test_an_application_slowed_on_purpose_fails_the_verification(tmp_path):
    """The throttle makes the times steady enough to predict on a busy machine."""
    with throttled(tmp_path / "slow", tmp_path / "store", 2 * 2**20) as slow:
        plain = writer(size=2**19, outputs=1, duration="1s")
        study = write_config(
            tmp_path / "study",
            filesystem={"path": str(slow)},
            clients={"nodes": 1},
            runs=6,
            experiments={"single_pipeline": {"burst_sizes": ["384K", "640K"], "rounds": 1}},
            applications={
                "plain": plain,
                "slowed": {**plain, "command": f"{plain['command']} dawdle"},
            },
        )
        burstlab("run", study, *until("findings", "provenance"))

    def verdicts():
        table = pd.read_csv(study / "results/tables/applications.csv")
        finding = json.loads((study / "results/findings.json").read_text())["applications"]
        return dict(table[["application", "verdict"]].values), finding

    table, finding = verdicts()
    assert (table, finding["verdict"]) == ({"plain": "agrees", "slowed": "slower"}, "no")
    assert "the output time of slowed" in finding["statement"]
    assert "look at the application before the file system" in finding["notes"][1]
    assert json.loads((study / "results/provenance.json").read_text())["mixed"] == []

    edit_config(study, applications={"plain": plain})
    burstlab("analyse", study, *until("findings", "provenance"))
    assert verdicts()[1]["verdict"] == "yes"
