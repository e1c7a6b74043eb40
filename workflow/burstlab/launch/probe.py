"""The step that measures one job's runs, here or in a batch job, and leaves a receipt."""

import json
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.messages import say
from burstlab.base.publish import write_if_changed
from burstlab.design.study import Study
from burstlab.formats.plan import RunKey
from burstlab.launch.adapting import catch_up, due
from burstlab.launch.batch import measure_through
from burstlab.ledger.scan import take_inventory


def run(study: Path, request: Path, runs: list[str], poll_s: float, receipt: Path) -> None:
    """Measure `runs`, each written as `experiment/design/number`."""
    content = json.loads(request.read_text())
    frozen = Study.from_snapshot(study, content["study"])
    parts = (name.split("/") for name in runs)
    keys = [RunKey(frozen.config.campaign, name, design, int(run)) for name, design, run in parts]
    if any(frozen.selection["designs"].get(key.experiment) != key.design for key in keys):
        raise UserError("the config changed while this command started; run it again")
    adapts = any(frozen.designs[key.experiment].policy for key in keys)
    # Snakemake has a step for every run that might be needed. A needless one waits for nothing.
    if keys := due(frozen, take_inventory(study), keys) if adapts else keys:
        measure_through(frozen, keys, content["scheduler"], request.stem, poll_s, say)
        if adapts:
            catch_up(frozen, take_inventory(study))
    write_if_changed(receipt, "The measurements are in measurements/. This file can go.\n")
