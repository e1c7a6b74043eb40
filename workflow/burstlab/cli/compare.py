"""`compare`, which also takes the results that the topic `tools` has imported."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

    from burstlab.design.study import Study


def imported_results(study: "Study") -> "pd.DataFrame":
    """Return tool_results.csv as it would be now, by that topic's own step."""
    import pandas as pd

    from burstlab.results.tables import read_table
    from burstlab.topics.tools import kept, tool_results

    if not (files := [study.folder / name for name in kept.kept_files(study.folder)]):
        return pd.DataFrame()
    with tempfile.TemporaryDirectory(prefix="burstlab-") as folder:
        table = Path(folder, "tool_results.csv")
        tool_results.run(
            study.folder, files, table, Path(folder, "tool_files.csv"), study.joined_names
        )
        return read_table(table)


def _check_notes(folder: Path) -> None:
    """A note about a misspelt name would leave nothing out, and no analysis runs here to say so."""
    from burstlab.design.study import Study
    from burstlab.ledger.scan import take_inventory
    from burstlab.topics.notes.systems_named import check_systems

    if (study := Study.open(folder)).config.notes:
        check_systems(study, take_inventory(study.folder))


def compare(
    study_a: Annotated[Path, typer.Argument(metavar="STUDY_A", help="Before: the baseline.")],
    study_b: Annotated[
        Path | None, typer.Argument(metavar="[STUDY_B]", help="After; by default STUDY_A.")
    ] = None,
    campaigns: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Each side's campaign, in place of its config's."),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="DAY", help="In one study: A is before it, and B from it on."),
    ] = None,
    every_setting: Annotated[
        bool, typer.Option("--all", help="List every setting, not only those that changed.")
    ] = False,
    output: Annotated[Path | None, typer.Option(help="A CSV file for all the effects.")] = None,
    differences: Annotated[
        Path | None, typer.Option(help="A CSV file for what differs in software and design.")
    ] = None,
    targets: Annotated[
        Path | None, typer.Option(help="A CSV file for each target and server.")
    ] = None,
    page: Annotated[Path | None, typer.Option(help="An HTML file for all of it.")] = None,
    fail_on_slowdown: Annotated[
        bool,
        typer.Option(
            "--fail-on-slowdown",
            help="Exit 3 if anything is slower in B, and 4 if that is not ruled out.",
        ),
    ] = False,
) -> None:
    """Say what is faster, slower or the same in B as in A, and what else differs."""
    from burstlab.topics.compare import commands

    for folder in dict.fromkeys(filter(None, (study_a, study_b))):
        _check_notes(folder)
    files = output, differences, targets, page
    code = commands.compare(
        study_a, study_b, campaigns, every_setting, *files, split, imported_results
    )
    raise typer.Exit(code if fail_on_slowdown else 0)
