"""`simulate`: a synthetic study."""

from collections.abc import Sequence
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.terminal import out, progress_bar
from burstlab.base.units import counted
from burstlab.bursts.simulation.campaign import Campaign
from burstlab.bursts.simulation.faults import FAULTS
from burstlab.bursts.simulation.machine import Machine
from burstlab.bursts.simulation.study import PLANTED, chosen_faults, configure, write_runs

_NODES_PER_TARGET = 4


def simulate(
    folder: Path,
    targets: int,
    nodes: int | None,
    runs: int,
    days: float,
    faults: Sequence[str],
    slowdown: float,
    seed: int,
) -> None:
    kinds = chosen_faults(faults)
    if "blocks" in kinds and targets < 4 * 48:
        raise UserError("the fault `blocks` needs at least 192 targets")
    machine = Machine(targets, nodes or _NODES_PER_TARGET * targets)
    campaign = Campaign(configure(folder, machine, runs, seed), machine, days, kinds, slowdown)
    with progress_bar() as bar:
        pairs = write_runs(
            campaign, lambda it, total: bar.track(it, total, description="Simulating")
        )
    out.print(f"Wrote {counted(pairs, 'SYNTHETIC pair')} in {counted(len(campaign.jobs), 'job')}.")
    planted = "; ".join(FAULTS[kind] for kind in campaign.faults.kinds) or "nothing"
    out.print(f"Planted: {planted} (see {folder / PLANTED}).\nNext: burstlab analyse {folder}")
