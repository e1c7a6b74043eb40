"""Making up for what cron leaves out: a home to write in, a PATH, and a user's name."""

import contextlib
import getpass
import os
import shutil
import tempfile
from pathlib import Path

from burstlab.machine.filesystems.hung import unless_hung

FALLBACK = Path("work/cache")
_IN_THE_HOME = {
    "CONDA_PKGS_DIRS": "packages",
    "APPTAINER_CONFIGDIR": "apptainer",
    "APPTAINER_CACHEDIR": "apptainer",
    "SINGULARITY_CACHEDIR": "singularity",
}


def _takes_files(folder: Path, top: Path) -> bool:
    """Whether a file can be written in `folder`, which may be still to make below `top`.

    By trying, since the permissions would not show a full quota.
    """
    nearest = next(filter(os.path.lexists, (folder, *folder.parents)))
    if not (folder.is_absolute() and nearest.is_relative_to(top)):
        return False
    try:
        with tempfile.TemporaryFile(dir=nearest) as file:
            file.write(b"trial")
    except OSError:
        return False
    return True


def _chosen(variable: str, home: Path, default: str) -> tuple[Path, Path]:
    """Return a folder, and what has to exist of it: a missing home is not ours to make."""
    named = os.environ.get(variable)
    return (Path(named).absolute(), Path("/")) if named else (home / default, home)


def _lend(entries: Path, to: Path) -> None:
    """Link to what a read-only cache holds, so that the image is not built again."""
    with contextlib.suppress(OSError):
        for entry in entries.glob("*-*"):
            to.mkdir(parents=True, exist_ok=True)
            if entry.suffix != ".failed" and not os.path.lexists(to / entry.name):
                (to / entry.name).symlink_to(entry)


def _moved_caches(home: Path, fallback: Path) -> dict[str, str]:
    cache, top = _chosen("XDG_CACHE_HOME", home, ".cache")
    settings, settings_top = _chosen("XDG_CONFIG_HOME", home, ".config")
    moved, wanted = {}, {}
    if not _takes_files(cache / "burstlab", top):
        wanted["BURSTLAB_CACHE"] = fallback / "burstlab"
        if not os.environ.get("BURSTLAB_CACHE"):
            _lend(cache / "burstlab", fallback / "burstlab")
    plotting = (cache / "matplotlib", top), (settings / "matplotlib", settings_top)
    if not all(_takes_files(*place) for place in plotting):
        wanted["MPLCONFIGDIR"] = fallback / "matplotlib"
    if not _takes_files(home, home):
        wanted |= {variable: fallback / name for variable, name in _IN_THE_HOME.items()}
    if not _takes_files(cache / "snakemake", top):
        wanted.setdefault("BURSTLAB_CACHE", cache / "burstlab")
        moved["XDG_CACHE_HOME"] = str(fallback)
    return moved | {key: str(folder) for key, folder in wanted.items() if not os.environ.get(key)}


def settle(study: Path) -> None:
    """Set this process's variables, for all that it starts.

    Caches that cannot be written move into the study. Unlike /tmp, compute nodes see that too.
    """
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home() fails without one.)
    if not home.is_absolute():  # Nor does the user database name one. Open MPI would crash.
        (home := study / FALLBACK).mkdir(parents=True, exist_ok=True)
        os.environ["HOME"] = str(home)
    places = [_chosen("XDG_CACHE_HOME", home, ".cache")[0], home]
    os.environ |= unless_hung(places, lambda: _moved_caches(home, study / FALLBACK))
    if not shutil.which("bash"):
        os.environ["PATH"] = os.pathsep.join(filter(None, [os.environ.get("PATH"), os.defpath]))
    try:
        getpass.getuser()
    except (KeyError, OSError):  # Snakemake insists on a name.
        os.environ["LOGNAME"] = str(os.getuid())
