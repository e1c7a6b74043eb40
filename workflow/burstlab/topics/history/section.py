"""What the report says about the observations."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from burstlab.base.units import counted, listed, percent, some_of
from burstlab.bursts.facts import FACTS
from burstlab.pages.plots import bandwidth_over_time
from burstlab.topics.history.anomalies import ANY
from burstlab.topics.history.format import ATTRIBUTES
from burstlab.topics.history.store import without_experiments

_MOST_PLOTS = 8


def _remarks(tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    histories, filters = tables["histories"], tables["observation_filters"]
    if len(sources := tables["observation_files"]["imported_from"].dropna().astype("str").unique()):
        yield f"Imported from {some_of(list(sources))}; burstlab did not verify their timing."
    is_period = filters["setting"].isin(["since", "before"])
    if len(others := filters[~is_period]):
        keys, number = listed(list(others["setting"])), others["left_out"].sum()
        yield f"Left out by the settings {keys}: {counted(number, 'observation')}."
    if outside := filters.loc[is_period, "left_out"].sum():
        yield (
            f"Outside the period, and not shown: {counted(outside, 'observation')}. They still "
            "help to find shifts and outages."
        )
    stopped = histories[histories["stopped"].eq(True)]
    if ends := [
        f"{some_of(list(own['probe']), 3)} on {system} ({own['end'].max()[:10]})"
        for system, own in stopped.groupby("system")
    ]:
        yield f"Stopped, so that nothing is known of them now: {'; '.join(ends[:_MOST_PLOTS])}."
    if len(repeats := tables["repeats"].drop_duplicates(["system", "probe"])):
        settings = repeats["settings"].map(" ({})".format, na_action="ignore").fillna("")
        yield (
            "These follow the median pair of an experiment, job by job: "
            f"{some_of(list(repeats['probe'] + settings))}. What was measured with other settings, "
            "pools, nodes or targets is a series of its own, unless the two ran side by side."
        )
    if failed := histories["failed"].sum():
        yield f"Failed, and so without a result: {counted(failed, 'observation')}."
    if gaps := histories["days_without"].sum():
        share = percent(gaps / (gaps + histories["days"].sum()))
        yield f"Between their first and last days, the probes have no result on {share} of them."


def _correlations(correlations: pd.DataFrame) -> str:
    if correlations.empty:
        return "The history is too short, or too even, for divergence regions to correlate within."
    significant = correlations[correlations["significant"]]
    if significant.empty:
        return "No attribute is significantly associated with performance within a region."
    counts = [f"{n} for {name}" for name, n in significant["attribute"].value_counts().items()]
    return (
        f"Significant associations with performance within divergence regions: {listed(counts)}. "
        f"Of these {len(significant):,}, {significant['depends_on_windows'].sum() or 'none'} "
        "depend on the choice of windows: they are not found again each time that one is made "
        "narrower or wider."
    )


def _anomalies(attributions: pd.DataFrame, anomalies: pd.DataFrame) -> str:
    if attributions.empty:
        return "No region of a single probe is long enough to test its slowest observation."
    whole = attributions.set_index("attribute").loc[ANY]
    often = list(attributions.loc[attributions["significant"], "attribute"])
    fragile = anomalies.dropna(subset="attributes")["depends_on_windows"].sum()
    text = (
        f"At {whole['flagged']:,} of the {whole['tests']:,} anomalies, each the slowest result of "
        "a probe in a region, some attribute was at its worst too. Chance alone would give about "
        f"{whole['by_chance']:.0f}. More often than by chance: {listed(often) or 'no attribute'}."
    )
    if fragile:
        text += (
            f" With other windows, {fragile:,} of the {whole['flagged']:,} come out differently at "
            "least once, so trust the totals more than any one of them."
        )
    return text


def describe(tables: dict[str, pd.DataFrame]) -> dict[str, Any] | None:
    """Return what the template needs, or None for a study without observations."""
    rows, overall = tables["observations"], tables["correlations_overall"]
    if rows.empty:
        return None
    systems = sorted(rows["system"].unique())
    significant = overall[overall["significant"].astype(bool)].sort_values("r", key=abs)
    return {
        "systems": listed(systems) if len(systems) < 4 else counted(len(systems), "file system"),
        "summary": (
            f"{counted(len(rows), 'observation')} of {counted(rows['probe'].nunique(), 'probe')} "
            f"on {some_of(systems)}, from {rows['start'].min()[:10]} to "
            f"{rows['start'].max()[:10]} (UTC)."
        ),
        "plots": {
            system: bandwidth_over_time(own, "probe", "Bandwidth")
            for system, own in list(rows.dropna(subset="bytes_per_s").groupby("system"))[
                :_MOST_PLOTS
            ]
        },
        "remarks": list(_remarks(tables)),
        "has_probes": not without_experiments(rows).empty,
        "has_facts": any(fact in rows for fact in FACTS),
        "has_attributes": rows[list(ATTRIBUTES)].notna().any(axis=None),
        "correlations": _correlations(tables["correlations"]),
        "anomalies": _anomalies(tables["attributions"], tables["anomalies"]),
        "strongest": {r.system: f"{r.attribute} (R = {r.r:.2f})" for r in significant.itertuples()},
    }
