"""SYNTHETIC pair tables over weeks, for the finding `regression`."""

import numpy as np

from support.cases import Case, tables

_SMALL = {"jobs": 60, "targets": 32}


def _later(table, share=0.5):
    return table["run"] >= share * table["run"].max()


def _slowed(table, rows, factor):
    return table.assign(seconds=table["seconds"].mask(rows, table["seconds"] / factor))


def step(seed=0):
    """Everything loses 30 % at once, in job 36 of 60."""
    table = tables.healthy(seed, **_SMALL)
    return _slowed(table, table["run"] >= 36, 0.7)


def other_things(seed=0, what=None):
    """Halfway, the jobs move to what is 40 % slower: other nodes, targets, a pool or a setting.
    Nothing has fallen."""
    table = tables.healthy(seed, nodes=32, **_SMALL)
    later, what = _later(table), what or ("node", "target", "pool", "setting")[seed % 4]
    if what == "pool":
        table["pool"] = np.where(later, "disk", "flash")
    else:
        other = {"node": ("cn0", "cn1"), "target": ("OST0", "OST1"), "setting": ("n=", "small;n=")}
        table[what] = table[what].mask(later, table[what].str.replace(*other[what]))
    return _slowed(table, later, 0.6)


def migration(seed=0):
    """Job by job, more of the nodes are of a kind that is 40 % slower. Nothing has fallen."""
    table = tables.healthy(seed, nodes=32, **_SMALL)
    held = table.groupby(["run", "node"]).ngroup()
    chance = np.random.default_rng(seed).random(held.max() + 1)[held]
    slow = chance < table["run"] / table["run"].max()
    table["node"] = table["node"].mask(slow, table["node"].str.replace("cn0", "cn1"))
    return _slowed(table, slow, 0.6)


def one_setting(seed=0):
    """One of three settings loses 40 % over 11 weeks, and the others nothing."""
    table = tables.healthy(seed, **_SMALL)
    table["setting"] = "variant=" + (table["instance"] % 3).astype(str)
    factor = 1 - 0.4 * table["run"] / table["run"].max()
    return _slowed(table, table["setting"] == "variant=1", factor)


def _fell(low, high, gradual=None):
    def check(results):
        finding, changes = results.finding("regression"), results.table("changes")
        shape = gradual is None or changes["gradual"].any() == gradual
        return finding["verdict"] == "yes" and low < finding["value"] < high and shape

    return check


def _fall(table, right):
    return Case(table, ("changes",), right, lambda results: results.verdict("regression") == "no")


def _no_fall(table):
    def alarm(results):
        return results.verdict("regression") == "yes"

    return Case(table, ("changes",), lambda results: not alarm(results), alarm)


CASES = {
    "regression: drift": _fall(tables.drift, _fell(0.45, 0.8)),
    "regression: step": _fall(step, _fell(0.6, 0.8, gradual=False)),
    "regression: one setting drifts": _fall(one_setting, _fell(0.45, 0.8)),
    "regression: rebuild": _no_fall(tables.rebuild),
    "regression: other things measured": _no_fall(other_things),
    "regression: migration": _no_fall(migration),
}
