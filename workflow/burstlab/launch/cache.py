"""What is built once for all studies: Apptainer, the probe's image, LAMMPS and the watcher."""

import contextlib
import fcntl
import hashlib
import os
import platform
import shutil
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path

from burstlab.base.commands import CommandFailed, ask, run_command
from burstlab.base.errors import Say
from burstlab.base.project import PACKAGE, ROOT
from burstlab.base.publish import draft_beside, replacing

DEFINITION = ROOT / "containers" / "probe.def"
PACKAGES = ROOT / "envs" / "probe.yaml"
TOOLS = ROOT / "envs" / "tools.txt"
LAMMPS = ROOT / "envs" / "lammps.txt"
WATCHER = PACKAGE / "probe" / "watcher.c"
_BUILD_TIMEOUT_S = 3600
_CONDA_TOOLS = ("micromamba", "mamba", "conda")


def cache_folder() -> Path:
    if chosen := os.environ.get("BURSTLAB_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "burstlab")


def _cached(stem: str, *sources: Path, suffix: str = "") -> Path:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    return cache_folder() / f"{stem}-{platform.machine()}-{digest[:12]}{suffix}"


@contextlib.contextmanager
def _one_builder() -> Iterator[None]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "lock").open("w") as lock:
        with contextlib.suppress(OSError):  # Not every shared file system has flock.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _installed(stem: str, packages: Path, title: str, lack: str, say: Say) -> Path:
    """Return the programs' folder of a conda-forge environment. `lack` says there is no conda."""
    prefix = _cached(stem, packages)
    done = prefix / "installed"
    if done.exists():
        return prefix / "bin"
    if not (conda := next(filter(None, map(shutil.which, _CONDA_TOOLS)), None)):
        raise CommandFailed(lack)
    with _one_builder():
        if not done.exists():
            say(f"installing {title} from conda-forge into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            channel = ("--override-channels", "--channel", "conda-forge")
            create = (conda, "create", "--yes", "--quiet", "--prefix", prefix, *channel)
            try:
                run_command([*create, "--file", packages], _BUILD_TIMEOUT_S)
            except CommandFailed as error:
                failure = f"{Path(conda).name} could not fetch {title} from conda-forge"
                raise CommandFailed(f"{failure}, which takes a network ({error})") from None
            done.touch()
    return prefix / "bin"


def tool(name: str, say: Say) -> Path:
    """Return `apptainer` or `micromamba`: the site's, or else one installed from conda-forge."""
    if installed := shutil.which(name):
        return Path(installed).absolute()
    lack = "PATH has no micromamba, mamba or conda to build the image"
    if name == "apptainer":
        lack = "Apptainer is not on PATH, nor micromamba, mamba or conda to install it"
    return _installed("tools", TOOLS, "Apptainer", lack, say) / name


def can_have_apptainer() -> bool:
    installed = (_cached("tools", TOOLS) / "installed").exists()
    return installed or any(map(shutil.which, ("apptainer", *_CONDA_TOOLS)))


def lammps(say: Say) -> Path:
    lack = "PATH has no micromamba, mamba or conda"
    return _installed("lammps", LAMMPS, "LAMMPS (1.7 GB)", lack, say) / "lmp"


def watcher() -> Path:
    """Return the watcher, compiled here so that it fits the site's C library."""
    sources = WATCHER, WATCHER.with_name("watched.h")
    library = _cached(f"watcher-{platform.libc_ver()[1]}", *sources, suffix=".so")
    if not library.exists():
        # On a Cray, cc is a wrapper that would link MPI into it.
        if not (compiler := next(filter(None, map(shutil.which, ("gcc", "clang", "cc"))), None)):
            raise CommandFailed("PATH has no C compiler (gcc, clang or cc)")
        with replacing(library) as draft:
            flags = ("-std=gnu11", "-O2", "-shared", "-fPIC")
            run_command((compiler, *flags, "-o", draft, WATCHER, "-ldl"), _BUILD_TIMEOUT_S)
    return library


def with_helpers(apptainer: Path) -> dict[str, str]:
    """Return the environment in which a conda-forge Apptainer finds squashfuse and mksquashfs."""
    return {"PATH": f"{os.environ.get('PATH', os.defpath)}{os.pathsep}{apptainer.resolve().parent}"}


def built_image(apptainer: Path, say: Say) -> Path:
    image = _cached("probe", DEFINITION, PACKAGES, suffix=".sif")
    if image.exists():
        return image
    micromamba = tool("micromamba", say)
    with _one_builder(), tempfile.TemporaryDirectory(prefix="burstlab-") as packages:
        if image.exists():
            return image
        say(f"building the probe's image, once for all studies: {image}")
        environment = {
            **with_helpers(apptainer),
            "APPTAINER_USERNS": "1",
            "BURSTLAB_MICROMAMBA": str(micromamba),
            "BURSTLAB_PACKAGES": packages,
        }
        # conda-forge's micromamba would otherwise ignore a site's own certificate authority.
        authorities = ssl.get_default_verify_paths().cafile
        if authorities and micromamba.is_relative_to(cache_folder()):
            environment["MAMBA_SSL_VERIFY"] = os.environ.get("MAMBA_SSL_VERIFY", authorities)
        with replacing(image) as draft:
            options = ["--notest"]
            # A seventh of the work, for an image that is 3 % larger. Older Apptainers lack it.
            if "--mksquashfs-args" in ask([apptainer, "build", "--help"], _BUILD_TIMEOUT_S).output:
                options += ["--mksquashfs-args", "-Xcompression-level 4"]
            # `useradd` lists users in /etc/subuid, and Apptainer then insists on this program.
            if not shutil.which("newuidmap"):
                options.append("--ignore-subuid")
            build = (apptainer, "build", *options, draft, DEFINITION)
            run_command(build, _BUILD_TIMEOUT_S, environment, folder=ROOT)
    return image


def unpacked_image(apptainer: Path, image: Path, digest: str, say: Say) -> Path:
    """Return the image as a folder, for users who may not mount it because /dev/fuse is closed."""
    folder = cache_folder() / f"unpacked-{digest.rpartition(':')[2][:12]}"
    with _one_builder():
        if not folder.exists():
            say(f"unpacking the image, which cannot be mounted here, into {folder}")
            draft = draft_beside(folder)
            try:
                unpack = (apptainer, "build", "--sandbox", draft, image)
                run_command(unpack, _BUILD_TIMEOUT_S, with_helpers(apptainer))
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder


def digest_of(image: Path) -> str:
    """Hash a SIF file, or the names and contents of a sandbox folder's files."""
    if image.is_file():
        with image.open("rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    tree = hashlib.sha256()
    for path in sorted(image.rglob("*")):
        if path.is_file() and not path.is_symlink() and os.access(path, os.R_OK):
            tree.update(bytes(path.relative_to(image)) + digest_of(path).encode())
    return f"tree-sha256:{tree.hexdigest()}"
