"""`./burstlab`, up to where it would download. A clone in test_container.py goes all the way."""

import ast
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from burstlab.base.project import ROOT
from support.mounts import small_tmpfs


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "clone/envs").mkdir(parents=True)
    (tmp_path / "clone/envs/requirements.txt").touch()
    return Path(shutil.copy(ROOT / "burstlab", tmp_path / "clone"))


@pytest.fixture
def load(clone, monkeypatch):
    for variable in ("BURSTLAB_PYTHON", "BURSTLAB_VENVS"):
        monkeypatch.delenv(variable, raising=False)
    return lambda: runpy.run_path(str(clone))["main"].__globals__


def old_python():
    """A real one if pyenv has it, and else the one at hand."""
    return next(Path.home().glob(".pyenv/versions/3.6*/bin/python3"), sys.executable)


def test_its_syntax_is_that_of_python_3_6():
    ast.parse((ROOT / "burstlab").read_text(), feature_version=(3, 6))


def test_a_newer_python_is_found_behind_an_old_one(load, tmp_path, monkeypatch):
    launcher, folder = load(), tmp_path / "bin"
    launcher["VENV"].mkdir()
    folder.mkdir()
    (folder / "python3").symlink_to(shutil.which("false"))  # A double of one that is too old.
    monkeypatch.setenv("PATH", str(folder))
    new = os.path.realpath(sys.executable)
    monkeypatch.setattr(sys, "executable", str(folder / "python3"))
    launcher["OFF_THE_PATH"] = ()
    with pytest.raises(SystemExit, match=r"needs Python 3\.11 or newer.*module avail python"):
        launcher["create_venv"]()
    (folder / "python3.13").symlink_to(new)
    assert list(launcher["pythons"]()) == [new]
    monkeypatch.setenv("BURSTLAB_PYTHON", str(folder / "missing"))
    with pytest.raises(SystemExit, match=r"BURSTLAB_PYTHON is .*missing, which is no Python"):
        launcher["create_venv"]()


def test_an_environment_elsewhere_is_found_again_without_the_variable(load, tmp_path, monkeypatch):
    monkeypatch.setenv("BURSTLAB_VENVS", str(tmp_path / "project"))
    launcher = load()
    launcher["remember_place"]()
    assert launcher["VENV"].parent == tmp_path / "project"
    monkeypatch.delenv("BURSTLAB_VENVS")
    assert load()["PYTHON"] == launcher["PYTHON"]


@pytest.mark.slow
def test_a_full_quota_gets_the_fix_and_is_freed_again(clone, tmp_path):
    with small_tmpfs(tmp_path / "home", "nr_inodes=10") as home:
        environment = os.environ | {"BURSTLAB_VENVS": str(home)}
        done = subprocess.run(
            [old_python(), clone], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 1
        assert "your quota is full" in done.stderr.splitlines()[-1]
        assert "Set BURSTLAB_VENVS" in done.stderr
        assert not list(home.iterdir())
