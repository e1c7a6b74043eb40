"""`advise`: its options, which say whether it is about an output or about one job."""

from pathlib import Path
from typing import Annotated

import typer

from burstlab.base.options import Campaign, Folder
from burstlab.cli.opening import open_study


def advise(
    study: Folder,
    nodes: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="The nodes that write.")
    ] = None,
    burst: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="What each node writes in one output, such as 2GiB."),
    ] = None,
    darshan: Annotated[
        Path | None, typer.Option(metavar="LOG", help="A job's log, in place of --burst.")
    ] = None,
    mount: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where that job had this file system.")
    ] = None,
    compute: Annotated[
        str | None, typer.Option(metavar="TIME", help="The computing between outputs, such as 10m.")
    ] = None,
    buffer: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="What a node can hold for writing later; by default all."
        ),
    ] = None,
    processes: Annotated[
        int | None,
        typer.Option(min=1, help="Those that write on each node; by default the fewest measured."),
    ] = None,
    directory: Annotated[str, typer.Option(help="Where the command makes its folder.")] = ".",
    campaign: Campaign = None,
) -> None:
    """Say which layout to use for an output and what it costs, or what one job should change."""
    if darshan:
        if any(value is not None for value in (burst, compute, buffer, processes)):
            raise typer.BadParameter(
                "--darshan takes no --burst, --compute, --buffer or --processes"
            )
        from burstlab.cli.advise_job import show_job_advice

        analysed = show_job_advice(open_study(study, campaign), darshan, nodes, mount, directory)
    elif nodes is None or burst is None or mount is not None:
        raise typer.BadParameter(
            "give --nodes and --burst, or --darshan LOG, which may have --mount"
        )
    else:
        from burstlab.cli.advise_output import show_advice

        opened = open_study(study, campaign)
        analysed = show_advice(opened, nodes, burst, compute, buffer, directory, processes)
    if not analysed:
        raise typer.Exit(1)
