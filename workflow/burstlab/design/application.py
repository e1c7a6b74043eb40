"""Real applications: programs that are launched as they are, and whose output is watched."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from burstlab.config.fields import Count, Duration, Size, Text
from burstlab.config.launch import Launcher
from burstlab.design.base import Experiment, Site
from burstlab.formats.plan import APPLICATION, Instance, Layout, Program, Writer


class Launched(Experiment):
    """What LAMMPS and a site's own applications have in common."""

    ROLE = APPLICATION
    NODE_SWEEPS = ("nodes",)
    PROCESS_SWEEPS = ("processes_per_node",)
    NOT_APPLICABLE = ("rounds", "directions", "direct", "transfer_size")

    nodes: Count | None = None
    """Nodes; by default `clients.nodes`."""
    processes_per_node: Count = 1
    """Ranks on each node."""
    sync: bool = True
    """Whether each watched file is synced as it is closed, so that its time includes reaching the
    disk. Without it the application runs unchanged, and is held against the probes' time before
    their fsync."""
    launcher: Launcher | None = None
    """The launcher that fits the application's MPI library, written like `launch.launcher`."""
    duration: Duration = 60.0
    """About how long one launch takes, for planning."""

    def output_bytes(self) -> int:
        """About what a rank writes in one launch."""
        raise NotImplementedError

    def program(self, study: Path) -> Program:
        raise NotImplementedError

    def _program(
        self, command: list[str], directory: str, watch: dict[str, str], variables: dict[str, str]
    ) -> Program:
        nodes, ranks, launcher = self.nodes or 1, self.processes_per_node, self.launcher or ""
        return Program(command, directory, watch, self.sync, nodes, ranks, launcher, variables)

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        """A stand-in with the launch's shape and cost."""
        ranks = range((self.nodes or site.nodes) * self.processes_per_node)
        size = self.output_bytes()
        writers = tuple(Writer(*divmod(n, self.processes_per_node), n, size) for n in ranks)
        yield Instance("", size, (Layout(),) * len(ranks), writers, lasts_s=self.duration)


def located(program: str, start: Path) -> str:
    """Return the program's path from `start`. A bare name is left for PATH to find."""
    program = os.path.expanduser(program)  # noqa: PTH111 (Path drops a leading ./)
    return str(start / program) if "/" in program else program


def _check_command(command: str) -> str:
    words = shlex.split(command)
    if not words:
        raise ValueError("is blank; write it like `./simulate --out {output}`")
    if Path(words[0]).name in ("mpirun", "mpiexec", "srun", "aprun"):
        raise ValueError(f"begins with {words[0]}; leave the launcher out, or put it in `launcher`")
    if shell := {"|", ">", ">>", "<", "&&", ";"} & set(words):
        raise ValueError(f"no shell reads it, so `{min(shell)}` would do nothing; use a script")
    return command


def _named(value: object) -> object:
    if isinstance(value, str | list):
        return {pattern: pattern for pattern in ([value] if isinstance(value, str) else value)}
    return value


class Application(Launched):
    """One of the site's own MPI programs, under a name of your choice."""

    command: Annotated[str, AfterValidator(_check_command)]
    """The program and its arguments, without the launcher. `{output}` stands for a fresh folder on
    the file system under test, which is removed afterwards."""
    directory: Text = "{output}"
    """The working directory. A relative one starts at the study folder. It is never emptied."""
    watch: Annotated[dict[Text, Text], Field(min_length=1), BeforeValidator(_named)]
    """A pattern for the files of each kind of output, such as `restart.*`, from the working
    directory or from `{output}`. As `name: pattern` lines, the kinds get names."""
    environment: dict[str, str] = {}
    """Variables for the launcher and the ranks."""
    output_size: Size | None = None
    """About what a rank writes in one launch, for `budget`."""

    @model_validator(mode="after")
    def _one_line_each(self) -> Self:
        if any("\n" in pattern for pattern in self.watch.values()):
            raise ValueError("a pattern under `watch` spans lines; make them a list")
        return self

    def output_bytes(self) -> int:
        return self.output_size or 0

    def program(self, study: Path) -> Program:
        directory = self.directory
        if not directory.startswith("{output}"):
            directory = str((study / Path(directory).expanduser()).resolve())
        command = shlex.split(self.command)
        if directory.startswith("{output}") or command[0].startswith("~"):
            command[0] = located(command[0], study)  # Nothing is in a fresh folder yet.
        return self._program(command, directory, self.watch, self.environment)
