"""The preflight: a small real job through the real launcher, and a look at space and quota."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from burstlab.cluster.batch import advance
from burstlab.cluster.measure import measure
from burstlab.cluster.outlook import outlook
from burstlab.cluster.quota import quota_room
from burstlab.cluster.runtime import choose_runtime
from burstlab.commands import CommandFailed
from burstlab.design.cost import Schedule, schedule
from burstlab.design.registry import Config
from burstlab.design.site import obstacles, skipped_targets, storage_of, survey
from burstlab.design.study import Study
from burstlab.errors import UserError
from burstlab.filesystems.registry import open_backend
from burstlab.ledger.inventory import take_inventory
from burstlab.ledger.jobs import list_jobs
from burstlab.schema import runfile
from burstlab.schema.plan import Storage, Target
from burstlab.schema.sample import OK
from burstlab.units import counted, format_size, some_of

MOST_NODES = 4
_CLOCK_TOLERANCE_S = 1.0
_POLL_S = 2
_UNSEEN_PATH = re.compile(r"mount source (.+?) doesn't exist")

Say = Callable[[str], None]


@dataclass(frozen=True)
class Result:
    subject: str
    outcome: str
    """`ok`, `warning`, `failed` or `not checked`."""
    detail: str
    """Of a failure or a warning, with its fix."""


def _space(storage: Storage, whole: Schedule) -> Iterator[Result]:
    roots = open_backend(storage).roots()
    files = max(
        (
            sum(len(f.targets) or 1 for f in it.files)
            for c in whole.costs.values()
            for it in c.sweep
        ),
        default=0,
    )
    free, needed = min(shutil.disk_usage(root).free for root in roots), whole.peak_bytes
    amounts = f"{format_size(free)} free, and the study needs {format_size(needed)} at a time"
    if free >= needed or len({root.stat().st_dev for root in roots}) > 1:
        yield Result("space", "ok", amounts)
    else:
        yield Result("space", "failed", f"{amounts}; free some, or use smaller sizes")
    # A file system that allocates inodes as it goes reports none at all.
    inodes = min((it.f_favail for it in map(os.statvfs, roots) if it.f_files), default=None)
    if inodes is None:
        yield Result("inodes", "not checked", "the file system reports no limit")
    elif inodes > files:
        yield Result("inodes", "ok", f"{inodes:,} free, and the study needs {files:,} at a time")
    else:
        fix = "remove some files, or use fewer clients"
        yield Result("inodes", "failed", f"{inodes:,} free, and the study needs {files:,}; {fix}")
    yield _quota(storage, needed, files)


def _quota(storage: Storage, needed: int, files: int) -> Result:
    try:
        rooms = quota_room(Path(storage.path)) if storage.backend == "lustre" else {}
    except CommandFailed:
        rooms = {}
    if not rooms:
        return Result("quota", "not checked", "it is read only on Lustre, through `lfs quota`")
    for kind, room in rooms.items():
        if room.bytes < needed or room.files < files:
            detail = (
                f"the {kind} quota leaves less than the {format_size(needed)} and {files:,} files "
                "that the study needs at a time; free some, or ask for more"
            )
            return Result("quota", "failed", detail)
    return Result("quota", "ok", f"there is room under the {' and '.join(rooms)} quota")


def _trial_study(study: Study) -> Study:
    """The same site and launch with a tiny design, filed where no analysis will find it."""
    config, storage = study.config.model_dump(mode="json"), storage_of(study)
    config["filesystem"]["path"] = storage.path
    for section, key in ((config, "image"), (config["filesystem"], "server_map")):
        section[key] = section[key] and str(study.folder / Path(section[key]).expanduser())
    nodes = min(study.config.clients.nodes, MOST_NODES)
    processes = study.config.clients.processes_per_node
    config |= {"runs": 1, "rounds": 1, "budget": {}}
    config["clients"]["nodes"] = nodes
    config["scheduler"] |= {"retries": 0, "spacing": "0s"}
    striped = {"stripe_counts": 4, "stripe_size": "64K", "other_stripe_sizes": []}
    config["experiments"] = {
        "target_saturation": {"clients": nodes, "burst_sizes": "64K"},
        "target_survey": {"clients": nodes, "burst_size": "64K"},
        "striping": {"processes": processes, "total_sizes": processes * 256 * 1024, **striped},
    }
    folder = study.work / "check"
    take_inventory(folder)  # Clears the probe files of an earlier check that was killed.
    if any(job.is_running() for job in list_jobs(folder / "measurements")):
        raise UserError("the job of an earlier check has not ended; wait for it, or cancel it")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return Study(folder, Config.model_validate(config))


def _run(trial: Study, scheduler: str, say: Say) -> None:
    skipped = obstacles(trial, survey(trial)[1])
    keys = [key for key in trial.wanted() if key.experiment not in skipped]
    if not scheduler:
        measure(trial, keys, say)
        return
    try:
        while not advance(trial, keys, scheduler, "check", say):
            time.sleep(_POLL_S)
    except KeyboardInterrupt:
        for job in list_jobs(trial.measurements):
            if ticket := job.ticket():
                ticket.cancel()
        raise


def _job_failure(error: UserError) -> Result:
    message = str(error)
    if unseen := _UNSEEN_PATH.search(message):
        fix = "keep the study, the clone and the file system on paths that all nodes mount"
        return Result("path", "failed", f"a node cannot see {unseen[1]}; {fix}. {message}")
    for words, subject in (
        ("MPI's world has", "world size"),
        ("the launcher placed", "hosts"),
        ("is not the same directory", "path"),
        ("quota", "quota"),
    ):
        if words in message:
            return Result(subject, "failed", message)
    if "the launcher ended" in message:
        message += "; check `launch.launcher`, `launch.binds` and `scheduler.modules`"
    return Result("job", "failed", message)


def _placement(runs: list[runfile.RunFile]) -> Iterator[Result]:
    if runs[0].header.backend == "posix":
        yield Result("placement", "not checked", "files cannot be placed on this file system")
        return
    states = (
        zip(r.tables["targets"]["name"], r.tables["targets"]["unusable"], strict=True) for r in runs
    )
    unusable = {str(name): str(why) for pairs in states for name, why in pairs if why}
    for clause in skipped_targets(Target(name, unusable=why) for name, why in unusable.items()):
        yield Result("targets", "warning", f"{clause}; the study goes on without")
    if misplaced := sum(int((~run.tables["instances"]["placed_as_asked"]).sum()) for run in runs):
        detail = (
            f"files did not land where asked in {counted(misplaced, 'instance')}; ask whether "
            "users may set layouts (llite.*.enable_setstripe_gid), or use the posix back end"
        )
        yield Result("placement", "failed", detail)
    else:
        used = len(runs[0].tables["targets"]["name"]) - len(unusable)
        yield Result("placement", "ok", f"read back as asked, on {counted(used, 'target')}")


def _from_runs(runs: list[runfile.RunFile], processes: int) -> Iterator[Result]:
    header, nodes = runs[0].header, runs[0].provenance["nodes"]
    yield Result("world size", "ok", f"{counted(header.clients * processes, 'rank')} in one world")
    if header.hosts == header.clients:
        yield Result("hosts", "ok", f"{counted(header.hosts, 'host')}: {some_of(list(nodes))}")
    else:
        fix = "for real nodes, use --profile slurm or --profile pbs"
        yield Result("hosts", "warning", f"{header.clients} clients share a host; {fix}")
    pairs = [run.tables["pairs"] for run in runs]
    if errors := {int(code) for it in pairs for code in it["errno"][it["status"] != OK]}:
        causes = ", ".join(map(os.strerror, errors))
        yield Result("path", "failed", f"some writes failed ({causes}); check the mount's health")
    else:
        inside = ", inside the container" * (runs[0].provenance["image_digest"] != "")
        yield Result("path", "ok", f"written from every node{inside}")
    yield from _placement(runs)
    host, facts = max(nodes.items(), key=lambda node: abs(node[1]["clock_ahead_s"]))
    offset = abs(facts["clock_ahead_s"])
    if offset <= _CLOCK_TOLERANCE_S:
        yield Result("clocks", "ok", f"within {offset:.3f} s of the first node's")
    else:
        fix = "timings do not depend on it, but dates do, so have its time service checked"
        yield Result("clocks", "warning", f"{host} is {offset:.1f} s off the first node; {fix}")


def check(study: Study, scheduler: str, say: Say) -> Iterator[Result]:
    inventory = take_inventory(study.folder)
    if any(job.running for job in inventory.jobs):
        raise UserError("a job of this study is queued or running, and a check would disturb it")
    storage, site = survey(study)
    skipped = obstacles(study, site)
    yield from _space(
        storage, schedule(study, site, [k for k in study.wanted() if k.experiment not in skipped])
    )
    for reason in outlook(study, inventory, scheduler).refusals:
        yield Result("plan", "failed", reason)
    trial = _trial_study(study)
    if reasons := outlook(trial, take_inventory(trial.folder), scheduler).refusals:
        yield Result("job", "not checked", reasons[0])
        return
    try:
        image = Path(trial.config.image) if trial.config.image else None
        runtime = choose_runtime(trial.config.container, image, say)
    except UserError as error:
        yield Result("container", "failed", str(error))
        return
    runtime.save(trial.folder)
    if runtime.apptainer:
        yield Result("container", "ok", f"Apptainer {runtime.apptainer_version}")
    else:
        yield Result("container", "not checked", f"probes run natively: {runtime.native_because}")
    try:
        _run(trial, scheduler, say)
    except UserError as error:
        yield _job_failure(error)
        return
    attempts = take_inventory(trial.folder).attempts
    runs = [runfile.read(trial.folder / attempt.path) for attempt in attempts]
    yield from _from_runs(runs, trial.config.clients.processes_per_node)
