"""What the report says about the observations."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from burstlab.base.units import counted, listed, percent, some_of
from burstlab.bursts.facts import FACTS
from burstlab.topics.history.anomalies import ANY
from burstlab.topics.history.format import ATTRIBUTES


@dataclass(frozen=True)
class Year:
    systems: str
    summary: str
    remarks: list[str]
    shifts: list[dict[str, object]]
    has_facts: bool
    has_matches: bool
    associations: list[str]
    systems_table: list[dict[str, object]]


def _remarks(tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    histories, filters = tables["histories"], tables["observation_filters"]
    if len(sources := tables["observation_files"]["imported_from"].dropna().astype("str").unique()):
        yield f"Imported from {some_of(list(sources))}; burstlab did not verify their timing."
    if len(filters):
        keys, number = listed(list(filters["setting"])), filters["left_out"].sum()
        yield f"Left out by the settings {keys}: {counted(number, 'observation')}."
    if failed := histories["failed"].sum():
        yield f"Failed, and so without a result: {counted(failed, 'observation')}."
    if gaps := histories["days_without"].sum():
        share = percent(gaps / (gaps + histories["days"].sum()))
        yield f"Between their first and last days, the probes have no result on {share} of them."


def _shifts(changes: pd.DataFrame) -> Iterator[dict[str, object]]:
    for row in changes.sort_values(["regression", "start"], ascending=False).itertuples():
        undone = "Recovered" if row.ratio < 1 else "Fell back"
        size, low, high = (
            percent(it - 1, "+") for it in (row.ratio, row.ratio_low, row.ratio_high)
        )
        yield {
            **row._asdict(),
            "date": row.start[:10],
            "size": size,
            "interval": f"{low} to {high}",
            "fate": "Still in force" if row.lasting else f"{undone} on {row.undone[:10]}",
            "provenance": "" if pd.isna(row.provenance_change) else row.provenance_change,
        }


def _correlations(correlations: pd.DataFrame) -> str:
    if correlations.empty:
        return "The history is too short, or too even, for divergence regions to correlate within."
    found = correlations[correlations["significant"]]
    if found.empty:
        return "No attribute is significantly associated with performance within a region."
    counts = found["attribute"].value_counts()
    return (
        "Significant associations with performance within divergence regions: "
        f"{listed([f'{number} for {name}' for name, number in counts.items()])}. Of these "
        f"{len(found):,}, {found['depends_on_windows'].sum() or 'none'} depend on the choice of "
        "windows: they are not found again each time that one is made narrower or wider."
    )


def _anomalies(attributions: pd.DataFrame, anomalies: pd.DataFrame) -> str:
    if attributions.empty:
        return "No region of a single probe is long enough to test its slowest observation."
    whole = attributions.set_index("attribute").loc[ANY]
    often = list(attributions.loc[attributions["significant"], "attribute"])
    fragile = anomalies.dropna(subset="attributes")["depends_on_windows"].sum()
    return (
        f"At {whole['flagged']:,} of the {whole['tests']:,} anomalies, each the slowest result of "
        "a probe in a region, some attribute was at its worst too. Chance alone would give about "
        f"{whole['by_chance']:.0f}. More often than by chance: {listed(often) or 'no attribute'}."
    ) + (
        f" With other windows, {fragile:,} of the {whole['flagged']:,} come out differently at "
        "least once, so trust the totals more than any one of them."
    ) * bool(fragile)


def _systems(windows: pd.DataFrame, overall: pd.DataFrame) -> Iterator[dict[str, object]]:
    for system, rows in windows.groupby("system"):
        least, most = rows["significant"].iloc[1:].agg(["min", "max"])
        found = overall[(overall["system"] == system) & overall["significant"].astype(bool)]
        strongest = [
            f"{it.attribute} (R = {it.r:.2f})"
            for it in found.sort_values("r", key=abs).tail(1).itertuples()
        ]
        yield {
            **rows.iloc[0],
            "otherwise": f"{least} to {most}" if least < most else least,
            "strongest": "".join(strongest) or "none is significant",
        }


def describe(tables: dict[str, pd.DataFrame]) -> Year | None:
    """None for a study without observations."""
    rows, changes = tables["observations"], tables["changes"]
    if rows.empty:
        return None
    systems = sorted(rows["system"].unique())
    measured = rows[list(ATTRIBUTES)].notna().any(axis=None)
    associations = [
        _correlations(tables["correlations"]),
        _anomalies(tables["attributions"], tables["anomalies"]),
    ]
    unmeasured = (
        "The observations have no attributes, such as coverage factors or server load, to hold "
        "performance against."
    )
    return Year(
        systems=listed(systems) if len(systems) < 4 else counted(len(systems), "file system"),
        summary=(
            f"{counted(len(rows), 'observation')} of {counted(rows['probe'].nunique(), 'probe')} "
            f"on {some_of(systems)}, from {rows['start'].min()[:10]} to "
            f"{rows['start'].max()[:10]} (UTC)."
        ),
        remarks=list(_remarks(tables)),
        shifts=list(_shifts(changes)),
        has_facts=any(fact in rows for fact in FACTS),
        has_matches=changes["provenance_change"].notna().any(),
        associations=associations if measured else [unmeasured],
        systems_table=list(_systems(tables["windows"], tables["correlations_overall"]))
        * int(measured),
    )
