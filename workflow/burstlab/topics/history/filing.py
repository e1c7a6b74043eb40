"""Adding observations to a study. Everything is checked before anything is written."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, format_date, some_of
from burstlab.bursts.facts import FACTS
from burstlab.bursts.importing.rows import Source
from burstlab.bursts.importing.synthetic import all_synthetic
from burstlab.design.creation import create_bare, create_study
from burstlab.design.study import Study
from burstlab.topics.history.contradictions import check_against_known, check_within_file
from burstlab.topics.history.format import REPEAT
from burstlab.topics.history.kept import kept_files
from burstlab.topics.history.own_export import of_others
from burstlab.topics.history.settings import Year
from burstlab.topics.history.store import (
    Kept,
    encode,
    merged,
    read_kept,
    save,
    with_all_columns,
)
from burstlab.topics.history.twins import as_known, identities, pairs_of, twins_in
from burstlab.topics.history.unlike import spelled_alike

_GIVEN = "system as given"
"""A row is kept under this name, so that `same_system` can be taken back. No heading has spaces."""


def _is_synthetic(sources: Sequence[Source], study: Study | None, declared: bool) -> bool:
    columns = ["system", "synthetic", "line"]
    parts = [source.rows[columns].assign(source=n) for n, source in enumerate(sources)]
    rows = pd.concat(parts, ignore_index=True)
    fix = "; if it is synthetic too, say so with --synthetic"
    return all_synthetic(rows, rows["synthetic"] | declared, study, sources, fix)


def _split(
    path: Path, rows: pd.DataFrame, known: pd.DataFrame, facts: Sequence[str], doubt: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the new rows, and the known ones that bring a value for an empty cell.

    A history that gives only dates may have several results at one time, so a new result is a
    contradiction only if the file lacks one that is known for that time.
    """
    lines = rows.index.to_series().groupby(identities(rows)).transform("first")
    distinct = rows.drop(columns=REPEAT, errors="ignore").groupby(lines).first()
    pairs = pairs_of(distinct, known)
    twins = twins_in(pairs)
    if REPEAT in rows:  # TOKIO's summaries have none.
        new = lines.index[~lines.isin(twins.index)]
        check_within_file(path, rows.drop(columns=_GIVEN), new, known, facts, note)
    clashes = pairs[~pairs["row"].isin(twins.index) & ~pairs["twin"].isin(twins)]
    clashes = clashes.drop_duplicates("row").set_index("row")["twin"]
    met = pd.concat([twins, clashes]).sort_index()
    before = known.loc[met].reindex(columns=distinct.columns).set_axis(met.index)
    check_against_known(path, distinct.loc[met.index].drop(columns=_GIVEN), before, doubt, note)
    again, before = distinct.loc[twins.index], before.loc[twins.index]
    fuller = (again.notna() & before.isna()).drop(columns=_GIVEN).any(axis="columns")
    return distinct.drop(twins.index), as_known(again, before)[fuller]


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
    joined = study.joined_names if study else {}
    facts = [*FACTS, *(study.config.analysis.section(Year).changes.facts if study else ())]
    kept = read_kept(folder, files, joined)
    known, added, filled = kept.rows, [], []
    for source in sources:
        rows = with_all_columns(source.rows.drop(columns=["synthetic", "line"]))
        rows = rows.replace({"system": {"": unnamed}})
        rows = spelled_alike(rows, known, [unnamed, *joined] if study else [])
        rows = rows.assign(**{_GIVEN: rows["system"]}).replace({"system": joined})
        if study and "export" in source.facts:
            rows = of_others(rows, study)
        doubt = _doubt_of_units(folder, source, rows, kept)
        new, fuller = _split(source.path, rows, known, facts, doubt)
        if doubt:
            note(doubt)
        added.append(new)
        filled.append(fuller)
        known = merged([known, new, fuller]).drop(columns=_GIVEN)
    new, changed = merged(added).drop(columns=_GIVEN), merged([*added, *filled])
    if changed.empty:
        out.print(f"Nothing is new: {folder} has all of this already.{file_counts}")
        return new
    any_named = any(source.rows["system"].ne("").any() for source in sources)
    systems = list(known["system"].unique()) if any_named else []
    study = study or _new_study(folder, systems, preset, timezone, synthetic)
    filed = changed.assign(system=changed[_GIVEN].map(study.filed)).drop(columns=_GIVEN)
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
