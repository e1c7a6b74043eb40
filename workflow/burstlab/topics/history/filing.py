"""Adding observations to a study. Everything is checked before anything is written."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, format_date, format_rate, format_time, some_of
from burstlab.bursts.importing.rows import Source
from burstlab.bursts.importing.synthetic import all_synthetic
from burstlab.design.creation import create_bare, create_study
from burstlab.design.study import Study
from burstlab.topics.history.kept import kept_files
from burstlab.topics.history.store import (
    IDENTITY,
    Kept,
    encode,
    merged,
    read_kept,
    save,
    with_all_columns,
)
from burstlab.topics.history.unlike import spelled_alike

_MOMENT = ["system", "probe", "processes", "second"]
_ROUNDING = 0.005
"""An export may give three digits where the last one gave more."""


def _is_synthetic(sources: Sequence[Source], study: Study | None, declared: bool) -> bool:
    columns = ["system", "synthetic", "line"]
    parts = [source.rows[columns].assign(source=n) for n, source in enumerate(sources)]
    rows = pd.concat(parts, ignore_index=True)
    fix = "; if it is synthetic too, say so with --synthetic"
    return all_synthetic(rows, rows["synthetic"] | declared, study, sources, fix)


def _pairs(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Pair each `row` with each known `twin` of its probe and second, closest rates first."""
    new, old = (
        table[IDENTITY].assign(second=np.floor(table["start"])).reset_index(names=name)
        for table, name in ((rows, "row"), (known, "twin"))
    )
    pairs = new.merge(old, on=_MOMENT, suffixes=("", "_known"))
    rates = pairs[["bytes_per_s", "bytes_per_s_known"]]
    apart = (rates["bytes_per_s"] / rates["bytes_per_s_known"] - 1).abs()
    return pairs.assign(apart=apart.mask(rates.isna().all(axis="columns"), 0)).sort_values("apart")


def _twins(path: Path, rows: pd.DataFrame, known: pd.DataFrame, doubt: str) -> pd.Series:
    """Return the known row that each of these repeats, for those that do.

    A history that gives only dates may have several results at one time, so a new bandwidth is
    a contradiction only if the file lacks one that is known for that time.
    """
    pairs = _pairs(rows, known)
    twins: dict[int, int] = {}
    taken = set()
    for row, twin in pairs.loc[pairs["apart"] <= _ROUNDING, ["row", "twin"]].to_numpy().tolist():
        if row not in twins and twin not in taken:
            twins[row] = twin
            taken.add(twin)
    clashes = pairs[~pairs["row"].isin(twins) & ~pairs["twin"].isin(taken)].dropna(subset="apart")
    if len(clashes):
        clash = clashes.sort_values("row").iloc[0]
        fix = "check the unit, or give another benchmark its own name under `probe`"
        raise UserError(
            f"{path}, line {clash['row']}: {clash['probe']} on {clash['system']} at "
            f"{format_time(clash['start'])} has {format_rate(clash['bytes_per_s'])} here, and was "
            f"given {format_rate(clash['bytes_per_s_known'])} before; {doubt or fix}"
        )
    return pd.Series(twins, dtype=int)


def _split(
    path: Path, rows: pd.DataFrame, known: pd.DataFrame, doubt: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the new rows, and the known ones that bring a value for an empty cell."""
    rows = rows.drop_duplicates(IDENTITY)
    twins = _twins(path, rows, known, doubt)
    again = rows.loc[twins.index]
    before = known.loc[twins].reindex(columns=rows.columns).set_axis(twins.index)
    fuller = (again.notna() & before.isna()).any(axis="columns")
    return rows.drop(twins.index), again.assign(**before[IDENTITY])[fuller]


def _doubt_of_units(folder: Path, source: Source, rows: pd.DataFrame, kept: Kept) -> str:
    """Say which files may have given these probes' earlier rows in a unit that was misread."""
    series = set(zip(rows["system"], rows["probe"], strict=True))
    names = sorted({name for key in series for name in kept.read_as_binary.get(key, ())})
    if not names or source.facts.get("units") != "decimal":
        return ""
    return (
        f"an earlier release took MB/s and GB/s for MiB/s and GiB/s, so if {some_of(names)} had "
        f"such a unit, run `burstlab withdraw {shlex.join([str(folder), *names[:8]])}` and import "
        "them again"
    )


def _new_study(
    folder: Path, systems: Sequence[str], preset: str, zone: str | None, synthetic: bool
) -> Study:
    if not preset:
        system = systems[0] if len(systems) == 1 else ""
        return create_bare(folder, system, timezone=zone, synthetic=synthetic)
    create_study(folder, preset)
    return Study.open(folder)


def import_histories(
    folder: Path,
    sources: Sequence[Source],
    timezone: str | None = None,
    synthetic: bool = False,
    preset: str = "",
    file_counts: str = "",
) -> pd.DataFrame:
    """Add the new observations, and return them. `timezone` and `preset` are for a new study."""
    study = Study.find(folder)
    synthetic = _is_synthetic(sources, study, synthetic)
    unnamed = study.config.filesystem.system if study else folder.resolve().name
    files = kept_files(folder, study.imports if study else "*")
    if files and not (study or Study.find(folder)):
        raise UserError(f"{folder} has observations but no config.yaml; restore it")
    renamed = study.renamed if study else {}
    kept = read_kept(folder, files, renamed)
    known, added, filled = kept.rows, [], []
    for source in sources:
        rows = with_all_columns(source.rows.drop(columns=["synthetic", "line"]))
        rows = rows.replace({"system": {"": unnamed, **renamed}})
        rows = spelled_alike(rows, known, [unnamed] if study else [])
        doubt = _doubt_of_units(folder, source, rows, kept)
        new, fuller = _split(source.path, rows, known, doubt)
        if doubt:
            note(doubt)
        added.append(new)
        filled.append(fuller)
        known = merged([known, new, fuller])
    new, changed = merged(added), merged([*added, *filled])
    if changed.empty:
        out.print(f"Nothing is new: {folder} has all of this already.{file_counts}")
        return new
    study = study or _new_study(folder, known["system"].unique(), preset, timezone, synthetic)
    filed = changed.assign(system=changed["system"].map(study.filed))
    save(folder, study.imports, files, encode(filed, [source.provenance() for source in sources]))
    if len(new):
        first, last = map(format_date, new["start"].agg(["min", "max"]))
        repeated = sum(len(source.rows) for source in sources) - len(new)
        more = f" ({repeated:,} more were there already)" if repeated else ""
        probes = len(new.drop_duplicates(["probe", "processes"]))
        out.print(
            f"Imported {counted(len(new), 'observation')} of "
            f"{counted(probes, 'probe')} on "
            f"{some_of(sorted(new['system'].unique()))}, from {first} to {last}{more}.{file_counts}"
        )
    if filled_in := len(changed) - len(new):
        counts = "" if len(new) else file_counts
        out.print(f"Filled in empty cells of {counted(filled_in, 'known observation')}.{counts}")
    out.print(f"Next: burstlab analyse {folder}")
    return new
