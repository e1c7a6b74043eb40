"""`advise --darshan`: SYNTHETIC logs against SYNTHETIC probes, whose model gives the true gains."""

import re
from dataclasses import replace

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, KIB, MIB
from burstlab.cli import advise_output
from burstlab.cli.advise_job import show_job_advice
from burstlab.cli.main import app
from burstlab.design.study import Study
from support.darshan_logs import INPUT, file_per_process, use, write_log
from support.quick_run_files import without_hdf5
from support.synthetic import Model, fill, synthetic_study
from support.workflow import run_rules

MODEL = Model(shared_file=0.4, job_noise=0.001, pair_noise=0.001)
PROBES = {
    "single_pipeline": {"burst_sizes": ["64K", "64M", "256M"], "processes": 1},
    "many_pairs": {"pairs": [4, 8], "burst_size": "64M"},
    "layouts": {
        **{"clients": 2, "burst_sizes": "3G", "files_per_node": 1},
        **{"stripe_counts": [1, 4], "collective": False},
    },
    "file_creation": {"clients": [2, 8], "files_per_process": 16, "file_size": "1M"},
}


def with_creation(plan, events):
    for sample in (sample for event in events[1:] for sample in event["samples"]):
        sample["create_s"] = 0.001


def probed(folder, experiments, model=MODEL, **changes):
    filesystem = {"path": "/fs/probes", "name": "SYNTHETIC"}
    with without_hdf5():
        study = synthetic_study(folder, experiments=experiments, filesystem=filesystem, **changes)
        fill(study, model, tamper=with_creation)
        run_rules(folder, "advice")
    return study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return probed(tmp_path_factory.mktemp("one_job"), PROBES)


@pytest.fixture
def advice(study, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(advise_output, "run_phase", lambda *_: True)

    def advice(uses, ranks, nodes=None, mount=None, study=study, **options):
        log = write_log(tmp_path / "job.darshan", uses, ranks, **options)
        capsys.readouterr()
        assert show_job_advice(study, log, nodes or ranks, mount, "out dir")
        return capsys.readouterr().out

    return advice


def saved(text):
    return float(re.search(r"That saves ([\d.]+) s \(95 % interval", text)[1])


def two_files(seconds, stripes=1, size=3 * GIB):
    osts = (range(stripes * n, stripes * (n + 1)) for n in range(2))
    return [use(f"/fs/{n}", n, size, seconds, osts=own) for n, own in enumerate(osts)]


def test_a_better_layout_comes_with_its_true_gain_and_a_command(advice, study):
    before = sorted(study.folder.rglob("*"))
    text = advice(two_files(3072 / 300), 2)
    assert "write a file per node, with 4 stripes of 1 MiB" in text
    assert saved(text) == pytest.approx(3072 / 300 - 3072 / 1200, rel=0.01)
    assert "mkdir 'out dir/striped' && lfs setstripe -c 4 -S 1M 'out dir/striped'" in text
    assert "secret" not in text
    assert sorted(study.folder.rglob("*")) == before


def test_a_job_that_already_has_the_best_layout_is_left_alone(advice):
    text = advice(two_files(3072 / 1200, stripes=4), 2)
    assert "Keep its writing as it is" in text
    assert "setstripe" not in text


def test_one_rank_gains_only_what_its_nodes_were_seen_to_carry(advice):
    uses = [use("/fs/all", 0, 900 * MIB, 3, osts=[0])]
    assert saved(advice(uses, 8, 4)) == pytest.approx(3 * (1 - 1 / 4), rel=0.02)
    assert saved(advice(uses, 32)) == pytest.approx(3 * (1 - 1 / 8), rel=0.02)
    assert "That saves" not in (beyond := advice(uses, 33))
    assert "many_pairs:\n    pairs: [33]" in beyond


def test_small_bursts_of_many_ranks_cannot_outrun_the_probes(advice, tmp_path):
    now = 2048 * (0.005 + 64 / 1024 / 300)

    def text(ranks, **options):
        return advice(file_per_process(ranks, 128 * MIB, now, FSYNCS=2048), ranks, **options)

    assert saved(text(2)) == pytest.approx(now - 2 * (0.005 + 64 / 300), rel=0.01)
    one = {"clients": 1, "burst_sizes": "4K", "files_per_node": 1, "stripe_counts": 1}
    experiments = {"single_pipeline": PROBES["single_pipeline"], "layouts": one}
    alone = probed(tmp_path / "alone", experiments, runs=5)
    held = text(4, study=alone)
    assert saved(held) == pytest.approx(now - 4 * 128 / 300, rel=0.01)
    assert "held to the most that was measured" in held
    beyond = text(8)
    assert "That saves" not in beyond
    wanted = YAML(typ="safe").load(re.search(r"shows the cost\.\n\n((?:  .*\n)+)", beyond)[1])
    wanted["layouts"] |= {"stripe_counts": 1, "collective": False}
    assert "at a time before each sync" in text(8, study=probed(tmp_path / "more", wanted, runs=5))


def test_processes_of_one_host_stand_for_no_nodes(advice, tmp_path):
    experiments = {name: PROBES[name] for name in ("single_pipeline", "many_pairs", "layouts")}
    local = probed(tmp_path / "local", experiments, replace(MODEL, one_host=True), runs=5)
    assert "saves" not in advice(two_files(3072 / 300), 2, study=local)
    text = advice([use("/fs/all", 0, 900 * MIB, 3, osts=[0])], 4, study=local)
    assert "saves" not in text
    assert "many_pairs were processes on one host" in text


@pytest.mark.parametrize(("seconds", "words"), [(1.5, "in a cache"), (60, "something else")])
def test_probes_do_not_stand_for_a_job_of_another_speed(advice, seconds, words):
    text = advice(two_files(seconds), 2)
    assert words in text
    assert "saves" not in text


def test_many_files(advice):
    uses = [use(f"/fs/{n}", n % 8, MIB, 0.01, F_META_TIME=0.017) for n in range(128)]
    text = advice(uses, 8, run_s=2)
    assert "write one file for each rank" in text.lower()


@pytest.mark.parametrize(
    ("uses", "words"),
    [
        (two_files(1.7, size=500 * MIB), "with 4 stripes"),
        (
            [{**own, "WRITES": 500 * MIB // (4 * KIB)} for own in two_files(2.5, size=500 * MIB)],
            "Calls of 4 KiB on average: a change would save",
        ),
    ],
)
def test_what_it_says_to_measure_settles_it(advice, tmp_path, uses, words):
    text = advice(uses, 2)
    assert "saves" not in text
    wanted = YAML(typ="safe").load(re.search(r"shows the cost\.\n\n((?:  .*\n)+)", text)[1])
    wanted["layouts"]["stripe_counts"].remove(16)
    again = advice(uses, 2, study=probed(tmp_path / "more", wanted, runs=5))
    assert words in again
    assert "To measure" not in again


def test_files_elsewhere_reads_and_partial_logs_are_not_judged(advice):
    away = [own | {"path": own["path"].replace("/fs", "/home")} for own in two_files(10.2)]
    text = advice(away, 2)
    assert "none of its files is known to be on SYNTHETIC" in text
    assert "--mount /home" in text
    assert "That saves" in advice(away, 2, mount="/home/")
    text = advice([use("/fs/in", BYTES_READ=GIB, F_READ_TIME=30)], 2, partial=True)
    assert all(words in text for words in ("wrote nothing", "Reading took 30 s", "is partial"))
    assert "at 34.1 MiB/s, which is slow" in text


def test_a_small_share_of_a_wide_job_is_not_little(advice):
    uses = [use("/fs/all", 0, 40 * GIB, 264, osts=[0])]
    assert "little to gain" in advice(uses, 8, run_s=36000)
    assert "One rank doing the writing" in advice(uses, 4096, run_s=36000)


def test_a_real_log(study, advice, capsys):
    assert show_job_advice(study, INPUT / "sample.darshan", 64, "/scratch2", ".")
    text = capsys.readouterr().out
    assert "2,048 ranks on 64 nodes" in text
    assert "saves" not in text
    assert "set `clients.nodes` to 64" in text


def test_mistakes(study, tmp_path):
    log = write_log(tmp_path / "job.darshan", two_files(10), 2)
    (cut := tmp_path / "cut").write_bytes(log.read_bytes()[:-20])
    for arguments, words in (
        ((log, None, None), "add --nodes"),
        ((log, 3, None), "only 2 ranks"),
        ((log, 2, "/lustre"), "files are under /fs"),
        ((cut, 2, None), "truncated"),
        ((study.folder / "config.yaml", 2, None), "not a Darshan log"),
        ((tmp_path, 2, None), "name one log"),
        ((tmp_path / "none", 2, None), "no such file"),
    ):
        with pytest.raises(UserError, match=words):
            show_job_advice(Study.open(study.folder), *arguments, ".")


def test_options(study, advice, tmp_path):
    log = write_log(tmp_path / "job.darshan", two_files(10), 2)
    for words, code in (
        (["--darshan", log, "--nodes", 2], 0),
        (["--darshan", log, "--burst", "1M"], 2),
        (["--nodes", 2], 2),
    ):
        assert (
            CliRunner().invoke(app, ["advise", *map(str, [study.folder, *words])]).exit_code == code
        )
