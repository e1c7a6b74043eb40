"""A run file from imported rows, with what optional columns leave open filled in."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from burstlab import __version__
from burstlab.base.textfiles.column import combined_codes, first_rows
from burstlab.bursts.importing.joining import Joined, Rows
from burstlab.bursts.importing.packed import NUMBERS, TEXTS, Array
from burstlab.bursts.importing.placing import layouts_of, places_of, spread_of
from burstlab.bursts.importing.survey import Survey
from burstlab.design.registry import EXPERIMENTS
from burstlab.formats import runfile
from burstlab.formats.aggregation import UNVERIFIED
from burstlab.formats.plan import SYNTHETIC, RunKey
from burstlab.formats.sample import OK

_SPLIT_TOTALS = [name for name, kind in EXPERIMENTS.items() if "total_sizes" in kind.model_fields]
_PAIRS, _INSTANCES = runfile.COLUMNS["pairs"], runfile.COLUMNS["instances"]
_AS_GIVEN = (_PAIRS.keys() & NUMBERS) - {"instance", "rank", "client", "burst_bytes"}


def _stored(name: str, values: Array) -> Array:
    """Return a column of the pairs in its stored type. One value for all still takes no room."""
    if values.strides == (0,):
        return np.broadcast_to(values[:1].astype(_PAIRS[name]), len(values))
    return values.astype(_PAIRS[name], copy=False)


def _or_else(given: Array, default: Array) -> Array:
    if (unknown := np.isnan(given)).all():
        return default
    return np.where(unknown, default, given) if unknown.any() else given


def _burst_bytes(rows: Rows) -> Array:
    # A failed burst often gives the bytes that it got to, and not those that it was to write.
    moved, is_ok = rows["bytes"], rows["status"] == OK
    planned = _or_else(
        rows["burst_bytes"], moved if is_ok.all() else np.where(is_ok, moved, np.nan)
    )
    if not np.isnan(planned).any():
        return planned
    return _or_else(planned, np.fmax(rows.by_row(np.fmax.reduceat(planned, rows.first)), moved))


class Builder:
    def __init__(self, joined: Joined, survey: Survey, system: str) -> None:
        self._words, self._survey, self._system = joined.words, survey, system
        self._origins = [source.provenance() for source in joined.sources]
        names = (text.count(";") + bool(text) for text in self._words["target"])
        self._stripe_counts = np.fromiter(names, np.intp)

    def _nodes(self, rows: Rows) -> tuple[Array, Array]:
        """Return each row's place among the nodes, and their codes."""
        places, codes = pd.factorize(rows["node"])
        is_named = self._words["node"][codes] != ""
        numbers = np.where(is_named, is_named.cumsum() - 1, runfile.NONE).astype("i4")
        return numbers[places], codes[is_named]

    def _pair_columns(self, rows: Rows) -> Iterator[tuple[str, Array]]:
        yield from ((name, rows[name]) for name in _AS_GIVEN)
        yield "burst_bytes", _burst_bytes(rows)
        yield "instance", rows.by_row(np.arange(len(rows.sizes), dtype="i4"))
        yield "client", _or_else(rows["client"], self._survey.host_of[rows["node"]])
        in_turn = np.arange(rows.sizes.sum(), dtype="i4") - rows.by_row(rows.first.astype("i4"))
        yield "rank", _or_else(rows["rank"], in_turn)

    def _described(self, rows: Rows, experiment: str) -> dict[str, Any]:
        """Return the instances' columns, but for where they lie."""
        given = {name: rows[name][rows.first] for name in _INSTANCES.keys() & {*NUMBERS, *TEXTS}}
        kinds = combined_codes(*(given[name] for name in TEXTS if name in given))
        first = first_rows(kinds)
        texts = {name: self._words[name][given[name][first]] for name in TEXTS if name in given}
        texts = runfile.with_true_names(texts, UNVERIFIED)
        whole = np.add if experiment in _SPLIT_TOTALS else np.maximum
        named = self._stripe_counts[rows["target"]]
        stripes = np.maximum(rows["stripe_count"], np.where(named > 1, named, 0))
        return {
            **given,
            **{name: values.astype(str)[kinds] for name, values in texts.items()},
            "writers": np.fmax(given["writers"], rows.sizes),
            "size_bytes": _or_else(
                given["size_bytes"], whole.reduceat(_burst_bytes(rows), rows.first)
            ),
            "stripe_count": np.maximum.reduceat(stripes, rows.first),
        }

    def _header(self, rows: Rows, key: RunKey, nodes: Array, client: Array) -> runfile.Header:
        hosts = len(np.unique(self._survey.host_of[nodes]))
        clients = int((pd.unique(client) != -1).sum())
        if not hosts:  # IOR says how many nodes there were, but not which.
            hosts = clients = int(np.nan_to_num(rows["nodes"]).max()) or clients
        job = self._survey.jobs[self._survey.job_of[rows.instances[0]]]
        is_synthetic = key.design == SYNTHETIC
        backend = SYNTHETIC if is_synthetic else self._words["backend"][rows["backend"][0]]
        complete, planned = True, len(rows.sizes)
        return runfile.Header(key, job, self._system, backend, complete, planned, clients, hosts)

    def run_file(self, rows: Rows, key: RunKey) -> runfile.RunFile:
        """Return the run file of `rows`, which are of one run and job."""
        described = self._described(rows, key.experiment)
        pairs = {name: _stored(name, values) for name, values in self._pair_columns(rows)}
        pairs["node"], nodes = self._nodes(rows)
        places = places_of(rows, self._words, self._stripe_counts)
        spread, pairs["client_targets"] = spread_of(places, rows, pairs["client"])
        placed, layouts = layouts_of(places)
        count = len(rows.sizes)
        tables = {
            "nodes": {"name": self._words["node"][nodes].astype(str)},
            "instances": runfile.table_from_columns("instances", count, **described, **spread),
            "pairs": runfile.table_from_columns("pairs", len(places.of_row), **pairs, **placed),
            "targets": places.targets,
            "layouts": layouts,
        }
        files = [self._origins[int(number)] for number in sorted(pd.unique(rows["source"]))]
        provenance = {"imported_by": __version__, "imported": files}
        return runfile.RunFile(self._header(rows, key, nodes, pairs["client"]), tables, provenance)
