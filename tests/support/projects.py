"""Copies of the project to edit, and plain Snakemake."""

import compileall
import os
import shutil
import subprocess

from burstlab.base.project import ROOT
from burstlab.engine.warm import kept_warm
from support.studies import BIN


def copy_of_project(folder):
    """The copy, and the environment in which it is the one that runs."""
    for name in ("workflow", "config", "profiles", "envs"):
        shutil.copytree(ROOT / name, folder / name)
    compileall.compile_dir(folder / "workflow", quiet=1)
    shutil.copy(ROOT / "Snakefile", folder)
    return folder, {**os.environ, "PYTHONPATH": str(folder / "workflow")}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def dates(study):
    return {path: path.stat().st_mtime_ns for path in (study / "results").rglob("*")}


def state_of(folder):
    """Every file's and folder's date, but for Snakemake's own."""
    paths = (path for path in folder.rglob("*") if ".snakemake" not in path.parts)
    return {path: path.is_file() and path.stat().st_mtime_ns for path in paths}


def snakemake(folder, *words, snakefile=ROOT / "Snakefile", expect=0, env=os.environ, warm=False):
    """Run it in `folder`, and return what it printed. With `warm`, steps start as under `burstlab`,
    in a tenth of the time."""
    command = [BIN / "snakemake", *words, "--snakefile", snakefile, "--cores", "2"]
    with kept_warm(warm) as variables:
        environment = {**env, **variables}
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=environment)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr
