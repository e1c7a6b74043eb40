"""Other runtimes than Apptainer, other nodes than this one, and builds that fail."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from burstlab.base.commands import CommandFailed, telling_line
from burstlab.base.errors import UserError
from burstlab.base.project import PACKAGE
from burstlab.config.launch import Launch
from burstlab.launch import cache, nodes
from burstlab.launch.preflight.diagnosis import job_failure
from burstlab.launch.runtime import Runtime, choose_runtime
from burstlab.ledger.jobs import Job
from support import runtime_double
from support.machine import lacking
from support.studies import make_study, probe, run_files

SINGULARITY = Path(runtime_double.__file__).with_name("singularity.txt")
OTHER = "aarch64" if platform.machine() == "x86_64" else "x86_64"
# A double of a conda tool. It notes its arguments, and makes the folder that a Python would have.
CONDA = f"""echo "$CONDA_SUBDIR $*" >> "$0.calls"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Writes doubles into a PATH that has no runtime or conda tool. The cache is empty."""
    folder = runtime_double.install(tmp_path / "bin")
    (folder / "mkdir").symlink_to(shutil.which("mkdir"))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("BURSTLAB_CACHE", str(tmp_path / "cache"))

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return write


@pytest.mark.slow
@pytest.mark.parametrize("name", ["shifter", "podman-hpc"])
def test_a_runtime_that_keeps_its_images(program, tmp_path, name):
    launch = {"runtime": name, "binds": "/opt"}
    study = make_study(tmp_path, container="required", image=runtime_double.IMAGE, launch=launch)
    assert probe(study, nodes.prepare_probes(study, "", print)) == ""
    provenance = run_files(study)[0].provenance
    assert [node["container"] for node in provenance["nodes"].values()] == [name]
    assert provenance["image_digest"] == f"sha256:{runtime_double.IMAGE_ID}"
    assert (provenance["container_runtime"].lower().startswith(name), provenance["apptainer"]) == (
        True,
        "",
    )
    for image, words in (("absent", "has no image absent"), (None, "needs the name of an image")):
        with pytest.raises(UserError, match=words):
            choose_runtime("required", image, print, Launch(runtime=name))


def unprivileged(real, folder):
    """As root a runtime asks for every capability, which a CI runner's root may not have."""
    user = "unshare --user --map-user=65534 --map-group=65534"
    wrapper = folder / real.name
    wrapper.write_text(f'#!/bin/sh\nPATH="$PATH:{real.parent}" exec {user} "{real}" "$@"\n')
    wrapper.chmod(0o755)
    return wrapper


@pytest.mark.slow
def test_real_singularityce(container, tmp_path):
    """conda-forge's is 3.9, which has no --no-eval, and cannot mount an image without setuid."""
    try:
        programs = cache._installed("singularity", SINGULARITY, "it", "conda", print)
    except CommandFailed as error:
        lacking(f"SingularityCE: {error}")
    singularity = unprivileged(programs / "singularity", tmp_path)
    # Unpacked by Apptainer, since Singularity's `build` calls on its maker's key server.
    apptainer = unprivileged(Path(container.apptainer), tmp_path)
    cache.unpacked_image(apptainer, Path(container.image), container.image_digest, print)
    runtime = choose_runtime("required", None, print, Launch(runtime=str(singularity)))
    study = make_study(tmp_path / "study")
    assert probe(study, runtime) == ""
    provenance = run_files(study)[0].provenance
    assert [node["container"] for node in provenance["nodes"].values()] == ["singularity"]
    assert (provenance["container_runtime"], provenance["apptainer"]) == ("SingularityCE 3.9.5", "")
    assert provenance["image_digest"] == container.image_digest


def test_a_runtime_that_only_the_nodes_have(program, tmp_path):
    (tmp_path / "site.sif").write_text("an image")
    launch = {"runtime": "singularity", "runtime_on": "nodes"}
    study = make_study(tmp_path, container="required", image="site.sif", launch=launch)
    runtime = nodes.prepare_probes(study, "slurm", print)
    assert (runtime.apptainer, runtime.left_to_job) == ("", "required")
    assert "first node has no singularity" in probe(study, runtime)
    with pytest.raises(UserError, match="runtime_on: nodes`"):
        nodes.prepare_probes(study, "", print)


@pytest.mark.slow
def test_a_job_that_finds_no_runtime_records_that_it_ran_natively(program, tmp_path):
    study = make_study(tmp_path)
    assert probe(study, Runtime(image="x", image_digest="sha256:0", left_to_job="auto")) == ""
    provenance = run_files(study)[0].provenance
    assert provenance["image_digest"] == ""
    assert "first node has no apptainer or singularity" in provenance["native_because"]


def test_a_failed_build_is_not_tried_at_every_command(program, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAKE_ROOT", program("make-root", 'echo "$2" >> "$0.calls"'))
    program("micromamba", "")
    program(
        "singularity",
        "echo 'WARNING: error 1\nFATAL: builds are not allowed (test double)' >&2; exit 255",
    )
    reasons = [choose_runtime("auto", None, print).native_because for _ in range(3)]
    assert all("builds are not allowed" in reason and "`image`" in reason for reason in reasons)
    assert ["`burstlab check` tries again" in reason for reason in reasons] == [False, True, True]
    cache.forget_failures()
    choose_runtime("auto", None, print)
    choose_runtime("auto", None, print, Launch(architecture=OTHER, runtime_on="nodes"))
    built_for = (tmp_path / "bin/make-root.calls").read_text().split()
    assert built_for == [platform.machine(), platform.machine(), OTHER]


def test_nodes_of_another_architecture_get_their_own_python_and_watcher(
    program, tmp_path, monkeypatch
):
    (tmp_path / "arm.sif").write_text("an image")
    changes = {"container": "auto", "image": "arm.sif", "launch": {"architecture": OTHER}}
    applications = {"mine": {"command": "true", "watch": {"all": "*"}}}
    study = make_study(tmp_path, **changes, applications=applications)
    with pytest.raises(UserError, match=f"no Python could be made for {OTHER}.*`launch.python`"):
        nodes.prepare_probes(study, "slurm", print)

    monkeypatch.setattr(cache.sysconfig, "get_path", lambda _: str(tmp_path / "bin"))
    conda, uv = program("micromamba", CONDA), program("uv", 'echo "$*" > "$0.calls"')
    runtime = nodes.prepare_applications(nodes.prepare_probes(study, "slurm", print), study, print)
    assert (runtime.left_to_job, runtime.watcher) == ("auto", "")
    assert nodes.prepare_probes(study, "slurm", print) == runtime
    (call,) = conda.with_suffix(".calls").read_text().splitlines()
    assert call.startswith({"aarch64": "linux-aarch64 ", "x86_64": "linux-64 "}[OTHER])
    assert f"--python-platform {OTHER}-manylinux" in uv.with_suffix(".calls").read_text()
    (pointer,) = Path(runtime.job_python).parents[1].rglob("burstlab.pth")
    assert Path(pointer.read_text().strip(), "burstlab").resolve() == PACKAGE

    # The job compiles the watcher itself, and this node has no compiler.
    study = make_study(tmp_path / "job", experiments={}, applications=applications)
    monkeypatch.setattr("support.studies.with_applications", lambda runtime, *_: runtime)
    assert "could not be built on the node" in probe(study, runtime)


def test_check_knows_a_node_of_another_architecture(tmp_path):
    (tmp_path / "scheduler.log").write_text("python: cannot execute binary file: Exec format error")
    assert "`launch.architecture`" in job_failure(UserError("it failed"), [Job(tmp_path)]).detail


def test_a_sites_ld_preload_is_not_blamed():
    command = ["/bin/sh", "-c", "echo 'no space left' >&2; echo ------ >&2"]
    done = subprocess.run(command, env={"LD_PRELOAD": "/absent/libxalt.so"}, capture_output=True)
    assert b"ERROR: ld.so" in done.stderr
    assert telling_line(done.stderr.decode()) == "no space left"
