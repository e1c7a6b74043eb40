"""Which of the other study's runs are new, and the run and job that each is filed under."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from burstlab.base.digests import digest
from burstlab.base.errors import UserError
from burstlab.base.progress import track
from burstlab.base.units import DAY_S, counted, format_time
from burstlab.bursts.importing.ior_twins import are_twins
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import RunKey
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.job_secrets import masked_run
from burstlab.packing.joining.join import Addition, Join
from burstlab.packing.joining.likeness import JOINED, Mask, Relation, Seen, is_unique, relation

_LONGEST_PAUSE_S = 2 * DAY_S
"""Between two runs of one job. A scheduler uses its ids again, and so does each simulation."""
_DAY = re.compile(r"20\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_DISPUTES = {
    Relation.OTHER_VALUES: "has other values in each",
    Relation.OTHER_ZONE: "has the same values at other times, as if read in two zones",
}


@dataclass
class _Offer:
    """A run file of theirs."""

    seen: Seen
    new: Mask
    """By instance."""
    same: list[Seen] = field(default_factory=list)
    rivals: list[Seen] = field(default_factory=list)


@dataclass
class Runs:
    additions: list[Addition] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    """Our files that theirs take the place of."""
    designs: dict[str, str] = field(default_factory=dict)
    keys: dict[RunKey, RunKey] = field(default_factory=dict)
    jobs: dict[str, str] = field(default_factory=dict)
    """These three give what theirs are called here."""

    def key(self, theirs: RunKey) -> RunKey:
        usual = replace(theirs, design=self.designs.get(theirs.design, theirs.design))
        return self.keys.get(theirs, usual)


def _read(
    study: Study, inventory: Inventory, withdrawn: Iterable[str], damaged: list[str]
) -> Iterator[Seen]:
    files = dict.fromkeys((attempt.path for attempt in inventory.attempts), True)
    files |= {name: False for name in withdrawn if name.endswith(".h5")}
    for name, in_use in track(files.items(), what="Reading", unit="runs"):
        try:
            seen = Seen.read(study.folder / name, in_use)
        except (runfile.UnreadableRunFile, ValueError, LookupError):
            damaged.append(name)
        else:
            yield from [seen] if seen.attempt.path == name else []


def _designs(join: Join, ours: list[Seen]) -> dict[str, str]:
    """A design's hash holds the file system's name. Return each of theirs under our name."""
    theirs = join.theirs
    if (name := join.systems.get(theirs.filed_name, theirs.filed_name)) == theirs.filed_name:
        return {}
    have = {seen.attempt.key.design for seen in ours}
    have |= {own for design in join.ours.designs.values() for own in (design.hash, *design.earlier)}
    renamed, hashes = replace(theirs, filed_as=name).designs, dict[str, str]()
    for experiment, old in theirs.designs.items():
        new = renamed[experiment]
        hashes.update(zip((old.hash, *old.earlier), (new.hash, *new.earlier), strict=True))
    return {old: new for old, new in hashes.items() if old not in have}


def _offer(join: Join, theirs: Seen, relatives: Iterable[Seen], runs: Runs) -> _Offer:
    offer, barred = _Offer(theirs, np.ones(len(theirs.numbers), bool)), False
    for ours in relatives:
        (how, known), both = relation(theirs, ours), theirs.in_use and ours.in_use
        if how in _DISPUTES and both:
            key, when = theirs.attempt.key, format_time(theirs.attempt.start)
            what = f"run {key.run} of {key.experiment}, of {when}, {_DISPUTES[how]}"
            raise join.contradiction(what, theirs.attempt.path)
        if how == Relation.KNOWN and theirs.in_use and not ours.in_use:
            barred |= bool(known.all()) and join.is_barred(ours.attempt.path)
        elif how == Relation.KNOWN:
            offer.new &= ~known
            offer.same.append(ours)
        elif how == Relation.LONGER:
            offer.same.append(ours)
        elif how == Relation.BETTER and both:
            runs.superseded.append(ours.attempt.path)
        elif how == Relation.RIVAL:
            offer.rivals.append(ours)
    if barred and offer.new.any():
        join.held_back.append(theirs.attempt.path)
        offer.new[:] = False
    return offer


def _refuse_twins(new: list[Seen], ours: list[Seen]) -> None:
    """IOR's summary and its per-rank file, each in one study, have only their times in common."""

    def kinds(every: list[Seen]) -> tuple[list[Seen], list[Seen]]:
        own = [s for s in every if s.in_use and s.source.get("tool", "").startswith("IOR")]
        return [s for s in own if "command" in s.source], [
            s for s in own if "command" not in s.source
        ]

    for one, other in zip(kinds(new), reversed(kinds(ours)), strict=True):
        for theirs, own in itertools.product(one, other):
            alike = theirs.attempt.key.campaign == own.attempt.key.campaign
            alike &= len(theirs.numbers) == len(own.numbers)
            if alike and are_twins(runfile.read(theirs.file), runfile.read(own.file)):
                raise UserError(
                    f"{theirs.source['file']} in the other study and {own.source['file']} in this "
                    "one are one start of IOR, which would count as two jobs; withdraw one of them"
                )


def _job_names(offers: list[_Offer], ours: list[Seen]) -> dict[str, str]:
    """Return another name for each job of theirs that only shares its id with one of ours."""
    our_jobs, their_jobs = defaultdict(list), defaultdict(list)
    for seen in ours:
        our_jobs[seen.attempt.job].append(seen)
    for offer in offers:
        their_jobs[offer.seen.attempt.job].append(offer)
    made_apart = any(o.seen.jobs & rival.jobs for o in offers for rival in o.rivals)

    def are_one(theirs: Seen, own: Seen) -> bool:
        pause_s = max(
            theirs.attempt.start - own.attempt.end, own.attempt.start - theirs.attempt.end
        )
        return pause_s <= _LONGEST_PAUSE_S and len({theirs.seed, own.seed} - {None}) < 2

    names = {}
    for job, own in their_jobs.items():
        if is_unique(job):
            continue
        if same := [seen for offer in own for seen in offer.same if job in seen.jobs]:
            names[job] = same[0].attempt.job
        elif job in our_jobs:
            pairs = itertools.product((offer.seen for offer in own), our_jobs[job])
            if made_apart or not any(itertools.starmap(are_one, pairs)):
                names[job] = f"{job}+{digest(own[0].seen.marks, own[0].seen.starts)[:6]}"
    return {job: name for job, name in names.items() if job != name}


def _is_taken(offers: list[_Offer], there: list[Seen]) -> bool:
    """Whether their new files would pass for parts or retries of a run of ours."""
    new = [offer.seen.attempt for offer in offers if offer.new.any()]
    if offers[0].seen.is_imported:
        return any(rival in there for offer in offers if offer.new.any() for rival in offer.rivals)
    others = [seen.attempt for seen in there if not any(seen in offer.same for offer in offers)]
    pairs = itertools.product(new, others)
    return any(one.number == own.number or (one.complete and own.complete) for one, own in pairs)


def _free_run(key: RunKey, used: set[int | str], study: Study) -> int | str:
    """Return a run past those that the config asks for, each of which has a layout of its own."""
    if isinstance(key.run, str):
        return next(name for n in itertools.count(2) if (name := f"{key.run}-{n}") not in used)
    design = None if key.imported else study.designs.get(key.experiment)
    return max(design.runs if design else 0, *(run for run in used if isinstance(run, int))) + 1


def _only(run: runfile.RunFile, wanted: Mask) -> runfile.RunFile:
    """Return an imported run with only some of its instances."""
    instances, pairs = run.tables["instances"], run.tables["pairs"]
    pairs = {column: values[wanted[pairs["instance"]]] for column, values in pairs.items()}
    pairs["instance"] = (np.cumsum(wanted) - 1).astype("i4")[pairs["instance"]]
    tables = {"instances": {name: values[wanted] for name, values in instances.items()}}
    header = replace(run.header, planned_instances=int(wanted.sum()))
    return replace(run, header=header, tables=run.tables | tables | {"pairs": pairs})


def _content(offer: _Offer, key: RunKey, job: str, system: str) -> bytes:
    stored = runfile.read(offer.seen.file)
    run, header = masked_run(stored), stored.header
    run = replace(run, header=replace(run.header, key=key, job=job, system=system))
    if (key.run, job) != (header.key.run, header.job):
        former = {"run": header.key.run, "job": header.job}
        run.provenance[JOINED] = [*run.provenance.get(JOINED, []), former]
    if not offer.new.all():
        run = _only(run, offer.new)
    elif (run.header, run.provenance) == (header, stored.provenance):
        return offer.seen.file.read_bytes()
    return runfile.to_bytes(run)


def _choose_keys(join: Join, offers: list[_Offer], ours: list[Seen], runs: Runs) -> None:
    there, of_run, used = defaultdict(list), defaultdict(list), defaultdict(set)
    for seen in ours:
        there[seen.attempt.key].append(seen)
    for offer in offers:
        of_run[offer.seen.attempt.key].append(offer)
    for key in (*there, *of_run):
        used[key.campaign, key.experiment].add(key.run)
    moved = 0
    for key, own in of_run.items():
        same = (seen.attempt.key for offer in own for seen in offer.same)
        alike = [k for k in same if (k.experiment, k.imported) == (key.experiment, key.imported)]
        home = next(reversed(alike), runs.key(key))
        # A daily probe's run is its day, so two of one day stay together.
        if _is_taken(own, there[home]) and not _DAY.fullmatch(str(key.run)):
            taken = used[key.campaign, key.experiment]
            taken.add((home := replace(home, run=_free_run(key, taken, join.ours))).run)
            moved += 1
        runs.keys[key] = home
    if moved:
        join.notes.append(
            f"{counted(moved, 'run')} got a new number, since another measurement has theirs here"
        )


def new_runs(join: Join, our: Inventory, their: Inventory, sealed: Iterable[Path]) -> Runs:
    """`sealed` are the run files that were made of their killed jobs' journals."""
    ours = list(_read(join.ours, our, join.our_withdrawn, []))
    gone = (name for name, change in join.their_withdrawn.items() if not join.has_change(change))
    theirs = [*_read(join.theirs, their, gone, join.damaged), *map(Seen.read, sealed)]
    runs, by_handle = Runs(designs=_designs(join, ours)), defaultdict(list)
    for seen in ours:
        for handle in seen.handles:
            by_handle[handle].append(seen)
    offers = []
    for seen in theirs:
        relatives = (own for handle in sorted(seen.handles) for own in by_handle[handle])
        offers.append(_offer(join, seen, dict.fromkeys(relatives), runs))
    ours = [seen for seen in ours if seen.attempt.path not in runs.superseded]
    _refuse_twins([offer.seen for offer in offers if offer.new.all()], ours)
    runs.jobs = _job_names(offers, ours)
    _choose_keys(join, offers, ours, runs)
    taken = set(join.our_withdrawn).difference(join.unwritten)
    for offer in (offer for offer in offers if offer.new.any()):
        attempt = offer.seen.attempt
        key, numbers = runs.key(attempt.key), itertools.count(attempt.number)
        names = (key.path(Path("measurements"), number).as_posix() for number in numbers)
        name = next(n for n in names if n not in taken and not (join.ours.folder / n).exists())
        taken.add(name)
        job = runs.jobs.get(attempt.job, attempt.job)
        content = partial(
            _content, offer, key, job, join.systems.get(attempt.system, attempt.system)
        )
        runs.additions.append(Addition(name, attempt.path, content))
    return runs
