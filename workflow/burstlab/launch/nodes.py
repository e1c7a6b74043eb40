"""Fitting the runtime to the nodes: what the command prepares, and what it leaves to each job."""

import platform
from dataclasses import replace
from pathlib import Path

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import Say, UserError
from burstlab.base.messages import say as say_in_log
from burstlab.base.publish import publish
from burstlab.config.launch import Launch
from burstlab.design.study import Study
from burstlab.formats.documents import encode
from burstlab.formats.plan import Plan
from burstlab.launch import cache, containers
from burstlab.launch.runtime import Runtime, choose_in_job, choose_runtime, with_applications
from burstlab.ledger.jobs import Job
from burstlab.probe import LAUNCHED


def _is_foreign(launch: Launch) -> bool:
    return launch.architecture not in (None, platform.machine())


def job_python(launch: Launch, say: Say) -> str:
    """Return the Python of batch jobs; empty if it is this one."""
    if launch.python:
        return str(Path(launch.python).expanduser())
    if not (launch.architecture and _is_foreign(launch)):
        return ""
    try:
        return str(cache.python_for(launch.architecture, say))
    except (CommandFailed, OSError) as error:
        raise UserError(
            f"no Python could be made for {launch.architecture} nodes ({error}); install burstlab "
            "on one of them, and name that installation's Python in `launch.python`"
        ) from None


def prepare_probes(study: Study, scheduler: str, say: Say) -> Runtime:
    """Return the runtime of the study's probes, as far as it can be settled on this machine."""
    config, launch = study.config, study.config.launch
    if not scheduler:  # This machine is the node.
        launch = launch.model_copy(update={"runtime_on": "login", "architecture": None})
    elif _is_foreign(launch):
        launch = launch.model_copy(update={"runtime_on": "nodes"})
    python = job_python(launch, say) if scheduler else ""
    image: Path | str | None = config.image
    if config.image and not containers.keeps_images(launch.runtime):
        image = study.folder / Path(config.image).expanduser()
    return replace(choose_runtime(config.container, image, say, launch), job_python=python)


def prepare_applications(runtime: Runtime, study: Study, say: Say) -> Runtime:
    elsewhere = bool(runtime.job_python) and _is_foreign(study.config.launch)
    return with_applications(runtime, study.programs(), say, for_other_nodes=elsewhere)


def settle(job: Job, plan: Plan, launch: Launch, runtime: Runtime) -> Runtime:
    """On the job's first node, do what the command could not."""
    programs = [run.program.command[0] for run in plan.runs if run.program]
    if runtime.left_to_job and len(programs) < len(plan.runs):
        runtime = choose_in_job(runtime, launch, say_in_log)
        publish(job.folder / LAUNCHED, encode(runtime.provenance()))
    if programs and platform.machine() not in Path(runtime.watcher).name:
        try:
            return replace(runtime, watcher=str(cache.watcher()))
        except CommandFailed as error:
            library = "the library that times applications"
            raise UserError(f"{library} could not be built on the node: {error}") from None
    return runtime
