"""Where burstlab's own files are, in a clone and in an installed wheel.

The build runs this file on its own, so it imports nothing of the package.
"""

import json
import subprocess
import sysconfig
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "_project" if (PACKAGE / "_project").is_dir() else PACKAGE.parents[1]
SCRIPTS = ROOT / "workflow" / "scripts"
BUILT_FROM = ROOT / "COMMIT"
"""Only in a wheel or an sdist."""


def commit() -> str:
    """The commit that this code is from, marked `-dirty` if tracked files differed from it."""
    if (ROOT / ".git").exists():
        return _of_clone() or "unknown"
    built_from = BUILT_FROM.read_text().strip() if BUILT_FROM.is_file() else ""
    return _of_git_url() or built_from or "unknown"


def _of_clone() -> str:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=20)
        return done.stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def _of_git_url() -> str:
    """What the installer noted beside this very package (PEP 610)."""
    try:
        (path,) = PACKAGE.parent.glob("burstlab-*.dist-info/direct_url.json")
        return str(json.loads(path.read_bytes())["vcs_info"]["commit_id"])
    except (OSError, ValueError, KeyError, TypeError):
        return ""


def mpi_programs() -> str:
    """The folder of the `mpich` package's programs, which need not be on PATH or beside Python."""
    from importlib import metadata  # Slow to import, and every command imports this file.

    try:
        files = metadata.files("mpich") or []
    except metadata.PackageNotFoundError:
        files = []
    own = (Path(file.locate()).resolve().parent for file in files if file.name == "mpiexec")
    return str(next(own, sysconfig.get_path("scripts")))
