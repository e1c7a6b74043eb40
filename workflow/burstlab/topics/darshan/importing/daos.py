"""A log's I/O to DAOS, each byte once: it passes from POSIX through DFS to DAOS's objects."""

from collections.abc import Mapping

import numpy as np

from burstlab.topics.darshan.importing.log import Records, as_uses, moved
from burstlab.topics.darshan.importing.mounts import mounts_of

_OWN_METADATA = 0.01
"""DFS keeps its folders in objects too, which have no DFS record and less than this share."""


def _amounts(records: Records) -> list[tuple[int, int, int]]:
    return list(records[["rank", "BYTES_READ", "BYTES_WRITTEN"]].tolist())


def direct_uses(
    modules: Mapping[str, Records], names: Mapping[int, str], mounts: Mapping[str, str]
) -> Records:
    """Return the records of DFS's files and of other objects, less those that repeat a POSIX or
    STDIO record, as when a library intercepts the calls to a dfuse mount."""
    files, objects = (as_uses(modules.get(name)) for name in ("DFS", "DAOS"))
    others = objects[~np.isin(objects["id"], files["id"])]
    uses = np.concatenate([files, others])
    if len(files) and moved(others).sum() <= _OWN_METADATA * moved(files).sum():
        uses = files
    if not len(uses):
        return np.asarray(uses)
    above = np.concatenate([as_uses(modules.get(name)) for name in ("POSIX", "STDIO")])
    paths = [names.get(record_id, "") for record_id in above["id"].tolist()]
    kinds = [mounts.get(mount) for mount in mounts_of(paths, [False] * len(paths), mounts)]
    seen = set(_amounts(above[np.array(kinds, object) == "fuse.daos"]))
    uses = uses[np.array([amount not in seen for amount in _amounts(uses)])]
    uses["OPENS"], uses["interface"] = 1, "daos"
    return np.asarray(uses)
