"""The config's `filesystem` section."""

import shlex
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from burstlab.config.fields import Count, Section, Text, Texts


def check_command(command: str) -> str:
    """Return a command that needs no shell, or raise ValueError."""
    if not (words := shlex.split(command)) or "\0" in command:
        raise ValueError("is no command; write it like `ssh oss1 lctl get_param *.*.job_stats`")
    if signs := [word for word in words if word in ("|", "||", "&&", ";", ">", ">>")]:
        fix = "quote the part that the servers run, or put it all into a script"
        raise ValueError(f"has `{signs[0]}`, but no shell runs it; {fix}")
    return command


class Filesystem(Section):
    """The file system under test."""

    path: Text | None = None
    """A directory on it that you may write to. A relative path starts at the study folder. Only a
    study that measures nothing can do without."""
    name: Text | None = None
    """Its name in tables and in the report; by default `path` as written. Changing it keeps
    the measurements. Set one before you measure if `path` may move."""
    backend: Literal["auto", "lustre", "directories", "posix"] = "auto"
    """`auto` is `directories` if there are any, `lustre` on a Lustre mount, and else `posix`."""
    directories: Texts = []
    """Directories that each stand for one target. Relative ones are created under `path`."""
    servers: dict[str, Texts] = {}
    """For each server, the directories behind it. On Lustre, its OSTs or its NIDs, in place of
    what the client shows."""
    server_map: Text | None = None
    """Lustre: a file that gives each OST's server, as a table or as `lctl dl -t` prints it."""
    include: Texts = []
    """Lustre: use only these OSTs, written like `16`, `0x10`, `OST0010` or `0-47`."""
    exclude: Texts = []
    """Lustre: write to none of these OSTs, with the site's default layout either."""
    pools: Texts = []
    """Lustre: use only the OSTs in these pools; by default, in the one that `path` inherits.
    Changing it starts new measurements."""
    max_stripes: Count | None = None
    """Lustre: the most stripes that the site allows a file. Wider layouts are cut to it.
    Changing it starts new measurements of `daily` and of custom experiments."""
    max_fullness: Annotated[float, Field(gt=0, le=1)] = 0.9
    """Lustre: skip OSTs of which more than this share is used."""
    job_stats_command: Annotated[Text, AfterValidator(check_command)] | None = None
    """Lustre: a command that prints the servers' `job_stats`. `triage` runs it, without a shell,
    to name the jobs that load a target."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.backend == "directories" and not self.directories:
            raise ValueError("the directories back end needs a list under `directories`")
        if self.backend in ("posix", "lustre") and self.directories:
            raise ValueError(f"the {self.backend} back end takes no `directories`; remove them")
        served = [name for names in self.servers.values() for name in names]
        for key, names in (("directories", self.directories), ("servers", served)):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{twice[0]!r} stands twice under `{key}`; remove one")
        if self.directories and (unknown := [n for n in served if n not in self.directories]):
            raise ValueError(f"`servers` names {unknown[0]!r}; add it to `directories` too")
        return self

    @property
    def system(self) -> str:
        return self.name or (self.path or "").rstrip("/") or "/"
