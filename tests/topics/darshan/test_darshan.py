"""Across jobs: projects, harms, OSTs and the report. The written logs and probes are SYNTHETIC."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, KIB, MIB
from burstlab.topics.darshan import TOPIC
from burstlab.topics.darshan.cli import import_darshan, import_projects, import_sacct
from burstlab.topics.darshan.kept import kept_files
from support import machine
from support.darshan_logs import INPUT, analyse, configure, file_per_process, use, write_log
from support.figures import flaws_in, with_real_names
from support.studies import burstlab, write_config
from support.synthetic import Model, synthetic_study
from support.workflow import run_rules

DATA = machine.DATA / "slurm"
SACCT = """\
JobIDRaw|Account|User|NNodes|NTasks|AllocCPUS|Start|ElapsedRaw
1|007|alice|4||16|2026-02-02T03:39:00|3600
1.batch|007||1|1|4|2026-02-02T03:39:00|3600
1.0|007||2|8|8|2026-02-02T03:39:00|3600
2|=1+1|bob|2K||8|2026-02-02T03:39:00|7200
3|earlier|carol|1||8|2025-01-01T00:00:00|3600
4|007|alice|1||8|2026-02-02T03:39:00|21600
5|007|alice|1||8|Unknown|0
"""


def with_logs(study, jobs, **options):
    """`jobs` has each one's records and processes."""
    for job, (uses, nprocs) in enumerate(jobs, 1):
        write_log(study.parent / f"logs/{job}.darshan", uses, nprocs, job, **options)
    import_darshan(study, [study.parent / "logs"])
    return study


def text_file(path, text):
    path.write_text(text)
    return [path]


@pytest.fixture
def three(tmp_path):
    return with_logs(tmp_path / "s", [(file_per_process(8, GIB, time), 8) for time in (8, 4, 12)])


def test_projects_nodes_and_coverage_from_sacct(three, tmp_path):
    for _ in range(2):
        import_sacct(three, text_file(tmp_path / "sacct", SACCT))
    assert len(kept_files(three)) == 2
    tables = analyse(three)
    jobs = tables["jobs"].set_index("job").sort_index()
    assert list(jobs["project"]) == ["007", "=1+1", "user alice"]
    assert list(jobs["nodes"].fillna(0)) == [2, 8, 0]
    assert jobs.loc["1", "bytes_per_s_per_node"] == GIB / 2
    coverage = tables["job_coverage"].fillna({"project": "all"}).set_index("project")
    assert list(coverage.loc["all", ["scheduler_jobs", "jobs_with_logs"]]) == [4, 2]
    assert coverage.loc["007", "core_hour_coverage"] == 16 / 64
    assert coverage.loc["earlier", "job_coverage"] == 0
    assert set(tables["projects"]["per"]) == {"node"}


def test_a_map_goes_before_sacct_and_the_config_fills_in(three, tmp_path):
    import_sacct(three, text_file(tmp_path / "sacct", SACCT))
    rows = "Job ID;uid;Project;nodes\n1.pbs;;ocean;4\n;5001;ice;\n"
    import_projects(three, text_file(tmp_path / "map", rows))
    configure(three, processes_per_node=3)
    jobs = analyse(three)["jobs"].sort_values("job")
    assert list(jobs["project"]) == ["ocean", "ice", "ice"]
    assert list(jobs["nodes"]) == [4, 8, 3]
    assert list(jobs["nodes_from"]) == ["map", "sacct", "config"]


def test_without_a_scheduler_it_is_by_program_and_per_process(three):
    configure(three, group_by="executable")
    tables = analyse(three)
    project = tables["projects"].iloc[0]
    assert (project["project"], project["per"]) == ("program sim", "process")
    spread = project[["bytes_per_s_min", "bytes_per_s_median", "bytes_per_s_max"]]
    assert list(spread) == pytest.approx([GIB / 12, GIB / 8, GIB / 4])
    assert project["io_share"] == pytest.approx(0.08)
    assert tables["job_coverage"].empty


def test_real_sacct_output(three, capsys):
    import_sacct(three, [DATA / "sacct_default.txt", DATA / "sacct_parsable.txt"])
    said = capsys.readouterr()
    assert "sacct_default.txt has no NNodes" in said.err
    assert said.out.count(" jobs.") == 2
    with pytest.raises(UserError, match="make it with `SLURM_TIME_FORMAT=%s sacct -aDP"):
        import_sacct(three, [DATA / "sacct_no_accounting.txt"])


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        (import_sacct, "JobID    Account\n----- ----------\n1_10+ climate\n", "cut short.*line 3"),
        (import_sacct, "JobID|NNodes\n1|many\n", "line 2.*whole number"),
        (import_sacct, "JobID|Elapsed\n1|long\n", "line 2.*1-02:03:04"),
        (import_projects, "user,project\na,x\na,y\n", "line 3.*another"),
        (import_projects, "job,project\n4.478544E+06,x\n", "line 2.*job's number"),
        (import_projects, "job,project\n", "no rows"),
        (import_projects, "name,project\na,x\n", "needs a column `job`"),
        (import_projects, "user,project,nodes\na,x,2\n", "only a job has nodes"),
    ],
)
def test_a_bad_file_changes_nothing(tmp_path, command, text, message):
    with pytest.raises(UserError, match=message):
        command(tmp_path / "s", text_file(tmp_path / "file", text))
    assert not (tmp_path / "s").exists()


def test_similar_jobs_and_sizes(tmp_path):
    sizes = {8: GIB, 4: GIB + MIB, 12: GIB + 2 * MIB, 99: GIB + 50 * MIB}
    jobs = [(file_per_process(8, size, time), 8) for time, size in sizes.items()]
    jobs.append(([use("/fs/one", -1, GIB, 1, SIZE_WRITE_1M_4M=512)], 1024))
    tables = analyse(with_logs(tmp_path / "s", jobs))
    (similar,) = tables["similar_jobs"].to_dict("records")
    assert [similar[name] for name in ("logs", "mean_s", "min_s", "max_s", "cv")] == [
        3,
        8,
        4,
        12,
        0.5,
    ]
    used = tables["job_sizes"].query("aspect == 'sharing' and logs > 0")
    assert used[["processes_to", "kind", "logs"]].to_numpy().tolist() == [
        [16, "unique", 4],
        [1024, "shared", 1],
    ]
    assert tables["access_sizes"].set_index("size").loc["1M_4M", "writes"] == 512


def test_the_real_incident_names_ost_14_and_the_good_log_none(tmp_path):
    tables = {}
    for name in ("badost", "goodost"):
        import_darshan(tmp_path / name, [INPUT / f"sample-{name}.darshan"])
        tables[name] = analyse(tmp_path / name)
    targets = tables["badost"]["job_targets"].set_index("index")
    assert list(targets.index[targets["verdict"] != "too_few"]) == [14]
    speeds = targets["median_bytes_per_s"] / MIB
    assert speeds[14] == pytest.approx(0.50, abs=0.005)
    assert speeds.drop(14).min() >= 19
    assert tables["badost"]["findings"]["job_targets"]["statement"].startswith("OST 14 ")
    assert list(tables["goodost"]["job_targets"]["verdict"]) == ["too_few"] * 24
    assert tables["goodost"]["findings"]["job_targets"]["verdict"] == "unknown"


@pytest.mark.parametrize(("slowdown", "verdict"), [(1, "no"), (1.3, "yes")])
def test_a_slightly_slow_ost_shows_over_many_jobs(tmp_path, slowdown, verdict):
    random = np.random.default_rng(1)

    def job(load):
        def seconds(ost):
            return load * random.lognormal(0, 0.05) * (slowdown if ost == 3 else 1)

        return file_per_process(16, GIB, seconds), 16

    tables = analyse(with_logs(tmp_path / "s", [job(load) for load in range(1, 13)]))
    assert tables["findings"]["job_targets"]["verdict"] == verdict
    assert tables["findings"]["job_targets"]["value"] == pytest.approx(1 / slowdown, abs=0.03)
    named = tables["job_targets"].query("verdict != 'normal'")
    assert named[["index", "verdict"]].to_numpy().tolist() == [[3, "slow"]] * (verdict == "yes")


@pytest.mark.slow
def test_the_jobs_that_an_unknown_asks_for_settle_it(tmp_path):
    random = np.random.default_rng(2)

    def judged(folder, count):
        while len(jobs) < count:
            jobs.append((file_per_process(16, GIB, lambda ost: random.lognormal(0, 0.12)), 16))
        return analyse(with_logs(tmp_path / folder / "s", jobs))["findings"]["job_targets"]

    jobs = []
    more = int(re.search(r"about (\d+) more jobs", judged("before", 8)["needs"])[1])
    assert judged("after", 8 + more)["verdict"] == "no"


def test_striped_files_and_one_slow_rank_name_no_ost(tmp_path):
    def striped(n):
        osts = [2 * n % 16, 2 * n % 16 + 1]
        layout = [(0, MIB, [15]), (MIB, -1, osts)]
        return use(f"/fs/{n}", n, GIB, 50 if 5 in osts else 1, layout=layout)

    own = [use(f"/home/{n}", n % 8, GIB, 50 if n % 8 == 2 else 1, osts=[n % 8]) for n in range(32)]
    tables = analyse(with_logs(tmp_path / "s", [(list(map(striped, range(32))), 32), (own, 8)]))
    odd = tables["job_targets"].query("verdict != 'too_few'").sort_values("index")
    assert odd[["index", "verdict"]].to_numpy().tolist() == [[4, "confounded"], [5, "confounded"]]
    assert "servers' own logs for 2026-02-02" in tables["findings"]["job_targets"]["needs"]
    assert tables["findings"]["job_targets"]["verdict"] == "unknown"


PROBES = {
    "single_pipeline": {"burst_sizes": ["1M", "64M", "256M"], "processes": 1},
    "write_sharing": {"clients": 8, "burst_sizes": "256M"},
    "striping": {
        **{"processes": 1, "total_sizes": "4G"},
        **{"stripe_counts": [1, 4], "other_stripe_sizes": []},
    },
    "many_pairs": {"pairs": [4], "burst_size": "64M"},
    "file_creation": {"clients": 8, "files_per_process": 16, "file_size": "1M"},
}
HARMED = {
    "write_sharing": ([use("/fs/one", -1, 2 * GIB, 18, osts=range(8))], 8),
    "small_bursts": (file_per_process(4, 100 * MIB, 1, FSYNCS=100), 4),
    "stripe_count": ([use("/fs/large", 0, 4 * GIB, 12, osts=[0])], 1),
    "one_rank": ([use("/fs/gathered", 0, 500 * MIB, 1.25, osts=[0])], 8),
    "metadata": (
        [use(f"/fs/{n}", n % 8, MIB, 1e-6, F_META_TIME=1 / 32) for n in range(128)],
        8,
    ),
}


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    filesystem = {"path": "/fs/probes", "name": "SYNTHETIC"}
    model = Model(shared_file=0.4, job_noise=0.001, pair_noise=0.001)
    folder = tmp_path_factory.mktemp("probed") / "s"
    return synthetic_study(folder, model, experiments=PROBES, filesystem=filesystem).folder


def harms_of(probed, tmp_path, jobs, **settings):
    study = shutil.copytree(probed, tmp_path / "s")
    configure(study, **{"processes_per_node": 1} | settings)
    return analyse(with_logs(study, jobs), harms=True)


def test_harms_are_costed_from_the_probes_and_ranked(probed, tmp_path):
    tables = harms_of(probed, tmp_path, [*HARMED.values(), (file_per_process(8, GIB, 5), 8)])
    harms = tables["harms"].set_index("harm").head(5)

    def seconds(mib, mib_per_s):
        return 0.005 + mib / mib_per_s

    stakes = {
        "write_sharing": 8 * 18 * (1 - 0.4),
        "stripe_count": 1 * 12 * (1 - 1 / 4),
        "small_bursts": 4 * 1 * (1 - seconds(64, 300) / 64 / seconds(1, 300)),
        "one_rank": 8 * 1.25 * (1 - 1 / 4),
        "metadata": 8 * 0.5 * (1 - seconds(1, 300 / 8) / seconds(16, 300 / 8)),
    }
    assert (harms["at_stake"] * 3600).to_dict() == pytest.approx(stakes, rel=0.03)
    assert list(harms.index) == sorted(stakes, key=stakes.get, reverse=True)
    assert list(harms["logs"]) == [1 + (harm == "small_bursts") for harm in harms.index]
    finding = tables["findings"]["job_harms"]
    assert finding["verdict"] == "yes"
    assert "write sharing" in finding["statement"]
    in_io = 8 * (18 + 1.25 + 0.5 + 5) + 4 * 1 + 12
    assert finding["value"] == pytest.approx(stakes["write_sharing"] / in_io, rel=0.03)


@pytest.mark.parametrize(
    ("job", "settings", "reason", "needs"),
    [
        (
            ([use("/home/one", -1, 2 * GIB, 36)], 8),
            {"mounts": "/fs"},
            "no mount point",
            "darshan.mounts` to where the jobs had the probed file system (the logs have /home)",
        ),
        (
            ([use("/fs/one", -1, 256 * GIB, 36)], 1024),
            {},
            "no setting of write_sharing is near",
            "measure write_sharing",
        ),
        (
            HARMED["write_sharing"],
            {"processes_per_node": None},
            "nodes are unknown",
            "import sacct",
        ),
        (HARMED["write_sharing"], {"processes_per_node": 8}, "one node", "no probe stands for it"),
    ],
)
def test_what_the_probes_did_not_measure_is_not_costed(
    probed, tmp_path, job, settings, reason, needs
):
    tables = harms_of(probed, tmp_path, [job], **settings)
    top = tables["harms"].iloc[0]
    assert (top["harm"], top["logs"], top["logs_costed"]) == ("write_sharing", 1, 0)
    assert np.isnan(top["at_stake"])
    assert reason in top["not_costed_because"]
    assert needs in tables["findings"]["job_harms"]["needs"]
    assert tables["findings"]["job_harms"]["verdict"] == "unknown"


def test_a_reduced_file_that_one_rank_wrote_is_not_write_sharing(probed, tmp_path):
    alone = use("/fs/one", -1, 500 * MIB, 9, SLOWEST_RANK_BYTES=500 * MIB)
    wide = [use(f"/fs/{n}", n, 64 * KIB, 2, osts=range(8)) for n in range(8)]
    met = harms_of(probed, tmp_path, [([alone], 8), (wide, 8)])["job_harms"]
    assert dict(zip(met["log"], met["harm"], strict=True)) == {
        "1.darshan": "one_rank",
        "2.darshan": "stripe_count",
    }


@pytest.mark.parametrize(
    ("job", "verdict"),
    [((file_per_process(8, GIB, 5), 8), "no"), (([use("/home/a", -1, GIB, 0.5)], 8), "unknown")],
)
def test_no_needs_even_the_minor_harms_to_be_small(probed, tmp_path, job, verdict):
    tables = harms_of(probed, tmp_path, [job] * 5)
    assert list(tables["harms"]["logs"]) == list(tables["harms"]["logs_minor"])
    assert tables["findings"]["job_harms"]["verdict"] == verdict


@pytest.mark.slow
def test_a_study_without_logs_has_no_such_stage(tmp_path):
    study = write_config(tmp_path / "s")
    import_sacct(study, text_file(tmp_path / "sacct", SACCT))
    with pytest.raises(KeyError, match="darshan_jobs"):
        run_rules(study, "darshan_jobs")
    run_rules(study, "report")
    made = {path.stem for path in study.glob("results/*/*")}
    assert "instances" in made
    assert not made & {*TOPIC.tables, *TOPIC.figures}
    modules = "burstlab.engine.wiring, burstlab.report.page, burstlab.topics.darshan.harms"
    code = f"import sys, {modules}; sys.exit('darshan' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_the_report_of_logs_alone_needs_the_logs_no_more(tmp_path):
    study, logs = tmp_path / "study", shutil.copytree(INPUT, tmp_path / "logs")
    write_log(logs / "x.darshan", file_per_process(8, GIB, 1), 8, job=7)
    burstlab("import", "darshan", study, logs)
    import_projects(study, text_file(tmp_path / "map", "job,project\n7,<script>$x$\n"))
    shutil.rmtree(logs)
    with_real_names(study)
    burstlab("analyse", study)
    page = (study / "results/report.html").read_text()
    assert "<h1>What do jobs do with study?</h1>" in page
    assert "OST 14 (OST000e) of /scratch1" in page
    assert "rates are per process" in page
    assert "&lt;script&gt;$x$" in page
    assert "<script>" not in page
    assert "Xie et al" not in page
    assert all(f'id="figure-{name}"' in page for name in TOPIC.figures)
    assert flaws_in(study, TOPIC, 7) == {}
    findings = json.loads((study / "results/findings.json").read_text())
    assert findings["job_harms"]["verdict"] == "unknown"
