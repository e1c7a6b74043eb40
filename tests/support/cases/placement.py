"""SYNTHETIC studies in which placement, the hour or the weekday could be blamed for load."""

import numpy as np

from support.cases import Case, tables

RACKS = "node,x,router\n" + "".join(f"cn{n:04d},{n // 16},r{n // 16}\n" for n in range(128))


def placed(seed, scattered, speed, **site):
    """Jobs for which `scattered(rows)` holds get a node in each rack, and the others one rack.
    `speed(rows)` scales each burst."""

    def scatter(rows):
        spread = (rows.node % 8) * 16 + rows.node // 8
        return rows.assign(node=spread.where(scattered(rows), rows.node))

    site = tables.Site(**{"packed": True, "jobs": 40, "targets": 16, **site})
    return tables._table(seed, site, rewire=scatter, burst=lambda rows, rng: speed(rows))


def _odd(rows):
    return rows.run % 2 == 1


def busy_with_lone_pairs(seed):
    """As `busy_and_scattered`, but lone pairs are slow on those days too, which takes the
    difference away."""
    return placed(seed, _odd, lambda rows: np.where(_odd(rows), 0.75, 1), sweeps=True)


def far_apart_is_slow(seed):
    """Writes from several racks at once really lose 25 %. Lone pairs of those jobs do not."""

    def speed(rows):
        several = rows.groupby(["run", "instance"]).node.transform("nunique") > 1
        return np.where(_odd(rows) & several, 0.75, 1)

    return placed(seed, _odd, speed, sweeps=True)


def packed_after_an_upgrade(seed):
    """Halfway, the scheduler begins to pack jobs and storage loses 25 %. Placement is no cause."""
    return placed(seed, lambda rows: rows.run < 20, lambda rows: np.where(rows.run < 20, 1, 0.75))


def _locality(table, right, words=""):
    def is_right(results):
        finding = results.finding("locality")
        return finding["verdict"] == right and words in finding["statement"]

    def is_wrong(results):
        return results.verdict("locality") not in (right, "unknown")

    return Case(table, ("locality",), is_right, is_wrong, RACKS)


def _explained(results):
    typical = results.table("locality").query("of == 'median pair'")
    return results.verdict("locality") != "yes" and typical["ratio"].between(0.9, 1.1).all()


def _no_time_to_blame(table):
    def blames(results):
        return "yes" in map(results.verdict, ("hour_of_day", "day_of_week"))

    return Case(table, ("calendar",), lambda results: not blames(results), blames)


CASES = {
    "busy_and_scattered": _locality(tables.busy_and_scattered, "unknown", "a busy machine"),
    "busy_with_lone_pairs": Case(
        busy_with_lone_pairs,
        ("locality",),
        _explained,
        lambda results: results.verdict("locality") == "yes",
        RACKS,
    ),
    "far_apart_is_slow": _locality(far_apart_is_slow, "yes", "lone writes"),
    "packed_after_an_upgrade": _locality(packed_after_an_upgrade, "unknown", "over time"),
    **{
        f"{table.__name__}_calendar": _no_time_to_blame(table)
        for table in (tables.healthy, tables.drift, tables.one_sitting)
    },
}
