"""Adding imported rows to a study. Everything is checked before anything is written."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab import __version__
from burstlab.base.errors import UserError
from burstlab.base.textfiles.names import spelled_as
from burstlab.base.units import counted, some_of
from burstlab.bursts.export import pair_rows
from burstlab.bursts.importing.ior_readings import outdated_source
from burstlab.bursts.importing.rows import RUN, Source, describe_run, join_rows, origin
from burstlab.bursts.importing.synthetic import all_synthetic
from burstlab.bursts.pairs import first_instance_numbers
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.aggregation import UNVERIFIED
from burstlab.formats.plan import IMPORTED, SYNTHETIC, RunKey, Target
from burstlab.formats.seal import file_attempt
from burstlab.ledger.inventory import Attempt
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.withdrawals import Change, record, withdrawn

Columns = Mapping[str, NDArray[Any]]
Tracker = Callable[[Sequence[runfile.RunFile]], Iterable[runfile.RunFile]]


@dataclass(frozen=True)
class Imported:
    study: Study
    added: list[runfile.RunFile]
    known_pairs: int
    """Those that the study had already."""
    replaced: int = 0
    """The runs that had an earlier reading of the same files."""


def _run_name(text: str) -> int | str:
    return int(text) if text.isascii() and text.isdecimal() and text == str(int(text)) else text


def _targets(rows: Columns) -> tuple[runfile.Table, list[tuple[int, ...]]]:
    """Return the table `targets`, and the rows of it that each pair's file lies on.

    A target has a row for each server or pool that it is given with.
    """
    places = list(zip(rows["target"], rows["server"], rows["pool"], rows["device"], strict=True))
    distinct = dict.fromkeys(places)
    plain = [place for place in distinct if place[0] and ";" not in place[0]]
    by_name = {place[0]: row for row, place in enumerate(plain)}
    stripes: dict[object, tuple[int, ...]] = {place: (row,) for row, place in enumerate(plain)}
    for place in (place for place in distinct if ";" in place[0]):
        names, servers, _, devices = (text.split(";") for text in place)
        unknown = [""] * len(names)
        servers = servers if len(servers) == len(names) else unknown
        devices = devices if len(devices) == len(names) else unknown
        for name, server, device in zip(names, servers, devices, strict=True):
            if by_name.setdefault(name, len(plain)) == len(plain):
                plain.append((name, server, "", device))
        stripes[place] = tuple(by_name[name] for name in names)
    known = np.isfinite(rows["fullness"])
    fullness = dict(zip(rows["target"][known], rows["fullness"][known], strict=True))
    targets = [Target(*place, fullness=fullness.get(place[0])) for place in plain]
    return runfile.table_of_targets(targets), [stripes.get(place, ()) for place in places]


def _build_run(rows: Columns, key: RunKey, provenance: dict[str, Any]) -> runfile.RunFile:
    """Return the run file of `rows`, which are from `join_rows`, in its order."""
    _, first, instance = np.unique(rows["instance"], return_index=True, return_inverse=True)
    targets, stripes = _targets(rows)
    bursts = list(zip(rows["client"].tolist(), stripes, stripes, strict=True))
    by_instance = (bursts[start:end] for start, end in pairwise([*first, len(bursts)]))
    spread, places, layouts = runfile.placement(by_instance, targets["server"].tolist())
    node, nodes = pd.factorize(np.where(rows["node"] == "", None, rows["node"]))  # type: ignore[call-overload]
    described = {name: rows[name][first] for name in runfile.COLUMNS["instances"] if name in rows}
    described["stripe_count"] = np.maximum.reduceat(rows["stripe_count"], first)
    measured = {**rows, **places, "instance": instance, "node": node}
    instances = runfile.table_from_columns("instances", len(first), **described, **spread)
    tables = {
        "nodes": {"name": np.array(nodes, str)},
        "instances": runfile.with_true_names(instances, UNVERIFIED),
        "pairs": runfile.table_from_columns("pairs", len(instance), **measured),
        "targets": targets,
        "layouts": layouts,
    }
    hosts, clients = (len(set(rows[name].tolist()) - {-1}) for name in ("host", "client"))
    if not hosts:  # IOR says how many nodes there were, but not which.
        hosts = clients = int(np.nan_to_num(rows["nodes"]).max()) or clients
    job, system, backend = (rows[name][0] for name in ("job", "system", "backend"))
    complete, planned = True, len(first)
    header = runfile.Header(key, job, system, backend, complete, planned, clients, hosts)
    return runfile.RunFile(header, tables, provenance)


def _bursts(rows: Columns) -> dict[int, list[tuple[Any, ...]]]:
    """Return each instance's bursts, in a fixed order and to the precision of a run file."""
    bursts_of = defaultdict(list)
    columns = [rows[name] for name in ("instance", "node", "target", "bytes", "status")]
    columns += [rows["seconds"].astype("f4"), rows["start"]]
    for instance, *burst in zip(*(column.tolist() for column in columns), strict=True):
        bursts_of[instance].append(tuple(burst))
    return {instance: sorted(bursts) for instance, bursts in bursts_of.items()}


def _new_rows(folder: Path, rows: Columns, there: list[Attempt], where: str) -> np.ndarray:
    """Which rows the study lacks. It must not have other data under the same names."""
    known: dict[int, list[tuple[Any, ...]]] = {}
    first = first_instance_numbers(there)
    for attempt in there:
        run = runfile.read(folder / attempt.path)
        stored = pair_rows(run).astype({"node": "str"}).fillna({"node": ""})
        stored["instance"] += first[attempt.path]
        named = {name: stored[name].to_numpy() for name in ("instance", "node", "target")}
        known |= _bursts(run.tables["pairs"] | named)
    can_grow = all(attempt.key.imported for attempt in there)
    dated = not rows["undated"].any()
    for instance, bursts in _bursts(rows).items() if there else ():
        old = known.get(instance, bursts if can_grow else [])
        same = [burst[:-1] for burst in old] == [burst[:-1] for burst in bursts]
        if not same or (dated and abs(old[0][-1] - bursts[0][-1]) > 1):
            other = "times (an import cannot be redone in another zone)" if same else "data"
            fix = "if it is another run, give it another name or campaign"
            raise UserError(f"{where} is in the study already, with other {other}; {fix}")
    return ~np.isin(rows["instance"], list(known))


def _new_runs(
    folder: Path, attempts: list[Attempt], frame: pd.DataFrame, sources: Sequence[Source]
) -> Iterator[runfile.RunFile]:
    there = defaultdict(list)
    for attempt in attempts:
        key = attempt.key
        # The second is what the export calls a design that the config no longer names.
        for experiment in (key.experiment, f"{key.experiment}-{key.design}"):
            there[key.campaign, experiment, str(key.run)].append(attempt)
    columns = {name: frame[name].to_numpy() for name in frame}
    origins = [source.provenance() for source in sources]
    for names, places in frame.groupby(RUN).indices.items():
        rows = {name: values[places] for name, values in columns.items()}
        first = frame.iloc[places[0]]
        where = f"{origin(sources, first)}: {describe_run(first)}"
        new = _new_rows(folder, rows, there[names], where)
        key = RunKey(names[0], names[1], first["design"], _run_name(names[2]))
        for job in dict.fromkeys(rows["job"][new]):
            part = {name: values[new & (rows["job"] == job)] for name, values in rows.items()}
            files = [origins[number] for number in np.unique(part["source"])]
            yield _build_run(part, key, {"imported_by": __version__, "imported": files})


def _misread(
    folder: Path, attempts: list[Attempt], rows: pd.DataFrame, sources: Sequence[Source]
) -> dict[str, str]:
    """Return the run files that these sources replace, each with the name of its own source."""
    origins = [source.provenance() for source in sources if "reading" in source.facts]
    checksums, runs = {own["sha256"] for own in origins}, set(rows["run"])
    places, misread = set(zip(rows["campaign"], rows["experiment"], strict=True)), {}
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


def import_sources(
    folder: Path,
    sources: Sequence[Source],
    campaign: str | None = None,
    timezone: str | None = None,
    track: Tracker = lambda runs: runs,
) -> Imported:
    """Add the rows to the study, which is made if new. `campaign` is for rows that name none."""
    study = Study.find(folder)
    rows = join_rows(sources, campaign or (study.config.campaign if study else "main"))
    synthetic = all_synthetic(rows, rows["backend"] == SYNTHETIC, study, sources)
    own = [study.config.filesystem.system, study.filed_name] if study else []
    rows["system"] = rows["system"].map(spelled_as(own, rows["system"].unique()))
    if study:  # Whichever of its names the rows give, they are of the study's file system.
        others = [old for old, new in study.joined_names.items() if new == study.system]
        rows["system"] = rows["system"].replace(dict.fromkeys(others, own[0]))
    if len(systems := sorted(set(rows["system"]) - {""})) > 1:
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
    rows["backend"] = SYNTHETIC if synthetic else rows["backend"]
    rows["system"], rows["design"] = filed, SYNTHETIC if synthetic else IMPORTED
    inventory = take_inventory(folder)
    misread = _misread(folder, inventory.attempts, rows, sources)
    standing = [attempt for attempt in inventory.attempts if attempt.path not in misread]
    runs = list(_new_runs(folder, standing, rows, sources))
    latest = rows.loc[rows["start"].idxmax(), "campaign"]
    study = study or create_bare(folder, system, latest, timezone, synthetic)
    names = [*inventory.unreadable, *(attempt.path for attempt in inventory.attempts)]
    seen = {study.folder / name for name in (*names, *withdrawn(folder))}
    if misread:  # First, so that a kill in between cannot leave both readings in use.
        what = f"{counted(len(misread), 'run')} from {some_of(sorted(set(misread.values())), 3)}"
        why = "replaced by a new reading of the same files"
        record(folder, Change(True, sorted(misread), "earlier", "runs", what, why))
    for run in track(runs):
        seen.add(_file(study, run, seen))
    known_pairs = len(rows) - sum(len(run.tables["pairs"]["rank"]) for run in runs)
    return Imported(study, runs, known_pairs, len(misread))
