"""What a rank runs in: an Apptainer container where one works, else this environment."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from burstlab.base.commands import CommandFailed, run_command
from burstlab.base.errors import Say, UserError
from burstlab.base.project import PACKAGE
from burstlab.base.publish import write_if_changed
from burstlab.formats.plan import INSTALLED_LAMMPS
from burstlab.launch import cache

SAVED = Path("work/runtime.json")

_CODE_MOUNT = "/opt/burstlab"
_OS_RELEASE = Path("/etc/os-release")
_TRIAL_TIMEOUT_S = 120
_TRIAL = f"""
import compileall, h5py, mpi4py, numpy, burstlab.formats.seal
parts = "", "base", "probe", "formats", "machine", "machine/filesystems"
for part in *parts, "machine/filesystems/lustre":
    compileall.compile_dir("{_CODE_MOUNT}/burstlab/" + part, maxlevels=0, quiet=2)
"""
"""It also leaves bytecode for the image's Python, or every rank would compile the probe."""


def _mount(source: Path, destination: object, *options: str) -> list[str]:
    # --bind splits at commas and colons; --mount reads CSV, in which any path can be quoted.
    fields = ["type=bind", f"source={source}", f"destination={destination}", *options]
    return ["--mount", ",".join('"{}"'.format(text.replace('"', '""')) for text in fields)]


@dataclass(frozen=True)
class Runtime:
    apptainer: str = ""
    """Empty for a native run."""
    flags: list[str] = field(default_factory=list)
    image: str = ""
    image_digest: str = ""
    apptainer_version: str = ""
    native_because: str = ""
    watcher: str = ""
    """The library that times applications' files, if any are to run."""
    lammps: str = ""

    def environment(self) -> dict[str, str]:
        # Otherwise NumPy starts a thread per core in every rank.
        environment = {"OPENBLAS_NUM_THREADS": "1"}
        if self.apptainer:
            environment |= cache.with_helpers(Path(self.apptainer))
            # Ranks in separate user namespaces cannot open each other's /proc entries.
            environment["UCX_POSIX_USE_PROC_LINK"] = "n"
        return environment

    def python(
        self, folders: Sequence[Path] = (), binds: Sequence[str] = (), read_only: bool = True
    ) -> list[str]:
        """Return the command that starts Python, with burstlab and `folders` in reach."""
        if not self.apptainer:
            return [sys.executable, "-P"]
        # No --cleanenv: MPI finds its launcher through the environment.
        command = [self.apptainer, "--quiet", "exec", *self.flags, "--no-eval", "--pwd", "/"]
        command += _mount(PACKAGE, f"{_CODE_MOUNT}/burstlab", *(["ro"] if read_only else []))
        if _OS_RELEASE.exists():
            command += _mount(_OS_RELEASE.resolve(), "/etc/host-os-release", "ro")
        for folder in sorted(set(folders)):
            command += _mount(folder, folder)
        for bind in binds:
            command += ["--bind", bind]
        command += ["--env", f"PYTHONPATH={_CODE_MOUNT},PYTHONHOME="]
        return [*command, self.image, "python", "-P", "-s"]

    def save(self, path: Path) -> None:
        write_if_changed(path, json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, study: Path) -> "Runtime":
        return cls(**json.loads((study / SAVED).read_text()))


def choose_runtime(container: str, image: Path | None, say: Say) -> Runtime:
    """Return the runtime for the config's `container` and `image`."""
    if container == "never":
        return Runtime(native_because="the config says `container: never`")
    if image and not image.exists():
        raise UserError(f"`image` names {image}, which does not exist; correct or remove the key")
    try:
        return _container(image, say)
    except (CommandFailed, OSError) as error:
        if container == "required":
            fix = "mend that, or set `container: auto`"
            raise UserError(f"the config says `container: required`, but {error}; {fix}") from None
        say(f"probes run natively, not in a container: {error}")
        return Runtime(native_because=str(error))


def with_applications(runtime: Runtime, programs: Sequence[str], say: Say) -> Runtime:
    """Add what it takes to run applications whose commands begin with these words."""
    try:
        watcher = str(cache.watcher()) if programs else ""
    except CommandFailed as error:
        library = "the library that times applications"
        raise UserError(f"{library} could not be built: {error}") from None
    try:
        lammps = str(cache.lammps(say)) if INSTALLED_LAMMPS in programs else ""
    except CommandFailed as error:
        fix = "name the site's own in `experiments.lammps.executable`, or switch it off"
        raise UserError(f"LAMMPS could not be installed ({error}); {fix}") from None
    return replace(runtime, watcher=watcher, lammps=lammps)


def _container(prebuilt: Path | None, say: Say) -> Runtime:
    apptainer = cache.tool("apptainer", say)
    version = run_command([apptainer, "--version"], _TRIAL_TIMEOUT_S).split()[-1]
    try:
        image = prebuilt or cache.built_image(apptainer, say)
    except CommandFailed as error:
        raise CommandFailed(f"no image could be built ({error})") from None
    digest = cache.digest_of(image)
    failure = ""
    for path in _forms(apptainer, image, digest, say):
        # A root without all its capabilities can run a container only in a user namespace.
        for flags in ([], ["--userns"]):
            runtime = Runtime(str(apptainer), flags, str(path), digest, version)
            trial = [apptainer, "exec", *flags, path, "/bin/sh", "-c", ":"]
            try:
                run_command(trial, _TRIAL_TIMEOUT_S, runtime.environment())
            except CommandFailed as error:
                failure = str(error)
            else:
                _check_contents(runtime, image)
                return runtime
    raise CommandFailed(f"Apptainer cannot start a container here ({failure})")


def _forms(apptainer: Path, image: Path, digest: str, say: Say) -> Iterator[Path]:
    yield image
    if image.is_file():
        with contextlib.suppress(CommandFailed):
            yield cache.unpacked_image(apptainer, image, digest, say)


def _check_contents(runtime: Runtime, image: Path) -> None:
    trial = [*runtime.python(read_only=False), "-c", _TRIAL]
    try:
        run_command(trial, _TRIAL_TIMEOUT_S, runtime.environment())
    except CommandFailed as error:
        needs = "it needs `python` 3.11 or newer on its PATH, with mpi4py, NumPy and h5py"
        raise UserError(f"the image {image} cannot run the probe ({error}); {needs}") from None
