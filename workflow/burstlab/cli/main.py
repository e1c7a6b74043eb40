"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from burstlab import __version__
from burstlab.cli.profiles import find_profile
from burstlab.cli.terminal import err, note, out, progress_bar
from burstlab.errors import UserError
from burstlab.steps.messages import ERROR_PREFIX
from burstlab.units import counted

if TYPE_CHECKING:
    from burstlab.design.study import Study

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
export = typer.Typer(no_args_is_help=True, help="Write measurements in a form for other tools.")
app.add_typer(export, name="export")

DEFAULT_STUDY = Path("study")
PASSING_ON = "Arguments after `--` go to Snakemake, as in `-- --dry-run`."

Folder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Where = Annotated[
    str, typer.Option(help="Where jobs run: local, slurm, pbs, or a profile's folder.")
]
Campaign = Annotated[str | None, typer.Option(help="The campaign, in place of the config's.")]


def _open(folder: Path, campaign: str | None = None) -> "Study":
    from burstlab.design.study import Study

    return Study.open(folder, campaign)


def _print_version(wanted: bool) -> None:
    if wanted:
        out.print(f"burstlab {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find what limits the writes of a shared parallel file system."""


@app.command(epilog=PASSING_ON)
def run(
    context: typer.Context,
    study: Folder = DEFAULT_STUDY,
    profile: Where = "local",
    campaign: Campaign = None,
) -> None:
    """Measure what is missing, then analyse. A new study gets the quick preset."""
    from burstlab.cli import run as command
    from burstlab.design.study import create_study

    if not (study / "config.yaml").exists():
        note(f"new study with the quick preset: {create_study(study, 'quick')}")
    if not command.run(_open(study, campaign), find_profile(profile), context.obj):
        raise typer.Exit(1)


@app.command(epilog=PASSING_ON)
def analyse(
    context: typer.Context,
    study: Folder = DEFAULT_STUDY,
    profile: Where = "local",
    campaign: Campaign = None,
) -> None:
    """Analyse what is there. Never measures, and needs no MPI."""
    from burstlab.cli import run as command

    if not command.analyse(_open(study, campaign), find_profile(profile), context.obj):
        raise typer.Exit(1)


@app.command()
def init(
    study: Folder,
    preset: Annotated[str, typer.Option(help="quick, survey or paper.")] = "quick",
) -> None:
    """Write a commented config."""
    from burstlab.design.study import create_study

    out.print(f"Wrote {create_study(study, preset)}. Edit it, then see `burstlab plan {study}`.")


@app.command()
def plan(study: Folder = DEFAULT_STUDY, campaign: Campaign = None) -> None:
    """Show the jobs, bytes, space and node-hours that are still to spend."""
    from burstlab.cli.plan import show_plan

    show_plan(_open(study, campaign))


@app.command()
def check(study: Folder = DEFAULT_STUDY, profile: Where = "local") -> None:
    """Try the launcher, the scheduler and the file system with one small job."""
    from burstlab.cluster.preflight import check as preflight

    failed = False
    for result in preflight.check(_open(study), find_profile(profile).scheduler, note):
        out.print(f"{result.outcome:<12} {result.subject:<11} {result.detail}")
        failed |= result.outcome == "failed"
    if failed:
        raise typer.Exit(1)


@app.command()
def status(study: Folder = DEFAULT_STUDY, campaign: Campaign = None) -> None:
    """Show which runs are done, and why any failed."""
    from burstlab.cli.status import show_status

    show_status(_open(study, campaign))


@export.command()
def pairs(
    study: Folder,
    file: Annotated[Path, typer.Argument(help="The CSV file to write; .gz compresses it.")],
) -> None:
    """Write one row for every burst, of all campaigns, straight from measurements/."""
    from burstlab.ledger.inventory import take_inventory
    from burstlab.store.export import export_pairs

    opened = _open(study)
    kept = file.resolve()
    if kept.is_relative_to(opened.measurements.resolve()) or kept == opened.folder / "config.yaml":
        raise UserError(f"{file} is part of what the study keeps; export to another place")
    if file.is_dir():
        raise UserError(f"{file} is a folder; name a file, such as {file / 'pairs.csv'}")
    inventory = take_inventory(opened.folder)
    for path, reason in inventory.unreadable.items():
        note(f"left out: {path}: {reason}")
    with progress_bar() as bar:
        tracked = bar.track(inventory.attempts, description="Exporting")
        rows = export_pairs(opened, inventory.attempts, tracked, file)
    out.print(f"Wrote {counted(rows, 'pair')} to {file}")


def main() -> None:
    # Click would take the first word after `--` for the study's folder.
    words, for_snakemake = sys.argv[1:], []
    if "--" in words and words[0] in ("run", "analyse"):
        words, for_snakemake = words[: words.index("--")], words[words.index("--") + 1 :]
    try:
        app(words, prog_name="burstlab", obj=for_snakemake)
    except (UserError, OSError) as error:
        err.print(f"{ERROR_PREFIX}{error}")
        sys.exit(1)
