"""The command line of each container runtime."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.project import PACKAGE
from burstlab.launch import cache
from burstlab.probe.node import HOST_OS_RELEASE, IN_PODMAN

_CODE_MOUNT = "/opt/burstlab"
_OS_RELEASE = Path("/etc/os-release")
_SYSTEM = ("/etc", "/lib", "/lib64", "/run", "/usr", "/var")
_NEVER_THE_HOSTS = {"/", "/bin", "/dev", "/proc", "/sys", "/opt", "/opt/env", _CODE_MOUNT}
_FOR_RANKS = ("BURSTLAB_*", "FI_*", "MPICH_*", "MPIR_*", "OMPI_*", "OPENBLAS_*", "UCX_*")
_FROM_LAUNCHERS = ("PALS_*", "PBS_*", "PMI_*", "PMIX_*", "SLURM_*")


@dataclass(frozen=True)
class Contents:
    """What a container has to hold, beside its image."""

    folders: Sequence[Path] = ()
    binds: Sequence[str] = ()
    code_writable: bool = False
    site_mpi: bool = False


def keeps_images(program: str | None) -> bool:
    """Whether the runtime knows images by name, and itself brings the site's MPI into them."""
    return Path(program or "").name in ("shifter", "podman-hpc")


def host_folders(library: Path) -> list[Path]:
    """Return what a site's MPI may need of the node: its C library, drivers, sockets and settings.

    They fit over the built-in image, which keeps all that is its own in /opt/env."""
    listed = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), os.environ.get("TMPDIR", "")]
    paths = [library, *(Path(path) for path in listed if path.startswith("/"))]
    trees = {Path(*form.parts[:2]) for path in paths for form in (path, path.resolve())}
    trees.update(map(Path, _SYSTEM), Path("/opt").glob("*"))
    usable = (tree for tree in trees if os.access(tree, os.X_OK) and tree.is_dir())
    return sorted(tree for tree in usable if str(tree) not in _NEVER_THE_HOSTS)


def _mounts(contents: Contents) -> Iterator[tuple[Path, object, bool]]:
    """Yield each source and destination, and whether it is read-only. Parents come first."""
    for folder in sorted(set(contents.folders)):
        yield folder, folder, False
    yield PACKAGE, f"{_CODE_MOUNT}/burstlab", not contents.code_writable
    if _OS_RELEASE.exists() and _OS_RELEASE.parent not in contents.folders:
        yield _OS_RELEASE.resolve(), HOST_OS_RELEASE, True


def _mount_options(contents: Contents) -> Iterator[str]:
    # --bind splits at commas and colons; --mount reads CSV, in which any path can be quoted.
    for source, destination, read_only in _mounts(contents):
        fields = ["type=bind", f"source={source}", f"destination={destination}"]
        if read_only:
            fields.append("ro")
        yield "--mount"
        yield ",".join('"{}"'.format(text.replace('"', '""')) for text in fields)


def _volumes(binds: Sequence[str]) -> list[str]:
    """Return the binds for a runtime that wants a destination for each."""
    single = (bind for listed in binds for bind in listed.split(","))
    return [f"--volume={bind if ':' in bind else f'{bind}:{bind}'}" for bind in single]


def _apptainer(flags: Sequence[str], image: str, contents: Contents) -> list[str]:
    # No --cleanenv: MPI finds its launcher through the environment.
    words = ["--quiet", "exec", *flags, "--pwd", "/", *_mount_options(contents)]
    for bind in contents.binds:
        words += ["--bind", bind]
    return [*words, "--env", f"PYTHONPATH={_CODE_MOUNT},PYTHONHOME=", image]


def _shifter(image: str, contents: Contents) -> list[str]:
    # The site mounts its file systems under their own paths, and a user cannot make mount points.
    variables = [f"--env=PYTHONPATH={cache.code_folder()}", "--env=PYTHONHOME="]
    return [f"--image={image}", "--workdir=/", *variables, *_volumes(contents.binds), "--"]


def _podman(image: str, contents: Contents) -> list[str]:
    words = ["run", "--rm", "--uts=host"]
    # The site's `--mpi` shares these namespaces itself.
    words += ["--mpi"] if contents.site_mpi else ["--network=host", "--ipc=host", "--pid=host"]
    variables = (f"PYTHONPATH={_CODE_MOUNT}", f"{IN_PODMAN}=1", *_FOR_RANKS, *_FROM_LAUNCHERS)
    for variable in variables:
        words += ["-e", variable]
    return [*words, *_mount_options(contents), *_volumes(contents.binds), image]


def enter(program: str, flags: Sequence[str], image: str, contents: Contents) -> list[str]:
    """Return the words that go before a command, to run it in the image."""
    match Path(program).name:
        case "shifter":
            return [program, *_shifter(image, contents)]
        case "podman-hpc":
            return [program, *_podman(image, contents)]
        case _:
            return [program, *_apptainer(flags, image, contents)]
