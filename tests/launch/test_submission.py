"""What is asked of a scheduler, and what a job's script does."""

import subprocess

import pytest

from burstlab.base.errors import UserError
from burstlab.config.scheduler import Scheduling
from burstlab.design.queues import fitting_slot
from burstlab.launch.preflight.queue import dry_runs
from burstlab.launch.remaining_work import remaining_work
from burstlab.launch.submission import request_for, write_script
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.machine.memory import usable_bytes
from burstlab.machine.schedulers.registry import SCHEDULERS
from burstlab.packing.transfer import pack
from support.leaks import leaks
from support.queue_double import Site, ready

QUEUES = [
    {"name": "short", "max_nodes": 2, "min_walltime": "10m", "max_walltime": "1h"},
    {"name": "long", "max_nodes": 2, "flags": "--qos=long"},
    {"name": "large", "min_nodes": 10, "max_nodes": 100, "max_walltime": "3h"},
]


def words(scheduler, tmp_path, nodes=4, walltime_s=3725, timed=True, **keys):
    settings = Scheduling(**keys)
    slot = fitting_slot(settings, nodes, 10, walltime_s)
    request = request_for(settings, "name", tmp_path, slot, 2, timed)
    return " ".join(SCHEDULERS[scheduler].command(request))


def test_what_pbs_is_asked(tmp_path):
    flags = ["-l select=:model=rome", "-l filesystems=home"]
    assert words("pbs", tmp_path, account="$(x)", queue="q", flags=flags) == (
        "qsub -N name -V -r n -j oe -o scheduler.log -A $(x) -q q -l place=scatter:excl "
        "-l walltime=01:02:05 -l select=4:ncpus=2:mpiprocs=2:model=rome -l filesystems=home job.sh"
    )


@pytest.mark.parametrize(
    ("flags", "resources"),
    [
        ("-lselect={nodes}:x=1", "-l place=scatter:excl -l walltime=01:02:05 -lselect=4:x=1"),
        (
            "-lwalltime=1,select=:mem=1gb,place=free",
            "-lwalltime=1,select=4:ncpus=8:mpiprocs=2:mem=1gb,place=free",
        ),
        ("-l ncpus={cores},mem={memory_mb}mb", "-l walltime=01:02:05 -l ncpus=32,mem=8192mb"),
    ],
)
def test_flags_take_the_place_of_our_resources(tmp_path, flags, resources):
    command = words("pbs", tmp_path, flags=flags, cores_per_node=8, memory="2GiB")
    assert command.endswith(f"scheduler.log {resources} job.sh")


@pytest.mark.parametrize(
    ("keys", "asked"),
    [
        ({}, ["--mem=0"]),
        ({"exclusive": False}, []),
        ({"memory": "default"}, []),
        ({"memory": "1.5GiB", "flags": "--mem-bind=local"}, ["--mem=1536", "--mem-bind=local"]),
        ({"flags": "--mem-per-cpu=1G"}, ["--mem-per-cpu=1G"]),
        ({"memory": "8GiB", "cores_per_node": 8, "timed": False}, ["--mem=2048"]),
    ],
)
def test_memory_under_slurm(tmp_path, keys, asked):
    assert [w for w in words("slurm", tmp_path, **keys).split() if w.startswith("--mem")] == asked


@pytest.mark.parametrize(
    ("nodes", "walltime_s", "keys", "asked"),
    [
        (1, 300, {}, "--nodes=1 --ntasks-per-node=2 --time=10 --partition=short"),
        (2, 7200, {}, "--qos=long"),
        (2, 7200, {"queue": "short"}, "--time=60 --partition=short"),
        (8, 300, {}, "--nodes=10 --ntasks-per-node=2 --time=5 --partition=large"),
        (50, 86400, {}, "--time=180 --partition=large"),
        (500, 60, {"queue": "other"}, "--partition=other"),
    ],
)
def test_a_job_goes_to_a_queue_that_takes_it(tmp_path, nodes, walltime_s, keys, asked):
    assert asked in words("slurm", tmp_path, nodes, walltime_s, queues=QUEUES, **keys)


def test_a_job_that_fits_no_queue_is_refused_before_anything_starts(tmp_path):
    def refusals(**scheduler):
        study = ready(tmp_path, scheduler=scheduler)
        return remaining_work(study, take_inventory(tmp_path), None).refusals

    (refusal,) = refusals(queues=QUEUES[2:])
    assert "(large takes 10 to 100 nodes for 3 h)" in refusal
    assert refusal.endswith("ask for 10 with `scheduler.idle_node_hours: 0.7`")
    assert refusals(queues=QUEUES[2:], idle_node_hours=0.7) == []
    assert "no queue takes a job of 2 nodes" in refusals(queues=[{"max_nodes": 1}])[0]
    assert refusals(flags="-P {account}") == [
        "`scheduler.flags` has {account}; set `scheduler.account`"
    ]
    assert "as in a packed config" in refusals(setup="***")[0]


def test_runs_are_packed_to_fit_the_queue(tmp_path):
    def jobs(**scheduler):
        sweeps = {"fan_out": {"total_sizes": "1M"}, "striping": {"total_sizes": "1M"}}
        study = ready(tmp_path, experiments=sweeps, scheduler=scheduler)
        return remaining_work(study, take_inventory(tmp_path), None).schedule.jobs

    (whole,) = jobs()
    assert len(jobs(queues=[{"max_walltime": f"{1.9 * whole.seconds}s"}])) == 2
    (padded,) = jobs(queues=[{"min_nodes": whole.clients + 1}])
    assert padded.node_hours == pytest.approx(whole.node_hours * (1 + 1 / whole.clients))


def run_script(tmp_path, **keys):
    settings = Scheduling(**keys)
    request = request_for(settings, "name", tmp_path, fitting_slot(settings, 1, 1, 1), 1)
    write_script("slurm", settings, request, ["printenv", "SEEN"], replace_shell=False)
    done = subprocess.run(["bash", request.script], capture_output=True, text=True, cwd=tmp_path)
    return done.stdout, (tmp_path / "outcome").read_text().strip()


def test_setup_comes_before_modules_and_values_stay_text(tmp_path):
    setup = ["# A comment", 'module() { echo "$@"; }', "module use /soft # Another"]
    keys = {"setup": setup, "modules": "mpi/4; rm x", "environment": {"SEEN": "$(id) 'a'\nb"}}
    assert run_script(tmp_path, **keys) == ("$(id) 'a'\nb\n", "ok")
    assert (tmp_path / "setup.log").read_text() == "use /soft\nload mpi/4; rm x\n"
    assert run_script(tmp_path, setup=["false", "export SEEN=1"]) == ("", "setup")
    assert run_script(tmp_path) == ("", "failed")


def test_a_failed_setup_is_named_and_leaves_no_secret(tmp_path, monkeypatch):
    site = Site("pbs").install(monkeypatch)
    scheduler = {
        "setup": ["export A=s3cr3t-one", "s3cr3t-program 'it'\"'\"'s s3cr3t'"],
        "environment": {"TOKEN": "it's s3cr3t"},
        "queues": [{"flags": "-v B=s3cr3t-flag"}],
    }
    study = ready(tmp_path / "study", scheduler=scheduler)
    site.wait(study)
    pack(study, tmp_path / "while-queued.tar.gz")
    (job,) = list_jobs(study.measurements)
    subprocess.run(["bash", job.folder / "job.sh"], env={"PBS_O_PATH": "/usr/bin:/bin"})
    site.jobs[0].gone_at = 0
    assert "its set-up failed" in take_inventory(study.folder).jobs[0].failure
    assert "***: command not found" in job.log.read_text()
    assert leaks(b"s3cr3t", tmp_path / "while-queued.tar.gz", *job.folder.iterdir()) == set()


def test_the_dry_run_under_pbs_is_a_held_job_that_is_deleted(tmp_path, monkeypatch):
    site = Site("pbs").install(monkeypatch)
    study = ready(tmp_path)
    planned = remaining_work(study, take_inventory(tmp_path), None).schedule
    (result,) = dry_runs(study, planned, "pbs")
    assert (result.status, site.listed()) == ("ok", {})
    assert {"-h", "walltime=01:00:00", "select=2:ncpus=1:mpiprocs=1"} <= set(site.jobs[0].words)
    site.loses_answers = True
    assert ([r.status for r in dry_runs(study, planned, "pbs")], site.listed()) == (
        ["not checked"],
        {},
    )
    site.broken = {"qsub": "qsub: Job violates queue and/or server resource limits"}
    (result,) = dry_runs(study, planned, "pbs")
    assert (result.status, "Job violates queue" in result.detail) == ("failed", True)


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/job/step", {"job/memory.max": 4096, "job/step/memory.max": "max"}),
        ("3:cpu:/x\n4:memory:/job/step", {"memory/job/memory.limit_in_bytes": 4096}),
    ],
)
def test_the_memory_that_a_job_really_has(tmp_path, membership, limits):
    assert usable_bytes(tmp_path) > 2**20
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_bytes(tmp_path) == 4096


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"memory": "200"}, "a size with its unit"),
        ({"environment": {"A B": "1"}}, "cannot name a variable"),
        ({"queues": [{"min_nodes": 3, "max_nodes": 2}]}, "minimum above its maximum"),
        ({"queues": [{"max_node": 2}]}, "did you mean `max_nodes`"),
    ],
)
def test_mistakes_are_named(tmp_path, keys, problem):
    with pytest.raises(UserError, match=problem):
        ready(tmp_path, scheduler=keys)
