"""Picking from the instance table."""

from collections.abc import Sequence

import pandas as pd

from burstlab.base.spans import Span, span_over
from burstlab.base.times import epoch_seconds
from burstlab.bursts.instances import EQUIVALENT
from burstlab.formats.aggregation import NOT_COLLECTIVE
from burstlab.formats.decisions import CHOSEN

LAYOUT = ["shared", "stripe_count", "pool"]
"""What else has to agree before instances from different jobs are held against each other."""


def speak_for_all(instances: pd.DataFrame) -> pd.Series:
    """Which instances count, and are not on targets that a survey chose for looking slow."""
    counted = instances["counted"].astype(bool)
    if "setting" not in instances:
        return counted
    settings = instances["setting"].dropna().unique()
    return counted & ~instances["setting"].isin([own for own in settings if CHOSEN in str(own)])


def spans_over(results: pd.DataFrame, spans: Sequence[Span]) -> pd.Series:
    """Return the number of the span that leaves out each imported result, or 0."""
    if results.empty or not spans:
        return pd.Series(0, results.index)
    moments = zip(results["system"], epoch_seconds(results["start"]), strict=True)
    return pd.Series([span_over(spans, system, at, at) for system, at in moments], results.index)


def usable(instances: pd.DataFrame, experiment: str, direction: str = "write") -> pd.DataFrame:
    """The experiment's instances that count. Writes that may have ended in a cache do not."""
    wanted = (instances["experiment"] == experiment) & (instances["direction"] == direction)
    wanted &= (direction == "read") | ~instances["cached"].astype(bool)
    return instances[wanted & speak_for_all(instances)]


def equivalents(instances: pd.DataFrame) -> pd.Series:
    """A number that equivalent instances share."""
    return instances.groupby(EQUIVALENT, dropna=False).ngroup()


def counted_writes(instances: pd.DataFrame) -> pd.DataFrame:
    """Return the writes of any experiment that count, even those that may have been cached."""
    return instances[speak_for_all(instances) & (instances["direction"] == "write")]


def emulated(instances: pd.DataFrame) -> pd.Series:
    """Whether processes of one host stood for several clients."""
    return instances["shared_hosts"].astype(bool) & (instances["clients"] > 1)


def aggregations(rows: pd.DataFrame) -> pd.Series:
    """Return the column `aggregation`, with empty text for POSIX."""
    return rows["aggregation"].astype("str").fillna("")


def as_asked(probes: pd.Series) -> pd.Series:
    """Return daily probes' names without what only their results showed: the cache, and a lack of
    aggregation."""
    ending = f"(_({'|'.join(NOT_COLLECTIVE)}))?(_cached)?$"
    return probes.astype("str").str.replace(ending, "", regex=True)


def striping_as_asked(instances: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the stripe count, 0 for the site's default, and the size, 0 if none was chosen."""
    default, count = instances["default_layout"].astype(bool), instances["stripe_count"]
    size = instances["stripe_bytes"].mask(default | (count < 2), 0)
    return {"stripe_count": count.mask(default, 0), "stripe_bytes": size}


def piece_bytes(instances: pd.DataFrame) -> pd.Series:
    """The size of a piece, in strided writes and in those that they are held against; else 0."""
    sizes = instances["setting"].astype("str").str.extract(r"piece_bytes=(\d{1,18})")[0]
    return sizes.fillna("0").astype("int64").rename("piece_bytes")


def stand_ins(instances: pd.DataFrame) -> list[str]:
    """What was emulated in these instances, as clauses."""
    clauses = {
        "shared_hosts": "the clients are processes that share a host",
        "shared_device": "the targets are directories that share a device",
    }
    return [clause for column, clause in clauses.items() if instances[column].any()]


def nominal_counts(counts: pd.Series) -> pd.Series:
    """Each count as the largest one within 10 % of it.

    The widest instance has a pair fewer whenever a target is away, and is still the same point of
    the sweep.
    """
    nominal, leader = {}, 0
    for count in sorted(counts.unique(), reverse=True):
        leader = leader if leader and count >= 0.9 * leader else count
        nominal[count] = leader
    return counts.map(nominal)
