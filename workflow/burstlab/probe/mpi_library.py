"""Which MPI library a rank loads, and which network it uses. All of it comes before MPI starts."""

import contextlib
import ctypes
import os
import re
import resource
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

from burstlab.base.errors import UserError

SITE = "site"
OPTION = "burstlab_mpi"
"""Python's `-X` option that carries `launch.mpi`. Not every launcher passes variables on."""
HOST_LIBRARY_PATH = "BURSTLAB_LIBRARY_PATH"
"""The job's LD_LIBRARY_PATH, which container runtimes drop."""
NO_FABRIC = "BURSTLAB_NO_FABRIC"
"""Set by the launching node, for all ranks alike, if it has nothing better than TCP for UCX."""

_MPICH = "libmpi.so.12"
_NAMES = (_MPICH, "libmpi.so.40", "libmpich.so.12")
_DRIVERS = ("libfabric.so.1", "libucp.so.0")
_TCP_AND_LOCAL = {"tcp", "self", "sm", "shm", "mm", "posix", "sysv", "cma", "knem", "xpmem"}
_FOR_OPEN_MPI = Path(sys.prefix, "openmpi/lib/python3/site-packages")
"""Where the built-in image has mpi4py and h5py for Open MPI."""
_LINK_FOLDER, _SITES_PRELOAD = "BURSTLAB_MPI_LINK", "BURSTLAB_PRELOAD"


def _site_folders() -> Iterator[Path]:
    """Yield the folders of a module's MPI before those of the system's."""
    for variable in (HOST_LIBRARY_PATH, "LD_LIBRARY_PATH"):
        yield from map(Path, filter(None, os.environ.get(variable, "").split(":")))
    if cray := os.environ.get("CRAY_MPICH_DIR"):
        yield Path(cray, "lib-abi-mpich")
    for program in ("mpicc", "mpiexec"):
        for folder in os.get_exec_path():
            if shutil.which(program, path=folder) and Path(folder).resolve() != Path("/usr/bin"):
                yield from (Path(folder).parent / name for name in ("lib", "lib64"))
    yield from (Path("/usr/lib64"), Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or ""))


def site_libraries() -> list[Path]:
    """Return the MPI libraries in sight, but for this environment's own. The first is `site`."""
    libraries: dict[Path, Path] = {}
    for path in (folder / name for folder in _site_folders() for name in _NAMES):
        if os.access(path, os.R_OK):
            libraries.setdefault(path.resolve(), path.absolute())
    if sys.prefix != "/usr":
        libraries.pop(Path(sys.prefix, "lib", _MPICH).resolve(), None)
    return list(libraries.values())


def find(wanted: str) -> Path:
    """Return the library that `launch.mpi` means on this node."""
    if wanted == SITE:
        if libraries := site_libraries():
            return libraries[0]
        raise UserError(
            "`launch.mpi` is `site`, but the job has no MPI library in sight; add the MPI's module "
            "to `scheduler.modules`, or give the library's path"
        )
    path = Path(os.path.expandvars(wanted)).expanduser()
    for candidate in (path, *(path / name for name in _NAMES)):
        if os.access(candidate, os.R_OK) and candidate.is_file():
            return candidate
    raise UserError(
        f"`launch.mpi` names {wanted}, where the job finds no MPI library; correct it, or add the "
        "module that provides it to `scheduler.modules`"
    )


def is_open_mpi(library: Path) -> bool:
    return ".so.40" in library.resolve().name


def _mapped(pattern: str) -> list[str]:
    """Return the files in this process's memory whose names match."""
    maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
    return list(dict.fromkeys(re.findall(rf"(?m) (/.*/(?:{pattern}))$", maps)))


def loaded_files() -> list[str]:
    return _mapped(r"libmpi(?:ch|_(?:gnu|cray|intel|nvidia|amd|aocc)\w*)?\.so[.\d]*")


def _restart_with(library: Path) -> None:
    """Start this rank again, so that the loader finds `library` and what it needs before ours."""
    environment = dict(os.environ)
    environment[_SITES_PRELOAD] = environment.get("LD_PRELOAD", "")
    environment[_LINK_FOLDER] = link_folder = tempfile.mkdtemp(prefix="burstlab-mpi-")
    preload, loader = [environment[_SITES_PRELOAD]], []
    own = Path(sys.base_prefix, "lib")
    if sys.base_prefix != "/usr" and (own / _MPICH).exists():
        # conda's Python has a DT_RPATH to our MPICH, UCX and libfabric, which beats any variable.
        loader = [_mapped(r"ld[-\d][-\w.]*\.so[.\d]*")[0], "--inhibit-rpath", ""]
        # NumPy may need a newer one than the site's MPI would bring in.
        preload += map(str, own.glob("libstdc++.so.6"))
    if not is_open_mpi(library):
        # mpi4py and HDF5 ask for MPICH's name, and a loaded library answers to every name by which
        # it was asked for. Its real path comes first, since its $ORIGIN follows from that.
        Path(link_folder, _MPICH).symlink_to(library)
        preload += [str(library), _MPICH]
    inherited = (os.environ.get(name) for name in (HOST_LIBRARY_PATH, "LD_LIBRARY_PATH"))
    environment["LD_LIBRARY_PATH"] = ":".join(filter(None, [link_folder, *inherited]))
    environment["LD_PRELOAD"] = " ".join(preload).strip()
    command = [*loader, sys.executable, *sys.orig_argv[1:]]
    os.execve(command[0], command, environment)


def _use(wanted: str) -> None:
    if _LINK_FOLDER not in os.environ:
        _restart_with(find(wanted))
    shutil.rmtree(os.environ.pop(_LINK_FOLDER), ignore_errors=True)
    os.environ["LD_PRELOAD"] = os.environ.pop(_SITES_PRELOAD)
    library = find(wanted)
    ctypes.CDLL(str(library))
    os.environ["MPI4PY_LIBMPI"] = str(library)
    os.environ.pop("MPI4PY_MPIABI", None)
    if is_open_mpi(library) and _FOR_OPEN_MPI.is_dir():
        sys.path.insert(0, str(_FOR_OPEN_MPI))


def _keep_own_drivers() -> None:
    """Start again if a module's UCX or libfabric would stand in for those of the `mpich` wheel.

    With an older one our MPICH does not load, and mpi4py goes on to the next MPI that it finds."""
    import mpi4py

    own, listed = Path(sys.prefix, "lib/mpich"), os.environ.get("LD_LIBRARY_PATH", "")
    uses_own = own.is_dir() and any(Path(mpi4py.__file__).parent.glob("MPI.mpich.*"))
    if not uses_own or "MPI4PY_LIBMPI" in os.environ or listed.startswith(f"{own}:"):
        return
    drivers = (Path(folder, name) for folder in listed.split(":") for name in _DRIVERS)
    if any(os.access(driver, os.R_OK) for driver in drivers):
        environment = {**os.environ, "LD_LIBRARY_PATH": f"{own}:{listed}"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def instead_of_ucx(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that move MPICH to libfabric, if UCX would only have TCP.

    There UCX connects every two ranks at the start, and libfabric only those that talk."""
    transports = set(variables.get("UCX_TLS", "all").split(","))
    device = variables.get("UCX_NET_DEVICES", "all").split(",")[0]
    is_adapter = ":" in device  # As in mlx5_0:1.
    no_fabric = variables.get(NO_FABRIC) and transports == {"all"} and not is_adapter
    only_tcp = "tcp" in transports and transports <= _TCP_AND_LOCAL
    if "MPIR_CVAR_CH4_NETMOD" in variables or not (no_fabric or only_tcp):
        return {}
    chosen = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
    if device != "all" and not is_adapter and "FI_TCP_IFACE" not in variables:
        chosen["FI_TCP_IFACE"] = device
    return chosen


def allow_open_files() -> None:
    """Raise this process's limit on open files, sockets among them, as far as it may go."""
    with contextlib.suppress(ValueError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def load() -> ModuleType:
    """Return mpi4py's `MPI` over the library that the job asks for, not yet initialised."""
    allow_open_files()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    wanted = str(sys._xoptions.get(OPTION, ""))
    try:
        if wanted:
            _use(wanted)
        else:
            _keep_own_drivers()
        import mpi4py

        mpi4py.rc.initialize = False
        from mpi4py import MPI
    except (ImportError, OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"mpi4py cannot load {wanted or 'an MPI library'} ({cause})") from error
    if not wanted and re.search(r"Device:\s*ch4:ucx.ofi", MPI.Get_library_version()):
        os.environ.update(instead_of_ucx(os.environ))
    if wanted and is_open_mpi(find(wanted)) != (MPI.get_vendor()[0] == "Open MPI"):
        raise UserError(
            f"the ranks' mpi4py was built for {MPI.get_vendor()[0]}, and cannot use {wanted}; "
            "take mpi4py from PyPI, or burstlab's own image"
        )
    return MPI


def has_parallel_hdf5() -> bool:
    import h5py

    return bool(h5py.get_config().mpi)


def why_no_parallel_hdf5() -> str:
    """Return why h5py cannot write through the MPI that is running, if it cannot."""
    if not has_parallel_hdf5():
        return "h5py has no parallel HDF5 outside the container"
    if len({is_open_mpi(Path(file)) for file in loaded_files()}) > 1:
        return "h5py's parallel HDF5 was built for another MPI than the one that is running"
    return ""
