"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

import io
import math
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from burstlab import __version__
from burstlab.base import progress
from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX
from burstlab.base.options import Campaign, Folder, OwnCount, SiteZone, System, Where
from burstlab.base.plugins import topics
from burstlab.base.space import error_message
from burstlab.base.startup import relax_gc, reuse_memory, without_gc
from burstlab.base.terminal import err, note, out
from burstlab.cli import withdraw
from burstlab.cli.advise import advise
from burstlab.cli.compare import compare
from burstlab.cli.group import Commands
from burstlab.cli.imports import imports
from burstlab.cli.opening import open_for_work, open_study
from burstlab.cli.pack import pack, unpack
from burstlab.cli.simulate import simulate
from burstlab.engine.passed_on import PassedOn
from burstlab.launch.profiles import find_profile

if TYPE_CHECKING:
    from burstlab.design.study import Study


app = typer.Typer(
    cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
exports = typer.Typer(no_args_is_help=True, help="Write measurements in a form for other tools.")
app.add_typer(exports, name="export")
app.add_typer(imports, name="import")

DEFAULT_STUDY = Path("study")
PASSING_ON = "Arguments after `--` go to Snakemake, as in `-- --dry-run`."


def _with_experiments(study: "Study") -> "Study":
    """Refuse a study that names a path and nothing to measure there, or a wrong workload."""
    from burstlab.design.registry import EXPERIMENTS
    from burstlab.design.workload_checks import check_workloads

    check_workloads(study)
    if study.config.filesystem.path and not study.config.chosen():
        raise UserError(
            f"{study.folder / 'config.yaml'}: `experiments` lists no experiment; add any of "
            f"{', '.join(EXPERIMENTS)}, add `workloads`, or use `burstlab triage`"
        )
    return study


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
    from burstlab.design.creation import create_study

    passed_on, where = PassedOn.parse(context.obj), find_profile(profile)
    with tempfile.TemporaryDirectory(prefix="burstlab-") as elsewhere:
        if not (study / "config.yaml").exists():
            if passed_on.runs_jobs:
                note(f"new study with the quick preset: {create_study(study, 'quick')}")
            else:  # Looking at a study does not create it.
                note(f"{study} has no config.yaml, so this shows a new study with the quick preset")
                study = create_study(Path(elsewhere), "quick").parent
        if not command.run(_with_experiments(open_for_work(study, campaign)), where, passed_on):
            raise typer.Exit(1)


@app.command(epilog=PASSING_ON)
def analyse(
    context: typer.Context,
    study: Folder = DEFAULT_STUDY,
    profile: Where = "local",
    campaign: Campaign = None,
) -> None:
    """Analyse what is there. Never measures, and needs no MPI."""
    from burstlab.engine.forked import prepare

    forks = prepare()
    from burstlab.cli import run as command

    opened, where = open_for_work(study, campaign), find_profile(profile)
    if not command.analyse(opened, where, PassedOn.parse(context.obj), forks):
        raise typer.Exit(1)


@app.command()
def accept(study: Folder = DEFAULT_STUDY, campaign: Campaign = None) -> None:
    """Hold the results against `acceptance`. Exits 3 for a failure, and 4 if undecided."""
    from burstlab.cli import accept as command

    raise typer.Exit(command.accept(open_for_work(study, campaign), find_profile("local")))


@app.command()
def triage(
    study: Folder = DEFAULT_STUDY,
    minutes: Annotated[
        float, typer.Option(min=0.25, max=240, help="The longest that the job may take.")
    ] = 10,
    profile: Where = "local",
    nodes: Annotated[
        int | None,
        typer.Option(min=1, max=256, help="By default `clients.nodes`, up to 8; or 2 in a job."),
    ] = None,
    path: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For a new study: where to measure.")
    ] = None,
    campaign: Campaign = None,
) -> None:
    """Find in one job what is slow now, and where. Exits 3 if anything is."""
    from burstlab.cli import triage as command

    where = find_profile(profile)
    if math.isnan(minutes):
        raise typer.BadParameter("it is not a number", param_hint="--minutes")
    if path:
        command.create(study, path)
    elif not (study / "config.yaml").exists():
        raise UserError(f"{study} has no config.yaml; add --path DIR to start a study there")
    opened = open_for_work(study, campaign)
    given = {"--profile": where.scheduler and profile, "--campaign": campaign, "--nodes": nodes}
    again = command.repeated(study, given)
    raise typer.Exit(command.triage_and_report(opened, minutes, nodes, where, again))


@app.command()
def init(
    study: Folder,
    preset: Annotated[
        str | None,
        typer.Option(
            help="quick (the default), survey (the default with --site), limits, paper, daily, "
            "acceptance, metadata, training, io500-like or tokio-year."
        ),
    ] = None,
    site: Annotated[
        str | None,
        typer.Option(
            help="frontier, perlmutter, lumi, polaris, aurora, derecho, gadi, or a site's file."
        ),
    ] = None,
) -> None:
    """Write a commented config."""
    from burstlab.design.creation import create_study
    from burstlab.design.site_files import find_site, profile_of

    file = None if site is None else find_site(site)
    path = create_study(study, preset or ("survey" if file else "quick"), file)
    if file:
        then = f"burstlab check {study} --profile {profile_of(file)}"
        out.print(f"Wrote {path}. Set its path and account, then run `{then}`.")
    else:
        out.print(f"Wrote {path}. Edit it, then see `burstlab plan {study}`.")


@app.command()
def plan(
    study: Folder = DEFAULT_STUDY,
    campaign: Campaign = None,
    ior: Annotated[
        str | None,
        typer.Option(
            metavar="EXPERIMENT[:RUN[:INSTANCE]]",
            help="Print the equivalent IOR commands instead; by default for all of the first run. "
            "A workload may get mdtest's or fio's.",
        ),
    ] = None,
) -> None:
    """Show the jobs, bytes, space and node-hours that are still to spend."""
    from burstlab.cli.plan import show_ior, show_plan

    opened = _with_experiments(open_study(study, campaign))
    with without_gc():
        return show_plan(opened) if ior is None else show_ior(opened, ior)


@app.command()
def check(study: Folder = DEFAULT_STUDY, profile: Where = "local") -> None:
    """Try the launcher, the scheduler and the file system with one small job."""
    from burstlab.cli.run import while_measuring
    from burstlab.launch.preflight import check as preflight

    opened, where, failed = open_for_work(study), find_profile(profile), False
    with while_measuring(opened, where):
        for result in preflight.check(opened, where.scheduler, note):
            out.print(f"{result.status:<12} {result.subject:<11} {result.detail}")
            failed |= result.status == "failed"
    if failed:
        raise typer.Exit(1)


@app.command()
def status(
    study: Folder = DEFAULT_STUDY,
    campaign: Campaign = None,
    alert: Annotated[
        bool,
        typer.Option(
            "--alert",
            help="Print only new outages, regressions and slow components, each once. Exits 3 if "
            "there are any, and 4 if the results are missing or stale.",
        ),
    ] = False,
    record: Annotated[
        bool | None,
        typer.Option(
            "--record/--no-record",
            help="With --alert: whether what is printed counts as told. By default it does, "
            "except on a terminal.",
        ),
    ] = None,
) -> None:
    """Show which runs are done, why any failed, and the outages that last."""
    if alert:
        from burstlab.topics.alerts import commands as command

        with progress.hidden():  # Cron mails whatever is printed.
            raise typer.Exit(command.alert(open_study(study, campaign), record))
    if record is not None:
        raise typer.BadParameter("it needs --alert", param_hint="--record/--no-record")
    from burstlab.cli.status import show_status

    show_status(open_study(study, campaign))


app.command()(advise)


@app.command()
def overview(
    # Not paths, which the supervisor would watch: a study that hangs costs only its own row.
    studies: Annotated[list[str], typer.Argument(metavar="STUDY...")],
    output: Annotated[Path, typer.Option(help="The HTML file to write.")],
    stale_after: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="The age of stale data; by default 3d if probed daily, else 30d."
        ),
    ] = None,
) -> None:
    """Put several file systems on one page: state, trend, suspects and the age of the data."""
    from burstlab.overview import command

    command.overview(studies, output, stale_after)


@app.command()
def review(
    study: Folder,
    since: Annotated[str, typer.Option(metavar="DAY", help="The first day, like 2026-01-01.")],
    before: Annotated[str, typer.Option(metavar="DAY", help="The day after the last.")],
    output: Annotated[Path, typer.Option(help="The HTML file to write.")],
    system: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one.")] = None,
    campaign: Campaign = None,
) -> None:
    """Put a period on one page: each file system's level, changes, failures, suspects and notes."""
    from burstlab.cli import review as command

    if not command.review(open_for_work(study, campaign), since, before, system, output):
        raise typer.Exit(1)


@exports.command()
def pairs(
    study: Folder,
    file: Annotated[Path, typer.Argument(help="The CSV file to write; .gz compresses it.")],
) -> None:
    """Write one row for every burst, of all campaigns, straight from measurements/."""
    from burstlab.cli.export import export

    export(open_study(study), file)


@exports.command()
def observations(
    study: Folder,
    file: Annotated[Path, typer.Argument(help="The CSV file to write; .gz compresses it.")],
) -> None:
    """Write every result of the history, as `import observations` reads it."""
    from burstlab.cli.export import export_observations

    export_observations(open_study(study), file)


@app.command()
def telemetry(
    study: Folder,
    start: Annotated[str, typer.Option(help="ISO 8601, or seconds since 1970.")],
    end: Annotated[str, typer.Option(help="Likewise.")],
    nodes: Annotated[str | None, typer.Option(help="The job's host list, for its radius.")] = None,
    size: Annotated[
        str | None, typer.Option("--bytes", help="What the job read and wrote, such as 2TiB.")
    ] = None,
    operations: OwnCount = None,
    opens: OwnCount = None,
    stats: OwnCount = None,
    timezone: SiteZone = None,
    system: System = None,
) -> None:
    """Show what the imported telemetry says about a time span, and why anything is missing."""
    from burstlab.cli.telemetry import show_features

    counts = {"operations": operations, "opens": opens, "stats": stats}
    show_features(open_study(study), (start, end), nodes, timezone, system, size, **counts)


app.command()(simulate)
app.registered_commands += withdraw.app.registered_commands
app.command()(compare)
app.command()(pack)
app.command()(unpack)
for module in filter(None, (topic.module("cli") for topic in topics())):
    app.registered_commands += getattr(module, "app", typer.Typer()).registered_commands
    imports.registered_commands += getattr(module, "imports", typer.Typer()).registered_commands


def main() -> None:
    relax_gc()
    reuse_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the locale.
    # Click would take the first word after `--` for the study's folder.
    words, for_snakemake = sys.argv[1:], []
    if "--" in words and words[0] in ("run", "analyse"):
        words, for_snakemake = words[: words.index("--")], words[words.index("--") + 1 :]
    try:
        app(words, prog_name="burstlab", obj=for_snakemake)
    except (UserError, OSError, MemoryError) as error:
        err.print(f"{ERROR_PREFIX}{error_message(error)}")
        sys.exit(1)
