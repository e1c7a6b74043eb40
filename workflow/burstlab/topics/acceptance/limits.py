"""The results behind the verdicts, and what they do not show."""

import pandas as pd

from burstlab.base.units import format_size
from burstlab.formats.plan import DATA_OPERATIONS
from burstlab.stats.workload_rates import NAMED


def results_behind(verdicts: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Return those of the settings that the verdicts name."""
    named = verdicts[NAMED].fillna({"setting": ""}).drop_duplicates().astype("str")
    return results.fillna({"setting": ""}).merge(named).sort_values([*NAMED, "start"])


def limits_of(results: pd.DataFrame) -> list[str]:
    """Say what the figures behind the verdicts do not show."""
    own, remarks = results[results["source"] == "burstlab"], []
    reads = own[own["operation"].isin([*DATA_OPERATIONS[1:], "open"]) & (own["bytes"] > 0)]
    if not reads["servers_evicted"].astype(bool).all():
        remarks.append(
            "The servers' caches were not emptied before reads. A read shows the storage only if "
            f"the data outgrows them; the smallest here was {format_size(reads['bytes'].min())}."
        )
    clients = own["setting"].str.extract(r"clients=(\d+)", expand=False).astype(float)
    if (own["nodes"] < clients).any():
        remarks.append("Groups of processes on one host stood in for client nodes.")
    processes = own["setting"].str.extract(r"processes=(\d+)", expand=False).astype(float)
    if (own["processes"] < clients * processes).any():
        remarks.append("Some runs had fewer processes than planned, since targets dropped out.")
    if not own["placed_as_asked"].astype(bool).all():
        remarks.append("Some files did not get the layout that was asked for.")
    if len(own) < len(results):
        tools = ", ".join(results["source"][results["source"] != "burstlab"].unique())
        remarks.append(
            f"Some results were imported from {tools}, whose own method applies to them. "
            "They belong to every campaign, until they are withdrawn."
        )
    return remarks
