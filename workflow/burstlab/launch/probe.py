"""The step that measures one job's runs, here or in a batch job, and leaves a receipt."""

import json
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.messages import say
from burstlab.base.publish import write_if_changed
from burstlab.design.study import Study
from burstlab.formats.plan import RunKey
from burstlab.launch.batch import measure_in_batch
from burstlab.launch.measure import measure


def run(study: Path, request: Path, runs: list[str], poll_s: float, receipt: Path) -> None:
    """Each of `runs` is `experiment/design/number`."""
    content = json.loads(request.read_text())
    frozen = Study.from_snapshot(study, content["study"])
    parts = (name.split("/") for name in runs)
    keys = [RunKey(frozen.config.campaign, name, design, int(run)) for name, design, run in parts]
    if any(frozen.selection["designs"].get(key.experiment) != key.design for key in keys):
        raise UserError("the config changed while this command started; run it again")
    if scheduler := content["scheduler"]:
        measure_in_batch(frozen, keys, scheduler, request.stem, poll_s, say)
    else:
        measure(frozen, keys, say)
    write_if_changed(receipt, "The measurements are in measurements/. This file can go.\n")
