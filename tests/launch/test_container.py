"""Real Apptainer, and what happens without it."""

import hashlib
import json
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import threading
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.launch import cache
from burstlab.launch.runtime import choose_runtime
from support.browser import assert_on_the_first_screen, chromium, opened
from support.machine import lacking, need_program
from support.studies import (
    burstlab,
    make_study,
    probe,
    probe_files,
    run_files,
    until,
    wait_until,
    write_config,
)


@pytest.fixture
def bare_machine(tmp_path):
    """An environment with a shell and nothing else: no Apptainer, no conda tool, no cache."""
    (tmp_path / "bin").mkdir()
    for name in ("bash", "sh"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    return {**os.environ, "PATH": str(tmp_path / "bin"), "BURSTLAB_CACHE": str(tmp_path / "cache")}


@pytest.mark.slow
def test_the_probe_runs_in_the_image_from_any_path(container, tmp_path):
    study = make_study(tmp_path / 'a b,c:d "e" $(f) {g}', container="required")
    assert probe(study, container) == ""
    (log,) = study.measurements.glob("_jobs/*/probe.log")
    assert log.read_text().splitlines()[1:] == [], "the launcher complains"
    provenance = run_files(study)[0].provenance
    (node,) = provenance["nodes"].values()
    assert node["container"] == "apptainer"
    assert f'PRETTY_NAME="{node["os"]}"' in Path("/etc/os-release").read_text()
    image = cache.built_image(Path(container.apptainer), print)
    assert provenance["image_digest"] == f"sha256:{hashlib.sha256(image.read_bytes()).hexdigest()}"


def mount_helpers(parent):
    """Those below a process, each with its own parent."""
    for listing in Path(f"/proc/{parent}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            if Path(f"/proc/{child}/comm").read_text().startswith("squashfuse"):
                yield child, parent
            yield from mount_helpers(child)


@pytest.mark.slow
def test_a_killed_rank_leaves_no_mount_helper(container, tmp_path):
    study = make_study(tmp_path, container="required", rounds=500, launch={"walltime": "2m"})
    helpers = {}

    def kill_a_rank():
        wait_until(lambda: list(tmp_path.glob("measurements/_jobs/*/journal.jsonl")), "the probe")
        helpers.update(mount_helpers(os.getpid()))
        for rank in list(helpers.values())[:1]:
            os.killpg(rank, signal.SIGKILL)

    threading.Thread(target=kill_a_rank).start()
    failure = probe(study, container)
    if not helpers:
        pytest.skip("Apptainer mounts the image without FUSE here")
    assert "the launcher ended" in failure
    assert [Path(f"/proc/{it}").exists() for it in helpers] == [False, False]


@pytest.mark.slow
def test_the_image_has_parallel_hdf5_and_the_launchers_mpich(container):
    script = "import h5py, mpi4py.MPI as M; print(h5py.get_config().mpi, M.Get_library_version())"
    environment = {**os.environ, **container.environment()}
    words = subprocess.check_output([*container.python(), "-c", script], env=environment).split()
    assert (words[0], words[3].decode()) == (b"True", version("mpich"))


@pytest.mark.slow
def test_the_image_is_built_once(container):
    said = []
    assert choose_runtime("required", None, said.append) == container
    assert said == []


@pytest.mark.slow
def test_a_sites_apptainer_and_prebuilt_image_need_no_conda(container, bare_machine, tmp_path):
    study = write_config(tmp_path / "study", container="required", image=container.image)
    bare_machine["PATH"] += os.pathsep + os.pathsep.join(["/usr/bin", "/bin"])
    (tmp_path / "bin/apptainer").symlink_to(container.apptainer)
    burstlab("run", study, *until("provenance"), env=bare_machine)
    assert json.loads((study / "work/runtime.json").read_text())["image"] == container.image
    assert set(pd.read_csv(study / "results/tables/provenance.csv")["container"]) == {"apptainer"}
    assert not (tmp_path / "cache").exists()


def test_a_missing_image_is_a_mistake(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        choose_runtime("auto", tmp_path / "absent.sif", print)


@pytest.mark.slow
def test_without_a_container_one_line_says_why(bare_machine, tmp_path):
    study = write_config(tmp_path / "study", container="auto")
    lines = burstlab("run", study, *until("provenance"), env=bare_machine).stderr.splitlines()
    assert [line for line in lines if "Apptainer" in line] == [
        "burstlab: probes run natively, not in a container: Apptainer is not on PATH, nor "
        "micromamba, mamba or conda to install it"
    ]
    assert set(pd.read_csv(study / "results/tables/provenance.csv")["container"]) == {"none"}


@pytest.mark.slow
def test_required_refuses_instead(bare_machine, tmp_path):
    study = write_config(tmp_path / "study", container="required")
    said = burstlab("run", study, *until(), env=bare_machine, expect=1).stderr
    assert "`container: required`, but" in said
    assert not (study / "measurements").exists()


@pytest.mark.slow
def test_an_apptainer_that_cannot_start_containers(tmp_path, monkeypatch):
    double = tmp_path / "apptainer"
    double.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo apptainer version 1.4.5 && exit\n'
        "echo 'FATAL: user namespaces are disabled (test double)'; exit 255\n"
    )
    double.chmod(0o755)
    (tmp_path / "site.sif").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("BURSTLAB_CACHE", str(tmp_path / "cache"))
    runtime = choose_runtime("auto", tmp_path / "site.sif", print)
    assert not runtime.apptainer
    assert "user namespaces are disabled" in runtime.native_because


def as_ordinary_user(home):
    """The start of a command that runs as someone who is not root, with this `home`."""
    kept = [f"{k}={v}" for k, v in os.environ.items() if "CERT" in k or "PROXY" in k.upper()]
    command = ["env", "-i", f"HOME={home}", *kept]
    if os.geteuid():
        return [*command, f"PATH={os.environ['PATH']}"]
    nobody = pwd.getpwnam("nobody")
    subprocess.run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", home], check=True)
    switch = [f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
    return [need_program("setpriv"), *switch, *command, "PATH=/usr/local/bin:/usr/bin:/bin"]


@pytest.mark.slow
def test_one_command_in_a_fresh_clone_as_an_ordinary_user(container):
    """Everything from nothing: the environment, Apptainer, the image and the quick preset."""
    if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        lacking("a conda tool on PATH")
    with tempfile.TemporaryDirectory() as home:
        listing = ["git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, text=True).splitlines():
            if (ROOT / name).exists():
                Path(home, "burstlab", name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, Path(home, "burstlab", name))
        done = subprocess.run(
            [*as_ordinary_user(home), "./burstlab", "run"],
            cwd=Path(home, "burstlab"),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        study = Path(home, "burstlab/study")
        assert done.stdout.endswith(f"Report: {study}/results/report.html\n")
        assert (study / "results/report.html").stat().st_uid != 0
        with chromium() as browser, opened(browser, study / "results/report.html") as page:
            assert_on_the_first_screen(page, ".tiles", ".map", ".bars")
            assert [rate[-4:] for rate in page.locator(".value").all_inner_texts()] == ["iB/s"] * 2
        tables = study / "results/tables"
        assert set(pd.read_csv(tables / "provenance.csv")["container"]) == {"apptainer"}, (
            done.stderr
        )
        instances = pd.read_csv(tables / "instances.csv")
        assert instances.groupby("experiment")["job"].nunique().tolist() == [6] * 11
        assert instances["bytes"].max() < 2**30
        assert len(list((study / "results/figures").glob("*.png"))) == 25
        assert probe_files(study) == []
        if os.geteuid() == 0:
            check_with_dev_fuse_closed(home)


def check_with_dev_fuse_closed(home):
    user = as_ordinary_user(home)
    Path(home, "closed").touch(0o600)
    close = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /dev/fuse && exec "$@"']
    command = [*close, Path(home, "closed"), *user, "./burstlab", "check"]
    done = subprocess.run(command, cwd=Path(home, "burstlab"), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    # Where /dev/fuse is closed to this user anyway, the first command has unpacked it already.
    assert len(list(Path(home, ".cache/burstlab").glob("unpacked-*"))) == 1
    assert "written from every node, inside the container" in done.stdout
