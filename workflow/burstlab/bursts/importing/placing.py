"""Where imported bursts lie: `runfile.placement`, for whole columns at once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstlab.base.textfiles.column import combined_codes, first_rows
from burstlab.bursts.importing.joining import ROWS_AT_ONCE, Rows, counting_on, spans
from burstlab.bursts.importing.packed import Array
from burstlab.formats import runfile

_PLACE = ("target", "server", "pool", "device")


@dataclass(frozen=True)
class Places:
    """The distinct combinations of a target or a list of them, a server, a pool and a device."""

    of_row: Array
    counts: Array
    """Of each place's stripes."""
    stripes: Array
    """Their rows of `targets`, place after place."""
    targets: runfile.Table

    def expanded(self, groups: Array, places: Array) -> tuple[Array, Array]:
        """Return each group with each target that its places have, once."""
        groups, places = _distinct_pairs(groups, places, len(self.counts))
        counts, starts = self.counts[places], (np.cumsum(self.counts) - self.counts)[places]
        if self.counts.max() <= 1:  # Then no two places share a target.
            return groups[counts > 0], self.stripes[starts[counts > 0]]
        targets = self.stripes[counting_on(starts, counts)]
        return _distinct_pairs(np.repeat(groups, counts), targets, len(self.targets["name"]))


def _distinct_pairs(first: Array, second: Array, seconds: int) -> tuple[Array, Array]:
    keys = np.sort(first.astype(np.int64) * seconds + second)
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], seconds)


def _stripes(plain: list[tuple[str, ...]], lists: list[tuple[str, ...]]) -> list[int]:
    """Return the rows of `plain` that the lists name, and add the targets that it lacks."""
    by_name, stripes = {place[0]: row for row, place in enumerate(plain)}, []
    for place in lists:
        names, servers, _, devices = (text.split(";") for text in place)
        unknown = [""] * len(names)
        servers = servers if len(servers) == len(names) else unknown
        devices = devices if len(devices) == len(names) else unknown
        for name, server, device in zip(names, servers, devices, strict=True):
            if by_name.setdefault(name, len(plain)) == len(plain):
                plain.append((name, server, "", device))
            stripes.append(by_name[name])
    return stripes


def places_of(rows: Rows, words: dict[str, Array], stripe_counts: Array) -> Places:
    """A target has a row for each server or pool that it is given with.

    `stripe_counts` has the count of names in each of the words for targets."""
    codes = [rows[name] for name in _PLACE]
    of_row = combined_codes(*codes)
    first = first_rows(of_row)
    texts = [words[name][own[first]] for name, own in zip(_PLACE, codes, strict=True)]
    counts = stripe_counts[codes[0][first]]
    is_plain, stripes = counts == 1, np.empty(counts.sum(), np.intp)
    stripes[np.repeat(is_plain, counts)] = np.arange(is_plain.sum())
    columns = [own[is_plain] for own in texts]
    if (is_list := counts > 1).any():
        plain = list(zip(*columns, strict=True))
        lists = list(zip(*(own[is_list] for own in texts), strict=True))
        stripes[np.repeat(is_list, counts)] = _stripes(plain, lists)
        columns = list(np.array(plain, object).T)
    fullness = np.full(len(columns[0]), np.nan)
    if (known := np.isfinite(given := rows["fullness"])).any():
        latest = pd.Series(given[known]).groupby(codes[0][known]).last()
        fullness[: is_plain.sum()] = latest.reindex(codes[0][first][is_plain])
    named = dict(zip(("name", *_PLACE[1:]), columns, strict=True))
    targets = runfile.table_from_columns("targets", len(fullness), **named, fullness=fullness)
    return Places(of_row, counts, stripes, targets)


def layouts_of(places: Places) -> tuple[dict[str, Array], runfile.Table]:
    """Return the pairs' columns `target` and `layout`, and the table `layouts`."""
    target, layout = np.full((2, len(places.counts)), runfile.NONE, "i4")
    starts, is_plain = np.cumsum(places.counts) - places.counts, places.counts == 1
    target[is_plain] = places.stripes[starts[is_plain]]
    layouts: dict[tuple[int, ...], int] = {}
    for place in np.flatnonzero(places.counts > 1):
        stripes = places.stripes[starts[place] :][: places.counts[place]]
        layout[place] = layouts.setdefault(tuple(stripes.tolist()), len(layouts))
    numbers = np.repeat(np.arange(len(layouts)), list(map(len, layouts)) or 0)
    rows = [row for stripes in layouts for row in stripes]
    table = runfile.table_from_columns("layouts", len(rows), layout=numbers, target=rows)
    return {"target": target[places.of_row], "layout": layout[places.of_row]}, table


def _targets_of_groups(places: Places, groups: Array, of_row: Array) -> Array:
    """Return for each row the count of the targets of its group."""
    if places.counts.max() <= 1 and np.diff(np.sort(groups)).all():  # Each row is a group.
        return np.asarray(places.counts[of_row])
    groups = pd.factorize(groups)[0]
    return np.bincount(places.expanded(groups, of_row)[0], minlength=groups.max() + 1)[groups]


def spread_of(places: Places, rows: Rows, client: Array) -> tuple[dict[str, Array], Array]:
    """Return the columns that say where instances lie, and the count of each client's targets."""
    server, servers = pd.factorize(places.targets["server"].astype(object))
    targets, used, most, fewest = np.zeros((4, len(rows.sizes)), "i4")
    client_targets = np.empty(len(client), "i4")
    weights = np.add.reduceat(np.maximum(places.counts, 1)[places.of_row], rows.first)
    for span in spans(weights, ROWS_AT_ONCE):
        sizes = rows.sizes[span]
        own = slice(rows.first[span.start], rows.first[span.start] + sizes.sum())
        instance = np.repeat(np.arange(len(sizes)), sizes)
        group = client[own].astype(np.int64) * len(sizes) + instance
        client_targets[own] = _targets_of_groups(places, group, places.of_row[own])
        instance, target = places.expanded(instance, places.of_row[own])
        targets[span] = np.bincount(instance, minlength=len(sizes))
        if (served := (servers != "")[server[target]]).any():
            keys = instance[served] * len(servers) + server[target[served]]
            keys, loads = np.unique(keys, return_counts=True)
            loaded, first, counts = np.unique(keys // len(servers), True, return_counts=True)
            used[span][loaded] = counts
            most[span][loaded] = np.maximum.reduceat(loads, first)
            fewest[span][loaded] = np.minimum.reduceat(loads, first)
    loads_on = {"most_on_a_server": most, "fewest_on_a_server": fewest}
    return {"targets": targets, "servers": used, **loads_on}, client_targets
