"""The rows that every importer gives, completed and checked as a whole."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.textfiles.table import MOST_ROWS
from burstlab.design.registry import EXPERIMENTS
from burstlab.formats.plan import IMPORTED, POSIX, PROBE
from burstlab.machine.topology.hosts import one_name_each

LONGEST_NAME = 72
"""In bytes. Escaped, it still fits a file's name."""
RUN = ["campaign", "experiment", "run"]
INSTANCE = [*RUN, "instance"]
_DEFAULTS = {
    **dict.fromkeys(("campaign", "job", "system", "backend", "setting", "aggregation"), ""),
    **dict.fromkeys(("node", "target", "server", "pool", "device"), ""),
    **dict.fromkeys(
        ("shared", "direct", "cached", "default_layout", "undated", "half_seen"), False
    ),
    **dict.fromkeys(("bytes", "seconds", "stripe_bytes", "transfer_bytes", "errno", "round"), 0),
    **dict.fromkeys(("open_s", "write_s", "read_s", "fsync_s", "close_s"), np.nan),
    **dict.fromkeys(("burst_bytes", "size_bytes", "writers", "client", "rank", "nodes"), np.nan),
    "fullness": np.nan,
    **dict.fromkeys(("files", "calls", "device_bytes", "create_s", "io_ranks", "io_bytes"), 0),
    **{"role": PROBE, "interface": POSIX, "placed_as_asked": True, "stripe_count": 1, "section": 0},
}
_SAME_IN_AN_INSTANCE = ("job", "setting", "direction", "shared")
_MOST_CLOCK_SKEW_S = 600
_SPLIT_TOTALS = [name for name, kind in EXPERIMENTS.items() if "total_sizes" in kind.model_fields]


@lru_cache(1)  # A file with many starts of IOR is the source of each.
def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Source:
    path: Path
    content: bytes
    rows: pd.DataFrame
    """Columns of the pair table, parsed, and each row's `line`."""
    facts: dict[str, str] = field(default_factory=dict)

    def provenance(self) -> dict[str, str]:
        return {"file": self.path.name, "sha256": _checksum(self.content), **self.facts}


def origin(sources: Sequence[Source], row: pd.Series) -> str:
    return f"{sources[row['source']].path}, line {row['line']}"


def describe_run(row: pd.Series) -> str:
    return f"run {row['run']} of {row['experiment']} (campaign {row['campaign']})"


def _refuse(rows: pd.DataFrame, which: pd.Series, sources: Sequence[Source], problem: str) -> None:
    if which.any():
        row = rows[which].iloc[0]
        instance = f"instance {row['instance']:.0f} of {describe_run(row)}"
        raise UserError(f"{origin(sources, row)}: {instance} {problem}")


def _without_repeats(rows: pd.DataFrame, sources: Sequence[Source]) -> pd.DataFrame:
    """Drop the rows that another file, or another part of a joined file, has too."""
    if rows["source"].nunique() == rows["section"].nunique() == 1:
        return rows
    place, part = [*INSTANCE, "node", "target"], rows.groupby(["source", "section"]).ngroup()
    same = rows[[*place, "status", "bytes"]].assign(seconds=rows["seconds"].astype("f4"))
    occurrence = same.assign(part=part).groupby([*same, "part"]).cumcount()
    rows = rows[~same.assign(occurrence=occurrence).duplicated()]
    first_part = part[rows.index].groupby([rows[name] for name in place]).transform("min")
    _refuse(rows, part[rows.index] != first_part, sources, "is also given earlier, with other data")
    return rows


def _fill_in(rows: pd.DataFrame) -> pd.DataFrame:
    """Fill in what optional columns leave open. The rows of an instance share their `key`."""
    of_instance = rows.groupby("key")
    # A failed burst often gives the bytes that it got to, and not those that it was to write.
    planned = rows["burst_bytes"].fillna(rows["bytes"].where(rows["status"] == 0))
    of_others = planned.groupby(rows["key"]).transform("max").clip(lower=rows["bytes"])
    rows = rows.assign(burst_bytes=planned.fillna(of_others).fillna(rows["bytes"]))
    writers = rows["writers"].fillna(0).clip(lower=of_instance["key"].transform("size"))
    bursts = rows.groupby("key")["burst_bytes"]
    is_total = rows["experiment"].isin(_SPLIT_TOTALS)
    size = bursts.transform("sum").where(is_total, bursts.transform("max"))
    hosts = rows["node"].map(one_name_each(rows["node"].unique()))
    by_node = pd.Series(pd.factorize(hosts)[0], rows.index).where(rows["node"] != "", -1)
    stripes = rows["target"].map({text: text.count(";") + 1 for text in rows["target"].unique()})
    return rows.assign(
        writers=writers,
        size_bytes=rows["size_bytes"].fillna(size),
        host=by_node,
        client=rows["client"].fillna(by_node),
        rank=rows["rank"].fillna(of_instance.cumcount()),
        stripe_count=rows["stripe_count"].clip(lower=stripes.mask(stripes == 1, 0)),
    )


def join_rows(sources: Sequence[Source], campaign: str) -> pd.DataFrame:
    """All the rows, in the order of their instances. `campaign` is for those that name none."""
    if sum(len(source.rows) for source in sources) > MOST_ROWS:
        raise UserError(
            f"the files have more than {MOST_ROWS:,} rows together; import them in several commands"
        )
    parts = [source.rows.assign(source=number) for number, source in enumerate(sources)]
    rows = pd.concat(parts, ignore_index=True)
    for column, default in _DEFAULTS.items():
        rows[column] = rows[column].fillna(default) if column in rows else default
    for column, default in (("campaign", campaign), ("backend", IMPORTED)):
        rows[column] = rows[column].replace("", default)
    rows["job"] = rows["job"].mask(rows["job"] == "", rows["experiment"] + "/" + rows["run"])
    rows = _without_repeats(rows, sources)
    rows = rows.assign(key=rows.groupby(INSTANCE).ngroup()).sort_values("key", kind="stable")
    of_instance = rows.groupby("key")
    apart = "give each synchronised set of bursts an `instance` of its own, and each run a `run`"
    for column in _SAME_IN_AN_INSTANCE:
        differs = rows[column] != of_instance[column].transform("first")
        _refuse(rows, differs, sources, f"has rows that differ in `{column}`; {apart}")
    late = rows["start"] - of_instance["start"].transform("min") > _MOST_CLOCK_SKEW_S
    _refuse(rows, late, sources, f"has rows that start over ten minutes apart; {apart}")
    return _fill_in(rows.reset_index(drop=True))
