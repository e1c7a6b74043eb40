"""The worst observation of each region, and what else was at its worst then (section V-C)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from burstlab.stats.intervals import ALPHA
from burstlab.topics.history.format import ATTRIBUTES
from burstlab.topics.history.regions import History, Windows

ANY = "any"
"""In place of an attribute: at least one."""
_NAMES = np.array(list(ATTRIBUTES))
_BADNESS = np.array([-1 if attribute.low_is_bad else 1 for attribute in ATTRIBUTES.values()])
_ANOMALY = ["system", "probe", "start"]


def _tests(history: History, windows: Windows, threshold: float) -> Iterator[tuple[object, ...]]:
    for region in history.regions(windows):
        lowest = int(history.fractions[region].argmin())
        values = history.attributes[region] * _BADNESS
        worst = values == np.fmax.reduce(values)
        present = (~np.isnan(values)).sum(axis=0)
        chances = worst.sum(axis=0) / np.maximum(present, 1)
        row = region.start + lowest
        anomaly = (history.system, history.probe, history.times[row], history.fractions[row])
        telling = np.flatnonzero((present > 0) & (chances < threshold))
        # Attributes are often at their worst together, so their chances do not add up.
        any_chance = worst[:, telling].any(axis=1).mean()
        for column in telling:
            yield (
                *anomaly,
                str(_NAMES[column]),
                worst[lowest, column],
                worst[:, column].mean(),
                any_chance,
            )


def telling_tests(probes: list[History], windows: Windows, threshold: float) -> pd.DataFrame:
    """Return a row for each anomaly and attribute that chance would seldom flag.

    `chance` is that of a flag if any observation of the region were taken for the anomaly, and
    `any_chance` that of a flag for some attribute.
    """
    rows = [test for history in probes for test in _tests(history, windows, threshold)]
    kinds = {"attribute": "str", "flagged": bool, "chance": float, "any_chance": float}
    return pd.DataFrame(rows, columns=[*_ANOMALY, "fraction_of_peak", *kinds]).astype(kinds)


def _anomalies(tests: pd.DataFrame) -> pd.DataFrame:
    named = (tests["attribute"] + ";").where(tests["flagged"], "")
    groups = tests.assign(named=named).groupby(_ANOMALY)
    table = groups.agg(
        attributes=("named", "sum"),
        fraction_of_peak=("fraction_of_peak", "first"),
        tests=("named", "size"),
        chance=("any_chance", "first"),
    )
    return table.assign(attributes=table["attributes"].astype("str").str.rstrip(";"))


def anomaly_table(tests: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    """List the anomalies, and how many `others`, the tests under other windows, flag alike."""
    table = _anomalies(tests)
    agreeing = sum(
        _anomalies(other)["attributes"].reindex(table.index) == table["attributes"]
        for other in others
    )
    table = table.assign(windows_agreeing=agreeing, depends_on_windows=agreeing < len(others))
    return table.reset_index()


def attribution_table(
    tests: pd.DataFrame, anomalies: pd.DataFrame, threshold: float
) -> pd.DataFrame:
    """Count how often each attribute was flagged, against chance, over all probes."""
    whole = anomalies.assign(attribute=ANY, flagged=anomalies["attributes"] != "")
    groups = pd.concat([tests, whole]).groupby("attribute")
    table = groups.agg(
        tests=("flagged", "size"), flagged=("flagged", "sum"), by_chance=("chance", "sum")
    ).astype({"tests": int, "flagged": int})
    # The paper's test: one-tailed, against the most that chance could give a telling test.
    tail = special.bdtrc(table["flagged"] - 1, table["tests"], threshold)
    p_value = pd.Series(tail, table.index).drop(ANY, errors="ignore")
    table = table.assign(rate=table["flagged"] / table["tests"], p_value=p_value)
    table["significant"] = table["p_value"] < ALPHA
    return table.sort_values("rate", ascending=False).reset_index()
