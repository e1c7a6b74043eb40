"""A study whose result tables are SYNTHETIC, written by the test in place of an analysis."""

import pandas as pd

from burstlab.base.units import format_time
from burstlab.ledger.scan import take_inventory
from burstlab.results.catalog import columns_of, table_in
from burstlab.results.tables import write_table
from burstlab.topics.alerts import analysed
from burstlab.topics.alerts.freshness import basis

NEW_YEAR = 1_704_067_200
_USUAL = {
    "components": {
        **{"kind": "target", "name": "t0", "server": "s0", "verdict": "normal", "jobs": 9},
        **{"effect": -0.3, "effect_low": -0.4, "effect_high": -0.2, "confounded_with": ""},
        "read_verdict": "untested",
    },
    "suspects": {
        **{"kind": "target", "name": "t0", "problem": "slow", "severity": "act", "members": ""},
        **{"first_seen": "", "last_seen": ""},
        **{"evidence": "it lags", "next_step": "Look at it"},
    },
    "target_history": {"target": "t0", "start": "", "effect": 0.0},
    "changes": {
        **{"system": "fs", "probe": "hacc", "start": "", "provenance_change": ""},
        **{"ratio": 0.65, "ratio_low": 0.6, "ratio_high": 0.7, "regression": True, "lasting": True},
        **{"gradual": False, "earliest": "", "end": "", "notes": ""},
    },
    "histories": {"system": "fs", "probe": "hacc", "end": "", "last_result": ""}
    | {"stopped": False, "days_in_all": 30},
    "observations": {"system": "fs", "probe": "hacc", "start": "", "bytes_per_s": 1e9},
    "coverage": {"experiment": "daily", "state": "done"},
    "runs": {"experiment": "daily", "run": "", "start": "", "end": ""}
    | {"instances": 1, "planned_instances": 1},
    "outages": dict.fromkeys(columns_of("outages"), ""),
}


def day(number):
    return format_time(NEW_YEAR + 86400 * number)


def write_tables(study, **tables):
    """Each is a list of rows, which give only what is unusual about them."""
    paths = {name: table_in(study.folder, name) for name in _USUAL}
    for name, usual in _USUAL.items():
        rows = [usual | row for row in tables.get(name, [])]
        write_table(paths[name], pd.DataFrame(rows, columns=None if rows else list(usual)))
    take_inventory(study.folder).save(inventory := study.work / "inventory.json")
    watched = [path for name, path in paths.items() if name != "coverage"]
    analysed.run(watched, inventory, study.folder / "results/analysed.json", basis(study))
