"""What became of a burst that was asked to be collective, and the name that it then goes by."""

import re

from burstlab.formats.plan import POSIX

COLLECTIVE = "collective"
"""Ranks were seen to move each other's data."""
UNAGGREGATED = "unaggregated"
"""Each rank was seen to move its own."""
UNVERIFIED = "unverified"
"""Nothing shows either."""
PLAIN = "plain"
"""Measured by method 1, whose MPI-IO let each rank write its own region."""
NOT_COLLECTIVE = (PLAIN, UNAGGREGATED, UNVERIFIED)
AGGREGATIONS = (COLLECTIVE, *NOT_COLLECTIVE)
IN_WORDS = {
    COLLECTIVE: "collective MPI-IO",
    PLAIN: "plain MPI-IO",
    UNAGGREGATED: "unaggregated MPI-IO",
    UNVERIFIED: "unverified MPI-IO",
}
AGGREGATING_METHOD = 2
"""The method version of experiments that use MPI-IO or HDF5."""


def of_interface(interface: str, aggregation: str) -> str:
    """Return `aggregation`, which POSIX has none of."""
    return "" if interface in (POSIX, "") else aggregation


def true_setting(setting: str, interface: str, aggregation: str) -> str:
    """Return the setting of what was measured. Only equal settings are ever pooled."""
    mark = f"{interface}={aggregation}"
    if aggregation not in NOT_COLLECTIVE or mark in setting.split(";"):
        return setting
    shared = re.sub(rf"(?<==){COLLECTIVE}(?=;|$)", "shared", setting)
    return f"{shared};{mark}" if shared else mark
