"""The arguments and options that several commands have."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Where = Annotated[
    str, typer.Option(help="Where jobs run: local, slurm, pbs, or a profile's folder.")
]
Campaign = Annotated[str | None, typer.Option(help="The campaign, in place of the config's.")]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="They may be gzipped.")]
FilesOrFolders = Annotated[
    list[Path], typer.Argument(metavar="FILE_OR_FOLDER...", help="Files may be gzipped.")
]
Zone = Annotated[
    str | None,
    typer.Option(help="The zone of times that name none; by default the config's, or UTC."),
]
SiteZone = Annotated[
    str | None, typer.Option(help="The zone of times that name none; by default the config's.")
]
System = Annotated[
    str | None,
    typer.Option(help="The file system's name in the study's tables; by default the config's."),
]
OwnCount = Annotated[
    int | None, typer.Option(min=0, max=2**63, help="The job's own, for its coverage factor.")
]
