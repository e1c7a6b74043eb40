"""A join from beginning to end. Everything is checked before anything is written.

Each file appears whole, and what is there is never added again. So a join that was cut short is
finished by running it again.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from burstlab.base.errors import Say, UserError
from burstlab.base.progress import track
from burstlab.base.publish import publish
from burstlab.base.units import counted, listed, some_of
from burstlab.design.study import Study
from burstlab.formats.plan import JOB_RECORD
from burstlab.ledger import receipts, withdrawals
from burstlab.ledger.import_lock import import_lock
from burstlab.ledger.jobs import FOLDER_NAME as JOBS_FOLDER
from burstlab.ledger.jobs import Job, close_dead_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.withdrawals import Change
from burstlab.packing.joining import darshan, monitoring, observations, records, tool_results
from burstlab.packing.joining.job_folders import add_job, ended_jobs, new_jobs
from burstlab.packing.joining.join import Addition, Join
from burstlab.packing.joining.placing import with_free_names, withdrawn_files
from burstlab.packing.joining.runs import Runs, new_runs
from burstlab.packing.joining.settings import config_advice, copy_config, unlike_analysis
from burstlab.packing.joining.systems import settle_systems
from burstlab.packing.outgoing import Outgoing
from burstlab.topics.darshan.store import KEY_FILE

_KINDS = (
    *(observations.new_observations, tool_results.new_tool_results, darshan.new_darshan),
    *(monitoring.new_telemetry, monitoring.new_recordings, monitoring.new_censuses),
    *(records.new_topologies, withdrawn_files),
)


@dataclass(frozen=True)
class Joined:
    files: list[str]
    """Those that were added and are in use, from the study folder."""
    withdrawn: int
    advice: list[str]
    campaign: str
    """Theirs, if it has runs and is not ours."""


def _check_folders(folder: Path, other: Path) -> None:
    if other.is_file():
        raise UserError(f"{other} is a file; `burstlab unpack` makes a study of a pack")
    if not (other / "config.yaml").exists():
        raise UserError(f"{other} is not a study, since it has no config.yaml; name its folder")
    if folder.resolve().is_relative_to(other.resolve()):
        raise UserError(f"{folder} is the other study, or lies in it; name two separate studies")
    if folder.is_file():
        raise UserError(f"{folder} is a file; name the study to add to first, and then the other")
    # Their readers would take such a file for a damaged one, and the join would leave it out.
    for file in other.glob("measurements/_*/**/[!.]*"):
        is_of_a_job = file.is_relative_to(other / "measurements" / JOBS_FOLDER)
        if not is_of_a_job and file.exists() and not os.access(file, os.R_OK):
            raise UserError(f"no permission to read {file}; ask its owner for access")


def _open(folder: Path, other: Path) -> Join:
    theirs = Study.open(other)
    if ours := Study.find(folder):
        return Join(ours, theirs, is_new=False)
    if any(folder.glob("measurements/*")):
        raise UserError(f"{folder} has measurements but no config.yaml; restore it")
    return Join(Study(folder.resolve(), theirs.config, filed_as=theirs.filed_name), theirs, True)


def _record_withdrawals(join: Join, runs: Runs, additions: list[Addition]) -> None:
    """Before the files, so that none is ever in use by mistake."""
    folder, by_change = join.ours.folder, defaultdict(list)
    if join.unwritten:
        withdrawals.record(folder, Change(False, join.unwritten, "", "", "never written"))
    if files := sorted(set(runs.superseded)):
        what, why = counted(len(files), "imported run"), "replaced by a joined study's own"
        withdrawals.record(folder, Change(True, files, "earlier", "runs", what, why))
        join.notes.append(f"withdrew {what}: the other study has the originals, or a newer reading")
    for addition in additions:
        by_change[join.their_withdrawn[addition.origin].time].append(addition)
    for _, own in sorted(by_change.items()):
        # A receipt of their own keeps them withdrawn when the join is put back.
        number = receipts.add_receipt(folder, files := [addition.name for addition in own])
        change = join.their_withdrawn[own[0].origin]
        withdrawals.record(folder, replace(change, files=files, of_import=str(number)))


def _write(
    join: Join,
    runs: Runs,
    additions: list[Addition],
    jobs: dict[str, Job],
    unlisted: list[Addition],
) -> list[str]:
    folder = join.ours.folder
    if key := darshan.key_to_copy(join):
        publish(folder / KEY_FILE, key, 0o400)
        join.notes.append(f"copied {KEY_FILE}, which the Darshan logs need; keep it private")
    gone = [own for own in additions if own.origin in join.their_withdrawn]
    in_use = [own for own in additions if own.origin not in join.their_withdrawn]
    _record_withdrawals(join, runs, gone)
    files = [*(own.name for own in in_use), *(f"{name}/{JOB_RECORD}" for name in jobs)]
    receipts.add_join(folder, files, join.theirs.folder.name)
    for addition in track([*unlisted, *in_use, *gone], what="Joining", unit="files"):
        try:
            publish(folder / addition.name, addition.content())
        except FileExistsError:
            raise UserError(f"another command added to {folder} just now; join again") from None
    masks = Outgoing(join.theirs, None)
    for name, job in jobs.items():
        add_job(job, folder / name, runs, masks)
    join.damaged += masks.damaged
    return files


def _remarks(join: Join) -> Iterable[str]:
    yield from join.notes
    if damaged := sorted(set(join.damaged)):
        yield f"left out, as damaged or a copy in the other study: {some_of(damaged, 4)}"
    if held_back := sorted(set(join.held_back)):
        yield (
            f"left out, since this study has withdrawn the same: {some_of(held_back, 4)}; "
            "`burstlab restore` puts it back"
        )
    in_use = receipts.imported_files(join.ours.folder) - {*withdrawals.withdrawn(join.ours.folder)}
    for name in sorted(in_use & join.their_withdrawn.keys()):
        ours, theirs = join.ours.folder / name, join.theirs.folder / name
        if theirs.exists() and ours.read_bytes() == theirs.read_bytes():
            what = join.their_withdrawn[name].what
            yield f"the other study has withdrawn {what}, which stays in use here"
    if keys := unlike_analysis(join.ours, join.theirs):
        yield f"the other config differs in {listed(keys)}, which a join does not copy"


def join_study(folder: Path, other: Path, say: Say, same_system: bool = False) -> Joined:
    """Add the measurements of `other` to the study, which is made if new."""
    _check_folders(folder, other)  # Before the lock writes anything.
    with import_lock(folder, say), tempfile.TemporaryDirectory() as scratch:
        join = _open(folder, other)
        close_dead_jobs(join.ours.measurements)
        our, their = (
            take_inventory(own.folder, read_only=True) for own in (join.ours, join.theirs)
        )
        settle_systems(join, our, their, same_system)
        join.damaged += their.unreadable
        ended, sealed = ended_jobs(join, their, Path(scratch))
        runs = new_runs(join, our, their, sealed)
        kept = with_free_names(join, [own for kind in _KINDS for own in kind(join)])
        jobs = new_jobs(join, ended, runs)
        unlisted = [own for own in kept if not receipts.can_be_withdrawn(own.name)]
        additions = [*runs.additions, *(own for own in kept if own not in unlisted)]
        unlisted += [*records.new_experiments(join), *records.new_decisions(join, runs)]
        unlisted += records.new_notices(join)
        if join.is_new:
            copy_config(join, Path(scratch))
        files = _write(join, runs, additions, jobs, unlisted)
    for remark in dict.fromkeys(_remarks(join)):
        say(remark)
    ours, theirs = Study.open(folder), join.theirs
    attempts = [*their.attempts_of(**theirs.selection), *their.left_out_by_notes(theirs.selection)]
    analysed = [runs.key(attempt.key) for attempt in attempts]
    elsewhere = analysed and theirs.config.campaign != ours.config.campaign
    withdrawn = sum(own.origin in join.their_withdrawn for own in additions)
    advice = list(config_advice(ours, theirs, analysed))
    return Joined(files, withdrawn, advice, theirs.config.campaign if elsewhere else "")
