"""What else the other study keeps: topologies, custom experiments, decisions and alerts."""

from collections.abc import Iterator
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.design.custom import kept as experiments
from burstlab.formats import decisions
from burstlab.ledger import topologies
from burstlab.packing.joining.join import Addition, Join
from burstlab.packing.joining.runs import Runs
from burstlab.topics.alerts import kept as alerts

_PLANTED = "measurements/planted.json"


def _theirs(join: Join, folder: Path, pattern: str) -> list[Path]:
    study = join.theirs.folder
    return [path.relative_to(study) for path in sorted((study / folder).glob(pattern))]


def new_topologies(join: Join) -> Iterator[Addition]:
    """Ours from the config or Slurm stay in force. Theirs from the config becomes an import."""
    ours, theirs = join.ours, join.theirs
    configured = [bool(study.config.analysis.topology.file) for study in (ours, theirs)]
    have = topologies.in_force(ours.folder, configured[0])
    known = {(ours.folder / name).read_bytes() for name in have if topologies.SLURM not in name}
    barred = {path.read_bytes() for path in join.barred(topologies.FOLDER)}
    sources = {path.name.partition("-")[0] for path in (ours.folder / topologies.FOLDER).glob("*")}
    for origin in reversed(topologies.in_force(theirs.folder, configured[1])):
        content, source = (theirs.folder / origin).read_bytes(), Path(origin).name.partition("-")[0]
        if source == topologies.SLURM or (source == topologies.CONFIGURED and join.is_new):
            yield from [] if source in sources else [join.as_it_is(origin)]
        elif content not in known and join.brings(origin, [content], barred):
            known.add(content)
            yield join.as_it_is(origin, origin.replace(source, topologies.GIVEN))


def new_experiments(join: Join) -> Iterator[Addition]:
    """Custom experiments' files are copied as text. For the same settings, our record stands."""
    for folder in _theirs(join, experiments.FOLDER, "[!.]*/"):
        for file in _theirs(join, folder, "[!.]*.py"):
            yield from [] if (join.ours.folder / file).exists() else [join.as_it_is(str(file))]
        ours = experiments.records(join.ours.folder, folder.name)
        try:
            theirs = experiments.records(join.theirs.folder, folder.name)
        except UserError:
            join.damaged.append(str(folder))
            continue
        last, settings = max(ours, default=0), [record.written for record in ours.values()]
        for number, record in theirs.items():
            later = (own.written for place, own in theirs.items() if place > number)
            if record.written not in (*settings, *later):
                last += 1
                yield join.as_it_is(f"{folder}/{number:06d}.json", f"{folder}/{last:06d}.json")


def new_decisions(join: Join, runs: Runs) -> Iterator[Addition]:
    """An adaptive survey goes on from their decisions only if they continue ours."""
    for folder in _theirs(join, Path("measurements", decisions.FOLDER_NAME), "*/*-*/"):
        experiment, _, design = folder.name.rpartition("-")
        place = folder.with_name(f"{experiment}-{runs.designs.get(design, design)}")
        every = [
            join.as_it_is(str(file), str(place / file.name))
            for file in _theirs(join, folder, "[0-9]*.json")
        ]
        shared = [own for own in every if (join.ours.folder / own.name).exists()]
        try:
            for own in every:
                decisions.read_decision(join.theirs.folder / own.origin)
        except UserError:
            join.damaged.append(str(folder))
            continue
        if all((join.ours.folder / own.name).read_bytes() == own.content() for own in shared):
            yield from (own for own in every if own not in shared)


def new_notices(join: Join) -> Iterator[Addition]:
    """Yield what their alerts have told, and a simulation's faults, where we have none."""
    for folder in _theirs(join, alerts.FOLDER, "[!.]*/"):
        if not any((join.ours.folder / folder).glob("[0-9]*.json")):
            yield from (join.as_it_is(str(f)) for f in _theirs(join, folder, "[0-9]*.json")[-1:])
    if (join.theirs.folder / _PLANTED).exists() and not (join.ours.folder / _PLANTED).exists():
        yield join.as_it_is(_PLANTED)
