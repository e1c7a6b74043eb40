"""What a rank runs in: a container where one works, else this environment."""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from burstlab.base.commands import CommandFailed, ask, run_command
from burstlab.base.errors import Say, UserError
from burstlab.base.publish import write_if_changed
from burstlab.config.launch import Launch
from burstlab.formats.plan import INSTALLED_LAMMPS
from burstlab.launch import cache, containers
from burstlab.launch.containers import Contents
from burstlab.probe import mpi_library

SAVED = Path("work/runtime.json")

_TRIAL_TIMEOUT_S = 120
_TRIAL = """
import compileall, os, sys, h5py, mpi4py, numpy, burstlab.formats.seal
parts = "", "base", "probe", "formats", "machine", "machine/filesystems"
for part in *parts, "machine/filesystems/lustre":
    compileall.compile_dir(os.path.join(burstlab.__path__[0], part), maxlevels=0, quiet=2)
print(sys.prefix == "/opt/env" and not os.path.exists("/usr/bin") and "bare")
"""
"""It also leaves bytecode for the image's Python, or every rank would compile the probe."""
_APART = {
    # Ranks in separate user namespaces cannot open each other's /proc entries, or read each
    # other's memory. These are for UCX, Cray MPICH, and Open MPI 4 and 5.
    "UCX_POSIX_USE_PROC_LINK": "n",
    "MPICH_SMP_SINGLE_COPY_MODE": "NONE",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_smsc": "^cma",
}


@dataclass(frozen=True)
class Runtime:
    """A job's record holds these fields, so they keep their names."""

    apptainer: str = ""
    """The container runtime's program, whichever it is. Empty for a native run."""
    flags: list[str] = field(default_factory=list)
    image: str = ""
    image_digest: str = ""
    apptainer_version: str = ""
    native_because: str = ""
    watcher: str = ""
    """The library that times applications' files. Empty if none run, or if the job builds it."""
    lammps: str = ""
    title: str = ""
    """The runtime's name and version."""
    bare: bool = False
    """Whether the image is like the built-in one, over which the node's system can be mounted."""
    left_to_job: str = ""
    """The config's `container`, while the job has still to find the runtime and try the image."""
    job_python: str = ""
    """What a batch job runs, if not the Python that submits it."""

    def native(self, because: str) -> "Runtime":
        """Return the same for applications and jobs, with the probes outside any container."""
        runtime = Runtime(watcher=self.watcher, lammps=self.lammps, job_python=self.job_python)
        return replace(runtime, native_because=because)

    def provenance(self) -> dict[str, str]:
        return {
            "image_digest": self.image_digest,
            "apptainer": self.apptainer_version,
            "container_runtime": self.title,
            "native_because": self.native_because,
        }

    def environment(self) -> dict[str, str]:
        # Otherwise NumPy starts a thread per core in every rank.
        environment = {"OPENBLAS_NUM_THREADS": "1"}
        if self.apptainer:
            environment |= cache.with_helpers(Path(self.apptainer))
            environment |= {name: os.environ.get(name, value) for name, value in _APART.items()}
        if self._shows_the_host():
            environment[mpi_library.HOST_LIBRARY_PATH] = os.environ.get("LD_LIBRARY_PATH", "")
        return environment

    def _shows_the_host(self) -> bool:
        return bool(self.apptainer) and not containers.keeps_images(self.apptainer)

    def python(
        self,
        folders: Sequence[Path] = (),
        binds: Sequence[str] = (),
        mpi: str | None = None,
        code_writable: bool = False,
    ) -> list[str]:
        """Return the command that starts Python, with burstlab, `folders` and `mpi` in reach."""
        if mpi and (self._shows_the_host() or not self.apptainer):
            library = mpi_library.find(mpi)
            near = [library.parent, library.resolve().parent]
            folders = [*folders, *(containers.host_folders(library) if self.bare else near)]
            mpi = str(library)
        options = ["-X", f"{mpi_library.OPTION}={mpi}"] if mpi else []
        if not self.apptainer:
            return [sys.executable, "-P", *options]
        contents = Contents(folders, binds, code_writable, site_mpi=bool(mpi))
        entry = containers.enter(self.apptainer, self.flags, self.image, contents)
        return [*entry, "python", "-P", "-s", *options]

    def save(self, path: Path) -> None:
        write_if_changed(path, json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, study: Path) -> "Runtime":
        return cls(**json.loads((study / SAVED).read_text()))


def choose_runtime(
    container: str, image: Path | str | None, say: Say, launch: Launch | None = None
) -> Runtime:
    """Return the runtime for the config's `container`, `image` and `launch`."""
    launch = launch or Launch()
    if container == "never":
        return Runtime(native_because="the config says `container: never`")
    if isinstance(image, Path) and not image.exists():
        raise UserError(f"`image` names {image}, which does not exist; correct or remove the key")
    try:
        if launch.runtime_on == "login":
            program = _program(launch, say)
            return _tried(program, _with_image(image, launch, say), say)
        return replace(_with_image(image, launch, say), left_to_job=container)
    except (CommandFailed, OSError) as error:
        return _native(Runtime(), container, error, say)


def choose_in_job(runtime: Runtime, launch: Launch, say: Say) -> Runtime:
    """Find the runtime on this node and try the image, with no download."""
    try:
        return _tried(_program(launch, None), replace(runtime, left_to_job=""), say)
    except (CommandFailed, OSError) as error:
        return _native(runtime, runtime.left_to_job, error, say)


def _native(runtime: Runtime, container: str, error: Exception, say: Say) -> Runtime:
    if container == "required":
        fix = "mend that, or set `container: auto`"
        raise UserError(f"the config says `container: required`, but {error}; {fix}") from None
    say(f"probes run natively, not in a container: {error}")
    return runtime.native(str(error))


def with_applications(
    runtime: Runtime, programs: Sequence[str], say: Say, for_other_nodes: bool = False
) -> Runtime:
    """Add what it takes to run applications whose commands begin with these words.

    Nodes that cannot run this machine's programs build their own watcher."""
    fix = "name the site's own in `experiments.lammps.executable`, or switch it off"
    if for_other_nodes:
        if INSTALLED_LAMMPS in programs:
            raise UserError(f"burstlab installs LAMMPS only for the login node's kind; {fix}")
        return runtime
    try:
        watcher = str(cache.watcher()) if programs else ""
    except CommandFailed as error:
        library = "the library that times applications"
        raise UserError(f"{library} could not be built: {error}") from None
    try:
        lammps = str(cache.lammps(say)) if INSTALLED_LAMMPS in programs else ""
    except CommandFailed as error:
        raise UserError(f"LAMMPS could not be installed ({error}); {fix}") from None
    return replace(runtime, watcher=watcher, lammps=lammps)


def _program(launch: Launch, say: Say | None) -> Path:
    """Return the runtime's program. Given `say`, a missing Apptainer is installed."""
    names = [launch.runtime] if launch.runtime else cache.BUILDERS
    if program := next(filter(None, map(shutil.which, names)), None):
        return Path(program).absolute()
    if say and launch.runtime in (None, "apptainer"):
        return cache.tool("apptainer", say)
    if say:
        fix = "load its module, or set `launch.runtime_on: nodes` if only they have it"
        raise CommandFailed(f"there is no {launch.runtime} here ({fix})")
    fix = "name its module in `scheduler.modules`"
    raise CommandFailed(f"the job's first node has no {' or '.join(names)} ({fix})")


def _with_image(image: Path | str | None, launch: Launch, say: Say) -> Runtime:
    if containers.keeps_images(launch.runtime):
        if not image:
            raise CommandFailed(f"{launch.runtime} needs the name of an image, in `image`")
        return Runtime(image=str(image))
    if not image:
        builder = shutil.which(launch.runtime) if launch.runtime else None
        try:
            image = cache.built_image(Path(builder) if builder else None, say, launch.architecture)
        except CommandFailed as error:
            fix = "build it elsewhere and name it in `image`"
            raise CommandFailed(f"no image could be built ({error}); {fix}") from None
    return Runtime(image=str(image), image_digest=cache.digest_of(Path(image)))


def _tried(program: Path, runtime: Runtime, say: Say) -> Runtime:
    """Return `runtime` with the first way in which `program` starts its image."""
    runtime = replace(runtime, apptainer=str(program))
    by_name = containers.keeps_images(runtime.apptainer)
    failure = ""
    for candidate in [_kept_image(runtime)] if by_name else _ways_to_start(runtime, say):
        entry = containers.enter(str(program), candidate.flags, candidate.image, Contents())
        trial = [*(word for word in entry if word != "--quiet"), "/bin/sh", "-c", ":"]
        try:
            (answer := ask(trial, _TRIAL_TIMEOUT_S, None, candidate.environment())).checked()
            if "temporary sandbox" in answer.errors:
                raise CommandFailed("every rank would unpack the image for itself")
        except CommandFailed as error:
            failure = f"{candidate.title} cannot start a container here ({error})"
        else:
            return replace(candidate, bare=_check_contents(candidate, runtime.image))
    raise CommandFailed(failure)


def _kept_image(runtime: Runtime) -> Runtime:
    """Add the identity of an image that Shifter or podman-hpc keeps. Its name can move on."""
    program, title = Path(runtime.apptainer), "Shifter"
    query: list[object] = [program.with_name("shifterimg"), "lookup"]
    if program.name != "shifter":
        query = [program, "image", "inspect", "--format", "{{.Id}}"]
        title = f"podman-hpc, {run_command([program, '--version'], _TRIAL_TIMEOUT_S).strip()}"
    answer = ask([*query, runtime.image], _TRIAL_TIMEOUT_S)
    if answer.code or not answer.output.split():
        raise CommandFailed(f"{program.name} has no image {runtime.image}, which has to be pulled")
    digest = f"sha256:{answer.output.split()[-1].removeprefix('sha256:')}"
    return replace(runtime, title=title, image_digest=digest)


def _ways_to_start(runtime: Runtime, say: Say) -> Iterator[Runtime]:
    program, image = Path(runtime.apptainer), Path(runtime.image)
    # Apptainer also installs itself under the name `singularity`.
    name, *_, version = run_command([program, "--version"], _TRIAL_TIMEOUT_S).split() or ["", ""]
    if name == "apptainer":
        runtime = replace(runtime, title=f"Apptainer {version}", apptainer_version=version)
    else:
        edition = "SingularityCE" if name == "singularity-ce" else "Singularity"
        runtime = replace(runtime, title=f"{edition} {version}")
    has_no_eval = "--no-eval" in ask([program, "exec", "--help"], _TRIAL_TIMEOUT_S).output
    flags = ["--no-eval"] if has_no_eval else []
    # A root without all its capabilities can run a container only in a user namespace.
    choices = (flags, [*flags, "--userns"])
    # Where Singularity cannot mount the image, it takes a whole unpacking to say so.
    if runtime.apptainer_version or not cache.unpacked_folder(runtime.image_digest).exists():
        yield from (replace(runtime, flags=choice) for choice in choices)
    if image.is_file():
        with contextlib.suppress(CommandFailed):
            folder = cache.unpacked_image(program, image, runtime.image_digest, say)
            yield from (replace(runtime, flags=choice, image=str(folder)) for choice in choices)


def _check_contents(runtime: Runtime, image: str) -> bool:
    """Raise UserError unless the image can run the probe, and return whether it is bare."""
    trial = [*runtime.python(code_writable=True), "-c", _TRIAL]
    try:
        return "bare" in run_command(trial, _TRIAL_TIMEOUT_S, runtime.environment())
    except CommandFailed as error:
        needs = "it needs `python` 3.11 or newer on its PATH, with mpi4py, NumPy and h5py"
        raise UserError(f"the image {image} cannot run the probe ({error}); {needs}") from None
