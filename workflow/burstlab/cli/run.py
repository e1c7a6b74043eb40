"""`run` and `analyse`."""

import contextlib
import json

from burstlab.base.errors import UserError
from burstlab.base.publish import remove_old_drafts
from burstlab.base.space import is_full
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, format_size
from burstlab.cli import supervisor
from burstlab.cli.plan import for_measuring, note_changed_methods, note_sorted_sweeps
from burstlab.design.progress import progress
from burstlab.design.study import Study
from burstlab.engine.passed_on import PassedOn
from burstlab.engine.phases import ask_snakemake, run_phase
from burstlab.launch.adapting import catch_up
from burstlab.launch.profiles import Profile
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger.coverage import failed_bursts, failures_in_words, not_analysed, run_states
from burstlab.ledger.jobs import close_dead_jobs
from burstlab.ledger.scan import take_inventory


def while_measuring(study: Study, profile: Profile) -> contextlib.AbstractContextManager[None]:
    """Have the command ended if a file system hangs that its own processes are using."""
    if profile.scheduler:
        return contextlib.nullcontext()
    image = [study.path_of(study.config.image)] if study.config.image else []
    return supervisor.needing([*study.probed_paths, *image])


def analyse(study: Study, profile: Profile, passed_on: PassedOn, forks: bool = False) -> bool:
    """Analyse, print the findings, and return whether that succeeded."""
    if not passed_on.runs_jobs:
        return ask_snakemake(study, "analyse", profile, passed_on.words)
    catch_up(study, inventory := take_inventory(study.folder))
    wanted = inventory.with_unwanted(study.wanted(), study.selection)
    for path, reason in not_analysed(inventory, wanted).items():
        note(f"not analysed: {path}: {reason}")
    if failures := failed_bursts(inventory, wanted):
        note(failures_in_words(failures))
    results = study.folder / "results"
    remove_old_drafts(results)
    if passed_on.analyses and not run_phase(
        study, "analyse", profile, passed_on.words, forks=forks
    ):
        return False
    if passed_on.makes_the_report and (results / "report.html").exists():
        findings = json.loads((results / "findings.json").read_text())
        for key, finding in findings.items():
            if finding["asked"]:
                out.print(f"{key:<15} {finding['verdict']:<8} {finding['statement']}")
        out.print(f"\nReport: {results / 'report.html'}")
    return True


def run(study: Study, profile: Profile, passed_on: PassedOn) -> bool:
    """Measure what is missing, analyse what is then on disk, and return whether all went well."""
    if not passed_on.runs_jobs:
        return ask_snakemake(study, "both", profile, passed_on.words)
    study = for_measuring(study)
    catch_up(study, inventory := take_inventory(study.folder))
    ahead = remaining_work(study, inventory, profile.scheduler)
    if ahead.refusals:
        raise UserError(f"nothing was started: {ahead.refusals[0]}")
    for experiment, reason in ahead.skipped.items():
        note(f"skipping {experiment}: {reason}")
    for clause in ahead.skipped_targets:
        note(f"skipping {clause}")
    study.keep_custom_experiments()  # Even with nothing to measure, as after undoing an edit.
    note_changed_methods(study, inventory)
    if (planned := ahead.schedule).jobs:
        note_sorted_sweeps(study)
        work = f"{counted(len(planned.keys), 'run')} in {counted(len(planned.jobs), 'job')}"
        written, peak = format_size(planned.bytes_written), format_size(planned.peak_bytes)
        if ahead.expected:
            work = f"at most {work} (about {len(ahead.expected.jobs):,} are expected)"
            written = f"at most {written}"
        note(f"to measure: {work}, writing {written} ({peak} at a time)")
        try:
            with while_measuring(study, profile):
                jobs = [job.keys for job in planned.jobs]
                measured = run_phase(study, "measure", profile, passed_on.words, jobs=jobs)
        finally:
            with contextlib.suppress(OSError):  # Whatever next reads the study tries again.
                close_dead_jobs(study.measurements)
        if not measured and is_full(study.work):
            note("nothing is analysed until the study has room")
            return False
    analysed = analyse(study, profile, passed_on)
    for paragraph in progress(study):
        note(paragraph)
    states = run_states(inventory := take_inventory(study.folder), study.wanted(), ahead.skipped)
    # Earlier days of a daily probe cannot be made up for.
    wanted = set(inventory.missing(study.wanted(), study.selection))
    states = [run for run in states if run.key in wanted or run.state == "done"]
    if missing := sum(run.state not in ("done", "skipped") for run in states):
        note(
            f"not measured: {missing} of {counted(len(states), 'run')}; `burstlab status` says "
            "why, and `burstlab run` tries them again"
        )
    return analysed and not missing
