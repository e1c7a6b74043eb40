"""Copies of the project to edit, and plain Snakemake."""

import compileall
import os
import shutil
import sys

from burstlab.base.project import ROOT
from burstlab.engine import variables
from support import preloaded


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
    """Run it in `folder`, and return what it printed. With `warm`, it and its steps start as under
    `burstlab`, in a tenth of the time."""
    module = "burstlab.engine.driver" if warm else "snakemake"
    command = [sys.executable, "-P", "-m", module, *words, "--snakefile", snakefile, "--cores", 2]
    options = {"cwd": folder, "env": {**env, variables.WARM_UP: "1" if warm else ""}}
    done = preloaded.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr
