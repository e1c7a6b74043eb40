"""Adding observations to a study. Everything is checked before anything is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.units import format_rate, format_time
from burstlab.bursts.importing.rows import Source
from burstlab.bursts.importing.synthetic import all_synthetic
from burstlab.design.creation import create_bare, create_study
from burstlab.design.study import Study
from burstlab.topics.history.kept import keep, kept_files
from burstlab.topics.history.store import IDENTITY, encode, merged, read_kept, with_all_columns

_MOMENT = ["system", "probe", "processes", "second"]
_ROUNDING = 0.005
"""An export may give three digits where the last one gave more."""


@dataclass(frozen=True)
class Outcome:
    added: pd.DataFrame
    known: int
    filled_in: int
    """Known observations that got values for cells that were empty."""


def _is_synthetic(sources: Sequence[Source], study: Study | None, declared: bool) -> bool:
    parts = [
        it.rows[["system", "synthetic", "line"]].assign(source=n) for n, it in enumerate(sources)
    ]
    rows = pd.concat(parts, ignore_index=True)
    fix = "; if it is synthetic too, say so with --synthetic"
    return all_synthetic(rows, rows["synthetic"] | declared, study, sources, fix)


def _pairs(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Each `row` with each known `twin` of the same probe and second, closest bandwidths first."""
    new, old = (
        it[IDENTITY].assign(second=np.floor(it["start"])).reset_index(names=name)
        for it, name in ((rows, "row"), (known, "twin"))
    )
    pairs = new.merge(old, on=_MOMENT, suffixes=("", "_known"))
    rates = pairs[["bytes_per_s", "bytes_per_s_known"]]
    apart = (rates["bytes_per_s"] / rates["bytes_per_s_known"] - 1).abs()
    return pairs.assign(apart=apart.mask(rates.isna().all(axis="columns"), 0)).sort_values("apart")


def _twins(path: Path, rows: pd.DataFrame, known: pd.DataFrame) -> pd.Series:
    """For the rows that are known already, which they are.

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
        raise UserError(
            f"{path}, line {clash['row']}: {clash['probe']} on {clash['system']} at "
            f"{format_time(clash['start'])} has {format_rate(clash['bytes_per_s'])} here, and was "
            f"given {format_rate(clash['bytes_per_s_known'])} before; check the unit, or give "
            "another benchmark its own name under `probe`"
        )
    return pd.Series(twins, dtype=int)


def _news(path: Path, rows: pd.DataFrame, known: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The new rows, and the known ones that bring a value for an empty cell."""
    rows = rows.drop_duplicates(IDENTITY)
    twins = _twins(path, rows, known)
    again = rows.loc[twins.index]
    before = known.loc[twins].reindex(columns=rows.columns).set_axis(twins.index)
    fuller = (again.notna() & before.isna()).any(axis="columns")
    return rows.drop(twins.index), again.assign(**before[IDENTITY])[fuller]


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
) -> Outcome:
    """`timezone` and `preset` are for a study that is new."""
    study = Study.find(folder)
    synthetic = _is_synthetic(sources, study, synthetic)
    unnamed = study.config.filesystem.system if study else folder.resolve().name
    files = kept_files(folder, study.imports if study else "*")
    if files and not (study or Study.find(folder)):
        raise UserError(f"{folder} has observations but no config.yaml; restore it")
    known, added, filled = read_kept(folder, files).rows, [], []
    for source in sources:
        rows = with_all_columns(source.rows.drop(columns=["synthetic", "line"]))
        new, fuller = _news(source.path, rows.replace({"system": {"": unnamed}}), known)
        added.append(new)
        filled.append(fuller)
        known = merged([known, new, fuller])
    if len(changed := merged([*added, *filled])):
        study = study or _new_study(folder, known["system"].unique(), preset, timezone, synthetic)
        keep(folder, study.imports, files, encode(changed, [it.provenance() for it in sources]))
    new = merged(added)
    return Outcome(new, sum(len(it.rows) for it in sources) - len(new), len(changed) - len(new))
