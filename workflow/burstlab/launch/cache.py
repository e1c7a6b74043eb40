"""What is built once for all studies: Apptainer, the image, a Python, LAMMPS and the watcher."""

import contextlib
import fcntl
import hashlib
import os
import platform
import shutil
import ssl
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from burstlab.base.commands import CommandFailed, ask, run_command
from burstlab.base.errors import Say
from burstlab.base.project import PACKAGE, ROOT
from burstlab.base.publish import draft_beside, replacing

BUILDERS = ("apptainer", "singularity")
MAKE_ROOT = ROOT / "containers" / "make-root"
PACKAGES = (ROOT / "envs" / "probe.yaml", ROOT / "envs" / "probe-openmpi.yaml")
REQUIREMENTS = ROOT / "envs" / "requirements.txt"
TOOLS = ROOT / "envs" / "tools.txt"
LAMMPS = ROOT / "envs" / "lammps.txt"
WATCHER = PACKAGE / "probe" / "watcher.c"
_BUILD_TIMEOUT_S = 3600
_FAILED = ".failed"
_FAILURES_LAST_S = 7 * 86400
_CONDA_TOOLS = ("micromamba", "mamba", "conda")


def cache_folder() -> Path:
    if chosen := os.environ.get("BURSTLAB_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "burstlab")


def _cached(stem: str, *sources: Path, suffix: str = "", architecture: str = "") -> Path:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    return cache_folder() / f"{stem}-{architecture or platform.machine()}-{digest[:12]}{suffix}"


@contextlib.contextmanager
def _one_builder() -> Iterator[None]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "lock").open("w") as lock:
        with contextlib.suppress(OSError):  # Not every shared file system has flock.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def _tried_once(entry: Path) -> Iterator[None]:
    """Within the block, make a cache entry, unless that failed lately: it may take minutes."""
    note = entry.with_name(f"{entry.name}{_FAILED}")
    with contextlib.suppress(FileNotFoundError):
        if time.time() - note.stat().st_mtime < _FAILURES_LAST_S:
            cause = note.read_text(errors="replace")
            raise CommandFailed(f"{cause}; that was the last try, and `burstlab check` tries again")
    try:
        yield
    except CommandFailed as error:
        note.write_text(str(error), errors="replace")
        raise


def forget_failures() -> None:
    for note in cache_folder().glob(f"*{_FAILED}"):
        with contextlib.suppress(OSError):
            note.unlink()


def _conda(lack: str) -> str:
    if conda := next(filter(None, map(shutil.which, _CONDA_TOOLS)), None):
        return conda
    raise CommandFailed(lack)


def _create(
    conda: str, prefix: Path, title: str, packages: list[object], environment: dict[str, str]
) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ("--override-channels", "--channel", "conda-forge")
    create = (conda, "create", "--yes", "--quiet", "--prefix", prefix, *channel)
    try:
        run_command([*create, *packages], _BUILD_TIMEOUT_S, environment)
    except CommandFailed as error:
        failure = f"{Path(conda).name} could not fetch {title} from conda-forge"
        raise CommandFailed(f"{failure}, which takes a network ({error})") from None


def _installed(stem: str, packages: Path, title: str, lack: str, say: Say) -> Path:
    """Return the programs' folder of a conda-forge environment. `lack` says there is no conda."""
    prefix = _cached(stem, packages)
    done = prefix / "installed"
    if done.exists():
        return prefix / "bin"
    conda = _conda(lack)
    with _one_builder(), _tried_once(prefix):
        if not done.exists():
            say(f"installing {title} from conda-forge into {prefix}")
            _create(conda, prefix, title, ["--file", packages], {})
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
    return installed or any(map(shutil.which, (*BUILDERS, *_CONDA_TOOLS)))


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


def code_folder() -> Path:
    """Return a folder for PYTHONPATH with burstlab alone. Its own may hold other packages."""
    folder = cache_folder() / f"code-{hashlib.sha256(bytes(PACKAGE)).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (folder / "burstlab").symlink_to(PACKAGE)
    return folder


def built_image(builder: Path | None, say: Say, architecture: str | None = None) -> Path:
    """Return the probe's image. Without `builder`, any Apptainer or Singularity packs it."""
    architecture = architecture or platform.machine()
    image = _cached("probe", MAKE_ROOT, *PACKAGES, suffix=".sif", architecture=architecture)
    if image.exists():
        return image
    on_path = next(filter(None, map(shutil.which, BUILDERS)), None)
    builder = builder or (Path(on_path) if on_path else tool("apptainer", say))
    micromamba = tool("micromamba", say)
    with _one_builder(), _tried_once(image), tempfile.TemporaryDirectory(prefix="burstlab-") as top:
        if image.exists():
            return image
        say(f"building the probe's image, once for all studies: {image}")
        environment = {**with_helpers(builder), "BURSTLAB_MICROMAMBA": str(micromamba)}
        # conda-forge's micromamba would otherwise ignore a site's own certificate authority.
        authorities = ssl.get_default_verify_paths().cafile
        if authorities and micromamba.is_relative_to(cache_folder()):
            environment["MAMBA_SSL_VERIFY"] = os.environ.get("MAMBA_SSL_VERIFY", authorities)
        root = Path(top, "root")
        run_command(["/bin/sh", MAKE_ROOT, root, architecture], _BUILD_TIMEOUT_S, environment)
        with replacing(image) as draft:
            # Packing a folder takes no privilege, as building from a definition would.
            options = ["--notest"]
            # A seventh of the work, for an image that is 3 % larger. Not every builder has it.
            if "--mksquashfs-args" in ask([builder, "build", "--help"], _BUILD_TIMEOUT_S).output:
                options += ["--mksquashfs-args", "-Xcompression-level 4"]
            run_command((builder, "build", *options, draft, root), _BUILD_TIMEOUT_S, environment)
    return image


def python_for(architecture: str, say: Say) -> Path:
    """Return a Python with burstlab, for nodes of another architecture. It cannot run here."""
    home = code_folder()
    prefix = _cached(f"python-{home.name[-12:]}", REQUIREMENTS, architecture=architecture)
    if (done := prefix / "installed").exists():
        return prefix / "bin/python"
    if not (uv := shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")):
        raise CommandFailed("there is no uv to install its packages")
    conda, version = (
        _conda("PATH has no micromamba, mamba or conda"),
        sysconfig.get_python_version(),
    )
    with _one_builder(), _tried_once(prefix):
        if not done.exists():
            say(f"installing a Python for {architecture} nodes into {prefix}")
            subdir = "linux-64" if architecture == "x86_64" else f"linux-{architecture}"
            foreign = {"CONDA_SUBDIR": subdir, "CONDA_OVERRIDE_GLIBC": "2.28"}
            _create(conda, prefix, "Python", [f"python={version}"], foreign)
            target = ("--python-platform", f"{architecture}-manylinux_2_28", "--prefix", prefix)
            install = (uv, "pip", "install", "--python", sys.executable, *target)
            run_command([*install, "-r", REQUIREMENTS], _BUILD_TIMEOUT_S)
            (prefix / f"lib/python{version}/site-packages/burstlab.pth").write_text(f"{home}\n")
            done.touch()
    return prefix / "bin/python"


def unpacked_folder(digest: str) -> Path:
    return cache_folder() / f"unpacked-{digest.rpartition(':')[2][:12]}"


def unpacked_image(apptainer: Path, image: Path, digest: str, say: Say) -> Path:
    """Return the image as a folder, for users who may not mount it because /dev/fuse is closed."""
    folder = unpacked_folder(digest)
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
