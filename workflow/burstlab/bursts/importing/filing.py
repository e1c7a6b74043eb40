"""Adding imported rows to a study. Everything is checked before anything is written."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from burstlab import __version__
from burstlab.base.errors import UserError
from burstlab.base.units import some_of
from burstlab.bursts.export import pair_rows
from burstlab.bursts.importing.rows import RUN, Source, describe_run, join_rows, origin
from burstlab.bursts.importing.runs import Columns, build_run, run_name
from burstlab.bursts.importing.synthetic import all_synthetic
from burstlab.bursts.pairs import first_instance_numbers
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import IMPORTED, SYNTHETIC, RunKey
from burstlab.formats.seal import file_attempt
from burstlab.ledger.inventory import Attempt
from burstlab.ledger.scan import take_inventory

Tracker = Callable[[Sequence[runfile.RunFile]], Iterable[runfile.RunFile]]


@dataclass(frozen=True)
class Imported:
    study: Study
    added: list[runfile.RunFile]
    known_pairs: int
    """Those that the study had already."""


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
            raise UserError(
                f"{where} is in the study already, with other {other}; if it is another run, give "
                "it another name or campaign"
            )
    return ~np.isin(rows["instance"], list(known))


def _new_runs(
    folder: Path,
    attempts: Sequence[Attempt],
    frame: pd.DataFrame,
    sources: Sequence[Source],
    design: str,
    system: str,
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
        key = RunKey(names[0], names[1], design, run_name(names[2]))
        for job in dict.fromkeys(rows["job"][new]):
            part = {name: values[new & (rows["job"] == job)] for name, values in rows.items()}
            files = [origins[number] for number in np.unique(part["source"])]
            yield build_run(part, key, system, {"imported_by": __version__, "imported": files})


def _file(study: Study, run: runfile.RunFile, seen: set[Path]) -> Path:
    """File the run, checked against the files in `seen`. Any other file is another import's."""

    def covers(path: Path) -> bool:
        if path not in seen and path.read_bytes() != runfile.to_bytes(run):
            raise UserError(
                f"another import added to {study.folder} just now, so this one stopped; run it "
                "again"
            )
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
    if len(systems := sorted(set(rows["system"]) - {""})) > 1:
        raise UserError(
            f"the rows are of several file systems ({some_of(systems)}); import each into a "
            "study of its own"
        )
    system = study.config.filesystem.system if study else next(iter(systems), folder.resolve().name)
    named = study and (study.config.measures or any(study.measurements.glob("*/*/*.h5")))
    if named and systems and systems != [system]:
        raise UserError(
            f"the rows are of the file system {systems[0]}, and {folder} is of {system}; import "
            "them into another study, or remove the column `system` if the two are one"
        )
    rows["backend"] = SYNTHETIC if synthetic else rows["backend"]
    inventory, design = take_inventory(folder), SYNTHETIC if synthetic else IMPORTED
    runs = list(_new_runs(folder, inventory.attempts, rows, sources, design, system))
    latest = rows.loc[rows["start"].idxmax(), "campaign"]
    study = study or create_bare(folder, system, latest, timezone, synthetic)
    names = [*inventory.unreadable, *(attempt.path for attempt in inventory.attempts)]
    seen = {study.folder / name for name in names}
    for run in track(runs):
        seen.add(_file(study, run, seen))
    return Imported(study, runs, len(rows) - sum(len(run.tables["pairs"]["rank"]) for run in runs))
