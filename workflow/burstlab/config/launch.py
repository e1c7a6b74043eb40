"""The config's `launch` section."""

import re
import shlex
from typing import Annotated

from pydantic import AfterValidator

from burstlab.config.fields import Duration, Section, Texts

PLACEHOLDERS = ("ranks", "nodes", "ranks_per_node", "pbs_shell")


def _check_launcher(launcher: str) -> str:
    if not shlex.split(launcher):
        raise ValueError("is blank; write it like `mpiexec -n {ranks}`")
    for name in re.findall(r"\{(\w*)\}", launcher):
        if name not in PLACEHOLDERS:
            known = ", ".join(f"{{{placeholder}}}" for placeholder in PLACEHOLDERS)
            raise ValueError(f"{{{name}}} is not a placeholder; there are {known}")
    return launcher


Launcher = Annotated[str, AfterValidator(_check_launcher)]


class Launch(Section):
    """How a job is started."""

    launcher: Launcher | None = None
    """The MPI launcher, with `{ranks}`, `{nodes}` and `{ranks_per_node}` filled in. The default
    depends on the profile."""
    binds: Texts = []
    """Further `--bind` arguments for Apptainer, such as a site's MPI libraries."""
    walltime: Duration = 3600.0
    """The longest that one job may take. Runs are packed into jobs up to half of it."""
