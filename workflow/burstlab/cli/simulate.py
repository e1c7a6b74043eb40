"""`simulate`."""

from functools import partial
from typing import Annotated

import typer

from burstlab.base.errors import UserError
from burstlab.base.options import Folder
from burstlab.base.progress import track
from burstlab.base.terminal import out
from burstlab.base.units import counted


def simulate(
    study: Folder,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            help="A fault to plant: targets, nodes, server, blocks, first, nights, weekends or "
            "dense. Repeat it, or use commas, for several."
        ),
    ] = None,
    slowdown: Annotated[
        float, typer.Option(min=0.01, max=0.99, help="The share of bandwidth that a fault costs.")
    ] = 0.2,
    targets: Annotated[
        int, typer.Option(min=14, max=10_000, help="Titan had 336, then 1008.")
    ] = 336,
    nodes: Annotated[
        int | None,
        typer.Option(min=32, max=99_999, help="By default four for each target. Titan had 18688."),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, max=100_000, help="Of each experiment.")] = 100,
    days: Annotated[
        float, typer.Option(min=0, max=10_000, help="About how long the jobs are spread over.")
    ] = 120,
    seed: int = 0,
) -> None:
    """Write a synthetic study shaped like Titan, with known faults, into a new folder."""
    from burstlab.bursts.simulation import campaign, faults, machine
    from burstlab.bursts.simulation.study import PLANTED, chosen_faults, configure, write_runs

    kinds = chosen_faults(fault or [])
    if "blocks" in kinds and targets < 4 * 48:
        raise UserError("the fault `blocks` needs at least 192 targets")
    titan = machine.Machine(targets, nodes or 4 * targets)
    made = campaign.Campaign(configure(study, titan, runs, seed), titan, days, kinds, slowdown)
    pairs = write_runs(made, partial(track, what="Simulating", unit="runs"))
    out.print(f"Wrote {counted(pairs, 'SYNTHETIC pair')} in {counted(len(made.jobs), 'job')}.")
    planted = "; ".join(faults.FAULTS[kind] for kind in made.faults.kinds) or "nothing"
    out.print(f"Planted: {planted} (see {study / PLANTED}).\nNext: burstlab analyse {study}")
