"""Installed copies. Each takes burstlab from a real build, and borrows this environment's rest."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement

from burstlab import __version__
from burstlab.base.project import ROOT
from burstlab.launch import mpi
from support.machine import need_program
from support.studies import BIN, make_study, write_config

pytestmark = pytest.mark.slow

LIBRARIES = Path(sysconfig.get_path("purelib"))
SHIPPED = ("Snakefile", "config/", "containers/", "envs/", "profiles/", "resources/", "workflow/")


def call(*words, expect=0, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the files as they are now, and its commit."""
    folder, git = tmp_path_factory.mktemp("source"), need_program("git")
    listing = call(git, "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    for name in listing.stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    who = ("-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=no")
    for words in (["init"], ["add", "."], [*who, "commit", "-m", "All"]):
        call(git, *words, cwd=folder)
    return folder, call(git, "rev-parse", "HEAD", cwd=folder).stdout.strip()


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built from the sdist, so that it tests both."""
    folder = tmp_path_factory.mktemp("dist")
    call(BIN / "uv", "build", "--python", sys.executable, "--out-dir", folder, source[0])
    return next(folder.glob("*.whl"))


def install(folder, what, mpi=True):
    """Returns a way to call that copy from an unrelated folder, with no environment on PATH."""
    venv = folder / "my venv"
    call(BIN / "uv", "venv", "--python", sys.executable, venv)
    options = ("--python", venv / "bin/python", "--no-deps", "--compile-bytecode")
    call(BIN / "uv", "pip", "install", *options, what)
    packages = next(venv.glob("lib/*/site-packages"))
    if mpi:
        (packages / "borrowed.pth").write_text(f"{LIBRARIES}\n")
    else:
        for path in LIBRARIES.iterdir():
            if not path.name.startswith(("mpi", "burstlab", "_virtualenv", "__pycache__")):
                (packages / path.name).symlink_to(path)
    path = [it for it in os.get_exec_path() if not shutil.which("mpiexec", path=it)]
    # The system has an MPI of its own, beside programs that every machine has.
    (system := folder / "system").mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith("mpi"):
            (system / program.name).symlink_to(program)
    path.append(str(system))
    if apptainer := mpi and shutil.which("apptainer"):
        path.append(str(Path(apptainer).parent))
    environment = {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "PYTHONPATH")}
    environment["PATH"] = os.pathsep.join([os.defpath, *path] if mpi else path)

    def burstlab(*words, expect=0, **variables):
        command = (venv / "bin/burstlab", *words)
        return call(*command, expect=expect, cwd=folder, env=environment | variables)

    burstlab.packages = packages
    return burstlab


@pytest.fixture(scope="module")
def without_mpi(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("laptop"), wheel, mpi=False)


def test_the_wheel_has_every_file_and_its_executable_bit(source, wheel):
    with zipfile.ZipFile(wheel) as built:
        modes = {it.filename: it.external_attr >> 16 for it in built.infolist()}
    names = call("git", "ls-files", *SHIPPED, ":!workflow/schemas", cwd=source[0]).stdout.split()
    assert "workflow/burstlab/probe/watched.h" in names
    assert {"workflow/burstlab/probe/watcher.c", "workflow/scripts/burstlab-submit"} < set(names)
    for name in names:
        own = name.startswith("workflow/burstlab/")
        place = name.removeprefix("workflow/") if own else f"burstlab/_project/{name}"
        assert modes[place] & 0o100 == (source[0] / name).stat().st_mode & 0o100, name
    assert f"burstlab-{__version__}.dist-info/licenses/LICENSE" in modes


def test_a_study_from_a_wheel_gives_the_same_tables_elsewhere_without_mpi(
    source, wheel, without_mpi, container, tmp_path
):
    burstlab, study, scratch = install(tmp_path, wheel), tmp_path / "study", tmp_path / "fs"
    scratch.mkdir()
    write_config(
        study,
        filesystem={"path": str(scratch), "name": "größe", "directories": ["a", "b"]},
        container="required",
        experiments={"daily": {"burst_size": "64K", "motifs": "fpp"}},
        analysis={"figures": {"dpi": 50}},
    )
    # These look at neither dates nor places, and would only take time.
    steps = ("figure", "scores", "bottleneck", "stragglers", "write_sharing", "striping", "advice")
    burstlab("run", study, "--", "--omit-from", *steps, TZ="Etc/GMT+12")
    nodes = pd.read_csv(study / "results/tables/provenance.csv")
    assert (set(nodes["container"]), set(nodes["commit"])) == ({"apptainer"}, {source[1]})
    log = (study / "measurements/_jobs/000001/probe.log").read_text()
    assert f"source={burstlab.packages.resolve()}/burstlab" in log
    assert str(ROOT / "workflow") not in log

    burstlab("pack", study, "study.tar.gz", TZ="Etc/GMT+12")
    tables = {it.name: it.read_bytes() for it in (study / "results/tables").iterdir()}
    assert {"coverage.csv", "instances.csv", "observations.csv"} < set(tables)
    shutil.rmtree(study)
    shutil.rmtree(scratch)
    # These two zones are never on the same day.
    abroad = {"TZ": "Etc/GMT-14", "LC_ALL": "C", "PYTHONUTF8": "0"}
    copy = tmp_path / "copy"
    assert not without_mpi("unpack", tmp_path / "study.tar.gz", copy, **abroad).stderr
    without_mpi("analyse", copy, "--", "--omit-from", "figure", **abroad)
    assert {it: (copy / "results/tables" / it).read_bytes() for it in tables} == tables
    assert (copy / "results/findings.json").exists() and not scratch.exists()
    assert len(pd.read_csv(copy / "results/tables/instances.csv")) == 2


def test_without_mpi_only_measuring_is_refused(without_mpi, tmp_path):
    study, pairs = write_config(tmp_path / "study"), tmp_path / "pairs.csv"
    (message,) = without_mpi("run", study, expect=1).stderr.splitlines()
    assert "nothing was started: measuring needs MPI, and there is no mpiexec" in message
    assert not list(study.glob("measurements/_jobs/*"))
    # One interpreter for them all, since its start is most of their cost.
    commands = [
        ["simulate", "model", "--targets", "14", "--runs", "1"],
        ["import", "ior", "old", str(ROOT / "tests/data/ior/fpp.txt")],
        ["export", "pairs", "old", str(pairs)],
        ["import", "ior", "old2", str(ROOT / "tests/data/ior/fpp.json")],
        ["status", "old"],
        ["compare", "old", "old2"],
    ]
    script = (
        "import importlib.util, json, sys; from burstlab.cli.main import app\n"
        "import burstlab.launch.preflight.check, burstlab.engine.executor\n"
        "assert not importlib.util.find_spec('mpi4py')\n"
        "for words in json.loads(sys.argv[1]): assert not app(words, standalone_mode=False)"
    )
    python = without_mpi.packages.parents[2] / "bin/python"
    assert "SYNTHETIC" in call(python, "-c", script, json.dumps(commands), cwd=tmp_path).stdout
    assert len(pd.read_csv(pairs)) == 12


def test_an_mpi_library_that_does_not_load(tmp_path, monkeypatch):
    monkeypatch.setattr(mpi, "_failure_of", mpi._failure_of.__wrapped__)
    config = make_study(tmp_path, scheduler={"modules": ["mpi"]}).config
    assert not list(mpi.mpi_refusals(config, ""))
    monkeypatch.setenv("MPI4PY_LIBMPI", str(tmp_path / "libmpi.so"))
    (refusal,) = mpi.mpi_refusals(config, "")
    assert "mpi4py does not load (cannot load MPI library)" in refusal
    assert not list(mpi.mpi_refusals(config, "slurm")), "the job's modules may provide it"


def test_a_git_url_gives_the_commit(source, tmp_path):
    burstlab = install(tmp_path, f"git+{source[0].as_uri()}")
    (burstlab.packages / "burstlab/_project/COMMIT").unlink()  # Leaves the installer's own note.
    script = "from burstlab.base.project import commit; print(commit())"
    assert call(burstlab.packages.parents[2] / "bin/python", "-c", script).stdout.split() == [
        source[1]
    ]


def test_mpi_is_required_only_where_it_has_wheels():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    mpi = [it for it in map(Requirement, listed) if it.name.startswith("mpi")]
    for machine, needed in (("x86_64", True), ("aarch64", True), ("ppc64le", False)):
        platform = {"sys_platform": "linux", "platform_machine": machine}
        assert [it.marker.evaluate(platform) for it in mpi] == [needed] * 2


def test_the_citation_names_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()
