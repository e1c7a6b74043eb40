"""Where burstlab's own files are, in a clone and in an installed wheel.

The build runs this file on its own, so it imports nothing of the package.
"""

import json
import subprocess
import sysconfig
from importlib import metadata
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "_project" if (PACKAGE / "_project").is_dir() else PACKAGE.parents[1]
SCRIPTS = ROOT / "workflow" / "scripts"
BUILT_FROM = ROOT / "COMMIT"
"""Only in a wheel or an sdist."""


def commit() -> str:
    """The commit that this code is from, marked `-dirty` if tracked files differed from it."""
    found = _of_clone() if (ROOT / ".git").exists() else _of_git_url() or _of_build()
    return found or "unknown"


def _of_clone() -> str:
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        done = subprocess.run(
            [*command, "--exclude=*"], capture_output=True, text=True, timeout=20, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.strip()


def _of_git_url() -> str:
    """What the installer noted beside this very package (PEP 610)."""
    try:
        (path,) = PACKAGE.parent.glob("burstlab-*.dist-info/direct_url.json")
        return str(json.loads(path.read_bytes())["vcs_info"]["commit_id"])
    except (OSError, ValueError, KeyError, TypeError):
        return ""


def _of_build() -> str:
    return BUILT_FROM.read_text().strip() if BUILT_FROM.is_file() else ""


def mpi_programs() -> str:
    """The folder of the `mpich` package's programs, which need not be on PATH or beside Python."""
    try:
        files = metadata.files("mpich") or []
    except metadata.PackageNotFoundError:
        files = []
    own = (Path(file.locate()).resolve().parent for file in files if file.name == "mpiexec")
    return str(next(own, sysconfig.get_path("scripts")))
