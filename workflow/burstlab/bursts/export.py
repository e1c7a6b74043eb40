"""The pair table: one CSV row for every burst in `measurements/`."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.publish import replacing
from burstlab.base.times import iso_times
from burstlab.bursts.pairs import first_instance_numbers
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import WORKLOAD
from burstlab.formats.sample import STATUSES
from burstlab.ledger.inventory import Attempt
from burstlab.ledger.stored_outputs import rejudged
from burstlab.results.tables import to_csv

COLUMNS = [
    *("experiment", "run", "instance", "node", "target", "bytes", "start", "seconds"),
    *("server", "pool", "setting", "campaign", "job", "direction", "shared", "stripe_count"),
    *("status", "system", "design", "attempt", "round", "client", "rank", "burst_bytes"),
    *("stripe_bytes", "transfer_bytes", "direct", "cached"),
    *("open_s", "write_s", "read_s", "fsync_s", "close_s", "errno"),
    *("backend", "device", "writers", "size_bytes", "default_layout", "placed_as_asked"),
    *("role", "interface", "files", "create_s", "calls", "device_bytes", "fullness"),
    *("aggregation", "io_ranks", "io_bytes", "half_seen"),
]


def pair_rows(run: runfile.RunFile) -> pd.DataFrame:
    """Return a row for each burst. A striped file's targets, servers and devices join by `;`."""
    tables = {name: pd.DataFrame(table) for name, table in run.tables.items()}
    pairs, targets, layouts = tables["pairs"], tables["targets"], tables["layouts"]
    of_instance = tables["instances"].iloc[pairs["instance"]].reset_index(drop=True)
    rows = pd.concat([pairs.drop(columns="instance"), of_instance], axis=1)
    for column in ("target", "server", "pool", "device"):
        source = "name" if column == "target" else column
        rows[column] = pairs["target"].map(targets[source]).astype("str").fillna("")
        if len(layouts) and column != "pool" and (targets[source] != "").any():
            joined = layouts["target"].map(targets[source]).groupby(layouts["layout"]).agg(";".join)
            rows[column] = rows[column].mask(pairs["layout"] >= 0, pairs["layout"].map(joined))
    rows["fullness"] = pairs["target"].map(targets["fullness"].astype(float).round(4))
    rows["node"] = pairs["node"].map(tables["nodes"]["name"])
    rows["status"] = np.array(STATUSES)[pairs["status"]]
    rows["start"] = iso_times(pairs["start"])
    rows["stripe_count"] = rows["stripe_count"].where(rows["stripe_count"] > 0).astype("Int64")
    described = {name: getattr(run.header, name) for name in ("job", "system", "backend")}
    return rows.assign(**vars(run.header.key), **described)


def pair_tables(study: Study, attempts: list[Attempt]) -> Iterator[pd.DataFrame]:
    """Yield the rows of each attempt.

    Campaign, experiment and run identify a run, so a design that the config no longer names goes
    under `experiment-hash`, as do imported runs whose numbers a measured run has too.
    """
    attempts = [attempt for attempt in attempts if attempt.role != WORKLOAD]
    first = first_instance_numbers(attempts)
    current = {(name, design.hash) for name, design in study.designs.items()}
    keys = {attempt.key for attempt in attempts}
    taken = {(key.campaign, key.experiment, key.run) for key in keys if not key.imported}
    imported = {(key.experiment, key.design) for key in keys if key.imported}
    clashing = (key for key in keys if (key.campaign, key.experiment, key.run) in taken)
    current |= imported - {(key.experiment, key.design) for key in clashing}
    for attempt in attempts:
        rows = pair_rows(rejudged(study.measurements, runfile.read(study.folder / attempt.path)))
        rows["attempt"] = attempt.number
        rows["system"] = study.joined_names.get(attempt.system, attempt.system)
        rows["instance"] += first[attempt.path]
        if (attempt.key.experiment, attempt.key.design) not in current:
            rows["experiment"] = f"{attempt.key.experiment}-{attempt.key.design}"
        yield rows[COLUMNS]


def export_pairs(tables: Iterable[pd.DataFrame], path: Path) -> int:
    """Write these parts as one table, and return its length."""
    written = 0
    open_text = gzip.open if path.suffix == ".gz" else open
    with replacing(path) as draft, open_text(draft, "wt", encoding="utf-8", newline="") as file:
        to_csv(pd.DataFrame(columns=COLUMNS), file)
        for rows in tables:
            to_csv(rows, file, header=False)
            written += len(rows)
    return written
