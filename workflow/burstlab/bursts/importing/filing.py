"""Adding imported rows to a study. Everything is checked before anything is written."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.progress import meter, track
from burstlab.base.textfiles.names import spelled_as
from burstlab.base.units import counted, some_of
from burstlab.bursts.importing.building import Builder
from burstlab.bursts.importing.ior_readings import outdated_source
from burstlab.bursts.importing.joining import Joined
from burstlab.bursts.importing.known import Known
from burstlab.bursts.importing.packed import Array
from burstlab.bursts.importing.rows import Sources
from burstlab.bursts.importing.survey import drop_repeats, survey
from burstlab.bursts.importing.synthetic import all_synthetic
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import IMPORTED, SYNTHETIC, RunKey
from burstlab.formats.seal import file_attempt
from burstlab.ledger.inventory import Attempt
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.withdrawals import Change, record, withdrawn

MOST_IN_A_RUN = 5_000_000
"""Rows of one run and job. Their file is built in memory."""


@dataclass(frozen=True, eq=False)
class NewRun:
    """What goes into one run file."""

    key: RunKey
    instances: Array
    pairs: int


@dataclass(frozen=True)
class Imported:
    study: Study
    added: list[NewRun]
    known_pairs: int
    """Those that the study had already."""
    replaced: int = 0
    """The runs that had an earlier reading of the same files."""


def _run_name(text: str) -> int | str:
    return int(text) if text.isascii() and text.isdecimal() and text == str(int(text)) else text


def _lacking(folder: Path, attempts: list[Attempt], joined: Joined) -> list[Array]:
    """Return for each run the instances that the study lacks."""
    there = defaultdict(list)
    for attempt in attempts:
        key = attempt.key
        # The second is what the export calls a design that the config no longer names.
        for experiment in (key.experiment, f"{key.experiment}-{key.design}"):
            there[key.campaign, experiment, str(key.run)].append(attempt)
    lacking, known = joined.instances_of_runs(), Known(folder, joined)
    again = [run for run, names in enumerate(joined.runs) if names in there]
    with_rows = zip(again, joined.each(lacking[run] for run in again), strict=True)
    for run, rows in track(with_rows, len(again), what="Comparing", unit="runs"):
        lacking[run] = rows.instances[~known.instances(rows, there[joined.runs[run]])]
    return lacking


def _new_runs(joined: Joined, lacking: list[Array], job_of: Array, design: str) -> Iterator[NewRun]:
    for (campaign, experiment, name), instances in zip(joined.runs, lacking, strict=True):
        key = RunKey(campaign, experiment, design, _run_name(name))
        jobs, _ = pd.factorize(job_of[instances])
        by_job = instances[jobs.argsort(kind="stable")]
        for own in np.split(by_job, np.bincount(jobs).cumsum())[:-1]:
            if (pairs := int(joined.sizes(own).sum())) > MOST_IN_A_RUN:
                raise UserError(
                    f"{joined.describe(joined.bounds[own[0]])} has more than {MOST_IN_A_RUN:,} "
                    "rows of one job; give each job a `run` or a `job` of its own"
                )
            yield NewRun(key, own, pairs)


def _misread(folder: Path, attempts: list[Attempt], joined: Joined) -> dict[str, str]:
    """Return the run files that the sources replace, each with the name of its own source."""
    origins = [own for source in joined.sources if "reading" in (own := source.provenance())]
    checksums, runs = {own["sha256"] for own in origins}, {names[2] for names in joined.runs}
    places, misread = {names[:2] for names in joined.runs}, {}
    for attempt in attempts if origins else ():
        key = attempt.key
        if key.imported and (key.campaign, key.experiment) in places:
            old = outdated_source(runfile.read(folder / attempt.path, columns={}).provenance)
            # A run's name comes from its first result, which may be the one that was misread.
            if old and (old["sha256"] in checksums or str(key.run) in runs):
                misread[attempt.path] = old["file"]
    return misread


def _file(study: Study, run: runfile.RunFile, seen: set[Path]) -> Path:
    """File the run, checked against the files in `seen`. Any other file is another import's."""

    def covers(path: Path) -> bool:
        if path not in seen and path.read_bytes() != runfile.to_bytes(run):
            problem = f"another import added to {study.folder} just now, so this one stopped"
            raise UserError(f"{problem}; run it again")
        return path not in seen

    return file_attempt(study.measurements, run, covers)


def _system(folder: Path, study: Study | None, given: pd.Series) -> tuple[str, str]:
    """Return the name of the study's file system, and that which its runs are filed under."""
    own = [study.config.filesystem.system, study.filed_name] if study else []
    spelled = set(spelled_as(own, given).values())
    if study:  # Whichever of its names the rows give, they are of the study's file system.
        others = {old for old, new in study.joined_names.items() if new == study.system}
        spelled = {own[0] if name in others else name for name in spelled}
    if len(systems := sorted(spelled - {""})) > 1:
        fix = "import each into a study of its own"
        raise UserError(f"the rows are of several file systems ({some_of(systems)}); {fix}")
    system = study.config.filesystem.system if study else next(iter(systems), folder.resolve().name)
    named = study and (study.config.measures or any(study.measurements.glob("*/*/*.h5")))
    filed = study.filed_name if study else system
    if named and systems and systems not in ([system], [filed]):
        raise UserError(
            f"the rows are of the file system {systems[0]}, and {folder} is of {system}; import "
            "them into another study, or remove the column `system` if the two are one"
        )
    return system, filed


def import_sources(
    folder: Path, sources: Sources, campaign: str | None = None, timezone: str | None = None
) -> Imported:
    """Add the rows to the study, which is made if new. `campaign` is for rows that name none."""
    study = Study.find(folder)
    joined = Joined(sources, campaign or (study.config.campaign if study else "main"))
    drop_repeats(joined)
    whole = survey(joined)
    synthetic = all_synthetic(whole.systems, whole.systems["backend"] == SYNTHETIC, study, sources)
    system, filed = _system(folder, study, whole.systems["system"])
    inventory = take_inventory(folder)
    misread = _misread(folder, inventory.attempts, joined)
    standing = [attempt for attempt in inventory.attempts if attempt.path not in misread]
    lacking = _lacking(folder, standing, joined)
    runs = list(_new_runs(joined, lacking, whole.job_of, SYNTHETIC if synthetic else IMPORTED))
    named = system if whole.systems["system"].ne("").any() else ""
    study = study or create_bare(folder, named, whole.latest_campaign, timezone, synthetic)
    names = [*inventory.unreadable, *(attempt.path for attempt in inventory.attempts)]
    seen = {study.folder / name for name in (*names, *withdrawn(folder))}
    if misread:  # First, so that a kill in between cannot leave both readings in use.
        what = f"{counted(len(misread), 'run')} from {some_of(sorted(set(misread.values())), 3)}"
        why = "replaced by a new reading of the same files"
        record(folder, Change(True, sorted(misread), "earlier", "runs", what, why))
    builder, pairs = Builder(joined, whole, filed), sum(run.pairs for run in runs)
    with meter("Importing", pairs, "rows") as progress:
        for run, rows in zip(runs, joined.each(run.instances for run in runs), strict=True):
            seen.add(_file(study, builder.run_file(rows, run.key), seen))
            progress.advance(run.pairs)
    return Imported(study, runs, len(joined.order) - pairs, len(misread))
