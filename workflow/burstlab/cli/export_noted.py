"""The observations that notes keep out of the analysis's tables, for `export observations`."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.publish import write_json
from burstlab.bursts import conditions, instances, provenance
from burstlab.bursts.collect import join_runs
from burstlab.design.study import Study
from burstlab.ledger import topologies
from burstlab.ledger.inventory import Inventory
from burstlab.results.catalog import table_in
from burstlab.topics.history import daily, repeats
from burstlab.topics.history.observations import own_observations
from burstlab.topics.workloads import tables as workloads


def _tabulate(study: Study, inventory: Inventory, folder: Path) -> None:
    """Run the steps that lead to observations as if no note had `exclude`, into `folder`."""
    analysis = study.config.analysis.model_dump(mode="json")
    selection: dict[str, Any] = study.selection | {"without": ()}
    listed, pairs, summary, maps, unused = (
        folder / name for name in ("runs.json", "pairs.h5", "summary.npz", "maps.json", "unused")
    )
    runs, bursts, facts = (table_in(folder, name) for name in ("runs", "instances", "provenance"))
    runs.parent.mkdir(parents=True)
    inventory.save(listed)
    write_json(maps, topologies.in_force(study.folder, bool(analysis["topology"]["file"])))
    join_runs(study.folder, inventory.attempts_of(**selection), pairs, readers=1)
    conditions.run(pairs, listed, runs, summary, **analysis["conditions"])
    instances.run(summary, runs, bursts, **analysis["peak"])
    provenance.run(study.folder, listed, unused, facts, **selection)
    repeats.run(pairs, bursts, facts, table_in(folder, "repeats"), analysis["practical_size"])
    daily.run(
        *(study.folder, bursts, runs, table_in(study.folder, "coverage"), facts, maps),
        table=table_in(folder, "daily"),
        system=study.system,
        motifs=[],
        directions=[],
        topology=analysis["topology"],
    )
    if table_in(study.folder, "workload_results").exists():
        of_tools = table_in(study.folder, "tool_results")
        workloads.run(
            study.folder,
            listed,
            [of_tools] if of_tools.exists() else [],
            results=table_in(folder, "workload_results"),
            workloads=unused,
            progress=unused,
            targets=unused,
            finding=unused,
            practical_size=analysis["practical_size"],
            **selection,
        )


def noted_observations(study: Study, inventory: Inventory, analysed: pd.DataFrame) -> pd.DataFrame:
    """Return those of the study's runs and of other tools' results that `analysed` lacks."""
    if not study.spans_left_out:
        return analysed[:0]
    with tempfile.TemporaryDirectory(prefix="burstlab-") as folder:
        _tabulate(study, inventory.named(study.joined_names), Path(folder))
        rows = own_observations(Path(folder))
    if "job" not in rows:
        return analysed[:0]
    times, known = (own.set_index(["system", "start"]).index for own in (rows, analysed))
    return rows[rows["job"].notna() & ~times.isin(known)]
